/* The call that has bodies saved in named files. */
#include "modules/request_body/request_body.h"

static bool check_body_file(const void *given, struct problem *problem) {
    return check_module(MODULE_REQUEST_BODY, ((const edge_body_file_options *)given)->mode > 0,
                        problem);
}

#define OPTIONS_TYPE edge_body_file_options
static const struct option body_file_options[] = {
    OPTION_RANGE(mode, NUMBER_OR_OFF, EDGE_BODY_FILE_KEPT, EDGE_BODY_FILE_REMOVED)};
const struct schema body_file_schema = {
    SCHEMA(edge_set_body_file, SCOPES_HTTP, body_file_options),
    .check = check_body_file,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_set_body_file, edge_body_file_options, body_file_schema)
