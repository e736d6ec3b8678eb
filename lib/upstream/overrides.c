/* Recording the servers that the host adds, drains and removes. */
#include "upstream/overrides.h"

#include <stdatomic.h>

/* After a change each worker reads all entries, once for each upstream that it then uses. */
enum {
    MOST_ENTRIES = 10000
};

bool server_overrides_init(struct server_overrides *overrides, const struct memory *memory) {
    if (!mutex_init(&overrides->lock))
        return false;
    overrides->memory = memory;
    list_init(&overrides->entries);
    return true;
}

static void forget(struct server_overrides *overrides, struct server_override *entry) {
    link_remove(&entry->link);
    overrides->count--;
    memory_free(overrides->memory, entry);
}

void server_overrides_release(struct server_overrides *overrides) {
    if (!overrides->memory)
        return;
    LIST_FOR_EACH_SAFE (link, &overrides->entries)
        forget(overrides, CONTAINER_OF(link, struct server_override, link));
    mutex_destroy(&overrides->lock);
}

static struct server_override *find(struct server_overrides *overrides, struct text upstream,
                                    const struct address *address) {
    LIST_FOR_EACH (link, &overrides->entries) {
        struct server_override *entry = CONTAINER_OF(link, struct server_override, link);
        if (address_equal(&entry->address, address) && text_equal(entry->upstream, upstream))
            return entry;
    }
    return NULL;
}

static struct server_override *add(struct server_overrides *overrides, struct text upstream,
                                   const struct address *address) {
    struct server_override *entry =
        memory_zalloc(overrides->memory, sizeof *entry + upstream.length);
    if (!entry)
        return NULL;
    entry->address = *address;
    entry->upstream =
        (struct text){memcpy(entry->storage, upstream.data, upstream.length), upstream.length};
    list_append(&overrides->entries, &entry->link);
    overrides->count++;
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

static bool change(struct server_overrides *overrides, const struct upstream *upstream,
                   const struct address *address, enum membership membership,
                   const edge_upstream_server_options *options, struct problem *problem) {
    struct server_override *entry = find(overrides, upstream->identity, address);
    bool is_configured = may_be_configured(upstream, address);
    if (!entry && !options && !is_configured)
        return problem_set(problem, NO_SUCH_SERVER);
    if (!entry && overrides->count == MOST_ENTRIES)
        return problem_set(problem, "%d servers have been changed already", MOST_ENTRIES);
    if (!entry && !(entry = add(overrides, upstream->identity, address)))
        return problem_out_of_memory(problem);

    uint64_t version = atomic_fetch_add(&overrides->version, 1) + 1;
    entry->membership = membership;
    if (options)
        entry->options = *options;
    if (options || membership == MEMBERSHIP_REMOVED)
        entry->serial = options ? version : 0;
    if (membership == MEMBERSHIP_REMOVED && !is_configured)
        forget(overrides, entry);
    return true;
}

bool server_overrides_change(struct server_overrides *overrides, const struct upstream *upstream,
                             const struct address *address, enum membership membership,
                             const edge_upstream_server_options *options, struct problem *problem) {
    mutex_lock(&overrides->lock);
    bool changed = change(overrides, upstream, address, membership, options, problem);
    mutex_unlock(&overrides->lock);
    return changed;
}

bool server_overrides_set_drained(struct server_overrides *overrides,
                                  const struct upstream *upstream, const struct address *address,
                                  bool is_drained) {
    struct problem problem;
    mutex_lock(&overrides->lock);
    const struct server_override *entry = find(overrides, upstream->identity, address);
    enum membership present = entry ? entry->membership : MEMBERSHIP_ACTIVE;
    enum membership wanted = is_drained ? MEMBERSHIP_DRAINED : MEMBERSHIP_ACTIVE;
    bool changed = present != wanted && present != MEMBERSHIP_REMOVED &&
                   change(overrides, upstream, address, wanted, NULL, &problem);
    mutex_unlock(&overrides->lock);
    return changed;
}
