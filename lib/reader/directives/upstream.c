/* Upstream blocks and the resolver. */
#include "reader/directives/values.h"

SCOPE_SETTER(pool)
SCOPE_SETTER(resolver)

static void apply_upstream(const struct use *use) {
    const struct word *name = use->arguments;
    edge_scope *upstream = edge_upstream_add(
        use->config->server, EDGE_UPSTREAM(.origin = ORIGIN(name), .name = name->text));
    apply_block(use, IN_UPSTREAM, upstream);
}

static void read_server_parameter(const struct use *use, const struct word *word,
                                  edge_upstream_server_options *options) {
    /* Names always follow DNS, which is what "resolve" asks for. */
    if (equal(word->text, "resolve") || take_flag(word, "backup", &options->backup) ||
        take_flag(word, "down", &options->down) || take_flag(word, "drain", &options->drain) ||
        take_number(use, word, "max_conns=", parse_count_or_off, &options->max_connections) ||
        take_number(use, word, "slow_start=", parse_time_or_off, &options->slow_start_ms) ||
        take_number(use, word, "weight=", parse_count, &options->weight) ||
        take_number(use, word, "max_fails=", parse_count_or_off, &options->max_fails) ||
        take_number(use, word, "fail_timeout=", parse_time_or_off, &options->fail_timeout_ms))
        return;
    struct word rest;
    if (split_parameter(word, "quic_id=", &rest))
        options->quic_id = rest.text;
    else if (split_parameter(word, "route=", &rest))
        options->route = rest.text;
    else if (split_parameter(word, "service=", &rest))
        options->service = rest.text;
    else
        refuse_value(use, word,
                     "weight=, max_conns=, max_fails=, fail_timeout=, slow_start=, route=, "
                     "service=, quic_id=, resolve, backup, down or drain");
}

static void apply_server(const struct use *use) {
    const struct word *words = use->arguments;
    edge_upstream_server_options options =
        *EDGE_UPSTREAM_SERVER(.origin = ORIGIN(words), .address = words->text);
    for (size_t i = 1; i < use->count; i++)
        read_server_parameter(use, &words[i], &options);
    /* A server that is to be marked down for no time is never marked down. */
    if (options.fail_timeout_ms == EDGE_OFF) {
        options.fail_timeout_ms = 0;
        options.max_fails = EDGE_OFF;
    }
    edge_upstream_server_add(use->scope, &options);
}

static void set_balance(const struct use *use, int64_t method, const char *key) {
    const struct word *name = &use->statement->name;
    for (const char *const *other = EDGE_LIST("least_conn", "ip_hash", "hash", "random"); *other;
         other++)
        if (!equal(*other, name->text) && block_find(use->block, *other))
            warn(use, name, "this replaces \"%s\": an upstream has one way to balance", *other);
    edge_set_balance(use->scope, EDGE_BALANCE(.origin = ORIGIN(key ? use->arguments : name),
                                              .method = method, .key = key));
}

static void apply_least_conn(const struct use *use) {
    set_balance(use, EDGE_BALANCE_LEAST_CONNECTIONS, NULL);
}

static void apply_ip_hash(const struct use *use) {
    set_balance(use, EDGE_BALANCE_IP_HASH, NULL);
}

static void apply_hash(const struct use *use) {
    if (use->count == 2 && !equal(use->arguments[1].text, "consistent"))
        refuse_value(use, &use->arguments[1], "\"consistent\"");
    set_balance(use, use->count == 2 ? EDGE_BALANCE_CONSISTENT_HASH : EDGE_BALANCE_HASH,
                use->arguments->template);
}

static void apply_random(const struct use *use) {
    if (use->count && !equal(use->arguments[0].text, "two"))
        refuse_value(use, use->arguments, "\"two\"");
    else if (use->count == 2 && after_prefix(use->arguments[1].text, "least_time="))
        refuse_unsupported(use, &use->arguments[1]);
    else if (use->count == 2 && !equal(use->arguments[1].text, "least_conn"))
        refuse_value(use, &use->arguments[1], "\"least_conn\" after \"two\"");
    set_balance(use, use->count ? EDGE_BALANCE_RANDOM_TWO : EDGE_BALANCE_RANDOM, NULL);
}

