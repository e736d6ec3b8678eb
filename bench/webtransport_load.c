/*
 * Sends datagrams to a WebTransport echo on loopback, and prints how many came back and how fast.
 * usage: webtransport_load PORT SESSIONS RATE SECONDS
 *
 * RATE is for all sessions together. With zero, each keeps one datagram in flight.
 * It prints "ready" when the measured span begins, and at its end "SENT RECEIVED P99_NANOSECONDS".
 */
#define _GNU_SOURCE

#include "io/backends.h"
#include "proto/webtransport/client.h"
#include "upstream/transaction.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define WARM_UP (150 * MILLISECOND)
/* How long the last datagrams are waited for. */
#define GRACE (100 * MILLISECOND)
#define PATIENCE (10 * SECOND)

enum {
    PAYLOAD_BYTES = 200,
    HANDSHAKES_AT_ONCE = 16,
    MOST_SAMPLES = 1 << 23
};

struct load {
    struct loop loop;
    struct pools pools;
    struct member member;
    struct upstream_tls tls;
    struct player *players;
    size_t count;
    size_t answered;

    uint64_t interval; /* Between datagrams; zero if each answer sends the next. */
    struct io_watch metronome;
    uint64_t due;
    size_t turn;

    uint64_t start, end; /* Only datagrams sent in between count. */
    size_t sent, received;
    uint64_t *samples;
};

struct player {
    struct load *load;
    struct task task;
    struct transaction transaction;
    struct webtransport_client *client;
    struct arena arena;
    bool is_answered;
};

static void require(bool condition, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", complaint);
    _exit(1);
}

static uint64_t now_of(struct load *load) {
    return load->loop.io->backend->now(load->loop.io);
}

static bool is_measured(const struct load *load, uint64_t sent_at) {
    return sent_at >= load->start && sent_at < load->end;
}

static void send_stamp(struct player *player, uint64_t stamp) {
    char payload[PAYLOAD_BYTES] = {0};
    memcpy(payload, &stamp, sizeof stamp);
    player->load->sent += is_measured(player->load, stamp);
    webtransport_send_datagram(&player->client->session, (struct text){payload, sizeof payload});
}

static void take_echo(struct player *player, struct text payload) {
    struct load *load = player->load;
    uint64_t now = now_of(load);
    uint64_t stamp;
    require(payload.length == PAYLOAD_BYTES, "a datagram came back changed");
    memcpy(&stamp, payload.data, sizeof stamp);
    require(load->received < MOST_SAMPLES, "the run is too long");
    if (is_measured(load, stamp))
        load->samples[load->received++] = now - stamp;
    if (!load->interval && now < load->end)
        send_stamp(player, now);
}

static void run_player(struct task *task) {
    struct player *player = CONTAINER_OF(task, struct player, task);
    struct webtransport_client *core = player->client;
    require(!core->error, core->error);
    if (core->stage != CLIENT_ANSWERED)
        return;
    require(player->transaction.response.status == 200 && core->session.state == WEBTRANSPORT_OPEN,
            "a session was refused or closed");
    player->load->answered += !player->is_answered;
    player->is_answered = true;
    for (struct queued_datagram *datagram;
         (datagram = datagram_queue_front(&core->session.datagrams));) {
        take_echo(player, queued_datagram_text(datagram));
        datagram_queue_remove(&core->session.datagrams, datagram);
    }
}

/* A datagram is stamped with when it was due, so a stall of this program's counts too. */
static void on_beat(struct io_watch *watch, unsigned events) {
    (void)events;
    struct load *load = CONTAINER_OF(watch, struct load, metronome);
    uint64_t beats = 0;
    if (read(watch->descriptor, &beats, sizeof beats) < 0)
        return;
    for (; beats && load->due < load->end; beats--, load->due += load->interval)
        send_stamp(&load->players[load->turn++ % load->count], load->due);
}

static struct timespec timespec_of(uint64_t nanoseconds) {
    return (struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
}

/* The loop's own timers are no finer than a millisecond. */
static void start_metronome(struct load *load) {
    load->metronome = (struct io_watch){
        .ready = on_beat, .descriptor = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK)};
    load->due = now_of(load) + load->interval;
    struct itimerspec beat = {timespec_of(load->interval), timespec_of(load->interval)};
    require(timerfd_settime(load->metronome.descriptor, 0, &beat, NULL) == 0, "there is no timer");
    io_watch(load->loop.io, &load->metronome, IO_READABLE);
}

