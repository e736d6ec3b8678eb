/* One run: the server's configuration, the order of events, and what must hold at the end. */
#include "world.h"

#include "loop/offload.h"

enum {
    /* Far more than any run needs, so reaching it means that a request is stuck. */
    MOST_STEPS = 400000,
    /* With faults, time jumps this often, so that what has stalled times out. */
    STEPS_PER_PAUSE = 400
};

static void *allocate(void *user, void *pointer, size_t size) {
    struct world *world = user;
    if (size && --world->until_failure == 0)
        return NULL;
    world->blocks += !pointer - !size;
    return memory_system.resize(NULL, pointer, size);
}

static struct order *order_of_request(struct world *world, edge_request *request) {
    const char *target = edge_request_variable(request, "request_uri");
    return target && strchr(target, '=') ? order_of_target(world, text_of(target)) : NULL;
}

static void keep_for_later(void *user, edge_request *request) {
    struct order *order = order_of_request(user, request);
    if (!order)
        return;
    order->arrivals++;
    order->handle = edge_request_retain(request);
}

static void answer_for_host(struct order *order) {
    struct buffer body = buffer_growing(NULL, 0, &memory_system, MIB);
    body_write(order->number, 0, order->download, &body);
    edge_respond(order->handle, EDGE_RESPONSE(.bytes = body.data, .length = (int64_t)body.length));
    buffer_release(&body);
    edge_request_release(order->handle);
    order->handle = NULL;
}

static void note_ending(void *user, edge_request *request) {
    struct order *order = order_of_request(user, request);
    if (order)
        order->endings++;
}

/* In one seed of eight, bodies overflow to the disk. */
static const edge_proxy_options *some_buffering(struct world *world, edge_proxy_options *options) {
    bool uses_disk = world->seed % 16 < 2;
    *options = *EDGE_PROXY(.collect_body = roll(world, 2) ? EDGE_ON : EDGE_OFF,
                           .buffer_response = roll(world, 4) ? EDGE_ON : EDGE_OFF,
                           .request_memory_bytes = uses_disk ? KIB : MIB,
                           .response_memory_bytes = uses_disk ? KIB : 0,
                           .response_file_bytes = uses_disk ? (int64_t)MIB : EDGE_OFF);
    return options;
}

static void add_gateways(struct world *world, edge_server *server) {
    edge_scope *root = edge_server_scope(server);
    edge_proxy_options options;
    edge_set_proxy(root, some_buffering(world, &options));
    edge_set_fastcgi_proxy(root, some_buffering(world, &options));
    edge_set_scgi_proxy(root, some_buffering(world, &options));
    edge_set_uwsgi_proxy(root, some_buffering(world, &options));
    edge_set_fastcgi(root, EDGE_FASTCGI(.keep_connections = roll(world, 2) ? EDGE_ON : EDGE_OFF));
    const edge_cgi_param_options *parameters[] = {
        EDGE_CGI_PARAM(.name = "REQUEST_URI", .value = "$request_uri"),
        EDGE_CGI_PARAM(.name = "CONTENT_LENGTH", .value = "$content_length")};
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        edge_fastcgi_param_add(root, parameters[i]);
        edge_uwsgi_param_add(root, parameters[i]);
    }
    edge_scgi_param_add(root, parameters[0]);
    edge_set_proxy(edge_location_add(server, EDGE_LOCATION(.prefix = "/http2",
                                                           .proxy_pass = "http://127.0.0.1:3002")),
                   EDGE_PROXY(.http_version = 2));
    edge_fastcgi_pass(edge_location_add(server, EDGE_LOCATION(.prefix = "/fastcgi")),
                      EDGE_CGI_PASS(.address = "127.0.0.1:3003"));
    edge_scgi_pass(edge_location_add(server, EDGE_LOCATION(.prefix = "/scgi")),
                   EDGE_CGI_PASS(.address = "127.0.0.1:3004"));
    edge_uwsgi_pass(edge_location_add(server, EDGE_LOCATION(.prefix = "/uwsgi")),
                    EDGE_CGI_PASS(.address = "127.0.0.1:3005"));
}

static void add_cache(struct world *world, edge_server *server) {
    edge_cache_add(server,
                   EDGE_CACHE(.name = "main", .memory_bytes = roll(world, 2) ? MIB : 64 * KIB));
    edge_set_caching(
        edge_location_add(server, EDGE_LOCATION(.prefix = "/cached", .proxy_pass = "http://app")),
        EDGE_CACHING(.cache = "main", .key = "$uri", .lock = roll(world, 2) ? EDGE_ON : EDGE_OFF,
                     .use_stale =
                         roll(world, 2) ? EDGE_STALE_ERROR | EDGE_STALE_UPDATING : EDGE_OFF,
                     .background_update = roll(world, 2) ? EDGE_ON : EDGE_OFF));
}

