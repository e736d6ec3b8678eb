/* Making a subrequest from its parent, and letting one outlive that parent. */
#include "pipeline/subrequest.h"

#include "exchange/path.h"
#include "exchange/variables.h"
#include "pipeline/finish.h"
#include "pipeline/phases.h"

/* Each holds a few kilobytes with no connection to count against. Upstreams ration each client. */
enum {
    MOST_DETACHED = 16384
};

struct subrequest {
    struct exchange exchange;
    struct body no_body;
    struct relayed relayed;
    struct address chosen_upstream;
    _Alignas(max_align_t) char storage[EXCHANGE_STORAGE];
};

/* Lives in the parent's arena, and tells a detached subrequest when the parent ends. */
struct parent_link {
    const struct exchange *parent;
    struct detached_subrequest *subrequest; /* NULL once that has ended. */
};

/* These are about the parent's body or resource, and would turn a 200 into a 206 or a 304. */
static bool is_left_out(enum field_id id) {
    return id == FIELD_CONTENT_LENGTH || id == FIELD_TRANSFER_ENCODING || id == FIELD_EXPECT ||
           field_is_conditional(id);
}

static bool state_length(struct exchange *own) {
    char digits[LONGEST_NUMBER];
    struct field length = {TEXT("Content-Length"),
                           arena_copy(&own->arena, number_text(digits, own->request.body_length)),
                           FIELD_CONTENT_LENGTH};
    return length.value.data && fields_add(&own->request.fields, &own->arena, length);
}

/* The parent's target is kept, so that $request_uri tells what the client asked for. */
static bool copy_request(struct exchange *own, const struct exchange *parent,
                         const struct subrequest_options *options) {
    own->request = (struct request){.version = parent->request.version,
                                    .target = parent->request.target,
                                    .authority = parent->request.authority,
                                    .body_length = options->body ? options->body_length : 0};
    request_set_method(&own->request, options->method.data ? options->method : TEXT("GET"));
    VECTOR_FOR_EACH (const struct field, field, &parent->request.fields)
        if (!is_left_out(field->id) && !fields_add(&own->request.fields, &own->arena, *field))
            return false;
    for (size_t i = 0; options->fields && i < options->fields->count; i++)
        if (!fields_add(&own->request.fields, &own->arena, options->fields->items[i]))
            return false;
    return !options->body || options->body_length == LENGTH_UNKNOWN || state_length(own);
}

/* The next match overwrites the groups, so they can't be borrowed. */
static bool copy_groups(struct exchange *own, const struct exchange *parent) {
    if (!parent->group_count)
        return true;
    own->groups = arena_array(&own->arena, REGEX_GROUPS, sizeof *own->groups);
    if (!own->groups)
        return false;
    memcpy(own->groups, parent->groups, parent->group_count * sizeof *own->groups);
    own->group_count = parent->group_count;
    own->captured = parent->captured;
    return true;
}

static bool stay_in_location(struct exchange *own, const struct exchange *parent) {
    own->phase = parent->phase;
    own->next_action = parent->next_action;
    own->scope = parent->scope;
    own->path = parent->path;
    own->query = parent->query;
    own->body_limit = parent->body_limit;
    own->target_is_current = parent->target_is_current;
    own->internal = parent->internal;
    own->left_location = parent->left_location;
    own->skips_reply = parent->skips_reply;
    own->found_path = parent->found_path;
    own->chosen_upstream = parent->chosen_upstream;
    return copy_groups(own, parent);
}

static bool route(struct exchange *own, const struct exchange *parent,
                  const struct subrequest_options *options) {
    if (!options->path && !options->target.data)
        return stay_in_location(own, parent);
    own->phase = PHASE_SITE_RULES;
    own->scope = &parent->site->scope;
    own->query = options->query;
    return options->path ? exchange_rewrite_path(own, options->path) == 0
                         : exchange_replace_target(own, options->target) == 0;
}

static struct exchange *make(struct exchange *parent, struct task *task,
                             const struct subrequest_options *options) {
    struct subrequest *whole = memory_alloc(parent->arena.memory, sizeof *whole);
    if (!whole)
        return NULL;
    struct exchange *own = &whole->exchange;
    exchange_begin(own, &parent->session, task, whole->storage, sizeof whole->storage);
    whole->no_body = (struct body){.pull = body_pull_nothing};
    own->request_body = options->body ? options->body : &whole->no_body;
    own->parent = parent->parent ? parent->parent : parent;
    own->session.client = parent->session.client;
    own->outcome.began_at = parent->outcome.began_at;
    own->presence = parent->presence == PRESENCE_DETACHED ? PRESENCE_DETACHED : PRESENCE_ASSUMED;
    own->real_ip = parent->real_ip;
    own->sender_is_trusted = parent->sender_is_trusted;
    own->client_certificate = parent->client_certificate;
    own->user = parent->user;
    own->site = parent->site;
    own->host = parent->host;
    if (copy_request(own, parent, options) && variables_copy(own, parent) &&
        route(own, parent, options))
        return own;
    subrequest_free(own);
    return NULL;
}

struct exchange *subrequest_new(struct exchange *parent, const struct subrequest_options *options) {
    return make(parent, parent->task, options);
}

void subrequest_free(struct exchange *subrequest) {
    if (!subrequest)
        return;
    const struct memory *memory = subrequest->arena.memory;
    exchange_end(subrequest);
    memory_free(memory, CONTAINER_OF(subrequest, struct subrequest, exchange));
}

