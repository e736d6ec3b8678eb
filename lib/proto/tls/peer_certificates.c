/* What a peer is asked to show, and whether its certificates admit it. */
#include "proto/tls/session.h"

bool context_requires_certificate(const struct tls_context *context) {
    return context->client_check == TLS_CLIENT_REQUIRED && !context->defers_client_check;
}

static bool is_named_earlier(const struct authority *first, const struct authority *authority) {
    for (const struct authority *other = first; other < authority; other++)
        if (text_equal(other->certificate.subject, authority->certificate.subject))
            return true;
    return false;
}

bool context_list_authorities(const struct tls_context *context,
                              bool (*add)(void *user, struct text name), void *user) {
    const struct authority *authorities = context->trust->authorities.items;
    size_t bytes = 0;
    for (size_t i = 0; i < context->named_authorities; i++) {
        struct text subject = authorities[i].certificate.subject;
        if (is_named_earlier(authorities, &authorities[i]))
            continue;
        bytes += 2 + der_header_size(subject.length) + subject.length;
        if (bytes > MOST_AUTHORITY_NAME_BYTES || !add(user, subject))
            return false;
    }
    return bytes > 0;
}

bool session_refuse_peer(struct tls_session *session, enum verdict verdict) {
    const char *const *advised = session->context->advised_verdicts;
    session->verdict = (uint8_t)verdict;
    session_fail(session, advised ? advised[verdict] : verdict_explain(verdict));
    return false;
}

static bool keep_leaf(struct tls_session *session, struct text der) {
    char *copy = memory_alloc(session->memory, der.length);
    if (copy)
        session->certificate = (struct text){memcpy(copy, der.data, der.length), der.length};
    else
        session_fail(session, "out of memory");
    return copy != NULL;
}

static bool is_good_enough(const struct tls_context *context, enum verdict verdict) {
    return verdict == VERDICT_VALID ||
           (context->client_check == TLS_CLIENT_ANY_CA && verdict_only_lacks_a_ca(verdict));
}

bool session_judge_peer(struct tls_session *session, const struct x509 *certificates,
                        size_t count) {
    const struct tls_context *context = session->context;
    if (!context->trust)
        return true;
    struct claim claim = {
        .certificates = certificates,
        .count = count,
        .host = context->is_server ? TEXT_NONE : text_of(session->name),
        .now = session->wall_seconds,
    };
    enum verdict verdict = trust_judge(context->trust, &claim, &session->valid_until);
    if (!is_good_enough(context, verdict) && !context->defers_client_check)
        return session_refuse_peer(session, verdict);
    session->verdict = (uint8_t)verdict;
    session->peer_was_admitted = true;
    return !context->is_server || keep_leaf(session, certificates->der);
}

bool session_peer_is_proven(const struct tls_session *session, bool sent_certificates) {
    const struct tls_context *context = session->context;
    if (!context->trust || session->peer_was_admitted)
        return true;
    if (!context->is_server)
        return session->resumed;
    return !sent_certificates && !context_requires_certificate(context);
}

bool tls_client_passes(const struct tls_session *session) {
    return session->certificate.data ? is_good_enough(session->context, session->verdict)
                                     : session->context->client_check != TLS_CLIENT_REQUIRED;
}

struct text tls_client_certificate(const struct tls_session *session) {
    return session->established ? session->certificate : TEXT_NONE;
}

const char *tls_client_distrust(const struct tls_session *session) {
    return session->certificate.data && session->verdict != VERDICT_VALID
               ? verdict_explain(session->verdict)
               : NULL;
}

bool tls_met_client_policy(const struct tls_session *session, const struct tls_context *context) {
    return context && context->trust && session->established &&
           memcmp(session->context->policy, context->policy, sizeof context->policy) == 0;
}
