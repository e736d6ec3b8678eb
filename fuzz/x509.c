/*
 * Certificates and revocation lists, read and judged. The input is a run of them. The
 * first is the peer's own, and every certificate is tried both as trusted and as sent.
 */
#include "fuzz.h"

#include "proto/tls/x509/host.h"
#include "proto/tls/x509/name.h"
#include "proto/tls/x509/path.h"
#include "proto/tls/x509/trust.h"

/* In 2026. */
#define NOW INT64_C(1780000000)

/* Signatures stop a fuzzer long before these, so they are called directly too. */
static void compare(const struct trust *trust, const struct x509 *issuer, const struct x509 *leaf) {
    INSIST(name_equal(issuer->subject, leaf->issuer) == name_equal(leaf->issuer, issuer->subject));
    INSIST(name_starts_with(leaf->subject, leaf->subject));
    if (issuer->is_malformed || leaf->is_malformed)
        return;
    bool is_unconstrained = !issuer->permitted_names.length && !issuer->excluded_names.length;
    INSIST(name_constraints_allow(issuer, leaf, true) || !is_unconstrained);
    INSIST(name_constraints_allow_host(issuer, TEXT("a.test")) || !is_unconstrained);
    INSIST(policies_allow((const struct x509 *[]){leaf, issuer}, 2) ||
           issuer->policy_mappings.data || leaf->policy_mappings.data ||
           MIN(issuer->require_explicit_policy, leaf->require_explicit_policy) != NO_LIMIT);
    VECTOR_FOR_EACH (struct crl *const, list, &trust->lists)
        INSIST(!crl_covers(*list, issuer, leaf) || !crl_revokes(*list, leaf) ||
               (*list)->serial_count);
}

/* By its own length, since any byte may be in it. */
static struct text take_element(struct cursor *input, struct arena *arena) {
    struct der_element element;
    if (!der_take(input, &element))
        return TEXT_NONE;
    struct text copy = isolate(element.whole);
    INSIST(arena_on_release(arena, free, (void *)copy.data));
    return copy;
}

static void judge(struct trust *trust, struct claim claim) {
    int64_t valid_until = 0;
    if (trust_judge(trust, &claim, &valid_until) == VERDICT_VALID)
        INSIST(valid_until > NOW &&
               x509_match_host(claim.certificates, claim.host) != HOST_NOT_MATCHED);
    trust->authorities.count = 0;
    INSIST(trust_judge(trust, &claim, &valid_until) != VERDICT_VALID);
}

void fuzz(struct text input) {
    struct arena arena;
    arena_init(&arena, &memory_system, 64 * MIB);
    struct trust trust = {.purpose = PURPOSE_SERVER, .depth = MOST_INTERMEDIATES};
    struct x509 certificates[MOST_PEER_CERTIFICATES];
    size_t count = 0;
    struct cursor rest = cursor_of(input);
    for (struct text der;
         count < COUNT_OF(certificates) && (der = take_element(&rest, &arena)).data;) {
        struct problem problem;
        struct crl *list = crl_read(&arena, der, &problem);
        if (list)
            INSIST(VECTOR_PUSH(&arena, &trust.lists, list));
        else
            count += x509_read(der, &certificates[count]);
    }
    for (size_t i = 0; i < count; i++) {
        struct authority authority = {certificates[i], x509_is_self_signed(&certificates[i]),
                                      false};
        INSIST(VECTOR_PUSH(&arena, &trust.authorities, authority));
        compare(&trust, &certificates[i], certificates);
    }
    if (count)
        judge(&trust, (struct claim){certificates, count, TEXT("app.example.test"), NOW});
    arena_release(&arena);
}
