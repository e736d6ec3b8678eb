/* tls.h for a build without TLS. No context can be made, so no session ever exists. */
#include "proto/tls/block_cipher.h"
#include "proto/tls/digest.h"
#include "proto/tls/tls.h"

#include "edge_features.h"

#if FEATURE_LIBMD
#include <md5.h>
#include <sha1.h>
#endif

static const char reason[] = "this build has no TLS; build it with -Dtls=enabled";

/* A server makes this before it knows whether it needs TLS, so making it must succeed. */
struct tls_resumption {
    const struct memory *memory;
};

struct tls_resumption *tls_resumption_new(const struct memory *memory) {
    struct tls_resumption *resumption = memory_alloc(memory, sizeof *resumption);
    if (resumption)
        resumption->memory = memory;
    return resumption;
}

void tls_resumption_free(struct tls_resumption *resumption) {
    if (resumption)
        memory_free(resumption->memory, resumption);
}

bool tls_resumption_export(struct tls_resumption *resumption, uint64_t now, struct buffer *out) {
    (void)resumption, (void)now, (void)out;
    return true;
}

void tls_resumption_import(struct tls_resumption *resumption, uint64_t now, struct text bytes) {
    (void)resumption, (void)now, (void)bytes;
}

struct tls_context *tls_server_context_new(const struct memory *memory,
                                           const struct tls_server_options *options,
                                           struct problem *problem) {
    (void)memory, (void)options;
    problem_set(problem, "%s", reason);
    return NULL;
}

struct tls_context *tls_client_context_new(const struct memory *memory,
                                           const struct tls_client_options *options,
                                           struct problem *problem) {
    (void)memory, (void)options;
    problem_set(problem, "%s", reason);
    return NULL;
}

void tls_context_review(const struct tls_context *context, uint64_t wall_time,
                        void (*warn)(void *user, const char *message), void *user) {
    (void)context, (void)wall_time;
    (void)warn, (void)user;
}

void tls_context_list_certificates(const struct tls_context *context,
                                   void (*visit)(void *user, struct text subject, int64_t end),
                                   void *user) {
    (void)context, (void)visit, (void)user;
}

bool tls_is_validation(const struct tls_session *session) {
    (void)session;
    return false;
}

bool tls_context_is_for(const struct tls_context *context, struct text host) {
    (void)context, (void)host;
    return false;
}

void tls_context_free(struct tls_context *context) {
    (void)context;
}

struct tls_session *tls_accept(const struct memory *memory, const struct tls_context *first,
                               const struct tls_acceptor *acceptor, void *user,
                               uint64_t wall_time) {
    (void)wall_time, (void)memory;
    (void)first, (void)acceptor, (void)user;
    return NULL;
}

struct tls_session *tls_connect(const struct memory *memory, const struct tls_context *context,
                                struct text name, uint64_t wall_time) {
    (void)wall_time, (void)memory;
    (void)context, (void)name;
    return NULL;
}

void tls_session_free(struct tls_session *session) {
    (void)session;
}

struct tls_ticket *tls_copy_ticket(const struct tls_session *session) {
    (void)session;
    return NULL;
}

bool tls_offer_protocols(struct tls_session *session, unsigned protocols) {
    (void)session, (void)protocols;
    return false;
}

void tls_offer_ticket(struct tls_session *session, const struct tls_ticket *ticket) {
    (void)session, (void)ticket;
}

void tls_ticket_free(struct tls_ticket *ticket) {
    (void)ticket;
}

enum tls_status tls_receive(struct tls_session *session, struct text input, uint64_t now,
                            struct buffer *plain, struct buffer *wire) {
    (void)session, (void)input;
    (void)now, (void)plain, (void)wire;
    return TLS_FAILED;
}

bool tls_send(struct tls_session *session, struct text plain, struct buffer *wire) {
    (void)session, (void)plain, (void)wire;
    return false;
}

void tls_close(struct tls_session *session, struct buffer *wire) {
    (void)session, (void)wire;
}

bool tls_is_established(const struct tls_session *session) {
    (void)session;
    return false;
}

struct text tls_named_protocol(const struct tls_session *session) {
    (void)session;
    return TEXT_NONE;
}

enum tls_protocol tls_chosen_protocol(const struct tls_session *session) {
    (void)session;
    return TLS_PROTOCOL_NONE;
}

const char *tls_failure(const struct tls_session *session) {
    (void)session;
    return reason;
}

void tls_describe(const struct tls_session *session, struct tls_details *details) {
    (void)session;
    *details = (struct tls_details){0};
}

struct block_cipher *block_cipher_new(const struct memory *memory,
                                      const uint8_t key[CIPHER_BLOCK_SIZE]) {
    (void)memory, (void)key;
    return NULL;
}

void block_cipher_free(struct block_cipher *cipher) {
    (void)cipher;
}

bool block_cipher_apply(struct block_cipher *cipher, enum cipher_direction direction,
                        uint8_t block[CIPHER_BLOCK_SIZE]) {
    (void)cipher, (void)direction;
    memset(block, 0, CIPHER_BLOCK_SIZE);
    return false;
}

struct text tls_client_certificate(const struct tls_session *session) {
    (void)session;
    return TEXT_NONE;
}

bool tls_note_server_name(struct tls_session *session, struct text name) {
    (void)session, (void)name;
    return false;
}

void tls_write_offer(const struct tls_session *session, enum tls_offer offer, struct buffer *out) {
    (void)session, (void)offer, (void)out;
}

bool tls_write_session_id(const struct tls_session *session, struct buffer *out) {
    (void)session, (void)out;
    return false;
}

bool tls_client_passes(const struct tls_session *session) {
    (void)session;
    return false;
}

const char *tls_client_distrust(const struct tls_session *session) {
    (void)session;
    return NULL;
}

bool tls_met_client_policy(const struct tls_session *session, const struct tls_context *context) {
    (void)session, (void)context;
    return false;
}

bool digest_md5(struct text bytes, char digest[MD5_SIZE]) {
#if FEATURE_LIBMD
    MD5_CTX context;
    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)bytes.data, bytes.length);
    MD5Final((uint8_t *)digest, &context);
    return true;
#else
    (void)bytes;
    memset(digest, 0, MD5_SIZE);
    return false;
#endif
}

bool digest_sha1(struct text bytes, char digest[SHA1_SIZE]) {
#if FEATURE_LIBMD
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, (const uint8_t *)bytes.data, bytes.length);
    SHA1Final((uint8_t *)digest, &context);
    return true;
#else
    (void)bytes;
    memset(digest, 0, SHA1_SIZE);
    return false;
#endif
}

bool digest_keyed(struct text key, const struct text *parts, size_t count,
                  char digest[SHA256_SIZE]) {
    (void)key, (void)parts, (void)count;
    memset(digest, 0, SHA256_SIZE);
    return false;
}

struct tls_context *tls_context_share(const struct tls_context *context) {
    return (struct tls_context *)context;
}

void tls_hold_hello(struct tls_session *session) {
    (void)session;
}

struct text tls_held_hello(const struct tls_session *session) {
    (void)session;
    return TEXT_NONE;
}

void tls_settle_hello(struct tls_session *session, bool is_welcome,
                      const struct tls_context *context) {
    (void)session, (void)is_welcome, (void)context;
}

bool tls_hello_is_settled(const struct tls_session *session) {
    (void)session;
    return true;
}

void tls_set_waiter(struct tls_session *session, struct tls_waiter *waiter) {
    (void)session, (void)waiter;
}

struct tls_waiter *tls_waiter_of(const struct tls_session *session) {
    (void)session;
    return NULL;
}
