/* Compiling templates and patterns, and tying names to the groups that define them. */
#include "config/template.h"

#include "base/cursor.h"
#include "config/compiler.h"
#include "io/path.h"

/* A request that sets any of these names needs a pointer for every 16 of them. */
enum {
    MOST_DEFINED_NAMES = 65536
};

struct text template_literal(const struct template *template) {
    if (template->parts.count == 0)
        return TEXT("");
    const struct template_part *first = template->parts.items;
    return template->parts.count == 1 && first->kind == PART_LITERAL ? first->text : TEXT_NONE;
}

struct text template_directory(const struct template *template) {
    const struct template_part *first = template->parts.items;
    if (!first || first->kind != PART_LITERAL)
        return TEXT("");
    struct text path = text_head(first->text, text_find(first->text, '?'));
    size_t slash = text_find_last(path, '/');
    return slash < path.length ? text_head(path, slash + 1) : TEXT("");
}

struct text template_folder(const struct template *template) {
    const struct template_part *first = template->parts.items;
    return first && first->kind == PART_LITERAL ? path_folder(first->text) : TEXT("");
}

static struct slot *slot_named(struct compiler *compiler, struct text name) {
    struct table *by_name = &compiler->slots_by_name[compiler->for_relays];
    struct slot *slot = table_find(by_name, name);
    if (slot)
        return slot;
    slot = COMPILE_NEW(compiler, struct slot);
    if (!slot || !compile_put(compiler, by_name, name, slot) ||
        !COMPILE_PUSH(compiler, &compiler->slots, slot))
        return NULL;
    slot->name = name;
    slot->for_relays = compiler->for_relays;
    return slot;
}

static bool is_in_name(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '_';
}

/* Whether the configuration is barred from defining a variable of this one's name. */
static bool is_reserved(const struct variable *variable) {
    return variable && !(variable->flags & (VARIABLE_IS_FAMILY | VARIABLE_IS_NOT_RESERVED));
}

static const struct variable *find_built_in(const struct compiler *compiler, struct text name,
                                            struct text *member) {
    return (compiler->for_relays ? variable_find_for_relays : variable_find)(compiler->snapshot,
                                                                             name, member);
}

static bool name_variable(struct compiler *compiler, struct text written, const edge_origin *origin,
                          struct template_part *part) {
    struct text name = arena_copy_lower(compiler->arena, written);
    if (!name.data)
        return compile_out_of_memory(compiler);
    part->kind = PART_VARIABLE;
    part->variable = find_built_in(compiler, name, &part->text);
    if (part->variable && (part->variable->flags & VARIABLE_OF_ATTEMPTS))
        compiler->snapshot->tells_of_attempts = true;
    compiler->snapshot->variable_flags |= part->variable ? part->variable->flags : 0;
    if (is_reserved(part->variable))
        return true;
    struct slot *slot = slot_named(compiler, name);
    if (!slot)
        return false;
    slot->built_in = part->variable != NULL;
    slot->first_use = slot->first_use ? slot->first_use : origin;
    part->slot = slot;
    return true;
}

/* Reads what follows a "$". */
static bool read_reference(struct compiler *compiler, struct cursor *cursor,
                           const edge_origin *origin, struct template_part *part) {
    if (cursor_accept(cursor, '$')) {
        *part = (struct template_part){.kind = PART_LITERAL, .text = TEXT("$")};
        return true;
    }
    bool braced = cursor_accept(cursor, '{');
    struct text name = TEXT_NONE;
    if (ascii_is_digit(cursor_peek(cursor)))
        *part = (struct template_part){.kind = PART_GROUP,
                                       .group = (size_t)(cursor_next(cursor) - '0')};
    else if ((name = cursor_take_while(cursor, is_in_name)).length == 0)
        return compile_error(
            compiler, origin,
            "a \"$\" must start a variable's name; write \"$$\" for a dollar sign");
    if (braced && !cursor_accept(cursor, '}'))
        return compile_error(compiler, origin, "a \"${\" must hold one name and end with \"}\"");
    return !name.data || name_variable(compiler, name, origin, part);
}

