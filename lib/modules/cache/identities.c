/*
 * Which of the variables that a location sends upstream must keep its cache's entries apart. One
 * kind names the client, as a cookie does, or depends on something that does. The other kind
 * chooses among texts that the configuration spells out, as a map from API keys to tenants does:
 * that may be an identity too, and can't split the cache far. The rest, such as a request's ID,
 * would only end all sharing.
 */
#include "modules/cache/settings.h"

#include "config/maps.h"

/* What is known of a defined variable. Each of these only ever turns true. */
struct traits {
    bool has_inputs;
    bool names_client;
    bool is_open_ended; /* Its value can be a text that the configuration doesn't spell out. */
};

static struct declared_caches *caches_of(const struct compiler *compiler) {
    return compiler->snapshot->modules[MODULE_CACHE];
}

static void note(struct compiler *compiler, struct variable_input input) {
    if (input.slot && input.template)
        (void)COMPILE_PUSH(compiler, &caches_of(compiler)->inputs, input);
}

static void note_named_groups(struct compiler *compiler, const struct pattern *pattern,
                              const struct template *subject) {
    for (size_t i = 0; pattern && pattern->slots && i < pattern->group_count; i++)
        note(compiler, (struct variable_input){pattern->slots[i], subject, INPUT_VALUE});
}

/* NULL unless the scope is a condition's. */
static const struct predicate *condition_of(const struct scope *scope) {
    if (!(scope->source->kind & (SCOPE_SITE_BRANCH | SCOPE_BRANCH)))
        return NULL;
    VECTOR_FOR_EACH (const struct rule, rule, &scope->parent->rules)
        if (rule->kind == RULE_CONDITION && rule->condition.branch == scope)
            return &rule->condition;
    return NULL;
}

void identities_note_rules(struct compiler *compiler, const struct scope *scope) {
    const struct predicate *condition = condition_of(scope);
    if (condition)
        note_named_groups(compiler, condition->pattern, condition->value);
    VECTOR_FOR_EACH (const struct rule, rule, &scope->rules) {
        if (rule->kind != RULE_ASSIGNMENT)
            continue;
        const struct slot *slot = rule->assignment.slot;
        note(compiler, (struct variable_input){slot, rule->assignment.value, INPUT_VALUE});
        if (!condition)
            continue;
        note(compiler, (struct variable_input){slot, condition->value, INPUT_SELECTOR});
        note(compiler, (struct variable_input){slot, condition->equals, INPUT_SELECTOR});
    }
}

static void note_map(struct compiler *compiler, const struct slot *slot) {
    const struct map *map = slot->map;
    note(compiler, (struct variable_input){slot, map->source, INPUT_SELECTOR});
    VECTOR_FOR_EACH (const struct template *const, value, &map->varying)
        if (*value != map->source)
            note(compiler, (struct variable_input){slot, *value, INPUT_MAP_VALUE});
    VECTOR_FOR_EACH (const struct map_regex, entry, &map->regexes)
        note_named_groups(compiler, entry->pattern, map->source);
}

/* Outside a map, a numbered group may come from any condition, and so from a cookie. */
static struct traits traits_of(const struct traits *all, const struct template_part *part,
                               bool is_in_map) {
    if (part->kind != PART_VARIABLE)
        return (struct traits){.names_client = part->kind == PART_GROUP && !is_in_map,
                               .is_open_ended = part->kind == PART_GROUP};
    const struct slot *slot = part->slot;
    struct traits traits = slot && slot->defined ? all[slot->index] : (struct traits){0};
    traits.names_client |= (slot && slot->names_client) || part_is_field(part, TEXT("cookie")) ||
                           (part->variable && (part->variable->flags & VARIABLE_NAMES_CLIENT));
    traits.is_open_ended |= !traits.has_inputs || part->variable;
    return traits;
}

/* Returns whether the variable's traits have changed. */
static bool follow(struct traits *all, const struct variable_input *input) {
    struct traits *own = &all[input->slot->index], before = *own;
    VECTOR_FOR_EACH (const struct template_part, part, &input->template->parts) {
        struct traits traits = traits_of(all, part, input->kind == INPUT_MAP_VALUE);
        own->names_client |= traits.names_client;
        own->is_open_ended |= traits.is_open_ended && input->kind != INPUT_SELECTOR;
    }
    return own->names_client != before.names_client || own->is_open_ended != before.is_open_ended;
}

/* The client's own Cookie header goes upstream in any case, so passing it on says nothing new. */
static void choose_in(struct compiler *compiler, const struct traits *all,
                      const struct header_rule *rule, struct cached_location *location) {
    VECTOR_FOR_EACH (const struct template_part, part, &rule->value->parts) {
        if (part->kind == PART_LITERAL ||
            (rule->id == FIELD_COOKIE && part_is_field(part, TEXT("cookie"))))
            continue;
        struct traits traits = traits_of(all, part, false);
        if (traits.names_client || !traits.is_open_ended)
            (void)COMPILE_PUSH(compiler, &location->identities, part);
    }
}

/* The result has an element for each defined variable. NULL when memory is out. */
static const struct traits *find_traits(struct compiler *compiler) {
    const struct declared_caches *caches = caches_of(compiler);
    struct traits *all = compile_array(compiler, compiler->snapshot->slot_count + 1, sizeof *all);
    if (!all)
        return NULL;
    VECTOR_FOR_EACH (const struct slot *const, slot, &compiler->snapshot->defined_slots)
        if ((*slot)->map)
            note_map(compiler, *slot);
    VECTOR_FOR_EACH (const struct variable_input, input, &caches->inputs)
        all[input->slot->index].has_inputs = true;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        VECTOR_FOR_EACH (const struct variable_input, input, &caches->inputs)
            has_changed |= follow(all, input);
    }
    return all;
}

void identities_choose(struct compiler *compiler) {
    const struct declared_caches *caches = caches_of(compiler);
    const struct traits *all =
        caches->locations.count && !compiler->report->errors ? find_traits(compiler) : NULL;
    if (!all)
        return;
    VECTOR_FOR_EACH (struct cached_location *const, location, &caches->locations)
        VECTOR_FOR_EACH (const struct header_rule, rule, (*location)->request_rules)
            if (rule->value && !field_is_hop_by_hop(rule->id))
                choose_in(compiler, all, rule, *location);
}
