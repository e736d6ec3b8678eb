/* Telling a gRPC client of our own refusals and failures in the way that it understands. */
#include "modules/grpc/grpc.h"

#include "exchange/respond.h"
#include "proto/grpc/grpc.h"

struct guarded_body {
    struct body body;
    struct body *source;
    struct gateway *gateway;
    struct fields trailers;
};

static bool add_status(struct fields *fields, struct exchange *exchange, int http_status) {
    const struct proxy *proxy = exchange_state(exchange, MODULE_PROXY);
    bool is_cancelled =
        http_status == 502 && proxy && proxy->gateway.transaction.failure == FAILURE_CANCELLED;
    enum grpc_status status = is_cancelled ? GRPC_CANCELLED : grpc_status_for(http_status);
    char digits[LONGEST_NUMBER];
    struct arena *arena = &exchange->arena;
    struct field code = {TEXT("grpc-status"), arena_copy(arena, number_text(digits, status)), 0};
    /* None of these phrases needs percent-encoding. */
    struct field message = {TEXT("grpc-message"),
                            is_cancelled ? TEXT("Cancelled") : status_reason(http_status), 0};
    return code.value.data && fields_add(fields, arena, code) && fields_add(fields, arena, message);
}

static bool describes_page(const struct field *field) {
    return field->id == FIELD_CONTENT_TYPE || field->id == FIELD_CONTENT_ENCODING ||
           field->id == FIELD_CONTENT_RANGE || field->id == FIELD_ETAG ||
           field->id == FIELD_LAST_MODIFIED || field->id == FIELD_ACCEPT_RANGES;
}

enum step grpc_report_error(struct exchange *exchange, const void *data) {
    (void)data;
    struct response *response = &exchange->response;
    int status = response->status;
    if (status < 400 || !grpc_is_call(&exchange->request) || grpc_status_in(&response->fields) >= 0)
        return STEP_NEXT;
    struct fields fields = response->fields;
    respond_reset(exchange);
    fields_remove_if(&fields, describes_page);
    *response = (struct response){.status = 200, .fields = fields, .body_length = LENGTH_UNKNOWN};
    exchange->outcome.meant_status = status;
    bool is_made = respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"),
                                 TEXT("application/grpc")) &&
                   add_status(&response->fields, exchange, status);
    return is_made ? STEP_NEXT : STEP_ABORT;
}

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    struct guarded_body *self = CONTAINER_OF(body, struct guarded_body, body);
    enum body_status status = body_pull(self->source, demand, slice);
    if (status != BODY_FAILED)
        return status;
    const struct gateway *gateway = self->gateway;
    if (!add_status(&self->trailers, gateway->exchange, gateway->failure_status))
        return BODY_FAILED;
    gateway->exchange->trailers = &self->trailers;
    return BODY_LAST;
}

bool grpc_guard_body(struct gateway *gateway) {
    struct exchange *exchange = gateway->exchange;
    if (!exchange->response_body || exchange->response.status != 200)
        return true;
    struct guarded_body *self = arena_alloc(&exchange->arena, sizeof *self);
    if (!self)
        return false;
    *self = (struct guarded_body){{.pull = pull}, exchange->response_body, .gateway = gateway};
    exchange->response_body = &self->body;
    return true;
}
