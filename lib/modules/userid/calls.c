/* The call that describes the cookie. */
#include "modules/userid/userid.h"

static bool check_user_id(const void *given, struct problem *problem) {
    const edge_user_id_options *options = given;
    struct text mark = text_of(options->mark);
    const char *const texts[] = {options->domain, options->path, options->flags, options->p3p};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!field_value_is_valid(text_of(texts[i])))
            return problem_set(problem, "a cookie's attributes can't hold control characters");
    if (options->name && !field_name_is_valid(text_of(options->name)))
        return problem_set(problem, "\"%s\" is not a cookie's name", options->name);
    if (mark.length > 1 ||
        (mark.length && !ascii_is_alphanumeric(mark.data[0]) && mark.data[0] != '='))
        return problem_set(problem, "a mark is one letter, one digit or \"=\"");
    return check_module(MODULE_USERID, options->mode > 0, problem);
}

#define OPTIONS_TYPE edge_user_id_options
static const struct option user_id_options[] = {
    OPTION(name, STRING),
    OPTION(domain, STRING),
    OPTION(path, STRING),
    OPTION(flags, STRING),
    OPTION(p3p, STRING),
    OPTION(mark, STRING),
    OPTION_RANGE(mode, NUMBER_OR_OFF, EDGE_USER_ID_SET, EDGE_USER_ID_READ),
    OPTION_RANGE(lifetime_ms, NUMBER, EDGE_USER_ID_FOREVER, INT64_MAX / 2),
    OPTION_RANGE(service, NUMBER_OR_OFF, 1, UINT32_MAX),
};
const struct schema user_id_schema = {
    SCHEMA(edge_set_user_id, SCOPES_HTTP, user_id_options),
    .check = check_user_id,
    .defaults = EDGE_USER_ID(.name = "uid", .domain = "", .path = "/", .flags = "", .p3p = "",
                             .mark = "", .mode = EDGE_OFF, .lifetime_ms = EDGE_OFF),
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_user_id, edge_user_id_options, user_id_schema)
