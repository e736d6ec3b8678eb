/* A whole HTTP/3 session against a client in memory, on a virtual clock. */
#include "../quic/peer.h"

#include "../tls/certificates.h"
#include "proto/webtransport/session.h"

/* GET https://a/, from QPACK's static table. */
#define GET "\1\x08\0\0\xd1\xd7\xc1\x50\1a"

static const char zeros[128 * KIB];
static struct tls_context *context;

struct scene {
    struct peer peer;
    struct quic_endpoint endpoint;
    struct h3_session session;
    struct webtransport_demux demux;
    bool accepted;
    uint64_t now;
    uint64_t deadline;
    uint64_t seed;
    size_t loss_percent;
    uint16_t live_port; /* If set, what the server sends to the client's other ports is lost. */
    bool passes_only_challenges;

    struct h3_stream stream;
    char storage[128];
    struct buffer events;
    bool holds_body; /* The test sends it. */
    bool responding;
    size_t body_left;
    size_t most_held;
};

static struct scene *scene_of(struct h3_stream *stream) {
    return CONTAINER_OF(stream, struct scene, stream);
}

static struct h3_stream *on_open(struct h3_session *session) {
    return &CONTAINER_OF(session, struct scene, session)->stream;
}

static void on_begin(struct h3_stream *stream) {
    assert_true(stream->is_request);
}

static void on_field(struct h3_stream *stream, struct text name, struct text value) {
    (void)name;
    buffer_format(&scene_of(stream)->events, "%.*s ", TEXT_ARGUMENTS(value));
}

static void on_head(struct h3_stream *stream, bool ended) {
    struct scene *scene = scene_of(stream);
    struct response response = {.status = 200, .body_length = LENGTH_UNKNOWN};
    buffer_append(&scene->events, ended ? TEXT("whole ") : TEXT("head "));
    scene->responding = h3_send_head(stream, &response, false) && !scene->holds_body;
}

static void on_oversized(struct h3_stream *stream) {
    buffer_append(&scene_of(stream)->events, TEXT("oversized "));
}

static void on_data(struct h3_stream *stream, struct text bytes) {
    on_field(stream, TEXT_NONE, bytes);
}

static void on_end(struct h3_stream *stream) {
    buffer_append(&scene_of(stream)->events, TEXT("end "));
}

static void on_writable(struct h3_stream *stream) {
    scene_of(stream)->responding = true;
}

static void on_finished(struct h3_stream *stream) {
    scene_of(stream)->responding = false;
    buffer_append(&scene_of(stream)->events, TEXT("finished "));
}

static void on_closed(struct h3_stream *stream) {
    buffer_append(&scene_of(stream)->events, TEXT("closed"));
}

static const struct tls_context *select_tls(void *user, struct text name, unsigned *protocols) {
    (void)user, (void)name;
    *protocols = TLS_PROTOCOL_HTTP3;
    return context;
}

static const struct h3_events events = {on_open, on_begin, on_field,    on_head,     on_oversized,
                                        on_data, on_end,   on_writable, on_finished, on_closed};
static const struct tls_acceptor acceptor = {.select = select_tls};

static bool begin(struct scene *scene, const struct memory *memory, struct text request,
                  uint64_t window) {
    *scene = (struct scene){.now = SECOND, .seed = 1};
    scene->events = buffer_over(scene->storage, sizeof scene->storage);
    peer_open(&scene->peer, window, scene->now);
    peer_request(&scene->peer, request);
    if (!endpoint_open(&scene->endpoint, memory, "key", 0))
        return false;
    struct quic_unmatched unmatched = {.datagram = peer_produce(&scene->peer, scene->now),
                                       .path = scene->peer.path,
                                       .now = scene->now};
    struct h3_options options = {
        .quic = {.acceptor = &acceptor,
                 .handshake_timeout = 10 * SECOND,
                 .idle_timeout = 30 * SECOND,
                 .streams = 1},
        .events = &events,
        .extension = &scene->demux.extension,
        .head_bytes = 256,
    };
    webtransport_demux_init(&scene->demux, &scene->session, memory, NULL);
    assert_true(quic_admit(&scene->endpoint, &unmatched, QUIC_ADMIT_ALL));
    scene->accepted = true;
    return h3_accept(&scene->session, &scene->endpoint, &unmatched, options);
}

