/* A request's parameters: those that its scope sets, and then the client's headers as HTTP_*. */
#include "modules/cgi/cgi.h"

#include "exchange/variables.h"
#include "proto/fastcgi/fastcgi.h"

#include <stdlib.h>

#define HEADER_PREFIX TEXT("HTTP_")

struct header {
    const struct field *field;
    struct text parameter; /* The parameter's name. */
    bool has_underscore;
};

static int add(struct exchange *exchange, struct fields *parameters, struct text name,
               struct text value) {
    if (!value.data)
        return 500;
    /* A NUL would end the value early in SCGI, and in an application that is written in C. */
    if (text_contains(value, '\0'))
        return 400;
    struct field parameter = {.name = name, .value = value};
    return fields_add(parameters, &exchange->arena, parameter) ? 0 : 503;
}

/* A parameter that is left out for being empty still keeps the client from supplying it. */
static bool is_configured(const struct cgi_parameters *configured, struct text name) {
    VECTOR_FOR_EACH (const struct cgi_parameter, parameter, configured)
        if (field_names_match(parameter->name, name))
            return true;
    return false;
}

static int add_configured(struct exchange *exchange, const struct cgi_parameters *configured,
                          const struct cgi_parameters *replacements, struct fields *parameters) {
    VECTOR_FOR_EACH (const struct cgi_parameter, parameter, configured) {
        if (replacements && is_configured(replacements, parameter->name))
            continue;
        /* Most parameters are a lone variable, which needs no copy. */
        struct text value = parameter->value->parts.count == 1
                                ? template_evaluate(exchange, parameter->value).text
                                : template_expand(exchange, parameter->value, CONTEXT_PLAIN);
        bool is_left_out = parameter->if_not_empty && value.data && value.length == 0;
        int status = is_left_out ? 0 : add(exchange, parameters, parameter->name, value);
        if (status)
            return status;
    }
    return 0;
}

/* Applications read other marks as "_" too: to PHP, "X.Role" is the same as "X-Role". */
static bool has_plain_name(const struct field *field) {
    for (size_t i = 0; i < field->name.length; i++) {
        char byte = field->name.data[i];
        if (!ascii_is_alphanumeric(byte) && byte != '-' && byte != '_')
            return false;
    }
    return true;
}

/* Whether the name passes for one that the server acts on, as "Content_Length" would. */
static bool imitates_known_field(const struct field *field) {
    char storage[32];
    struct buffer dashed = buffer_over(storage, sizeof storage);
    for (size_t i = 0; i < field->name.length; i++)
        buffer_append_byte(&dashed, (char)(field->name.data[i] == '_' ? '-' : field->name.data[i]));
    return !dashed.failed && field_identify(buffer_text(&dashed)) != FIELD_OTHER;
}

/* We answer Expect ourselves. Libraries take HTTP_PROXY for the proxy that they should use. */
static bool is_passed(const struct field *field, const struct fields *connection) {
    return field->id != FIELD_HOST && field->id != FIELD_EXPECT &&
           !text_equal_caseless(field->name, TEXT("Proxy")) && has_plain_name(field) &&
           field_is_end_to_end(field, connection) &&
           !(text_contains(field->name, '_') && imitates_known_field(field));
}

static struct text parameter_name(struct exchange *exchange, struct text header) {
    size_t size = HEADER_PREFIX.length + header.length;
    char *storage = arena_alloc(&exchange->arena, size);
    if (!storage)
        return TEXT_NONE;
    struct buffer name = buffer_over(storage, size);
    buffer_append(&name, HEADER_PREFIX);
    for (size_t i = 0; i < header.length; i++) {
        int byte = (unsigned char)header.data[i];
        int upper = ascii_is_letter(byte) ? byte & ~0x20 : byte;
        buffer_append_byte(&name, (char)(byte == '-' ? '_' : upper));
    }
    return buffer_text(&name);
}

