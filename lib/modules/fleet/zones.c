/* Telling the store what limits have counted here, and learning what they have elsewhere. */
#include "modules/fleet/fleet.h"

enum {
    /* The store runs nothing else during a script, so one is kept to a few milliseconds. */
    KEYS_PER_CALL = 512,
    /* For each zone. Further keys keep their counts, and go first in the next round. */
    CALLS_PER_ROUND = 16,
    REPORT_SIZE = 3 * sizeof(uint64_t)
};

/* This is the only writing that is done for each key, so it goes without the buffer's checks. */
static char *put_number(char *out, uint64_t number) {
    for (int shift = 56; shift >= 0; shift -= 8)
        *out++ = (char)(number >> shift);
    return out;
}

static bool ask(struct fleet *fleet, const struct fleet_zone *zone, struct limit_report *reports,
                size_t count) {
    struct buffer *input = fleet_new_input(fleet);
    buffer_append_integer(input, sizeof(uint64_t), zone->capacity);
    char *out = buffer_reserve(input, count * REPORT_SIZE);
    for (size_t i = 0; out && i < count; i++) {
        out = put_number(put_number(put_number(out, reports[i].id), reports[i].amount),
                         reports[i].age);
        input->length += REPORT_SIZE;
    }
    struct script_call rates = {SCRIPT_RATES, {{"rates:", zone->name}}, input};
    struct script_call counts = {
        SCRIPT_COUNTS, {{"counts:", zone->name}, {"holds:", zone->name}}, input};
    struct cursor reply;
    if (!store_client_run(&fleet->client, zone->is_for_rates ? &rates : &counts, &reply))
        return false;
    for (size_t i = 0; i < count; i++)
        if (reply.rest.length != (count - i) * sizeof(uint64_t) ||
            !cursor_integer(&reply, sizeof(uint64_t), &reports[i].answer))
            return store_client_refuse_reply(&fleet->client);
    return true;
}

/* Reports that fail are not sent again, since the store may have counted them. */
static bool exchange_zone(struct fleet *fleet, const struct fleet_zone *zone) {
    struct limit_report reports[KEYS_PER_CALL];
    bool is_connected = fleet->state.is_connected, succeeded = true;
    size_t count = KEYS_PER_CALL;
    limit_table_begin_round(zone->table);
    for (int calls = 0;
         succeeded && count == KEYS_PER_CALL && (calls < CALLS_PER_ROUND || !is_connected);
         calls++) {
        loop_update_time(&fleet->loop);
        count = limit_table_collect(zone->table, fleet->loop.now, reports, KEYS_PER_CALL);
        succeeded = !count || !is_connected || ask(fleet, zone, reports, count);
        limit_table_learn(zone->table, fleet->loop.now, reports, count);
    }
    return succeeded;
}

bool zones_exchange(struct fleet *fleet) {
    VECTOR_FOR_EACH (const struct fleet_zone, zone, &fleet->client.plan->zones)
        if (!exchange_zone(fleet, zone))
            return false;
    return true;
}
