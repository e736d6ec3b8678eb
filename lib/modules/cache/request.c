/* A request's state, and what kind of request it is to the cache. */
#include "modules/cache/request.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "modules/cache/fill.h"
#include "modules/cache/store/disk.h"

#include <stdatomic.h>

/* A POST's body is part of its key, and so is held in memory with each entry. */
#define LARGEST_POSTED_BODY (32 * KIB)

static void release(void *state) {
    struct cache_request *self = state;
    if (self->invalidates)
        invalidate(self, NULL);
    lookup_stop_waiting(self);
    store_job_end(self);
    reader_close(&self->reader);
    /* A host's last callback may read variables after what these point into has gone. */
    if (!self->was_passed || self->slicer)
        self->exchange->upstream = NULL;
    if (self->fill || self->slicer)
        self->exchange->outcome.attempts.count = 0;
    fill_leave(self);
    slice_end(self);
    object_release(self->object);
}

struct cache_request *cache_request_new(struct exchange *exchange) {
    struct cache_request *self = exchange_new_state(exchange, MODULE_CACHE, sizeof *self, release);
    if (!self)
        return NULL;
    self->exchange = exchange;
    waiter_init(&self->waiter, exchange_loop(exchange), exchange->task);
    reader_init(&self->reader, exchange);
    return self;
}

static void free_job(struct store_job *self) {
    if (self->reads)
        (void)store_finish_reading(self->store, &self->file, self->object,
                                   entry_file_is_bad(self->error), NULL, NULL);
    const struct memory *memory = self->job.loop->memory;
    object_release(self->object);
    block_release(&self->lease->block);
    memory_free(memory, self);
}

static void work(struct job *job) {
    struct store_job *self = CONTAINER_OF(job, struct store_job, job);
    if (self->reads)
        self->error = entry_file_read(self->store, &self->file, false, &self->object);
    else
        disk_flush(self->store);
}

static void finish(struct job *job) {
    struct store_job *self = CONTAINER_OF(job, struct store_job, job);
    self->is_done = true;
    if (self->request)
        loop_schedule(job->loop, self->request->exchange->task);
    else
        free_job(self);
}

bool store_job_begin(struct cache_request *self, const struct entry_file *file) {
    const struct session *session = &self->exchange->session;
    struct loop *loop = session->services->loop;
    struct store_job *job = memory_alloc(loop->memory, sizeof *job);
    if (!job)
        return false;
    *job = (struct store_job){{.work = work, .finish = finish},
                              self,
                              self->store,
                              session->lease,
                              .reads = file != NULL,
                              .error = -ECANCELED};
    if (file)
        job->file = *file;
    /* Each request has one job at most, which bounds the threads' queue. */
    if (!offload_submit(session->services->file_threads, loop, &job->job, SIZE_MAX)) {
        memory_free(loop->memory, job);
        return false;
    }
    block_retain(&session->lease->block);
    self->job = job;
    return true;
}

void store_job_end(struct cache_request *self) {
    struct store_job *job = self->job;
    if (!job)
        return;
    self->job = NULL;
    job->request = NULL;
    atomic_store(&job->job.abandoned, true);
    if (job->is_done)
        free_job(job);
}

const struct caching *caching_of(const struct exchange *exchange,
                                 const struct cached_location *location) {
    const struct cache_settings *settings = exchange_module_settings(exchange, MODULE_CACHE);
    return settings->of[location->kind];
}

int choose_cache(struct exchange *exchange, const struct caching *caching,
                 const struct declared_cache **cache) {
    *cache = caching->cache;
    if (!caching->cache_name)
        return 0;
    struct text name = template_expand(exchange, caching->cache_name, CONTEXT_PLAIN);
    if (!name.data)
        return 500;
    const struct declared_caches *caches = exchange->session.lease->snapshot->modules[MODULE_CACHE];
    *cache = table_find(&caches->by_name, name);
    if (*cache || !name.length || text_equal(name, TEXT("off")))
        return 0;
    exchange_log(exchange, EDGE_LOG_ERROR, "there is no cache \"%.*s\"", TEXT_ARGUMENTS(name));
    return 500;
}

