/* The variables about a request, and the fields of it and its responses. */
#include "exchange/variables.h"

#include "base/cursor.h"
#include "exchange/file_lookup.h"
#include "http/uri.h"

static struct text or_empty(struct text text) {
    return text.data ? text : TEXT("");
}

/* All the fields of one name, as one list. */
static void compose_fields(struct composition *list, const struct fields *fields,
                           struct text name) {
    struct text separator = field_identify(name) == FIELD_COOKIE ? TEXT("; ") : TEXT(", ");
    VECTOR_FOR_EACH (const struct field, field, fields) {
        if (!field->value.length || !field_names_match(field->name, name))
            continue;
        if (list->text.length)
            buffer_append(&list->text, separator);
        buffer_append(&list->text, field->value);
    }
}

struct text field_text(struct exchange *exchange, const struct fields *fields, struct text name) {
    struct composition list;
    composition_begin(&list, exchange, 0);
    if (fields)
        compose_fields(&list, fields, name);
    return composition_end(&list);
}

struct text exchange_forwarded_for(struct exchange *exchange) {
    const struct fields *fields = &exchange->request.fields;
    struct composition list;
    composition_begin(&list, exchange, 0);
    if (!fields_have_token(fields, FIELD_CONNECTION, TEXT("X-Forwarded-For")))
        compose_fields(&list, fields, TEXT("X-Forwarded-For"));
    if (list.text.length)
        buffer_append(&list.text, TEXT(", "));
    address_write_ip(session_sender(&exchange->session), &list.text);
    return composition_end(&list);
}

static struct text port_in(struct text authority) {
    struct text host;
    struct text port;
    return authority.length && address_split(authority, &host, &port) ? or_empty(port) : TEXT("");
}

struct text variable_is_empty(struct exchange *exchange, struct text member) {
    (void)exchange, (void)member;
    return TEXT("");
}

/* Defines a variable's `get` that is one expression of `exchange`. */
#define GETTER(name, expression)                                             \
    static struct text name(struct exchange *exchange, struct text member) { \
        (void)exchange, (void)member;                                        \
        return expression;                                                   \
    }

/* A subrequest has the ID and the method of the client's request. */
struct text exchange_request_id(struct exchange *exchange) {
    exchange = exchange->parent ? exchange->parent : exchange;
    if (!exchange->request_id.data)
        exchange->request_id = exchange_random_hex(exchange);
    return exchange->request_id;
}

static struct text request_id(struct exchange *exchange, struct text member) {
    (void)member;
    return exchange_request_id(exchange);
}

static struct text argument(struct exchange *exchange, struct text name) {
    return or_empty(uri_find_pair(exchange->query, '&', name));
}

static struct text cookie(struct exchange *exchange, struct text name) {
    return or_empty(request_find_cookie(&exchange->request, name));
}

static struct text request_field(struct exchange *exchange, struct text name) {
    if (text_equal(name, TEXT("host")))
        return or_empty(exchange->request.authority);
    /* On HTTP/2 and HTTP/3, a CONNECT's :protocol stands for the Upgrade header. */
    if (exchange->request.upgrade.length && text_equal(name, TEXT("upgrade")))
        return exchange->request.upgrade;
    return field_text(exchange, &exchange->request.fields, name);
}

static struct text response_field(struct exchange *exchange, struct text name) {
    const struct response *response = &exchange->response;
    if (!text_equal(name, TEXT("content_length")))
        return field_text(exchange, &response->fields, name);
    if (!status_allows_body(response->status) || response->body_length == LENGTH_UNKNOWN)
        return TEXT("");
    struct composition digits;
    composition_begin(&digits, exchange, 0);
    buffer_append_number(&digits.text, response->body_length);
    return composition_end(&digits);
}

static struct text request_filename(struct exchange *exchange, struct text member) {
    (void)member;
    const struct document_root *root = exchange->scope->files->root;
    if (exchange->found_path.data || !root)
        return or_empty(exchange->found_path);
    struct text directory = exchange_document_root(exchange);
    struct text path = exchange->path.text;
    if (!directory.data || root->replaces_path)
        return directory;
    size_t replaced = text_starts_with(path, root->alias_prefix) ? root->alias_prefix.length : 0;
    return arena_join(&exchange->arena, directory, text_skip(path, replaced));
}

