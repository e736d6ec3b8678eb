/* Publishing key authorizations, and serving them (RFC 8555, section 8.3). */
#include "acme/challenges.h"

#include "exchange/respond.h"

#define PREFIX TEXT("/.well-known/acme-challenge/")
/* Over MOST_ACME_NAMES of the longest token. */
#define MOST_ANSWER_BYTES (64 * KIB)

bool challenges_init(struct challenges *challenges, const struct memory *memory) {
    challenges->answers = buffer_growing(NULL, 0, memory, MOST_ANSWER_BYTES);
    return mutex_init(&challenges->lock);
}

void challenges_release(struct challenges *challenges) {
    buffer_release(&challenges->answers);
    mutex_destroy(&challenges->lock);
}

bool challenges_add(struct challenges *challenges, struct text token, struct text thumbprint) {
    mutex_lock(&challenges->lock);
    buffer_format(&challenges->answers, "%.*s.%.*s\n", TEXT_ARGUMENTS(token),
                  TEXT_ARGUMENTS(thumbprint));
    bool added = !challenges->answers.failed;
    mutex_unlock(&challenges->lock);
    return added;
}

void challenges_clear(struct challenges *challenges) {
    mutex_lock(&challenges->lock);
    buffer_clear(&challenges->answers);
    mutex_unlock(&challenges->lock);
}

/* Empty for an unknown token, and absent when memory is out. */
static struct text copy_answer(struct challenges *challenges, struct text token,
                               struct arena *arena) {
    struct text answer = TEXT("");
    mutex_lock(&challenges->lock);
    for (struct text rest = buffer_text(&challenges->answers); rest.length && !answer.length;) {
        struct text line = text_split(&rest, '\n');
        if (text_equal(text_head(line, text_find(line, '.')), token))
            answer = arena_copy(arena, line);
    }
    mutex_unlock(&challenges->lock);
    return answer;
}

enum step challenges_answer(struct exchange *exchange) {
    struct challenges *challenges = exchange->arrival.lease->snapshot->challenges;
    if (!challenges || exchange->arrival.tls || !text_starts_with(exchange->path.text, PREFIX) ||
        (exchange->request.method != METHOD_GET && exchange->request.method != METHOD_HEAD))
        return STEP_NEXT;
    struct text token = text_skip(exchange->path.text, PREFIX.length);
    struct text answer = copy_answer(challenges, token, &exchange->arena);
    if (!answer.data)
        return respond_error(exchange, 503);
    return answer.length
               ? respond_with(exchange, 200, TEXT("application/octet-stream"), slice_borrow(answer))
               : STEP_NEXT;
}
