/* Changing the URLs and cookies in an upstream's response to those that the client knows. */
#include "modules/proxy/proxy.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "http/cookie_flags.h"

struct editor {
    struct exchange *exchange;
    const struct proxy_pass *pass;
    const struct proxy_settings *settings;
};

/* Each function that edits a text returns the same text, a changed copy, or TEXT_NONE on failure.
 */

static struct text replace_start(struct exchange *exchange, struct text value, size_t length,
                                 struct text replacement) {
    if (!replacement.data || !field_value_is_valid(replacement))
        return TEXT_NONE;
    return arena_join(&exchange->arena, replacement, text_skip(value, length));
}

/* Undoes the location's mapping to the URL, as `proxy_redirect default` does. */
static struct text unmap(const struct editor *editor, struct text url) {
    const struct proxy_pass *pass = editor->pass;
    if (pass->start || (pass->uri && !template_literal(pass->uri).data) ||
        !text_starts_with(url, pass->written))
        return url;
    struct text rest = text_skip(url, pass->written.length);
    if (!pass->uri)
        return text_starts_with(rest, TEXT("/")) ? rest : url;
    struct composition mapped;
    composition_begin(&mapped, editor->exchange, url.length);
    uri_encode(editor->exchange->scope->match_text, URI_PATH, &mapped.text);
    buffer_append(&mapped.text, rest);
    return composition_end(&mapped);
}

static struct text replace_by_regex(struct exchange *exchange, const struct proxy_edit *edit,
                                    struct text value) {
    enum regex_result result =
        pattern_match(exchange, edit->pattern, (struct value){.text = value});
    if (result != REGEX_MATCH)
        return result == REGEX_NO_MATCH ? value : TEXT_NONE;
    return replace_start(exchange, value, value.length,
                         template_expand(exchange, edit->replacement, CONTEXT_HEADER));
}

static struct text replace_by_text(struct exchange *exchange, const struct proxy_edit *edit,
                                   int part, struct text value) {
    struct text wanted = template_expand(exchange, edit->text, CONTEXT_HEADER);
    if (!wanted.data)
        return TEXT_NONE;
    bool is_domain = part == EDGE_PART_COOKIE_DOMAIN;
    struct text dot = text_head(value, is_domain && text_starts_with(value, TEXT(".")));
    struct text rest = text_skip(value, dot.length);
    bool is_whole = is_domain || part == EDGE_PART_COOKIE_FLAGS;
    if (is_whole ? !text_equal_caseless(rest, wanted) : !text_starts_with(rest, wanted))
        return value;
    rest = replace_start(exchange, rest, wanted.length,
                         template_expand(exchange, edit->replacement, CONTEXT_HEADER));
    return rest.data && dot.length ? arena_join(&exchange->arena, dot, rest) : rest;
}

static struct text edit_part(const struct editor *editor, int part, struct text value) {
    const struct proxy_edits *edits = editor->settings->edits;
    if (!edits || edits->by_part[part].count == 0) {
        bool unmaps =
            part == EDGE_PART_REDIRECT && editor->settings->options->unmap_redirects == EDGE_ON;
        return unmaps ? unmap(editor, value) : value;
    }
    VECTOR_FOR_EACH (const struct proxy_edit, edit, &edits->by_part[part]) {
        struct text edited = edit->action == EDGE_EDIT_NOTHING ? value
                             : edit->action == EDGE_EDIT_UNMAP ? unmap(editor, value)
                             : edit->pattern ? replace_by_regex(editor->exchange, edit, value)
                                             : replace_by_text(editor->exchange, edit, part, value);
        if (edited.data != value.data)
            return edited;
    }
    return value;
}

static bool edit_location(const struct editor *editor) {
    struct exchange *exchange = editor->exchange;
    struct text url = fields_get(&exchange->response.fields, FIELD_LOCATION);
    struct text edited = url.data ? edit_part(editor, EDGE_PART_REDIRECT, url) : url;
    if (edited.data == url.data)
        return true;
    fields_remove(&exchange->response.fields, FIELD_LOCATION);
    return edited.data && respond_set_location(exchange, edited);
}

