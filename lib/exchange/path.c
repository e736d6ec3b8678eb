/* Paths from clients and from rewrites. */
#include "exchange/path.h"

#include "exchange/variables.h"

static bool keeps_slashes(const struct exchange *exchange) {
    return exchange->site->scope.settings.routing->merge_slashes == EDGE_OFF;
}

static int decode_path(struct exchange *exchange, struct text raw, struct path_edit *edit) {
    struct buffer decoded = buffer_over(arena_alloc(&exchange->arena, raw.length), raw.length);
    if (!decoded.data)
        return 503;
    if (!uri_decode(raw, &decoded))
        return 400;
    *edit = (struct path_edit){
        .bytes = decoded.data, .length = decoded.length, .keeps_slashes = keeps_slashes(exchange)};
    return uri_normalize(edit, 1) ? 0 : 400;
}

int exchange_read_target(struct exchange *exchange) {
    struct text target = exchange->request.target;
    if (!uri_target_is_valid(target))
        return 400;
    struct text raw = text_head(target, text_find(target, '?'));
    exchange->query = raw.length < target.length ? text_skip(target, raw.length + 1) : TEXT_NONE;
    exchange->path = (struct value){.text = raw, .decoded = true};
    exchange->target_is_current = true;
    if (uri_path_is_plain(raw))
        return 0;

    exchange->path.text = TEXT_NONE;
    struct path_edit edit;
    int status = decode_path(exchange, raw, &edit);
    if (status)
        return status;
    exchange->path.text = (struct text){edit.bytes, edit.length};
    /* An upstream might resolve dots differently, or take "//name" for a host. */
    exchange->target_is_current = !edit.had_dots && !text_starts_with(raw, TEXT("//"));
    return 0;
}

struct text exchange_segmented_path(struct exchange *exchange) {
    struct text rest = exchange->request.target;
    rest = text_split(&rest, '?');
    if (!exchange->target_is_current || !text_contains(rest, '%'))
        return exchange->path.text;
    struct buffer path = buffer_over(arena_alloc(&exchange->arena, rest.length), rest.length);
    for (size_t step = 1; path.data && rest.length; rest = text_skip(rest, step)) {
        step = rest.data[0] == '%' ? 3 : 1;
        bool is_merged = !keeps_slashes(exchange) && text_starts_with(rest, TEXT("//"));
        if (text_starts_with_caseless(rest, TEXT("%2F")))
            buffer_append_byte(&path, '\0');
        else if (!is_merged && !uri_decode(text_head(rest, step), &path))
            return TEXT_NONE;
    }
    return path.data ? buffer_text(&path) : TEXT_NONE;
}

int exchange_path_for_upstream(struct exchange *exchange, struct text *path) {
    struct composition encoded;
    composition_begin(&encoded, exchange, 0);
    value_encode(exchange->path, URI_PATH, &encoded.text);
    struct text target = composition_end(&encoded);
    struct path_edit edit = {0};
    int status = target.data ? decode_path(exchange, text_split(&target, '?'), &edit) : 500;
    *path = (struct text){edit.bytes, edit.length};
    return status;
}

static void set_path(struct exchange *exchange, struct value path) {
    exchange->path = path;
    exchange->target_is_current = false;
    exchange->internal = true;
    exchange->found_path = TEXT_NONE;
}

/* $request_uri can bring a query into a path, and dots in the query must not be resolved. */
static size_t find_raw_query(struct text path, const char *marks) {
    for (size_t i = 0; marks && i < path.length; i++)
        if (marks[i] && path.data[i] == '?')
            return i;
    return path.length;
}

static bool normalize_before_query(struct path_edit *path, size_t floor) {
    size_t query = find_raw_query((struct text){path->bytes, path->length}, path->marks);
    size_t query_length = path->length - query;
    path->length = query;
    if (!uri_normalize(path, floor))
        return false;
    if (!path->marks)
        return true;
    if (uri_climbs(text_skip((struct text){path->bytes, path->length}, floor)))
        return false;
    memmove(path->bytes + path->length, path->bytes + query, query_length);
    memmove(path->marks + path->length, path->marks + query, query_length);
    path->length += query_length;
    return true;
}

