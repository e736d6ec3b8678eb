/*
 * Plays random requests, purges, steps of the clock, reloads and faults of the origin on the
 * in-memory network. The arguments, if any, are the first seed and how many to run.
 */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>

#define DAY_MS INT64_C(86400000)

static struct model model;
static struct fixture fixture;
static struct tally tally;
static uint64_t random_state, first_seed, seed_count = 150;
static int versions[URLS];

static int roll(int sides) {
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((random_state >> 33) % (unsigned)sides);
}

static edge_switch toss(void) {
    return roll(2) ? EDGE_ON : EDGE_OFF;
}

static void configure(edge_server *server) {
    bool uses_stale = model.seed % 4 == 0 && roll(2);
    model.ever_used_stale = model.ever_used_stale || uses_stale;
    edge_scope *scope = edge_server_scope(server);
    edge_cache_add(server, EDGE_CACHE(.name = "main", .memory_bytes = roll(3) ? 1000000 : 100000,
                                      .entries = roll(4) ? 100 : 2));
    edge_set_proxy(scope, EDGE_PROXY(.read_timeout_ms = DAY_MS, .retry_on = EDGE_OFF));
    edge_set_timeouts(scope, EDGE_TIMEOUTS(.send_ms = DAY_MS));
    edge_set_caching(scope,
                     EDGE_CACHING(.cache = "main", .lock = toss(), .revalidate = toss(),
                                  .background_update = toss(), .min_uses = roll(8) ? 1 : 2,
                                  .use_stale = uses_stale ? EDGE_STALE_ERROR | EDGE_STALE_UPDATING |
                                                                EDGE_STALE_503
                                                          : EDGE_OFF));
}

static void reload(void) {
    edge_server *draft = edge_server_new(NULL);
    edge_listen(draft, EDGE_LISTEN(.address = "127.0.0.1:80"));
    edge_location_add(draft, EDGE_LOCATION(.prefix = "/", .proxy_pass = "http://127.0.0.1:3000"));
    configure(draft);
    assert_true(edge_reload(fixture.server, draft) == EDGE_OK || model.may_lack_memory);
    edge_server_free(draft);
}

static void note_purge(unsigned urls, bool is_soft) {
    model.purges[model.purge_count++] = (struct purge_record){model.now.event, urls, is_soft};
}

/* The first URL has one tag, and the others share another. */
static void purge(void) {
    char url[40];
    int which = roll(URLS), kind = roll(3);
    edge_switch soft = toss();
    snprintf(url, sizeof url, "http://x/%d", which);
    edge_purge_options options = {sizeof options, .url = kind == 0 ? url : NULL,
                                  .prefix = kind == 1 ? "http://x/" : NULL,
                                  .tag = kind < 2 ? NULL
                                         : which  ? "rest"
                                                  : "first",
                                  .soft = soft};
    assert_int_equal(edge_cache_purge(fixture.server, &options), EDGE_OK);
    note_purge(kind == 0 ? 1U << which : kind == 1 ? ~0U : which ? ~1U : 1U, soft == EDGE_ON);
}

static void send_request(void) {
    int number = model.request_count++, url = roll(URLS), method = roll(16);
    struct request_record *request = &model.requests[number];
    *request = (struct request_record){peer_connect(&fixture),
                                       true,
                                       model.now,
                                       .url = url,
                                       .variant = roll(2),
                                       .is_head = method == 0,
                                       .is_post = method == 1,
                                       .has_credentials = roll(8) == 0,
                                       .has_range = roll(8) == 0,
                                       .condition = roll(6) ? 0 : versions[url] - roll(2)};
    char storage[400];
    struct buffer head = buffer_over(storage, sizeof storage);
    buffer_format(
        &head,
        "%s /%d HTTP/1.1\r\nHost: x\r\nConnection: close\r\nX-Request: %d\r\nX-Variant: %d\r\n%s%s",
        request->is_head   ? "HEAD"
        : request->is_post ? "POST"
                           : "GET",
        url, number, request->variant, request->has_credentials ? "Authorization: a\r\n" : "",
        request->has_range ? "Range: bytes=2-5\r\n" : "");
    if (request->condition)
        buffer_format(&head, "If-None-Match: \"%d\"\r\n", request->condition);
    buffer_append(&head, TEXT("\r\n"));
    peer_send(&request->peer, buffer_string(&head));
}

