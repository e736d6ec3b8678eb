/* Compiling maps, and refusing those that need their own value. */
#include "config/maps.h"

#include "pipeline/compile.h"

/* A lookup recurses into the maps that it uses, so this bounds its use of the stack. */
enum {
    LONGEST_CHAIN = 16
};

static bool check_map(const void *given, struct problem *problem) {
    const edge_map_options *options = given;
    return variable_check_name(options->name, problem) &&
           (options->source || problem_set(problem, "`source` is missing"));
}

#define OPTIONS_TYPE edge_map_options
static const struct option map_options[] = {
    OPTION(name, STRING),       OPTION(source, STRING),     OPTION(fallback, STRING),
    OPTION(reserved, RESERVED), OPTION(host_names, SWITCH), OPTION(is_volatile, SWITCH),
    OPTION(for_relays, SWITCH),
};
static const struct schema map_schema = {
    SCHEMA(edge_map_add, SCOPE_SERVER, map_options),
    .check = check_map,
};
#undef OPTIONS_TYPE

static bool check_entry(const void *given, struct problem *problem) {
    const edge_map_entry_options *options = given;
    if (!options->key == !options->regex || !options->value)
        return problem_set(problem, "set `value`, and exactly one of `key` and `regex`");
    return options->caseless != EDGE_ON || options->regex ||
           problem_set(problem, "`caseless` goes with `regex`");
}

#define OPTIONS_TYPE edge_map_entry_options
static const struct option entry_options[] = {
    OPTION(key, STRING),        OPTION(regex, STRING),    OPTION(value, STRING),
    OPTION(reserved, RESERVED), OPTION(caseless, SWITCH),
};
static const struct schema map_entry_schema = {
    SCHEMA(edge_map_entry_add, SCOPE_MAP, entry_options),
    .check = check_entry,
};
#undef OPTIONS_TYPE

static const struct template *use_template(struct compiler *compiler, struct map *map,
                                           const char *source, const edge_origin *origin) {
    const struct template *template = compile_template(compiler, text_of(source), origin);
    if (!template ||
        (!template_literal(template).data && !COMPILE_PUSH(compiler, &map->varying, template)))
        return NULL;
    VECTOR_FOR_EACH (const struct template_part, part, &template->parts)
        if (part->slot && !COMPILE_PUSH(compiler, &map->uses, part->slot))
            return NULL;
    return template;
}

static bool add_plain_key(struct compiler *compiler, struct map *map, const char *written,
                          const struct template *value) {
    struct text key = compile_lower(compiler, text_of(written));
    if (table_find(&map->keys.exact, key))
        return false;
    compile_put(compiler, &map->keys.exact, key, value);
    return true;
}

static void add_key(struct compiler *compiler, struct map *map, const edge_map_entry_options *entry,
                    const struct template *value) {
    struct problem problem;
    if (map->has_host_names && !host_name_check(entry->key, &problem)) {
        compile_problem(compiler, entry->origin, &problem);
        return;
    }
    bool is_new = map->has_host_names
                      ? host_names_add(compiler, &map->keys, entry->key, true, value)
                      : add_plain_key(compiler, map, entry->key, value);
    if (!is_new)
        compile_error(compiler, entry->origin, "this map has the key \"%s\" already", entry->key);
}

static void add_entry(struct compiler *compiler, struct map *map,
                      const edge_map_entry_options *entry) {
    const struct template *value = use_template(compiler, map, entry->value, entry->origin);
    if (!value)
        return;
    if (entry->key) {
        add_key(compiler, map, entry, value);
        return;
    }
    const struct pattern *pattern =
        compile_pattern(compiler, entry->regex, entry->caseless == EDGE_ON, entry->origin);
    (void)COMPILE_PUSH(compiler, &map->regexes, (struct map_regex){pattern, value});
}

struct map *compile_define_map(struct compiler *compiler, const char *name, const char *source,
                               const edge_origin *origin) {
    struct slot *slot = define_slot(compiler, text_of(name), origin);
    struct map *map = COMPILE_NEW(compiler, struct map);
    if (!slot || !map)
        return NULL;
    /* Included snippets often each define the same map, and nginx uses the last. */
    slot->map = map;
    map->origin = origin;
    map->source = use_template(compiler, map, source, origin);
    return map;
}

static void compile_map(struct compiler *compiler, const struct edge_scope *source) {
    const edge_map_options *options = source->options;
    struct map *map = compile_define_map(compiler, options->name, options->source, options->origin);
    if (!map || !host_names_init(compiler, &map->keys))
        return;
    map->has_host_names = options->host_names == EDGE_ON;
    map->is_volatile = options->is_volatile == EDGE_ON;
    map->fallback = use_template(compiler, map, options->fallback, options->origin);
    FOR_EACH_CALL (call, source, &map_entry_schema)
        add_entry(compiler, map, call->options);
}

/* Returns the map's height. `depth` is the number of maps that use it, one through another. */
static int measure(struct compiler *compiler, const struct slot *slot, int depth) {
    struct map *map = slot->map;
    if (map->is_being_measured) {
        compile_error(compiler, map->origin, "the map for $%s needs its own value",
                      slot->name.data);
        return 0;
    }
    if (depth + MAX(map->height, 1) > LONGEST_CHAIN) {
        compile_error(compiler, map->origin, "maps can use one another %d deep at most",
                      LONGEST_CHAIN);
        return 0;
    }
    if (map->height)
        return map->height;
    int below = 0;
    map->is_being_measured = true;
    VECTOR_FOR_EACH (const struct slot *const, used, &map->uses) {
        int height = (*used)->map ? measure(compiler, *used, depth + 1) : 0;
        below = MAX(below, height);
    }
    map->is_being_measured = false;
    map->height = below + 1;
    return map->height;
}

void compile_maps(struct compiler *compiler, const struct edge_scope *root) {
    FOR_EACH_CALL (call, root, &map_schema)
        if (call->opened &&
            compile_takes(compiler, ((const edge_map_options *)call->options)->for_relays))
            compile_map(compiler, call->opened);
}

void check_maps(struct compiler *compiler) {
    VECTOR_FOR_EACH (const struct slot *const, slot, &compiler->snapshot->defined_slots)
        if ((*slot)->map)
            measure(compiler, *slot, 0);
}

SCOPE_CALL(edge_map_entry_add, edge_map_entry_options, map_entry_schema)

edge_scope *edge_map_add(edge_server *server, const edge_map_options *options) {
    return draft_open_scope(edge_server_scope(server), SCOPE_MAP, &map_schema, options);
}
