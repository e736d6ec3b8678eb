/* Two clients, each of a server's connection, whose sessions are relayed to each other in memory.
 */
#include "../quic/peer.h"
#include "../tls/certificates.h"

#include "proto/webtransport/client.h"
#include "proto/webtransport/session.h"

static struct tls_context *server_context;
static struct tls_context *client_context;

struct leg {
    struct quic_endpoint endpoints[2];
    struct arena arena;
    struct response response;
    struct webtransport_client client;
    bool has_client;

    struct h3_session h3;
    struct webtransport_demux demux;
    struct h3_stream streams[4];
    struct webtransport_session session;
    bool has_server;
    bool has_session;
};

struct scene {
    struct leg legs[2];
    uint64_t now;
    uint64_t seed;
    size_t loss_percent;
};

static const struct quic_path path = {.peer = {{192, 0, 2, 1}, 5000, ADDRESS_IPV4}};

static void ignore_wake(void *user) {
    (void)user;
}

static void ignore_output(struct webtransport_demux *demux) {
    (void)demux;
}

static void ignore_stream(struct h3_stream *stream) {
    (void)stream;
}

static void ignore_field(struct h3_stream *stream, struct text name, struct text value) {
    (void)stream, (void)name, (void)value;
}

static struct leg *leg_of(struct h3_stream *stream) {
    return CONTAINER_OF(h3_session_of(stream), struct leg, h3);
}

static struct h3_stream *on_open(struct h3_session *h3) {
    struct leg *leg = CONTAINER_OF(h3, struct leg, h3);
    for (size_t i = 0; i < COUNT_OF(leg->streams); i++)
        if (!leg->streams[i].is_supplied)
            return &leg->streams[i];
    return NULL;
}

static void on_head(struct h3_stream *stream, bool ended) {
    struct leg *leg = leg_of(stream);
    webtransport_begin(&leg->session, &leg->demux, stream->quic.id, ignore_wake, NULL);
    leg->has_session = true;
    if (!h3_send_head(stream, &(struct response){.status = 103}, ended) ||
        !h3_send_head(stream, &(struct response){.status = 200, .body_length = LENGTH_UNKNOWN},
                      ended))
        webtransport_break(&leg->session);
}

static void on_data(struct h3_stream *stream, struct text bytes) {
    webtransport_receive(&leg_of(stream)->session, bytes);
}

static void on_closed(struct h3_stream *stream) {
    *stream = (struct h3_stream){0};
}

static const struct tls_context *select_tls(void *user, struct text name, unsigned *protocols) {
    (void)user, (void)name;
    *protocols = TLS_PROTOCOL_HTTP3;
    return server_context;
}

static struct quic_options quic_options(void) {
    static const struct tls_acceptor acceptor = {.select = select_tls};
    return (struct quic_options){.acceptor = &acceptor,
                                 .client_context = client_context,
                                 .server_name = TEXT("a"),
                                 .handshake_timeout = 60 * SECOND,
                                 .idle_timeout = 60 * SECOND,
                                 .streams = 4};
}

static void accept_client(struct scene *scene, struct leg *leg, struct text datagram) {
    static const struct h3_events events = {
        on_open, ignore_stream, ignore_field,  on_head,       ignore_stream,
        on_data, ignore_stream, ignore_stream, ignore_stream, on_closed};
    struct quic_unmatched unmatched = {.datagram = datagram, .path = path, .now = scene->now};
    if (!quic_admit(&leg->endpoints[1], &unmatched, QUIC_ADMIT_ALL))
        return;
    webtransport_demux_init(&leg->demux, &leg->h3, leg->endpoints[1].memory, ignore_output);
    leg->has_server =
        h3_accept(&leg->h3, &leg->endpoints[1], &unmatched,
                  (struct h3_options){quic_options(), &events, &leg->demux.extension, KIB, NULL});
    if (!leg->has_server)
        h3_release(&leg->h3);
}

static void deliver(struct scene *scene, struct leg *leg, struct quic_connection *to,
                    struct text datagram) {
    if (random_below(&scene->seed, 100) < scene->loss_percent)
        return;
    if (to == &leg->h3.quic && !leg->has_server)
        accept_client(scene, leg, datagram);
    else
        quic_receive(to, &path, datagram, scene->now);
}

static void send_burst(struct scene *scene, struct leg *leg, struct quic_connection *from,
                       struct quic_connection *to) {
    quic_answer_hello(from, scene->now);
    quic_begin_burst(from, scene->now);
    for (bool more = true; more;) {
        uint8_t bytes[2 * QUIC_LARGEST_PACKET];
        struct quic_gso_batch batch = {.bytes = bytes, .room = sizeof bytes};
        more = quic_produce(from, &batch);
        for (struct text rest = text_of_bytes(bytes, batch.length); rest.length;
             rest = text_skip(rest, batch.segment))
            deliver(scene, leg, to, text_head(rest, batch.segment));
    }
    quic_end_burst(from);
}

