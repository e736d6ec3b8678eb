/* Error pages, and the settings for where else a request may be sent. */
#include "pipeline/compile.h"

#define OPTIONS_TYPE edge_routing_options
static const struct option routing_options[] = {
    OPTION(merge_slashes, SWITCH),    OPTION(recursive_error_pages, SWITCH),
    OPTION(intercept_errors, SWITCH), OPTION(upstream_redirects, SWITCH),
    OPTION(log_rewrites, SWITCH),
};
const struct schema routing_schema = {
    SCHEMA(edge_set_routing, SCOPES_HTTP, routing_options),
    .defaults = EDGE_ROUTING(.merge_slashes = EDGE_ON),
};
#undef OPTIONS_TYPE

static bool check_error_page(const void *given, struct problem *problem) {
    const edge_error_page_options *options = given;
    if (!options->status || !text_of(options->target).length)
        return problem_set(problem, "an error page needs a status and a target");
    return field_value_is_valid(text_of(options->target)) ||
           problem_set(problem, "an error page's target can't hold control characters");
}

#define OPTIONS_TYPE edge_error_page_options
static const struct option error_page_options[] = {
    OPTION(target, STRING),
    OPTION(reserved, RESERVED),
    OPTION_RANGE(status, NUMBER, 300, 599),
    OPTION_RANGE(new_status, NUMBER_OR_OFF, 200, 999),
};
static const struct schema error_page_schema = {
    SCHEMA(edge_error_page_add, SCOPES_HTTP, error_page_options),
    .check = check_error_page,
};
#undef OPTIONS_TYPE

static int status_to_send(const edge_error_page_options *options) {
    if (options->new_status == EDGE_OFF)
        return 0;
    if (options->new_status)
        return (int)options->new_status;
    bool is_refusal =
        options->status >= REFUSAL_LARGE_HEAD && options->status <= REFUSAL_PLAIN_HTTP;
    return is_refusal ? 400 : (int)options->status;
}

static void add_page(struct compiler *compiler, const edge_error_page_options *options,
                     struct error_pages *pages) {
    struct text target = text_of(options->target);
    struct error_page page = {
        .status = (int)options->status,
        .new_status = status_to_send(options),
        .redirect_status =
            status_is_redirect((int)options->new_status) ? (int)options->new_status : 302,
        .target = compile_template(compiler, target, options->origin),
        .origin = options->origin,
    };
    if (!page.target || !compile_uri(compiler, target, options->origin, &page.path, &page.query))
        return;
    /* nginx starts with such a config, and the error may never happen. */
    if (compiler->site && target.data[0] == '@' && template_literal(page.target).data &&
        !find_named_location(compiler, target))
        compile_warning(compiler, options->origin,
                        "this site has no location \"%s\", so this error page is a 500",
                        target.data);
    pages->has_named = pages->has_named || target.data[0] == '@';
    (void)COMPILE_PUSH(compiler, pages, page);
}

void compile_error_pages(struct compiler *compiler, struct scope *scope) {
    const struct edge_scope *source = scope->source;
    if (call_find(source->first_call, &error_page_schema))
        scope->error_pages = (struct error_pages){0};
    FOR_EACH_CALL (call, source, &error_page_schema)
        add_page(compiler, call->options, &scope->error_pages);
}

SCOPE_CALL(edge_error_page_add, edge_error_page_options, error_page_schema)
SCOPE_CALL(edge_set_routing, edge_routing_options, routing_schema)