/* Brings the headers of one parameter together: those with dashes first, and then as they came. */
static int compare_headers(const void *left, const void *right) {
    const struct header *first = left;
    const struct header *second = right;
    int order = text_compare(first->parameter, second->parameter);
    order = order ? order : first->has_underscore - second->has_underscore;
    return order ? order : (first->field > second->field) - (first->field < second->field);
}

/* "X_Role" isn't joined to "X-Role", which a proxy in front may have set or checked. */
static struct text join_values(struct exchange *exchange, const struct header *first,
                               const struct header *end) {
    if (first + 1 == end)
        return first->field->value.data ? first->field->value : TEXT("");
    struct composition list;
    composition_begin(&list, exchange, 0);
    for (const struct header *header = first; header < end; header++) {
        if (!header->field->value.length ||
            !text_equal_caseless(header->field->name, first->field->name))
            continue;
        if (list.text.length)
            buffer_append(&list.text, first->field->id == FIELD_COOKIE ? TEXT("; ") : TEXT(", "));
        buffer_append(&list.text, header->field->value);
    }
    return composition_end(&list);
}

static int add_sorted(struct exchange *exchange, const struct header *headers, size_t count,
                      struct fields *parameters) {
    int status = 0;
    for (size_t first = 0, end = 0; first < count && !status; first = end) {
        while (end < count && text_equal(headers[end].parameter, headers[first].parameter))
            end++;
        status = add(exchange, parameters, headers[first].parameter,
                     join_values(exchange, headers + first, headers + end));
    }
    return status;
}

static int add_headers(struct exchange *exchange, const struct cgi_parameters *configured,
                       struct fields *parameters) {
    const struct fields *fields = &exchange->request.fields;
    struct fields connection = fields_span(fields, FIELD_CONNECTION);
    struct header *headers = arena_array(&exchange->arena, fields->count + 1, sizeof *headers);
    if (!headers)
        return 503;
    /* HTTP/2 and HTTP/3 have no Host, and an absolute target overrules HTTP/1's. */
    struct field host = {TEXT("Host"), exchange->request.authority, FIELD_HOST};
    size_t count = 0;
    for (size_t i = 0; i <= fields->count; i++) {
        const struct field *field = i < fields->count ? &fields->items[i] : &host;
        if (field == &host ? !host.value.data : !is_passed(field, &connection))
            continue;
        struct text name = parameter_name(exchange, field->name);
        if (!name.data)
            return 503;
        if (!is_configured(configured, name))
            headers[count++] = (struct header){field, name, text_contains(field->name, '_')};
    }
    /* Sorting keeps a head of a thousand fields from taking quadratic time. */
    qsort(headers, count, sizeof *headers, compare_headers);
    return add_sorted(exchange, headers, count, parameters);
}

static bool fit(enum cgi_protocol protocol, const struct fields *parameters, const char *suffix) {
    if (protocol == CGI_FASTCGI)
        return fastcgi_parameters_fit(parameters);
    return protocol != CGI_UWSGI || uwsgi_parameters_fit(parameters, strlen(suffix));
}

int cgi_build_parameters(struct exchange *exchange, const struct cgi_pass *pass,
                         struct fields *parameters) {
    const struct cgi_settings *settings = cgi_settings_of(exchange);
    const struct cgi_parameters *configured = &settings->parameters[pass->protocol];
    int status = add_configured(exchange, &pass->defaults, configured, parameters);
    status = status ? status : add_configured(exchange, configured, NULL, parameters);
    if (!status && settings->gateway[pass->protocol]->pass_request_headers != EDGE_OFF)
        status = add_headers(exchange, configured, parameters);
    if (status || fit(pass->protocol, parameters, settings->uwsgi->suffix))
        return status;
    exchange_log(exchange, EDGE_LOG_ERROR,
                 "the request's parameters are over the 64 KiB that %s "
                 "can take",
                 pass->written);
    return 431;
}
