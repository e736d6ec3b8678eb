/* What a handshake agrees on: key, version, site, protocol, cipher and group. */
#include "pair.h"

#include "proto/tls/provider.h"

static void every_key_type_serves_both_versions(void **state) {
    struct pair *pair = *state;
    for (enum key_type type = WITH_P256; type <= WITH_RSA; type++) {
        MAKE_IDENTITY(&pair->site, .type = type, .host = "site.test", .issuer = &pair->authority);
        SERVE(pair, .versions = both_versions);
        FOR_EACH_VERSION (version) {
            TRUST(pair, .versions = version, .verify = true);
            if (!pair_connect(pair, "site.test"))
                fail_msg("key %d, version %u: %s; %s", type, version,
                         tls_failure(pair->server.session), tls_failure(pair->client.session));
        }
    }
}

static void the_highest_common_version_is_chosen(void **state) {
    struct pair *pair = *state;
    for (unsigned server = 1; server <= both_versions; server++) {
        for (unsigned client = 1; client <= both_versions; client++) {
            SERVE(pair, .versions = server);
            TRUST(pair, .versions = client);
            unsigned common = server & client;
            assert_int_equal(pair_connect(pair, "site.test"), common != 0);
            if (common)
                assert_text(end_details(&pair->server).version,
                            common & TLS_VERSION_1_3 ? "TLSv1.3" : "TLSv1.2");
            else
                assert_int_equal(pair->client.status, TLS_FAILED);
        }
    }
}

static void the_default_is_every_version_that_has_a_cipher(void **state) {
    struct pair *pair = *state;
    SERVE(pair, .versions = 0);
    TRUST(pair, .versions = TLS_VERSION_1_2);
    assert_true(pair_connect(pair, "site.test"));
    SERVE(pair, .ciphers = "DHE-RSA-AES256-GCM-SHA384");
    assert_false(pair_connect(pair, "site.test"));
    assert_string_equal(tls_failure(pair->server.session), "no TLS version in common");
}

static void the_server_name_chooses_certificate_and_policy(void **state) {
    struct pair *pair = *state;
    struct identity other;
    MAKE_IDENTITY(&other, .type = WITH_P384, .host = "other.test", .issuer = &pair->authority);
    SERVE(pair, .certificate = identity_chain(&other), .key = identity_key(&other),
          .versions = TLS_VERSION_1_2, .ciphers = "CHACHA20");
    pair->other_context = pair->server_context;
    pair->server_context = NULL;
    SERVE(pair, .versions = TLS_VERSION_1_3);

    assert_true(pair_connect(pair, "other.test"));
    assert_text(end_details(&pair->server).version, "TLSv1.2");
    assert_text(end_details(&pair->server).cipher, "ECDHE-ECDSA-CHACHA20-POLY1305");
    assert_true(pair_connect(pair, "site.test"));
    assert_text(end_details(&pair->server).version, "TLSv1.3");
}

static void sites_are_selected_in_lower_case_without_a_final_dot(void **state) {
    struct pair *pair = *state;
    assert_true(pair_connect(pair, "Site.TEST."));
    assert_string_equal(pair->selected_name, "site.test");
    assert_text(end_details(&pair->server).server_name, "Site.TEST");
}

static void an_address_is_not_sent_as_a_server_name(void **state) {
    struct pair *pair = *state;
    TRUST(pair, .verify = false);
    assert_true(pair_connect(pair, "127.0.0.1"));
    assert_text(end_details(&pair->server).server_name, "");
}

static void a_rejected_or_unknown_name_gets_only_an_alert(void **state) {
    struct pair *pair = *state;
    SERVE(pair, .reject_handshake = true);
    const char *names[] = {"site.test", "other.test"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_false(pair_connect(pair, names[i]));
        assert_int_equal(pair->server.status, TLS_FAILED);
        assert_string_equal(tls_failure(pair->client.session), "the peer does not serve this name");
    }
}

static void the_best_common_protocol_is_chosen(void **state) {
    struct pair *pair = *state;
    const unsigned both = TLS_PROTOCOL_HTTP1 | TLS_PROTOCOL_HTTP2;
    const struct {
        unsigned server, client, chosen;
    } cases[] = {
        {both, both, TLS_PROTOCOL_HTTP2},
        {both, TLS_PROTOCOL_HTTP1, TLS_PROTOCOL_HTTP1},
        {TLS_PROTOCOL_HTTP1, both, TLS_PROTOCOL_HTTP1},
        {both, 0, TLS_PROTOCOL_NONE},
        {0, both, TLS_PROTOCOL_NONE},
    };
    FOR_EACH_VERSION (version) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            pair->protocols = cases[i].server;
            TRUST(pair, .versions = version, .protocols = cases[i].client);
            assert_true(pair_connect(pair, "site.test"));
            assert_int_equal(tls_chosen_protocol(pair->server.session), cases[i].chosen);
            assert_int_equal(tls_chosen_protocol(pair->client.session), cases[i].chosen);
        }
    }
}