const struct template *condition_holding(struct exchange *exchange, const struct conditions *list,
                                         bool in_doubt) {
    VECTOR_FOR_EACH (const struct template *const, condition, list) {
        struct text value = template_expand(exchange, *condition, CONTEXT_PLAIN);
        if (value.data ? text_is_true(value) : in_doubt)
            return *condition;
    }
    return NULL;
}

/* Some clients offer h2c with every request, and no gateway passes that on. */
bool request_is_upgrade(const struct exchange *exchange) {
    const struct request *request = &exchange->request;
    return request->method == METHOD_CONNECT ||
           (request->upgrade.length && !text_equal_caseless(request->upgrade, TEXT("h2c")));
}

const char *request_find_obstacle(const struct exchange *exchange) {
    if (exchange->request.method != METHOD_POST && exchange_body_length(exchange))
        return "it has a body";
    if (exchange_body_length(exchange) > LARGEST_POSTED_BODY)
        return "its body is too large to be part of a key, or states no length";
    /* Only the origin can answer these (RFC 9111, 4.3.2). */
    VECTOR_FOR_EACH (const struct field, field, &exchange->request.fields)
        if (field->id == FIELD_IF_MATCH || field->id == FIELD_IF_UNMODIFIED_SINCE)
            return "it has If-Match or If-Unmodified-Since";
    return NULL;
}

enum step cache_pass(struct cache_request *self, enum cache_status status, const char *why) {
    self->report = (struct cache_report){status, .forwarded = why};
    self->was_passed = true;
    return STEP_NEXT;
}

struct text_body {
    struct body body;
    struct text text;
    struct body *rest;
};

static enum body_status pull_text(struct body *body, struct demand demand, struct slice *slice) {
    struct text_body *self = CONTAINER_OF(body, struct text_body, body);
    if (!self->text.length && self->rest)
        return body_pull(self->rest, demand, slice);
    *slice = slice_borrow(text_head(self->text, demand.limit));
    self->text = text_skip(self->text, slice->length);
    return self->text.length || self->rest ? BODY_MORE : BODY_LAST;
}

struct body *text_body_new(struct arena *arena, struct text text, struct body *rest) {
    struct text_body *self = ARENA_NEW(arena, struct text_body);
    if (self)
        *self = (struct text_body){{.pull = pull_text}, text, rest};
    return self ? &self->body : NULL;
}

/* The handler may yet have to read what the cache has taken of the body. */
static bool put_back(struct exchange *exchange, struct text taken, bool is_all) {
    struct body *again =
        taken.data ? text_body_new(&exchange->arena, taken, is_all ? NULL : exchange->request_body)
                   : NULL;
    if (again)
        exchange->request_body = again;
    exchange->request_bytes = 0;
    return again != NULL;
}

static enum step refuse_body(struct exchange *exchange) {
    return respond_error(exchange, exchange->request_failure ? exchange->request_failure : 400);
}

static enum step collect_body(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    size_t length = (size_t)exchange_body_length(exchange);
    for (enum body_status status = BODY_MORE; status != BODY_LAST;) {
        struct slice slice;
        status = exchange_pull_request(exchange, LARGEST_POSTED_BODY, &slice);
        bool fits = status != BODY_FAILED && slice.length <= length - self->posted.length;
        if (fits && slice.length) {
            memcpy((char *)self->posted.data + self->posted.length, slice.data, slice.length);
            self->posted.length += slice.length;
        }
        slice_release(&slice);
        if (!fits)
            return refuse_body(exchange);
        if (status == BODY_WAIT)
            return STEP_WAIT;
    }
    return put_back(exchange, self->posted, true) ? lookup_begin(self)
                                                  : respond_error(exchange, 503);
}

