/* Purging by a call or by a request, and invalidating after an unsafe request. */
#include "modules/cache/purge.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "modules/cache/request.h"
#include "modules/cache/store/disk.h"
#include "modules/fleet/exported.h"

enum {
    LONGEST_URL = 16 << 10,
    LONGEST_INVALIDATED_PREFIX = 200
};

/* Splits "scheme://authority/target". The target is empty if the URL ends with its authority. */
static bool split_url(struct text url, struct text *authority, struct text *target) {
    (void)text_split(&url, ':');
    if (!text_starts_with(url, TEXT("//")))
        return false;
    url = text_skip(url, strlen("//"));
    size_t end = MIN(text_find(url, '/'), text_find(url, '?'));
    *authority = text_head(url, end);
    *target = text_skip(url, end);
    return true;
}

/* Writes a URL as a stored response has it. A prefix that names only a host is for that host. */
static bool write_url(struct text url, struct buffer *out) {
    struct text authority, target, host;
    if (!split_url(text_split(&url, '#'), &authority, &target) || !uri_parse_host(authority, &host))
        return false;
    for (size_t i = 0; i < host.length; i++)
        buffer_append_byte(out, ascii_lower(host.data[i]));
    if (!text_starts_with(target, TEXT("/")))
        buffer_append_byte(out, '/');
    buffer_append(out, target);
    return !out->failed;
}

static bool is_shared(const struct snapshot *snapshot, bool may_wait) {
    return !HAS_MODULE_FLEET || fleet_confirm_sharing(snapshot, may_wait);
}

int purge_caches(const struct snapshot *snapshot, const edge_purge_options *options,
                 bool may_wait) {
    char storage[LONGEST_URL];
    struct buffer url = buffer_over(storage, sizeof storage);
    struct text given = text_of(options->url ? options->url : options->prefix);
    if ((options->url || given.length) && !write_url(given, &url))
        return EDGE_ERROR_INVALID;
    struct purge purge = {options->tag   ? PURGE_TAG
                          : options->url ? PURGE_URL
                                         : PURGE_URL_PREFIX,
                          options->tag ? text_of(options->tag) : buffer_text(&url),
                          options->soft == EDGE_ON};
    struct text rest = purge.text;
    if (options->tag &&
        (!rest.length || rest.length > LONGEST_URL || tags_next(&rest).length != purge.text.length))
        return EDGE_ERROR_INVALID;
    int status = options->cache ? EDGE_ERROR_INVALID : EDGE_OK;
    const struct declared_caches *caches = snapshot->modules[MODULE_CACHE];
    VECTOR_FOR_EACH (struct declared_cache *const, each, &caches->all) {
        if (options->cache && strcmp(options->cache, (*each)->options->name) != 0)
            continue;
        purge_everywhere(snapshot, (*each)->store, &purge);
        store_count((*each)->store, CACHE_PURGES);
        if (may_wait && store_has_disk((*each)->store))
            disk_flush((*each)->store);
        status = EDGE_OK;
    }
    bool has_purged = status == EDGE_OK && caches->all.count;
    return has_purged && !is_shared(snapshot, may_wait) ? EDGE_NOT_SHARED : status;
}

static void purge_for(const struct cache_request *self, const struct purge *purge) {
    purge_everywhere(self->exchange->session.lease->snapshot, self->store, purge);
}

static bool purge_tags(const struct cache_request *self, bool is_soft) {
    bool has_tags = false;
    VECTOR_FOR_EACH (const struct field, field, &self->exchange->request.fields) {
        if (!field_has_tags(field))
            continue;
        has_tags = true;
        for (struct text rest = field->value, tag; (tag = tags_next(&rest)).length;)
            purge_for(self, &(struct purge){PURGE_TAG, tag, is_soft});
    }
    return has_tags;
}

