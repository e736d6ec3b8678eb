/* The table of servers' health. Its lock is taken only as servers come and go. */
#include "upstream/health.h"

#include "base/buffer.h"

struct health_board *health_board_new(const struct memory *memory) {
    struct health_board *board = memory_zalloc(memory, sizeof *board);
    if (!board || !mutex_init(&board->lock)) {
        memory_free(memory, board);
        return NULL;
    }
    board->memory = memory;
    table_init(&board->by_key, memory, 0);
    return board;
}

void health_board_free(struct health_board *board) {
    if (!board)
        return;
    table_release(&board->by_key);
    mutex_destroy(&board->lock);
    memory_free(board->memory, board);
}

struct health *health_acquire(struct health_board *board, struct text upstream,
                              struct text server) {
    size_t length = upstream.length + 1 + server.length;
    struct health *fresh = memory_zalloc(board->memory, sizeof *fresh + length);
    if (!fresh)
        return NULL;
    struct buffer key = buffer_over(fresh->key_storage, length);
    buffer_append(&key, upstream);
    buffer_append_byte(&key, ' ');
    buffer_append(&key, server);
    fresh->key = buffer_text(&key);
    fresh->board = board;

    mutex_lock(&board->lock);
    struct health *health = table_find(&board->by_key, fresh->key);
    if (!health && table_put(&board->by_key, fresh->key, fresh))
        health = fresh;
    if (health)
        health->references++;
    mutex_unlock(&board->lock);
    if (health != fresh)
        memory_free(board->memory, fresh);
    return health;
}

void health_release(struct health *health) {
    struct health_board *board = health->board;
    mutex_lock(&board->lock);
    bool is_last = --health->references == 0;
    if (is_last)
        table_remove(&board->by_key, health->key);
    mutex_unlock(&board->lock);
    if (is_last)
        memory_free(board->memory, health);
}
