/* The host's calls that read a request: a copy of its head, its body, and its variables. */
#include "modules/host/exported.h"

#include "exchange/variables.h"

enum {
    LONGEST_VARIABLE_NAME = 256,
    HEAD_TEXTS = 6
};

static const char *const no_headers[] = {NULL};

static const char *keep(struct buffer *out, struct text text) {
    const char *start = out->data + out->length;
    append_string(out, text);
    return start;
}

static size_t size_of_fields(const struct fields *fields) {
    size_t size = 0;
    VECTOR_FOR_EACH (const struct field, field, fields)
        size += field->name.length + field->value.length + 2;
    return size;
}

static const char **keep_fields(struct buffer *out, const struct fields *fields,
                                const char **list) {
    VECTOR_FOR_EACH (const struct field, field, fields) {
        *list++ = keep(out, field->name);
        *list++ = keep(out, field->value);
    }
    *list++ = NULL;
    return list;
}

static struct head *copy_head(const edge_request *request) {
    const struct exchange *exchange = request->exchange;
    const struct fields *asked = &exchange->request.fields;
    struct fields told = request->response_status ? exchange->response.fields : (struct fields){0};
    char storage[ADDRESS_TEXT_SIZE];
    struct buffer client = buffer_over(storage, sizeof storage);
    address_write_ip(&exchange->session.client, &client);

    size_t pointers = 2 * ((size_t)asked->count + told.count + 1);
    size_t bytes = exchange->request.method_name.length + exchange->host.length +
                   exchange->request.authority.length + exchange->path.text.length +
                   exchange->query.length + client.length + HEAD_TEXTS + size_of_fields(asked) +
                   size_of_fields(&told);
    struct head *head =
        memory_alloc(&request->handle.memory, sizeof *head + pointers * sizeof(char *) + bytes);
    if (!head)
        return NULL;
    struct buffer out = buffer_over((void *)(head->headers + pointers), bytes);
    head->method = keep(&out, exchange->request.method_name);
    head->host = keep(&out, exchange->host);
    head->authority = keep(&out, exchange->request.authority);
    head->path = keep(&out, exchange->path.text);
    head->query = keep(&out, exchange->query);
    head->client = keep(&out, buffer_text(&client));
    const char **rest = keep_fields(&out, asked, head->headers);
    head->response_headers = rest;
    keep_fields(&out, &told, rest);
    return head;
}

const struct head *request_save_head(edge_request *request) {
    if (!request)
        return NULL;
    handle_lock(&request->handle);
    if (!request->head && request->exchange && !request->lacks_memory) {
        request->head = copy_head(request);
        request->lacks_memory = !request->head;
    }
    const struct head *head = request->head;
    handle_unlock(&request->handle);
    return head;
}

const char *edge_request_method(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->method : "";
}

const char *edge_request_host(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->host : "";
}

const char *edge_request_path(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->path : "";
}

const char *edge_request_query(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->query : "";
}

const char *edge_request_client(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->client : "";
}

const char *const *edge_request_headers(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->headers : no_headers;
}

const char *header_list_find(const char *const *headers, struct text name) {
    for (; *headers; headers += 2)
        if (text_equal_caseless(text_of(headers[0]), name))
            return headers[1];
    return NULL;
}

const char *edge_request_header(edge_request *request, const char *name) {
    const struct head *head = request_save_head(request);
    if (!head)
        return NULL;
    /* HTTP/2 and HTTP/3 send the host as a pseudo-header. */
    if (text_equal_caseless(text_of(name), TEXT("Host")))
        return *head->authority ? head->authority : NULL;
    return header_list_find(head->headers, text_of(name));
}

int edge_response_status(edge_request *request) {
    return request ? request->response_status : 0;
}

const char *const *edge_response_headers(edge_request *request) {
    const struct head *head = request_save_head(request);
    return head ? head->response_headers : no_headers;
}

const char *edge_response_header(edge_request *request, const char *name) {
    return header_list_find(edge_response_headers(request), text_of(name));
}

void request_check_body(edge_request *request) {
    if (request && !request->has_whole_body)
        request_refuse(request, EDGE_ERROR_STATE,
                       "the body is kept only for a hook with `body_bytes`, and for a handler with "
                       "no `on_body` or `on_part`");
}

const char *edge_request_body(edge_request *request, size_t *length) {
    request_check_body(request);
    struct text body = request ? buffer_text(&request->whole_body) : TEXT("");
    if (length)
        *length = body.length;
    return body.data;
}

static bool name_part(const struct exchange *exchange, struct text name,
                      struct template_part *part) {
    const struct snapshot *snapshot = exchange->session.lease->snapshot;
    bool for_relays = exchange->site->relay != NULL;
    if (name.length == 1 && ascii_is_digit(name.data[0])) {
        *part = (struct template_part){.kind = PART_GROUP, .group = (size_t)(name.data[0] - '0')};
        return true;
    }
    *part = (struct template_part){.kind = PART_VARIABLE,
                                   .slot = snapshot_find_slot(snapshot, for_relays, name)};
    if (!part->slot)
        part->variable =
            (for_relays ? variable_find_for_relays : variable_find)(snapshot, name, &part->text);
    return part->slot || part->variable;
}

int edge_request_log(edge_request *request, int level, const char *message) {
    if (!request || !message || level < EDGE_LOG_ERROR || level > EDGE_LOG_DEBUG)
        return EDGE_ERROR_INVALID;
    if (!handle_is_calling(&request->handle))
        return EDGE_ERROR_STATE;
    exchange_log(request->exchange, level, "%s", message);
    return EDGE_OK;
}

const char *edge_request_variable(edge_request *request, const char *name) {
    char storage[LONGEST_VARIABLE_NAME];
    struct text lower = text_lower_into(text_of(name), storage, sizeof storage);
    if (!request)
        return NULL;
    if (!handle_is_calling(&request->handle)) {
        request_refuse(request, EDGE_ERROR_STATE,
                       "a variable can be read only in the request's callbacks");
        return NULL;
    }
    struct exchange *exchange = request->exchange;
    struct template_part part;
    if (!lower.data || !name_part(exchange, lower, &part)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "the host asked for the unknown variable \"%s\"%s",
                     name ? name : "", name && name[0] == '$' ? "; leave out the \"$\"" : "");
        request_refuse(request, EDGE_ERROR_INVALID, "there is no variable of that name");
        return NULL;
    }
    struct value value;
    const char *text = variable_value(exchange, &part, &value)
                           ? arena_copy(&exchange->arena, value.text).data
                           : NULL;
    if (text)
        return text;
    handle_lock(&request->handle);
    request->lacks_memory = true;
    handle_unlock(&request->handle);
    return "";
}
