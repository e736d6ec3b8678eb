/* Relaying, with backpressure and half-closes. An idle tunnel holds no buffer. */
#include "worker/tunnel.h"

#include "worker/eviction.h"

#include <assert.h>

enum {
    MOVES_PER_TURN = 4
};
/* After a read this large more is on its way, and splicing it costs less than copying. */
#define BUSY_READ (32 * KIB)

struct direction {
    bool is_busy;
    bool is_over;
    bool has_flowed;
};

struct watch {
    struct tunnel_watcher *watchers;
    uint64_t bytes_sent; /* Towards the client. */
};

struct tunnel {
    struct upstream_connection *upstream;
    int64_t idle_ms;
    struct direction up, down;
    bool is_watched : 1;
    bool is_metered : 1; /* Its one watcher is part of a struct tunnel_meter. */
    bool ends_together : 1;
    struct watch watch[]; /* Allocated only if the tunnel `is_watched`. */
};

static_assert(sizeof(struct tunnel) <= sizeof((struct upstream_connection *)NULL)->tunnel_state,
              "a tunnel that nothing watches needs no allocation");

enum flow {
    FLOW_NONE,
    FLOW_SOME,
    FLOW_PAUSED,
    FLOW_MORE
};

static size_t copy_once(struct channel *from, struct channel *to, struct direction *direction,
                        uint64_t most) {
    struct text bytes;
    enum channel_status status = channel_peek(from, &bytes);
    /* If the other direction is over too, the close that follows makes a shutdown needless. */
    if (status == CHANNEL_END &&
        !(!to->tls && to->ended && from->ending && !channel_is_blocked(from)))
        channel_end_writing(to);
    direction->is_over = status == CHANNEL_END || status == CHANNEL_FAILED;
    if (status != CHANNEL_READY)
        return 0;
    bytes.length = (size_t)MIN(bytes.length, most);
    /* A small piece is borrowed, so that what stays queued is copied and pins no page. */
    struct slice slice = bytes.length < BUSY_READ ? slice_borrow(bytes) : from->unread;
    slice.length = bytes.length;
    direction->is_over = !channel_write(to, &slice, 1);
    channel_consume(from, bytes.length);
    return bytes.length;
}

static enum flow relay(struct channel *from, struct channel *to, struct direction *direction,
                       uint64_t *total, struct throttle *throttle) {
    enum flow flow = channel_flush(to) ? FLOW_SOME : FLOW_NONE;
    for (int moves = 0; moves < MOVES_PER_TURN; moves++) {
        direction->is_over = direction->is_over || to->write_error;
        if (direction->is_over || channel_is_blocked(to))
            return flow;
        uint64_t most = throttle_allowance(throttle, from->loop->now);
        /* A wait for the rate is no silence of the peers', so it counts as traffic. */
        if (most == 0)
            return FLOW_PAUSED;
        size_t count = direction->is_busy ? channel_splice(from, to, most) : 0;
        if (count == 0)
            count = copy_once(from, to, direction, most);
        if (count == 0)
            return flow;
        direction->is_busy = count >= BUSY_READ;
        direction->has_flowed = true;
        *total += count;
        throttle_spend(throttle, from->loop->now, count);
        flow = FLOW_SOME;
    }
    return FLOW_MORE;
}

/* Most wake-ups concern one direction, and this spares the other the calls that find nothing. */
static bool has_work(const struct channel *from, const struct channel *to,
                     const struct direction *direction) {
    return channel_is_blocked(to) ||
           (!direction->is_over && (from->readable || from->ended || from->unread.length ||
                                    from->read_error || to->write_error));
}

void tunnel_end_watchers(struct tunnel_watcher *watchers, struct tcp_connection *client,
                         uint64_t bytes_sent, bool is_clean) {
    for (struct tunnel_watcher *next; watchers; watchers = next) {
        next = watchers->next;
        watchers->end(watchers, &client->connection.listener->worker->services, bytes_sent,
                      is_clean);
    }
}

static struct tunnel_meter *meter_of(const struct tunnel *tunnel) {
    return CONTAINER_OF(tunnel->watch->watchers, struct tunnel_meter, watcher);
}

static void end_tunnel(struct tcp_connection *client, enum ending ending) {
    struct tunnel *tunnel = client->state;
    if (tunnel->is_metered)
        timer_cancel(&client->channel.loop->timers, &meter_of(tunnel)->pause);
    if (tunnel->is_watched)
        tunnel_end_watchers(tunnel->watch->watchers, client, tunnel->watch->bytes_sent,
                            ending == ENDING_CLEAN);
    struct upstream_connection *upstream = tunnel->upstream;
    if (tunnel->is_watched)
        memory_free(client->channel.loop->memory, tunnel);
    if (ending == ENDING_RESET)
        pool_reset(upstream);
    else
        pool_discard(upstream);
    tcp_connection_free(client, ending);
}

static void end_pause(struct timer *timer) {
    struct channel *client = CONTAINER_OF(timer, struct tunnel_meter, pause)->client;
    loop_schedule(client->loop, &client->task);
}

