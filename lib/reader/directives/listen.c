/* A listener's range of ports, and the parameters that are about its sockets. */
#include "reader/directives/listen.h"

/* Gives the length of what precedes the ports, if the address ends in "FIRST-LAST". */
static bool split_range(struct pool *pool, const char *address, size_t *host_length, int64_t *first,
                        int64_t *last) {
    const char *colon = strrchr(address, ':');
    const char *ports = colon ? colon + 1 : address;
    const char *dash = strchr(ports, '-');
    *host_length = (size_t)(ports - address);
    return dash && !after_prefix(address, "unix:") && read_number(dash + 1, last) &&
           read_number(pool_copy(pool, ports, (size_t)(dash - ports)), first) && *first > 0 &&
           *first <= *last && *last <= UINT16_MAX;
}

/* A range that makes no sense is passed on whole, for the library to refuse. */
const char *const *listen_addresses(const struct use *use) {
    struct pool *pool = &use->config->pool;
    const char *address = use->arguments->text;
    size_t host_length;
    int64_t first = 0;
    int64_t last = 0;
    bool is_range = split_range(pool, address, &host_length, &first, &last);
    size_t count = is_range ? (size_t)(last - first) + 1 : 1;
    const char **addresses = pool_allocate(pool, (count + 1) * sizeof *addresses);
    for (size_t i = 0; i < count; i++)
        addresses[i] =
            is_range ? pool_format(pool, "%.*s%zu", (int)host_length, address, (size_t)first + i)
                     : address;
    addresses[count] = NULL;
    return addresses;
}

/* Reads "on", "off" or "IDLE:INTERVAL:PROBES", of which any part may be left out. */
static bool read_keepalive(const struct use *use, const struct word *word,
                           edge_listener_options *options) {
    options->keepalive = equal(word->text, "off") ? EDGE_OFF : EDGE_ON;
    if (equal(word->text, "on") || equal(word->text, "off"))
        return true;
    int64_t *const fields[] = {&options->keepalive_idle_ms, &options->keepalive_interval_ms,
                               &options->keepalive_probes};
    const char *rest = word->text;
    for (size_t i = 0; i < COUNT_OF(fields) && *rest; i++) {
        size_t length = strcspn(rest, ":");
        const char *text = pool_copy(&use->config->pool, rest, length);
        value_parser *parse = fields[i] == &options->keepalive_probes ? parse_count : parse_time;
        union value value = {0};
        if (length && !parse(use, &(struct word){text, text, word->position}, &value))
            return false;
        *fields[i] = value.number;
        rest += length + (rest[length] == ':');
    }
    return (!*rest && (*fields[0] || *fields[1] || *fields[2])) ||
           refuse_value(use, word, "so_keepalive=on, off or IDLE:INTERVAL:PROBES");
}

static bool read_option(const struct use *use, const struct word *word,
                        edge_listener_options *options) {
    struct word rest;
    if (split_parameter(word, "so_keepalive=", &rest)) {
        read_keepalive(use, &rest, options);
        return true;
    }
    return take_flag(word, "ipv6only=off", &options->dual_stack) ||
           take_number(use, word, "sndbuf=", parse_size, &options->send_buffer_bytes) ||
           take_number(use, word, "rcvbuf=", parse_size, &options->receive_buffer_bytes);
}

bool take_socket_tuning(const struct use *use, const struct word *word) {
    edge_listener_options options = *EDGE_LISTENER(.origin = ORIGIN(word));
    if (!read_option(use, word, &options)) {
        const char *idle =
            find_parameter(word, EDGE_LIST("reuseport", "deferred", "bind", "ipv6only=on",
                                           "fastopen=", "accept_filter="));
        if (idle)
            note_no_effect(use, idle, word);
        return idle != NULL;
    }
    for (size_t i = 1; i < use->count; i++)
        if (find_parameter(&use->arguments[i], EDGE_LIST("udp", "quic")))
            options.udp = EDGE_ON;
    for (const char *const *address = listen_addresses(use); use->scope && *address; address++) {
        options.address = *address;
        if (edge_listener_configure(use->config->server, &options) != EDGE_OK)
            break;
    }
    return true;
}
