/* Drives c-ares with a backend's watches. */
#include "io/native.h"

#include "base/cursor.h"
#include "io/dns.h"

#include <ares.h>

/* c-ares keeps a UDP and a TCP socket for each server. */
enum {
    MOST_SERVERS = 8,
    MOST_SOCKETS = 2 * MOST_SERVERS,
    DNS_PORT = 53,
    CLASS_INTERNET = 1,
    TYPE_SERVICE = 33,
    HEADER_SIZE = 12
};
/* The second try waits twice as long as the first. */
enum {
    TRIES = 2,
    WAITS_IN_ALL = 3
};

struct dns_socket {
    struct io_watch watch;
    struct dns *dns;
    unsigned events;
};

struct dns {
    struct io *io;
    const struct memory *memory;
    struct dns_options options;
    ares_channel channel;
    struct dns_socket sockets[MOST_SOCKETS]; /* An entry with no events is free. */
};

static void on_ready(struct io_watch *watch, unsigned events) {
    struct dns_socket *socket = CONTAINER_OF(watch, struct dns_socket, watch);
    socket->events |= events;
    socket->dns->options.ready(socket->dns->options.user);
}

static struct dns_socket *socket_for(struct dns *dns, int descriptor) {
    struct dns_socket *unused = NULL;
    for (struct dns_socket *socket = dns->sockets; socket < dns->sockets + MOST_SOCKETS; socket++) {
        if (!socket->watch.wanted)
            unused = socket;
        else if (socket->watch.descriptor == descriptor)
            return socket;
    }
    if (unused)
        *unused = (struct dns_socket){{.ready = on_ready, .descriptor = descriptor}, dns, 0};
    return unused;
}

static void on_socket_state(void *user, ares_socket_t descriptor, int readable, int writable) {
    struct dns *dns = user;
    struct dns_socket *socket = socket_for(dns, (int)descriptor);
    if (socket)
        io_watch(dns->io, &socket->watch,
                 (readable ? IO_READABLE : 0U) | (writable ? IO_WRITABLE : 0U));
}

static bool set_servers(struct dns *dns, const char *const *servers) {
    struct ares_addr_port_node nodes[MOST_SERVERS] = {0};
    for (size_t i = 0; i < MOST_SERVERS && servers[i]; i++) {
        struct address address;
        if (!address_parse(text_of(servers[i]), &address))
            return false;
        nodes[i].family = address.family == ADDRESS_IPV4 ? AF_INET : AF_INET6;
        memcpy(&nodes[i].addr, address.ip, sizeof address.ip);
        nodes[i].udp_port = nodes[i].tcp_port = address.port ? address.port : DNS_PORT;
        if (i > 0)
            nodes[i - 1].next = &nodes[i];
    }
    return ares_set_servers_ports(dns->channel, nodes) == ARES_SUCCESS;
}

#ifdef _WIN32
static BOOL WINAPI start_once(INIT_ONCE *once, void *parameter, void **context) {
    (void)once, (void)parameter, (void)context;
    return ares_library_init(ARES_LIB_INIT_ALL) == ARES_SUCCESS;
}
#endif

/* Only on Windows does c-ares insist on a global start, which isn't safe from several threads. */
static bool start_library(void) {
#ifdef _WIN32
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    return InitOnceExecuteOnce(&once, start_once, NULL, NULL);
#else
    return true;
#endif
}

struct dns *dns_new(struct io *io, const struct memory *memory, const struct dns_options *options) {
    struct dns *dns = start_library() ? memory_zalloc(memory, sizeof *dns) : NULL;
    if (!dns)
        return NULL;
    *dns = (struct dns){.io = io, .memory = memory, .options = *options};
    bool has_servers = options->servers && options->servers[0];
    struct ares_options settings = {
        .timeout = (int)(options->timeout_ms / WAITS_IN_ALL),
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = dns,
        .flags = ARES_FLAG_NOSEARCH,
    };
    /* The system's search domains apply only with the system's servers. */
    int mask = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB |
               (has_servers ? ARES_OPT_FLAGS | ARES_OPT_DOMAINS : 0);
    if (ares_init_options(&dns->channel, &settings, mask) != ARES_SUCCESS) {
        memory_free(memory, dns);
        return NULL;
    }
    if (!has_servers || set_servers(dns, options->servers))
        return dns;
    dns_free(dns);
    return NULL;
}