/* `exact` is the kind for a text with no final "*". */
static void purge_text(const struct cache_request *self, enum purge_kind exact, struct text text,
                       bool is_soft) {
    bool is_prefix = text_ends_with(text, TEXT("*"));
    enum purge_kind prefix = exact == PURGE_KEY ? PURGE_KEY_PREFIX : PURGE_URL_PREFIX;
    purge_for(self, &(struct purge){is_prefix ? prefix : exact,
                                    text_head(text, text.length - is_prefix), is_soft});
}

/* The URL covers slices, POSTs, and the keys that other clients' cookies give. */
static bool purge_url(struct cache_request *self, bool is_soft) {
    struct text key = key_for_target(self, TEXT_NONE);
    if (!key.data || !key_build(self))
        return false;
    purge_text(self, PURGE_URL, self->url, is_soft);
    if (self->caching->key)
        purge_text(self, PURGE_KEY, key, is_soft);
    if (!is_soft)
        store_invalidate(self->store, key);
    return true;
}

static enum step answer_purge(struct cache_request *self) {
    if (self->job && !self->job->is_done)
        return STEP_WAIT;
    store_job_end(self);
    int status = is_shared(self->exchange->session.lease->snapshot, false) ? 204 : 202;
    return respond_with(self->exchange, status, TEXT(""), (struct slice){0});
}

enum step purge_begin(struct cache_request *self) {
    /* The successor's cache would miss this purge. The client's next attempt reaches that. */
    if (disk_is_lent(self->store))
        return respond_error(self->exchange, 503);
    bool is_soft = text_is_true(fields_find(&self->exchange->request.fields, TEXT("Soft-Purge")));
    if (!purge_tags(self, is_soft) && !purge_url(self, is_soft))
        return respond_error(self->exchange, 500);
    store_count(self->store, CACHE_PURGES);
    if (store_has_disk(self->store) && !store_job_begin(self, NULL))
        return respond_error(self->exchange, 503);
    self->resume = answer_purge;
    return answer_purge(self);
}

/* The target that a reference names on the request's own origin; absent if it is on another. */
static struct text resolve(struct exchange *exchange, struct text reference) {
    struct text authority, target;
    reference = text_split(&reference, '#');
    if (text_starts_with(reference, TEXT("//")))
        reference = arena_join(&exchange->arena, TEXT(":"), reference);
    if (!reference.length || text_starts_with(reference, TEXT("/")))
        return reference.length ? reference : TEXT_NONE;
    if (text_find(reference, ':') < MIN(text_find(reference, '/'), text_find(reference, '?')))
        return split_url(reference, &authority, &target) &&
                       text_equal_caseless(authority, exchange->request.authority)
                   ? target.length ? target : TEXT("/")
                   : TEXT_NONE;
    struct text path =
        text_head(exchange->request.target, text_find(exchange->request.target, '?'));
    if (!text_starts_with(reference, TEXT("?")))
        path = text_head(path, text_find_last(path, '/') + 1);
    return arena_join(&exchange->arena, path, reference);
}

/* Slices have keys of their own. A prefix that is cut short only covers more of them. */
static void invalidate_with_slices(const struct cache_request *self, struct text key) {
    char storage[LONGEST_INVALIDATED_PREFIX];
    struct buffer prefix = buffer_over(storage, sizeof storage);
    store_invalidate(self->store, key);
    if (self->caching->options->slice_bytes <= 0)
        return;
    buffer_append(&prefix, text_head(key, sizeof storage));
    buffer_append_byte(&prefix, '\n');
    store_purge(self->store, &(struct purge){PURGE_KEY_PREFIX, buffer_text(&prefix), false});
}

/* Any client can leave before its answer, and that must not let it fill the log of purges. */
void invalidate(struct cache_request *self, const struct fields *response) {
    static const struct text names[] = {TEXT_INIT("Location"), TEXT_INIT("Content-Location")};
    self->invalidates = false;
    if (!response) {
        store_invalidate(self->store, self->query.key);
        return;
    }
    invalidate_with_slices(self, self->query.key);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct text target = resolve(self->exchange, fields_find(response, names[i]));
        struct text key = target.data ? key_for_target(self, target) : TEXT_NONE;
        if (key.data)
            invalidate_with_slices(self, key);
    }
}
