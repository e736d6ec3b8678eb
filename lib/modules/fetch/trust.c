/* The TLS contexts of fetches, which are made on another thread and kept for a while. */
#include "modules/fetch/fetch.h"

#include "io/blocking.h"

enum {
    MOST_UNUSED = 8,
    MOST_WAITING_JOBS = 4096
};
/* After this long the system's CAs are read again, so that an update of them takes effect. */
#define LIFETIME (3600 * SECOND)

static struct link *trusts_of(const struct host_fetch *fetch) {
    return fetch->work.worker->services.modules[MODULE_FETCH];
}

static struct tls_pem next_pem(struct text *rest, const char *name) {
    struct text text = text_split(rest, '\0');
    return text.length ? (struct tls_pem){text, name} : (struct tls_pem){0};
}

static void load(struct job *job) {
    struct fetch_trust *trust = CONTAINER_OF(job, struct fetch_trust, job);
    struct text pems = {trust->pems, trust->length};
    struct tls_client_options options = {
        .verify = true,
        .trust_advice = "give its root CA, or itself if self-signed, as `trusted`",
        .name_advice = "use the name that it has in `url`"};
    options.trusted = next_pem(&pems, "`trusted`");
    options.certificate = next_pem(&pems, "`certificate`");
    options.key = next_pem(&pems, "`key`");
    struct buffer system = {0};
    if (!options.trusted.name &&
        blocking_read_authorities(job->loop->memory, &system, &trust->problem))
        options.trusted = (struct tls_pem){buffer_text(&system), "the system's CAs"};
    if (options.trusted.name)
        trust->tls.context = tls_client_context_new(job->loop->memory, &options, &trust->problem);
    trust->tls.identity =
        keyed_hash(buffer_text(&system),
                   keyed_hash((struct text){trust->pems, trust->length}, job->loop->hash_secret));
    buffer_release(&system);
}

static void finish_loading(struct job *job) {
    struct fetch_trust *trust = CONTAINER_OF(job, struct fetch_trust, job);
    trust->is_loading = false;
    /* A failure isn't kept, since it may pass. */
    trust->expires = trust->tls.context ? job->loop->now + LIFETIME : 0;
    for (struct link *link; (link = list_pop(&trust->waiters));)
        loop_schedule(job->loop, &CONTAINER_OF(link, struct host_fetch, waiting)->task);
}

static void trust_free(struct fetch_trust *trust) {
    link_remove(&trust->link);
    tls_context_free((struct tls_context *)trust->tls.context);
    memory_wipe(trust->pems, trust->length);
    memory_free(trust->job.loop->memory, trust);
}

static struct fetch_trust *trust_new(struct host_fetch *fetch) {
    struct worker *worker = fetch->work.worker;
    struct fetch_trust *trust =
        memory_zalloc(worker->loop.memory, sizeof *trust + fetch->pems.length);
    if (!trust)
        return NULL;
    trust->job = (struct job){.loop = &worker->loop, .work = load, .finish = finish_loading};
    list_init(&trust->waiters);
    trust->expires = NEVER;
    trust->is_loading = true;
    trust->tls.resumes = true;
    trust->length = fetch->pems.length;
    memcpy(trust->pems, fetch->pems.data, trust->length);
    if (offload_submit(worker->services.file_threads, &worker->loop, &trust->job,
                       MOST_WAITING_JOBS))
        return trust;
    trust_free(trust);
    return NULL;
}

/* The list has the most recently used last. This also frees those that are no longer wanted. */
static struct fetch_trust *find(struct host_fetch *fetch) {
    struct link *trusts = trusts_of(fetch);
    struct fetch_trust *found = NULL;
    size_t unused = 0;
    for (struct link *link = trusts->previous, *earlier; link != trusts; link = earlier) {
        earlier = link->previous;
        struct fetch_trust *trust = CONTAINER_OF(link, struct fetch_trust, link);
        bool is_fresh = fetch->work.worker->loop.now < trust->expires;
        if (is_fresh && !found &&
            text_equal((struct text){trust->pems, trust->length}, fetch->pems))
            found = trust;
        else if (!trust->users && !trust->is_loading && (!is_fresh || ++unused > MOST_UNUSED))
            trust_free(trust);
    }
    return found;
}

bool fetch_acquire_trust(struct host_fetch *fetch) {
    struct fetch_trust *trust = find(fetch);
    if (!trust && !(trust = trust_new(fetch)))
        return false;
    link_remove(&trust->link);
    list_append(trusts_of(fetch), &trust->link);
    if (trust->is_loading)
        list_append(&trust->waiters, &fetch->waiting);
    trust->users++;
    fetch->trust = trust;
    return true;
}

void fetch_release_trust(struct host_fetch *fetch) {
    link_remove(&fetch->waiting);
    if (fetch->trust)
        fetch->trust->users--;
}

static void open_worker(void *trusts, void *server, struct services *services) {
    (void)server, (void)services;
    list_init(trusts);
}

static void close_worker(void *trusts) {
    for (struct link *link; (link = list_pop(trusts));)
        trust_free(CONTAINER_OF(link, struct fetch_trust, link));
}

const struct module fetch_module = {
    .worker_size = sizeof(struct link), .open_worker = open_worker, .close_worker = close_worker};
