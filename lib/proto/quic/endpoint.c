/* Making connection IDs, and finding a datagram's connection or slot by them. */
#include "proto/quic/private.h"

enum {
    /* An ID has a first byte, ten random bytes and the slot. */
    PLAIN_ID_LENGTH = 12,
    /* QUIC-LB's mark for an ID that names no server. The length goes in the other bits. */
    UNROUTABLE = 0xe0,
    /* A collision is likely only with the shortest QUIC-LB nonces. */
    ID_ATTEMPTS = 8,
    /* Twice what ngtcp2 lets a connection have, counting those that are retired. */
    MOST_IDS = 16
};

struct quic_id {
    struct link link;
    ngtcp2_cid id;
};

static struct text text_of_id(const ngtcp2_cid *id) {
    return text_of_bytes(id->data, id->datalen);
}

static bool use_balancer(struct quic_endpoint *endpoint,
                         const struct quic_endpoint_options *options) {
    endpoint->id_length = quic_lb_length(options->balancer) + 1;
    memcpy(endpoint->server_id, options->server_id, options->balancer->server_id_length);
    return endpoint->id_length <= QUIC_LONGEST_ID &&
           quic_lb_init(&endpoint->balancer, options->balancer, endpoint->memory);
}

static void *resize_recycled(void *recycler, void *pointer, size_t size) {
    if (size)
        return pointer ? recycler_realloc(pointer, size, recycler)
                       : recycler_malloc(size, recycler);
    recycler_free(pointer, recycler);
    return NULL;
}

bool quic_endpoint_init(struct quic_endpoint *endpoint, const struct memory *memory,
                        const struct quic_endpoint_options *options) {
    *endpoint = (struct quic_endpoint){
        .memory = memory, .id_length = PLAIN_ID_LENGTH, .slot = options->slot};
    endpoint->recycler.source = memory;
    endpoint->recycled = (struct memory){resize_recycled, &endpoint->recycler};
    uint64_t table_seed = 0;
    memcpy(&table_seed, options->seed + CIPHER_BLOCK_SIZE, sizeof table_seed);
    table_init(&endpoint->connections, memory, table_seed);

    uint8_t slot_key[QUIC_SECRET_SIZE];
    if ((options->balancer && !use_balancer(endpoint, options)) ||
        !tokens_init(endpoint, options, slot_key))
        return false;
    endpoint->slot_cipher = block_cipher_new(memory, slot_key);
    endpoint->generator = block_cipher_new(memory, options->seed);
    memory_wipe(slot_key, sizeof slot_key);
    return endpoint->slot_cipher && endpoint->generator;
}

void quic_endpoint_release(struct quic_endpoint *endpoint) {
    table_release(&endpoint->connections);
    block_cipher_free(endpoint->slot_cipher);
    block_cipher_free(endpoint->generator);
    quic_lb_release(&endpoint->balancer);
    recycler_free(endpoint->header.bytes, &endpoint->recycler);
    recycler_free(endpoint->payload.bytes, &endpoint->recycler);
    recycler_empty(&endpoint->recycler);
    memory_wipe(endpoint, sizeof *endpoint);
}

/* AES in counter mode: it takes no lock and no system call. */
bool endpoint_random(struct quic_endpoint *endpoint, uint8_t *bytes, size_t count) {
    for (size_t done = 0; done < count; done += CIPHER_BLOCK_SIZE) {
        uint8_t block[CIPHER_BLOCK_SIZE] = {0};
        endpoint->generated++;
        memcpy(block, &endpoint->generated, sizeof endpoint->generated);
        if (!block_cipher_apply(endpoint->generator, CIPHER_ENCRYPT, block))
            return false;
        memcpy(bytes + done, block, MIN(count - done, sizeof block));
    }
    return true;
}

