/* Holding a handshake while the files that its variables name are loaded. */
#include "modules/certificate_files/certificate_files.h"

#include "exchange/file_lookup.h"
#include "exchange/variables.h"
#include "io/blocking.h"
#include "io/error.h"
#include "loop/offload.h"
#include "proto/tls/hello.h"

#include <stdatomic.h>

#define INLINE_PREFIX TEXT("data:")
#define LARGEST_FILE MIB
enum {
    /* Fewer than static files may queue, so that a flood of handshakes leaves them room. */
    MOST_WAITING_LOADS = 512
};

struct load {
    struct job job;
    struct tls_waiter waiter;
    struct lease *lease; /* Keeps `files` alive. */
    struct certificate_files *files;
    struct task *handshake; /* NULL once it has ended. */
    bool is_done;

    struct tls_context *context;
    struct problem problem;
    size_t length;
    char paths[];
};

static void load_free(struct load *load) {
    const struct memory *memory = load->job.loop->memory;
    if (load->context)
        tls_context_free(load->context);
    block_release(&load->lease->block);
    memory_wipe(load->paths, load->length);
    memory_free(memory, load);
}

static bool read_pem(struct text path, struct buffer *contents, struct tls_pem *pem,
                     struct problem *problem) {
    if (text_starts_with(path, INLINE_PREFIX)) {
        *pem = (struct tls_pem){text_skip(path, INLINE_PREFIX.length), "data:"};
        return true;
    }
    /* Opening a pipe or a device could keep the thread for ever. */
    struct file_status status;
    int error = file_inspect(path.data, &status);
    error = error ? error : blocking_read_file(path.data, contents);
    *pem = (struct tls_pem){buffer_text(contents), path.data};
    return !error || problem_set(problem, "can't read \"%s\": %s", path.data, io_error(error).text);
}

static struct tls_pem *place_of(struct tls_server_options *options, size_t index) {
    if (index < 2)
        return index ? &options->key : &options->certificate;
    return index % 2 ? &options->other_keys[index / 2 - 1]
                     : &options->other_certificates[index / 2 - 1];
}

static void load_on_thread(struct job *job) {
    struct load *load = CONTAINER_OF(job, struct load, job);
    const struct certificate_files *files = load->files;
    struct tls_server_options options = files->policy;
    struct buffer contents[MOST_CERTIFICATE_FILES];
    struct text rest = {load->paths, load->length};
    size_t count = 0;
    bool is_read = true;
    for (; is_read && count < files->count; count++) {
        contents[count] = buffer_growing(NULL, 0, files->memory, LARGEST_FILE);
        is_read = read_pem(text_split(&rest, '\0'), &contents[count], place_of(&options, count),
                           &load->problem);
    }
    if (is_read)
        load->context = tls_server_context_new(files->memory, &options, &load->problem);
    while (count)
        compile_forget_file(&contents[--count]);
}

static void finish_loading(struct job *job) {
    struct load *load = CONTAINER_OF(job, struct load, job);
    load->is_done = true;
    if (load->context)
        certificate_cache_keep(load->files, (struct text){load->paths, load->length}, load->context,
                               job->loop->now);
    else if (load->handshake)
        log_write(&job->loop->log, EDGE_LOG_ERROR, "a handshake is refused: %s",
                  load->problem.message);
    /* The rest of the handshake costs a signature, so it queues with the other handshakes. */
    if (load->handshake)
        loop_schedule_heavy(job->loop, load->handshake);
    else
        load_free(load);
}

static void stop_waiting(struct tls_waiter *waiter) {
    struct load *load = CONTAINER_OF(waiter, struct load, waiter);
    load->handshake = NULL;
    atomic_store(&load->job.abandoned, true);
    if (load->is_done)
        load_free(load);
}

static struct load *begin_loading(struct certificate_files *files, struct text paths,
                                  const struct session *session, struct task *handshake) {
    struct loop *loop = session->services->loop;
    struct load *load = memory_zalloc(loop->memory, sizeof *load + paths.length);
    if (!load)
        return NULL;
    load->job = (struct job){.loop = loop, .work = load_on_thread, .finish = finish_loading};
    load->waiter.end = stop_waiting;
    load->lease = session->lease;
    block_retain(&load->lease->block);
    load->files = files;
    load->handshake = handshake;
    load->length = paths.length;
    memcpy(load->paths, paths.data, paths.length);
    if (offload_submit(session->services->file_threads, loop, &load->job, MOST_WAITING_LOADS))
        return load;
    load_free(load);
    return NULL;
}