static void update_meter(struct tunnel *tunnel, enum flow up, enum flow down) {
    struct tunnel_meter *meter = meter_of(tunnel);
    if (meter->down.bytes && !tunnel->watch->bytes_sent)
        meter->on_first_reply(meter, tunnel->upstream);
    tunnel->watch->bytes_sent = meter->down.bytes;
    uint64_t resumes_at =
        MIN(up == FLOW_PAUSED ? throttle_resumes_at(&meter->up.throttle) : NEVER,
            down == FLOW_PAUSED ? throttle_resumes_at(&meter->down.throttle) : NEVER);
    if (resumes_at != NEVER)
        timer_set(&meter->client->loop->timers, &meter->pause, resumes_at);
}

static void run(struct task *task) {
    struct tcp_connection *client = tcp_connection_of(task);
    struct tunnel *tunnel = client->state;
    struct channel *near = &client->channel;
    struct channel *far = &tunnel->upstream->channel;
    /* The kernel reports room only once there is plenty, so try one more write at the deadline. */
    if (tcp_connection_is_overdue(client))
        near->writable = far->writable = true;
    enum flow up = FLOW_NONE;
    enum flow down = FLOW_NONE;
    if (tunnel->is_metered) {
        struct tunnel_meter *meter = meter_of(tunnel);
        up = relay(near, far, &tunnel->up, &meter->up.bytes, &meter->up.throttle);
        down = relay(far, near, &tunnel->down, &meter->down.bytes, &meter->down.throttle);
        update_meter(tunnel, up, down);
    } else {
        uint64_t uncounted = 0;
        struct throttle unlimited = {0};
        if (has_work(near, far, &tunnel->up))
            up = relay(near, far, &tunnel->up, &uncounted, &unlimited);
        if (has_work(far, near, &tunnel->down))
            down = relay(far, near, &tunnel->down,
                         tunnel->is_watched ? &tunnel->watch->bytes_sent : &uncounted, &unlimited);
    }
    if (up != FLOW_NONE || down != FLOW_NONE)
        tcp_connection_set_deadline(client, loop_after_ms(near->loop, tunnel->idle_ms));

    /* One side's failure is passed on only after all the bytes that it had sent. */
    bool broke = (near->read_error && tunnel->up.is_over && !channel_is_blocked(far)) ||
                 (far->read_error && tunnel->down.is_over && !channel_is_blocked(near));
    bool blocked = channel_is_blocked(near) || channel_is_blocked(far);
    bool up_is_done = tunnel->up.is_over && !channel_is_blocked(far);
    bool down_is_done = tunnel->down.is_over && !channel_is_blocked(near);
    bool is_over = tunnel->ends_together ? up_is_done || down_is_done : up_is_done && down_is_done;
    if (broke || (blocked && tcp_connection_is_overdue(client)))
        end_tunnel(client, ENDING_RESET);
    else if (is_over || tcp_connection_is_overdue(client))
        end_tunnel(client, channel_is_blocked(near) ? ENDING_RESET : ENDING_CLEAN);
    else if (up == FLOW_MORE || down == FLOW_MORE)
        loop_defer(near->loop, task);
}

/* A plain close would tell each end that the other had finished. */
static void close_now(struct connection *connection) {
    end_tunnel(tcp_connection_from(connection), ENDING_RESET);
}

/* A quiet tunnel is still somebody's session, so it is evicted only if its client never spoke. */
static enum idleness idleness(struct connection *connection) {
    const struct tcp_connection *client = tcp_connection_from(connection);
    const struct tunnel *tunnel = client->state;
    if (client->requests || tunnel->up.has_flowed)
        return IDLE_NOT;
    return tunnel->down.has_flowed
               ? idleness_of_wait(client->channel.loop, client->deadline, tunnel->idle_ms)
               : idleness_of_task(&client->channel.task);
}

static const struct connection_driver tunnel_driver = {tcp_connection_wake, close_now, idleness,
                                                       close_now};

bool connection_is_tunnel(const struct connection *connection) {
    return connection->driver == &tunnel_driver;
}

bool tunnel_start(struct tcp_connection *client, struct upstream_connection *upstream,
                  int64_t idle_ms, struct tunnel_watcher *watchers) {
    struct loop *loop = client->channel.loop;
    struct tunnel *tunnel = watchers
                                ? memory_alloc(loop->memory, sizeof *tunnel + sizeof(struct watch))
                                : (void *)upstream->tunnel_state;
    if (!tunnel)
        return false;
    *tunnel =
        (struct tunnel){.upstream = upstream, .idle_ms = idle_ms, .is_watched = watchers != NULL};
    if (watchers)
        tunnel->watch[0] = (struct watch){watchers, 0};
    eviction_note_idle(&client->connection);
    client->state = tunnel;
    client->connection.driver = &tunnel_driver;
    client->channel.task.run = run;
    upstream->borrower = &client->channel.task;
    tcp_connection_set_deadline(client, loop_after_ms(loop, idle_ms));
    loop_schedule(loop, &client->channel.task);
    return true;
}

bool tunnel_start_for_relay(struct tcp_connection *client, struct upstream_connection *upstream,
                            int64_t idle_ms, bool passes_half_close, struct tunnel_meter *meter) {
    if (!tunnel_start(client, upstream, idle_ms, meter ? &meter->watcher : NULL))
        return false;
    struct tunnel *tunnel = client->state;
    tunnel->ends_together = !passes_half_close;
    tunnel->is_metered = meter != NULL;
    if (meter) {
        meter->pause.expire = end_pause;
        meter->client = &client->channel;
    }
    return true;
}
