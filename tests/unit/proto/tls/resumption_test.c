/* Session tickets: when they resume, and when they must not. */
#include "pair.h"
#include "proto/tls/provider.h"
#include "proto/tls/resumption/resumption.h"

#include <pthread.h>

#define HOUR (SECOND * 3600)

static bool resumes(struct pair *pair, const char *name) {
    assert_true(pair_connect(pair, name));
    assert_int_equal(end_details(&pair->client).resumed, end_details(&pair->server).resumed);
    return end_details(&pair->server).resumed;
}

static void get_ticket(struct pair *pair) {
    tls_ticket_free(pair->ticket);
    pair->ticket = NULL;
    assert_false(resumes(pair, "site.test"));
    pair->ticket = tls_copy_ticket(pair->client.session);
    assert_non_null(pair->ticket);
}

static void a_ticket_resumes_more_than_once_and_after_a_reload(void **state) {
    struct pair *pair = *state;
    pair->protocols = TLS_PROTOCOL_HTTP2;
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version, .verify = true, .protocols = TLS_PROTOCOL_HTTP2);
        get_ticket(pair);
        assert_true(resumes(pair, "site.test"));
        SERVE(pair, .versions = both_versions, .session_tickets = true);
        assert_true(resumes(pair, "site.test"));
        assert_int_equal(tls_chosen_protocol(pair->client.session), TLS_PROTOCOL_HTTP2);
    }
}

static void a_long_chain_of_tickets_ends_in_a_full_handshake(void **state) {
    struct pair *pair = *state;
    TRUST(pair, .versions = TLS_VERSION_1_3);
    get_ticket(pair);
    int full = 0;
    for (int i = 0; i < 300; i++) {
        full += !resumes(pair, "site.test");
        tls_ticket_free(pair->ticket);
        pair->ticket = tls_copy_ticket(pair->client.session);
        assert_non_null(pair->ticket);
    }
    assert_int_equal(full, 1);
}

static void a_ticket_outlasts_rotation_but_not_its_lifetime(void **state) {
    struct pair *pair = *state;
    SERVE(pair, .versions = both_versions, .session_tickets = true,
          .session_lifetime = TLS_SESSION_LIFETIME_LIMIT);
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version);
        get_ticket(pair);
        for (uint64_t age = HOUR; age <= TLS_SESSION_LIFETIME_LIMIT; age += HOUR) {
            pair->now += HOUR;
            assert_int_equal(resumes(pair, "site.test"), age < TLS_SESSION_LIFETIME_LIMIT);
        }
        pair->now += HOUR;
    }
}

static struct ticket_key key_at(struct pair *pair, uint64_t now) {
    struct ticket_key key;
    pair->server.session->now = now;
    assert_true(resumption_sealing_key(pair->server.session, &key));
    return key;
}

static void a_key_seals_for_an_hour(void **state) {
    struct pair *pair = *state;
    SERVE(pair, .session_lifetime = HOUR);
    TRUST(pair, .verify = true);
    assert_true(pair_connect(pair, "site.test"));
    struct ticket_key first = key_at(pair, 0);
    struct ticket_key later = key_at(pair, HOUR - 1);
    assert_memory_equal(&first, &later, sizeof first);
    later = key_at(pair, HOUR);
    assert_memory_not_equal(first.secret, later.secret, sizeof first.secret);
    struct ticket_keys *keys = pair->acceptor.resumption->ticket_keys;
    assert_true(ticket_keys_find(keys, first.name, 2 * HOUR - 2, &later));
    assert_false(ticket_keys_find(keys, first.name, 2 * HOUR, &later));
}

static void become_another_machine(struct pair *pair) {
    ticket_keys_free(pair->acceptor.resumption->ticket_keys);
    pair->acceptor.resumption->ticket_keys = ticket_keys_new(&memory_system);
}

static void another_server_does_a_full_handshake(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version, .verify = true);
        get_ticket(pair);
        become_another_machine(pair);
        assert_false(resumes(pair, "site.test"));
    }
}

static void share(struct pair *pair, const struct text *keys, size_t count) {
    become_another_machine(pair);
    SERVE(pair, .versions = both_versions, .session_tickets = true, .shared_ticket_keys = keys,
          .shared_ticket_key_count = count);
}

#define SECRET "0123456789abcdef0123456789abcdef"

static void shared_keys_resume_across_servers_until_they_are_retired(void **state) {
    struct pair *pair = *state;
    const struct text keys[] = {TEXT("the new key name" SECRET SECRET),
                                TEXT("the old key name" SECRET),
                                TEXT("the old key name" SECRET SECRET)};
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version);
        share(pair, &keys[1], 1);
        get_ticket(pair);
        share(pair, keys, 2);
        assert_true(resumes(pair, "site.test"));
        share(pair, keys, 1);
        assert_false(resumes(pair, "site.test"));
        share(pair, &keys[2], 1);
        assert_false(resumes(pair, "site.test"));
    }
}

static void with_tickets_off_none_is_issued_or_accepted(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version);
        SERVE(pair, .versions = both_versions, .session_tickets = true);
        get_ticket(pair);
        SERVE(pair, .versions = both_versions);
        assert_false(resumes(pair, "site.test"));
        tls_ticket_free(pair->ticket);
        pair->ticket = NULL;
        assert_false(resumes(pair, "site.test"));
        assert_null(tls_copy_ticket(pair->client.session));
    }
}