static void end(struct scene *scene) {
    if (scene->accepted)
        h3_release(&scene->session);
    assert_int_equal(scene->endpoint.connections.count, 0);
    quic_endpoint_release(&scene->endpoint);
    peer_close(&scene->peer);
}

static void respond(struct scene *scene) {
    while (scene->responding) {
        size_t room = quic_room(&scene->stream.quic);
        size_t size = MIN(room, scene->body_left);
        scene->body_left -= size;
        scene->responding = room && scene->body_left;
        if (room)
            h3_send_body(&scene->stream, slice_borrow((struct text){zeros, size}),
                         !scene->body_left);
    }
    scene->most_held = MAX(scene->most_held, scene->session.quic.held);
}

static bool arrives(struct scene *scene) {
    return random_below(&scene->seed, 100) >= scene->loss_percent;
}

static bool reaches_peer(const struct scene *scene, const struct quic_gso_batch *batch) {
    return (!scene->live_port || batch->path.peer.port == scene->live_port) &&
           (!scene->passes_only_challenges || batch->segment == QUIC_SMALLEST_INITIAL);
}

static void send_burst(struct scene *scene) {
    struct quic_connection *quic = &scene->session.quic;
    quic_begin_burst(quic, scene->now);
    for (bool more = true; more;) {
        uint8_t bytes[2 * QUIC_LARGEST_PACKET];
        struct quic_gso_batch batch = {.bytes = bytes, .room = sizeof bytes};
        more = quic_produce(quic, &batch);
        struct text rest = text_of_bytes(bytes, batch.length);
        for (; rest.length; rest = text_skip(rest, batch.segment))
            if (arrives(scene) && reaches_peer(scene, &batch))
                peer_receive(&scene->peer, text_head(rest, batch.segment), scene->now);
    }
    scene->deadline = quic_end_burst(quic);
}

static void receive_all(struct scene *scene) {
    for (struct text datagram; (datagram = peer_produce(&scene->peer, scene->now)).length;) {
        if (!arrives(scene))
            continue;
        quic_receive(&scene->session.quic, &scene->peer.path, datagram, scene->now);
        scene->deadline = 0;
    }
}

/* The server runs only when it has input, has been written to, or its deadline has come. */
static void play(struct scene *scene, uint64_t duration) {
    struct quic_connection *quic = &scene->session.quic;
    for (uint64_t until = scene->now + duration; scene->now < until; scene->now += MILLISECOND) {
        receive_all(scene);
        if (scene->now < scene->deadline && !scene->responding)
            continue;
        quic_answer_hello(quic, scene->now);
        respond(scene);
        send_burst(scene);
    }
}

static void a_request_is_reported_and_answered(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET "\0\2hi\x21\1?\0\2yo"), KIB));
    scene.body_left = 1;
    play(&scene, SECOND);
    assert_text(buffer_text(&scene.events), "GET https / a head hi yo end finished closed");
    assert_true(scene.peer.ended && scene.peer.received == 8);
    assert_memory_equal(scene.peer.start, "\1\3\0\0\xd9\0\1\0", 8);

    struct tls_details details;
    tls_describe(scene.session.quic.tls, &details);
    assert_text(details.version, "TLSv1.3");
    end(&scene);
}

static void a_body_arrives_through_heavy_loss_and_little_is_held(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), 100 * MIB));
    scene.body_left = 2 * MIB;
    scene.loss_percent = 15;
    play(&scene, 25 * SECOND);
    assert_true(scene.peer.ended && scene.peer.received > 2 * MIB);
    assert_true(scene.most_held < 512 * KIB && scene.session.quic.held == 0);
    end(&scene);
}

