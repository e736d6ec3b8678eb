/* Sites, listeners, locations, rewrites and fixed replies. */
#include "reader/directives/listen.h"

SCOPE_SETTER(routing)

static void apply_server(const struct use *use) {
    edge_server *server = use->config->server;
    const struct word *name = &use->statement->name;
    edge_scope *site = edge_site_add(server, EDGE_SITE(.origin = ORIGIN(name)));
    use->config->site_count++;
    use->config->site_has_ssl_on = false;
    FOR_EACH_STATEMENT (child, use->statement->children)
        if (equal(child->name.text, "ssl") && child->count == 1)
            use->config->site_has_ssl_on = equal_ignoring_case(child->arguments->text, "on");
    if (apply_block(use, IN_SERVER, site).listens || !site)
        return;
    const char *address = use->config->setup->default_address;
    edge_listen(server, EDGE_LISTEN(.origin = ORIGIN(name), .address = address, .site = site,
                                    .tls = use->config->site_has_ssl_on ? EDGE_ON : 0));
}

static void read_listen_parameter(const struct use *use, const struct word *word,
                                  edge_listen_options *options) {
    struct word rest;
    union value backlog;
    if (take_socket_tuning(use, word))
        return;
    if (equal(word->text, "ssl"))
        options->tls = EDGE_ON;
    else if (equal(word->text, "proxy_protocol"))
        options->proxy_protocol = EDGE_ON;
    else if (equal(word->text, "quic"))
        options->quic = EDGE_ON;
    else if (equal(word->text, "http2"))
        options->http2 = EDGE_ON;
    else if (find_parameter(word, EDGE_LIST("default_server", "default")))
        options->default_site = EDGE_ON;
    else if (split_parameter(word, "backlog=", &rest))
        options->backlog = parse_count(use, &rest, &backlog) ? backlog.number : 0;
    else if (find_parameter(word, EDGE_LIST("setfib=", "multipath")))
        refuse_unsupported(use, word);
    else
        refuse_value(
            use, word,
            "ssl, quic, http2, proxy_protocol, default_server or backlog=N after its address");
}

static void apply_listen(const struct use *use) {
    edge_listen_options options =
        *EDGE_LISTEN(.origin = ORIGIN(use->arguments), .site = use->scope);
    for (size_t i = 1; i < use->count; i++)
        read_listen_parameter(use, &use->arguments[i], &options);
    if (use->config->site_has_ssl_on && options.quic != EDGE_ON)
        options.tls = EDGE_ON;
    use->block->listens = true;
    for (const char *const *address = listen_addresses(use); use->scope && *address; address++) {
        options.address = *address;
        if (edge_listen(use->config->server, &options) != EDGE_OK)
            break;
    }
}

static void add_server_name(const struct use *use, const struct word *word) {
    const char *name = word->text;
    if (equal(name, "$hostname") && use->config->setup->host_name)
        name = use->config->setup->host_name;
    if (name[0] != '~' && strchr(name, ','))
        refuse_value(use, word, "names with blanks between them");
    else
        edge_site_name_add(
            use->scope, EDGE_SITE_NAME(.origin = ORIGIN(word), .name = name, .any_depth = EDGE_ON));
}

static void apply_server_name(const struct use *use) {
    for (size_t i = 0; i < use->count; i++)
        add_server_name(use, &use->arguments[i]);
}

/* The modifier may stand alone or touch the path. */
static bool read_location(const struct use *use, edge_location_options *options) {
    static const char *const modifiers[] = {"=", "^~", "~*", "~", ""};
    const char *first = use->arguments[0].text;
    const char *const *found = modifiers;
    while (!after_prefix(first, *found))
        found++;
    const char *modifier = *found;
    if (use->count == 2 && (!modifier[0] || !equal(first, modifier)))
        return refuse_value(use, use->arguments, "=, ^~, ~ or ~* before its path");
    const char *path = use->count == 2 ? use->arguments[1].text : first + strlen(modifier);
    if (modifier[0] && !path[0])
        return refuse(use, use->arguments, "a path must follow \"%s\"", modifier);
    const char **field = modifier[0] == '='   ? &options->exact
                         : modifier[0] == '~' ? &options->regex
                         : first[0] == '@'    ? &options->name
                                              : &options->prefix;
    *field = path;
    options->caseless = equal(modifier, "~*") ? EDGE_ON : 0;
    options->skip_regexes = equal(modifier, "^~") ? EDGE_ON : 0;
    return true;
}

