/* Attaching certificates to snapshots, and the thread that renews each when it is due. */

#include "io/backends.h"
#include "modules/acme/sharing.h"
#include "modules/fleet/exported.h"

#define LONGEST_PATH (4 * KIB)

struct acme {
    const struct module_context *context; /* NULL until the module has started. */
    struct buffer default_storage;        /* Marked as failed if there is none. */
    struct loop loop;
    bool has_loop;
    struct thread thread;
    bool is_started;
    struct fleet *fleet; /* NULL until some snapshot has had one. */
    struct fleet_listener listener;

    struct mutex lock;
    struct snapshot *snapshot; /* The committed snapshot. The thread reads it under the lock. */
    const struct acme_certificate *renewing;
    uint64_t renewing_digest;
    _Atomic bool interrupted;
    bool was_reloaded; /* Since the thread last looked. */
    bool is_paused;    /* A successor answers the challenges, and so has to do the ordering. */
    bool must_stop;
    bool must_check_all; /* The fleet's store may lack our certificates, or have new ones. */
};

/* The default storage depends on the user, so it is found here, before root is given up. */
static bool start(void *state, const struct module_context *context) {
    struct acme *acme = state;
    if (!mutex_init(&acme->lock))
        return false;
    acme->context = context;
    acme->default_storage = buffer_growing(NULL, 0, context->memory, LONGEST_PATH);
    if (!acme_write_default_storage(&acme->default_storage))
        acme->default_storage.failed = true;
    return true;
}

static void wake(struct acme *acme) {
    acme->loop.io->backend->wake(acme->loop.io);
}

/* Any attempt that is under way is abandoned. */
static void stop(void *state) {
    struct acme *acme = state;
    if (!acme->context)
        return;
#if HAS_MODULE_FLEET
    if (acme->fleet)
        fleet_listen(acme->fleet, NULL);
#endif
    if (acme->is_started) {
        mutex_lock(&acme->lock);
        acme->must_stop = true;
        acme->interrupted = true;
        mutex_unlock(&acme->lock);
        wake(acme);
        thread_join(&acme->thread);
    }
    if (acme->has_loop)
        loop_release(&acme->loop);
    snapshot_release(acme->snapshot);
    buffer_release(&acme->default_storage);
    mutex_destroy(&acme->lock);
}

/* Changed settings may fix a failure, so they are tried at once. */
static void start_afresh(struct acme_certificate *certificate, const struct acme_spec *spec) {
    certificate->spec_digest = spec->digest;
    certificate->backoff = (struct backoff){0};
    certificate->renewal_info.next_request = 0;
    /* Both times are in the past, but sites that lack a certificate go first. */
    certificate->next_check = certificate->served.covers_all ? 1 : 0;
}

/* The operator may have removed a stored wait, or repaired the network or the disk. */
static void review_waits(const struct snapshot *snapshot) {
    VECTOR_FOR_EACH (struct acme_spec *const, spec, &acme_specs_of(snapshot)->all) {
        struct acme_certificate *certificate = (*spec)->certificate;
        if (certificate->backoff.local_failures)
            certificate->backoff.until = 0;
        if (certificate->backoff.local_failures || certificate->backoff.stored_at_ms)
            certificate->next_check = 0;
    }
}

static void check_all(const struct snapshot *snapshot) {
    VECTOR_FOR_EACH (struct acme_spec *const, spec, &acme_specs_of(snapshot)->all)
        (*spec)->certificate->next_check = 0;
}

static const struct acme_spec *find_earliest(const struct snapshot *snapshot) {
    const struct acme_spec *earliest = NULL;
    for (size_t i = 0; i < acme_specs_of(snapshot)->all.count; i++) {
        const struct acme_spec *spec = acme_specs_of(snapshot)->all.items[i];
        struct acme_certificate *certificate = spec->certificate;
        if (certificate->spec_digest != spec->digest)
            start_afresh(certificate, spec);
        if (!earliest || certificate->next_check < earliest->certificate->next_check)
            earliest = spec;
    }
    return earliest;
}