/* Makes a copy that can be edited, and that starts with a slash even if the value doesn't. */
static bool copy_rooted(struct exchange *exchange, struct value value, struct path_edit *edit) {
    size_t added = !text_starts_with(value.text, TEXT("/"));
    struct text marks = {value.raw_marks, value.text.length};
    *edit = (struct path_edit){
        .bytes = (char *)arena_join(&exchange->arena, text_head(TEXT("/"), added), value.text).data,
        .length = added + value.text.length,
        .keeps_slashes = keeps_slashes(exchange),
    };
    if (marks.data)
        edit->marks =
            (char *)arena_join(&exchange->arena, text_head(TEXT("\0"), added), marks).data;
    return edit->bytes && (edit->marks || !marks.data);
}

int exchange_rewrite_path(struct exchange *exchange, const struct template *template) {
    struct value expanded = template_expand_path(exchange, template);
    struct path_edit edit;
    if (!expanded.text.data || !copy_rooted(exchange, expanded, &edit))
        return 500;
    struct text directory = template_directory(template);
    bool confined = text_starts_with(directory, TEXT("/")) && uri_path_is_plain(directory) &&
                    !template_literal(template).data;
    if (text_contains(expanded.text, '\0') ||
        !normalize_before_query(&edit, confined ? directory.length : 1))
        return 400;
    set_path(exchange, (struct value){{edit.bytes, edit.length}, true, edit.marks});
    return 0;
}

/* A path such as "/index.html$is_args$args" has a query. A separate query is appended to it. */
static int move_query_out_of_path(struct exchange *exchange) {
    struct value path = exchange->path;
    size_t mark = find_raw_query(path.text, path.raw_marks);
    if (mark == path.text.length)
        return 0;
    struct composition query;
    composition_begin(&query, exchange, exchange->query.length);
    value_encode(value_slice(path, mark + 1, SIZE_MAX), URI_QUERY, &query.text);
    compose_query(&query, exchange->query);
    exchange->path = value_slice(path, 0, mark);
    exchange->query = composition_end(&query);
    return exchange->query.data ? 0 : 500;
}

int exchange_rewrite_uri(struct exchange *exchange, const struct template *path,
                         const struct template *query) {
    struct text expanded = query ? template_expand(exchange, query, CONTEXT_QUERY) : TEXT("");
    int status = expanded.data ? exchange_rewrite_path(exchange, path) : 500;
    exchange->query = expanded;
    return status ? status : move_query_out_of_path(exchange);
}

int exchange_replace_target(struct exchange *exchange, struct text target) {
    struct text raw = text_split(&target, '?');
    struct path_edit edit;
    if (!text_starts_with(raw, TEXT("/")))
        return 404;
    int status = decode_path(exchange, raw, &edit);
    if (status || edit.had_parent)
        return status == 503 ? 503 : 404;
    struct composition query;
    composition_begin(&query, exchange, 0);
    uri_encode(target, URI_RAW, &query.text);
    exchange->query = composition_end(&query);
    set_path(exchange, (struct value){{edit.bytes, edit.length}, true, NULL});
    return exchange->query.data ? 0 : 500;
}

int exchange_append_to_path(struct exchange *exchange, struct text name) {
    struct text joined = arena_join(&exchange->arena, exchange->path.text, name);
    struct path_edit edit = {.bytes = (char *)joined.data, .length = joined.length};
    if (!joined.data)
        return 500;
    if (!uri_normalize(&edit, exchange->path.text.length))
        return 400;
    struct value path = {{edit.bytes, edit.length}, true, NULL};
    if (exchange->path.raw_marks) {
        char *marks = arena_zalloc(&exchange->arena, path.text.length);
        if (!marks)
            return 500;
        path.raw_marks = memcpy(marks, exchange->path.raw_marks, exchange->path.text.length);
    }
    set_path(exchange, path);
    return 0;
}
