/* Making a server's head the client's: which fields pass, and which are instructions for us. */
#include "gateway/private.h"

#include "exchange/variables.h"

bool gateway_keeps_field(const struct field *field) {
    /* No name is shorter than the second. */
    static const struct text names[] = {
        TEXT_INIT("X-Accel-Buffering"), TEXT_INIT("X-Accel-Charset"), TEXT_INIT("X-Accel-Expires"),
        TEXT_INIT("X-Accel-Limit-Rate"), TEXT_INIT("X-Accel-Redirect")};
    if (field->id == FIELD_SERVER || field->id == FIELD_DATE)
        return true;
    for (size_t i = 0; field->name.length >= names[1].length && i < COUNT_OF(names); i++)
        if (text_equal_caseless(field->name, names[i]))
            return true;
    return false;
}

static void apply_rate(struct exchange *exchange, struct text value) {
    uint64_t rate;
    if (text_equal(value, TEXT("off")))
        exchange->bytes_per_second = EDGE_OFF;
    else if (text_to_number(value, &rate) && rate <= INT32_MAX)
        exchange->bytes_per_second = rate ? (int64_t)rate : EDGE_OFF;
}

static void apply_buffering(struct gateway *gateway, struct text value) {
    if (text_equal_caseless(value, TEXT("yes")))
        gateway->reads_ahead = true;
    else if (text_equal_caseless(value, TEXT("no")))
        gateway->reads_ahead = false;
}

static void apply_instruction(struct gateway *gateway, const struct field *field) {
    if (field->id != FIELD_OTHER ||
        field_name_is_among(field->name, gateway->settings->ignored_headers))
        return;
    if (text_equal_caseless(field->name, TEXT("X-Accel-Limit-Rate")))
        apply_rate(gateway->exchange, field->value);
    else if (text_equal_caseless(field->name, TEXT("X-Accel-Buffering")))
        apply_buffering(gateway, field->value);
    else if (text_equal_caseless(field->name, TEXT("X-Accel-Charset")) &&
             field_name_is_valid(field->value))
        gateway->told.charset = field->value; /* A charset is a token, as a field's name is. */
    else if (text_equal_caseless(field->name, TEXT("X-Accel-Redirect")) &&
             !gateway->told.redirect.data)
        gateway->told.redirect = field->value;
}

static bool is_hidden(const edge_proxy_options *settings, const struct field *field, bool is_ours) {
    return (is_ours || field_name_is_among(field->name, settings->hidden_headers)) &&
           !field_name_is_among(field->name, settings->passed_headers);
}

bool gateway_hides(const struct gateway *gateway, const struct field *field) {
    return is_hidden(gateway->settings, field, gateway_keeps_field(field));
}

/* A cache always sends the stored Date, and an Age of its own. */
bool gateway_edit_stored(struct exchange *exchange, const edge_proxy_options *settings) {
    if (!settings->hidden_headers && !settings->passed_headers)
        return true;
    exchange->response.fields.count = 0;
    VECTOR_FOR_EACH (const struct field, field, exchange->upstream->fields) {
        bool passes =
            field->id == FIELD_DATE || (!is_hidden(settings, field, gateway_keeps_field(field)) &&
                                        !text_equal_caseless(field->name, TEXT("Age")));
        if (passes && !fields_add(&exchange->response.fields, &exchange->arena, *field))
            return false;
    }
    return true;
}

static bool copy_fields(struct gateway *gateway, struct fields *copy) {
    const struct fields *fields = &gateway->transaction.response.fields;
    VECTOR_FOR_EACH (const struct field, field, fields) {
        bool is_ours = gateway_keeps_field(field);
        if (is_ours)
            apply_instruction(gateway, field);
        bool passes = field->id == FIELD_TRAILER ? gateway->settings->pass_trailers == EDGE_ON
                                                 : field_is_end_to_end(field, fields);
        if (passes && !is_hidden(gateway->settings, field, is_ours) &&
            !fields_add(copy, &gateway->exchange->arena, *field))
            return false;
    }
    return true;
}

static bool passes_early_hints(const struct gateway *gateway) {
    VECTOR_FOR_EACH (const struct template *const, each, &gateway->target->early_hints)
        if (text_is_true(template_expand(gateway->exchange, *each, CONTEXT_PLAIN)))
            return true;
    return gateway->target->early_hints.count == 0;
}

