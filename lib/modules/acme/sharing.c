/* A lease's notice has a line for each challenge: the name for TLS-ALPN-01, a space, the answer. */
#include "modules/acme/sharing.h"

#include "modules/fleet/exported.h"

#if HAS_MODULE_FLEET
#define SHORTEST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)
/* Another instance may well succeed, and the one that failed may be gone. */
#define LONGEST_REST (3600 * SECOND)

enum {
    NAME_SIZE = 300
};

/* The storage's path is left out, since it may differ from one instance to the next. */
static struct text name_in_fleet(const struct acme_spec *spec, char storage[NAME_SIZE]) {
    uint64_t hash = keyed_hash(spec->directory, 0);
    hash = keyed_hash(spec->profile, keyed_hash(spec->names, hash));
    struct buffer name = buffer_over(storage, NAME_SIZE);
    buffer_append(&name, spec->name);
    buffer_append_byte(&name, ':');
    buffer_append_hex_number(&name, hash);
    return buffer_text(&name);
}

static struct fleet_caller caller_of(const struct renewal *renewal, char storage[NAME_SIZE]) {
    return (struct fleet_caller){renewal->fleet, renewal->fetcher.interrupted,
                                 name_in_fleet(&renewal->spec, storage)};
}

static bool is_usable(const struct leaf *leaf) {
    return leaf->covers_all && leaf->not_after > wall_seconds();
}

static bool serve(struct renewal *renewal, struct text pem, const struct leaf *leaf) {
    if (!certificate_prefers(renewal->certificate, leaf))
        return tls_slot_check(renewal->arena.memory, &(struct tls_pem){pem, "(from the fleet)"},
                              &renewal->problem);
    if (!certificate_serve(renewal->certificate, pem, leaf, &renewal->problem))
        return false;
    renewal->certificate->backoff = (struct backoff){0};
    log_write(renewal->log, EDGE_LOG_INFO, "took the fleet's certificate for %s",
              renewal->spec.name.data);
    return true;
}

/* A certificate that can't be stored is still served, and is fetched again at the next check. */
static void store(struct renewal *renewal) {
    struct storage *storage = &renewal->storage;
    if (storage_open(storage, FOLDER_WRITING) &&
        storage_write(storage, renewal->spec.name, CERTIFICATE_ENDING, renewal->stored_pem))
        storage_remove(storage, renewal->spec.name, RETRY_ENDING);
    else
        log_write(renewal->log, EDGE_LOG_WARNING, "can't store the fleet's certificate for %s: %s",
                  renewal->spec.name.data, renewal->problem.message);
    storage_close(storage);
}

bool sharing_swap_certificate(struct renewal *renewal) {
    if (!renewal->fleet)
        return false;
    char name[NAME_SIZE];
    struct fleet_caller caller = caller_of(renewal, name);
    int64_t own_end = is_usable(&renewal->stored) ? renewal->stored.not_after : 0;
    struct text pem = fleet_swap_secret(&caller, own_end ? renewal->stored_pem : TEXT_NONE,
                                        (uint64_t)own_end, &renewal->arena);
    loop_update_time(renewal->loop);
    struct leaf leaf;
    if (!pem.data || !leaf_read(pem, renewal->spec.names, renewal->arena.memory, &leaf) ||
        !is_usable(&leaf) || leaf.not_after <= own_end || !serve(renewal, pem, &leaf))
        return false;
    renewal->stored_pem = pem;
    renewal->stored = leaf;
    store(renewal);
    return true;
}

/* Without the store every instance would order, so that is left until it can't be put off. */
static bool must_go_alone(const struct renewal *renewal) {
    const struct acme_certificate *certificate = renewal->certificate;
    const struct leaf *served = &certificate->served;
    return renewal->loop->now - certificate->cut_off_since >= renewal->spec.retry_interval &&
           (!served->covers_all ||
            served->not_after - wall_seconds() < (served->not_after - served->not_before) / 6);
}

