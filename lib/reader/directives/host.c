/* The callbacks that the host has registered by name. */
#include "reader/directives/directive.h"

static void apply_registered(const struct use *use) {
    edge_use_registered(use->scope, EDGE_REGISTERED(.origin = ORIGIN(use->arguments),
                                                    .kind = use->directive->name,
                                                    .name = use->arguments->text));
}

static const struct directive rows[] = {
    {"handler", IN_LOCATION, TAKES(1), .apply = apply_registered},
    {"hook", IN_HTTP_SCOPES | IN_STREAM_SCOPES, TAKES(1), .repeats = true,
     .apply = apply_registered},
    {"websocket", IN_LOCATION, TAKES(1), .apply = apply_registered},
    {"webtransport", IN_LOCATION, TAKES(1), .apply = apply_registered},
};
const struct topic host_topic = {rows, COUNT_OF(rows)};
