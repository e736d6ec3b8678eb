/* Passing a subrequest's head, body, trailers and attempts on to its client. */
#include "modules/cache/relay.h"

#include "exchange/respond.h"
#include "modules/sticky/exported.h"
#include "pipeline/subrequest.h"

/* Age, Cache-Status, Server, and a few of the scope's own. */
enum {
    SPARE_FIELDS = 6
};

bool respond_with_fields(struct exchange *exchange, const struct fields *fields) {
    uint32_t capacity = fields->count + SPARE_FIELDS;
    struct field *items = arena_alloc(&exchange->arena, capacity * sizeof *items);
    if (!items)
        return false;
    if (fields->count)
        memcpy(items, fields->items, fields->count * sizeof *items);
    exchange->response.fields = (struct fields){items, fields->count, capacity};
    return true;
}

void advance_producer(struct exchange *subrequest) {
    if (exchange_is_producing(subrequest))
        subrequest->producer->advance(subrequest->producer);
}

void relay_attempts(const struct relay_to_client *relay) {
    struct exchange *client = relay->client;
    client->outcome.attempts.count = relay->earlier_attempts;
    VECTOR_FOR_EACH (const struct attempt, attempt, &relay->subrequest->outcome.attempts)
        if (!VECTOR_PUSH(&client->arena, &client->outcome.attempts, *attempt))
            return;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct relay_to_client *relay = CONTAINER_OF(body, struct relay_to_client, body);
    enum body_status status = subrequest_pull(relay->subrequest, demand, slice);
    relay->client->trailers = relay->subrequest->trailers;
    relay_attempts(relay);
    return status;
}

static size_t splice(struct body *body, struct channel *to) {
    struct body *source =
        CONTAINER_OF(body, struct relay_to_client, body)->subrequest->response_body;
    return source && source->splice ? source->splice(source, to) : 0;
}

static void advance(struct producer *producer) {
    advance_producer(CONTAINER_OF(producer, struct relay_to_client, producer)->subrequest);
}

static void cancel(struct producer *producer) {
    struct relay_to_client *relay = CONTAINER_OF(producer, struct relay_to_client, producer);
    exchange_drain_response(relay->subrequest);
    respond_reset(relay->subrequest);
    relay_attempts(relay);
}

void relay_init(struct relay_to_client *relay, struct exchange *client,
                struct exchange *subrequest) {
    *relay = (struct relay_to_client){
        {pull, splice}, {advance, cancel}, client, subrequest, client->outcome.attempts.count};
}

bool relay_head(const struct relay_to_client *relay) {
    struct exchange *client = relay->client;
    struct exchange *subrequest = relay->subrequest;
#if HAS_MODULE_STICKY
    if (sticky_note_server(subrequest) != STEP_NEXT)
        return false;
#endif
    relay_attempts(relay);
    client->response = subrequest->response;
    client->response.fields = (struct fields){0};
    client->is_upstreams = subrequest->is_upstreams;
    if (subrequest->upstream)
        client->upstream = subrequest->upstream;
    if (subrequest->bytes_per_second)
        client->bytes_per_second = subrequest->bytes_per_second;
    return respond_with_fields(client, &subrequest->response.fields);
}

enum step relay_response(struct relay_to_client *relay) {
    struct exchange *client = relay->client;
    if (!relay_head(relay))
        return respond_error(client, 503);
    client->is_built_in_page = relay->subrequest->is_built_in_page;
    client->response_body = relay->subrequest->response_body ? &relay->body : NULL;
    client->producer = &relay->producer;
    return STEP_RESPOND;
}