static void apply_location(const struct use *use) {
    edge_location_options options =
        *EDGE_LOCATION(.origin = ORIGIN(&use->arguments[use->count - 1]), .parent = use->scope);
    if (find_statement(use->statement->children, "internal"))
        options.internal = EDGE_ON;
    bool usable = read_location(use, &options) && use->scope;
    apply_block(use, IN_LOCATION, usable ? edge_location_add(use->config->server, &options) : NULL);
}

static void apply_rewrite(const struct use *use) {
    static const struct keyword flags[] = {{"last", EDGE_REWRITE_LAST},
                                           {"break", EDGE_REWRITE_BREAK},
                                           {"redirect", EDGE_REWRITE_REDIRECT},
                                           {"permanent", EDGE_REWRITE_PERMANENT},
                                           {NULL, 0}};
    const struct word *words = use->arguments;
    int64_t then = EDGE_REWRITE_CONTINUE;
    if (use->count == 2 || parse_keyword(use, &words[2], flags, &then))
        edge_rewrite_add(use->scope, EDGE_REWRITE(.origin = ORIGIN(words), .regex = words[0].text,
                                                  .replacement = words[1].template, .then = then));
}

static bool is_url(const char *text) {
    return after_prefix(text, "http://") || after_prefix(text, "https://") ||
           after_prefix(text, "$scheme");
}

static bool read_return(const struct use *use, edge_return_options *options) {
    const struct word *words = use->arguments;
    if (use->count == 1 && is_url(words[0].text)) {
        options->redirect = words[0].template;
        return true;
    }
    int64_t status;
    if (!read_number(words[0].text, &status) || status < 200 || status > 999)
        return refuse_value(use, words, "a status from 200 to 999, or a whole URL");
    options->status = status;
    const char *text = use->count == 2 ? words[1].template : NULL;
    if ((status >= 301 && status <= 303) || status == 307 || status == 308)
        options->redirect = text;
    else if (text && (text[0] || status < 400)) /* An empty text leaves an error its page. */
        options->body = text;
    return true;
}

static void apply_return(const struct use *use) {
    edge_return_options options = *EDGE_RETURN(.origin = ORIGIN(&use->arguments[use->count - 1]));
    if (read_return(use, &options))
        edge_return(use->scope, &options);
}

static const struct directive rows[] = {
    {"server", IN_HTTP, TAKES(0), .has_block = true, .repeats = true, .apply = apply_server},
    {"listen", IN_SERVER, TAKES(1, MANY), .repeats = true, .apply = apply_listen},
    {"server_name", IN_SERVER, TAKES(1, MANY), .repeats = true, .apply = apply_server_name},
    {"location", IN_SERVER | IN_LOCATION, TAKES(1, 2), .has_block = true, .repeats = true,
     .apply = apply_location},
    {"merge_slashes", IN_SITES, TAKES(1), FIELD(routing, merge_slashes, parse_switch)},
    {"rewrite_log", IN_HTTP_SCOPES, TAKES(1), FIELD(routing, log_rewrites, parse_switch)},
    {"internal", IN_LOCATION, TAKES(0)}, /* apply_location() looks ahead for it. */
    {"rewrite", IN_SERVER | IN_LOCATION, TAKES(2, 3), .repeats = true, .apply = apply_rewrite},
    {"return", IN_SERVER | IN_LOCATION, TAKES(1, 2), .repeats = true, .apply = apply_return},
};
const struct topic routing_topic = {rows, COUNT_OF(rows)};
