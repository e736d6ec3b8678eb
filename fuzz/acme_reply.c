/* A CA's reply, read as each kind: its Location, nonce and Retry-After, and then its body. */
#include "fuzz.h"

#include "modules/acme/leaf.h"
#include "modules/acme/reply.h"

/* These go into a request's head, a JSON string or a path as they are. */
static void insist_on_visible(struct text text) {
    for (size_t i = 0; i < text.length; i++)
        INSIST(text.data[i] > ' ' && text.data[i] < 0x7f);
}

static void try_kind(enum reply_kind kind, const struct reply_source *source) {
    struct arena arena;
    struct acme_reply reply;
    struct problem problem;
    arena_init(&arena, &memory_system, MIB);
    INSIST(!reply_parse(kind, source, &arena, &reply, &problem) || source->response->status < 400);
    struct text used[] = {reply.nonce,     reply.location,     reply.new_nonce, reply.new_account,
                          reply.new_order, reply.renewal_info, reply.finalize,  reply.certificate,
                          reply.challenge, reply.token};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        insist_on_visible(used[i]);
    VECTOR_FOR_EACH (const struct text, url, &reply.authorizations)
        insist_on_visible(*url);
    INSIST(!text_contains(reply.token, '/') && reply.retry_after >= 0);
    arena_release(&arena);
}

void fuzz(struct text input) {
    static const char *const names[] = {"Location", "Replay-Nonce", "Retry-After"};
    struct field items[COUNT_OF(names)];
    struct response response = {input.length % 4 ? 200 : 429,
                                .fields = {items, COUNT_OF(items), COUNT_OF(items)}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        items[i] =
            (struct field){text_of(names[i]), take_part(&input), field_identify(text_of(names[i]))};
    for (enum reply_kind kind = REPLY_PLAIN; kind <= REPLY_RENEWAL_INFO; kind++)
        try_kind(kind,
                 &(struct reply_source){.response = &response, .body = input, .now = 1700000000});
    struct leaf leaf;
    if (leaf_read(input, TEXT("a.test b.test"), &memory_system, &leaf))
        INSIST(leaf.covered <= 2);
}
