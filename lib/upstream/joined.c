/* Bringing a group's members in line with the roster. */
#include "upstream/group.h"

#include <stdatomic.h>

static struct text key_of(const struct address *address) {
    return (struct text){(const char *)address, sizeof *address};
}

static struct joined_server *joined_new(const struct memory *memory,
                                        const struct roster_entry *entry) {
    struct joined_server *joined = memory_zalloc(memory, sizeof *joined);
    if (!joined)
        return NULL;
    struct endpoint endpoint = {.address = entry->address};
    struct buffer written = buffer_over(joined->written, sizeof joined->written - 1);
    struct buffer host = buffer_over(joined->host, sizeof joined->host - 1);
    endpoint_write(&endpoint, &written);
    address_write_ip(&entry->address, &host);
    joined->serial = entry->serial;
    joined->server = (struct upstream_server){.written = buffer_text(&written),
                                              .host = buffer_text(&host),
                                              .endpoint = endpoint,
                                              .options = entry->options};
    return joined;
}

static bool index_entries(const struct group *group, struct table *entries) {
    LIST_FOR_EACH (link, &group->services->roster->entries) {
        struct roster_entry *entry = CONTAINER_OF(link, struct roster_entry, link);
        if (text_equal(entry->upstream, group->upstream->identity) &&
            !table_put(entries, key_of(&entry->address), entry))
            return false;
    }
    return true;
}

/* A member whose join has been repeated is replaced, and leaves only once its like has come. */
static bool add_joined(struct group *group, const struct table *entries, struct table *present) {
    for (size_t i = 0; i < group->member_count; i++) {
        struct member *member = group->members[i];
        struct text key = key_of(&member->endpoint.address);
        const struct roster_entry *entry = table_find(entries, key);
        bool is_current = !member->joined || (entry && entry->serial == member->joined->serial);
        if (is_current && !table_put(present, key, member))
            return false;
    }
    LIST_FOR_EACH (link, &group->services->roster->entries) {
        const struct roster_entry *entry = CONTAINER_OF(link, struct roster_entry, link);
        struct text key = key_of(&entry->address);
        if (entry->serial && table_find(entries, key) == entry && !table_find(present, key) &&
            !group_add_joined(group, joined_new(group->services->loop->memory, entry)))
            return false;
    }
    return true;
}

static void settle_members(struct group *group, const struct table *entries) {
    size_t before = group->member_count;
    group->member_count = 0;
    for (size_t i = 0; i < before; i++) {
        struct member *member = group->members[i];
        const struct roster_entry *entry = table_find(entries, key_of(&member->endpoint.address));
        member->standing = entry ? entry->standing : STANDING_JOINED;
        if (member->joined && (!entry || entry->serial != member->joined->serial))
            group_drop_member(member);
        else
            group->members[group->member_count++] = member;
    }
}

bool group_catch_up(struct group *group) {
    struct roster *roster = group->services->roster;
    struct table entries;
    struct table present;
    table_init(&entries, group->services->loop->memory, 0);
    table_init(&present, group->services->loop->memory, 0);
    mutex_lock(&roster->lock);
    uint64_t version = atomic_load(&roster->version);
    bool is_indexed = index_entries(group, &entries);
    bool is_whole = is_indexed && add_joined(group, &entries, &present);
    if (is_indexed)
        settle_members(group, &entries);
    mutex_unlock(&roster->lock);
    table_release(&entries);
    table_release(&present);
    is_whole = group_build_ring(group) && is_whole;
    if (is_whole)
        group->roster_version = version;
    return is_whole;
}