static void choose_response(struct message *message) {
    const struct request_record *request = &model.requests[message->request];
    versions[request->url] += request->is_post || roll(3) == 0;
    message->version = versions[request->url];
    message->answered = model.now;
    message->status = roll(10) == 0                                                 ? 503
                      : message->condition == message->version && !request->is_post ? 304
                                                                                    : 200;
    for (int i = 0; i < SAYS_COUNT; i++)
        message->says |= roll(i < 4 ? 14 : 4) ? 0 : 1U << i;
    message->says |= message->status == 503 ? SAYS_NO_STORE : 0;
    message->max_age = roll(5) ? 1 + roll(30) : 0;
    message->age = roll(4) ? 0 : roll(10);
    message->while_revalidating = roll(4) ? 0 : roll(20);
    message->if_error = roll(4) ? 0 : roll(60);
}

static bool is_chunked(const struct message *message) {
    return message->status != 304 && message->version % 2;
}

static void send_head(struct message *message) {
    static const char *const words[SAYS_COUNT] = {", private",  ", no-store",        "",
                                                  ", no-cache", ", must-revalidate", ", public"};
    struct request_record *request = &model.requests[message->request];
    char storage[600];
    struct buffer head = buffer_over(storage, sizeof storage);
    choose_response(message);
    buffer_format(&head,
                  "HTTP/1.1 %d X\r\nConnection: close\r\nX-Id: %d\r\nETag: \"%d\"\r\nAge: "
                  "%d\r\nCache-Tag: %s\r\n%s%s"
                  "Cache-Control: max-age=%d, stale-while-revalidate=%d, stale-if-error=%d",
                  message->status, (int)(message - model.messages) + 1, message->version,
                  message->age, request->url ? "rest" : "first",
                  url_varies(request->url) ? "Vary: X-Variant\r\n" : "",
                  message->says & SETS_COOKIE ? "Set-Cookie: a=1\r\n" : "", message->max_age,
                  message->while_revalidating, message->if_error);
    for (int i = 0; i < SAYS_COUNT; i++)
        buffer_append(&head, text_of(message->says & 1U << i ? words[i] : ""));
    if (is_chunked(message))
        buffer_append(&head, TEXT("\r\nTransfer-Encoding: chunked\r\n\r\n"));
    else
        buffer_format(&head, "\r\nContent-Length: %zu\r\n\r\n", body_length_of(message->version));
    request->met_failure = request->met_failure || message->status == 503;
    if (request->is_post && message->status == 200 && !model.may_lack_memory)
        note_purge(1U << request->url, false);
    peer_send(&message->peer, buffer_string(&head));
}

static void close_message(struct message *message) {
    peer_close(&message->peer);
    message->is_open = false;
}

static void send_body(struct message *message) {
    const struct request_record *request = &model.requests[message->request];
    size_t left = body_length_of(message->version) - message->sent;
    size_t count = roll(3) ? left : (left + 1) / 2;
    struct buffer bytes = buffer_growing(NULL, 0, &memory_system, MIB);
    if (is_chunked(message))
        buffer_format(&bytes, "%zx\r\n", count);
    for (size_t i = 0; i < count; i++)
        buffer_append_byte(
            &bytes, body_byte(request->url, message->version, request->variant, message->sent++));
    if (is_chunked(message))
        buffer_append(&bytes, count == left ? TEXT("\r\n0\r\n\r\n") : TEXT("\r\n"));
    peer_send(&message->peer, buffer_string(&bytes));
    buffer_release(&bytes);
    if (count == left)
        close_message(message);
}

static void move_origin(struct message *message, bool may_fail) {
    if (may_fail && roll(15) == 0) {
        model.requests[message->request].met_failure = true;
        message->cut_at = message->status ? model.now.event : 0;
        close_message(message);
        return;
    }
    if (!message->status)
        send_head(message);
    if (message->status == 304 || strncmp(message->peer.received.data, "HEAD", 4) == 0)
        close_message(message);
    else if (roll(3))
        send_body(message);
}

