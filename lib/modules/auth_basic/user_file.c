/*
 * Looking a name up in a user file. Requests trigger a check of the file on another thread, so the
 * users are never out of date for long, and an idle server does nothing.
 */
#include "modules/auth_basic/auth_basic.h"

/* A busy server has the file checked early, so that its requests never have to wait. */
#define CHECK_AFTER (250 * MILLISECOND)
#define STALE_AFTER (500 * MILLISECOND)
/* This limits the wait for a disk that doesn't answer. */
#define LONGEST_WAIT (10 * SECOND)

struct file_check {
    struct job job;
    struct user_file *file;
    struct lease *lease; /* Keeps the file's snapshot alive. */
    uint64_t began_at;
};

struct file_wait {
    struct link link; /* Among the file's waiters, under its lock. */
    struct task wake; /* Posted when the check has ended. */
    struct timer timer;
    struct user_file *file;
    struct loop *loop;
    struct task *request;
    enum {
        WAIT_NONE,
        WAIT_UNDER_WAY,
        WAIT_ANSWERED,
        WAIT_TIMED_OUT
    } state;
};

static void check_file(struct job *job) {
    struct file_check *check = CONTAINER_OF(job, struct file_check, job);
    struct user_file *file = check->file;
    user_file_refresh(file, &job->loop->log, check->began_at);
    mutex_lock(&file->lock);
    file->is_being_read = false;
    for (struct link *link; (link = list_pop(&file->waiters));) {
        struct file_wait *wait = CONTAINER_OF(link, struct file_wait, link);
        loop_post(wait->loop, &wait->wake);
    }
    mutex_unlock(&file->lock);
}

static void finish_check(struct job *job) {
    struct file_check *check = CONTAINER_OF(job, struct file_check, job);
    user_file_drop(check->file);
    block_release(&check->lease->block);
    memory_free(job->loop->memory, check);
}

/* The caller holds the file's lock. A file has one check at a time, which bounds their queue. */
static void start_check(struct login *login, struct user_file *file) {
    struct loop *loop = exchange_loop(login->exchange);
    struct file_check *check = memory_zalloc(loop->memory, sizeof *check);
    if (!check)
        return;
    check->job.work = check_file;
    check->job.finish = finish_check;
    check->file = file;
    check->lease = login->exchange->session.lease;
    check->began_at = loop->now;
    file->is_being_read =
        offload_submit(auth_worker_of(login)->server->file_readers, loop, &check->job, SIZE_MAX);
    if (!file->is_being_read) {
        memory_free(loop->memory, check);
        return;
    }
    block_retain(&check->lease->block);
    user_file_hold(file);
}

static void stop_waiting(struct file_wait *wait) {
    mutex_lock(&wait->file->lock);
    link_remove(&wait->link);
    mutex_unlock(&wait->file->lock);
    loop_recall(wait->loop, &wait->wake);
    timer_cancel(&wait->loop->timers, &wait->timer);
}

static void on_answer(struct task *task) {
    struct file_wait *wait = CONTAINER_OF(task, struct file_wait, wake);
    timer_cancel(&wait->loop->timers, &wait->timer);
    wait->state = WAIT_ANSWERED;
    loop_schedule(wait->loop, wait->request);
}

static void on_timeout(struct timer *timer) {
    struct file_wait *wait = CONTAINER_OF(timer, struct file_wait, timer);
    stop_waiting(wait);
    wait->state = WAIT_TIMED_OUT;
    loop_schedule(wait->loop, wait->request);
}

/* The caller holds the file's lock. */
static int wait_for_check(struct login *login, struct user_file *file) {
    struct exchange *exchange = login->exchange;
    if (!login->file_wait)
        login->file_wait = ARENA_NEW(&exchange->arena, struct file_wait);
    struct file_wait *wait = login->file_wait;
    if (!wait || !file->is_being_read)
        return 503;
    *wait = (struct file_wait){.wake.run = on_answer,
                               .timer.expire = on_timeout,
                               .file = file,
                               .loop = exchange_loop(exchange),
                               .request = exchange->task,
                               .state = WAIT_UNDER_WAY};
    list_append(&file->waiters, &wait->link);
    timer_set(&wait->loop->timers, &wait->timer, wait->loop->now + LONGEST_WAIT);
    return GUARD_WAITS;
}

/* An unknown name is always checked against the same user's hash, so timing reveals nothing. */
static int copy_entry(const struct htpasswd *users, uint64_t seed,
                      struct credentials *credentials) {
    if (!users->usable.count)
        return 401;
    const struct htpasswd_entry *dummy =
        users->usable.items[keyed_hash(credentials->name, seed) % users->usable.count];
    const struct htpasswd_entry *entry = table_find(&users->by_name, credentials->name);
    credentials->is_known = entry && entry->kind != HASH_NONE;
    entry = credentials->is_known ? entry : dummy;
    credentials->kind = entry->kind;
    buffer_append(&credentials->hash, entry->hash);
    return credentials->hash.failed ? 500 : GUARD_NO_OBJECTION;
}

static int look_up_locked(struct login *login, struct user_file *file, bool has_waited,
                          struct credentials *credentials) {
    uint64_t now = exchange_loop(login->exchange)->now;
    if (file->path && !has_waited) {
        if (!file->is_being_read && (!file->was_checked || now >= file->read_at + CHECK_AFTER))
            start_check(login, file);
        if (!file->was_checked || now >= file->read_at + STALE_AFTER)
            return wait_for_check(login, file);
    }
    /* nginx gives these two statuses too. */
    if (file->error)
        return file->error == -ENOENT ? 403 : 500;
    return copy_entry(file->users, auth_worker_of(login)->server->context->seed, credentials);
}

int user_file_look_up(struct login *login, struct user_file *file,
                      struct credentials *credentials) {
    struct file_wait *wait = login->file_wait;
    int state = wait ? (int)wait->state : WAIT_NONE;
    if (state == WAIT_UNDER_WAY)
        return GUARD_WAITS;
    if (wait)
        wait->state = WAIT_NONE;
    if (state == WAIT_TIMED_OUT) {
        exchange_log(login->exchange, EDGE_LOG_ERROR, "reading \"%s\" timed out", file->path);
        return 503;
    }
    mutex_lock(&file->lock);
    int verdict = look_up_locked(login, file, state == WAIT_ANSWERED, credentials);
    mutex_unlock(&file->lock);
    return verdict;
}

void user_file_release(struct login *login) {
    if (login->file_wait && login->file_wait->state == WAIT_UNDER_WAY)
        stop_waiting(login->file_wait);
}
