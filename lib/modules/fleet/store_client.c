/* Finding the node that has the fleet's keys, and turning the loop while it answers. */
#include "modules/fleet/store_client.h"

#include "io/blocking.h"
#include "io/dns.h"

/* For a lookup, a connection, or a reply. */
#define PATIENCE (2 * SECOND)
/* A buffer that one large message has grown beyond this is not kept. */
#define LARGEST_IDLE_BUFFER (64 * KIB)

enum {
    MOST_ATTEMPTS = 6, /* At one call, for redirects and for scripts that the node has lost. */
    LONGEST_KEY = 1024
};

struct lookup {
    struct dns_query query;
    struct dns_answer answer;
    bool is_answered;
};

static bool fail(struct store_client *client, struct text why) {
    bool is_ipv6 = text_contains(text_of(client->host), ':');
    return problem_set(&client->problem, "%s%s%s:%u: %.*s", is_ipv6 ? "[" : "", client->host,
                       is_ipv6 ? "]" : "", client->port, TEXT_ARGUMENTS(why));
}

static bool fail_with_channel(struct store_client *client) {
    const struct channel *channel = &client->channel;
    struct error_text why = channel->write_error && !channel->read_error
                                ? io_error(channel->write_error)
                                : channel_read_failure(channel);
    return fail(client, text_of(why.text));
}

bool store_client_refuse_reply(struct store_client *client) {
    return fail(client, TEXT("its reply makes no sense"));
}

static uint64_t new_deadline(const struct store_client *client) {
    loop_update_time(client->loop);
    return client->loop->now + PATIENCE;
}

/* The caller looks once more after the last turn, so a thread that was held up doesn't time out. */
static bool turn(struct store_client *client, uint64_t until, uint64_t deadline) {
    deadline = MIN(deadline, atomic_load(client->stop_by));
    if (client->loop->now >= deadline)
        return fail(client, TEXT("it doesn't answer"));
    loop_turn(client->loop, MIN(until, deadline));
    return true;
}

/* These two have nothing to do: an event ends the turn, and the waiting code then looks again. */
static void ignore_readiness(void *user) {
    (void)user;
}

static void ignore_task(struct task *task) {
    (void)task;
}

static void on_answer(struct dns_query *query, const struct dns_answer *answer) {
    struct lookup *lookup = CONTAINER_OF(query, struct lookup, query);
    lookup->answer = *answer;
    lookup->is_answered = true;
}

static bool await_answer(struct store_client *client, struct dns *dns,
                         const struct lookup *lookup) {
    for (;;) {
        uint64_t wait = dns_process(dns);
        if (lookup->is_answered)
            return lookup->answer.count || fail(client, text_of(lookup->answer.failure));
        if (!turn(client, wait == NEVER ? NEVER : client->loop->now + wait, NEVER))
            return false;
    }
}

static bool look_up(struct store_client *client, struct lookup *lookup) {
    const edge_resolver_options *settings = client->plan->resolver;
    struct dns_options options = {
        settings->servers, MIN(settings->timeout_ms, (int64_t)(PATIENCE / MILLISECOND)),
        dns_family(settings->ipv4 != EDGE_OFF, settings->ipv6 != EDGE_OFF), ignore_readiness, NULL};
    struct dns *dns = dns_new(client->loop->io, client->loop->memory, &options);
    if (!dns)
        return fail(client, TEXT("the resolver can't start"));
    lookup->query.answered = on_answer;
    dns_look_up(dns, client->host, &lookup->query);
    bool found = await_answer(client, dns, lookup);
    dns_free(dns);
    return found;
}

/* A name is looked up for each connection, since a failover often changes its address. */
static bool resolve(struct store_client *client, struct lookup *lookup) {
    struct dns_answer *answer = &lookup->answer;
    answer->count = address_parse_ip(text_of(client->host), answer->addresses);
    if (!answer->count && FEATURE_DNS)
        return look_up(client, lookup);
    if (!answer->count)
        answer->count =
            blocking_resolve(client->host, answer->addresses, MOST_DNS_ADDRESSES, &client->problem);
    return answer->count > 0;
}

static void close_channel(struct store_client *client) {
    if (client->is_open)
        channel_close(&client->channel, false);
    client->is_open = false;
    memset(client->digests, 0, sizeof client->digests);
}

void store_client_close(struct store_client *client) {
    close_channel(client);
    buffer_release(&client->output);
    buffer_release(&client->input);
    client->output = client->input = (struct buffer){0};
}

void store_client_fail(struct store_client *client) {
    store_client_close(client);
    client->failures++;
}

static const struct store_url *url_of(const struct store_client *client) {
    return &client->plan->urls.items[client->failures % client->plan->urls.count];
}

/* Nodes are often announced by address, and then have to show the name that was configured. */
static struct text name_to_verify(const struct store_client *client) {
    struct text host = text_of(client->host), configured = url_of(client)->host;
    struct address address;
    return address_parse_ip(host, &address) && !address_parse_ip(configured, &address) ? configured
                                                                                       : host;
}

