/*
 * A host that uses OpenSSL itself, and polls a server on its own thread. That server's upstream
 * is polled there too, so both roles of TLS run on that thread.
 */
#include "client.h"

#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_TURNS = 30000,
    HOST_REASON = 77
};

static char folder[] = "/tmp/edge-guest-XXXXXX";
static bool host_has_errors;

/* Were they applied to libedge, no handshake here would succeed. */
static const char machine_settings[] =
    "openssl_conf = start\n[start]\nssl_conf = ssl\n[ssl]\nsystem_default = system\n[system]\n"
    "MaxProtocol = TLSv1.1\nGroups = P-521\nSignatureAlgorithms = ed448\nVerifyMode = Require\n"
    "CipherString = AES256-SHA:@SECLEVEL=5\nCiphersuites = TLS_AES_128_CCM_SHA256\n";

static const char make_keys[] =
    "make() { openssl req -x509 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 "
    "-out $1.pem -keyout $1.key -newkey $2; }; exec 2>log && make rsa rsa:2048 && "
    "make p256 'ec -pkeyopt ec_paramgen_curve:P-256' && make ed25519 ed25519 && "
    "printf 'wrong\\nsesame\\n' >passwords && "
    "openssl pkey -in rsa.key -aes128 -traditional -passout pass:sesame -out rsa.locked && "
    "openssl pkey -in p256.key -aes256 -passout pass:sesame -out p256.locked";

static int set_up(void **state) {
    (void)state;
    /* NOLINTNEXTLINE(cert-env33-c): The keys must be made without this process's OpenSSL. */
    assert_true(mkdtemp(folder) && chdir(folder) == 0 && system(make_keys) == 0);
    FILE *file = fopen("openssl.cnf", "w");
    assert_true(file && fputs(machine_settings, file) >= 0 && fclose(file) == 0);
    return setenv("OPENSSL_CONF", "openssl.cnf", true);
}