static bool is_joined(const struct scene *scene) {
    return scene->legs[0].has_session && scene->legs[1].has_session;
}

static void step(struct scene *scene) {
    scene->now += MILLISECOND;
    for (struct leg *leg = scene->legs; leg < scene->legs + 2; leg++) {
        webtransport_client_advance(&leg->client);
        send_burst(scene, leg, &leg->client.h3.quic, &leg->h3.quic);
        if (leg->has_server)
            send_burst(scene, leg, &leg->h3.quic, &leg->client.h3.quic);
    }
    if (is_joined(scene))
        webtransport_relay(&scene->legs[0].session, &scene->legs[1].session);
}

static void play(struct scene *scene, int steps) {
    while (steps--)
        step(scene);
}

static bool begin_leg(struct leg *leg, const struct memory *memory) {
    static const struct request request = {.version = HTTP_3,
                                           .method = METHOD_CONNECT,
                                           .method_name = TEXT_INIT("CONNECT"),
                                           .target = TEXT_INIT("/"),
                                           .authority = TEXT_INIT("a"),
                                           .upgrade = TEXT_INIT("webtransport")};
    struct webtransport_client_options options = {quic_options(), {KIB, KIB, 10}, &request,
                                                  &leg->response, &leg->arena,    ignore_wake,
                                                  NULL,           ignore_output};
    arena_init(&leg->arena, memory, MIB);
    bool opened = endpoint_open(&leg->endpoints[0], memory, "client", 1);
    leg->has_client = endpoint_open(&leg->endpoints[1], memory, "server", 0) && opened;
    return leg->has_client &&
           webtransport_client_open(&leg->client, &leg->endpoints[0], &path.peer, &options, SECOND);
}

/* Only the first leg has `memory`. */
static bool begin(struct scene *scene, const struct memory *memory, size_t loss_percent,
                  uint64_t seed) {
    *scene = (struct scene){.now = SECOND, .seed = seed, .loss_percent = loss_percent};
    assert_true(begin_leg(&scene->legs[1], &memory_system));
    if (!begin_leg(&scene->legs[0], memory))
        return false;
    for (int i = 0; i < (loss_percent ? 60000 : 100) && !is_joined(scene); i++)
        step(scene);
    return is_joined(scene);
}

static void end(struct scene *scene) {
    for (struct leg *leg = scene->legs; leg < scene->legs + 2; leg++) {
        if (leg->has_client)
            webtransport_client_release(&leg->client);
        if (leg->has_server)
            h3_release(&leg->h3);
        if (leg->has_session)
            webtransport_release(&leg->session);
        if (leg->has_server)
            webtransport_demux_release(&leg->demux);
        arena_release(&leg->arena);
        quic_endpoint_release(&leg->endpoints[0]);
        quic_endpoint_release(&leg->endpoints[1]);
    }
}

static struct webtransport_session *session_of(struct scene *scene, int leg) {
    return &scene->legs[leg].client.session;
}

static struct webtransport_stream *await_stream(struct scene *scene, enum quic_direction direction,
                                                int steps) {
    struct webtransport_stream *stream = NULL;
    for (; steps && !(stream = webtransport_next_arrival(session_of(scene, 1), direction)); steps--)
        step(scene);
    if (stream)
        webtransport_take(stream);
    return stream;
}

static enum webtransport_input await_ending(struct scene *scene, struct webtransport_stream *stream,
                                            int steps, size_t *count) {
    enum webtransport_input input = WEBTRANSPORT_WAIT;
    while (steps && input < WEBTRANSPORT_LAST) {
        struct slice slice;
        input = webtransport_read(stream, MIB, &slice);
        *count += slice.length;
        slice_release(&slice);
        if (input == WEBTRANSPORT_WAIT && steps--)
            step(scene);
    }
    return input;
}

static const char zeros[16 << 10];

static void a_stream_that_is_reset_at_once_still_arrives_through_loss(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        struct scene scene;
        assert_true(begin(&scene, &memory_system, 20, seed));
        struct webtransport_stream *sent = webtransport_open(session_of(&scene, 0), QUIC_ONE_WAY);
        webtransport_reset(sent, 77);
        struct webtransport_stream *arrived = await_stream(&scene, QUIC_ONE_WAY, 60000);
        assert_non_null(arrived);
        assert_int_equal(await_ending(&scene, arrived, 60000, &(size_t){0}), WEBTRANSPORT_RESET);
        assert_int_equal(arrived->reset_code, 77);
        assert_int_equal(scene.legs[1].response.status, 200);
        end(&scene);
    }
}

