/* Recording changes. */
#include "upstream/roster.h"

#include <stdatomic.h>

/* A change has each worker read them all, once for each upstream that it then uses. */
enum {
    MOST_ENTRIES = 10000
};

bool roster_init(struct roster *roster, const struct memory *memory) {
    if (!mutex_init(&roster->lock))
        return false;
    roster->memory = memory;
    list_init(&roster->entries);
    return true;
}

static void forget(struct roster *roster, struct roster_entry *entry) {
    link_remove(&entry->link);
    roster->count--;
    memory_free(roster->memory, entry);
}

void roster_release(struct roster *roster) {
    if (!roster->memory)
        return;
    LIST_FOR_EACH_SAFE (link, &roster->entries)
        forget(roster, CONTAINER_OF(link, struct roster_entry, link));
    mutex_destroy(&roster->lock);
}

static struct roster_entry *find(struct roster *roster, struct text upstream,
                                 const struct address *address) {
    LIST_FOR_EACH (link, &roster->entries) {
        struct roster_entry *entry = CONTAINER_OF(link, struct roster_entry, link);
        if (address_equal(&entry->address, address) && text_equal(entry->upstream, upstream))
            return entry;
    }
    return NULL;
}

static struct roster_entry *add(struct roster *roster, struct text upstream,
                                const struct address *address) {
    struct roster_entry *entry = memory_zalloc(roster->memory, sizeof *entry + upstream.length);
    if (!entry)
        return NULL;
    entry->address = *address;
    entry->upstream =
        (struct text){memcpy(entry->storage, upstream.data, upstream.length), upstream.length};
    list_append(&roster->entries, &entry->link);
    roster->count++;
    return entry;
}

/* A name may come to stand for any address with its port. */
static bool may_be_configured(const struct upstream *upstream, const struct address *address) {
    VECTOR_FOR_EACH (const struct upstream_server, server, &upstream->servers) {
        const struct address *own = &server->endpoint.address;
        if (own->family == ADDRESS_NONE ? own->port == address->port : address_equal(own, address))
            return true;
    }
    return false;
}

static bool change(struct roster *roster, const struct upstream *upstream,
                   const struct address *address, enum standing standing,
                   const edge_upstream_server_options *options, struct problem *problem) {
    struct roster_entry *entry = find(roster, upstream->identity, address);
    bool is_configured = may_be_configured(upstream, address);
    if (!entry && standing != STANDING_JOINED && !is_configured)
        return problem_set(problem, "it has no such server");
    if (!entry && roster->count == MOST_ENTRIES)
        return problem_set(problem, "%d servers have been changed already", MOST_ENTRIES);
    if (!entry && !(entry = add(roster, upstream->identity, address)))
        return problem_out_of_memory(problem);

    uint64_t version = atomic_fetch_add(&roster->version, 1) + 1;
    entry->standing = standing;
    if (standing == STANDING_JOINED)
        entry->options = *options;
    if (standing != STANDING_DRAINED)
        entry->serial = standing == STANDING_JOINED ? version : 0;
    if (standing == STANDING_REMOVED && !is_configured)
        forget(roster, entry);
    return true;
}

bool roster_change(struct roster *roster, const struct upstream *upstream,
                   const struct address *address, enum standing standing,
                   const edge_upstream_server_options *options, struct problem *problem) {
    mutex_lock(&roster->lock);
    bool changed = change(roster, upstream, address, standing, options, problem);
    mutex_unlock(&roster->lock);
    return changed;
}
