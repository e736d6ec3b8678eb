/* The order in which a session sends its responses, as a client in memory receives them. */
#include "../quic/peer.h"

#include "../tls/certificates.h"
#include "proto/webtransport/session.h"

enum {
    REQUESTS = 4,
    /* More than one turn, and less than a stream's first window. */
    BODY_BYTES = 40 * KIB,
    SHORT_BODY_BYTES = 4 * KIB
};

/* A PRIORITY_UPDATE's type. Its length, a stream's ID and a value follow. */
#define UPDATE "\x80\x0f\x07\0"

static const char zeros[BODY_BYTES];
static const struct quic_path path = {.peer = {{192, 0, 2, 1}, FIRST_PORT, ADDRESS_IPV4}};
static struct tls_context *server_context;
static struct tls_context *client_context;

static struct scene {
    uint64_t now;
    struct quic_endpoint endpoints[2];
    struct h3_session server;
    struct webtransport_demux demux;
    struct h3_stream responses[REQUESTS];
    size_t opened;

    struct quic_connection client;
    struct quic_stream control;
    struct quic_stream requests[REQUESTS];
    struct quic_stream incoming[2];
    size_t asked;
    char order[64]; /* A letter for each run of one response's bytes, from "a" for the first. */
} scene;

static struct h3_stream *on_request(struct h3_session *session) {
    (void)session;
    return &scene.responses[scene.opened++];
}

static void ignore_request(struct h3_stream *stream) {
    (void)stream;
}

static void ignore_field(struct h3_stream *stream, struct text name, struct text value) {
    (void)stream, (void)name, (void)value;
}

static void ignore_head(struct h3_stream *stream, bool ended) {
    (void)stream, (void)ended;
}

static const struct h3_events server_events = {.open = on_request,
                                               .begin = ignore_request,
                                               .field = ignore_field,
                                               .head = ignore_head,
                                               .finished = ignore_request,
                                               .closed = ignore_request};

static void on_data(struct quic_stream *stream, struct text bytes, bool ended) {
    (void)ended;
    quic_consume(stream, bytes.length);
    size_t runs = strlen(scene.order);
    char letter = (char)('a' + stream->id / 4);
    if (!quic_is_one_way(stream->id) && (!runs || scene.order[runs - 1] != letter)) {
        assert_true(runs + 1 < sizeof scene.order);
        scene.order[runs] = letter;
    }
}

static void ignore_stream(struct quic_stream *stream) {
    (void)stream;
}

static const struct quic_stream_events stream_events = {
    .data = on_data, .acknowledged = ignore_stream, .closed = ignore_stream};

static struct quic_stream *on_open(struct quic_connection *connection, int64_t id) {
    (void)connection;
    scene.incoming[id / 4].events = &stream_events;
    return &scene.incoming[id / 4];
}

static void ignore_connection(struct quic_connection *connection) {
    (void)connection;
}

static const struct quic_events client_events = {.established = ignore_connection,
                                                 .open = on_open,
                                                 .may_open = ignore_connection,
                                                 .sending = ignore_connection};

static const struct tls_context *select_tls(void *user, struct text name, unsigned *protocols) {
    (void)user, (void)name;
    *protocols = TLS_PROTOCOL_HTTP3;
    return server_context;
}

static void accept_client(struct text datagram) {
    static const struct tls_acceptor acceptor = {.select = select_tls};
    struct quic_unmatched unmatched = {.datagram = datagram, .path = path, .now = scene.now};
    struct h3_options options = {
        .quic = {.acceptor = &acceptor, .handshake_timeout = SECOND, .streams = REQUESTS},
        .events = &server_events,
        .extension = &scene.demux.extension,
        .head_bytes = 256,
    };
    webtransport_demux_init(&scene.demux, &scene.server, &memory_system, NULL);
    assert_true(quic_admit(&scene.endpoints[0], &unmatched, QUIC_ADMIT_ALL));
    assert_true(h3_accept(&scene.server, &scene.endpoints[0], &unmatched, options));
}

static void send_burst(struct quic_connection *from, struct quic_connection *to) {
    quic_begin_burst(from, scene.now);
    for (bool more = true; more;) {
        uint8_t bytes[QUIC_LARGEST_PACKET];
        struct quic_gso_batch batch = {.bytes = bytes, .room = sizeof bytes};
        more = quic_produce(from, &batch);
        struct text rest = text_of_bytes(bytes, batch.length);
        for (; rest.length; rest = text_skip(rest, batch.segment)) {
            if (to->endpoint)
                quic_receive(to, &path, text_head(rest, batch.segment), scene.now);
            else
                accept_client(text_head(rest, batch.segment));
        }
    }
    quic_end_burst(from);
}

