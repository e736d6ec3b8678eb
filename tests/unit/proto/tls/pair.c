/* A client and a server that are wired to each other in memory. */
#include "pair.h"

#include "io/system.h"

#include <stdio.h>

static const struct tls_context *select_site(void *user, struct text name, unsigned *protocols) {
    struct pair *pair = user;
    (void)snprintf(pair->selected_name, sizeof pair->selected_name, "%.*s", TEXT_ARGUMENTS(name));
    *protocols = pair->protocols;
    return text_equal(name, TEXT("other.test")) ? pair->other_context : pair->server_context;
}

int pair_setup(void **state) {
    struct pair *pair = *state = memory_zalloc(&memory_system, sizeof *pair);
    assert_non_null(pair);
    MAKE_IDENTITY(&pair->authority, .common_name = "root", .authority = true);
    MAKE_IDENTITY(&pair->site, .host = "site.test", .issuer = &pair->authority);
    pair->acceptor =
        (struct tls_acceptor){select_site, .resumption = tls_resumption_new(&memory_system)};
    pair->now = SECOND;
    pair->wall_time = system_wall_time(NULL);
    pair->piece_size = SIZE_MAX;
    SERVE(pair, .versions = both_versions, .session_tickets = true);
    TRUST(pair, .versions = both_versions, .verify = true);
    return 0;
}

static void end_reset(struct end *end, struct tls_session *session) {
    tls_session_free(end->session);
    buffer_release(&end->plain);
    buffer_release(&end->wire);
    *end = (struct end){.session = session,
                        .plain = buffer_growing(NULL, 0, &memory_system, 4 * MIB),
                        .wire = buffer_growing(NULL, 0, &memory_system, 4 * MIB)};
}

int pair_teardown(void **state) {
    struct pair *pair = *state;
    end_reset(&pair->client, NULL);
    end_reset(&pair->server, NULL);
    tls_ticket_free(pair->ticket);
    tls_context_free(pair->client_context);
    tls_context_free(pair->server_context);
    tls_context_free(pair->other_context);
    tls_resumption_free(pair->acceptor.resumption);
    memory_free(&memory_system, pair);
    return 0;
}

void pair_serve(struct pair *pair, struct tls_server_options options) {
    if (!options.certificate.text.data && !options.reject_handshake) {
        options.certificate = identity_chain(&pair->site);
        options.key = identity_key(&pair->site);
    }
    struct problem problem = {0};
    tls_context_free(pair->server_context);
    pair->server_context = tls_server_context_new(&memory_system, &options, &problem);
    assert_string_equal(problem.message, "");
    assert_non_null(pair->server_context);
}

void pair_trust(struct pair *pair, struct tls_client_options options) {
    if (!options.trusted.text.data)
        options.trusted = identity_chain(&pair->authority);
    struct problem problem = {0};
    tls_context_free(pair->client_context);
    pair->client_context = tls_client_context_new(&memory_system, &options, &problem);
    assert_string_equal(problem.message, "");
    assert_non_null(pair->client_context);
}

void end_receive(struct pair *pair, struct end *end, struct text input) {
    do {
        struct text piece = text_head(input, pair->piece_size);
        end->status = tls_receive(end->session, piece, pair->now, &end->plain, &end->wire);
        input = text_skip(input, piece.length);
    } while (input.length > 0);
}

void pair_start(struct pair *pair, const char *name) {
    end_reset(&pair->client,
              tls_connect(&memory_system, pair->client_context, text_of(name), pair->wall_time));
    end_reset(&pair->server, tls_accept(&memory_system, pair->server_context, &pair->acceptor, pair,
                                        pair->wall_time));
    assert_non_null(pair->client.session);
    assert_non_null(pair->server.session);
    tls_offer_ticket(pair->client.session, pair->ticket);
    end_receive(pair, &pair->client, TEXT(""));
}

static void carry(struct pair *pair, struct end *from, struct end *to) {
    end_receive(pair, to, buffer_text(&from->wire));
    buffer_clear(&from->wire);
}

void pair_flush(struct pair *pair) {
    while (pair->client.wire.length > 0 || pair->server.wire.length > 0) {
        carry(pair, &pair->client, &pair->server);
        carry(pair, &pair->server, &pair->client);
    }
}

static bool is_ready(const struct end *end) {
    return end->status == TLS_OPEN && tls_is_established(end->session);
}

bool pair_connect(struct pair *pair, const char *name) {
    pair_start(pair, name);
    pair_flush(pair);
    if (!is_ready(&pair->client) || !is_ready(&pair->server))
        return false;

    assert_true(tls_send(pair->client.session, TEXT("ping"), &pair->client.wire));
    assert_true(tls_send(pair->server.session, TEXT("pong"), &pair->server.wire));
    pair_flush(pair);
    assert_text(buffer_text(&pair->server.plain), "ping");
    assert_text(buffer_text(&pair->client.plain), "pong");
    buffer_clear(&pair->server.plain);
    buffer_clear(&pair->client.plain);
    return true;
}

struct tls_details end_details(const struct end *end) {
    struct tls_details details;
    tls_describe(end->session, &details);
    return details;
}