static void accept_requests(void) {
    for (struct peer peer; (peer = peer_accept(&fixture)).socket >= 0;) {
        fixture_settle(&fixture);
        if (!peer_has(&peer, "\r\n\r\n")) {
            assert_true(model.may_lack_memory);
            peer_close(&peer);
            continue;
        }
        assert_true(model.message_count < MOST_MESSAGES);
        model.messages[model.message_count++] = (struct message){
            peer, true, number_after(peer.received.data, "X-Request: "),
            number_after(peer.received.data, "If-None-Match: \""), .asked = model.now};
    }
}

/* Returns whether any client is still waiting. */
static bool read_answers(void) {
    bool is_waiting = false;
    for (struct request_record *each = model.requests; each < model.requests + model.request_count;
         each++) {
        if (!each->is_open)
            continue;
        while (peer_receive(&each->peer))
            fixture_settle(&fixture);
        if (each->peer.received.length && !each->head_seen_at)
            each->head_seen_at = model.now.time;
        each->is_open = !each->peer.ended;
        is_waiting = is_waiting || each->is_open;
        if (each->is_open)
            continue;
        judge_answer(&model, each, &tally);
        peer_close(&each->peer);
    }
    return is_waiting;
}

static bool end_event(void) {
    fixture_settle(&fixture);
    read_answers();
    accept_requests();
    bool is_waiting = read_answers();
    model.now.event++;
    return is_waiting;
}

/* Time moves by whole seconds, so that the origin sees each request at the moment it is sent. */
static void pass_seconds(int seconds) {
    while (seconds--) {
        model.now.time += 1000;
        fixture_pass_ms(&fixture, 1000);
        end_event();
    }
}

/* A POST whose client has left is never answered, and so invalidates nothing for certain. */
static void leave(struct request_record *request) {
    if (!request->is_open || request->is_post)
        return;
    peer_close(&request->peer);
    request->is_open = false;
}

static struct message *choose_open_message(void) {
    struct message *chosen = NULL;
    for (int i = 0, seen = 0; i < model.message_count; i++)
        if (model.messages[i].is_open && roll(++seen) == 0)
            chosen = &model.messages[i];
    return chosen;
}

static void step(void) {
    int dice = roll(100);
    struct message *message = choose_open_message();
    if (dice < 42)
        send_request();
    else if (dice < 86 && message)
        move_origin(message, true);
    else if (dice < 93)
        pass_seconds(1 + roll(4));
    else if (dice < 96)
        purge();
    else if (dice < 98)
        reload();
    else if (model.request_count)
        leave(&model.requests[model.request_count - 1]);
    end_event();
}

static void play(uint64_t seed, bool lacks_memory) {
    struct budget budget = {.until_failure = SIZE_MAX};
    const struct memory memory = {fail_one_allocation, &budget};
    memset(&model, 0, sizeof model);
    model.seed = random_state = seed;
    model.now = (struct moment){1, 1000};
    model.may_lack_memory = lacks_memory;
    for (int i = 0; i < URLS; i++)
        versions[i] = 2;
    assert_true(fixture_begin(&fixture, &memory, seed));
    configure(fixture.server);
    assert_true(fixture_start(&fixture));
    for (int i = 0; i < STEPS; i++) {
        if (lacks_memory && roll(4) == 0)
            budget.until_failure = (size_t)roll(12);
        step();
    }
    budget.until_failure = SIZE_MAX;
    for (struct message *message; (message = choose_open_message()); end_event())
        move_origin(message, false);
    if (end_event())
        fail_msg("seed %llu: a client has no answer", (unsigned long long)seed);
    fixture_end(&fixture);
    assert_int_equal(budget.live, 0);
}

static void every_answer_is_one_that_the_rfc_allows(void **state) {
    (void)state;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
        play(seed, false);
    print_message("%d forwarded, %d fresh, %d stale, %d revalidated, %d cut, %d failed\n",
                  tally.forwarded, tally.fresh, tally.stale, tally.revalidated, tally.cut,
                  tally.failed);
    assert_true(tally.fresh && tally.stale && tally.revalidated && tally.cut && tally.failed);
}

static void a_lack_of_memory_gives_no_wrong_answer_and_no_leak(void **state) {
    (void)state;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count / 2; seed++)
        play(seed, true);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_answer_is_one_that_the_rfc_allows),
        cmocka_unit_test(a_lack_of_memory_gives_no_wrong_answer_and_no_leak),
    };
    if (count == 3) {
        first_seed = strtoull(arguments[1], NULL, 10);
        seed_count = strtoull(arguments[2], NULL, 10);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
