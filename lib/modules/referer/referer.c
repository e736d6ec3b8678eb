/* Compiling a scope's valid referers, and judging a request's Referer by them. */
#include "modules/referer/referer.h"

#include "base/cursor.h"
#include "exchange/variables.h"
#include "sites/sites.h"

enum {
    LONGEST_HOST = 255,
    /* nginx takes a Referer with less than this after its scheme for one that was blanked out. */
    SHORTEST_HOST = sizeof "i.ru" - 1
};

struct regexes {
    const struct regex **items;
    uint32_t count, capacity;
};

struct referers {
    bool allows_none;
    bool allows_blocked;
    struct host_names hosts; /* To a struct text, which the path must start with. */
    struct regexes of_hosts;
    struct regexes of_urls;
};

struct referer_settings {
    const struct referers *referers; /* If NULL, all are valid. */
};

static bool any_matches(struct exchange *exchange, const struct regexes *regexes,
                        struct text subject) {
    for (size_t i = 0; i < regexes->count; i++)
        if (regex_match(regexes->items[i], exchange->session.services->regex, subject, NULL) ==
            REGEX_MATCH)
            return true;
    return false;
}

static bool is_in_host(int byte) {
    return byte != '/' && byte != ':';
}

/* `url` lacks its scheme. */
static bool is_valid_url(struct exchange *exchange, const struct referers *referers,
                         struct text url) {
    char lower[LONGEST_HOST];
    struct cursor cursor = cursor_of(url);
    struct text host = text_lower_into(cursor_take_while(&cursor, is_in_host), lower, sizeof lower);
    if (!host.data)
        return false;
    const struct text *start = host_names_find(&referers->hosts, host);
    if (start)
        return text_starts_with(text_skip(url, text_find(url, '/')), *start);
    return any_matches(exchange, &referers->of_hosts, host) ||
           any_matches(exchange, &referers->of_urls, url);
}

static bool is_valid(struct exchange *exchange, const struct referers *referers) {
    struct text referer = fields_get_named(&exchange->request.fields, TEXT("Referer"));
    if (!referer.data)
        return referers->allows_none;
    struct text scheme =
        text_starts_with_caseless(referer, TEXT("https")) ? TEXT("https://") : TEXT("http://");
    struct text url = text_skip(referer, scheme.length);
    return text_starts_with_caseless(referer, scheme) && url.length >= SHORTEST_HOST
               ? is_valid_url(exchange, referers, url)
               : referers->allows_blocked;
}

static struct text invalid_referer(struct exchange *exchange, struct text member) {
    (void)member;
    const struct referer_settings *settings = exchange_module_settings(exchange, MODULE_REFERER);
    return !settings->referers || is_valid(exchange, settings->referers) ? TEXT("") : TEXT("1");
}

static void add_regex(struct compiler *compiler, struct regexes *regexes, const char *source,
                      const edge_origin *origin) {
    const struct pattern *pattern =
        source[0] ? compile_pattern(compiler, source, true, origin) : NULL;
    if (!source[0])
        compile_error(compiler, origin, "a regex must follow \"~\"");
    if (pattern)
        (void)COMPILE_PUSH(compiler, regexes, pattern->regex);
}

static void add_host(struct compiler *compiler, struct referers *referers, struct text written,
                     const edge_origin *origin) {
    size_t slash = text_find(written, '/');
    const char *host = compile_keep(compiler, text_head(written, slash)).data;
    struct text *start = COMPILE_NEW(compiler, struct text);
    struct problem problem;
    if (!host || !start)
        return;
    *start = text_skip(written, slash);
    if (!host_name_check(host, &problem))
        compile_problem(compiler, origin, &problem);
    else if (!host_names_add(compiler, &referers->hosts, host, true, start))
        compile_warning(compiler, origin, "only the first referer for \"%s\" counts", host);
}

static void add_site_names(struct compiler *compiler, struct referers *referers) {
    static const struct text any_path = TEXT_INIT("");
    FOR_EACH_CALL (call, compiler->site->scope.source, &site_name_schema) {
        const edge_site_name_options *options = call->options;
        if (options->name[0] == '~')
            add_regex(compiler, &referers->of_hosts, options->name + 1, options->origin);
        else if (options->name[0])
            host_names_add(compiler, &referers->hosts, options->name, options->any_depth == EDGE_ON,
                           &any_path);
    }
}

static void add_call(struct compiler *compiler, struct referers *referers,
                     const edge_referers_options *options) {
    referers->allows_none |= options->none == EDGE_ON;
    referers->allows_blocked |= options->blocked == EDGE_ON;
    for (const char *const *valid = options->valid; valid && *valid; valid++)
        if (**valid == '~')
            add_regex(compiler, &referers->of_urls, *valid + 1, options->origin);
        else
            add_host(compiler, referers, text_of(*valid), options->origin);
    if (options->site_names == EDGE_ON)
        add_site_names(compiler, referers);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (!scope_has_call(scope->source, &referers_schema))
        return;
    struct referer_settings *own = compile_own_settings(compiler, scope, MODULE_REFERER);
    struct referers *referers = COMPILE_NEW(compiler, struct referers);
    if (!own || !referers || !host_names_init(compiler, &referers->hosts))
        return;
    FOR_EACH_CALL (call, scope->source, &referers_schema)
        add_call(compiler, referers, call->options);
    /* In nginx each kind of regex is inherited by itself, and configs may have come to rely on it.
     */
    if (own->referers && !referers->of_hosts.count)
        referers->of_hosts = own->referers->of_hosts;
    if (own->referers && !referers->of_urls.count)
        referers->of_urls = own->referers->of_urls;
    own->referers = referers;
}

static const struct variable variables[] = {
    {"invalid_referer", invalid_referer, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module referer_module = {
    .variables = variables, .settings_size = sizeof(struct referer_settings), .compile = compile};
