/* The call that says which browsers are modern. */
#include "modules/browser/browser.h"

static bool is_modern_entry(struct text entry) {
    if (text_equal(entry, TEXT("unlisted")))
        return true;
    bool is_known = browser_marker(text_split(&entry, ' ')).data != NULL;
    struct cursor version = cursor_of(entry);
    browser_take_version(&version);
    return is_known && entry.length && cursor_at_end(&version);
}

static bool check_browsers(const void *given, struct problem *problem) {
    const edge_browsers_options *options = given;
    for (const char *const *entry = options->modern; entry && *entry; entry++)
        if (!is_modern_entry(text_of(*entry)))
            return problem_set(problem,
                               "\"%s\" is not \"unlisted\", or msie, gecko, opera, safari or "
                               "konqueror with a version",
                               *entry);
    return true;
}

#define OPTIONS_TYPE edge_browsers_options
static const struct option browsers_options[] = {
    OPTION(modern, LIST),
    OPTION(ancient, LIST),
    OPTION(modern_value, STRING),
    OPTION(ancient_value, STRING),
    OPTION(refresh_for_msie, SWITCH),
    OPTION(pad_errors, SWITCH),
};
const struct schema browsers_schema = {
    SCHEMA(edge_set_browsers, SCOPES_HTTP, browsers_options),
    .module = MODULE_BROWSER,
    .check = check_browsers,
    .defaults = EDGE_BROWSERS(.modern_value = "1", .ancient_value = "1"),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_browsers, edge_browsers_options, browsers_schema)