static struct text edit_refresh(const struct editor *editor, struct text value) {
    const struct text label = TEXT("url=");
    size_t start = 0;
    while (start < value.length && !text_starts_with_caseless(text_skip(value, start), label))
        start++;
    if (start == value.length)
        return value;
    start += label.length;
    struct text url = edit_part(editor, EDGE_PART_REDIRECT, text_skip(value, start));
    return url.data ? arena_join(&editor->exchange->arena, text_head(value, start), url) : url;
}

static void write_attribute(const struct editor *editor, const struct cookie_flags *flags,
                            struct text attribute, struct buffer *out) {
    struct text value = attribute;
    struct text name = text_split(&value, '=');
    if (cookie_flags_replace(flags, text_trim(name)))
        return;
    int part = text_equal_caseless(text_trim(name), TEXT("Path"))     ? EDGE_PART_COOKIE_PATH
               : text_equal_caseless(text_trim(name), TEXT("Domain")) ? EDGE_PART_COOKIE_DOMAIN
                                                                      : 0;
    buffer_append_byte(out, ';');
    if (!part || text_trim(value).length == 0) {
        buffer_append(out, attribute);
        return;
    }
    value = edit_part(editor, part, text_trim(value));
    buffer_append(out, name);
    buffer_append_byte(out, '=');
    buffer_append(out, value);
    out->failed = out->failed || !value.data;
}

static struct text edit_cookie(const struct editor *editor, struct text rest) {
    struct text pair = text_split(&rest, ';');
    struct text name = text_trim(text_head(pair, text_find(pair, '=')));
    struct text words = edit_part(editor, EDGE_PART_COOKIE_FLAGS, name);
    struct cookie_flags flags = {0};
    if (!words.data)
        return TEXT_NONE;
    if (words.data != name.data)
        cookie_flags_parse(words, &flags);
    struct composition cookie;
    composition_begin(&cookie, editor->exchange, pair.length + rest.length);
    buffer_append(&cookie.text, pair);
    while (rest.length)
        write_attribute(editor, &flags, text_split(&rest, ';'), &cookie.text);
    cookie_flags_write(&flags, &cookie.text);
    return composition_end(&cookie);
}

static bool edit_fields(const struct editor *editor) {
    const struct proxy_edits *edits = editor->settings->edits;
    if (!edits && editor->settings->options->unmap_redirects != EDGE_ON)
        return true;
    const struct text refresh = TEXT("Refresh");
    VECTOR_FOR_EACH (struct field, field, &editor->exchange->response.fields) {
        if (field->name.length == refresh.length && text_equal_caseless(field->name, refresh))
            field->value = edit_refresh(editor, field->value);
        else if (edits && field->value.length &&
                 text_equal_caseless(field->name, TEXT("Set-Cookie")))
            field->value = edit_cookie(editor, field->value);
        else
            continue;
        if (!field->value.data)
            return false;
    }
    return edit_location(editor);
}

static bool answers_our_key(const struct field *field) {
    return text_equal_caseless(field->name, TEXT("Sec-WebSocket-Accept"));
}

bool proxy_adopt_head(struct proxy *proxy) {
    struct exchange *exchange = proxy->gateway.exchange;
    if (!gateway_adopt_head(&proxy->gateway))
        return false;
    if (exchange->request.method == METHOD_CONNECT && !exchange->webtransport)
        fields_remove_if(&exchange->response.fields, answers_our_key);
    return edit_fields(&(struct editor){exchange, proxy->pass, proxy_settings_of(proxy)});
}

bool proxy_edit_stored(struct exchange *exchange, const void *data) {
    const struct proxy_settings *settings = exchange_module_settings(exchange, MODULE_PROXY);
    return gateway_edit_stored(exchange, settings->options) &&
           edit_fields(&(struct editor){exchange, data, settings});
}
