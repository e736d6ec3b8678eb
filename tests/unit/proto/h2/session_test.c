/* The HTTP/2 core against hand-written frames. */
#include "peer.h"

#include "base/duration.h"

static const struct response ok = {.status = 200, .body_length = LENGTH_UNKNOWN};
static const char full_frame[16 * KIB];

static int start(void **state) {
    *state = test_malloc(sizeof(struct peer));
    return peer_start(*state, &memory_system) ? 0 : -1;
}

static int finish(void **state) {
    peer_release(*state);
    test_free(*state);
    return 0;
}

static const char *send_body(struct peer *peer, struct record *record, size_t size, bool last) {
    struct slice slice;
    char *bytes = slice_alloc(&slice, &memory_system, size);
    assert_non_null(bytes);
    memset(bytes, 'x', size);
    h2_send_body(&peer->session, &record->stream, slice, last);
    return bytes;
}

static struct record *answer(struct peer *peer, uint32_t id) {
    struct record *record = send_request(peer, id, END_STREAM);
    assert_true(h2_send_head(&peer->session, &record->stream, &ok, false));
    return record;
}

static void a_body_goes_out_without_being_copied(void **state) {
    struct peer *peer = *state;
    struct record *record = answer(peer, 1);
    assert_int_equal(record->fields, 3);
    assert_true(h2_room(&peer->session, &record->stream) >= 40000);
    const char *bytes = send_body(peer, record, 40000, true);
    read_output(peer);
    assert_ptr_equal(peer->first_shared, bytes);
    assert_int_equal(record->body, 40000);
    assert_true(record->body_ended && record->closed && record->answered && !record->was_reset);
}

static void a_spent_window_stops_only_its_own_stream(void **state) {
    struct peer *peer = *state;
    send_number(peer, WINDOW_UPDATE, 0, 1 << 20);
    struct record *stalled = answer(peer, 1);
    send_body(peer, stalled, 65535, false);
    read_output(peer);
    assert_int_equal(stalled->body, 65535);
    assert_int_equal(h2_room(&peer->session, &stalled->stream), 0);
    assert_true(h2_is_stalled(&peer->session, &stalled->stream));

    struct record *other = answer(peer, 3);
    send_body(peer, other, 10, true);
    read_output(peer);
    assert_true(other->answered);
    assert_int_equal(stalled->invitations, 0);

    send_number(peer, WINDOW_UPDATE, 1, 1);
    read_output(peer);
    assert_int_equal(stalled->invitations, 1);
}

static void a_batch_is_bounded_and_those_left_out_come_first_next_time(void **state) {
    struct peer *peer = *state;
    send_number(peer, WINDOW_UPDATE, 0, 1 << 30);
    send_frame(peer, SETTINGS, 0, 0, TEXT("\0\4\1\0\0\0")); /* Windows of 16 MiB. */
    size_t offered = 0;
    struct record *record = NULL;
    for (uint32_t id = 1; id < 2 * STREAM_LIMIT; id += 2) {
        record = answer(peer, id);
        size_t room = h2_room(&peer->session, &record->stream);
        if (room)
            send_body(peer, record, room, false);
        assert_int_equal(h2_room(&peer->session, &record->stream), 0);
        offered += room;
    }
    assert_in_range(offered, 256 * KIB, 260 * KIB);
    read_output(peer);
    assert_true(record->invitations && record->invited_as < record_of(peer, 1)->invited_as);
}

/* Leaves the stream waiting for room, with an endless body. */
static struct record *answer_with_priority(struct peer *peer, uint32_t id, const char *priority) {
    char storage[64];
    struct buffer head = buffer_over(storage, sizeof storage);
    buffer_append(&head, TEXT("\x82\x86\x84"));
    if (priority) {
        buffer_append(&head, TEXT("\0\10priority"));
        buffer_append_byte(&head, (char)strlen(priority));
        buffer_append(&head, text_of(priority));
    }
    send_frame(peer, HEADERS, END_HEADERS | END_STREAM, id, buffer_text(&head));
    struct record *record = record_of(peer, id);
    assert_true(h2_send_head(&peer->session, &record->stream, &ok, false));
    send_body(peer, record, 1, false);
    return record;
}

/* Writes a batch, and gives a bit for each stream that is then invited, from stream 1 up. */
static unsigned next_turn(struct peer *peer, unsigned with_more) {
    unsigned invited = 0;
    read_output(peer);
    for (unsigned i = 0; i < STREAM_LIMIT; i++) {
        struct record *record = &peer->records[i];
        invited |= record->invitations ? 1U << i : 0;
        if (record->invitations && (with_more & 1U << i))
            send_body(peer, record, 1, false);
        record->invitations = 0;
    }
    return invited;
}

