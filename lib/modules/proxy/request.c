/* The request that goes upstream: built afresh from the exchange, never copied from the wire. */
#include "modules/proxy/proxy.h"

#include "exchange/variables.h"

static struct text path_and_query(struct exchange *exchange, struct text start, size_t skipped) {
    struct composition target;
    composition_begin(&target, exchange, start.length);
    buffer_append(&target.text, start);
    value_encode(value_slice(exchange->path, skipped, SIZE_MAX), URI_PATH, &target.text);
    /* A path that was made from $request_uri has the query in it already. */
    if (!exchange->path.raw_marks || !text_contains(buffer_text(&target.text), '?'))
        compose_query(&target, exchange->query);
    return composition_end(&target);
}

static struct text unchanged_target(struct exchange *exchange) {
    return exchange->target_is_current ? exchange->request.target
                                       : path_and_query(exchange, TEXT(""), 0);
}

/* After a host with variables, the URL's URI is the whole target, even if that URI is literal. */
static struct text whole_target(const struct proxy *proxy) {
    const struct template *uri = proxy->pass->uri;
    struct text rest = uri ? template_expand(proxy->gateway.exchange, uri, CONTEXT_URI) : TEXT("");
    if (!rest.data || proxy->uri_start.length == 0)
        return rest;
    return arena_join(&proxy->gateway.exchange->arena, proxy->uri_start, rest);
}

static int build_target(const struct proxy *proxy, struct text *target) {
    struct exchange *exchange = proxy->gateway.exchange;
    const struct template *uri = proxy->pass->uri;
    struct text literal = uri && !proxy->pass->start ? template_literal(uri) : TEXT_NONE;
    struct text prefix = exchange->scope->match_text;
    size_t floor = 0;
    if ((!uri && proxy->uri_start.length == 0) ||
        (literal.data &&
         (exchange->left_location || !text_starts_with(exchange->path.text, prefix)))) {
        *target = unchanged_target(exchange);
        if (exchange->target_is_current)
            return 0;
    } else {
        floor = proxy->uri_start.length ? 0 : template_directory(uri).length;
        *target =
            literal.data ? path_and_query(exchange, literal, prefix.length) : whole_target(proxy);
    }
    if (target->data && target->length == 0)
        *target = unchanged_target(exchange);
    if (target->data && !text_starts_with(*target, TEXT("/")))
        *target = arena_join(&exchange->arena, TEXT("/"), *target);
    if (!target->data)
        return 500;
    struct text path = text_head(*target, text_find(*target, '?'));
    return uri_target_is_valid(*target) && !uri_climbs(text_skip(path, floor)) ? 0 : 400;
}

static bool scope_sets(const struct proxy *proxy, struct text name) {
    VECTOR_FOR_EACH (const struct header_rule, rule, &proxy_settings_of(proxy)->headers)
        if (field_names_match(rule->name, name))
            return true;
    return false;
}

static const struct field forwarded_fields[] = {
    {TEXT_INIT("X-Forwarded-For"), .id = FIELD_X_FORWARDED_FOR},
    {TEXT_INIT("X-Forwarded-Proto"), .id = FIELD_X_FORWARDED_PROTO},
    {TEXT_INIT("X-Forwarded-Host"), .id = FIELD_X_FORWARDED_HOST},
    {TEXT_INIT("X-Real-IP"), .id = FIELD_X_REAL_IP},
};

static bool is_replaced(const struct proxy *proxy, const struct field *field) {
    for (size_t i = 0; i < COUNT_OF(forwarded_fields); i++)
        if (field_names_match(field->name, forwarded_fields[i].name))
            return true;
    /* We answer Expect ourselves. "Proxy" would become HTTP_PROXY in a CGI-style application. */
    return field->id == FIELD_HOST || field->id == FIELD_EXPECT ||
           text_equal_caseless(field->name, TEXT("Proxy")) || scope_sets(proxy, field->name);
}

static bool copy_client_fields(const struct proxy *proxy, struct request *outgoing) {
    struct exchange *exchange = proxy->gateway.exchange;
    const struct fields *fields = &exchange->request.fields;
    struct fields connection = fields_span(fields, FIELD_CONNECTION);
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (!is_replaced(proxy, field) && field_is_end_to_end(field, &connection) &&
            !fields_add(&outgoing->fields, &exchange->arena, *field))
            return false;
    return true;
}