/* The caller holds the lock, which is released while the renewal runs. */
static void renew(struct acme *acme, const struct acme_spec *spec) {
    struct renewal renewal;
    struct fetcher fetcher = {.loop = &acme->loop, .interrupted = &acme->interrupted};
    bool has_begun = renewal_begin(&renewal, acme->context, fetcher, spec);
#if HAS_MODULE_FLEET
    renewal.fleet = fleet_of(acme->snapshot);
#endif
    acme->renewing = spec->certificate;
    acme->renewing_digest = spec->digest;
    acme->interrupted = false;
    mutex_unlock(&acme->lock);
    if (has_begun)
        renewal_run(&renewal);
    else
        renewal.certificate->next_check = acme->loop.now + renewal.spec.retry_interval;
    renewal_end(&renewal);
    mutex_lock(&acme->lock);
    acme->renewing = NULL;
}

static void run(void *user) {
    struct acme *acme = user;
    mutex_lock(&acme->lock);
    while (!acme->must_stop) {
        if (acme->was_reloaded)
            review_waits(acme->snapshot);
        if (acme->must_check_all)
            check_all(acme->snapshot);
        acme->was_reloaded = acme->must_check_all = false;
        const struct acme_spec *spec = acme->is_paused ? NULL : find_earliest(acme->snapshot);
        uint64_t next = spec ? spec->certificate->next_check : NEVER;
        loop_update_time(&acme->loop);
        if (spec && next <= acme->loop.now) {
            renew(acme, spec);
            continue;
        }
        mutex_unlock(&acme->lock);
        loop_turn(&acme->loop, next);
        mutex_lock(&acme->lock);
    }
    mutex_unlock(&acme->lock);
}

/* This loop always uses libev, since the server's backend may be the host's single-thread loop. */
static bool open_loop(struct acme *acme, struct problem *problem) {
    if (acme->has_loop)
        return true;
    struct io *io = system_factory.create(system_factory.user, acme->context->memory);
    if (!io || !loop_init(&acme->loop, io, acme->context->memory))
        return problem_out_of_memory(problem);
    acme->has_loop = true;
    return true;
}

static struct acme_certificate *find_or_make(struct acme *acme, const struct snapshot *snapshot,
                                             const struct acme_spec *spec,
                                             struct problem *problem) {
    const struct snapshot *current = acme->snapshot;
    const struct acme_spec *known = current && acme_specs_of(current)->all.count
                                        ? table_find(&acme_specs_of(current)->by_file, spec->file)
                                        : NULL;
    if (known && text_equal(known->identity, spec->identity))
        return certificate_retain(known->certificate);
    struct text storage =
        spec->storage.length ? spec->storage : buffer_text(&acme->default_storage);
    if (spec->storage.length || !acme->default_storage.failed)
        return certificate_new(acme->context->memory, spec, storage,
                               acme_provided_folder(snapshot, storage, spec), problem);
    problem_set(problem, "this user has no home folder, so the ACME storage must be named");
    return NULL;
}

static bool attach(struct acme *acme, struct snapshot *snapshot, struct acme_spec *spec,
                   struct problem *problem) {
    spec->certificate =
        open_loop(acme, problem) ? find_or_make(acme, snapshot, spec, problem) : NULL;
    return spec->certificate &&
           (arena_on_release(&snapshot->arena, certificate_release, spec->certificate) ||
            problem_out_of_memory(problem));
}

static void read_expiry(void *certificate, uint64_t *values) {
    values[CERTIFICATE_EXPIRY] = atomic_load(&((struct acme_certificate *)certificate)->expiry);
}