/* HTTP/1.1 has trailers only after chunks, while the later versions can state a length as well. */
static bool needs_chunks(const struct gateway *gateway) {
    const struct transaction *transaction = &gateway->transaction;
    const struct exchange *exchange = gateway->exchange;
    if (!transaction->options.protocol->is_multiplexed || exchange->request.version != HTTP_1_1 ||
        gateway->settings->pass_trailers == EDGE_OFF || transaction->response_is_whole ||
        exchange->request.method == METHOD_HEAD)
        return false;
    return transaction->trailers || fields_count(&transaction->response.fields, FIELD_TRAILER) ||
           fields_have_token(&exchange->request.fields, FIELD_TE, TEXT("trailers"));
}

/* A 100 isn't relayed, since the client gets ours. */
void gateway_relay_interim(struct transaction *transaction) {
    struct gateway *gateway = CONTAINER_OF(transaction, struct gateway, transaction);
    struct exchange *exchange = gateway->exchange;
    struct response interim = {.status = transaction->response.status,
                               .reason = transaction->response.reason};
    if (interim.status != 100 && exchange->inform &&
        (interim.status != 103 || passes_early_hints(gateway)) &&
        copy_fields(gateway, &interim.fields))
        exchange->inform(exchange, &interim);
}

bool gateway_adopt_head(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    gateway->told = (struct upstream_response){
        .fields = &gateway->transaction.response.fields,
        .charset = exchange->upstream ? exchange->upstream->charset : TEXT_NONE,
        .idle_timeout_ms = gateway->settings->read_timeout_ms,
        .intercept_errors = gateway->settings->intercept_errors,
        .is_personal = gateway->transaction.is_personal,
        .has_passed_fields = gateway->settings->passed_headers != NULL};
    exchange->upstream = &gateway->told;
    exchange->is_upstreams = true;
    exchange->response = gateway->transaction.response;
    exchange->response.fields = (struct fields){0};
    gateway->reads_ahead = gateway->settings->buffer_response == EDGE_ON;
    if (needs_chunks(gateway))
        exchange->response.body_length = LENGTH_UNKNOWN;
    return copy_fields(gateway, &exchange->response.fields) && gateway_begin_pacing(gateway);
}

/* The request goes on flowing while the response does, whether or not the client reads. */
static void produce(struct producer *producer) {
    struct gateway *gateway = CONTAINER_OF(producer, struct gateway, producer);
    transaction_send(&gateway->transaction);
    if (gateway->transaction.failure)
        gateway_disconnect(gateway, false);
    gateway_read_ahead(gateway);
}

/* On a stream, a tunnel is a request and a response that both last. */
static void begin_stream_tunnel(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    exchange->response.body_length = LENGTH_UNKNOWN;
    gateway->reads_ahead = false;
    gateway_forget_body(gateway);
    loop_defer(exchange_loop(exchange), exchange->task);
}

enum step gateway_respond(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    struct transaction *transaction = &gateway->transaction;
    int status = transaction->response.status;
    exchange->producer = &gateway->producer;
    exchange->is_tunnel = status == 101;
    if (exchange->is_tunnel && exchange->request.version <= HTTP_1_1) {
        exchange->switched = &transaction->connection;
        return STEP_RESPOND;
    }
    if (exchange->is_tunnel)
        begin_stream_tunnel(gateway);
    /* A named location that an error page or the server chooses will want the request's body. */
    if (transaction->request_is_sent && status < 300 &&
        !text_starts_with(gateway->told.redirect, TEXT("@")))
        gateway_forget_body(gateway);
    /* The answer to a HEAD may state a length, which a client that sent a GET would wait for. */
    if (transaction->request.method == METHOD_HEAD && exchange->request.method != METHOD_HEAD)
        exchange->response.body_length = 0;
    if (transaction->response_is_whole) {
        gateway_disconnect(gateway, true);
        return STEP_RESPOND;
    }
    gateway_attach_response_body(gateway);
    if (transaction_is_sending(transaction) || gateway->reads_ahead)
        gateway->producer.advance = produce;
    return STEP_RESPOND;
}
