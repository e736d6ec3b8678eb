/* Printing the steps that the library tells of. */
#include "commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_step(void *user, const edge_step *step) {
    static const char *const kinds[] = {
        [EDGE_STEP_SITE] = "site",         [EDGE_STEP_LOCATION] = "location",
        [EDGE_STEP_RULE] = "rule",         [EDGE_STEP_GUARD] = "guard",
        [EDGE_STEP_HANDLER] = "handler",   [EDGE_STEP_ERROR_PAGE] = "error",
        [EDGE_STEP_RESPONSE] = "response", [EDGE_STEP_CACHE] = "cache",
        [EDGE_STEP_FILTER] = "filter",
    };
    bool *is_guarded = user;
    bool is_known = step->kind < (int64_t)COUNT_OF(kinds);
    printf("%-9s %s", is_known ? kinds[step->kind] : "", step->message);
    if (step->kind == EDGE_STEP_RESPONSE && *is_guarded)
        fputs(", if the guards let it in", stdout);
    if (step->origin)
        printf("  (%s:%" PRId64 ")", step->origin->file, step->origin->line);
    putchar('\n');
    *is_guarded = *is_guarded || step->kind == EDGE_STEP_GUARD;
}

int explain_request(struct config *config, const struct arguments *arguments) {
    bool is_guarded = false;
    if (edge_explain(config->server,
                     EDGE_EXPLAIN(.url = arguments->explained_url, .method = arguments->method,
                                  .headers = arguments->headers, .client = arguments->client,
                                  .on_step = print_step, .user = &is_guarded)) != EDGE_OK)
        config_take_error(config);
    return config_has_errors(config) ? EXIT_FAILURE : EXIT_SUCCESS;
}
