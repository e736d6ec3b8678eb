/* Recognising tunnels and event streams, and cutting them at a stop. */
#include "pipeline/endless.h"

#include "pipeline/phases.h"

struct endless {
    struct link link;
    struct exchange *exchange;
};

static bool is_endless(const struct exchange *exchange) {
    const struct response *response = &exchange->response;
    if (exchange->is_tunnel)
        return true;
    if (response->body_length != LENGTH_UNKNOWN)
        return false;
    struct text parameters = fields_get(&response->fields, FIELD_CONTENT_TYPE);
    struct text type = text_trim(text_split(&parameters, ';'));
    return text_equal_caseless(type, TEXT("text/event-stream")) ||
           text_equal_caseless(type, TEXT("multipart/x-mixed-replace"));
}

static void unlist(void *object) {
    link_remove(&((struct endless *)object)->link);
}

bool endless_note(struct exchange *exchange) {
    if (!exchange->session.drain || !is_endless(exchange))
        return true;
    struct endless *endless = ARENA_NEW(&exchange->arena, struct endless);
    if (!endless || !arena_on_release(&exchange->arena, unlist, endless))
        return false;
    endless->exchange = exchange;
    list_append(&exchange->session.drain->endless, &endless->link);
    return true;
}

void endless_cut(struct exchange *exchange) {
    exchange->phase = PHASE_ABORTED;
    loop_schedule(exchange_loop(exchange), exchange->task);
}

void endless_cut_all(struct drain_notice *notice) {
    for (struct link *link; (link = list_pop(&notice->endless));)
        endless_cut(CONTAINER_OF(link, struct endless, link)->exchange);
}
