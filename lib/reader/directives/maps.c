/* Maps, geos and splits, and the rule that sets a variable. */
#include "reader/directives/values.h"

/* Reports an error and returns NULL if the word isn't "$name". */
static const char *read_variable(const struct use *use, const struct word *word) {
    const char *name = after_prefix(word->text, "$");
    if (!name || !name[0])
        refuse_value(use, word, "a variable such as $name");
    else
        return name;
    return NULL;
}

static bool is_flag(const struct statement *line, const char *name) {
    return line->count == 0 && !line->has_block && equal(line->name.text, name);
}

/* Says whether the line is a setting, rather than an entry. */
static bool read_setting(const struct statement *line, edge_map_options *options) {
    if (is_flag(line, "hostnames"))
        options->host_names = EDGE_ON;
    else if (is_flag(line, "volatile"))
        options->is_volatile = EDGE_ON;
    else if (line->count == 1 && !line->has_block && equal(line->name.text, "default"))
        options->fallback = line->arguments->template;
    else
        return false;
    return true;
}

static void add_entry(const struct use *use, edge_scope *map, const struct statement *line) {
    const char *key = line->name.text;
    if (line->count != 1 || line->has_block) {
        refuse(use, &line->name, "a line of a map is a key and a value, and then a \";\"");
        return;
    }
    edge_map_entry_options entry =
        *EDGE_MAP_ENTRY(.origin = ORIGIN(&line->name), .value = line->arguments->template);
    entry.caseless = after_prefix(key, "~*") ? EDGE_ON : 0;
    if (key[0] == '~')
        entry.regex = key + (entry.caseless ? 2 : 1);
    else
        entry.key = key + (key[0] == '\\');
    edge_map_entry_add(map, &entry);
}

static void apply_map(const struct use *use) {
    const struct word *words = use->arguments;
    edge_map_options options =
        *EDGE_MAP(.origin = ORIGIN(words), .source = words[0].template,
                  .name = read_variable(use, &words[1]), .for_relays = in_stream(use));
    FOR_EACH_STATEMENT (line, use->statement->children) {
        const char *fallback = options.fallback;
        if (read_setting(line, &options) && fallback && line->count)
            refuse(use, &line->name, "this map has a default already");
    }
    edge_scope *map = options.name ? edge_map_add(use->config->server, &options) : NULL;
    FOR_EACH_STATEMENT (line, use->statement->children)
        if (!read_setting(line, &options))
            add_entry(use, map, line);
}

static bool is_pair(const struct use *use, const struct statement *line, const char *of_what) {
    return (line->count == 1 && !line->has_block) ||
           refuse(use, &line->name, "a line of \"%s\" is %s and a value, and then a \";\"",
                  use->directive->name, of_what);
}

/* Room for a list of `each` strings for every line of the block. */
static const char **list_for_lines(const struct use *use, size_t each) {
    size_t count = 1;
    FOR_EACH_STATEMENT (line, use->statement->children)
        count += each;
    return pool_allocate(&use->config->pool, count * sizeof(const char *));
}

/* Says whether the line is a setting, rather than an entry. A proxy is added at `*proxies`. */
static bool read_geo_setting(const struct statement *line, edge_geo_options *options,
                             const char ***proxies) {
    bool has_value = line->count == 1 && !line->has_block;
    if (is_flag(line, "proxy_recursive"))
        options->recursive = EDGE_ON;
    else if (is_flag(line, "volatile"))
        options->is_volatile = EDGE_ON;
    else if (has_value && equal(line->name.text, "default"))
        options->fallback = line->arguments->text;
    else if (has_value && equal(line->name.text, "proxy"))
        *(*proxies)++ = line->arguments->text;
    else
        return is_flag(line, "ranges"); /* Each entry shows by itself whether it is a range. */
    return true;
}

static void add_geo_entry(const struct use *use, edge_scope *geo, const struct statement *line) {
    if (!is_pair(use, line, "a network"))
        return;
    bool removes = equal(line->name.text, "delete");
    const struct word *addresses = removes ? line->arguments : &line->name;
    edge_geo_entry_add(geo,
                       EDGE_GEO_ENTRY(.origin = ORIGIN(addresses), .addresses = addresses->text,
                                      .value = removes ? NULL : line->arguments->text));
}

static void apply_geo(const struct use *use) {
    const struct word *words = use->arguments;
    const char **proxies = list_for_lines(use, 1);
    edge_geo_options options =
        *EDGE_GEO(.origin = ORIGIN(words), .name = read_variable(use, &words[use->count - 1]),
                  .source = use->count == 2 ? words[0].template : NULL, .proxies = proxies,
                  .for_relays = in_stream(use));
    const char **end = proxies;
    FOR_EACH_STATEMENT (line, use->statement->children)
        read_geo_setting(line, &options, &end);
    edge_scope *geo = options.name ? edge_geo_add(use->config->server, &options) : NULL;
    FOR_EACH_STATEMENT (line, use->statement->children)
        if (!read_geo_setting(line, &options, &proxies))
            add_geo_entry(use, geo, line);
}

static void apply_split(const struct use *use) {
    const struct word *words = use->arguments;
    const char *name = read_variable(use, &words[1]);
    const char **shares = list_for_lines(use, 2);
    size_t count = 0;
    FOR_EACH_STATEMENT (line, use->statement->children) {
        if (!is_pair(use, line, "a share"))
            return;
        shares[count++] = line->name.text;
        shares[count++] = line->arguments->text;
    }
    if (name)
        edge_split_add(use->config->server,
                       EDGE_SPLIT(.origin = ORIGIN(words), .name = name,
                                  .source = words[0].template, .shares = shares,
                                  .for_relays = in_stream(use)));
}

static void apply_set(const struct use *use) {
    const struct word *words = use->arguments;
    const char *name = read_variable(use, words);
    if (name)
        edge_assignment_add(use->scope, EDGE_ASSIGNMENT(.origin = ORIGIN(words), .name = name,
                                                        .value = words[1].template));
}

static const struct directive rows[] = {
    {"map", IN_HTTP, TAKES(2), .has_block = true, .repeats = true, .apply = apply_map},
    {"geo", IN_HTTP, TAKES(1, 2), .has_block = true, .repeats = true, .apply = apply_geo},
    {"split_clients", IN_HTTP, TAKES(2), .has_block = true, .repeats = true, .apply = apply_split},
    {"set", IN_SERVER | IN_LOCATION, TAKES(2), .repeats = true, .apply = apply_set},
    /* No such warning is ever logged. */
    {"uninitialized_variable_warn", IN_HTTP_SCOPES, TAKES(1), .only = "off"},
};
const struct topic maps_topic = {rows, COUNT_OF(rows)};