/* What a trusted proxy says of the request that it got; absent if it says nothing. */
static struct text trusted_value(const struct exchange *exchange, enum field_id id) {
    const struct fields *fields = &exchange->request.fields;
    struct text value = TEXT_NONE;
    if (!exchange->sender_is_trusted ||
        (id != FIELD_X_FORWARDED_PROTO && id != FIELD_X_FORWARDED_HOST))
        return value;
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (field->id == id && field->value.length && field_is_end_to_end(field, fields))
            value = field->value;
    return value;
}

static struct text forwarded_value(struct exchange *exchange, enum field_id id) {
    struct text kept = trusted_value(exchange, id);
    if (kept.data)
        return kept;
    switch (id) {
    case FIELD_X_FORWARDED_FOR:
        return exchange_forwarded_for(exchange);
    case FIELD_X_FORWARDED_PROTO:
        return exchange_scheme(exchange);
    case FIELD_X_FORWARDED_HOST:
        return exchange->request.authority.data ? exchange->request.authority : TEXT("");
    default:
        return exchange_client_ip(exchange);
    }
}

static bool add_forwarded_fields(const struct proxy *proxy, struct request *outgoing) {
    struct exchange *exchange = proxy->gateway.exchange;
    for (size_t i = 0; i < COUNT_OF(forwarded_fields); i++) {
        struct field field = forwarded_fields[i];
        if (scope_sets(proxy, field.name))
            continue;
        field.value = forwarded_value(exchange, field.id);
        if (!field.value.data ||
            (field.value.length && !fields_add(&outgoing->fields, &exchange->arena, field)))
            return false;
    }
    return true;
}

static bool says_close(struct text connection) {
    struct field field = {TEXT("Connection"), connection, FIELD_CONNECTION};
    return fields_have_token(&(struct fields){&field, 1, 1}, FIELD_CONNECTION, TEXT("close"));
}

static int apply_rule(struct proxy *proxy, const struct header_rule *rule) {
    struct exchange *exchange = proxy->gateway.exchange;
    struct request *outgoing = &proxy->gateway.transaction.request;
    struct text value = template_expand(exchange, rule->value, CONTEXT_HEADER);
    if (!value.data)
        return 500;
    if (!field_value_is_valid(value))
        return 400;
    value = text_trim(value);
    if (rule->id == FIELD_HOST)
        outgoing->authority = value.length ? value : proxy->host;
    else if (rule->id == FIELD_UPGRADE && value.length == 0)
        outgoing->upgrade = TEXT_NONE;
    else if (rule->id == FIELD_CONNECTION)
        proxy->gateway.transaction.closes |= says_close(value);
    else if (value.length && !field_is_hop_by_hop(rule->id) &&
             !fields_add(&outgoing->fields, &exchange->arena,
                         (struct field){rule->name, value, rule->id}))
        return 500;
    return 0;
}

/* A tunnel to HTTP/2 would carry requests that no rule of ours had seen. */
static bool may_upgrade(struct text protocols) {
    for (struct text rest = protocols; rest.length;) {
        struct text protocol = text_trim(text_split(&rest, ','));
        if (text_starts_with_caseless(protocol, TEXT("h2")) ||
            text_starts_with_caseless(protocol, TEXT("HTTP/")) ||
            text_starts_with_caseless(protocol, TEXT("TLS/")))
            return false;
    }
    return protocols.length > 0;
}

/* HTTP/2 and HTTP/3 open a WebSocket with CONNECT, and leave out HTTP/1's key (RFC 8441). */
static bool turn_into_upgrade(struct exchange *exchange, struct request *outgoing) {
    request_set_method(outgoing, TEXT("GET"));
    outgoing->body_length = 0;
    /* Any 21 hexadecimal digits and "A==" are 16 bytes in base64. */
    struct text random = exchange_random_hex(exchange);
    struct field key = {TEXT("Sec-WebSocket-Key"),
                        arena_join(&exchange->arena, text_head(random, 21), TEXT("A==")),
                        FIELD_OTHER};
    return random.data && key.value.data && fields_add(&outgoing->fields, &exchange->arena, key);
}

static int replace_method(struct proxy *proxy) {
    struct text method =
        template_expand(proxy->gateway.exchange, proxy->pass->method, CONTEXT_PLAIN);
    if (!method.data)
        return 500;
    if (!proxy_may_send_method(method))
        return 400;
    request_set_method(&proxy->gateway.transaction.request, method);
    return 0;
}

static int build_fields(struct proxy *proxy) {
    struct exchange *exchange = proxy->gateway.exchange;
    struct request *outgoing = &proxy->gateway.transaction.request;
    if ((exchange->request.method == METHOD_CONNECT && !exchange->webtransport &&
         !turn_into_upgrade(exchange, outgoing)) ||
        (proxy->gateway.settings->pass_request_headers != EDGE_OFF &&
         !(copy_client_fields(proxy, outgoing) && add_forwarded_fields(proxy, outgoing))))
        return 500;
    VECTOR_FOR_EACH (const struct header_rule, rule, &proxy_settings_of(proxy)->headers) {
        int status = apply_rule(proxy, rule);
        if (status)
            return status;
    }
    return 0;
}

