/* Deciding whether a certificate is due, and when to look at it again. */
#include "acme/visit.h"

#include "http/date.h"
#include "io/system.h"
#include "metrics/registry.h"

/* For a reply's head and body, and the texts that are taken from it. */
#define REPLY_ROOM (2 * MIB)
#define LONGEST_NONCE KIB
/* RFC 9773, section 4.3. */
#define USUAL_INFO_INTERVAL (SECOND * 3600 * 6)
#define LONGEST_INFO_INTERVAL (SECOND * 3600 * 24)
/* Other certificates wait meanwhile, and this one does without the answer. */
#define INFO_TIME (30 * SECOND)

enum {
    MOST_DOUBLINGS = 5
};

static bool copy_servers(struct visit *visit) {
    const char *const *servers = visit->terms.resolver.servers;
    size_t count = string_list_length(servers);
    const char **copies = arena_array(&visit->arena, count + 1, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++)
        if (!(copies[i] = arena_copy(&visit->arena, text_of(servers[i])).data))
            return false;
    visit->terms.resolver.servers = servers ? copies : NULL;
    return copies != NULL;
}

static bool copy_terms(struct visit *visit) {
    struct acme_terms *terms = &visit->terms;
    struct text *const texts[] = {&terms->names,       &terms->name,        &terms->folder,
                                  &terms->directory,   &terms->email,       &terms->trusted,
                                  &terms->external_id, &terms->external_key};
    terms->identity = terms->file = terms->storage = TEXT_NONE;
    terms->origin = terms->resolver.origin = NULL;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = arena_copy(&visit->arena, texts[i]->data ? *texts[i] : TEXT(""));
        if (!texts[i]->data)
            return false;
    }
    return arena_wipe_on_release(&visit->arena, terms->external_key.data,
                                 terms->external_key.length) &&
           copy_servers(visit);
}

bool visit_begin(struct visit *visit, const struct visit_services *services,
                 const struct acme_terms *terms) {
    const struct memory *memory = services->loop->memory;
    *visit = (struct visit){
        .services = services,
        .terms = *terms,
        .certificate = certificate_retain(terms->certificate),
        .fetcher = {.loop = services->loop,
                    .resolver = &visit->terms.resolver,
                    .interrupted = services->interrupted,
                    .problem = &visit->problem},
        .nonce = buffer_growing(NULL, 0, memory, LONGEST_NONCE),
    };
    arena_init(&visit->arena, memory, SIZE_MAX);
    arena_init(&visit->directory.arena, memory, REPLY_ROOM);
    arena_init(&visit->order.arena, memory, REPLY_ROOM);
    arena_init(&visit->other.arena, memory, REPLY_ROOM);
    bool copied = copy_terms(visit);
    visit->storage = (struct storage){visit->certificate->storage, visit->terms.folder.data,
                                      &visit->problem, FOLDER_CLOSED};
    return copied;
}

void visit_end(struct visit *visit) {
    storage_close(&visit->storage);
    if (visit->fetcher.tls)
        tls_context_free(visit->fetcher.tls);
    buffer_release(&visit->nonce);
    arena_release(&visit->directory.arena);
    arena_release(&visit->order.arena);
    arena_release(&visit->other.arena);
    arena_release(&visit->arena);
    certificate_release(visit->certificate);
}

static bool check_stored(struct visit *visit, struct text pem, struct leaf *leaf) {
    const struct memory *memory = visit->arena.memory;
    if (!leaf_read(pem, visit->terms.names, memory, leaf))
        return problem_set(&visit->problem, "it has no certificate that can be read");
    if (certificate_prefers(visit->certificate, leaf))
        return certificate_serve(visit->certificate, pem, leaf, &visit->problem);
    return tls_slot_check(memory, &(struct tls_pem){pem, "(stored)"}, &visit->problem);
}

/* Another server, or a restored backup, may have changed it. */
static void read_stored(struct visit *visit) {
    struct storage *storage = &visit->storage;
    struct text pem = TEXT_NONE;
    struct leaf leaf = {0};
    bool is_sound =
        storage_open(storage, FOLDER_READING) &&
        storage_read(storage, visit->terms.name, CERTIFICATE_ENDING, &visit->arena, &pem) &&
        (!pem.data || check_stored(visit, pem, &leaf));
    storage_close(storage);
    if (is_sound) {
        visit->stored_pem = pem;
        visit->stored = leaf;
    } else {
        log_write(visit->services->log, EDGE_LOG_WARNING,
                  "the stored certificate for %s is of no use: %s", visit->terms.name.data,
                  visit->problem.message);
    }
}

/* In seconds since 1970. */
static int64_t own_renewal_time(const struct visit *visit) {
    const struct leaf *leaf = &visit->stored;
    int64_t margin = MIN((int64_t)(visit->terms.renew_before / SECOND),
                         (leaf->not_after - leaf->not_before) / 2);
    return leaf->covers_all ? leaf->not_after - margin : 0;
}

