/* The host's calls that read a request's query, form and cookies, each decoded once when asked for.
 */
#include "modules/host/exported.h"

#include "proto/multipart/multipart.h"

/* As browsers do, this takes a "%" that starts no escape for itself. */
static void decode(struct text raw, bool plus_is_blank, struct buffer *out) {
    for (; raw.length; raw = text_skip(raw, 1)) {
        int high = raw.data[0] == '%' && raw.length > 2 ? ascii_hex_value(raw.data[1]) : -1;
        int low = high < 0 ? -1 : ascii_hex_value(raw.data[2]);
        if (low >= 0) {
            buffer_append_byte(out, (char)(high << 4 | low));
            raw = text_skip(raw, 2);
        } else {
            buffer_append_byte(out,
                               (char)(plus_is_blank && raw.data[0] == '+' ? ' ' : raw.data[0]));
        }
    }
    buffer_append_byte(out, '\0');
}

static void add_cookie(struct text name, struct text value, struct buffer *out) {
    value = text_trim(value);
    if (value.length >= 2 && value.data[0] == '"' && value.data[value.length - 1] == '"')
        value = text_head(text_skip(value, 1), value.length - 2);
    /* A name isn't decoded, or "%5F_Host-id" would pass for a cookie that browsers protect. */
    append_string(out, text_trim(name));
    decode(value, false, out);
}

static size_t count_nuls(struct text text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.data[i] == '\0';
    return count;
}

/* A NUL would cut the text short, and the host would act on what the client didn't say. */
static void drop_if_unusable(size_t start, struct buffer *out) {
    struct text added = text_skip(buffer_text(out), start);
    if (count_nuls(added) != 2 || added.data[0] == '\0')
        out->length = start;
}

/* Files are left out, and a body that is malformed has no fields. */
static void add_parts(struct multipart *parser, struct text body, struct buffer *out) {
    size_t start = 0;
    struct text data;
    enum multipart_event event;
    while ((event = multipart_next(parser, &body, &data)) != MULTIPART_NEEDS_MORE &&
           event != MULTIPART_MALFORMED) {
        if (parser->part.filename)
            continue;
        if (event == MULTIPART_PART_BEGINS) {
            start = out->length;
            append_string(out, text_of(parser->part.name));
        } else if (event == MULTIPART_DATA) {
            buffer_append(out, data);
        } else {
            buffer_append_byte(out, '\0');
            drop_if_unusable(start, out);
        }
    }
    out->length = multipart_is_whole(parser) ? out->length : 0;
}

static void add_pairs(struct text list, enum parameter_kind kind, struct buffer *out) {
    while (list.length) {
        struct text value = text_split(&list, kind == PARAMETERS_OF_COOKIES ? ';' : '&');
        struct text name = text_split(&value, '=');
        size_t start = out->length;
        if (kind == PARAMETERS_OF_COOKIES) {
            add_cookie(name, value, out);
        } else {
            decode(name, true, out);
            decode(value, true, out);
        }
        drop_if_unusable(start, out);
    }
}

static bool is_form(edge_request *request) {
    struct text type = text_of(edge_request_header(request, "Content-Type"));
    return text_equal_caseless(text_trim(text_split(&type, ';')),
                               TEXT("application/x-www-form-urlencoded"));
}

/* The lists of pairs that a request has of this kind, one for each call. Absent after the last. */
static struct text next_list(edge_request *request, enum parameter_kind kind, size_t *index) {
    const char *const *headers = edge_request_headers(request);
    while (kind == PARAMETERS_OF_COOKIES && headers[*index]) {
        *index += 2;
        if (text_equal_caseless(text_of(headers[*index - 2]), TEXT("Cookie")))
            return text_of(headers[*index - 1]);
    }
    if (kind == PARAMETERS_OF_COOKIES || (*index)++)
        return TEXT_NONE;
    if (kind == PARAMETERS_OF_QUERY)
        return text_of(edge_request_query(request));
    return is_form(request) ? buffer_text(&request->whole_body) : TEXT_NONE;
}

/* Names and values in turn, each ending in a NUL, and then an empty name. NULL on failure. */
static char *decode_all(edge_request *request, enum parameter_kind kind) {
    struct multipart parser;
    bool has_parts =
        kind == PARAMETERS_OF_FORM &&
        multipart_begin(&parser, text_of(edge_request_header(request, "Content-Type")));
    struct text list;
    size_t size = 1 + (has_parts ? request->whole_body.length : 0);
    /* A pair with no "=" takes one byte more than it was written in. */
    for (size_t index = 0; (list = next_list(request, kind, &index)).data;)
        size += list.length + list.length / 2 + 3;
    char *pairs = memory_alloc(&request->handle.memory, size);
    if (!pairs)
        return NULL;
    struct buffer out = buffer_over(pairs, size - 1);
    for (size_t index = 0; (list = next_list(request, kind, &index)).data;)
        add_pairs(list, kind, &out);
    if (has_parts)
        add_parts(&parser, buffer_text(&request->whole_body), &out);
    pairs[out.length] = '\0';
    return pairs;
}

/* If two threads decode at once, the first to finish is kept. */
static const char *pairs_of(edge_request *request, enum parameter_kind kind) {
    char *kept = request->parameters[kind];
    if (kept || kind == PARAMETERS_OF_ROUTE)
        return kept;
    char *pairs = decode_all(request, kind);
    handle_lock(&request->handle);
    request->lacks_memory = request->lacks_memory || !pairs;
    kept = request->parameters[kind];
    request->parameters[kind] = kept ? kept : pairs;
    handle_unlock(&request->handle);
    if (kept)
        memory_free(&request->handle.memory, pairs);
    return kept ? kept : pairs;
}

static const char *find(edge_request *request, enum parameter_kind kind, const char *name) {
    const char *pair = request && name ? pairs_of(request, kind) : NULL;
    while (pair && *pair) {
        const char *value = pair + strlen(pair) + 1;
        if (strcmp(pair, name) == 0)
            return value;
        pair = value + strlen(value) + 1;
    }
    return NULL;
}

const char *edge_request_arg(edge_request *request, const char *name) {
    return find(request, PARAMETERS_OF_QUERY, name);
}

const char *edge_request_form(edge_request *request, const char *name) {
    request_check_body(request);
    return find(request, PARAMETERS_OF_FORM, name);
}

const char *edge_request_cookie(edge_request *request, const char *name) {
    return find(request, PARAMETERS_OF_COOKIES, name);
}

const char *edge_request_param(edge_request *request, const char *name) {
    return find(request, PARAMETERS_OF_ROUTE, name);
}