static void a_less_urgent_stream_sends_only_when_the_others_have_nothing(void **state) {
    struct peer *peer = *state;
    answer_with_priority(peer, 1, "u=5, i");
    answer_with_priority(peer, 3, NULL);
    answer_with_priority(peer, 5, "u=0");
    assert_int_equal(next_turn(peer, 7), 4);
    assert_int_equal(next_turn(peer, 0), 4);
    assert_int_equal(next_turn(peer, 0), 2);
    assert_int_equal(next_turn(peer, 0), 1);
    assert_int_equal(next_turn(peer, 0), 0);
}

static void sequential_streams_go_one_by_one_while_their_equals_take_turns(void **state) {
    struct peer *peer = *state;
    answer_with_priority(peer, 1, "u=3");
    answer_with_priority(peer, 3, "u=3");
    answer_with_priority(peer, 5, "i");
    answer_with_priority(peer, 7, NULL);
    answer_with_priority(peer, 9, "not a dictionary!");
    assert_int_equal(next_turn(peer, 0x1f), 0x1d);
    assert_int_equal(next_turn(peer, 0x1e), 0x1d);
    assert_int_equal(next_turn(peer, 0x1e), 0x1e);
}

static void an_urgent_stream_with_a_shut_window_holds_up_no_other(void **state) {
    struct peer *peer = *state;
    send_frame(peer, SETTINGS, 0, 0, TEXT("\0\4\0\0\0\1")); /* Windows of one byte. */
    answer_with_priority(peer, 1, "u=0");
    answer_with_priority(peer, 3, "u=7");
    send_number(peer, WINDOW_UPDATE, 3, 100);
    assert_int_equal(next_turn(peer, 0), 2);
}

static void an_update_overrides_the_field_even_if_it_comes_first(void **state) {
    struct peer *peer = *state;
    send_frame(peer, PRIORITY_UPDATE, 0, 0, TEXT("\0\0\0\3u=1"));
    answer_with_priority(peer, 1, "u=2");
    answer_with_priority(peer, 3, "u=7");
    assert_int_equal(next_turn(peer, 3), 2);
    send_frame(peer, PRIORITY_UPDATE, 0, 0, TEXT("\0\0\0\1u=0"));
    assert_int_equal(next_turn(peer, 3), 1);
}

static void a_stream_gets_credit_only_as_its_body_is_consumed(void **state) {
    struct peer *peer = *state;
    struct record *record = send_request(peer, 1, 0);
    for (int i = 0; i < 3; i++)
        send_frame(peer, DATA, 0, 1, (struct text){full_frame, sizeof full_frame});
    read_output(peer);
    assert_int_equal(record->received, 48 * KIB);
    assert_int_equal(record->credit, 0);
    assert_true(peer->connection.credit > (size_t)STREAM_LIMIT * 64 * KIB);
    h2_consume(&peer->session, &record->stream, 48 * KIB);
    read_output(peer);
    assert_true(record->credit >= 48 * KIB);
}

static void an_early_answer_ends_the_upload_without_an_error(void **state) {
    struct peer *peer = *state;
    struct record *record = send_request(peer, 1, 0);
    assert_true(
        h2_send_head(&peer->session, &record->stream, &(struct response){.status = 100}, false));
    assert_true(h2_send_head(&peer->session, &record->stream, &ok, false));
    send_body(peer, record, 5, true);
    read_output(peer);
    assert_int_equal(record->heads, 2);
    assert_true(record->body_ended && record->answered && record->was_reset);
    assert_int_equal(record->reset_code, H2_NO_ERROR);
}

static void an_abort_follows_the_head_and_is_no_clean_end(void **state) {
    struct peer *peer = *state;
    struct record *record = answer(peer, 1);
    h2_reset(&peer->session, &record->stream, H2_INTERNAL_ERROR);
    read_output(peer);
    assert_int_equal(record->heads, 1);
    assert_int_equal(record->reset_code, H2_INTERNAL_ERROR);
    assert_true(record->closed && !record->answered && !record->body_ended);
}

static void trailers_must_end_the_stream(void **state) {
    struct peer *peer = *state;
    struct record *record = send_request(peer, 1, 0);
    send_request(peer, 1, 0);
    read_output(peer);
    assert_int_equal(record->reset_code, H2_PROTOCOL_ERROR);
}