static int tear_down(void **state) {
    (void)state;
    const char *const names[] = {"rsa.pem",     "rsa.key",     "rsa.locked",  "p256.pem",
                                 "p256.key",    "p256.locked", "ed25519.pem", "ed25519.key",
                                 "openssl.cnf", "passwords",   "log"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        unlink(names[i]);
    return rmdir(folder);
}

static void raise_errors(void) {
    ERR_raise_data(ERR_LIB_USER, HOST_REASON, "100%% the host's");
    ERR_raise(ERR_LIB_SYS, ENOENT);
}

/* Empties the queue, checking that it is as raise_errors() left it, and fills it again. */
static void check_queue(void) {
    const char *file, *function, *detail;
    int flags;
    if (host_has_errors) {
        assert_int_equal(ERR_get_error_all(&file, NULL, &function, &detail, &flags),
                         ERR_PACK(ERR_LIB_USER, 0, HOST_REASON));
        assert_string_equal(file, __FILE__);
        assert_string_equal(function, "raise_errors");
        assert_string_equal(detail, "100% the host's");
        assert_int_equal(ERR_get_error(), ERR_SYSTEM_FLAG | ENOENT);
    }
    assert_int_equal(ERR_get_error(), 0);
    if (host_has_errors)
        raise_errors();
}

struct route {
    const char *certificate;
    const char *key;
    const char *trusted;
    int64_t versions;
    int64_t http_version;
    bool asks_for_certificate;
    const char *answer; /* A part of the response's body. */
};

static edge_server *open_origin(const struct route *route) {
    edge_server *origin = edge_server_new(NULL);
    edge_listen(origin, route->http_version == 3
                            ? EDGE_LISTEN(.address = "127.0.0.1:0", .quic = EDGE_ON)
                            : EDGE_LISTEN(.address = "127.0.0.1:0", .tls = EDGE_ON));
    edge_set_tls(edge_server_scope(origin),
                 EDGE_TLS(.certificate = route->certificate, .key = route->key,
                          .password_file = "passwords",
                          .client_ca = route->asks_for_certificate ? "ed25519.pem" : NULL));
    edge_location_add(origin, EDGE_LOCATION(.prefix = "/", .body = "$ssl_protocol"));
    assert_int_equal(edge_open(origin), EDGE_OK);
    return origin;
}

static edge_server *open_proxy(const struct route *route, int port) {
    char url[64];
    snprintf(url, sizeof url, "https://127.0.0.1:%d", port);
    edge_server *proxy = edge_server_new(NULL);
    edge_scope *scope = edge_server_scope(proxy);
    edge_listen(proxy, EDGE_LISTEN(.address = "127.0.0.1:0"));
    edge_set_proxy(scope, EDGE_PROXY(.http_version = route->http_version));
    edge_set_proxy_tls(scope, EDGE_PROXY_TLS(.trusted = route->trusted, .versions = route->versions,
                                             .certificate = "ed25519.pem", .key = "ed25519.key"));
    edge_location_add(proxy, EDGE_LOCATION(.prefix = "/", .proxy_pass = url));
    assert_int_equal(edge_open(proxy), EDGE_OK);
    return proxy;
}

static void take_route(const struct route *route) {
    edge_server *origin = open_origin(route);
    edge_server *proxy = open_proxy(route, edge_port(origin));
    check_queue();
    int client = client_connect(edge_port(proxy));
    client_send(client, "/");
    for (int turns = 0; turns < MOST_TURNS && !client_is_answered(client); turns++) {
        assert_int_equal(edge_poll(proxy, EDGE_POLL(.wait_us = 500)), EDGE_OK);
        assert_int_equal(edge_poll(origin, EDGE_POLL(.wait_us = 500)), EDGE_OK);
        check_queue();
    }
    assert_non_null(strstr(client_read(client), route->answer));
    close(client);
    edge_server_free(proxy);
    edge_server_free(origin);
    check_queue();
}

static void refuse_key(const char *certificate, const char *key) {
    edge_server *server = edge_server_new(NULL);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0", .tls = EDGE_ON));
    edge_set_tls(edge_server_scope(server), EDGE_TLS(.certificate = certificate, .key = key));
    assert_int_not_equal(edge_open(server), EDGE_OK);
    assert_non_null(strstr(edge_server_error(server), "does not belong"));
    edge_server_free(server);
    check_queue();
}

static void take_every_route(void) {
    static const struct route routes[] = {
        {"rsa.pem", "rsa.locked", "rsa.pem", EDGE_TLS_1_2, 1, false, "TLSv1.2"},
        {"p256.pem", "p256.locked", "p256.pem", EDGE_TLS_1_2, 1, true, "TLSv1.2"},
        {"rsa.pem", "rsa.key", "rsa.pem", EDGE_TLS_1_3, 1, true, "TLSv1.3"},
        {"p256.pem", "p256.key", "p256.pem", EDGE_TLS_1_3, 1, false, "TLSv1.3"},
        {"p256.pem", "p256.key", "rsa.pem", EDGE_TLS_1_3, 1, false, "502"},
#if HAS_HTTP3
        {"p256.pem", "p256.key", "p256.pem", EDGE_TLS_1_3, 3, false, "TLSv1.3"},
        {"p256.pem", "p256.key", "rsa.pem", EDGE_TLS_1_3, 3, false, "502"},
#endif
    };
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++)
        take_route(&routes[i]);
    refuse_key("rsa.pem", "p256.key");
}

static void the_host_s_errors_stay_as_they_were(void **state) {
    (void)state;
    host_has_errors = true;
    raise_errors();
    take_every_route();
    host_has_errors = false;
    ERR_clear_error();
}

static void an_empty_queue_stays_empty(void **state) {
    (void)state;
    take_every_route();
}

static void a_thread_s_own_default_context_is_neither_used_nor_replaced(void **state) {
    (void)state;
    OSSL_LIB_CTX *own = OSSL_LIB_CTX_new();
    OSSL_PROVIDER *nothing = OSSL_PROVIDER_load(own, "null");
    OSSL_LIB_CTX *global = OSSL_LIB_CTX_set0_default(own);
    take_every_route();
    assert_ptr_equal(OSSL_LIB_CTX_set0_default(global), own);
    OSSL_PROVIDER_unload(nothing);
    OSSL_LIB_CTX_free(own);
}

/* The first use of a context that has no provider loads the default one, for good. */
static void the_global_context_is_still_the_host_s_to_set_up(void **state) {
    (void)state;
    take_every_route();
    OSSL_PROVIDER *nothing = OSSL_PROVIDER_load(NULL, "null");
    assert_false(OSSL_PROVIDER_available(NULL, "default"));
    OSSL_PROVIDER *usual = OSSL_PROVIDER_load(NULL, "default");
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    assert_int_equal(SSL_CTX_get_max_proto_version(context), TLS1_1_VERSION);
    SSL_CTX_free(context);
    OSSL_PROVIDER_unload(usual);
    OSSL_PROVIDER_unload(nothing);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_s_errors_stay_as_they_were),
        cmocka_unit_test(an_empty_queue_stays_empty),
        cmocka_unit_test(a_thread_s_own_default_context_is_neither_used_nor_replaced),
        cmocka_unit_test(the_global_context_is_still_the_host_s_to_set_up),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
