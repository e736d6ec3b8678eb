/* Following a server that SRV records describe (RFC 2782): first the records, then their targets.
 */
#include "upstream/group.h"

struct target {
    struct dns_query query;
    struct service_lookup *lookup;
    struct dns_service record;
};

struct service_lookup {
    struct dns_service_query query;
    struct named_server *name;
    struct dns *dns;

    size_t pending; /* The targets that are being looked up. */
    uint16_t best_priority;
    uint32_t ttl;
    const char *failure;
    struct resolved resolved;
    struct target targets[MOST_DNS_SERVICES];
};

/* One target that is gone leaves the others in use for their whole time. */
static void settle_if_done(struct service_lookup *lookup) {
    if (--lookup->pending == 0)
        name_settle(lookup->name, &lookup->resolved, lookup->ttl, lookup->failure);
}

static void on_addresses(struct dns_query *query, const struct dns_answer *answer) {
    struct target *target = CONTAINER_OF(query, struct target, query);
    struct service_lookup *lookup = target->lookup;
    const edge_upstream_server_options *options = &lookup->name->server->options;
    struct rank rank = {options->weight > 1 ? options->weight : MAX(target->record.weight, 1),
                        options->backup == EDGE_ON ||
                            target->record.priority > lookup->best_priority};
    name_collect(lookup->name, answer, target->record.port, rank, &lookup->resolved);
    if (answer->count) {
        lookup->failure = NULL;
        lookup->ttl = MIN(lookup->ttl, answer->ttl);
    }
    settle_if_done(lookup);
}

/* A server that is itself a backup has no lower tier for the records of a lower priority. */
static bool is_wanted(const struct service_lookup *lookup, const struct dns_service *record) {
    return record->target[0] && record->port &&
           (record->priority == lookup->best_priority ||
            lookup->name->server->options.backup != EDGE_ON);
}

static void on_records(struct dns_service_query *query, const struct dns_services *answer) {
    struct service_lookup *lookup = CONTAINER_OF(query, struct service_lookup, query);
    lookup->pending = 1;
    lookup->ttl = answer->ttl;
    lookup->failure =
        answer->count ? "no target of its SRV records has an address" : answer->failure;
    lookup->best_priority = answer->count ? answer->records[0].priority : 0;
    lookup->resolved.count = 0;
    if (answer->is_unknown)
        name_collect(lookup->name, &(struct dns_answer){.unknown_families = UINT32_MAX}, 0,
                     (struct rank){0}, &lookup->resolved);
    for (size_t i = 0; i < answer->count; i++) {
        struct target *target = &lookup->targets[i];
        if (!is_wanted(lookup, &answer->records[i]))
            continue;
        *target = (struct target){
            {.answered = on_addresses, .expected_families = name_families(lookup->name)},
            lookup,
            answer->records[i]};
        lookup->pending++;
        dns_look_up(lookup->dns, target->record.target, &target->query);
    }
    settle_if_done(lookup);
}

struct service_lookup *service_lookup_new(struct named_server *name, struct dns *dns) {
    struct service_lookup *lookup =
        memory_zalloc(name->group->services->loop->memory, sizeof *lookup);
    if (!lookup)
        return NULL;
    lookup->query.answered = on_records;
    lookup->name = name;
    lookup->dns = dns;
    return lookup;
}

void service_look_up(struct service_lookup *lookup) {
    dns_look_up_service(lookup->dns, lookup->name->server->service_name, &lookup->query);
}