static void configure(struct world *world, edge_server *server, unsigned generation) {
    static char file[FILE_BYTES + 1];
    struct buffer contents = buffer_over(file, sizeof file);
    if (!file[0])
        body_write(FILE_NUMBER, 0, FILE_BYTES, &contents);
    char storage[16];
    struct buffer number = buffer_over(storage, sizeof storage);
    buffer_append_number(&number, generation);

    edge_scope *root = edge_server_scope(server);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80", .http2 = EDGE_ON));
    edge_header_add(root, EDGE_HEADER(.name = "Number", .value = "$arg_n"));
    edge_header_add(root, EDGE_HEADER(.name = "Generation", .value = buffer_string(&number)));
    edge_hook_add(root,
                  EDGE_HOOK(.stage = EDGE_HOOK_FINISH, .on_request = note_ending, .user = world));
    edge_scope *upstream = edge_upstream_add(
        server,
        EDGE_UPSTREAM(.name = "app", .servers = EDGE_LIST("127.0.0.1:3000", "127.0.0.1:3001")));
    edge_set_balance(upstream,
                     EDGE_BALANCE(.method = EDGE_BALANCE_ROUND_ROBIN + (int64_t)roll(world, 3)));
    add_gateways(world, server);
    add_cache(world, server);
    edge_file_add(server, EDGE_FILE(.path = "memory:/file", .bytes = file, .length = FILE_BYTES,
                                    .lent = EDGE_ON));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/file", .root = "memory:/"));
    edge_location_add(server, EDGE_LOCATION(.regex = "^/pro(.*)", .proxy_pass = "http://app"));
    edge_location_add(
        server, EDGE_LOCATION(.prefix = "/host", .handler = keep_for_later, .handler_user = world));
    edge_ip_rule_add(
        edge_location_add(server, EDGE_LOCATION(.prefix = "/denied", .proxy_pass = "http://app")),
        EDGE_IP_RULE(.deny = "all"));
}

static void reload(struct world *world) {
    edge_server *draft =
        edge_server_new(EDGE_SERVER(.allocator = allocate, .allocator_user = world));
    configure(world, draft, world->generation + 1);
    bool is_broken = roll(world, 4) == 0;
    if (is_broken)
        edge_location_add(draft, EDGE_LOCATION(.regex = "("));
    int status = edge_reload(world->server, draft);
    EXPECT(world, status == EDGE_OK ? !is_broken : is_broken || world->may_lack_memory);
    world->generation += status == EDGE_OK;
    edge_server_free(draft);
}

static size_t count_posted(struct loop *loop) {
    size_t count = 0;
    mutex_lock(&loop->posted_lock);
    LIST_FOR_EACH (link, &loop->posted)
        count++;
    mutex_unlock(&loop->posted_lock);
    return count;
}

/* The disk's one thread finishes its work between turns, so that a seed's run is always the same.
 */
static void await_disk(struct loop *loop) {
    while (list_is_empty(&loop->ready) && count_posted(loop) < loop->jobs)
        thread_yield();
}

static void turn_server(struct world *world) {
    if (world->has_stopped)
        return;
    struct worker *worker = world->server->runtime->workers.items[0];
    if (worker->services.file_threads)
        offload_set_most_threads(worker->services.file_threads, 1);
    loop_turn(&worker->loop, 0);
    await_disk(&worker->loop);
    world->has_stopped = !worker_maintain(worker);
}

static void drop_client(struct client *client, bool abandons) {
    client->protocol->close(client);
    wire_close(&client->wire, abandons && roll(client->wire.world, 2));
    client->protocol = NULL;
}

static void step_client(struct world *world, struct client *client, bool may_ask) {
    struct io *io = &world->network->io;
    if (!client->protocol && may_ask) {
        struct endpoint server = {.address = {{127, 0, 0, 1}, SERVER_PORT, ADDRESS_IPV4}};
        wire_open(&client->wire, world, io->backend->connect(io, &server, NULL));
        client->protocol = roll(world, 2) ? &http1_protocol : &http2_protocol;
        client->protocol->open(client);
    }
    if (client->protocol && mishap(world, 100))
        drop_client(client, true);
    else if (client->protocol && !client->protocol->step(client, may_ask))
        drop_client(client, false);
}