/* Reads "200" or "200-399". */
static void read_statuses(const struct use *use, const struct word *word,
                          edge_health_check_options *options) {
    char least[4] = {0};
    const char *dash = strchr(word->text, '-');
    if (dash && dash - word->text == sizeof least - 1)
        memcpy(least, word->text, sizeof least - 1);
    if (!read_number(dash ? least : word->text, &options->least_status) ||
        !read_number(dash ? dash + 1 : word->text, &options->most_status) || !options->least_status)
        refuse_value(use, word, "a status or a range, such as 200-399");
}

static void read_check_parameter(const struct use *use, const struct word *word,
                                 edge_health_check_options *options) {
    struct word rest;
    if (split_parameter(word, "uri=", &rest))
        options->uri = rest.text;
    else if (split_parameter(word, "host=", &rest))
        options->host = rest.text;
    else if (split_parameter(word, "status=", &rest))
        read_statuses(use, &rest, options);
    else if (split_parameter(word, "type=", &rest))
        parse_keyword(use, &rest, KEYWORDS({"http", EDGE_CHECK_HTTP}, {"grpc", EDGE_CHECK_GRPC}),
                      &options->type);
    else if (split_parameter(word, "grpc_service=", &rest))
        options->grpc_service = rest.text;
    else if (!take_number(use, word, "grpc_status=", parse_count, &options->grpc_status) &&
             !take_flag(word, "connect_only", &options->connect_only) &&
             !take_number(use, word, "interval=", parse_time, &options->interval_ms) &&
             !take_number(use, word, "timeout=", parse_time, &options->timeout_ms) &&
             !take_number(use, word, "passes=", parse_count, &options->passes) &&
             !take_number(use, word, "fails=", parse_count, &options->fails))
        refuse_value(use, word,
                     "uri=, host=, status=, interval=, timeout=, passes=, fails=, type=, "
                     "grpc_service=, grpc_status= or connect_only");
}

static void apply_health_check(const struct use *use) {
    edge_health_check_options options = *EDGE_HEALTH_CHECK(.origin = ORIGIN(&use->statement->name));
    for (size_t i = 0; i < use->count; i++)
        read_check_parameter(use, &use->arguments[i], &options);
    edge_set_health_check(use->scope, &options);
}

static void apply_resolver(const struct use *use) {
    enum {
        MOST_SERVERS = 8
    };
    const char *servers[MOST_SERVERS + 1] = {0};
    size_t count = 0;
    edge_resolver_options options =
        *EDGE_RESOLVER(.origin = ORIGIN(use->arguments), .servers = servers);
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++) {
        if (take_number(use, word, "valid=", parse_time, &options.valid_ms) ||
            take_number(use, word, "ipv4=", parse_switch, &options.ipv4) ||
            take_number(use, word, "ipv6=", parse_switch, &options.ipv6))
            continue;
        if (count == MOST_SERVERS)
            refuse(use, word, "a resolver has %d servers at most", MOST_SERVERS);
        else
            servers[count++] = word->text;
    }
    edge_set_resolver(use->scope, &options);
}

static void read_cookie_parameter(const struct use *use, const struct word *word,
                                  edge_sticky_options *options) {
    struct word rest;
    if (equal(word->text, "expires=max"))
        options->lifetime_ms = EDGE_OFF;
    else if (split_parameter(word, "domain=", &rest))
        options->domain = rest.template;
    else if (split_parameter(word, "samesite=", &rest))
        options->same_site = rest.template;
    else if (split_parameter(word, "path=", &rest))
        options->path = rest.text;
    else if (!take_number(use, word, "expires=", parse_time, &options->lifetime_ms) &&
             !take_flag(word, "httponly", &options->http_only) &&
             !take_flag(word, "secure", &options->secure))
        refuse_value(use, word, "expires=, domain=, path=, samesite=, httponly or secure");
}

