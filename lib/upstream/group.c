/* Making groups, and changing their members. */
#include "upstream/group.h"

static const struct memory *memory_of(const struct group *group) {
    return group->services->loop->memory;
}

void group_drop_member(struct member *member) {
    probe_cancel(member);
    block_release(&member->block);
}

static bool is_among(const struct resolved *resolved, const struct member *member) {
    for (size_t i = 0; i < resolved->count; i++)
        if (address_equal(&resolved->items[i].endpoint.address, &member->endpoint.address))
            return true;
    return false;
}

static struct member *find_member(const struct group *group, const struct upstream_server *server,
                                  const struct address *address) {
    for (size_t i = 0; i < group->member_count; i++)
        if (group->members[i]->server == server &&
            address_equal(&group->members[i]->endpoint.address, address))
            return group->members[i];
    return NULL;
}

/* Members are in the configuration's order and then by address, so all workers hash alike. */
static bool comes_after(const struct member *a, const struct member *b) {
    if (!a->added != !b->added)
        return a->added;
    if (!a->added && a->server != b->server)
        return a->server > b->server;
    return text_compare(a->name, b->name) > 0;
}

struct member *group_add_member(struct group *group, const struct upstream_server *server,
                                struct endpoint endpoint, struct added_server *added) {
    struct member **members = memory_resize(memory_of(group), group->members,
                                            (group->member_count + 1) * sizeof *members);
    group->members = members ? members : group->members;
    struct member *member = members
                                ? member_new(group->services->loop, group->services->health_table,
                                             group->upstream, server, endpoint)
                                : NULL;
    if (!member) {
        memory_free(memory_of(group), added);
        return NULL;
    }
    member->added = added;
    size_t place = group->member_count++;
    for (; place > 0 && comes_after(members[place - 1], member); place--)
        members[place] = members[place - 1];
    members[place] = member;
    return member;
}

bool group_set_endpoints(struct group *group, const struct upstream_server *server,
                         const struct resolved *resolved) {
    size_t before = group->member_count;
    group->member_count = 0;
    for (size_t i = 0; i < before; i++) {
        struct member *member = group->members[i];
        if (member->server != server || is_among(resolved, member))
            group->members[group->member_count++] = member;
        else
            group_drop_member(member);
    }
    bool unchanged = group->member_count == before && group->ring;
    bool complete = true;
    for (const struct resolved_endpoint *each = resolved->items;
         each < resolved->items + resolved->count; each++) {
        struct member *member = find_member(group, server, &each->endpoint.address);
        unchanged = unchanged && member && member->rank.weight == each->rank.weight;
        member = member ? member : group_add_member(group, server, each->endpoint, NULL);
        if (member)
            member->rank = each->rank;
        complete = complete && member;
    }
    if (!unchanged && group->overrides_version)
        return group_apply_overrides(group) && complete;
    return (unchanged || group_build_ring(group)) && complete;
}

bool group_open(struct groups *groups, struct group *group, const struct upstream *upstream,
                const struct group *previous) {
    *group = (struct group){.services = &groups->services,
                            .upstream = upstream,
                            .turn = previous ? previous->turn : 0,
                            .draws = previous ? previous->draws : (uint64_t)upstream->index << 48,
                            .refresh_at = NEVER,
                            .expires_at = NEVER};
    list_init(&group->waiters);
    VECTOR_FOR_EACH (const struct upstream_server, server, &upstream->servers)
        if (server->endpoint.address.family != ADDRESS_NONE &&
            !group_add_member(group, server, server->endpoint, NULL))
            return false;
    return group_build_ring(group) && group_open_names(group, &groups->resolvers, previous) &&
           (!groups->services.overrides->version || group_apply_overrides(group));
}

void group_close(struct group *group) {
    for (size_t i = 0; i < group->member_count; i++)
        group_drop_member(group->members[i]);
    memory_free(memory_of(group), group->members);
    memory_free(memory_of(group), group->ring);
    for (size_t i = 0; i < group->name_count; i++)
        memory_free(memory_of(group), group->names[i].service);
    memory_free(memory_of(group), group->names);
}

struct groups *groups_new(const struct group_services *services, struct upstream *const *upstreams,
                          size_t count, const struct groups *previous) {
    struct groups *groups =
        memory_zalloc(services->loop->memory, sizeof *groups + count * sizeof *groups->items);
    if (!groups)
        return NULL;
    groups->services = *services;
    list_init(&groups->resolvers);
    list_init(&groups->dynamic_upstreams);
    table_init(&groups->dynamic_by_key, services->loop->memory, services->loop->hash_secret);
    table_init(&groups->by_identity, services->loop->memory, 0);
    while (groups->count < count) {
        size_t index = groups->count++;
        const struct group *before =
            previous ? table_find(&previous->by_identity, upstreams[index]->identity) : NULL;
        if (!group_open(groups, &groups->items[index], upstreams[index], before) ||
            !table_put(&groups->by_identity, upstreams[index]->identity, &groups->items[index])) {
            groups_free(groups);
            return NULL;
        }
    }
    return groups;
}

void groups_start_checks(struct groups *groups, struct groups *previous, struct block *lease) {
    for (size_t i = 0; groups->services.probes && i < groups->count; i++) {
        const struct upstream *upstream = groups->items[i].upstream;
        const struct group *before =
            previous ? table_find(&previous->by_identity, upstream->identity) : NULL;
        if (upstream->is_checked)
            group_start_checks(&groups->items[i], before, lease);
    }
    if (previous)
        groups_stop_checks(previous);
}

void groups_stop_checks(struct groups *groups) {
    for (struct group *group = groups->items; group < groups->items + groups->count; group++) {
        timer_cancel(&groups->services.loop->timers, &group->check_timer);
        for (size_t i = 0; i < group->member_count; i++)
            probe_cancel(group->members[i]);
    }
}

void groups_free(struct groups *groups) {
    groups_stop_checks(groups);
    table_release(&groups->by_identity);
    resolvers_free(&groups->resolvers);
    dynamic_upstreams_free(groups);
    for (size_t i = 0; i < groups->count; i++)
        group_close(&groups->items[i]);
    memory_free(groups->services.loop->memory, groups);
}