/* A client's own text could be a key that it has chosen, so that counts as a file's name. */
static struct text expand(struct exchange *exchange, const struct template *name) {
    const struct template_part *first = name->parts.items;
    if (text_starts_with(name->source, INLINE_PREFIX) ||
        (first && first->slot && first->slot->map)) {
        struct text pem = template_expand(exchange, name, CONTEXT_PLAIN);
        if (text_starts_with(pem, INLINE_PREFIX))
            return text_contains(pem, '\0') ? TEXT_NONE : pem;
    }
    struct text path = exchange_expand_file_name(exchange, name);
    return text_starts_with(path, INLINE_PREFIX) ? TEXT_NONE : path;
}

/* Returns false if the handshake has to wait. */
static bool choose_for(struct exchange *exchange, struct certificate_files *files,
                       struct tls_session *tls) {
    struct composition list;
    composition_begin(&list, exchange, 0);
    for (size_t i = 0; i < files->count; i++) {
        struct text path = expand(exchange, files->names[i]);
        if (path.data)
            buffer_append(&list.text, path);
        else
            list.text.failed = true;
        buffer_append_byte(&list.text, '\0');
    }
    struct text paths = composition_end(&list);
    struct tls_context *known =
        paths.data ? certificate_cache_find(files, paths, exchange_loop(exchange)->now) : NULL;
    struct load *load = paths.data && !known
                            ? begin_loading(files, paths, &exchange->session, exchange->task)
                            : NULL;
    if (load) {
        tls_set_waiter(tls, &load->waiter);
        return false;
    }
    if (!known)
        exchange_log(exchange, EDGE_LOG_ERROR, "a handshake is refused: %s",
                     paths.data ? "too many certificates are waiting to be loaded"
                                : "its certificate or key would be outside their folder");
    tls_settle_hello(tls, known != NULL, known);
    if (known)
        tls_context_free(known);
    return true;
}

static struct certificate_files *files_of(const struct site *site) {
    const struct certificate_file_settings *settings =
        site->scope.module_settings[MODULE_CERTIFICATE_FILES];
    return settings->files;
}

/* Variables belong to an exchange, so one is made up that has the connection and no request. */
static bool choose(struct tls_session *tls, struct text name, const struct site *site,
                   const struct session *session, struct task *task) {
    struct exchange exchange;
    exchange_begin(&exchange, session, task, NULL, 0);
    exchange.session.tls = tls;
    exchange.site = site;
    exchange.scope = &site->scope;
    exchange.host = name;
    bool is_settled = true;
    if (tls_note_server_name(tls, name))
        is_settled = choose_for(&exchange, files_of(site), tls);
    else
        tls_settle_hello(tls, false, NULL);
    exchange_end(&exchange);
    return is_settled;
}

static bool take_load(struct tls_session *tls, const struct load *load) {
    if (!load->is_done)
        return false;
    tls_settle_hello(tls, load->context != NULL, load->context);
    return true;
}

bool certificate_files_choose(struct tls_session *tls, struct text hello,
                              const struct session *session, struct task *task) {
    const struct tls_waiter *waiter = tls_waiter_of(tls);
    if (tls_hello_is_settled(tls))
        return true;
    if (waiter && waiter->end == stop_waiting)
        return take_load(tls, CONTAINER_OF(waiter, struct load, waiter));
    struct hello parsed;
    if (!waiter && hello_parse(hello, &parsed)) {
        char lower[SERVER_NAME_LIMIT];
        struct text name = text_lower_into(parsed.server_name, lower, sizeof lower);
        const struct site *site =
            binding_find_site(session->binding, name, session->services->regex);
        site = site->tls ? site : session->binding->default_site;
        if (files_of(site))
            return choose(tls, name, site, session, task);
    }
    const struct certificate_chooser *chooser =
        session->lease->snapshot->modules[MODULE_CERTIFICATE_FILES];
    if (chooser->next)
        return chooser->next(tls, hello, session, task);
    tls_settle_hello(tls, true, NULL);
    return true;
}