static void play(uint64_t duration) {
    for (uint64_t until = scene.now + duration; scene.now < until; scene.now += MILLISECOND) {
        send_burst(&scene.client, &scene.server.quic);
        quic_answer_hello(&scene.server.quic, scene.now);
        send_burst(&scene.server.quic, &scene.client);
    }
}

static void send_control(struct text bytes) {
    quic_write(&scene.control, slice_borrow(bytes));
    play(10 * MILLISECOND);
}

static int begin(void **state) {
    (void)state;
    scene = (struct scene){.now = SECOND, .control.events = &stream_events};
    struct quic_options options = {.events = &client_events,
                                   .client_context = client_context,
                                   .server_name = TEXT("a"),
                                   .handshake_timeout = SECOND};
    assert_true(endpoint_open(&scene.endpoints[0], &memory_system, "server", 0));
    assert_true(endpoint_open(&scene.endpoints[1], &memory_system, "client", 1));
    assert_true(quic_connect(&scene.client, &scene.endpoints[1], &path.peer, &options, scene.now));
    play(100 * MILLISECOND);
    assert_true(quic_open(&scene.client, &scene.control, QUIC_ONE_WAY));
    send_control(TEXT("\0\4\0"));
    return 0;
}

static int end(void **state) {
    (void)state;
    h3_release(&scene.server);
    quic_release(&scene.client);
    quic_endpoint_release(&scene.endpoints[0]);
    quic_endpoint_release(&scene.endpoints[1]);
    return 0;
}

/* Sends GET https://a/, with a `priority` line for each part of `lines` between the bars. */
static void ask(const char *lines) {
    char storage[100];
    struct buffer frame = buffer_over(storage, sizeof storage);
    buffer_append(&frame, TEXT("\1?\0\0\xd1\xd7\xc1\x50\1a"));
    for (struct text rest = text_of(lines); rest.length;) {
        struct text value = text_head(rest, text_find(rest, '|'));
        buffer_format(&frame, "\x27\1priority%c%.*s", (char)value.length, TEXT_ARGUMENTS(value));
        rest = text_skip(rest, value.length + 1);
    }
    storage[1] = (char)(frame.length - 2);
    struct quic_stream *stream = &scene.requests[scene.asked++];
    stream->events = &stream_events;
    assert_true(quic_open(&scene.client, stream, QUIC_TWO_WAY));
    quic_write(stream, slice_borrow(buffer_text(&frame)));
    quic_end_writing(stream);
    play(10 * MILLISECOND);
}

static void write_body(size_t request, size_t length, bool last) {
    h3_send_body(&scene.responses[request], slice_borrow((struct text){zeros, length}), last);
}

/* Answers every request at once, the last one first. */
static const char *order_of_answers(size_t length) {
    for (size_t i = scene.asked; i-- > 0;)
        write_body(i, length, true);
    play(SECOND);
    assert_int_equal(scene.server.unfinished, 0);
    return scene.order;
}

static void lower_urgencies_go_first(void **state) {
    (void)state;
    ask("u=4"), ask("u=0"), ask(""), ask("u=7");
    assert_string_equal(order_of_answers(SHORT_BODY_BYTES), "bcad");
}

static void responses_that_are_not_incremental_go_whole_in_the_order_of_requests(void **state) {
    (void)state;
    ask("i"), ask("u=3"), ask("i=?0");
    assert_string_equal(order_of_answers(BODY_BYTES), "bca");
}

static void incremental_responses_take_turns(void **state) {
    (void)state;
    ask("u=5"), ask("u=1, i"), ask("u=1|i");
    assert_string_equal(order_of_answers(BODY_BYTES), "cbcba");
}

static void requests_with_no_valid_priority_take_turns(void **state) {
    (void)state;
    ask(""), ask("u=0, ?");
    assert_string_equal(order_of_answers(BODY_BYTES), "baba");
}

static void an_update_moves_a_response_that_is_waiting(void **state) {
    (void)state;
    ask("u=1"), ask("u=2"), ask("u=3, i");
    for (size_t i = 0; i < scene.asked; i++)
        write_body(i, SHORT_BODY_BYTES, true);
    quic_write(&scene.control, slice_borrow(TEXT(UPDATE "\4\x08u=0" UPDATE "\1\0")));
    play(SECOND);
    assert_string_equal(scene.order, "cba");
}