static bool fetch_renewal_info(struct visit *visit) {
    struct text base = visit->directory.reply.renewal_info;
    struct buffer url = client_buffer(visit);
    buffer_format(&url, "%.*s%s%s", TEXT_ARGUMENTS(base),
                  text_ends_with(base, TEXT("/")) ? "" : "/", visit->stored.renewal_id);
    bool fetched = client_get(visit, client_payload(&url), REPLY_RENEWAL_INFO, &visit->other);
    buffer_release(&url);
    return fetched;
}

/* Brings the renewal forward if the CA asks for that, and says how soon to ask again. */
static uint64_t consult_ca(struct visit *visit, int64_t *renewal) {
    const struct acme_reply *info = &visit->other.reply;
    visit->fetcher.deadline = visit->fetcher.loop->now + MIN(INFO_TIME, visit->terms.order_timeout);
    bool opened = client_open(visit);
    if (opened && !visit->directory.reply.renewal_info.data)
        return NEVER;
    if (opened && fetch_renewal_info(visit)) {
        /* A serial number is random, so this is a random moment that is the same each time. */
        uint64_t chance = table_hash(text_of(visit->stored.renewal_id), 0);
        uint64_t width = (uint64_t)(info->window_end - info->window_start);
        *renewal = MIN(*renewal, info->window_start + (int64_t)(chance % width));
    } else if (!atomic_load(visit->services->interrupted)) {
        log_write(visit->services->log, EDGE_LOG_INFO, "no renewal information for %s: %s",
                  visit->terms.name.data, visit->problem.message);
    }
    uint64_t asked = visit->retry_after ? visit->retry_after : USUAL_INFO_INTERVAL;
    return MAX(visit->terms.retry_interval, MIN(asked, LONGEST_INFO_INTERVAL));
}

/* How long the certificate can be left alone; zero if it is due. */
static uint64_t time_to_spare(struct visit *visit) {
    int64_t renewal = own_renewal_time(visit);
    uint64_t spare = visit->terms.check_interval;
    if (renewal > wall_seconds() && visit->stored.renewal_id[0]) {
        uint64_t until_asking = consult_ca(visit, &renewal);
        spare = MIN(spare, until_asking);
    }
    uint64_t now = system_wall_time(NULL);
    int64_t seconds_left = renewal - (int64_t)(now / SECOND);
    if (seconds_left <= 0)
        return 0;
    return (uint64_t)seconds_left > spare / SECOND + 1
               ? spare
               : MIN(spare, (uint64_t)seconds_left * SECOND - now % SECOND);
}

static void report(const struct visit *visit, bool obtained, uint64_t wait) {
    const struct log *log = visit->services->log;
    char storage[HTTP_DATE_LENGTH];
    struct buffer expiry = buffer_over(storage, sizeof storage);
    http_date_write(visit->certificate->served.not_after, &expiry);
    metrics_add(visit->services->metrics,
                obtained ? COUNTER_CERTIFICATES_OBTAINED : COUNTER_CERTIFICATES_FAILED, 1);
    if (obtained)
        log_write(log, EDGE_LOG_INFO, "obtained a certificate for %s, valid until %.*s",
                  visit->terms.name.data, TEXT_ARGUMENTS(buffer_text(&expiry)));
    else
        log_write(log, EDGE_LOG_ERROR,
                  "can't obtain a certificate for %s, trying again in %ju s: %s",
                  visit->terms.name.data, (uintmax_t)((wait + SECOND - 1) / SECOND),
                  visit->problem.message);
}

/* A success is followed by a wait too, in case the CA's certificates are due as soon as they come.
 */
static void attempt(struct visit *visit) {
    struct acme_certificate *certificate = visit->certificate;
    struct loop *loop = visit->services->loop;
    visit->fetcher.deadline = loop->now + visit->terms.order_timeout;
    visit->retry_after = 0;
    bool obtained =
        storage_open(&visit->storage, FOLDER_WRITING) && account_open(visit) && order_obtain(visit);
    if (!obtained && atomic_load(visit->services->interrupted))
        return;
    loop_update_time(loop);
    uint64_t wait = visit->terms.retry_interval << MIN(certificate->streak, MOST_DOUBLINGS);
    wait = obtained ? wait : MAX(wait, visit->retry_after);
    certificate->streak++;
    certificate->next_order = loop->now + wait;
    report(visit, obtained, wait);
    if (obtained)
        certificate->next_visit = 0;
    else
        certificate->next_visit =
            MIN(certificate->next_order, loop->now + visit->terms.check_interval);
}

void visit_run(struct visit *visit) {
    struct acme_certificate *certificate = visit->certificate;
    const struct loop *loop = visit->services->loop;
    read_stored(visit);
    uint64_t spare = time_to_spare(visit);
    if (spare) {
        certificate->streak = 0;
        certificate->next_visit = loop->now + spare;
    } else if (loop->now < certificate->next_order) {
        certificate->next_visit =
            MIN(certificate->next_order, loop->now + visit->terms.check_interval);
    } else {
        attempt(visit);
    }
}