/* Opens the stream's window by `count` bytes, and plays until the client has received them. */
static bool downloads(struct scene *scene, size_t count) {
    assert_int_equal(ngtcp2_conn_extend_max_stream_offset(scene->peer.ngtcp2, 0, count), 0);
    uint64_t goal = scene->peer.received + count;
    for (uint64_t until = scene->now + 10 * SECOND;
         scene->peer.received < goal && scene->now < until;)
        play(scene, MILLISECOND);
    return scene->peer.received >= goal;
}

/* Changes the client's port just before it sends a lone ACK, which earns the server little credit.
 */
static void move_with_an_ack(struct scene *scene) {
    h3_send_body(&scene->stream, slice_borrow(TEXT("x")), false);
    send_burst(scene);
    scene->live_port = ++scene->peer.path.peer.port;
    while (!quic_is_validating_peer(&scene->session.quic)) {
        scene->now += MILLISECOND;
        receive_all(scene);
    }
    scene->now += PACING_STEP;
}

static void a_new_path_is_challenged_again_if_the_first_burst_is_lost(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), MIB));
    scene.holds_body = true;
    play(&scene, SECOND);
    move_with_an_ack(&scene);
    scene.loss_percent = 100;
    send_burst(&scene);
    scene.loss_percent = 0;
    play(&scene, 200 * MILLISECOND);
    assert_int_equal(scene.session.quic.peer.port, FIRST_PORT + 1);
    end(&scene);
}

static ngtcp2_conn_info client_path(const struct scene *scene) {
    ngtcp2_conn_info info;
    ngtcp2_conn_get_conn_info2(scene->peer.ngtcp2, &info);
    return info;
}

static void a_client_whose_window_is_full_of_path_responses_is_acknowledged_again(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), 100));
    scene.body_left = 50 * MIB;
    play(&scene, SECOND);
    for (scene.loss_percent = 20; client_path(&scene).cwnd > 3 * KIB;)
        assert_true(downloads(&scene, 10 * KIB));
    scene.loss_percent = 0;
    play(&scene, SECOND);

    scene.peer.path.peer.port++;
    assert_int_equal(ngtcp2_conn_extend_max_stream_offset(scene.peer.ngtcp2, 0, 10 * KIB), 0);
    while (scene.session.quic.peer.port == FIRST_PORT)
        play(&scene, MILLISECOND);
    send_burst(&scene);
    scene.passes_only_challenges = true;
    play(&scene, 10 * MILLISECOND);
    scene.passes_only_challenges = false;
    assert_true(client_path(&scene).bytes_in_flight >= client_path(&scene).cwnd);
    assert_true(downloads(&scene, 100 * KIB));
    end(&scene);
}

static void the_old_path_is_used_again_when_the_new_one_is_dead(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), MIB));
    scene.holds_body = true;
    play(&scene, SECOND);
    move_with_an_ack(&scene);
    scene.live_port = scene.peer.path.peer.port = FIRST_PORT;
    h3_send_body(&scene.stream, slice_borrow((struct text){zeros, 10 * KIB}), true);
    play(&scene, 10 * SECOND);
    assert_true(scene.peer.ended);
    end(&scene);
}

static void a_long_response_on_a_slow_path_lets_other_streams_pass(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), 100 * MIB));
    scene.body_left = 50 * MIB;
    scene.loss_percent = 15;
    while (scene.peer.received < MIB / 4)
        play(&scene, MILLISECOND);
    h3_drain(&scene.session);
    while (scene.session.control.quic.unsent && scene.peer.received < MIB / 2)
        play(&scene, MILLISECOND);
    assert_int_equal(scene.session.control.quic.unsent, 0);
    end(&scene);
}