/* An ID ends with its slot, masked by a cipher of the bytes before, so observers can't link IDs. */
static bool mask_slot(const struct quic_endpoint *endpoint, const uint8_t *id, uint8_t *slot) {
    uint8_t block[CIPHER_BLOCK_SIZE] = {0};
    size_t used = MIN(endpoint->id_length - 1, sizeof block);
    memcpy(block, id + endpoint->id_length - 1 - used, used);
    if (!block_cipher_apply(endpoint->slot_cipher, CIPHER_ENCRYPT, block))
        return false;
    *slot ^= block[0];
    return true;
}

static bool draw_id(struct quic_endpoint *endpoint, uint8_t *id) {
    size_t length = endpoint->id_length;
    size_t server_id_length = endpoint->balancer.format.server_id_length;
    uint8_t block[QUIC_LONGEST_ID];
    if (!endpoint_random(endpoint, block, length))
        return false;
    memcpy(block, endpoint->server_id, server_id_length);
    memcpy(id + 1, block, length - 1);
    id[0] = (uint8_t)(UNROUTABLE | (length - 1));
    id[length - 1] = endpoint->slot;
    return (!server_id_length || quic_lb_encode(&endpoint->balancer, block, id, length)) &&
           mask_slot(endpoint, id, &id[length - 1]);
}

bool endpoint_make_id(struct quic_endpoint *endpoint, ngtcp2_cid *id) {
    id->datalen = endpoint->id_length;
    for (int i = 0; i < ID_ATTEMPTS && draw_id(endpoint, id->data); i++)
        if (!table_find(&endpoint->connections, text_of_id(id)))
            return true;
    return false;
}

bool endpoint_add_id(struct quic_connection *connection, const ngtcp2_cid *id) {
    struct quic_endpoint *endpoint = connection->endpoint;
    struct quic_id *entry =
        connection->id_count < MOST_IDS ? memory_alloc(endpoint->memory, sizeof *entry) : NULL;
    if (!entry)
        return false;
    entry->id = *id;
    if (!table_put(&endpoint->connections, text_of_id(&entry->id), connection)) {
        memory_free(endpoint->memory, entry);
        return false;
    }
    list_append(&connection->ids, &entry->link);
    connection->id_count++;
    return true;
}

void endpoint_remove_id(struct quic_connection *connection, const ngtcp2_cid *id) {
    LIST_FOR_EACH_SAFE (link, &connection->ids) {
        struct quic_id *entry = CONTAINER_OF(link, struct quic_id, link);
        if (id && !ngtcp2_cid_eq(id, &entry->id))
            continue;
        table_remove(&connection->endpoint->connections, text_of_id(&entry->id));
        link_remove(link);
        connection->id_count--;
        memory_free(connection->endpoint->memory, entry);
    }
}

static bool read_ids(const struct quic_endpoint *endpoint, struct text datagram,
                     ngtcp2_version_cid *ids) {
    return datagram.length &&
           ngtcp2_pkt_decode_version_cid(ids, bytes_of(datagram), datagram.length,
                                         endpoint->id_length) == 0;
}

struct quic_connection *quic_find(const struct quic_endpoint *endpoint, struct text datagram) {
    ngtcp2_version_cid ids;
    if (!read_ids(endpoint, datagram, &ids))
        return NULL;
    return table_find(&endpoint->connections, text_of_bytes(ids.dcid, ids.dcidlen));
}

unsigned quic_slot_of(const struct quic_endpoint *endpoint, struct text datagram) {
    ngtcp2_version_cid ids;
    /* The client chose the ID in its first packet, so that ID names no slot. */
    if (!read_ids(endpoint, datagram, &ids) || ids.dcidlen != endpoint->id_length ||
        ngtcp2_accept(NULL, bytes_of(datagram), datagram.length) == 0)
        return endpoint->slot;
    uint8_t slot = ids.dcid[ids.dcidlen - 1];
    return mask_slot(endpoint, ids.dcid, &slot) ? slot : endpoint->slot;
}