static void disturb(struct world *world, size_t step) {
    if (!world->is_stopping && roll(world, 60) == 0)
        reload(world);
    if (!world->is_stopping && world->seed % 3 == 0 && roll(world, 150) == 0)
        world->is_stopping = edge_stop(world->server) == EDGE_OK;
    if (!world->is_stopping && roll(world, 100) == 0)
        edge_cache_purge(world->server,
                         EDGE_PURGE(.prefix = "", .soft = roll(world, 2) ? EDGE_ON : EDGE_OFF));
    if (mishap(world, 20)) {
        world->network->accept_error = roll(world, 8) ? 0 : -EMFILE;
        world->network->connections_hang = roll(world, 8) == 0;
    }
    bool pauses = world->has_faults && step % STEPS_PER_PAUSE == STEPS_PER_PAUSE - 1;
    world->network->now += pauses || mishap(world, 300) ? roll(world, 40) * SECOND : MICROSECOND;
}

static bool is_settled(const struct world *world) {
    for (size_t i = 0; i < world->order_count; i++)
        if (!world->orders[i].is_over)
            return false;
    return world->is_stopping || world->order_count == MOST_ORDERS;
}

static void play(struct world *world) {
    for (size_t step = 0; !is_settled(world); step++) {
        EXPECT(world, step < MOST_STEPS);
        disturb(world, step);
        for (struct client *client = world->clients; client < world->clients + MOST_CLIENTS;
             client++)
            if (roll(world, 2))
                step_client(world, client, !world->is_stopping && world->order_count < MOST_ORDERS);
        for (size_t turns = roll(world, 3); turns > 0; turns--)
            turn_server(world);
        upstreams_step(world);
        struct order *order = &world->orders[roll(world, MOST_ORDERS)];
        if (order->handle)
            answer_for_host(order);
    }
}

static void judge(const struct world *world, const struct order *order) {
    int wanted = order->route == ROUTE_DENIED ? 403 : 200;
    EXPECT(world, order->endings <= 1 && !(order->route == ROUTE_DENIED && order->status == 200));
    EXPECT(world,
           !order->is_complete || order->status != 200 || order->received == order->download);
    bool was_accepted = order->arrivals || order->status == wanted;
    EXPECT(world, !was_accepted || order->endings == 1 || world->may_lack_memory);
    bool may_be_repeated = order->route <= ROUTE_CACHED && !order->upload && !order->is_chunked;
    EXPECT(world, order->arrivals <= 1 || may_be_repeated);
    /* A stop may turn a request away, but not one that it has begun to answer. */
    if (!world->has_faults && (!world->is_stopping || order->status))
        EXPECT(world, order->is_complete && order->status == wanted);
}

static void finish(struct world *world) {
    for (struct client *client = world->clients; client < world->clients + MOST_CLIENTS; client++)
        if (client->protocol)
            drop_client(client, false);
    edge_stop(world->server);
    edge_wait(world->server);
    for (struct order *order = world->orders; order < world->orders + world->order_count; order++) {
        if (order->handle)
            answer_for_host(order);
        judge(world, order);
    }
}

bool world_run(uint64_t seed, long failing_allocation) {
    struct world *world = memory_alloc(&memory_system, sizeof *world);
    *world = (struct world){.seed = seed,
                            .dice = seed * 0x9e3779b97f4a7c15U,
                            .has_faults = seed % 2 || failing_allocation,
                            .network = memory_network_new(&memory_system, seed),
                            .until_failure = failing_allocation,
                            .may_lack_memory = failing_allocation != 0};
    world->network->socket_capacity = (size_t)1024 << roll(world, 8);
    world->network->short_percent = (unsigned)roll(world, 3) * 30;
    for (size_t i = 0; i < CACHED_PAGES; i++)
        world->page_sizes[i] = some_size(world);
    upstreams_open(world);
    world->server =
        server_new(&(struct memory){allocate, world}, memory_network_factory(world->network));
    configure(world, world->server, 0);
    int status = edge_open(world->server);
    EXPECT(world, status == EDGE_OK ||
                      (world->may_lack_memory && (status == EDGE_ERROR_MEMORY || !world->server)));
    if (status == EDGE_OK) {
        play(world);
        finish(world);
    }
    edge_server_free(world->server);
    upstreams_close(world);
    EXPECT(world, world->blocks == 0 && world->network->open_sockets == 0);
    memory_network_free(world->network);
    bool has_failed = world->until_failure <= 0;
    memory_free(&memory_system, world);
    return has_failed;
}
