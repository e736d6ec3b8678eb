/* Checking a password: from the cache, or on the verifier threads and within their limits. */
#include "guards/guarding.h"

#include "edge_features.h"
#include "proto/tls/digest.h"

#if FEATURE_BCRYPT
#include <crypt.h>
#endif

/* A browser sends its password with every request, and pays for one check in this time. */
#define CACHE_LIFETIME (300 * SECOND)
/* Enough for people behind one address, and too few to guess with. */
#define CHECKS_PER_CLIENT ((struct pace){.interval = SECOND / 5, .burst = 10})
/* At a usual cost, the last of these waits about ten seconds. */
enum {
    MOST_WAITING = 128
};

/* A worker's requests with the same credentials share one, as those of a page would. */
struct password_check {
    struct job job;
    struct link link; /* Among the worker's. */
    struct link waiters;
    struct guard_store *store;
    uint64_t key;  /* In the cache; zero in a build that has no digest to make it with. */
    bool is_known; /* If not, the hash is a stand-in's and a match means nothing. */
    bool matched;
    struct text hash; /* Both are in `texts`, each with a NUL after it. */
    struct text password;
    size_t size;
    char texts[];
};

static bool equal_in_constant_time(struct text a, struct text b) {
    volatile unsigned difference = a.length != b.length;
    for (size_t i = 0; i < MIN(a.length, b.length); i++)
        difference |= (unsigned char)(a.data[i] ^ b.data[i]);
    return difference == 0;
}

static void run_bcrypt(struct job *job) {
#if FEATURE_BCRYPT
    struct password_check *check = CONTAINER_OF(job, struct password_check, job);
    struct crypt_data scratch = {0};
    thread_lower_priority();
    const char *made = crypt_rn(check->password.data, check->hash.data, &scratch, sizeof scratch);
    check->matched = made && equal_in_constant_time(text_of(made), check->hash);
    memory_wipe(&scratch, sizeof scratch);
#else
    (void)job;
#endif
}

static void check_free(struct password_check *check, const struct memory *memory) {
    memory_wipe(check, check->size);
    memory_free(memory, check);
}

static void finish_check(struct job *job) {
    struct password_check *check = CONTAINER_OF(job, struct password_check, job);
    bool good = check->matched && check->is_known;
    if (good && check->key)
        tally_mark(check->store->good_passwords, check->key, job->loop->now, CACHE_LIFETIME);
    for (struct link *link; (link = list_pop(&check->waiters));) {
        struct guarding *guarding = CONTAINER_OF(link, struct guarding, waiter);
        guarding->check = NULL;
        guarding->visit.password_verdict = good && guarding->claimed ? VERDICT_APPROVED : 401;
        loop_schedule(job->loop, guarding->exchange->task);
    }
    link_remove(&check->link);
    check_free(check, job->loop->memory);
}

static struct password_check *check_new(struct guarding *guarding, uint64_t key, struct text hash,
                                        struct text password) {
    size_t size = sizeof(struct password_check) + hash.length + password.length + 2;
    struct password_check *check = memory_zalloc(exchange_loop(guarding->exchange)->memory, size);
    if (!check)
        return NULL;
    check->job.work = run_bcrypt;
    check->job.finish = finish_check;
    list_init(&check->waiters);
    check->store = guarding_store(guarding);
    check->key = key;
    check->is_known = guarding->claimed != NULL;
    check->hash = (struct text){check->texts, hash.length};
    check->password = (struct text){check->texts + hash.length + 1, password.length};
    check->size = size;
    struct buffer texts = buffer_over(check->texts, size - sizeof *check);
    buffer_append(&texts, hash);
    buffer_append_byte(&texts, '\0');
    buffer_append(&texts, password);
    return check;
}

static int wait_for(struct guarding *guarding, struct password_check *check) {
    guarding->check = check;
    list_append(&check->waiters, &guarding->waiter);
    return VERDICT_WAIT;
}

static int start_check(struct guarding *guarding, uint64_t key, struct text hash,
                       struct text password) {
    struct services *services = guarding->exchange->arrival.services;
    struct guard_store *store = services->guards;
    uint64_t client =
        tally_key(store->password_turns, address_ip_bytes(&guarding->exchange->client));
    uint64_t wait;
    if (!tally_take_turn(store->password_turns, client, CHECKS_PER_CLIENT, services->loop->now,
                         &wait)) {
        counter_add(&services->loop->counters, COUNTER_REFUSED_PASSWORD_RATE, 1);
        return guarding_put_off(guarding, 429, SECOND);
    }
    struct password_check *check = check_new(guarding, key, hash, password);
    if (check && offload_submit(store->verifiers, services->loop, &check->job, MOST_WAITING)) {
        list_append(&services->password_checks, &check->link);
        return wait_for(guarding, check);
    }
    if (check)
        check_free(check, services->loop->memory);
    counter_add(&services->loop->counters, COUNTER_REFUSED_PASSWORD_QUEUE, 1);
    return guarding_put_off(guarding, 503, SECOND);
}

/*
 * The client is a part of it, since the cache answers past the limit on checks: others could
 * otherwise guess a signed-in user's password at full speed.
 */
static uint64_t cache_key(const struct guarding *guarding, struct text hash, struct text name,
                          struct text password) {
    const struct guard_store *store = guarding_store(guarding);
    struct text secret = {store->secrets.key, sizeof store->secrets.key};
    struct text parts[] = {hash, name, password, address_ip_bytes(&guarding->exchange->client)};
    char digest[SHA256_SIZE];
    return digest_keyed(secret, parts, COUNT_OF(parts), digest)
               ? tally_key(store->good_passwords, (struct text){digest, sizeof digest})
               : 0;
}

static struct password_check *find_check(struct services *services, uint64_t key) {
    LIST_FOR_EACH (link, &services->password_checks) {
        struct password_check *check = CONTAINER_OF(link, struct password_check, link);
        if (check->key == key && !list_is_empty(&check->waiters))
            return check;
    }
    return NULL;
}

static bool matches_sha1(struct text hash, struct text password) {
    char digest[SHA1_SIZE];
    return digest_sha1(password, digest) &&
           equal_in_constant_time((struct text){digest, sizeof digest}, hash);
}

int passwords_verify(struct guarding *guarding, const struct user *entry, struct text name,
                     struct text password) {
    if (!entry->is_bcrypt)
        return matches_sha1(entry->hash, password) && guarding->claimed ? VERDICT_APPROVED : 401;
    struct services *services = guarding->exchange->arrival.services;
    uint64_t key = cache_key(guarding, entry->hash, name, password);
    if (key && tally_is_marked(services->guards->good_passwords, key, services->loop->now))
        return guarding->claimed ? VERDICT_APPROVED : 401;
    struct password_check *check = key ? find_check(services, key) : NULL;
    return check ? wait_for(guarding, check) : start_check(guarding, key, entry->hash, password);
}

void passwords_release(struct guarding *guarding) {
    link_remove(&guarding->waiter);
    if (guarding->check && list_is_empty(&guarding->check->waiters))
        atomic_store(&guarding->check->job.abandoned, true);
    guarding->check = NULL;
}
