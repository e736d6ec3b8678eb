/* A template, a user file and a request. Whatever they expand to adds no line to a head. */
#include "rig.h"

void fuzz(struct text input) {
    struct buffer source = roomy_buffer();
    buffer_append(&source, take_part(&input));
    const char *template = buffer_string(&source);
    struct text users = take_part(&input);
    struct rig rig;
    rig_begin(&rig, TEXT("HTTP/1.1 204 No Content\r\n\r\n"));
    edge_server *server = rig.fixture.server;
    edge_scope *location =
        edge_location_add(server, EDGE_LOCATION(.regex = "^/t/(?<name>[^/]*)(.*)",
                                                .proxy_pass = "http://127.0.0.1:3000"));
    edge_header_add(location, EDGE_HEADER(.name = "First", .value = template));
    edge_header_add(location, EDGE_HEADER(.name = "Second", .value = "end"));
    edge_location_add(server, EDGE_LOCATION(.regex = "^/r/(.*)", .redirect = template));
    /* bcrypt would take its time, on a thread of its own. */
    if (users.length && !text_contains(users, '$')) {
        edge_file_add(server, EDGE_FILE(.path = "memory:/users", .bytes = users.data,
                                        .length = (int64_t)users.length));
        edge_set_users(location, EDGE_USERS(.file = "memory:/users"));
        edge_basic_auth(location, EDGE_BASIC_AUTH(.realm = template));
    }
    if (fixture_start(&rig.fixture)) {
        struct peer client = peer_connect(&rig.fixture);
        rig_converse(&rig, &client, take_part(&input), SIZE_MAX);
        insist_on_a_sound_head(buffer_text(&client.received));
        const char *head = buffer_string(&client.received);
        const char *first = strstr(head, "\r\nFirst: ");
        INSIST(!first || first > strstr(head, "\r\n\r\n") ||
               strncmp(first + 2 + strcspn(first + 2, "\r\n"), "\r\nSecond: end\r\n", 15) == 0);
        peer_close(&client);
        rig_end(&rig);
    } else {
        INSIST(edge_server_error(server)[0]);
        fixture_end(&rig.fixture);
    }
    buffer_release(&source);
}