void subrequest_log(struct exchange *subrequest) {
    if (exchange_settings(subrequest)->responses->log_subrequests == EDGE_ON)
        request_log(subrequest, true);
}

enum body_status subrequest_pull(struct exchange *subrequest, struct demand demand,
                                 struct slice *slice) {
    bool has_body = subrequest->response_body && subrequest->request.method != METHOD_HEAD &&
                    status_allows_body(subrequest->response.status);
    *slice = (struct slice){0};
    enum body_status status =
        has_body ? body_pull(subrequest->response_body, demand, slice) : BODY_LAST;
    subrequest->outcome.is_complete = status == BODY_LAST;
    return status;
}

/* An absent text stays absent. */
static bool own_text(struct exchange *own, struct text *text) {
    if (!text->data)
        return true;
    *text = arena_copy(&own->arena, *text);
    return text->data != NULL;
}

static bool own_request(struct exchange *own) {
    VECTOR_FOR_EACH (struct field, field, &own->request.fields)
        if (!own_text(own, &field->name) || !own_text(own, &field->value))
            return false;
    return own_text(own, &own->request.method_name) && own_text(own, &own->request.target) &&
           own_text(own, &own->request.authority) && own_text(own, &own->host) &&
           own_text(own, &own->query) && own_text(own, &own->found_path) &&
           own_text(own, &own->user) && own_text(own, &own->client_certificate) &&
           value_keep(&own->arena, &own->path);
}

/* The ID is chosen now, since the parent may not ask for it until the subrequest has used it. */
static bool share_request_id(struct exchange *own) {
    struct exchange *parent = own->parent;
    if (!parent->request_id.data)
        parent->request_id = exchange_random_hex(parent);
    own->request_id = parent->request_id;
    return own->request_id.data && own_text(own, &own->request_id);
}

static bool become_independent(struct exchange *own) {
    struct subrequest *whole = CONTAINER_OF(own, struct subrequest, exchange);
    if (own->session.relayed) {
        whole->relayed = *own->session.relayed;
        own->session.relayed = &whole->relayed;
        if (!own_text(own, &whole->relayed.extensions))
            return false;
    }
    if (own->chosen_upstream) {
        whole->chosen_upstream = *own->chosen_upstream;
        own->chosen_upstream = &whole->chosen_upstream;
    }
    bool has_id = share_request_id(own);
    own->parent = own;
    own->presence = PRESENCE_DETACHED;
    own->session.drain = NULL;
    return has_id && own_request(own) && value_keep(&own->arena, &own->captured) &&
           variables_keep(own);
}

/* Without its TLS session a certificate has no verdict, and must not pass for a verified one. */
static void follow_connection(struct detached_subrequest *self) {
    struct session *session = &self->exchange->session;
    session->tls = self->origin ? self->origin->parent->session.tls : NULL;
    session->socket = self->origin ? self->origin->parent->session.socket : IO_NO_DESCRIPTOR;
    if (!session->tls)
        self->exchange->client_certificate = TEXT_NONE;
}

static void leave_parent(void *object) {
    struct detached_subrequest *self = ((struct parent_link *)object)->subrequest;
    if (!self)
        return;
    self->origin = NULL;
    follow_connection(self);
}

static void run_detached(struct task *task) {
    struct detached_subrequest *self = CONTAINER_OF(task, struct detached_subrequest, task);
    follow_connection(self);
    self->run(self);
}

bool detached_subrequest_begin(struct detached_subrequest *self, struct exchange *parent,
                               const struct subrequest_options *options) {
    struct services *services = parent->session.services;
    struct parent_link *origin = ARENA_NEW(&parent->arena, struct parent_link);
    if (services->detached_count >= MOST_DETACHED || !origin ||
        !arena_on_release(&parent->arena, leave_parent, origin))
        return false;
    struct exchange *own = make(parent, &self->task, options);
    if (!own || !become_independent(own)) {
        subrequest_free(own);
        return false;
    }
    *origin = (struct parent_link){parent, self};
    self->origin = origin;
    self->exchange = own;
    self->task.run = run_detached;
    list_append(&services->detached, &self->link);
    services->detached_count++;
    return true;
}

void detached_subrequest_reattach(struct detached_subrequest *self) {
    self->exchange->session.services->detached_count -= link_is_listed(&self->link);
    link_remove(&self->link);
}

void detached_subrequest_end(struct detached_subrequest *self) {
    struct exchange *own = self->exchange;
    if (!own)
        return;
    follow_connection(self);
    if (self->origin)
        self->origin->subrequest = NULL;
    self->origin = NULL;
    detached_subrequest_reattach(self);
    self->exchange = NULL;
    subrequest_free(own);
    task_cancel(&self->task);
}

bool detached_subrequests_are_awaited(struct services *services) {
    LIST_FOR_EACH (link, &services->detached) {
        struct detached_subrequest *each = CONTAINER_OF(link, struct detached_subrequest, link);
        if (each->is_awaited && each->is_awaited(each))
            return true;
    }
    return false;
}

void detached_subrequests_cancel(struct services *services) {
    while (services->detached_count) {
        struct detached_subrequest *first =
            CONTAINER_OF(services->detached.next, struct detached_subrequest, link);
        first->cancel(first);
    }
}