static void no_common_protocol_fails_the_handshake(void **state) {
    struct pair *pair = *state;
    pair->protocols = TLS_PROTOCOL_HTTP1;
    TRUST(pair, .protocols = TLS_PROTOCOL_HTTP2);
    assert_false(pair_connect(pair, "site.test"));
    assert_mentions(tls_failure(pair->client.session), "none of our protocols");
}

static void cipher_lists_are_read_as_openssl_reads_them(void **state) {
    struct pair *pair = *state;
    const struct {
        const char *list, *chosen;
    } cases[] = {
        {"HIGH:!aNULL:!MD5:!CHACHA20", "ECDHE-ECDSA-AES128-GCM-SHA256"},
        {"DHE-RSA-AES128-SHA:ECDHE-ECDSA-AES256-GCM-SHA384:ALL", "ECDHE-ECDSA-AES256-GCM-SHA384"},
        {"EECDH+CHACHA20, EECDH+AESGCM", "ECDHE-ECDSA-CHACHA20-POLY1305"},
        {"AESGCM:+AES128", "ECDHE-ECDSA-AES256-GCM-SHA384"},
        {"ALL:-ALL:AES256", "ECDHE-ECDSA-AES256-GCM-SHA384"},
        {"!AES:AES:ALL:@STRENGTH", "ECDHE-ECDSA-CHACHA20-POLY1305"},
    };
    TRUST(pair, .versions = TLS_VERSION_1_2);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SERVE(pair, .versions = both_versions, .ciphers = cases[i].list);
        assert_true(pair_connect(pair, "site.test"));
        assert_text(end_details(&pair->server).cipher, cases[i].chosen);
    }
}

static void the_cipher_list_leaves_tls_1_3_alone(void **state) {
    struct pair *pair = *state;
    SERVE(pair, .versions = both_versions, .ciphers = "AES256");
    assert_true(pair_connect(pair, "site.test"));
    struct text cipher = end_details(&pair->server).cipher;
    assert_true(text_equal(cipher, TEXT("TLS_AES_128_GCM_SHA256")) ||
                text_equal(cipher, TEXT("TLS_CHACHA20_POLY1305_SHA256")));
}

/* All but X25519 take a HelloRetryRequest in TLS 1.3. */
static void the_groups_named_are_the_ones_used(void **state) {
    struct pair *pair = *state;
    /* Before 3.5 OpenSSL has no ML-KEM, and a list's next group is used. */
    bool has_mlkem = provider_has_group(GROUP_X25519_MLKEM768);
    const struct {
        const char *list;
        unsigned version;
        const char *chosen;
    } cases[] = {
        {NULL, TLS_VERSION_1_3, "X25519"},
        {has_mlkem ? "X25519MLKEM768" : "X25519MLKEM768:P-256", TLS_VERSION_1_3,
         has_mlkem ? "X25519MLKEM768" : "SECP256R1"},
        {"prime256v1", TLS_VERSION_1_3, "SECP256R1"},
        {"secp521r1", TLS_VERSION_1_3, "SECP521R1"},
        {NULL, TLS_VERSION_1_2, "X25519"},
        {"P-384", TLS_VERSION_1_2, "SECP384R1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SERVE(pair, .versions = both_versions, .groups = cases[i].list);
        TRUST(pair, .versions = cases[i].version);
        assert_true(pair_connect(pair, "site.test"));
        assert_text(end_details(&pair->server).group, cases[i].chosen);
    }
}

static void sessions_outlive_their_contexts(void **state) {
    struct pair *pair = *state;
    pair->acceptor.select = NULL;
    pair_start(pair, "site.test");
    tls_context_free(pair->client_context);
    tls_context_free(pair->server_context);
    pair->client_context = pair->server_context = NULL;
    pair_flush(pair);
    assert_true(tls_is_established(pair->server.session));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PAIR_TEST(every_key_type_serves_both_versions),
        PAIR_TEST(the_highest_common_version_is_chosen),
        PAIR_TEST(the_default_is_every_version_that_has_a_cipher),
        PAIR_TEST(the_server_name_chooses_certificate_and_policy),
        PAIR_TEST(sites_are_selected_in_lower_case_without_a_final_dot),
        PAIR_TEST(an_address_is_not_sent_as_a_server_name),
        PAIR_TEST(a_rejected_or_unknown_name_gets_only_an_alert),
        PAIR_TEST(the_best_common_protocol_is_chosen),
        PAIR_TEST(no_common_protocol_fails_the_handshake),
        PAIR_TEST(cipher_lists_are_read_as_openssl_reads_them),
        PAIR_TEST(the_cipher_list_leaves_tls_1_3_alone),
        PAIR_TEST(the_groups_named_are_the_ones_used),
        PAIR_TEST(sessions_outlive_their_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