void dns_free(struct dns *dns) {
    ares_destroy(dns->channel);
    memory_free(dns->memory, dns);
}

static void collect(const struct ares_addrinfo *result, struct dns_answer *answer) {
    for (const struct ares_addrinfo_cname *alias = result->cnames; alias; alias = alias->next)
        if (alias->ttl > 0)
            answer->ttl = MIN(answer->ttl, (uint32_t)alias->ttl);
    for (const struct ares_addrinfo_node *node = result->nodes; node; node = node->ai_next) {
        native_collect(node->ai_addr, node->ai_addrlen, answer->addresses, &answer->count,
                       MOST_DNS_ADDRESSES);
        answer->ttl = MIN(answer->ttl, (uint32_t)MAX(node->ai_ttl, 0));
    }
}

static bool has_family(const struct dns_answer *answer, enum address_family family) {
    for (size_t i = 0; i < answer->count; i++)
        if (answer->addresses[i].family == family)
            return true;
    return false;
}

static void ask(struct dns_query *query, enum address_family family);

/*
 * When asked for both families, c-ares reports one outcome, so a SERVFAIL for one family hides
 * behind the other's answer. A family that has vanished is asked about alone before we believe
 * that.
 */
static bool ask_about_missing_family(struct dns_query *query) {
    if (query->dns->options.family != ADDRESS_NONE)
        return false;
    for (enum address_family family = query->family + 1; family <= ADDRESS_IPV6; family++) {
        if ((query->expected_families & 1U << family) && !has_family(&query->answer, family)) {
            query->family = family;
            ask(query, family);
            return true;
        }
    }
    return false;
}

static void on_answer(void *user, int status, int timeouts, struct ares_addrinfo *result) {
    (void)timeouts;
    struct dns_query *query = user;
    if (status == ARES_EDESTRUCTION)
        return;
    struct dns_answer *answer = &query->answer;
    if (result) {
        collect(result, answer);
        ares_freeaddrinfo(result);
    }
    bool is_answered = status == ARES_SUCCESS || status == ARES_ENOTFOUND || status == ARES_ENODATA;
    if (!is_answered || !answer->failure)
        answer->failure = ares_strerror(status ? status : ARES_ENODATA);
    if (!is_answered)
        answer->unknown_families |= query->family ? 1U << query->family : query->expected_families;
    if ((!is_answered && !query->family) || !ask_about_missing_family(query))
        query->answered(query, answer);
}

static void ask(struct dns_query *query, enum address_family family) {
    /* Sorting would connect a socket to each address, to rank what we balance over anyway. */
    struct ares_addrinfo_hints hints = {
        .ai_flags = ARES_AI_NOSORT,
        .ai_family = family == ADDRESS_IPV4   ? AF_INET
                     : family == ADDRESS_IPV6 ? AF_INET6
                                              : AF_UNSPEC,
        .ai_socktype = SOCK_STREAM,
    };
    ares_getaddrinfo(query->dns->channel, query->name, NULL, &hints, on_answer, query);
}

void dns_look_up(struct dns *dns, const char *name, struct dns_query *query) {
    query->dns = dns;
    query->name = name;
    query->family = ADDRESS_NONE;
    query->answer = (struct dns_answer){.ttl = UINT32_MAX};
    ask(query, dns->options.family);
}

