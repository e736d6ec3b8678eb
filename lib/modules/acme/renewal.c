/* A renewal's steps: read the storage, make an attempt if one is due, and set the next check. */
#include "modules/acme/renewal.h"

#include "modules/acme/sharing.h"

/* This has room for a reply's head and body, and the texts that are copied from it. */
#define REPLY_ROOM (2 * MIB)
#define LONGEST_NONCE KIB
/* While it waits after a failure, an instance of a fleet looks this often for another's success. */
#define FLEET_CHECK_INTERVAL (10 * SECOND)

static bool copy_servers(struct renewal *renewal) {
    const char *const *servers = renewal->spec.resolver.servers;
    size_t count = string_list_length(servers);
    const char **copies = arena_array(&renewal->arena, count + 1, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        if (!(copies[i] = arena_copy(&renewal->arena, text_of(servers[i])).data))
            return false;
    renewal->spec.resolver.servers = servers ? copies : NULL;
    return copies != NULL;
}

static bool copy_spec(struct renewal *renewal) {
    struct acme_spec *spec = &renewal->spec;
    struct text *const texts[] = {&spec->names,       &spec->name,         &spec->folder,
                                  &spec->directory,   &spec->email,        &spec->trusted,
                                  &spec->external_id, &spec->external_key, &spec->profile,
                                  &spec->dns.server,  &spec->dns.key_name, &spec->dns.key,
                                  &spec->dns.program};
    spec->identity = spec->file = spec->storage = TEXT_NONE;
    spec->origin = spec->resolver.origin = NULL;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = arena_copy(&renewal->arena, texts[i]->data ? *texts[i] : TEXT(""));
        if (!texts[i]->data)
            return false;
    }
    return arena_wipe_on_release(&renewal->arena, spec->external_key.data,
                                 spec->external_key.length) &&
           arena_wipe_on_release(&renewal->arena, spec->dns.key.data, spec->dns.key.length) &&
           copy_servers(renewal);
}

bool renewal_begin(struct renewal *renewal, const struct module_context *context,
                   struct fetcher fetcher, const struct acme_spec *spec) {
    const struct memory *memory = context->memory;
    fetcher.resolver = &renewal->spec.resolver;
    fetcher.problem = &renewal->problem;
    *renewal = (struct renewal){
        .log = context->log,
        .metrics = context->metrics,
        .loop = fetcher.loop,
        .spec = *spec,
        .certificate = certificate_retain(spec->certificate),
        .fetcher = fetcher,
        .answers = buffer_growing(NULL, 0, memory, 2 * MOST_ANSWER_BYTES),
        .nonce = buffer_growing(NULL, 0, memory, LONGEST_NONCE),
        .payload = buffer_growing(NULL, 0, memory, LARGEST_REQUEST),
    };
    arena_init(&renewal->arena, memory, SIZE_MAX);
    arena_init(&renewal->directory.arena, memory, REPLY_ROOM);
    arena_init(&renewal->order.arena, memory, REPLY_ROOM);
    arena_init(&renewal->other.arena, memory, REPLY_ROOM);
    renewal->spec.dns.draft = spec->dns.call ? draft_retain(spec->dns.draft) : NULL;
    bool copied = copy_spec(renewal);
    renewal->storage =
        (struct storage){renewal->certificate->storage, renewal->spec.folder.data,
                         &renewal->problem, FOLDER_PROVIDED(renewal->certificate->folder)};
    return copied;
}

void renewal_end(struct renewal *renewal) {
    storage_close(&renewal->storage);
    if (renewal->fetcher.tls)
        tls_context_free(renewal->fetcher.tls);
    buffer_release(&renewal->answers);
    buffer_release(&renewal->nonce);
    buffer_release(&renewal->payload);
    arena_release(&renewal->directory.arena);
    arena_release(&renewal->order.arena);
    arena_release(&renewal->other.arena);
    arena_release(&renewal->arena);
    certificate_release(renewal->certificate);
    if (renewal->spec.dns.draft)
        draft_release(renewal->spec.dns.draft);
}

