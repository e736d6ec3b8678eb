/* The call that names a scope's mirrors. */
#include "modules/mirror/mirror.h"

static bool check_mirror(const void *given, struct problem *problem) {
    const edge_mirror_options *options = given;
    for (const char *const *path = options->paths; path && *path; path++)
        if (**path != '/')
            return problem_set(problem, "\"%s\" is not a path such as /mirror", *path);
    return check_module(MODULE_MIRROR, string_list_length(options->paths), problem);
}

#define OPTIONS_TYPE edge_mirror_options
static const struct option mirror_options[] = {OPTION(paths, LIST), OPTION(reserved, RESERVED),
                                               OPTION(body, SWITCH)};
const struct schema mirror_schema = {
    SCHEMA(edge_set_mirror, SCOPES_HTTP, mirror_options),
    .check = check_mirror,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_mirror, edge_mirror_options, mirror_schema)