static bool skip_name(struct text message, struct cursor *cursor) {
    char *name;
    long length;
    struct text skipped;
    if (cursor_at_end(cursor) ||
        ares_expand_name((const unsigned char *)cursor->rest.data,
                         (const unsigned char *)message.data, (int)message.length, &name,
                         &length) != ARES_SUCCESS)
        return false;
    ares_free_string(name);
    return cursor_take(cursor, (size_t)length, &skipped);
}

/* c-ares has checked the message and its one question, but leaves the TTLs out of SRV records. */
static uint32_t smallest_ttl(struct text message) {
    struct cursor header = cursor_of(text_skip(message, 6));
    struct cursor cursor = cursor_of(text_skip(message, HEADER_SIZE));
    uint64_t count;
    uint64_t smallest = INT32_MAX;
    struct text skipped;
    if (!cursor_integer(&header, 2, &count) || !skip_name(message, &cursor) ||
        !cursor_take(&cursor, 4, &skipped))
        return 0;
    for (uint64_t ttl; count > 0; count--) {
        if (!skip_name(message, &cursor) || !cursor_take(&cursor, 4, &skipped) ||
            !cursor_integer(&cursor, 4, &ttl) || !cursor_vector(&cursor, 2, &skipped))
            return 0;
        smallest = MIN(smallest, ttl);
    }
    return (uint32_t)smallest;
}

/* Keeps the records in order of priority. Of too many, those of the lowest priority are dropped. */
static void add_service(struct dns_services *answer, const struct ares_srv_reply *reply) {
    struct dns_service record = {
        .port = reply->port, .priority = reply->priority, .weight = reply->weight};
    struct buffer target = buffer_over(record.target, sizeof record.target - 1);
    buffer_append(&target, text_of(reply->host));
    size_t place = answer->count;
    answer->count = MIN(answer->count + 1, MOST_DNS_SERVICES);
    for (; place > 0 && answer->records[place - 1].priority > record.priority; place--)
        if (place < MOST_DNS_SERVICES)
            answer->records[place] = answer->records[place - 1];
    if (place < MOST_DNS_SERVICES)
        answer->records[place] = record;
}

static void on_services(void *user, int status, int timeouts, unsigned char *message, int length) {
    (void)timeouts;
    struct dns_service_query *query = user;
    struct ares_srv_reply *replies = NULL;
    if (status == ARES_EDESTRUCTION)
        return;
    if (status == ARES_SUCCESS)
        status = ares_parse_srv_reply(message, length, &replies);
    struct dns_services answer = {
        .ttl = replies ? smallest_ttl(text_of_bytes(message, (size_t)length)) : 0,
        .failure = ares_strerror(status ? status : ARES_ENODATA),
        .is_unknown = status != ARES_SUCCESS && status != ARES_ENOTFOUND && status != ARES_ENODATA,
    };
    for (const struct ares_srv_reply *reply = replies; reply; reply = reply->next)
        add_service(&answer, reply);
    ares_free_data(replies);
    query->answered(query, &answer);
}

void dns_look_up_service(struct dns *dns, const char *name, struct dns_service_query *query) {
    ares_search(dns->channel, name, CLASS_INTERNET, TYPE_SERVICE, on_services, query);
}

uint64_t dns_process(struct dns *dns) {
    for (struct dns_socket *socket = dns->sockets; socket < dns->sockets + MOST_SOCKETS; socket++) {
        unsigned events = socket->events & socket->watch.wanted;
        ares_socket_t descriptor = (ares_socket_t)socket->watch.descriptor;
        socket->events = 0;
        if (events)
            ares_process_fd(dns->channel, events & IO_READABLE ? descriptor : ARES_SOCKET_BAD,
                            events & IO_WRITABLE ? descriptor : ARES_SOCKET_BAD);
    }
    ares_process_fd(dns->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    struct timeval wait;
    if (!ares_timeout(dns->channel, NULL, &wait))
        return NEVER;
    return (uint64_t)wait.tv_sec * SECOND + (uint64_t)wait.tv_usec * (MILLISECOND / 1000) +
           MILLISECOND;
}
