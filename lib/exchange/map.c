/* Looking a request up in a map. */
#include "config/maps.h"
#include "exchange/variables.h"

struct map_lookup {
    const struct map *map;
    const struct map_lookup *outer;
};

/* The groups are the entry's own: using a map doesn't change the $1 of the template around it. */
static struct value evaluate_match(struct exchange *exchange, const struct map_regex *entry,
                                   struct value subject) {
    struct regex_span groups[REGEX_GROUPS];
    struct regex_span *outer_groups = exchange->groups;
    struct value outer_captured = exchange->captured;
    size_t outer_count = exchange->group_count;
    exchange->groups = groups;
    struct value value = {0};
    if (pattern_match(exchange, entry->pattern, subject) == REGEX_MATCH)
        value = template_evaluate(exchange, entry->value);
    exchange->groups = outer_groups;
    exchange->captured = outer_captured;
    exchange->group_count = outer_count;
    return value;
}

static struct value search_regexes(struct exchange *exchange, const struct map *map,
                                   struct value subject) {
    struct regex_scratch *scratch = exchange->session.services->regex;
    for (size_t i = 0; subject.text.length && i < map->regexes.count; i++) {
        const struct map_regex *entry = &map->regexes.items[i];
        if (regex_match(entry->pattern->regex, scratch, subject.text, NULL) != REGEX_NO_MATCH)
            return evaluate_match(exchange, entry, subject);
    }
    return template_evaluate(exchange, map->fallback);
}

static struct value look_up(struct exchange *exchange, const struct map *map) {
    struct value subject = template_evaluate(exchange, map->source);
    if (!subject.text.data)
        return subject;
    if (map->look_up)
        return (struct value){.text = map->look_up(exchange, map->table, subject.text)};
    subject.text.length -= map->has_host_names && text_ends_with(subject.text, TEXT("."));
    if (!map->keys.exact.count && !map->keys.wildcards.count)
        return search_regexes(exchange, map, subject);
    struct text key = arena_copy_lower(&exchange->arena, subject.text);
    if (!key.data)
        return (struct value){0};
    const struct template *found = host_names_find(&map->keys, key);
    return found ? template_evaluate(exchange, found) : search_regexes(exchange, map, subject);
}

/* The compiler can't see a cycle that leads through a built-in variable, such as $document_root. */
static bool is_under_way(const struct exchange *exchange, const struct map *map) {
    for (const struct map_lookup *lookup = exchange->map_lookup; lookup; lookup = lookup->outer)
        if (lookup->map == map)
            return true;
    return false;
}

struct value map_evaluate(struct exchange *exchange, const struct slot *slot) {
    if (is_under_way(exchange, slot->map)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "the map for $%s needs its own value",
                     slot->name.data);
        return (struct value){0};
    }
    struct map_lookup lookup = {slot->map, exchange->map_lookup};
    exchange->map_lookup = &lookup;
    struct value value = look_up(exchange, slot->map);
    exchange->map_lookup = lookup.outer;
    if (value.text.data && !slot->map->is_volatile && !variable_set(exchange, slot, value))
        value.text = TEXT_NONE;
    return value;
}