static bool is_literal(int byte) {
    return byte != '$';
}

struct text compile_plain_value(struct compiler *compiler, struct text value) {
    if (compiler->for_relays && text_starts_with(value, TEXT("unix:")))
        (void)COMPILE_PUSH(compiler, &compiler->relay_sockets, value);
    return value.data ? value : TEXT("");
}

const struct template *compile_template(struct compiler *compiler, struct text source,
                                        const edge_origin *origin) {
    struct template *template = COMPILE_NEW(compiler, struct template);
    if (!template)
        return NULL;
    template->source = source;
    for (struct cursor cursor = cursor_of(source); !cursor_at_end(&cursor);) {
        struct template_part part = {.kind = PART_LITERAL};
        if (!cursor_accept(&cursor, '$'))
            part.text = cursor_take_while(&cursor, is_literal);
        else if (!read_reference(compiler, &cursor, origin, &part))
            return NULL;
        if (!COMPILE_PUSH(compiler, &template->parts, part))
            return NULL;
    }
    compile_plain_value(compiler, template_literal(template));
    return template;
}

struct slot *define_slot(struct compiler *compiler, struct text written,
                         const edge_origin *origin) {
    struct text name = arena_copy_lower(compiler->arena, written);
    if (!name.data) {
        compile_out_of_memory(compiler);
        return NULL;
    }
    struct text member;
    if (is_reserved(find_built_in(compiler, name, &member))) {
        compile_error(compiler, origin, "$%s is a built-in variable; choose another name",
                      name.data);
        return NULL;
    }
    struct slot *slot = slot_named(compiler, name);
    if (!slot || slot->defined)
        return slot;
    if (compiler->snapshot->slot_count == MOST_DEFINED_NAMES) {
        compile_error(compiler, origin, "at most %d variables can be defined", MOST_DEFINED_NAMES);
        return NULL;
    }
    if (!COMPILE_PUSH(compiler, &compiler->snapshot->defined_slots, slot))
        return NULL;
    slot->defined = true;
    slot->index = compiler->snapshot->slot_count++;
    return slot;
}

static bool define_named_groups(struct compiler *compiler, struct pattern *pattern,
                                const edge_origin *origin) {
    for (size_t group = 1; group < pattern->group_count; group++) {
        struct text name = regex_group_name(pattern->regex, group);
        if (!name.data)
            continue;
        if (!pattern->slots)
            pattern->slots = compile_array(compiler, pattern->group_count, sizeof(struct slot *));
        if (!pattern->slots)
            return false;
        pattern->slots[group] = define_slot(compiler, name, origin);
        if (!pattern->slots[group])
            return false;
    }
    return true;
}

const struct pattern *compile_pattern(struct compiler *compiler, const char *source, bool caseless,
                                      const edge_origin *origin) {
    struct pattern *pattern = COMPILE_NEW(compiler, struct pattern);
    if (!pattern)
        return NULL;
    struct problem problem;
    pattern->regex = regex_compile(compiler->arena, text_of(source), caseless, &problem);
    if (!pattern->regex) {
        if (problem.out_of_memory)
            compile_out_of_memory(compiler);
        else
            compile_error(compiler, origin, "%s in the regex \"%s\"", problem.message, source);
        return NULL;
    }
    pattern->group_count = regex_group_count(pattern->regex);
    return define_named_groups(compiler, pattern, origin) ? pattern : NULL;
}

void check_slots(struct compiler *compiler) {
    for (size_t i = 0; i < compiler->slots.count; i++) {
        const struct slot *slot = compiler->slots.items[i];
        if (!slot->defined && !slot->built_in)
            compile_error(compiler, slot->first_use, "unknown variable $%s", slot->name.data);
    }
}

const struct slot *snapshot_find_slot(const struct snapshot *snapshot, bool for_relays,
                                      struct text name) {
    VECTOR_FOR_EACH (const struct slot *const, slot, &snapshot->defined_slots)
        if ((*slot)->for_relays == for_relays && text_equal((*slot)->name, name))
            return *slot;
    return NULL;
}
