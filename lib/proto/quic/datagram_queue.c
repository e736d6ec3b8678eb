/* A bounded queue of datagrams. */
#include "proto/quic/datagram_queue.h"

#include "base/buffer.h"

void datagram_queue_init(struct datagram_queue *queue, const struct memory *memory, size_t limit,
                         uint64_t *dropped) {
    *queue = (struct datagram_queue){.memory = memory, .limit = limit};
    queue->dropped = dropped;
    list_init(&queue->items);
}

void datagram_queue_remove(struct datagram_queue *queue, struct queued_datagram *datagram) {
    link_remove(&datagram->link);
    queue->size -= sizeof *datagram + datagram->length;
    memory_free(queue->memory, datagram);
}

void datagram_queue_drop(struct datagram_queue *queue, struct queued_datagram *datagram) {
    ++*queue->dropped;
    datagram_queue_remove(queue, datagram);
}

static void shrink_to(struct datagram_queue *queue, size_t size) {
    while (queue->size > size)
        datagram_queue_drop(queue, datagram_queue_front(queue));
}

void datagram_queue_clear(struct datagram_queue *queue) {
    shrink_to(queue, 0);
}

void datagram_queue_add(struct datagram_queue *queue, uint64_t tag, struct text prefix,
                        struct text rest) {
    size_t length = prefix.length + rest.length;
    size_t size = sizeof(struct queued_datagram) + length;
    struct queued_datagram *datagram =
        size <= queue->limit ? memory_alloc(queue->memory, size) : NULL;
    if (!datagram) {
        ++*queue->dropped;
        return;
    }
    *datagram = (struct queued_datagram){.tag = tag, .length = length};
    struct buffer bytes = buffer_over(datagram->bytes, length);
    buffer_append(&bytes, prefix);
    buffer_append(&bytes, rest);
    shrink_to(queue, queue->limit - size);
    list_append(&queue->items, &datagram->link);
    queue->size += size;
}
