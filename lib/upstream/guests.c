/* The table of guests, from which the least recently used makes way. */
#include "upstream/guests.h"

#include "base/buffer.h"
#include "config/calls.h"

/* The open upstream's index, the longest name in DNS, and a port. */
enum {
    LONGEST_KEY = 20 + 1 + 253 + 1 + 5
};

struct guest {
    struct group group;
    struct upstream upstream;
    struct upstream_server server;
    struct link link;
    size_t users;
    struct text key;
    char storage[]; /* The key and then the host, each with a NUL. */
};

static void guest_free(struct groups *groups, struct guest *guest) {
    group_close(&guest->group);
    memory_free(groups->services.loop->memory, guest);
}

void guests_free(struct groups *groups) {
    table_release(&groups->guests_by_key);
    for (struct link *link; (link = list_pop(&groups->guests));)
        guest_free(groups, CONTAINER_OF(link, struct guest, link));
}

/* A query can't be taken back, so its guest stays until the answer or the timeout. */
static bool is_busy(const struct guest *guest) {
    return guest->users || (guest->group.name_count && guest->group.names->refresh_at == NEVER);
}

static bool make_room(struct groups *groups) {
    if (groups->guest_count < MOST_GUESTS)
        return true;
    LIST_FOR_EACH (link, &groups->guests) {
        struct guest *guest = CONTAINER_OF(link, struct guest, link);
        if (is_busy(guest))
            continue;
        table_remove(&groups->guests_by_key, guest->key);
        link_remove(link);
        groups->guest_count--;
        guest_free(groups, guest);
        return true;
    }
    return false;
}

/* It keeps the open upstream's identity, so that requests can't name series of metrics. */
static void describe(struct guest *guest, const struct upstream *open, struct text host,
                     uint16_t port) {
    struct upstream_server *server = &guest->server;
    server->written = server->host = host;
    options_inherit(&upstream_server_schema, &server->options, upstream_server_schema.defaults);
    if (!address_parse_ip(host, &server->endpoint.address))
        server->endpoint.address = (struct address){0};
    server->endpoint.address.port = port;
    guest->upstream = *open;
    guest->upstream.name = host;
    guest->upstream.is_open = false;
    guest->upstream.servers.items = server;
    guest->upstream.servers.count = 1;
}

static struct guest *guest_new(struct groups *groups, const struct upstream *open, struct text key,
                               struct text host, uint16_t port) {
    const struct memory *memory = groups->services.loop->memory;
    struct guest *guest = memory_zalloc(memory, sizeof *guest + key.length + host.length + 2);
    if (!guest)
        return NULL;
    guest->key = (struct text){memcpy(guest->storage, key.data, key.length), key.length};
    host.data = memcpy(guest->storage + key.length + 1, host.data, host.length);
    describe(guest, open, host, port);
    if (!table_put(&groups->guests_by_key, guest->key, guest)) {
        memory_free(memory, guest);
        return NULL;
    }
    if (!group_open(groups, &guest->group, &guest->upstream, NULL) && !is_busy(guest)) {
        table_remove(&groups->guests_by_key, guest->key);
        guest_free(groups, guest);
        return NULL;
    }
    groups->guest_count++;
    return guest;
}

struct group *guest_enter(struct groups *groups, const struct upstream *open, struct text host,
                          uint16_t port) {
    char storage[LONGEST_KEY + 1];
    struct buffer key = buffer_over(storage, sizeof storage);
    buffer_format(&key, "%zu %.*s %u", open->index, TEXT_ARGUMENTS(host), port);
    if (key.failed)
        return NULL;
    struct guest *guest = table_find(&groups->guests_by_key, buffer_text(&key));
    if (!guest && make_room(groups))
        guest = guest_new(groups, open, buffer_text(&key), host, port);
    if (!guest)
        return NULL;
    link_remove(&guest->link);
    list_append(&groups->guests, &guest->link);
    guest->users++;
    return &guest->group;
}

void guest_leave(struct group *group) {
    CONTAINER_OF(group, struct guest, group)->users--;
}