static bool check_stored(struct renewal *renewal, struct text pem, struct leaf *leaf) {
    const struct memory *memory = renewal->arena.memory;
    if (!leaf_read(pem, renewal->spec.names, memory, leaf))
        return problem_set(&renewal->problem, "it has no certificate that can be read");
    if (!certificate_prefers(renewal->certificate, leaf))
        return tls_slot_check(memory, &(struct tls_pem){pem, "(stored)"}, &renewal->problem);
    if (!certificate_serve(renewal->certificate, pem, leaf, &renewal->problem))
        return false;
    /* Someone else has stored a better certificate, so our own failures no longer matter. */
    renewal->certificate->backoff = (struct backoff){0};
    return true;
}

/* The file is read each time, since another server or a restored backup may have changed it. */
static void read_stored(struct renewal *renewal) {
    struct storage *storage = &renewal->storage;
    struct text pem = TEXT_NONE;
    struct leaf leaf = {0};
    bool is_sound =
        storage_open(storage, FOLDER_READING) &&
        storage_read(storage, renewal->spec.name, CERTIFICATE_ENDING, &renewal->arena, &pem) &&
        (!pem.data || check_stored(renewal, pem, &leaf));
    if (is_sound) {
        renewal->stored_pem = pem;
        renewal->stored = leaf;
    } else {
        log_write(renewal->log, EDGE_LOG_WARNING, "the stored certificate for %s is of no use: %s",
                  renewal->spec.name.data, renewal->problem.message);
    }
    backoff_load(renewal);
    storage_close(storage);
}

/* The storage is checked during a wait too, since another server may obtain the certificate. */
static uint64_t end_of_wait(const struct renewal *renewal) {
    uint64_t interval =
        MIN(renewal->spec.check_interval, renewal->fleet ? FLEET_CHECK_INTERVAL : NEVER);
    return MIN(renewal->certificate->backoff.until, renewal->loop->now + interval);
}

/* Returns whether a certificate was obtained. */
static bool attempt(struct renewal *renewal) {
    struct loop *loop = renewal->loop;
    renewal->fetcher.deadline =
        loop->now + renewal->spec.order_timeout +
        (renewal->spec.challenge == EDGE_ACME_DNS ? renewal->spec.dns_delay : 0);
    renewal->retry_after = 0;
    renewal->was_answered = false;
    bool obtained = storage_open(&renewal->storage, FOLDER_WRITING) && account_open(renewal) &&
                    order_obtain(renewal);
    if (!obtained && atomic_load(renewal->fetcher.interrupted))
        return false;
    loop_update_time(loop);
    metrics_add(renewal->metrics,
                obtained ? COUNTER_CERTIFICATES_OBTAINED : COUNTER_CERTIFICATES_FAILED, 1);
    if (obtained)
        backoff_succeed(renewal);
    else
        backoff_fail(renewal);
    /* The CA is asked for a new certificate's renewal window straight away. */
    renewal->certificate->next_check = obtained ? 0 : end_of_wait(renewal);
    return obtained;
}

static void read_stored_and_shared(struct renewal *renewal) {
    storage_close(&renewal->storage);
    read_stored(renewal);
    sharing_swap_certificate(renewal);
}

/* The lease's last holder may have finished just before we got it. Ours ends once all can read. */
static void attempt_in_turn(struct renewal *renewal) {
    int64_t known_end = renewal->stored.not_after;
    if (!sharing_take_turn(renewal))
        return;
    if (renewal->fleet)
        read_stored_and_shared(renewal);
    bool is_needed = renewal->stored.not_after <= known_end;
    bool obtained = is_needed && attempt(renewal);
    if (obtained && renewal->fleet)
        read_stored_and_shared(renewal);
    sharing_end_turn(renewal, is_needed && !obtained);
}

void renewal_run(struct renewal *renewal) {
    struct acme_certificate *certificate = renewal->certificate;
    const struct loop *loop = renewal->loop;
    read_stored_and_shared(renewal);
    uint64_t spare = time_until_renewal(renewal);
    if (spare) {
        certificate->backoff.successes = 0;
        certificate->waiting_since = certificate->cut_off_since = 0;
        certificate->next_check = loop->now + spare;
    } else if (loop->now < certificate->backoff.until) {
        certificate->next_check = end_of_wait(renewal);
    } else {
        attempt_in_turn(renewal);
    }
}
