/*
 * What a client does on a QUIC connection, and then the upstream's answers, through the whole
 * exchange and WebTransport. Each action is a byte that names its stream too, a length, and bytes.
 */
#include "rig.h"

#include "../tests/unit/proto/tls/certificates.h"
#include "proto/quic/connection.h"

enum client_action {
    WRITE,
    WRITE_AND_END,
    RESET,
    STOP,
    DATAGRAM,
    FORGERY, /* Bytes on the wire, outside the connection's protection. */
    WAIT,
    RELOAD,
    ACTIONS
};

enum {
    STREAMS = 16, /* The odd ones are one-way. */
    SERVER_STREAMS = 8
};

struct client {
    struct rig rig;
    int socket;
    struct quic_endpoint endpoint;
    struct quic_connection quic;
    struct quic_stream streams[STREAMS + SERVER_STREAMS];
    enum {
        UNUSED,
        OPEN,
        CLOSED
    } states[STREAMS + SERVER_STREAMS];
    size_t accepted;
};

static const struct quic_path path = {.peer = {{127, 0, 0, 1}, 443, ADDRESS_IPV4}};

static struct client *client_of(struct quic_connection *quic) {
    return CONTAINER_OF(quic, struct client, quic);
}

static void on_data(struct quic_stream *stream, struct text bytes, bool ended) {
    (void)ended;
    insist_on_nothing_private(bytes);
    quic_consume(stream, bytes.length);
}

static void on_reset(struct quic_stream *stream, uint64_t code) {
    (void)stream, (void)code;
}

static void ignore(struct quic_stream *stream) {
    (void)stream;
}

static void on_closed(struct quic_stream *stream) {
    struct client *client = client_of(stream->connection);
    client->states[stream - client->streams] = CLOSED;
}

static const struct quic_stream_events stream_events = {on_data, on_reset, ignore,
                                                        ignore,  ignore,   on_closed};

static struct quic_stream *on_open(struct quic_connection *quic, int64_t id) {
    (void)id;
    struct client *client = client_of(quic);
    if (client->accepted == SERVER_STREAMS)
        return NULL;
    struct quic_stream *stream = &client->streams[STREAMS + client->accepted++];
    stream->events = &stream_events;
    return stream;
}

static void on_news(struct quic_connection *quic) {
    (void)quic;
}

static void on_datagram(struct quic_connection *quic, struct text bytes) {
    (void)quic, (void)bytes;
}

static const struct quic_events events = {on_news, on_open, on_news, on_datagram, on_news};

static void echo_datagram(void *user, edge_webtransport *session, const edge_message *datagram) {
    (void)user;
    edge_webtransport_send(session, datagram);
}

static void echo_stream(void *user, edge_stream *stream, const edge_chunk *chunk) {
    (void)user;
    edge_stream_write(stream, chunk);
}

static void start_server(struct rig *rig, struct text answers) {
    static struct identity identity;
    if (!identity.chain[0])
        MAKE_IDENTITY(&identity, .type = WITH_P256);
    rig_begin(rig, answers);
    edge_server *server = rig->fixture.server;
    edge_file_add(server, EDGE_FILE(.path = "memory:/chain", .text = identity.chain));
    edge_file_add(server, EDGE_FILE(.path = "memory:/key", .text = identity.key));
    edge_set_tls(edge_default_site(server),
                 EDGE_TLS(.certificate = "memory:/chain", .key = "memory:/key"));
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:443", .quic = EDGE_ON));
    edge_serve_webtransport(
        edge_location_add(server, EDGE_LOCATION(.prefix = "/session")),
        EDGE_WEBTRANSPORT(.on_datagram = echo_datagram, .on_stream_data = echo_stream));
    /* The relay's upstream is this same server. */
    edge_webtransport_pass(edge_location_add(server, EDGE_LOCATION(.prefix = "/relay")),
                           EDGE_WEBTRANSPORT_PASS(.url = "https://127.0.0.1:443/session"));
    INSIST(fixture_start(&rig->fixture));
}

static void send_raw(struct client *client, char *bytes, size_t length, size_t segment) {
    struct io *io = &client->rig.fixture.network->io;
    io->backend->send(io, client->socket,
                      &(struct datagram){.bytes = bytes, .length = length, .segment = segment}, 1);
}