static void on_failure(struct transaction *transaction, const char *what, const char *detail) {
    (void)transaction;
    require(false, detail ? detail : what);
}

static void connect_player(struct load *load, struct player *player) {
    static const struct request request = {.version = HTTP_3,
                                           .method = METHOD_CONNECT,
                                           .method_name = TEXT_INIT("CONNECT"),
                                           .target = TEXT_INIT("/"),
                                           .authority = TEXT_INIT("localhost"),
                                           .upgrade = TEXT_INIT("webtransport")};
    *player = (struct player){.load = load, .task.run = run_player};
    arena_init(&player->arena, &memory_system, MIB);
    struct settings settings = {.quic = quic_schema.defaults, .limits = limits_schema.defaults};
    player->transaction = (struct transaction){
        .options = {&upstream_webtransport, &load->pools, &player->task, &player->arena, &settings,
                    .head_limits = {16 * KIB, 16 * KIB, 100}, .on_failure = on_failure},
        .destination = {.member = &load->member, .tls = &load->tls, .tls_name = TEXT("127.0.0.1")},
        .request = request,
    };
    transaction_init(&player->transaction);
    transaction_open(&player->transaction);
    player->client = player->transaction.state;
}

static void run_until(struct load *load, uint64_t deadline) {
    while (load->loop.now < deadline)
        loop_turn(&load->loop, deadline);
}

static void connect_all(struct load *load) {
    uint64_t deadline = now_of(load) + PATIENCE;
    for (size_t opened = 0; load->answered < load->count; loop_turn(&load->loop, deadline)) {
        for (; opened < MIN(load->count, load->answered + HANDSHAKES_AT_ONCE); opened++) {
            connect_player(load, &load->players[opened]);
            deadline = load->loop.now + PATIENCE;
        }
        require(load->loop.now < deadline, "a session was not answered");
    }
}

static void leave_all(struct load *load) {
    for (struct player *player = load->players; player < load->players + load->count; player++) {
        webtransport_close(&player->client->session, 0, TEXT(""));
        transaction_release(&player->transaction);
        task_cancel(&player->task);
        arena_release(&player->arena);
    }
    while (load->loop.jobs)
        loop_turn(&load->loop, NEVER);
}

static int compare_samples(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* One that was lost counts as slower than any that came back. */
static uint64_t p99_of(struct load *load) {
    size_t rank = load->sent * 99 / 100;
    qsort(load->samples, load->received, sizeof *load->samples, compare_samples);
    return rank < load->received ? load->samples[rank] : NEVER;
}

static void measure(struct load *load, uint64_t duration) {
    load->start = now_of(load) + WARM_UP;
    load->end = load->start + duration;
    if (load->interval)
        start_metronome(load);
    for (size_t i = 0; !load->interval && i < load->count; i++)
        send_stamp(&load->players[i], now_of(load));
    run_until(load, load->start);
    puts("ready");
    fflush(stdout);
    run_until(load, load->end + GRACE);
    io_watch(load->loop.io, &load->metronome, 0);
    printf("%zu %zu %" PRIu64 "\n", load->sent, load->received, p99_of(load));
    fflush(stdout);
}

int main(int count, char **arguments) {
    static struct load load;
    require(count == 5, "usage: webtransport_load PORT SESSIONS RATE SECONDS");
    uint64_t rate = strtoull(arguments[3], NULL, 10);
    load.count = strtoul(arguments[2], NULL, 10);
    load.interval = rate ? SECOND / rate : 0;
    load.member = (struct member){.block.references = 1,
                                  .loop = &load.loop,
                                  .endpoint.address = {{127, 0, 0, 1}, 0, ADDRESS_IPV4}};
    require(address_parse_port(text_of(arguments[1]), &load.member.endpoint.address.port) &&
                load.count,
            "PORT and SESSIONS are numbers above zero");

    struct problem problem;
    struct io *io = system_factory.create(system_factory.user, &memory_system);
    load.tls.context =
        tls_client_context_new(&memory_system, &(struct tls_client_options){0}, &problem);
    load.players = calloc(load.count, sizeof *load.players);
    load.samples = calloc(MOST_SAMPLES, sizeof *load.samples);
    require(io && loop_init(&load.loop, io, &memory_system) && load.tls.context && load.players &&
                load.samples,
            "out of memory");

    pools_init(&load.pools, &load.loop);
    connect_all(&load);
    measure(&load, (uint64_t)(strtod(arguments[4], NULL) * SECOND));
    leave_all(&load);
    return 0;
}
