/* Setting Expires and Cache-Control. */
#include "modules/headers/headers.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "http/expiry.h"
#include "io/system.h"

static bool tells_of_freshness(const struct field *field) {
    return field->id == FIELD_CACHE_CONTROL || text_equal_caseless(field->name, TEXT("Expires"));
}

static bool add_fields(struct exchange *exchange, struct freshness freshness) {
    struct composition both;
    composition_begin(&both, exchange, 0);
    http_date_write(freshness.expires, &both.text);
    buffer_append(&both.text, freshness.max_age < 0 ? TEXT("no-cache") : TEXT("max-age="));
    if (freshness.max_age >= 0)
        buffer_append_number(&both.text, (uint64_t)freshness.max_age);
    struct text text = composition_end(&both);
    return text.data &&
           respond_field(exchange, FIELD_OTHER, TEXT("Expires"),
                         text_head(text, HTTP_DATE_LENGTH)) &&
           respond_field(exchange, FIELD_CACHE_CONTROL, TEXT("Cache-Control"),
                         text_skip(text, HTTP_DATE_LENGTH));
}

/* Clients take a response's age off its max-age, and would find it stale on arrival. */
void restart_age(struct exchange *exchange) {
    if (!exchange->upstream || !exchange->upstream->is_stored)
        return;
    struct text now = arena_copy(&exchange->arena, services_date(exchange->session.services));
    VECTOR_FOR_EACH (struct field, field, &exchange->response.fields) {
        if (field->id == FIELD_DATE && now.data)
            field->value = now;
        else if (text_equal_caseless(field->name, TEXT("Age")))
            field->value = TEXT("0");
    }
}

static bool set_expiry(struct exchange *exchange, const struct template *expires) {
    struct text written = template_expand(exchange, expires, CONTEXT_PLAIN);
    bool from_modified = exchange_settings(exchange)->responses->expires_from_modified == EDGE_ON;
    struct expiry expiry;
    if (!expiry_parse(written, from_modified, &expiry) || expiry.kind == EXPIRY_OFF)
        return written.data != NULL;
    struct fields *fields = &exchange->response.fields;
    int64_t now;
    int64_t modified;
    /* The time comes from the Date header, so that the two headers agree. */
    if (!http_date_parse(services_date(exchange->session.services), &now))
        return false;
    if (!from_modified || !http_date_parse(fields_get(fields, FIELD_LAST_MODIFIED), &modified))
        modified = now;
    fields_remove_if(fields, tells_of_freshness);
    int64_t zone = expiry.kind == EXPIRY_DAILY ? (int64_t)system_zone_minutes(now) * 60 : 0;
    struct freshness freshness = expiry_apply(expiry, now + zone, modified);
    freshness.expires -= zone;
    restart_age(exchange);
    return add_fields(exchange, freshness);
}

enum step expires_filter(struct exchange *exchange, const void *data) {
    return !status_takes_headers(exchange->response.status) || set_expiry(exchange, data)
               ? STEP_NEXT
               : STEP_ABORT;
}
