/* Reading a User-Agent, for the variables and for the pages that some browsers get. */
#include "modules/browser/browser.h"

#include "base/escape.h"
#include "exchange/respond.h"
#include "exchange/variables.h"

enum {
    /* These browsers show a page of their own in place of an error page that is shorter. */
    SHORTEST_SHOWN_PAGE = 513
};

struct browser_settings {
    const edge_browsers_options *options;
};

static const edge_browsers_options *options_of(const struct exchange *exchange) {
    const struct browser_settings *settings = exchange_module_settings(exchange, MODULE_BROWSER);
    return settings->options ? settings->options : browsers_schema.defaults;
}

static struct text agent_of(const struct exchange *exchange) {
    return fields_get_named(&exchange->request.fields, TEXT("User-Agent"));
}

static bool is_msie(struct text agent) {
    return text_after(agent, TEXT("MSIE ")).data && !text_after(agent, TEXT("Opera")).data;
}

static bool is_listed_as_ancient(struct text agent, const char *const *entries) {
    struct text mozilla =
        text_starts_with(agent, TEXT("Mozilla/")) ? text_after(agent, TEXT("/")) : TEXT("");
    bool is_netscape = mozilla.length && mozilla.data[0] >= '1' && mozilla.data[0] <= '4';
    for (; entries && *entries; entries++)
        if (strcmp(*entries, "netscape4") == 0 ? is_netscape
                                               : text_after(agent, text_of(*entries)).data != NULL)
            return true;
    return false;
}

/* Browsers name others that they resemble, so the names are tried from the most telling one. */
static bool is_modern(const struct exchange *exchange) {
    const edge_browsers_options *options = options_of(exchange);
    struct text agent = agent_of(exchange);
    for (const char *const *name = EDGE_LIST("opera", "msie", "konqueror", "gecko", "safari");
         *name; name++) {
        struct text found = text_after(agent, browser_marker(text_of(*name)));
        for (const char *const *entry = options->modern; found.data && entry && *entry; entry++) {
            struct text oldest = text_of(*entry);
            if (text_equal_caseless(text_split(&oldest, ' '), text_of(*name)))
                return browser_take_version(&(struct cursor){text_skip(found, 1)}) >=
                       browser_take_version(&(struct cursor){oldest});
        }
    }
    return field_name_is_among(TEXT("unlisted"), options->modern) &&
           !is_listed_as_ancient(agent, options->ancient);
}

static struct text modern_browser(struct exchange *exchange, struct text member) {
    (void)member;
    return is_modern(exchange) ? text_of(options_of(exchange)->modern_value) : TEXT("");
}

static struct text ancient_browser(struct exchange *exchange, struct text member) {
    (void)member;
    return is_modern(exchange) ? TEXT("") : text_of(options_of(exchange)->ancient_value);
}

static struct text msie(struct exchange *exchange, struct text member) {
    (void)member;
    return is_msie(agent_of(exchange)) ? TEXT("1") : TEXT("");
}

static enum step replace_page(struct exchange *exchange, struct composition *page) {
    struct text text = composition_end(page);
    return text.data && respond_set_body(exchange, slice_borrow(text)) ? STEP_NEXT : STEP_ABORT;
}

static enum step refresh(struct exchange *exchange, const void *data) {
    (void)data;
    struct response *response = &exchange->response;
    struct text location = fields_get(&response->fields, FIELD_LOCATION);
    if (!exchange->is_built_in_page || (response->status != 301 && response->status != 302) ||
        !location.data || !is_msie(agent_of(exchange)))
        return STEP_NEXT;
    struct composition page;
    composition_begin(&page, exchange, location.length);
    buffer_append(&page.text, TEXT("<html><head><meta http-equiv=\"Refresh\" content=\"0; URL="));
    escape_markup(location, &page.text);
    buffer_append(&page.text, TEXT("\"></head><body></body></html>\r\n"));
    fields_remove(&response->fields, FIELD_LOCATION);
    response->status = 200;
    return replace_page(exchange, &page);
}

static enum step pad(struct exchange *exchange, const void *data) {
    (void)data;
    if (!exchange->is_built_in_page || exchange->response.status < 400 || !exchange->response_body)
        return STEP_NEXT;
    struct text agent = agent_of(exchange);
    struct slice original;
    if (!is_msie(agent) && !text_after(agent, TEXT("Chrome/")).data)
        return STEP_NEXT;
    if (body_pull(exchange->response_body, (struct demand){.limit = PAGE_BYTES}, &original) !=
        BODY_LAST) {
        slice_release(&original);
        return STEP_ABORT;
    }
    struct composition page;
    composition_begin(&page, exchange, 0);
    buffer_append(&page.text, slice_text(&original));
    slice_release(&original);
    while (page.text.length < SHORTEST_SHOWN_PAGE && !page.text.failed)
        buffer_append(&page.text, TEXT("<!-- This makes the page long enough to be shown. -->\n"));
    return replace_page(exchange, &page);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const struct browser_settings *settings = scope->module_settings[MODULE_BROWSER];
    if (scope_has_call(scope->source, &browsers_schema)) {
        struct browser_settings *own = compile_own_settings(compiler, scope, MODULE_BROWSER);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &browsers_schema, own->options);
        settings = own;
    }
    if (settings->options && settings->options->refresh_for_msie == EDGE_ON)
        compile_add_action(compiler, scope, FILTERS, (struct action){.run = refresh});
    if (settings->options && settings->options->pad_errors == EDGE_ON)
        compile_add_action(compiler, scope, FILTERS, (struct action){.run = pad});
}

static const struct variable variables[] = {
    {"ancient_browser", ancient_browser, .flags = VARIABLE_IS_NOT_RESERVED},
    {"modern_browser", modern_browser, .flags = VARIABLE_IS_NOT_RESERVED},
    {"msie", msie, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module browser_module = {
    .variables = variables, .settings_size = sizeof(struct browser_settings), .compile = compile};