static void an_update_in_pieces_before_its_request_overrides_the_field(void **state) {
    (void)state;
    for (struct text rest = TEXT(UPDATE "\5\x40\4u=0"); rest.length; rest = text_skip(rest, 1))
        send_control(text_head(rest, 1));
    ask("u=1"), ask("u=7"), ask("u=2");
    assert_string_equal(order_of_answers(SHORT_BODY_BYTES), "bac");
}

static void an_update_that_is_malformed_or_too_long_is_ignored(void **state) {
    (void)state;
    char spaces[200];
    memset(spaces, ' ', sizeof spaces);
    ask("u=1"), ask("u=2"), ask("u=3");
    send_control(TEXT(UPDATE "\6\4u=0,?" UPDATE "\x40\xcc\4u=0"));
    send_control((struct text){spaces, sizeof spaces});
    send_control(TEXT(UPDATE "\4\x08u=0"));
    assert_string_equal(order_of_answers(SHORT_BODY_BYTES), "cab");
}

static void an_urgent_download_starves_no_other_response(void **state) {
    (void)state;
    ask("u=0"), ask("u=7"), ask("u=6");
    write_body(1, 100, true);
    write_body(2, 100, true);
    for (int i = 0; i < 8; i++)
        write_body(0, BODY_BYTES, false);
    /* With its whole window from the start, the download never has to pause. */
    assert_int_equal(ngtcp2_conn_extend_max_stream_offset(ngtcp2_of(&scene.client), 0, MIB), 0);
    play(SECOND);
    assert_string_equal(scene.order, "abaca");
}

static void the_control_stream_goes_before_any_response(void **state) {
    (void)state;
    ask("u=0");
    for (int i = 0; i < 8; i++)
        write_body(0, BODY_BYTES, false);
    assert_int_equal(ngtcp2_conn_extend_max_stream_offset(ngtcp2_of(&scene.client), 0, MIB), 0);
    send_burst(&scene.client, &scene.server.quic);
    h3_drain(&scene.server);
    send_burst(&scene.server.quic, &scene.client);
    assert_true(link_is_listed(&scene.responses[0].quic.ready));
    assert_int_equal(scene.server.control.quic.unsent, 0);
}

static void a_faulty_update_ends_the_connection(void **state) {
    const struct {
        struct text frame;
        uint64_t code;
    } faults[] = {
        {TEXT(UPDATE "\0"), H3_FRAME_ERROR},
        {TEXT(UPDATE "\1\2"), H3_ID_ERROR},
        {TEXT(UPDATE "\1\x10"), H3_ID_ERROR},
        {TEXT("\x80\x0f\x07\1\1\0"), H3_ID_ERROR},
    };
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        begin(state);
        quic_write(&scene.control, slice_borrow(faults[i].frame));
        send_burst(&scene.client, &scene.server.quic);
        assert_int_equal(scene.server.quic.state, QUIC_ENDING);
        assert_int_equal(scene.server.quic.transport->ending.error_code, faults[i].code);
        end(state);
    }
}

static int make_contexts(void **state) {
    (void)state;
    struct problem problem;
    server_context = server_context_for("a");
    client_context = tls_client_context_new(
        &memory_system, &(struct tls_client_options){.versions = TLS_VERSION_1_3}, &problem);
    return server_context && client_context ? 0 : -1;
}

static int free_contexts(void **state) {
    (void)state;
    tls_context_free(server_context);
    tls_context_free(client_context);
    return 0;
}

#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE_TEST(lower_urgencies_go_first),
        SCENE_TEST(responses_that_are_not_incremental_go_whole_in_the_order_of_requests),
        SCENE_TEST(incremental_responses_take_turns),
        SCENE_TEST(requests_with_no_valid_priority_take_turns),
        SCENE_TEST(an_update_moves_a_response_that_is_waiting),
        SCENE_TEST(an_update_in_pieces_before_its_request_overrides_the_field),
        SCENE_TEST(an_update_that_is_malformed_or_too_long_is_ignored),
        SCENE_TEST(an_urgent_download_starves_no_other_response),
        SCENE_TEST(the_control_stream_goes_before_any_response),
        cmocka_unit_test(a_faulty_update_ends_the_connection),
    };
    return cmocka_run_group_tests(tests, make_contexts, free_contexts);
}