/* A root that isn't on this machine is given as it is, since an application's may have it. */
static struct text realpath_root(struct exchange *exchange, struct text member) {
    (void)member;
    const struct document_root *root = exchange->scope->files->root;
    struct text directory = root ? exchange_document_root(exchange) : TEXT("");
    if (!root || !directory.data || root->is_in_memory || text_contains(directory, '\0'))
        return directory;
    char resolved[LONGEST_FILE_PATH + 1];
    directory = arena_copy(&exchange->arena, directory);
    return directory.data && file_resolve(directory.data, resolved) == 0
               ? arena_copy(&exchange->arena, text_of(resolved))
               : directory;
}

/* An HTTP/1 head that couldn't be read has named no version. */
static struct text server_protocol(struct exchange *exchange, struct text member) {
    (void)member;
    const struct request *request = &exchange->request;
    bool is_known = request->method_name.length || request->version >= HTTP_2;
    return is_known ? http_version_name(request->version) : TEXT("");
}

GETTER(args, or_empty(exchange->query))
GETTER(content_length, request_field(exchange, TEXT("content_length")))
GETTER(content_type, request_field(exchange, TEXT("content_type")))
GETTER(document_root, exchange->scope->files->root ? exchange_document_root(exchange) : TEXT(""))
GETTER(forwarded_for, exchange_forwarded_for(exchange))
GETTER(host, exchange->host.length ? exchange->host : exchange->site->name)
GETTER(https, exchange_is_secure(exchange) ? TEXT("on") : TEXT(""))
GETTER(is_args, exchange->query.length ? TEXT("?") : TEXT(""))
GETTER(is_request_port, port_in(exchange->request.authority).length ? TEXT(":") : TEXT(""))
GETTER(nginx_version, TEXT(PROJECT_VERSION))
GETTER(remote_user, or_empty(exchange->user))
GETTER(request_method, or_empty(exchange_method(exchange->parent ? exchange->parent : exchange)))
GETTER(request_port, port_in(exchange->request.authority))
GETTER(request_uri, or_empty(exchange->request.target))
GETTER(scheme, exchange_scheme(exchange))
GETTER(server_name, exchange->site->name)

const struct variable request_variables[] = {
    {"arg_", argument, .flags = VARIABLE_IS_FAMILY},
    {"args", .get = args},
    {"content_length", .get = content_length},
    {"content_type", .get = content_type},
    {"cookie_", cookie, .flags = VARIABLE_IS_FAMILY | VARIABLE_NAMES_CLIENT},
    {"document_root", document_root, .flags = VARIABLE_USES_ROOT},
    {"document_uri", variable_is_empty, .flags = VARIABLE_IS_PATH},
    {"host", .get = host},
    {"http_", request_field, .flags = VARIABLE_IS_FAMILY},
    {"https", .get = https},
    {"is_args", .get = is_args},
    {"is_request_port", .get = is_request_port},
    {"nginx_version", nginx_version, .flags = VARIABLE_IS_NOT_RESERVED},
    /* nginx has no $protocol, so its configs are free to define one. */
    {"protocol", server_protocol, .flags = VARIABLE_IS_NOT_RESERVED},
    {"proxy_add_x_forwarded_for", .get = forwarded_for},
    {"query_string", .get = args},
    {"realpath_root", realpath_root, .flags = VARIABLE_USES_ROOT | VARIABLE_IS_NOT_RESERVED},
    {"remote_user", .get = remote_user},
    {"request_filename", request_filename, .flags = VARIABLE_USES_ROOT | VARIABLE_IS_DECODED},
    {"request_id", .get = request_id},
    {"request_method", .get = request_method},
    {"request_port", .get = request_port},
    {"request_uri", .get = request_uri},
    {"scheme", .get = scheme},
    {"sent_http_", response_field, .flags = VARIABLE_IS_FAMILY},
    {"server_name", .get = server_name},
    {"server_protocol", .get = server_protocol},
    {"uri", variable_is_empty, .flags = VARIABLE_IS_PATH},
    {0},
};
