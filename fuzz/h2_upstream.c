/* An HTTP/2 upstream's frames, as the answer to a GET and a POST on one connection. */
#include "rig.h"

enum {
    MOST_CONNECTIONS = 8
};

static const char *const requests[] = {
    "GET /a HTTP/1.1\r\nHost: x\r\nTE: trailers\r\n\r\n",
    "POST /b HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nbody",
};

static void answer(struct peer *upstream, struct text frames, size_t step) {
    peer_offer(upstream, TEXT("\0\0\0\4\0\0\0\0\0"));
    fixture_settle(upstream->fixture);
    while (frames.length) {
        peer_offer(upstream, take_bytes(&frames, step));
        fixture_settle(upstream->fixture);
        peer_receive(upstream);
    }
}

void fuzz(struct text input) {
    size_t step = input.length % 3 ? SIZE_MAX : 1 + input.length % 23;
    struct fixture fixture;
    INSIST(fixture_begin(&fixture, &memory_system, 1));
    edge_set_proxy(edge_server_scope(fixture.server),
                   EDGE_PROXY(.http_version = 2, .pass_trailers = EDGE_ON));
    INSIST(fixture_start(&fixture));
    struct peer clients[COUNT_OF(requests)];
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        clients[i] = peer_connect(&fixture);
        peer_send(&clients[i], requests[i]);
    }

    /* Each part of the input goes to the next connection that the server makes. */
    struct peer upstreams[MOST_CONNECTIONS];
    size_t count = 0;
    while (count < MOST_CONNECTIONS && (upstreams[count] = peer_accept(&fixture)).socket >= 0)
        answer(&upstreams[count++], take_part(&input), step);

    /* Whatever has happened, each client has been answered or dropped once the timeouts are over.
     */
    for (int minutes = 0; minutes < 10; minutes++)
        fixture_pass_ms(&fixture, 60000);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        INSIST(peer_is_closed(&clients[i]));
        insist_on_a_sound_head(buffer_text(&clients[i].received));
        peer_close(&clients[i]);
    }
    while (count)
        peer_close(&upstreams[--count]);
    fixture_end(&fixture);
}
