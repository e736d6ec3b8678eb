/* A hook's changes: checked and queued on the host's thread, and made on the worker's. */
#include "modules/host/exported.h"

#include "exchange/variables.h"

/* A queued change is a host buffer of this kind's byte, a name and, unless it removes, a value. */
enum change {
    CHANGE_SET_REQUEST_HEADER,
    CHANGE_UPSTREAM,
    CHANGE_VARIABLE,
    CHANGE_SET_RESPONSE_HEADER,
    CHANGE_ADD_RESPONSE_HEADER,
};

static bool suits_stage(enum change change, int stage) {
    if (stage == EDGE_HOOK_RESPONSE)
        return change >= CHANGE_VARIABLE;
    return stage && change <= CHANGE_VARIABLE;
}

static int queue_change(edge_request *request, enum change change, struct text name,
                        struct text value) {
    if (!suits_stage(change, request->stage))
        return request_refuse(request, EDGE_ERROR_STATE, "this stage takes no such change");
    if (!host_buffer_queue_admits(&request->queue, &(struct payload){0}))
        return request_refuse(request, EDGE_ERROR_FULL, "there are too many changes");
    size_t length = 1 + name.length + 1 + (value.data ? value.length + 1 : 0);
    struct host_buffer *buffer =
        host_buffer_new(&request->handle.memory, length, &(struct payload){0});
    if (!buffer)
        return request_refuse(request, EDGE_ERROR_MEMORY, "out of memory");
    struct buffer out = buffer_over(buffer->own, length);
    buffer_append_byte(&out, (char)change);
    append_string(&out, name);
    if (value.data)
        append_string(&out, value);
    host_buffer_queue_push(&request->queue, buffer);
    return EDGE_OK;
}

/* `fault` is NULL, or what is wrong with the arguments. */
static int ask(edge_request *request, enum change change, const char *name, const char *value,
               const char *fault) {
    if (!request)
        return EDGE_ERROR_INVALID;
    handle_lock(&request->handle);
    int status = request_check_pending(request);
    if (status == EDGE_OK) {
        status = fault ? request_refuse(request, EDGE_ERROR_INVALID, fault)
                       : queue_change(request, change, text_of(name), text_of(value));
        if (status != EDGE_OK)
            request->failed_change = request->error;
    }
    handle_unlock(&request->handle);
    return status;
}

static const char *header_fault(const char *name, const char *value) {
    return name && host_field_is_allowed(text_of(name), text_of(value)) &&
                   field_identify(text_of(name)) != FIELD_HOST
               ? NULL
               : "a header is malformed, or is the library's to set";
}

int edge_request_set_header(edge_request *request, const char *name, const char *value) {
    return ask(request, CHANGE_SET_REQUEST_HEADER, name, value, header_fault(name, value));
}

int edge_response_set_header(edge_request *request, const char *name, const char *value) {
    return ask(request, CHANGE_SET_RESPONSE_HEADER, name, value, header_fault(name, value));
}

int edge_response_add_header(edge_request *request, const char *name, const char *value) {
    return ask(request, CHANGE_ADD_RESPONSE_HEADER, name, value,
               value ? header_fault(name, value) : "a header has no value");
}

int edge_request_set_upstream(edge_request *request, const char *address) {
    struct address parsed;
    bool is_valid = address && address_parse(text_of(address), &parsed) && parsed.port;
    return ask(request, CHANGE_UPSTREAM, address, NULL,
               is_valid ? NULL : "an upstream server is an IP address and a port");
}

int edge_request_set_variable(edge_request *request, const char *name, const char *value) {
    return ask(request, CHANGE_VARIABLE, name, value ? value : "",
               name ? NULL : "a variable has no name");
}

int edge_request_proceed(edge_request *request) {
    if (!request)
        return EDGE_ERROR_INVALID;
    handle_lock(&request->handle);
    int status = request_check_pending(request);
    if (status == EDGE_OK && !request->stage)
        status = request_refuse(request, EDGE_ERROR_STATE, "only a hook can proceed");
    if (status == EDGE_OK) {
        request->verdict = VERDICT_PROCEED;
        handle_wake(&request->handle);
    }
    handle_unlock(&request->handle);
    return status;
}

static void remove_named(struct fields *fields, struct text name) {
    uint32_t kept = 0;
    VECTOR_FOR_EACH (const struct field, field, fields)
        if (!field_names_match(field->name, name))
            fields->items[kept++] = *field;
    fields->count = kept;
}

/* A client could otherwise have the proxy drop the hook's header, by naming it in Connection. */
static bool unlist_from_connection(struct exchange *exchange, struct text name) {
    VECTOR_FOR_EACH (struct field, field, &exchange->request.fields) {
        if (field->id != FIELD_CONNECTION)
            continue;
        struct composition list;
        composition_begin(&list, exchange, field->value.length);
        for (struct text rest = field->value; rest.length;) {
            struct text token = text_trim(text_split(&rest, ','));
            if (field_names_match(token, name))
                continue;
            buffer_append(&list.text, text_head(TEXT(","), list.text.length));
            buffer_append(&list.text, token);
        }
        field->value = composition_end(&list);
        if (!field->value.data)
            return false;
    }
    return true;
}

static bool change_header(struct exchange *exchange, enum change change, struct text name,
                          struct text value) {
    bool is_request = change == CHANGE_SET_REQUEST_HEADER;
    struct fields *fields = is_request ? &exchange->request.fields : &exchange->response.fields;
    if (change != CHANGE_ADD_RESPONSE_HEADER)
        remove_named(fields, name);
    if (is_request && !unlist_from_connection(exchange, name))
        return false;
    struct field field = {name, text_trim(value), field_identify(name)};
    return !value.data || fields_add(fields, &exchange->arena, field);
}

/* Returns NULL, or why the change couldn't be made. */
static const char *change_variable(struct exchange *exchange, struct text name, struct text value) {
    name = arena_copy_lower(&exchange->arena, name);
    const struct slot *slot =
        snapshot_find_slot(exchange->session.lease->snapshot, exchange->site->relay != NULL, name);
    if (name.data && !slot)
        return "a variable hasn't been declared";
    return slot && variable_set(exchange, slot, (struct value){.text = value}) ? NULL
                                                                               : "out of memory";
}

static bool choose_upstream(struct exchange *exchange, struct text written) {
    struct address *address = ARENA_NEW(&exchange->arena, struct address);
    if (!address || !address_parse(written, address))
        return false;
    exchange->chosen_upstream = address;
    return true;
}

static const char *make_change(struct exchange *exchange, const struct host_buffer *buffer) {
    enum change change = (enum change)buffer->own[0];
    struct text rest =
        arena_copy(&exchange->arena, (struct text){buffer->own + 1, buffer->length - 1});
    if (!rest.data)
        return "out of memory";
    struct text name = text_split(&rest, '\0');
    struct text value = rest.length ? text_split(&rest, '\0') : TEXT_NONE;
    if (change == CHANGE_VARIABLE)
        return change_variable(exchange, name, value);
    bool is_made = change == CHANGE_UPSTREAM ? choose_upstream(exchange, name)
                                             : change_header(exchange, change, name, value);
    return is_made ? NULL : "out of memory";
}

bool request_make_changes(edge_request *request) {
    const char *fault = request->failed_change;
    for (const struct host_buffer *buffer = request->queue.first; buffer && !fault;
         buffer = buffer->next)
        fault = make_change(request->exchange, buffer);
    if (fault)
        exchange_log(request->exchange, EDGE_LOG_ERROR, "a hook's change failed: %s", fault);
    return !fault;
}
