/*
 * Following the addresses of servers that are given by name. A name is looked up again only when
 * its group is used, so an idle server stays idle; under traffic that is a little before it
 * expires.
 */
#include "upstream/selection.h"

#include "edge_features.h"

#define SHORTEST_VALIDITY (1 * SECOND)
#define RETRY_AFTER (1 * SECOND)

/* Shared by the groups that have the same settings. */
struct resolver {
    struct link link;
    struct loop *loop;
    const edge_resolver_options *settings;
    struct dns *dns;
    struct task task;
    struct timer timer;
};

static void process(struct task *task) {
    struct resolver *resolver = CONTAINER_OF(task, struct resolver, task);
    uint64_t wait = dns_process(resolver->dns);
    timer_set(&resolver->loop->timers, &resolver->timer,
              wait == NEVER ? NEVER : resolver->loop->now + wait);
}

static void wake(void *user) {
    struct resolver *resolver = user;
    loop_schedule(resolver->loop, &resolver->task);
}

static void on_timeout(struct timer *timer) {
    wake(CONTAINER_OF(timer, struct resolver, timer));
}

static struct resolver *resolver_for(struct link *resolvers, struct loop *loop,
                                     const edge_resolver_options *settings) {
    LIST_FOR_EACH (link, resolvers)
        if (CONTAINER_OF(link, struct resolver, link)->settings == settings)
            return CONTAINER_OF(link, struct resolver, link);
    struct resolver *resolver = memory_alloc(loop->memory, sizeof *resolver);
    if (!resolver)
        return NULL;
    enum address_family family = dns_family(settings->ipv4 != EDGE_OFF, settings->ipv6 != EDGE_OFF);
    struct dns_options options = {settings->servers, settings->timeout_ms, family, wake, resolver};
    *resolver = (struct resolver){.loop = loop,
                                  .settings = settings,
                                  .dns = dns_new(loop->io, loop->memory, &options),
                                  .task.run = process,
                                  .timer.expire = on_timeout};
    if (!resolver->dns) {
        memory_free(loop->memory, resolver);
        return NULL;
    }
    list_append(resolvers, &resolver->link);
    return resolver;
}

void resolvers_free(struct link *resolvers) {
    for (struct link *link; (link = list_pop(resolvers));) {
        struct resolver *resolver = CONTAINER_OF(link, struct resolver, link);
        dns_free(resolver->dns);
        task_cancel(&resolver->task);
        timer_cancel(&resolver->loop->timers, &resolver->timer);
        memory_free(resolver->loop->memory, resolver);
    }
}

static void find_earliest(struct group *group) {
    group->refresh_at = group->expires_at = NEVER;
    for (size_t i = 0; i < group->name_count; i++) {
        group->refresh_at = MIN(group->refresh_at, group->names[i].refresh_at);
        group->expires_at = MIN(group->expires_at, group->names[i].expires_at);
    }
}

unsigned name_families(const struct named_server *name) {
    const struct group *group = name->group;
    unsigned families = 0;
    for (size_t i = 0; i < group->member_count; i++)
        if (group->members[i]->server == name->server)
            families |= 1U << group->members[i]->endpoint.address.family;
    return families;
}

/* If the lookup of an address family failed, its old addresses are the best known, and stay. */
void name_collect(const struct named_server *name, const struct dns_answer *answer, uint16_t port,
                  struct rank rank, struct resolved *resolved) {
    const struct group *group = name->group;
    for (size_t i = 0; i < answer->count; i++) {
        struct endpoint endpoint = {.address = answer->addresses[i]};
        endpoint.address.port = port;
        resolved_add(resolved, endpoint, rank);
    }
    for (size_t i = 0; i < group->member_count; i++) {
        const struct member *member = group->members[i];
        const struct address *address = &member->endpoint.address;
        if (member->server == name->server && (!port || address->port == port) &&
            (answer->unknown_families & 1U << address->family))
            resolved_add(resolved, member->endpoint, member->rank);
    }
}

