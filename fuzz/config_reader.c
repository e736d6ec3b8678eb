/* A config file, as far as the calls that it makes. Compiling those would look names up. */
#include "fuzz.h"

#include <edge/edge.h>

/* Every file that is included has one directive, and every pattern matches one file. */
static const edge_resource *find(void *user, int kind, const char *name) {
    static const edge_resource file = {sizeof file, .bytes = "index a;", .length = 8};
    static const edge_resource listing = {sizeof listing, .bytes = "a", .length = sizeof "a"};
    (void)user, (void)name;
    return kind == EDGE_RESOURCE_LISTING ? &listing : &file;
}

static void count_error(void *errors, const edge_diagnostic *diagnostic) {
    INSIST(diagnostic->message[0] && !strchr(diagnostic->message, '\n'));
    *(size_t *)errors += diagnostic->level == EDGE_LOG_ERROR;
}

void fuzz(struct text input) {
    struct buffer text = roomy_buffer();
    buffer_append(&text, input);
    edge_server *server = edge_server_new(NULL);
    size_t errors = 0;
    int status =
        edge_config_load(server, EDGE_CONFIG(.text = buffer_string(&text), .find = find,
                                             .standalone = input.length % 2 ? EDGE_ON : EDGE_OFF,
                                             .report = count_error, .user = &errors));
    INSIST((status != EDGE_OK) == (errors > 0));
    INSIST((status != EDGE_OK) == (*edge_server_error(server) != '\0'));
    edge_server_free(server);
    buffer_release(&text);
}