/* A zone remembers as many sessions as nginx's does, about 4,000 for each megabyte. */
static void read_session_zone(const struct use *use, const struct word *word,
                              edge_sticky_options *options) {
    const char *colon = strchr(word->text, ':');
    union value size;
    if (!colon) {
        refuse_value(use, word, "zone=NAME:SIZE");
    } else if (parse_size(use, &(struct word){colon + 1, colon + 1, word->position}, &size)) {
        options->zone = pool_copy(&use->config->pool, word->text, (size_t)(colon - word->text));
        options->sessions = (size.number - 1) / 256 + 1;
    }
}

/* A session is always learnt from the response's head, which is what "header" asks for. */
static void read_learning(const struct use *use, edge_sticky_options *options) {
    const char **create = pool_allocate(&use->config->pool, use->count * sizeof *create);
    const char **lookup = pool_allocate(&use->config->pool, use->count * sizeof *lookup);
    options->create = create;
    options->lookup = lookup;
    for (const struct word *word = use->arguments + 1; word < use->arguments + use->count; word++) {
        struct word rest;
        if (split_parameter(word, "create=", &rest))
            *create++ = rest.template;
        else if (split_parameter(word, "lookup=", &rest))
            *lookup++ = rest.template;
        else if (split_parameter(word, "zone=", &rest))
            read_session_zone(use, &rest, options);
        else if (equal(word->text, "sync"))
            refuse_unsupported(use, word);
        else if (!equal(word->text, "header") &&
                 !take_number(use, word, "timeout=", parse_time, &options->timeout_ms))
            refuse_value(use, word, "create=, lookup=, zone=, timeout= or header");
    }
}

static void apply_sticky(const struct use *use) {
    const struct word *words = use->arguments;
    edge_sticky_options options = *EDGE_STICKY(.origin = ORIGIN(words));
    if (equal(words[0].text, "cookie")) {
        options.cookie = words[1].text;
        for (size_t i = 2; i < use->count; i++)
            read_cookie_parameter(use, &words[i], &options);
    } else if (equal(words[0].text, "route")) {
        const char **routes = pool_allocate(&use->config->pool, use->count * sizeof *routes);
        for (size_t i = 1; i < use->count; i++)
            routes[i - 1] = words[i].template;
        options.routes = routes;
    } else if (equal(words[0].text, "learn")) {
        read_learning(use, &options);
    } else {
        refuse_value(use, words, "cookie, route or learn");
        return;
    }
    edge_set_sticky(use->scope, &options);
}

static const struct directive rows[] = {
    {"upstream", IN_HTTP, TAKES(1), .has_block = true, .repeats = true, .apply = apply_upstream},
    {"server", IN_UPSTREAM, TAKES(1, MANY), .repeats = true, .apply = apply_server},
    {"least_conn", IN_UPSTREAM, TAKES(0), .apply = apply_least_conn},
    {"ip_hash", IN_UPSTREAM, TAKES(0), .apply = apply_ip_hash},
    {"hash", IN_UPSTREAM, TAKES(1, 2), .apply = apply_hash},
    {"random", IN_UPSTREAM, TAKES(0, 2), .apply = apply_random},
    {"sticky", IN_UPSTREAM, TAKES(2, MANY), .apply = apply_sticky},
    {"health_check", IN_UPSTREAM, TAKES(0, MANY), .apply = apply_health_check},
    {"keepalive", IN_UPSTREAM, TAKES(1), FIELD(pool, idle_connections, parse_count_or_off)},
    {"keepalive_requests", IN_UPSTREAM, TAKES(1),
     FIELD(pool, requests_per_connection, parse_count)},
    {"keepalive_time", IN_UPSTREAM, TAKES(1), FIELD(pool, lifetime_ms, parse_time)},
    {"keepalive_timeout", IN_UPSTREAM, TAKES(1), FIELD(pool, idle_timeout_ms, parse_time)},
    {"resolver", IN_PROXY_SCOPES | IN_STREAM_SCOPES, TAKES(1, MANY), .apply = apply_resolver},
    {"resolver_timeout", IN_PROXY_SCOPES | IN_STREAM_SCOPES, TAKES(1),
     FIELD(resolver, timeout_ms, parse_time)},
};
const struct topic upstream_topic = {rows, COUNT_OF(rows)};
