/* A renewal's steps: read the storage, make an attempt if one is due, and set the next check. */
#include "modules/acme/renewal.h"

/* This has room for a reply's head and body, and the texts that are copied from it. */
#define REPLY_ROOM (2 * MIB)
#define LONGEST_NONCE KIB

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
    return MIN(renewal->certificate->backoff.until,
               renewal->loop->now + renewal->spec.check_interval);
}

static void attempt(struct renewal *renewal) {
    struct loop *loop = renewal->loop;
    renewal->fetcher.deadline =
        loop->now + renewal->spec.order_timeout +
        (renewal->spec.challenge == EDGE_ACME_DNS ? renewal->spec.dns_delay : 0);
    renewal->retry_after = 0;
    renewal->was_answered = false;
    bool obtained = storage_open(&renewal->storage, FOLDER_WRITING) && account_open(renewal) &&
                    order_obtain(renewal);
    if (!obtained && atomic_load(renewal->fetcher.interrupted))
        return;
    loop_update_time(loop);
    metrics_add(renewal->metrics,
                obtained ? COUNTER_CERTIFICATES_OBTAINED : COUNTER_CERTIFICATES_FAILED, 1);
    if (obtained)
        backoff_succeed(renewal);
    else
        backoff_fail(renewal);
    /* The CA is asked for a new certificate's renewal window straight away. */
    renewal->certificate->next_check = obtained ? 0 : end_of_wait(renewal);
}

void renewal_run(struct renewal *renewal) {
    struct acme_certificate *certificate = renewal->certificate;
    const struct loop *loop = renewal->loop;
    read_stored(renewal);
    uint64_t spare = time_until_renewal(renewal);
    if (spare) {
        certificate->backoff.successes = 0;
        certificate->next_check = loop->now + spare;
    } else if (loop->now < certificate->backoff.until) {
        certificate->next_check = end_of_wait(renewal);
    } else {
        attempt(renewal);
    }
}
