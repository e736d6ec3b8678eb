/* Finds what an operator should hear about a context before peers run into it. */
#include "http/date.h"
#include "proto/tls/certificate.h"
#include "proto/tls/context.h"
#include "proto/tls/x509/host.h"
#include "proto/tls/x509/name.h"

struct reviewer {
    int64_t now;
    void (*warn)(void *user, const char *message);
    void *user;
};

/* `date` is left out if it is negative. */
static void tell(const struct reviewer *reviewer, const char *what, struct text name,
                 const char *fault, int64_t date) {
    char storage[512];
    struct buffer message = buffer_over(storage, sizeof storage);
    char name_storage[256];
    struct buffer written = buffer_over(name_storage, sizeof name_storage);
    distinguished_name_write(name, &written);
    buffer_format(&message, "%s \"%.*s\" %s", what, TEXT_ARGUMENTS(buffer_text(&written)), fault);
    if (date >= 0)
        http_date_write(date, &message);
    const char *string = buffer_string(&message);
    if (string)
        reviewer->warn(reviewer->user, string);
}

static void review_leaf(const struct reviewer *reviewer, const struct x509 *leaf) {
    if (leaf->is_malformed)
        return;
    if (reviewer->now >= leaf->not_after)
        tell(reviewer, "the certificate", leaf->subject, "expired on ", leaf->not_after);
    else if (reviewer->now < leaf->not_before)
        tell(reviewer, "the certificate", leaf->subject, "is not valid until ", leaf->not_before);
}

static void review_anchors(const struct reviewer *reviewer, const struct trust *trust) {
    VECTOR_FOR_EACH (const struct authority, authority, &trust->authorities)
        if (authority->is_anchor)
            return;
    if (trust->authorities.count)
        tell(reviewer, "the trusted certificate", trust->authorities.items->certificate.subject,
             "is not self-signed, so no peer will be verified; add its root, or mark it with "
             "\"openssl x509 -addtrust anyExtendedKeyUsage -trustout\"",
             -1);
}

static void review_lists(const struct reviewer *reviewer, const struct trust *trust) {
    VECTOR_FOR_EACH (struct crl *const, list, &trust->lists) {
        if ((*list)->flaw)
            tell(reviewer, "no use can be made of the revocation list of", (*list)->issuer,
                 (*list)->flaw, -1);
        else if (reviewer->now >= (*list)->next_update)
            tell(reviewer, "the revocation list of", (*list)->issuer,
                 "admits nobody, being out of date since ", (*list)->next_update);
    }
}

/* An anchor is looked up in a list like any other certificate, which few operators expect. */
static void review_list_of_anchor(const struct reviewer *reviewer, const struct trust *trust,
                                  const struct x509 *anchor) {
    bool has_list = false;
    bool is_covered = false;
    VECTOR_FOR_EACH (struct crl *const, list, &trust->lists) {
        has_list |= !(*list)->flaw && name_equal((*list)->issuer, anchor->subject);
        is_covered |= crl_covers(*list, anchor, anchor);
    }
    if (has_list && !anchor->is_self_issued)
        tell(reviewer, "the trusted certificate", anchor->subject,
             "will admit nobody, since revocation is checked up to a root; trust its root in its "
             "place, and add the root's list",
             -1);
    else if (has_list && !is_covered)
        tell(reviewer, "the trusted certificate", anchor->subject,
             "will admit nobody, since none of its revocation lists covers it too; add one that "
             "is not limited to leaves or to a distribution point",
             -1);
}

void tls_context_review(const struct tls_context *context, uint64_t wall_time,
                        void (*warn)(void *user, const char *message), void *user) {
    struct reviewer reviewer = {(int64_t)(wall_time / SECOND), warn, user};
    for (size_t i = 0; i < context->profile_count; i++)
        if (context->profiles[i].credential)
            review_leaf(&reviewer, &context->profiles[i].credential->leaf);
    if (context->trust) {
        review_anchors(&reviewer, context->trust);
        review_lists(&reviewer, context->trust);
        VECTOR_FOR_EACH (const struct authority, authority, &context->trust->authorities)
            if (authority->is_anchor)
                review_list_of_anchor(&reviewer, context->trust, &authority->certificate);
    }
}

void tls_context_list_certificates(const struct tls_context *context,
                                   void (*visit)(void *user, struct text subject, int64_t end),
                                   void *user) {
    for (size_t i = 0; i < context->profile_count; i++) {
        const struct credential *credential = context->profiles[i].credential;
        if (!credential)
            continue;
        char storage[256];
        struct buffer subject = buffer_over(storage, sizeof storage);
        distinguished_name_write(credential->leaf.subject, &subject);
        visit(user, buffer_text(&subject), credential->leaf.not_after);
    }
}

bool tls_context_is_for(const struct tls_context *context, struct text host) {
    for (size_t i = 0; i < context->profile_count; i++) {
        const struct credential *credential = context->profiles[i].credential;
        if (credential && x509_match_host(&credential->leaf, host) == HOST_NOT_MATCHED)
            return false;
    }
    return true;
}