static void streams_over_the_limit_are_refused(void **state) {
    struct peer *peer = *state;
    for (uint32_t id = 1; id <= 2 * STREAM_LIMIT + 1; id += 2)
        send_request(peer, id, END_STREAM);
    read_output(peer);
    assert_int_equal(peer->opened, STREAM_LIMIT);
    assert_int_equal(record_of(peer, 2 * STREAM_LIMIT + 1)->reset_code, H2_REFUSED_STREAM);
}

static uint32_t open_and_cancel(struct peer *peer, uint32_t id, size_t count) {
    for (size_t i = 0; i < count; i++, id += 2) {
        send_request(peer, id, END_STREAM);
        send_number(peer, RST_STREAM, id, H2_CANCEL);
    }
    read_output(peer);
    return id;
}

static void a_reset_stream_counts_until_its_work_is_freed(void **state) {
    struct peer *peer = *state;
    peer->keeps_work = true;
    uint32_t id = open_and_cancel(peer, 1, STREAM_LIMIT + 3);
    assert_int_equal(peer->opened, STREAM_LIMIT);
    h2_stream_release(&peer->session);
    send_request(peer, id, END_STREAM);
    assert_int_equal(peer->opened, STREAM_LIMIT + 1);
}

static void assert_calmed(struct peer *peer) {
    read_output(peer);
    assert_int_equal(peer->goaway_code, H2_ENHANCE_YOUR_CALM);
    assert_true(h2_is_finished(&peer->session));
    assert_non_null(peer->session.error);
}

static void resets_are_allowed_at_a_human_rate_and_no_faster(void **state) {
    struct peer *peer = *state;
    uint32_t id = 1;
    for (int i = 0; i < 20; i++, peer->now += SECOND)
        id = open_and_cancel(peer, id, 50);
    assert_int_equal(peer->goaway_code, NO_GOAWAY);
    open_and_cancel(peer, id, 1000);
    assert_calmed(peer);
    assert_true(peer->opened < 1300);
}

static void provoked_resets_count_too(void **state) {
    struct peer *peer = *state;
    for (uint32_t id = 1; id < 1000; id += 2) {
        send_request(peer, id, 0);
        send_request(peer, id, 0);
        read_output(peer);
    }
    assert_calmed(peer);
}

static void unread_replies_are_bounded(void **state) {
    struct peer *peer = *state;
    for (int i = 0; i < 5000; i++)
        send_frame(peer, PING, 0, 0, TEXT("12345678"));
    assert_calmed(peer);
    assert_true(peer->frames[PING] < 1100);
}

static void pings_whose_replies_are_read_are_all_answered(void **state) {
    struct peer *peer = *state;
    for (int i = 0; i < 2000; i++) {
        send_frame(peer, PING, 0, 0, TEXT("12345678"));
        read_output(peer);
    }
    assert_int_equal(peer->frames[PING], 2000);
}

static void endless_continuations_end_the_connection(void **state) {
    struct peer *peer = *state;
    send_frame(peer, HEADERS, 0, 1, TEXT("\x82"));
    for (int i = 0; i < 20; i++)
        send_frame(peer, CONTINUATION, 0, 1, TEXT(""));
    assert_calmed(peer);
}

static void draining_finishes_open_streams_and_starts_none(void **state) {
    struct peer *peer = *state;
    struct record *record = answer(peer, 1);
    h2_drain(&peer->session);
    send_request(peer, 3, END_STREAM);
    read_output(peer);
    assert_int_equal(peer->opened, 1);
    assert_int_equal(peer->goaway_code, H2_NO_ERROR);
    assert_int_equal(peer->goaway_last, 1);
    assert_false(h2_is_finished(&peer->session));
    send_body(peer, record, 0, true);
    read_output(peer);
    assert_true(record->answered && h2_is_finished(&peer->session));
}

static void endless_continuations_of_a_skipped_head_end_it_too(void **state) {
    struct peer *peer = *state;
    for (uint32_t id = 1; id < 2 * STREAM_LIMIT; id += 2)
        send_request(peer, id, END_STREAM);
    send_frame(peer, HEADERS, 0, 2 * STREAM_LIMIT + 1, TEXT("\x82"));
    for (int i = 0; i < 20; i++)
        send_frame(peer, CONTINUATION, 0, 2 * STREAM_LIMIT + 1, TEXT(""));
    read_output(peer);
    assert_true(h2_is_finished(&peer->session));
}