void name_settle(struct named_server *name, const struct resolved *resolved, uint32_t ttl,
                 const char *failure) {
    struct group *group = name->group;
    struct loop *loop = group->services->loop;
    bool found = group_set_endpoints(group, name->server, resolved) && !failure;
    if (!found && !name->is_failing && group->services->probes)
        log_write(&loop->log, EDGE_LOG_ERROR, "upstream %s: can't resolve its name: %s",
                  name->server->written.data, failure ? failure : "out of memory");
    name->is_failing = !found;

    uint64_t validity = (uint64_t)group->upstream->settings.resolver->valid_ms * MILLISECOND;
    validity = validity ? validity : MAX(ttl * SECOND, SHORTEST_VALIDITY);
    name->refresh_at = loop->now + (found ? validity - validity / 8 : RETRY_AFTER);
    name->expires_at = found ? loop->now + validity : NEVER;
    find_earliest(group);
    LIST_FOR_EACH (link, &group->waiters)
        loop_schedule(loop, CONTAINER_OF(link, struct selection, waiting)->task);
}

static struct rank rank_of(const struct upstream_server *server) {
    return (struct rank){server->options.weight, server->options.backup == EDGE_ON};
}

static void on_answer(struct dns_query *query, const struct dns_answer *answer) {
    struct named_server *name = CONTAINER_OF(query, struct named_server, query);
    struct resolved resolved = {0};
    name_collect(name, answer, name->server->endpoint.address.port, rank_of(name->server),
                 &resolved);
    name_settle(name, &resolved, answer->ttl, answer->count ? NULL : answer->failure);
}

bool group_refresh(struct group *group) {
    if (group->overrides_version != group->services->overrides->version)
        group_apply_overrides(group);
    uint64_t now = group->services->loop->now;
    if (now < group->refresh_at)
        return now >= group->expires_at;
    for (struct named_server *name = group->names; name < group->names + group->name_count;
         name++) {
        if (now < name->refresh_at)
            continue;
        name->refresh_at = NEVER;
        /* A name that keeps failing holds requests up only if there is nothing else to use. */
        if (group->member_count == 0)
            name->expires_at = now;
        name->query.expected_families = name_families(name);
        if (name->service)
            service_look_up(name->service);
        else
            dns_look_up(group->resolver->dns, name->server->host.data, &name->query);
        wake(group->resolver);
    }
    find_earliest(group);
    return now >= group->expires_at;
}

/* The old addresses serve until the next lookup, so a reload doesn't depend on DNS. */
static bool inherit_addresses(struct named_server *name, const struct group *previous) {
    const struct upstream_server *server = name->server;
    struct resolved resolved = {0};
    for (size_t i = 0; i < previous->member_count; i++) {
        const struct member *member = previous->members[i];
        if (text_equal(member->server->written, server->written) &&
            text_equal(text_of(member->server->service_name), text_of(server->service_name)))
            resolved_add(&resolved, member->endpoint,
                         name->service ? member->rank : rank_of(server));
    }
    if (resolved.count == 0)
        return true;
    name->expires_at = NEVER;
    return group_set_endpoints(name->group, server, &resolved);
}

bool group_open_names(struct group *group, struct link *resolvers, const struct group *previous) {
    const struct upstream *upstream = group->upstream;
    struct loop *loop = group->services->loop;
    /* Dynamic upstreams will need the resolver, which is too slow to make during a request. */
    if (FEATURE_DNS && upstream->is_placeholder)
        return resolver_for(resolvers, loop, upstream->settings.resolver) != NULL;
    if (group->member_count == upstream->servers.count)
        return true;
    group->names = memory_array(loop->memory, upstream->servers.count, sizeof *group->names);
    group->resolver = resolver_for(resolvers, loop, upstream->settings.resolver);
    if (!group->names || !group->resolver)
        return false;
    VECTOR_FOR_EACH (const struct upstream_server, server, &upstream->servers)
        if (server->endpoint.address.family == ADDRESS_NONE)
            group->names[group->name_count++] = (struct named_server){
                .query.answered = on_answer, .group = group, .server = server};
    for (struct named_server *name = group->names; name < group->names + group->name_count;
         name++) {
        if (name->server->service_name &&
            !(name->service = service_lookup_new(name, group->resolver->dns)))
            return false;
        if (previous && !inherit_addresses(name, previous))
            return false;
    }
    find_earliest(group);
    group_refresh(group);
    return true;
}