/* Our client would not offer it, so its ticket goes in behind its back. */
static void a_server_ignores_a_ticket_of_another_name(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version);
        const char *names[] = {"site.test", "else.test"};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            assert_true(pair_connect(pair, "site.test"));
            struct provider_ticket *ticket = provider_copy_ticket(pair->client.session);
            assert_non_null(ticket);
            pair_start(pair, names[i]);
            tls_session_free(pair->client.session);
            buffer_clear(&pair->client.wire);
            pair->client.session = tls_connect(&memory_system, pair->client_context,
                                               text_of(names[i]), pair->wall_time);
            provider_offer_ticket(pair->client.session, ticket);
            provider_ticket_free(ticket);
            end_receive(pair, &pair->client, TEXT(""));
            pair_flush(pair);
            assert_true(tls_is_established(pair->server.session));
            assert_int_equal(end_details(&pair->server).resumed, i == 0);
        }
    }
}

static void a_change_of_protocol_does_a_full_handshake(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version, .protocols = TLS_PROTOCOL_HTTP1 | TLS_PROTOCOL_HTTP2);
        pair->protocols = TLS_PROTOCOL_HTTP2;
        get_ticket(pair);
        pair->protocols = TLS_PROTOCOL_HTTP1;
        assert_false(resumes(pair, "site.test"));
    }
}

struct worker {
    pthread_t thread;
    struct pair *pair;
    int resumptions;
};

/* Asserts nothing, since cmocka's failures can't leave a thread. */
static bool resumes_alone(struct pair *pair, uint64_t now) {
    char storage[3][2 * TLS_READ_SLACK];
    struct buffer up = buffer_over(storage[0], sizeof storage[0]);
    struct buffer down = buffer_over(storage[1], sizeof storage[1]);
    struct buffer plain = buffer_over(storage[2], sizeof storage[2]);
    struct end client = {.session = tls_connect(&memory_system, pair->client_context,
                                                TEXT("site.test"), pair->wall_time)};
    struct end server = {.session = tls_accept(&memory_system, pair->server_context,
                                               &pair->acceptor, NULL, pair->wall_time)};
    tls_offer_ticket(client.session, pair->ticket);
    do {
        buffer_clear(&up);
        client.status = tls_receive(client.session, buffer_text(&down), now, &plain, &up);
        buffer_clear(&down);
        server.status = tls_receive(server.session, buffer_text(&up), now, &plain, &down);
    } while (down.length > 0);
    bool resumed = server.status == TLS_OPEN && end_details(&server).resumed;
    tls_session_free(client.session);
    tls_session_free(server.session);
    return resumed;
}

enum {
    ROUNDS = 50
};

static void *work(void *argument) {
    struct worker *worker = argument;
    for (uint64_t round = 0; round < ROUNDS; round++)
        worker->resumptions += resumes_alone(worker->pair, round * HOUR);
    return NULL;
}

static void workers_share_contexts_and_rotating_keys(void **state) {
    struct pair *pair = *state;
    SERVE(pair, .session_tickets = true, .session_lifetime = 2 * HOUR * ROUNDS);
    pair->acceptor.select = NULL;
    get_ticket(pair);
    struct worker workers[4];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (struct worker){.pair = pair};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        assert_int_equal(workers[i].resumptions, ROUNDS);
}

static void a_ticket_does_not_get_round_verifying_the_server(void **state) {
    struct pair *pair = *state;
    get_ticket(pair);
    assert_false(pair_connect(pair, "else.test"));

    MAKE_IDENTITY(&pair->site, .host = "site.test");
    SERVE(pair, .session_tickets = true);
    TRUST(pair, .verify = false);
    get_ticket(pair);
    TRUST(pair, .verify = true);
    assert_false(pair_connect(pair, "site.test"));
}

static void a_ticket_does_not_get_round_a_client_certificate(void **state) {
    struct pair *pair = *state;
    FOR_EACH_VERSION (version) {
        TRUST(pair, .versions = version);
        SERVE(pair, .versions = both_versions, .session_tickets = true);
        get_ticket(pair);
        SERVE(pair, .versions = both_versions, .session_tickets = true,
              .client_authorities = identity_chain(&pair->authority));
        assert_false(pair_connect(pair, "site.test"));
        assert_false(tls_is_established(pair->server.session));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PAIR_TEST(a_ticket_resumes_more_than_once_and_after_a_reload),
        PAIR_TEST(a_long_chain_of_tickets_ends_in_a_full_handshake),
        PAIR_TEST(a_ticket_outlasts_rotation_but_not_its_lifetime),
        PAIR_TEST(a_key_seals_for_an_hour),
        PAIR_TEST(another_server_does_a_full_handshake),
        PAIR_TEST(shared_keys_resume_across_servers_until_they_are_retired),
        PAIR_TEST(with_tickets_off_none_is_issued_or_accepted),
        PAIR_TEST(a_server_ignores_a_ticket_of_another_name),
        PAIR_TEST(a_change_of_protocol_does_a_full_handshake),
        PAIR_TEST(workers_share_contexts_and_rotating_keys),
        PAIR_TEST(a_ticket_does_not_get_round_verifying_the_server),
        PAIR_TEST(a_ticket_does_not_get_round_a_client_certificate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