static void a_reader_that_stalls_stops_the_writer_within_the_windows(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, 0, 0));
    struct webtransport_stream *sent = webtransport_open(session_of(&scene, 0), QUIC_TWO_WAY);
    size_t written = 0;
    for (int i = 0; i < 5000; i++, step(&scene))
        for (; quic_room(&sent->quic); written += sizeof zeros)
            webtransport_write(sent, slice_borrow((struct text){zeros, sizeof zeros}));
    assert_in_range(written, 128 * KIB, 512 * KIB);

    webtransport_end(sent);
    size_t count = 0;
    assert_int_equal(await_ending(&scene, await_stream(&scene, QUIC_TWO_WAY, 1), 5000, &count),
                     WEBTRANSPORT_LAST);
    assert_int_equal(count, written);
    end(&scene);
}

static void every_datagram_is_sent_or_counted_and_none_waits_long(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, 0, 0));
    play(&scene, 500);
    struct quic_connection *quic = &scene.legs[0].client.h3.quic;
    size_t largest = h3_largest_datagram(&scene.legs[0].client.h3, 0);
    assert_false(
        webtransport_send_datagram(session_of(&scene, 0), (struct text){zeros, largest + 1}));
    assert_true(webtransport_send_datagram(session_of(&scene, 0), (struct text){zeros, largest}));
    play(&scene, 10);
    assert_int_equal(webtransport_demux_take_counts(&scene.legs[0].demux).datagrams_received, 1);

    scene.loss_percent = 100;
    for (int i = 0; i < 1000; i++)
        webtransport_send_datagram(session_of(&scene, 0), (struct text){zeros, 1000});
    assert_in_range(quic->datagrams.size, 250 * KIB, 256 * KIB);
    play(&scene, 260);
    assert_int_equal(quic->datagrams.size, 0);
    assert_in_range(webtransport_demux_take_counts(&scene.legs[0].client.demux).datagrams_dropped,
                    950, 1001);
    end(&scene);
}

static void a_close_is_read_from_pieces_of_any_size(void **state) {
    (void)state;
    struct scene scene;
    assert_true(begin(&scene, &memory_system, 0, 0));
    struct text capsules = TEXT("\x17\x02xx\x68\x43\x07\x01\x02\x03\x04"
                                "bye");
    for (; capsules.length; capsules = text_skip(capsules, 1)) {
        assert_int_equal(scene.legs[0].session.state, WEBTRANSPORT_OPEN);
        webtransport_receive(&scene.legs[0].session, text_head(capsules, 1));
    }
    step(&scene);
    assert_int_equal(webtransport_close_code(&scene.legs[1].session), 0x01020304);
    assert_text(webtransport_close_reason(&scene.legs[1].session), "bye");
    end(&scene);
}

static void codes_skip_those_that_http3_reserves(void **state) {
    (void)state;
    uint32_t code = 0;
    uint32_t next = 0;
    for (uint64_t http3 = webtransport_code_to_http3(0); next < 100; http3++) {
        bool is_reserved = (http3 - 0x21) % 0x1f == 0;
        assert_int_equal(webtransport_code_from_http3(http3, &code), !is_reserved);
        assert_true(is_reserved || code == next++);
    }
    assert_int_equal(webtransport_code_to_http3(UINT32_MAX), UINT64_C(0x52e5ac983162));
    assert_false(webtransport_code_from_http3(UINT64_C(0x52e5ac983163), &code));
    assert_false(webtransport_code_from_http3(H3_NO_ERROR, &code));
}

static bool carries_a_stream(struct scene *scene) {
    struct webtransport_stream *sent = webtransport_open(session_of(scene, 0), QUIC_TWO_WAY);
    if (!sent)
        return false;
    webtransport_send_datagram(session_of(scene, 0), TEXT("datagram"));
    webtransport_write(sent, slice_borrow((struct text){zeros, 3000}));
    webtransport_end(sent);
    struct webtransport_stream *arrived = await_stream(scene, QUIC_TWO_WAY, 50);
    return arrived && await_ending(scene, arrived, 50, &(size_t){0}) == WEBTRANSPORT_LAST;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    size_t failures = 0;
    for (bool carried = false; !carried; failures++) {
        size_t allowed = failures;
        struct memory memory = memory_allowing(&allowed);
        struct scene scene;
        carried = begin(&scene, &memory, 0, 0) && carries_a_stream(&scene) && allowed > 0;
        end(&scene);
        assert_true(failures < 1000);
    }
    assert_true(failures > 60);
}

static int make_contexts(void **state) {
    (void)state;
    struct problem problem;
    server_context = server_context_for("a");
    client_context =
        tls_client_context_new(&memory_system, &(struct tls_client_options){0}, &problem);
    return server_context && client_context ? 0 : -1;
}

static int free_contexts(void **state) {
    (void)state;
    tls_context_free(server_context);
    tls_context_free(client_context);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_that_is_reset_at_once_still_arrives_through_loss),
        cmocka_unit_test(a_reader_that_stalls_stops_the_writer_within_the_windows),
        cmocka_unit_test(every_datagram_is_sent_or_counted_and_none_waits_long),
        cmocka_unit_test(a_close_is_read_from_pieces_of_any_size),
        cmocka_unit_test(codes_skip_those_that_http3_reserves),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, make_contexts, free_contexts);
}