/* The site's name is one of the client's headers, so it is withheld with them unless asked for. */
static bool preserves_host(const edge_proxy_options *settings) {
    return settings->preserve_host ? settings->preserve_host == EDGE_ON
                                   : settings->pass_request_headers != EDGE_OFF;
}

/* Servers may merge trailers into the head, so none may bear a name that we vouch for there. */
static bool passes_trailer(const struct gateway *gateway, const struct field *field) {
    return !is_replaced(CONTAINER_OF(gateway, struct proxy, gateway), field);
}

static bool offer_trailers(struct proxy *proxy) {
    struct exchange *exchange = proxy->gateway.exchange;
    struct transaction *transaction = &proxy->gateway.transaction;
    struct fields *outgoing = &transaction->request.fields;
    if (!fields_add(outgoing, &exchange->arena,
                    (struct field){TEXT("TE"), TEXT("trailers"), FIELD_TE}))
        return false;
    /* RFC 9110, 10.1.4. */
    if (!transaction->options.protocol->is_multiplexed &&
        !fields_add(outgoing, &exchange->arena,
                    (struct field){TEXT("Connection"), TEXT("TE"), FIELD_CONNECTION}))
        return false;
    if (proxy->gateway.settings->pass_request_headers == EDGE_OFF ||
        !transaction->request.body_length || proxy->gateway.settings->chunk_requests == EDGE_OFF)
        return true;
    proxy->gateway.passes_trailer = passes_trailer;
    VECTOR_FOR_EACH (const struct field, field, &exchange->request.fields) {
        transaction->expects_trailers |= field->id == FIELD_TRAILER;
        if (field->id == FIELD_TRAILER && !fields_add(outgoing, &exchange->arena, *field))
            return false;
    }
    return true;
}

/* Both would take over a connection that other clients' requests share. */
static bool needs_http1(const struct proxy *proxy) {
    const struct request *outgoing = &proxy->gateway.transaction.request;
    return outgoing->upgrade.length || gateway_tied_server(&proxy->gateway) ||
           fields_bind_connection(&outgoing->fields, FIELD_AUTHORIZATION);
}

/* Returns zero or the status to fail with. */
static int fit_to_protocol(struct proxy *proxy) {
    struct transaction *transaction = &proxy->gateway.transaction;
    if (transaction->options.protocol->is_multiplexed && proxy->pass->family == &proxy_family &&
        needs_http1(proxy))
        transaction->options.protocol = &upstream_http1;
    if (proxy->gateway.settings->pass_trailers != EDGE_ON || transaction->request.upgrade.length)
        return 0;
    return offer_trailers(proxy) ? 0 : 503;
}

int proxy_build_request(struct proxy *proxy) {
    const struct request *request = &proxy->gateway.exchange->request;
    const edge_proxy_options *settings = proxy->gateway.settings;
    bool keeps_host = preserves_host(settings) && request->authority.length;
    /* A body that was left unread would become the start of the tunnel. */
    bool drops_body = request->version <= HTTP_1_1 && request->body_length &&
                      settings->pass_request_body == EDGE_OFF;
    bool upgrades = proxy->pass->family == &proxy_family && may_upgrade(request->upgrade) &&
                    settings->pass_request_headers != EDGE_OFF && !drops_body;
    proxy->gateway.transaction.request = (struct request){
        .version = HTTP_1_1,
        .method = request->method,
        .method_name = request->method_name,
        .authority = keeps_host ? request->authority : proxy->host,
        .upgrade = upgrades ? request->upgrade : TEXT_NONE,
        .body_length = settings->pass_request_body == EDGE_OFF
                           ? 0
                           : exchange_body_length(proxy->gateway.exchange),
    };
    proxy->gateway.transaction.states_length =
        fields_get(&request->fields, FIELD_CONTENT_LENGTH).data != NULL;
    /* An error page for 413 leads here with such a body, and splicing would count it too late. */
    if (exchange_body_is_too_large(proxy->gateway.exchange,
                                   proxy->gateway.transaction.request.body_length))
        return 413;
    int status = build_target(proxy, &proxy->gateway.transaction.request.target);
    if (!status && proxy->pass->method)
        status = replace_method(proxy);
    if (!status)
        status = build_fields(proxy);
    return status ? status : fit_to_protocol(proxy);
}