bool sharing_take_turn(struct renewal *renewal) {
    if (!renewal->fleet)
        return true;
    char name[NAME_SIZE];
    struct fleet_caller caller = caller_of(renewal, name);
    struct acme_certificate *certificate = renewal->certificate;
    enum fleet_answer answer = fleet_take_lease(&caller);
    loop_update_time(renewal->loop);
    uint64_t now = renewal->loop->now;
    if (answer != FLEET_UNREACHABLE || !certificate->cut_off_since)
        certificate->cut_off_since = answer == FLEET_UNREACHABLE ? now : 0;
    if (answer == FLEET_GRANTED)
        return true;
    if (answer == FLEET_UNREACHABLE && must_go_alone(renewal)) {
        log_write(renewal->log, EDGE_LOG_WARNING,
                  "ordering a certificate for %s without the fleet, whose store can't be reached",
                  renewal->spec.name.data);
        return true;
    }
    if (!certificate->waiting_since)
        certificate->waiting_since = now;
    uint64_t pause = (now - certificate->waiting_since) / 8;
    certificate->next_check = now + MIN(MAX(pause, SHORTEST_PAUSE), LONGEST_PAUSE);
    return false;
}

void sharing_end_turn(struct renewal *renewal, bool has_failed) {
    if (!renewal->fleet)
        return;
    char name[NAME_SIZE];
    struct fleet_caller caller = caller_of(renewal, name);
    uint64_t until = renewal->certificate->backoff.until;
    uint64_t wait = until - MIN(until, renewal->loop->now);
    fleet_end_lease(&caller, has_failed && renewal->was_answered ? MIN(wait, LONGEST_REST) : 0);
}

void sharing_add_answer(struct renewal *renewal, struct text name, struct text answer) {
    if (renewal->fleet)
        buffer_format(&renewal->answers, "%.*s %.*s\n", TEXT_ARGUMENTS(name),
                      TEXT_ARGUMENTS(answer));
}

void sharing_post_answers(struct renewal *renewal) {
    char name[NAME_SIZE];
    struct fleet_caller caller = caller_of(renewal, name);
    if (renewal->answers.length)
        fleet_post_notice(&caller, buffer_text(&renewal->answers));
    loop_update_time(renewal->loop);
}

static bool is_own_name(const struct acme_spec *spec, struct text name) {
    for (struct text names = spec->names; names.length;)
        if (text_equal(text_split(&names, ' '), name))
            return true;
    return false;
}

static bool add_answers(const struct acme_spec *spec, struct text notice, struct problem *problem) {
    struct challenges *challenges = &spec->certificate->fleet_challenges;
    for (size_t count = 0; notice.length && count < MOST_ACME_NAMES; count++) {
        struct text answer = text_split(&notice, '\n');
        struct text name = text_split(&answer, ' ');
        if (!name.length && !challenges_add(challenges, answer))
            return problem_out_of_memory(problem);
        if (is_own_name(spec, name) &&
            !challenges_add_validation(challenges, name, answer, problem))
            return false;
    }
    return true;
}

void sharing_take_answers(const struct snapshot *snapshot, const struct log *log,
                          struct text notices) {
    VECTOR_FOR_EACH (struct acme_spec *const, each, &acme_specs_of(snapshot)->all) {
        char name[NAME_SIZE];
        struct acme_certificate *certificate = (*each)->certificate;
        struct text notice = fleet_find_notice(notices, name_in_fleet(*each, name));
        uint64_t hash = notice.length ? table_hash(notice, 0) | 1 : 0;
        struct problem problem;
        if (hash == certificate->fleet_notice_hash)
            continue;
        certificate->fleet_notice_hash = hash;
        challenges_clear(&certificate->fleet_challenges);
        if (!add_answers(*each, notice, &problem))
            log_write(log, EDGE_LOG_ERROR, "can't answer the fleet's challenges for %s: %s",
                      (*each)->name.data, problem.message);
    }
}
#else
bool sharing_swap_certificate(struct renewal *renewal) {
    (void)renewal;
    return false;
}

bool sharing_take_turn(struct renewal *renewal) {
    (void)renewal;
    return true;
}

void sharing_end_turn(struct renewal *renewal, bool has_failed) {
    (void)renewal, (void)has_failed;
}

void sharing_add_answer(struct renewal *renewal, struct text name, struct text answer) {
    (void)renewal, (void)name, (void)answer;
}

void sharing_post_answers(struct renewal *renewal) {
    (void)renewal;
}

void sharing_take_answers(const struct snapshot *snapshot, const struct log *log,
                          struct text notices) {
    (void)snapshot, (void)log, (void)notices;
}
#endif
