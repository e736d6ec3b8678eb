/* Applying the host's server overrides to a group's members. */
#include "upstream/group.h"

#include <stdatomic.h>

static struct text key_of(const struct address *address) {
    return (struct text){(const char *)address, sizeof *address};
}

static bool add_server(struct group *group, const struct server_override *entry) {
    struct added_server *added = memory_zalloc(group->services->loop->memory, sizeof *added);
    if (!added)
        return false;
    struct endpoint endpoint = {.address = entry->address};
    struct buffer written = buffer_over(added->written, sizeof added->written - 1);
    struct buffer host = buffer_over(added->host, sizeof added->host - 1);
    endpoint_write(&endpoint, &written);
    address_write_ip(&entry->address, &host);
    added->serial = entry->serial;
    added->server = (struct upstream_server){.written = buffer_text(&written),
                                             .host = buffer_text(&host),
                                             .endpoint = endpoint,
                                             .options = entry->options};
    struct member *member = group_add_member(group, &added->server, endpoint, added);
    if (!member)
        return false;
    member->has_joined = true;
    /* The first worker to learn of the server begins its slow start. */
    uint64_t never_began = 0;
    atomic_compare_exchange_strong(&member->health->recovers_at, &never_began, member->loop->now);
    return true;
}

static bool index_entries(const struct group *group, struct table *entries) {
    LIST_FOR_EACH (link, &group->services->overrides->entries) {
        struct server_override *entry = CONTAINER_OF(link, struct server_override, link);
        if (text_equal(entry->upstream, group->upstream->identity) &&
            !table_put(entries, key_of(&entry->address), entry))
            return false;
    }
    return true;
}

/* A server that is added again gets a new member, which comes before the old one is dropped. */
static bool add_servers(struct group *group, const struct table *entries, struct table *present) {
    for (size_t i = 0; i < group->member_count; i++) {
        struct member *member = group->members[i];
        struct text key = key_of(&member->endpoint.address);
        const struct server_override *entry = table_find(entries, key);
        bool is_current = !member->added || (entry && entry->serial == member->added->serial);
        if (is_current && !table_put(present, key, member))
            return false;
    }
    LIST_FOR_EACH (link, &group->services->overrides->entries) {
        const struct server_override *entry = CONTAINER_OF(link, struct server_override, link);
        struct text key = key_of(&entry->address);
        if (entry->serial && table_find(entries, key) == entry && !table_find(present, key) &&
            !add_server(group, entry))
            return false;
    }
    return true;
}

static void settle_members(struct group *group, const struct table *entries) {
    size_t before = group->member_count;
    group->member_count = 0;
    for (size_t i = 0; i < before; i++) {
        struct member *member = group->members[i];
        const struct server_override *entry =
            table_find(entries, key_of(&member->endpoint.address));
        member->membership = entry ? entry->membership : MEMBERSHIP_ACTIVE;
        if (member->added && (!entry || entry->serial != member->added->serial))
            group_drop_member(member);
        else
            group->members[group->member_count++] = member;
    }
}

bool group_apply_overrides(struct group *group) {
    struct server_overrides *overrides = group->services->overrides;
    struct table entries;
    struct table present;
    table_init(&entries, group->services->loop->memory, 0);
    table_init(&present, group->services->loop->memory, 0);
    mutex_lock(&overrides->lock);
    uint64_t version = atomic_load(&overrides->version);
    bool is_indexed = index_entries(group, &entries);
    bool is_whole = is_indexed && add_servers(group, &entries, &present);
    if (is_indexed)
        settle_members(group, &entries);
    mutex_unlock(&overrides->lock);
    table_release(&entries);
    table_release(&present);
    is_whole = group_build_ring(group) && is_whole;
    if (is_whole)
        group->overrides_version = version;
    return is_whole;
}