static enum step begin_post(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    self->posted.data = arena_alloc(&exchange->arena, (size_t)exchange_body_length(exchange) + 1);
    self->resume = collect_body;
    return self->posted.data ? collect_body(self) : respond_error(exchange, 503);
}

static enum step pass_other_method(struct cache_request *self) {
    struct text method = self->exchange->request.method_name;
    if (!self->store)
        return STEP_NEXT;
    if (!text_equal(method, TEXT("OPTIONS")) && !text_equal(method, TEXT("TRACE"))) {
        self->query.key = key_for_target(self, TEXT_NONE);
        self->invalidates = self->query.key.data != NULL;
    }
    return cache_pass(self, STATUS_NONE, "method");
}

static enum step dispatch(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    const edge_caching_options *options = self->caching->options;
    enum method method = exchange->request.method;
    bool is_slice = self->slice_range.data != NULL;
    if (self->store && !exchange->parent &&
        condition_holding(exchange, &self->caching->purge, false))
        return purge_begin(self);
    if (method == METHOD_OTHER ||
        (method == METHOD_POST && (options->post != EDGE_ON || !self->store)))
        return pass_other_method(self);
    if (request_find_obstacle(exchange))
        return self->store ? cache_pass(self, STATUS_BYPASS, "bypass") : STEP_NEXT;
    if (method == METHOD_POST)
        return begin_post(self);
    if (options->slice_bytes > 0 && !is_slice && !exchange->parent && !self->location->serves_files)
        return slice_begin(self);
    return self->store ? lookup_begin(self) : cache_pass(self, STATUS_NONE, NULL);
}

/* On HTTP/2 and HTTP/3, a request with no body may end in a frame after its head. */
static enum step await_end(struct cache_request *self) {
    struct exchange *exchange = self->exchange;
    struct slice slice;
    enum body_status status = exchange_pull_request(exchange, 1, &slice);
    if (status == BODY_WAIT || status == BODY_FAILED) {
        slice_release(&slice);
        return status == BODY_WAIT ? STEP_WAIT : refuse_body(exchange);
    }
    struct text taken = slice.length ? arena_copy(&exchange->arena, slice_text(&slice)) : TEXT("");
    if (!slice.length)
        exchange->request.body_length = 0;
    slice_release(&slice);
    return put_back(exchange, taken, status == BODY_LAST) ? dispatch(self)
                                                          : respond_error(exchange, 503);
}

static bool may_have_no_body(const struct exchange *exchange) {
    const struct request *request = &exchange->request;
    return exchange_body_length(exchange) == LENGTH_UNKNOWN && request->version >= HTTP_2 &&
           (request->method == METHOD_GET || request->method == METHOD_HEAD) &&
           !exchange->request_bytes;
}

static enum step begin(struct exchange *exchange, const struct cached_location *location) {
    if (request_is_upgrade(exchange))
        return STEP_NEXT;
    const struct caching *caching = caching_of(exchange, location);
    const struct declared_cache *cache;
    int status = choose_cache(exchange, caching, &cache);
    /* A slice's subrequest comes with its state. */
    struct cache_request *self = exchange->parent ? exchange_state(exchange, MODULE_CACHE) : NULL;
    if (!self || self->scope)
        self = cache_request_new(exchange);
    if (status || !self)
        return respond_error(exchange, status ? status : 503);
    exchange->action_state = self;
    self->scope = exchange->scope;
    self->location = location;
    self->caching = caching;
    self->store = cache ? cache->store : NULL;
    self->resume = await_end;
    return self->store && may_have_no_body(exchange) ? await_end(self) : dispatch(self);
}

enum step cache_handle(struct exchange *exchange, const void *data) {
    struct cache_request *self = exchange->action_state;
    enum step step = self ? self->resume(self) : begin(exchange, data);
    self = exchange->action_state;
    if (step != STEP_WAIT && self && self->report.status && !self->slicer)
        store_count(self->store, CACHE_REQUESTS + self->report.status - STATUS_HIT);
    return step;
}