static void take_turns(struct client *client, int count) {
    static char room[DATAGRAM_ROOM];
    struct memory_network *network = client->rig.fixture.network;
    for (; count > 0; count--) {
        quic_begin_burst(&client->quic, network->now);
        for (bool more = true; more;) {
            struct quic_gso_batch batch = {.bytes = (uint8_t *)room, .room = GSO_BATCH_BYTES};
            more = quic_produce(&client->quic, &batch);
            if (batch.length)
                send_raw(client, room, batch.length, batch.segment);
        }
        quic_end_burst(&client->quic);
        fixture_pass_ms(&client->rig.fixture, 2);
        rig_settle(&client->rig);
        struct datagram datagram = {.bytes = room};
        while (network->io.backend->receive(&network->io, client->socket, &datagram, 1) == 1)
            quic_receive(&client->quic, &path, (struct text){room, datagram.length}, network->now);
    }
}

static void connect_client(struct client *client) {
    static struct tls_context *context;
    struct problem problem;
    if (!context)
        context = tls_client_context_new(
            &memory_system, &(struct tls_client_options){.protocols = TLS_PROTOCOL_HTTP3},
            &problem);
    struct memory_network *network = client->rig.fixture.network;
    client->socket =
        network->io.backend->connect_datagrams(&network->io, &path.peer, FRAGMENTS_ALLOWED, NULL);
    struct quic_endpoint_options endpoint = {.host_key = TEXT("key"), .name = TEXT("client")};
    struct quic_options options = {.events = &events,
                                   .client_context = context,
                                   .server_name = TEXT("a"),
                                   .handshake_timeout = 60 * SECOND,
                                   .idle_timeout = 600 * SECOND,
                                   .streams = 4};
    INSIST(quic_endpoint_init(&client->endpoint, &memory_system, &endpoint) &&
           quic_connect(&client->quic, &client->endpoint, &path.peer, &options, network->now));
    for (int turns = 0; !client->quic.established; turns++) {
        INSIST(turns < 100);
        take_turns(client, 1);
    }
}

static struct quic_stream *stream_at(struct client *client, size_t index) {
    struct quic_stream *stream = &client->streams[index];
    if (client->states[index] == UNUSED) {
        *stream = (struct quic_stream){.events = &stream_events};
        if (quic_open(&client->quic, stream, index % 2 ? QUIC_ONE_WAY : QUIC_TWO_WAY))
            client->states[index] = OPEN;
    }
    return client->states[index] == OPEN ? stream : NULL;
}

static void act_on_stream(struct quic_stream *stream, enum client_action action,
                          struct text bytes) {
    if (action == RESET)
        quic_abandon_writing(stream, bytes.length);
    if (action == STOP && !quic_is_one_way(stream->id))
        quic_stop_reading(stream, bytes.length);
    if (action <= WRITE_AND_END)
        quic_write(stream, slice_borrow(bytes));
    if (action == WRITE_AND_END)
        quic_end_writing(stream);
}

static void act(struct client *client, enum client_action action, size_t index, struct text bytes) {
    struct fixture *fixture = &client->rig.fixture;
    char forged[QUIC_SMALLEST_INITIAL] = {0};
    struct quic_stream *stream = action <= STOP ? stream_at(client, index) : NULL;
    if (stream)
        act_on_stream(stream, action, bytes);
    if (action == DATAGRAM)
        quic_send_datagram(&client->quic, TEXT(""), bytes);
    if (action == FORGERY && bytes.length)
        send_raw(client, memcpy(forged, bytes.data, bytes.length),
                 index % 2 ? sizeof forged : bytes.length, 0);
    if (action == WAIT)
        fixture_pass_ms(fixture, (int64_t)(index * index * 100));
    if (action == RELOAD)
        INSIST(edge_reload(fixture->server, fixture->server) == EDGE_OK);
}

void fuzz(struct text input) {
    struct text actions = take_part(&input);
    struct client client = {0};
    start_server(&client.rig, input);
    connect_client(&client);
    for (int left = 64; left && actions.length && client.quic.state == QUIC_OPEN; left--) {
        unsigned head = take_byte(&actions);
        size_t length = take_byte(&actions);
        act(&client, head % ACTIONS, head / ACTIONS % STREAMS, take_bytes(&actions, length));
        /* With the top bit set, the next action shares this one's packet. */
        take_turns(&client, head < 128 ? 2 : 0);
    }
    take_turns(&client, 8);
    quic_release(&client.quic);
    quic_endpoint_release(&client.endpoint);
    struct io *io = &client.rig.fixture.network->io;
    io->backend->close(io, client.socket, false);
    rig_end(&client.rig);
}