/* Gives each site the certificate that is being served, a stored one, or a placeholder. */
static bool prepare(void *state, struct snapshot *snapshot, struct report *report) {
    struct acme *acme = state;
    for (size_t i = 0; i < acme_specs_of(snapshot)->all.count; i++) {
        struct acme_spec *spec = acme_specs_of(snapshot)->all.items[i];
        struct problem problem = {0};
        if (!attach(acme, snapshot, spec, &problem)) {
            report_error(report, problem_status(&problem), spec->origin, problem.message);
            return false;
        }
        if (!snapshot_add_series(snapshot, acme->context->metrics, SERIES_CERTIFICATE, spec->name,
                                 TEXT_NONE, (struct sampler){read_expiry, spec->certificate}))
            return false;
    }
    for (size_t i = 0; i < snapshot->sites.count; i++) {
        const struct site *site = snapshot->sites.items[i];
        const struct acme_settings *settings = site->scope.module_settings[MODULE_ACME];
        if (settings->spec)
            tls_context_use_slot(site->tls, settings->spec->certificate->slot);
    }
    return true;
}

static bool is_renewal_wanted(const struct acme *acme) {
    VECTOR_FOR_EACH (struct acme_spec *const, spec, &acme_specs_of(acme->snapshot)->all)
        if ((*spec)->certificate == acme->renewing && (*spec)->digest == acme->renewing_digest)
            return true;
    return false;
}

static void start_thread(struct acme *acme) {
    int error = thread_start(&acme->thread, run, acme);
    acme->is_started = !error;
    if (error)
        log_write(acme->context->log, EDGE_LOG_ERROR,
                  "no certificate can be obtained until a reload, for want of a thread: %s",
                  io_error(error).text);
}

#if HAS_MODULE_FLEET
static void take_notices(struct fleet_listener *listener, struct text notices) {
    struct acme *acme = CONTAINER_OF(listener, struct acme, listener);
    mutex_lock(&acme->lock);
    struct snapshot *snapshot = snapshot_retain(acme->snapshot);
    mutex_unlock(&acme->lock);
    sharing_take_answers(snapshot, acme->context->log, notices);
    snapshot_release(snapshot);
}

static void review_secrets(struct fleet_listener *listener) {
    struct acme *acme = CONTAINER_OF(listener, struct acme, listener);
    mutex_lock(&acme->lock);
    acme->must_check_all = true;
    mutex_unlock(&acme->lock);
    wake(acme);
}

static void listen_to_fleet(struct acme *acme, struct fleet *fleet) {
    if (!fleet || !acme->has_loop)
        return;
    if (!acme->fleet)
        acme->listener = (struct fleet_listener){take_notices, review_secrets};
    acme->fleet = fleet;
    fleet_listen(fleet, &acme->listener);
}
#endif

static void commit(void *state, struct snapshot *snapshot) {
    struct acme *acme = state;
    mutex_lock(&acme->lock);
    struct snapshot *old = acme->snapshot;
    acme->snapshot = snapshot_retain(snapshot);
    acme->was_reloaded = true;
    if (acme->renewing && !is_renewal_wanted(acme))
        acme->interrupted = true;
    mutex_unlock(&acme->lock);
    snapshot_release(old);
#if HAS_MODULE_FLEET
    listen_to_fleet(acme, fleet_of(snapshot));
#endif
    if (acme->is_started)
        wake(acme);
    else if (acme_specs_of(snapshot)->all.count)
        start_thread(acme);
}

static void give_way(void *state, bool gives_way) {
    struct acme *acme = state;
    mutex_lock(&acme->lock);
    acme->is_paused = gives_way;
    if (gives_way)
        acme->interrupted = true;
    mutex_unlock(&acme->lock);
    if (acme->is_started)
        wake(acme);
}

const struct module acme_module = {
    .serves_relays = true,
    .settings_size = sizeof(struct acme_settings),
    .snapshot_size = sizeof(struct acme_specs),
    .server_size = sizeof(struct acme),
    .compile = acme_compile,
    .finish = acme_finish,
    .hand_over = acme_hand_over,
    .start = start,
    .prepare = prepare,
    .commit = commit,
    .give_way = give_way,
    .stop = stop,
};