static void act_as_the_server(struct peer *peer, struct record *record, uint64_t *seed) {
    struct h2_session *session = &peer->session;
    struct h2_stream *stream = &record->stream;
    if (!stream->has_head || record->closed)
        return;
    if (random_below(seed, 8) == 0)
        h2_reset(session, stream, H2_INTERNAL_ERROR);
    else if (!record->head_is_sent)
        record->head_is_sent = h2_send_head(session, stream, &ok, false);
    else if (!stream->has_last && h2_room(session, stream))
        send_body(peer, record, 1 + random_below(seed, 40000), random_below(seed, 3) == 0);
}

static void act_at_random(struct peer *peer, uint32_t *next_id, uint64_t *seed) {
    uint32_t id = 1 + 2 * (uint32_t)random_below(seed, *next_id / 2);
    bool is_sending = !record_of(peer, id)->end_was_sent;
    int flags = (int)random_below(seed, 2);
    size_t choice = random_below(seed, 16);
    if (choice == 0 && *next_id < 2 * RECORDS) {
        send_request(peer, *next_id, flags)->end_was_sent = flags;
        *next_id += 2;
    } else if (choice == 1 && flags) {
        send_number(peer, RST_STREAM, id, H2_CANCEL);
    } else if (choice == 2 && is_sending) {
        send_frame(peer, DATA, flags, id, TEXT("body"));
        record_of(peer, id)->end_was_sent = flags;
    } else if (choice < 6) {
        send_number(peer, WINDOW_UPDATE, flags ? id : 0, 1 + (uint32_t)random_below(seed, 30000));
    } else if (choice < 8) {
        read_output(peer);
    } else {
        act_as_the_server(peer, record_of(peer, id), seed);
    }
}

static void any_order_of_events_closes_each_stream_once(void **state) {
    (void)state;
    size_t answered = 0;
    for (uint64_t round = 1; round <= 300; round++) {
        struct peer peer;
        uint64_t seed = round;
        uint32_t next_id = 3;
        assert_true(peer_start(&peer, &memory_system));
        send_request(&peer, 1, 0);
        for (int step = 0; step < 300; step++)
            act_at_random(&peer, &next_id, &seed);
        assert_null(peer.session.error);
        peer_release(&peer);
        assert_int_equal(peer.session.held_streams, 0);
        for (size_t i = 0; i < RECORDS; i++) {
            assert_int_equal(peer.records[i].answered, peer.records[i].body_ended);
            answered += peer.records[i].answered;
        }
    }
    assert_true(answered > 300);
}

static bool serve_one(struct peer *peer, const struct memory *memory) {
    if (!peer_start(peer, memory))
        return false;
    struct record *record = send_request(peer, 1, END_STREAM);
    if (!peer->opened || !h2_send_head(&peer->session, &record->stream, &ok, false))
        return false;
    send_body(peer, record, 5000, true);
    read_output(peer);
    return record->body_ended;
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    size_t budget = 0;
    for (bool served = false; !served; budget++) {
        struct peer peer;
        size_t allowed = budget;
        struct memory memory = memory_allowing(&allowed);
        served = serve_one(&peer, &memory);
        peer_release(&peer);
        assert_int_equal(peer.session.held_streams, 0);
        assert_true(budget < 100);
    }
    assert_true(budget > 5);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_body_goes_out_without_being_copied),
        TEST(a_spent_window_stops_only_its_own_stream),
        TEST(a_batch_is_bounded_and_those_left_out_come_first_next_time),
        TEST(a_less_urgent_stream_sends_only_when_the_others_have_nothing),
        TEST(sequential_streams_go_one_by_one_while_their_equals_take_turns),
        TEST(an_urgent_stream_with_a_shut_window_holds_up_no_other),
        TEST(an_update_overrides_the_field_even_if_it_comes_first),
        TEST(a_stream_gets_credit_only_as_its_body_is_consumed),
        TEST(an_early_answer_ends_the_upload_without_an_error),
        TEST(an_abort_follows_the_head_and_is_no_clean_end),
        TEST(trailers_must_end_the_stream),
        TEST(streams_over_the_limit_are_refused),
        TEST(a_reset_stream_counts_until_its_work_is_freed),
        TEST(resets_are_allowed_at_a_human_rate_and_no_faster),
        TEST(provoked_resets_count_too),
        TEST(unread_replies_are_bounded),
        TEST(pings_whose_replies_are_read_are_all_answered),
        TEST(endless_continuations_end_the_connection),
        TEST(draining_finishes_open_streams_and_starts_none),
        TEST(endless_continuations_of_a_skipped_head_end_it_too),
        cmocka_unit_test(any_order_of_events_closes_each_stream_once),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
