/* Adding headers to a response. */
#include "filters/headers.h"

#include "exchange/respond.h"
#include "exchange/variables.h"

static bool is_successful(int status) {
    return status == 200 || status == 201 || status == 204 || status == 206 || status == 304 ||
           status_is_redirect(status);
}

/* A response with two of one of these is malformed, so the scope's takes the other's place. */
static bool stands_once(enum field_id id) {
    return id == FIELD_CONTENT_TYPE || id == FIELD_ETAG || id == FIELD_LAST_MODIFIED ||
           id == FIELD_SERVER || id == FIELD_DATE;
}

/* Zero, or the status to fail with. */
static int apply_rule(struct exchange *exchange, const struct header_rule *rule) {
    if (rule->successful_only && !is_successful(exchange->response.status))
        return 0;
    struct text value = template_expand(exchange, rule->value, CONTEXT_HEADER);
    if (!value.data)
        return 500;
    if (!field_value_is_valid(value))
        return 400;
    value = text_trim(value);
    if (value.length == 0)
        return 0;
    if (stands_once(rule->id))
        fields_remove(&exchange->response.fields, rule->id);
    return respond_field(exchange, rule->id, rule->name, value) ? 0 : 500;
}

static bool add_own_headers(struct exchange *exchange) {
    return respond_field(exchange, FIELD_SERVER, TEXT("Server"), TEXT("edge")) &&
           respond_field(exchange, FIELD_DATE, TEXT("Date"),
                         services_date(exchange->arrival.services));
}

static bool advertise_http3(struct exchange *exchange) {
    if (!exchange->arrival.tls || exchange->request.version == HTTP_3 || !exchange->site ||
        !exchange->site->alt_svc.data)
        return true;
    VECTOR_FOR_EACH (const struct header_rule, rule, &exchange->scope->response_headers)
        if (rule->id == FIELD_ALT_SVC)
            return true;
    return respond_field(exchange, FIELD_ALT_SVC, TEXT("Alt-Svc"), exchange->site->alt_svc);
}

enum step filter_headers(struct exchange *exchange) {
    if (!add_own_headers(exchange) || !advertise_http3(exchange))
        return STEP_ABORT;
    VECTOR_FOR_EACH (const struct header_rule, rule, &exchange->scope->response_headers) {
        int status = apply_rule(exchange, rule);
        if (status == 0)
            continue;
        exchange->pump = NULL;
        bool made = respond_error(exchange, status) == STEP_RESPOND && add_own_headers(exchange);
        return made ? STEP_RESPOND : STEP_ABORT;
    }
    return STEP_RESPOND;
}
