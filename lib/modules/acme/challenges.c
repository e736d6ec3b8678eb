/* Publishing key authorizations, and serving them (RFC 8555, section 8.3). */
#include "modules/acme/certificate.h"

#include "exchange/respond.h"

#define PREFIX TEXT("/.well-known/acme-challenge/")

bool challenges_init(struct challenges *challenges, const struct memory *memory) {
    challenges->answers = buffer_growing(NULL, 0, memory, MOST_ANSWER_BYTES);
    return mutex_init(&challenges->lock);
}

void challenges_release(struct challenges *challenges) {
    challenges_clear(challenges);
    buffer_release(&challenges->answers);
    mutex_destroy(&challenges->lock);
}

static struct text token_of(struct text answer) {
    return text_head(answer, text_find(answer, '.'));
}

/* Returns an empty text for an unknown token. The caller holds the lock. */
static struct text find_answer(const struct challenges *challenges, struct text token) {
    for (struct text rest = buffer_text(&challenges->answers); rest.length;) {
        struct text line = text_split(&rest, '\n');
        if (text_equal(token_of(line), token))
            return line;
    }
    return TEXT("");
}

bool challenges_add(struct challenges *challenges, struct text answer) {
    mutex_lock(&challenges->lock);
    if (!find_answer(challenges, token_of(answer)).length &&
        buffer_reserve(&challenges->answers, answer.length + 1)) {
        buffer_append(&challenges->answers, answer);
        buffer_append_byte(&challenges->answers, '\n');
    }
    bool added = !challenges->answers.failed;
    challenges->answers.failed = false;
    challenges->has_answers = true;
    mutex_unlock(&challenges->lock);
    return added;
}

void challenges_clear(struct challenges *challenges) {
    mutex_lock(&challenges->lock);
    buffer_clear(&challenges->answers);
    challenges->has_answers = false;
    struct validation *next = challenges->validations;
    challenges->validations = NULL;
    mutex_unlock(&challenges->lock);
    for (struct validation *validation; (validation = next);) {
        next = validation->next;
        tls_context_free(validation->context);
        memory_free(challenges->answers.memory, validation);
    }
}

/* Returns an empty text for an unknown token, and an absent text when memory is out. */
static struct text copy_answer(const struct snapshot *snapshot, struct text token,
                               struct arena *arena) {
    const struct acme_specs *specs = acme_specs_of(snapshot);
    struct text answer = TEXT("");
    for (size_t i = 0; i < 2 * (size_t)specs->all.count && answer.data && !answer.length; i++) {
        struct acme_certificate *certificate = specs->all.items[i / 2]->certificate;
        struct challenges *challenges =
            certificate ? certificate_challenges(certificate, i % 2) : NULL;
        if (!challenges || !challenges->has_answers)
            continue;
        mutex_lock(&challenges->lock);
        answer = find_answer(challenges, token);
        answer = answer.length ? arena_copy(arena, answer) : answer;
        mutex_unlock(&challenges->lock);
    }
    return answer;
}

enum step challenges_answer(struct exchange *exchange, const void *data) {
    (void)data;
    const struct snapshot *snapshot = exchange->session.lease->snapshot;
    if (exchange->session.tls || !text_starts_with(exchange->path.text, PREFIX) ||
        (exchange->request.method != METHOD_GET && exchange->request.method != METHOD_HEAD))
        return STEP_NEXT;
    struct text token = text_skip(exchange->path.text, PREFIX.length);
    struct text answer = copy_answer(snapshot, token, &exchange->arena);
    if (!answer.data)
        return respond_error(exchange, 503);
    return answer.length
               ? respond_with(exchange, 200, TEXT("application/octet-stream"), slice_borrow(answer))
               : STEP_NEXT;
}
