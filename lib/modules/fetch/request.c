/* Checking and copying what the host asks to fetch. */
#include "modules/fetch/fetch.h"

#include "modules/host/exported.h"
#include "server/server.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    DEFAULT_BODY_BYTES = 1 << 20,
    LARGEST_BODY = 1 << 30,
    MOST_HEADERS = 1000,
    LONGEST_TIMEOUT_MS = INT32_MAX
};

static const struct host_work_kind fetch_kind = {fetch_start, fetch_end, 1000, HOST_WORK_FETCH};

static const char *check_headers(const char *const *headers) {
    size_t count = string_list_length(headers);
    if (count % 2 || count / 2 > MOST_HEADERS)
        return "edge_fetch: `headers` takes up to 1,000 names, each followed by its value";
    for (size_t i = 0; i < count; i += 2) {
        struct text name = text_of(headers[i]);
        if (!field_name_is_valid(name) || !field_value_is_valid(text_of(headers[i + 1])) ||
            field_is_hop_by_hop(field_identify(name)))
            return "edge_fetch: a header is malformed, or is the library's to set";
    }
    return NULL;
}

/* Returns what is wrong, or NULL. */
static const char *check(const edge_fetch_options *options) {
    struct https_url url;
    bool is_secure;
    if (!options->on_response || options->reserved)
        return "edge_fetch: `on_response` is required";
    if (!web_url_parse(text_of(options->url), &url, &is_secure))
        return "edge_fetch: `url` must be like https://example.com/a%20b, with no user or password";
    if (is_secure && !FEATURE_TLS)
        return "edge_fetch: this libedge is built without TLS";
    if (options->method &&
        (!field_name_is_valid(text_of(options->method)) || strcmp(options->method, "CONNECT") == 0))
        return "edge_fetch: `method` must be one such as GET";
    if ((options->text && (options->bytes || options->length)) ||
        (options->length && !options->bytes))
        return "edge_fetch: give the body either as `text`, or as `bytes` and `length`";
    if (MIN(options->length, MIN(options->body_bytes, options->timeout_ms)) < 0 ||
        MAX(options->length, options->body_bytes) > LARGEST_BODY ||
        options->timeout_ms > LONGEST_TIMEOUT_MS)
        return "edge_fetch: a size or the timeout is out of range";
    if (options->trusted && !options->trusted[0])
        return "edge_fetch: `trusted` is empty; for the system's CAs, leave it NULL";
    if (!options->certificate != !options->key)
        return "edge_fetch: `certificate` and `key` go together";
    return check_headers(options->headers);
}

static bool add_field(struct host_fetch *fetch, struct text name, struct text value) {
    struct request *request = &fetch->transaction.request;
    struct field field = {arena_copy(&fetch->arena, name), arena_copy(&fetch->arena, value),
                          field_identify(name)};
    if (field.id == FIELD_HOST)
        request->authority = field.value;
    return field.name.data && field.value.data &&
           (field.id == FIELD_HOST || fields_add(&request->fields, &fetch->arena, field));
}

static bool copy_fields(struct host_fetch *fetch, const char *const *headers) {
    for (; headers && *headers; headers += 2)
        if (!add_field(fetch, text_of(headers[0]), text_of(headers[1])))
            return false;
    return fields_get_named(&fetch->transaction.request.fields, TEXT("User-Agent")).data ||
           add_field(fetch, TEXT("User-Agent"), TEXT("libedge/" PROJECT_VERSION));
}

static bool copy_pems(struct host_fetch *fetch, const edge_fetch_options *given) {
    struct text parts[] = {text_of(given->trusted), text_of(given->certificate),
                           text_of(given->key)};
    size_t size = parts[0].length + parts[1].length + parts[2].length + COUNT_OF(parts);
    char *room = arena_zalloc(&fetch->arena, size);
    if (!room || !arena_wipe_on_release(&fetch->arena, room, size))
        return false;
    struct buffer pems = buffer_over(room, size);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        append_string(&pems, parts[i]);
    fetch->pems = buffer_text(&pems);
    return true;
}

static bool copy_request(struct host_fetch *fetch, const edge_fetch_options *given) {
    struct arena *arena = &fetch->arena;
    struct request *request = &fetch->transaction.request;
    bool has_body = given->text || given->bytes;
    struct text method = arena_copy(arena, text_of(given->method ? given->method
                                                   : has_body    ? "POST"
                                                                 : "GET"));
    struct text url = arena_copy(arena, text_of(given->url));
    fetch->request_body =
        arena_copy(arena, given->text ? text_of(given->text)
                                      : text_of_bytes(given->bytes, (size_t)given->length));
    if (!method.data || !fetch->request_body.data ||
        !web_url_parse(url, &fetch->url, &fetch->is_secure))
        return false;
    struct text target = fetch->url.target;
    request->target = target.data[0] == '/' ? target : arena_join(arena, TEXT("/"), target);
    request->authority = fetch->url.authority;
    request->body_length = fetch->request_body.length;
    request_set_method(request, method);
    fetch->transaction.states_length = has_body || text_equal(method, TEXT("PUT"));
    fetch->url.host = arena_copy_lower(arena, fetch->url.host);
    return request->target.data && fetch->url.host.data && copy_fields(fetch, given->headers) &&
           (!fetch->is_secure || copy_pems(fetch, given));
}

static struct host_fetch *fetch_new(const struct memory *memory, const edge_fetch_options *given) {
    struct host_fetch *fetch = memory_zalloc(memory, sizeof *fetch);
    if (!fetch)
        return NULL;
    fetch->work.kind = &fetch_kind;
    fetch->options = (edge_fetch_options){
        .on_response = given->on_response,
        .on_body = given->on_body,
        .user = given->user,
        .timeout_ms = given->timeout_ms ? given->timeout_ms : DEFAULT_TIMEOUT_MS,
        .body_bytes = given->body_bytes ? given->body_bytes : DEFAULT_BODY_BYTES};
    fetch->body = buffer_growing(NULL, 0, memory, (size_t)fetch->options.body_bytes + 1);
    arena_init(&fetch->arena, memory, SIZE_MAX);
    if (copy_request(fetch, given))
        return fetch;
    fetch_free(fetch);
    return NULL;
}

void fetch_free(struct host_fetch *fetch) {
    const struct memory *memory = fetch->arena.memory;
    buffer_release(&fetch->body);
    arena_release(&fetch->arena);
    memory_free(memory, fetch);
}

int edge_fetch(edge_server *server, const edge_fetch_options *options) {
    if (!server)
        return EDGE_ERROR_INVALID;
    edge_fetch_options own;
    struct problem problem;
    const char *fault = options_resize(&own, sizeof own, options, &problem)
                            ? check(&own)
                            : "edge_fetch: it takes EDGE_FETCH()";
    if (fault)
        return server_refuse(server, EDGE_ERROR_INVALID, fault);
    struct host_fetch *fetch = fetch_new(&server->draft->memory, &own);
    int status = fetch ? server_add_host_work(server, &fetch->work, own.id) : EDGE_ERROR_MEMORY;
    if (fetch && status != EDGE_OK)
        fetch_free(fetch);
    return status;
}

const char *edge_fetch_header(const edge_fetch_response *response, const char *name) {
    return response ? header_list_find(response->headers, text_of(name)) : NULL;
}