static void a_response_is_not_finished_while_its_end_is_lost(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), MIB));
    scene.holds_body = true;
    play(&scene, SECOND);
    h3_send_body(&scene.stream, slice_borrow(TEXT("all")), false);
    send_burst(&scene);
    scene.now += MILLISECOND;
    scene.loss_percent = 100;
    h3_send_body(&scene.stream, (struct slice){0}, true);
    send_burst(&scene);

    scene.loss_percent = 0;
    for (int i = 0; i < 1000 && scene.session.unfinished; i++) {
        scene.now += MILLISECOND;
        send_burst(&scene);
        receive_all(&scene);
    }
    assert_true(!scene.session.unfinished && scene.peer.ended);
    end(&scene);
}

static void a_shut_window_stops_the_writer_until_it_opens(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT(GET), 100));
    scene.body_left = MIB;
    play(&scene, SECOND);
    assert_true(scene.peer.received == 100 && scene.most_held < 5 * KIB);

    assert_int_equal(ngtcp2_conn_extend_max_stream_offset(scene.peer.ngtcp2, 0, 2 * MIB), 0);
    play(&scene, SECOND);
    assert_true(scene.peer.ended);
    end(&scene);
}

static void a_close_reaches_the_peer_and_then_the_connection_goes(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, TEXT("\0\1!"), KIB));
    play(&scene, 5 * SECOND);
    assert_int_equal(ngtcp2_conn_get_ccerr2(scene.peer.ngtcp2)->error_code, H3_FRAME_UNEXPECTED);
    assert_text(buffer_text(&scene.events), "finished closed");
    assert_int_equal(scene.session.quic.state, QUIC_GONE);
    end(&scene);
}

static void a_silent_peer_is_dropped_at_the_right_time(void **state) {
    (void)state;
    for (int established = 0; established < 2; established++) {
        struct scene scene;
        assert_true(begin(&scene, &memory_system, TEXT(GET), KIB));
        play(&scene, established ? SECOND / 2 : 0);
        scene.loss_percent = 100;
        play(&scene, (established ? 29 : 9) * SECOND);
        assert_int_equal(scene.session.quic.state, QUIC_OPEN);
        play(&scene, 2 * SECOND);
        assert_int_equal(scene.session.quic.state, QUIC_GONE);
        end(&scene);
    }
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    size_t failures = 0;
    for (bool answered = false; !answered; failures++) {
        size_t allowed = failures;
        struct memory memory = memory_allowing(&allowed);
        struct scene scene;
        if (begin(&scene, &memory, TEXT(GET), MIB)) {
            scene.body_left = 5000;
            play(&scene, 100 * MILLISECOND);
        }
        answered = scene.peer.ended && allowed > 0;
        end(&scene);
        assert_true(failures < 1000);
    }
    assert_true(failures > 30);
}

static int make_context(void **state) {
    (void)state;
    context = server_context_for("a");
    return context ? 0 : -1;
}

static int free_context(void **state) {
    (void)state;
    tls_context_free(context);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_reported_and_answered),
        cmocka_unit_test(a_body_arrives_through_heavy_loss_and_little_is_held),
        cmocka_unit_test(a_new_path_is_challenged_again_if_the_first_burst_is_lost),
        cmocka_unit_test(a_client_whose_window_is_full_of_path_responses_is_acknowledged_again),
        cmocka_unit_test(the_old_path_is_used_again_when_the_new_one_is_dead),
        cmocka_unit_test(a_long_response_on_a_slow_path_lets_other_streams_pass),
        cmocka_unit_test(a_response_is_not_finished_while_its_end_is_lost),
        cmocka_unit_test(a_shut_window_stops_the_writer_until_it_opens),
        cmocka_unit_test(a_close_reaches_the_peer_and_then_the_connection_goes),
        cmocka_unit_test(a_silent_peer_is_dropped_at_the_right_time),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, make_context, free_context);
}