static bool connect_to(struct store_client *client, struct address address) {
    struct channel *channel = &client->channel;
    struct loop *loop = client->loop;
    uint64_t deadline = new_deadline(client);
    address.port = client->port;
    int error =
        channel_connect(channel, loop, &(struct endpoint){address, NULL}, NULL, ignore_task);
    if (error)
        return fail(client, text_of(io_error(error).text));
    client->is_open = true;
    if (client->plan->tls &&
        !(channel->tls = tls_connect(loop->memory, client->plan->tls, name_to_verify(client),
                                     loop_wall_time(loop))))
        return problem_out_of_memory(&client->problem);
    enum channel_status status;
    while ((status = channel_check_connected(channel)) == CHANNEL_WAIT)
        if (!turn(client, NEVER, deadline))
            return false;
    return status == CHANNEL_READY || fail_with_channel(client);
}

/* An empty host stands for the present one. */
static bool open_channel(struct store_client *client, struct text host, uint16_t port) {
    if (host.length > LONGEST_STORE_HOST || text_contains(host, '\0'))
        return store_client_refuse_reply(client);
    close_channel(client);
    if (host.length) {
        memcpy(client->host, host.data, host.length);
        client->host[host.length] = '\0';
    }
    client->port = port;
    struct lookup lookup = {0};
    if (!resolve(client, &lookup))
        return false;
    size_t first = client->failures / client->plan->urls.count;
    for (size_t i = 0; i < lookup.answer.count; i++) {
        if (connect_to(client, lookup.answer.addresses[(first + i) % lookup.answer.count]))
            return true;
        close_channel(client);
    }
    return false;
}

static void empty(const struct store_client *client, struct buffer *buffer) {
    if (!buffer->memory || buffer->capacity > LARGEST_IDLE_BUFFER) {
        buffer_release(buffer);
        *buffer = buffer_growing(NULL, 0, client->loop->memory, LARGEST_STORE_MESSAGE);
    }
    buffer_clear(buffer);
}

static bool receive(struct store_client *client, uint64_t deadline) {
    struct resp_scanner scanner = {0};
    for (;;) {
        struct text bytes;
        channel_flush(&client->channel);
        enum channel_status status = channel_peek(&client->channel, &bytes);
        if (status == CHANNEL_READY) {
            buffer_append(&client->input, bytes);
            channel_consume(&client->channel, bytes.length);
        } else if (status != CHANNEL_WAIT || client->channel.write_error) {
            return fail_with_channel(client);
        }
        if (client->input.failed)
            return fail(client, TEXT("there is no room for its reply"));
        enum resp_status found = resp_scan(&scanner, buffer_text(&client->input));
        if (found != RESP_PARTIAL)
            return (found == RESP_WHOLE && scanner.length == client->input.length) ||
                   store_client_refuse_reply(client);
        if (!turn(client, status == CHANNEL_READY ? 0 : NEVER, deadline))
            return false;
    }
}

struct store_reply {
    struct resp_item first;
    struct cursor rest;
};

/* An error is a reply like any other here. */
static bool ask(struct store_client *client, const struct text *words, size_t count,
                struct store_reply *reply) {
    uint64_t deadline = new_deadline(client);
    empty(client, &client->output);
    empty(client, &client->input);
    resp_write_command(words, count, &client->output);
    if (client->output.failed)
        return problem_out_of_memory(&client->problem);
    bool sent = channel_write_buffer(&client->channel, &client->output);
    if (text_equal(words[0], TEXT("AUTH")))
        memory_wipe(client->output.data, client->output.length);
    if (!sent)
        return fail_with_channel(client);
    if (!receive(client, deadline))
        return false;
    reply->rest = cursor_of(buffer_text(&client->input));
    return resp_take(&reply->rest, &reply->first) == RESP_WHOLE ||
           store_client_refuse_reply(client);
}

#define ASK(client, reply, ...)                     \
    ask(client, (const struct text[]){__VA_ARGS__}, \
        sizeof((const struct text[]){__VA_ARGS__}) / sizeof(struct text), reply)

static bool is_success(struct store_client *client, const struct store_reply *reply) {
    return reply->first.kind != RESP_ERROR || fail(client, reply->first.text);
}

static bool authenticate(struct store_client *client, struct store_reply *reply) {
    struct text user = url_of(client)->user, password = client->plan->password;
    *reply = (struct store_reply){0};
    if (!password.data)
        return true;
    return user.length ? ASK(client, reply, TEXT("AUTH"), user, password)
                       : ASK(client, reply, TEXT("AUTH"), password);
}

static bool move_to(struct store_client *client, struct text host, uint16_t port) {
    struct text database = url_of(client)->database;
    struct store_reply reply;
    return open_channel(client, host, port) && authenticate(client, &reply) &&
           is_success(client, &reply) &&
           (!database.length ||
            (ASK(client, &reply, TEXT("SELECT"), database) && is_success(client, &reply)));
}

