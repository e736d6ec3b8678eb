/* What the proxy's own files share. */
#pragma once

#include "config/place.h"
#include "modules/proxy/exported.h"

struct proxy_edit {
    int action;
    const struct template *text; /* Either this or `pattern`, for EDGE_EDIT_REPLACE. */
    const struct pattern *pattern;
    const struct template *replacement;
};

struct proxy_edits {
    VECTOR(struct proxy_edit) by_part[EDGE_PART_COOKIE_FLAGS + 1];
};

struct proxy_url {
    bool secure;
    struct text authority;
    struct place place;
    struct text uri;
};

extern const struct schema proxy_schema, proxy_pass_schema, proxy_header_schema, proxy_edit_schema;

static inline const struct proxy_settings *proxy_settings_of(const struct proxy *proxy) {
    return exchange_module_settings(proxy->gateway.exchange, proxy->pass->family->module);
}

/* A method is a token, as a field's name is. CONNECT would turn the connection into a tunnel. */
static inline bool proxy_may_send_method(struct text method) {
    return field_name_is_valid(method) && !text_equal_caseless(method, TEXT("CONNECT"));
}

MUST_USE bool proxy_url_parse(const struct proxy_family *family, struct text written,
                              struct proxy_url *url, struct problem *problem);
/* The Host header that goes with the URL. */
struct text proxy_url_host(const struct proxy_url *url);
/* The `check` of edge_proxy_pass(). */
bool proxy_check_pass(const void *given, struct problem *problem);

action_function proxy_handle;
/* The handler's `edit_stored`. */
MUST_USE bool proxy_edit_stored(struct exchange *exchange, const void *data);
/* Fills in the transaction's request. Returns zero or the status to fail with. */
MUST_USE int proxy_build_request(struct proxy *proxy);