/* The next two items are a host and a port. */
static bool move_to_named(struct store_client *client, struct cursor *items, const char *if_none) {
    struct resp_item host, port;
    uint16_t number;
    if (resp_take(items, &host) != RESP_WHOLE || resp_take(items, &port) != RESP_WHOLE ||
        !host.text.length || !address_parse_port(port.text, &number))
        return fail(client, text_of(if_none));
    return move_to(client, host.text, number);
}

/* A Sentinel may have no password though the primary has one, so its refusal is ignored. */
static bool connect_by_url(struct store_client *client) {
    const struct store_url *url = url_of(client);
    struct text primary = text_of(client->plan->options->sentinel);
    struct store_reply reply;
    if (!primary.data)
        return move_to(client, url->host, url->port);
    return open_channel(client, url->host, url->port) && authenticate(client, &reply) &&
           ASK(client, &reply, TEXT("SENTINEL"), TEXT("GET-MASTER-ADDR-BY-NAME"), primary) &&
           is_success(client, &reply) &&
           move_to_named(client, &reply.rest, "the Sentinel knows no primary of that name");
}

static bool leave_replica(struct store_client *client) {
    struct store_reply reply;
    struct resp_item role;
    if (!ASK(client, &reply, TEXT("ROLE")))
        return false;
    if (resp_take(&reply.rest, &role) != RESP_WHOLE || !text_equal(role.text, TEXT("slave")))
        reply.rest = cursor_of(TEXT(""));
    return move_to_named(client, &reply.rest, "it is a replica, and doesn't say of what");
}

static bool load_script(struct store_client *client, enum fleet_script script) {
    struct store_reply reply;
    if (client->digests[script][0])
        return true;
    if (!ASK(client, &reply, TEXT("SCRIPT"), TEXT("LOAD"), text_of(fleet_scripts[script])) ||
        !is_success(client, &reply))
        return false;
    if (reply.first.text.length != SCRIPT_DIGEST_SIZE)
        return store_client_refuse_reply(client);
    memcpy(client->digests[script], reply.first.text.data, SCRIPT_DIGEST_SIZE);
    return true;
}

/* The braces put all of a fleet's keys in one of a cluster's slots. */
static struct text write_key(const struct store_client *client, struct store_key key,
                             char storage[LONGEST_KEY]) {
    struct buffer out = buffer_over(storage, LONGEST_KEY);
    buffer_format(&out, "edge:1:{%s}:%s", client->plan->options->name, key.kind);
    buffer_append(&out, text_head(key.name, LONGEST_KEY - out.length));
    return buffer_text(&out);
}

static bool evaluate(struct store_client *client, const struct script_call *call,
                     struct store_reply *reply) {
    char keys[COUNT_OF(call->keys)][LONGEST_KEY];
    struct text words[5 + COUNT_OF(keys)] = {TEXT("EVALSHA"),
                                             {client->digests[call->script], SCRIPT_DIGEST_SIZE},
                                             call->keys[1].kind ? TEXT("2") : TEXT("1")};
    size_t count = 3;
    for (size_t i = 0; i < COUNT_OF(keys) && call->keys[i].kind; i++)
        words[count++] = write_key(client, call->keys[i], keys[i]);
    words[count++] = text_of_bytes(client->instance, sizeof client->instance);
    words[count++] = buffer_text(call->input);
    return ask(client, words, count, reply);
}

/* After each of these errors the script has changed nothing, so it can be run again. */
static bool recover(struct store_client *client, enum fleet_script script, struct text error,
                    struct resp_redirect *redirect) {
    *redirect = (struct resp_redirect){0};
    if (text_starts_with(error, TEXT("NOSCRIPT"))) {
        client->digests[script][0] = '\0';
        return true;
    }
    if (resp_read_redirect(error, redirect))
        return move_to(client, redirect->host, redirect->port);
    return text_after(error, TEXT("READONLY")).data ? leave_replica(client) : fail(client, error);
}

bool store_client_run(struct store_client *client, const struct script_call *call,
                      struct cursor *result) {
    if (call->input->failed)
        return problem_out_of_memory(&client->problem);
    if (!client->is_open && !connect_by_url(client))
        return false;
    struct resp_redirect redirect = {0};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        struct store_reply reply;
        if (!load_script(client, call->script) ||
            (redirect.is_temporary && !ASK(client, &reply, TEXT("ASKING"))) ||
            !evaluate(client, call, &reply))
            return false;
        *result = cursor_of(reply.first.text);
        if (reply.first.kind != RESP_ERROR)
            return reply.first.kind == RESP_STRING || store_client_refuse_reply(client);
        if (!recover(client, call->script, reply.first.text, &redirect))
            return false;
    }
    return fail(client, TEXT("it keeps sending us elsewhere"));
}
