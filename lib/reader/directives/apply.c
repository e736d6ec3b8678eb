/* Checking each statement against its row, and then letting the row act. */
#include "reader/directives/table.h"

#include <inttypes.h>

struct seen {
    const struct statement *statement;
    const struct seen *next;
};

bool refuse_value(const struct use *use, const struct word *word, const char *expected) {
    return refuse(use, word, "\"%s\" takes %s, not \"%s\"", use->directive->name, expected,
                  word->text);
}

bool refuse_unsupported(const struct use *use, const struct word *word) {
    return refuse(use, word, "\"%s\" is not supported in \"%s\"", word->text, use->directive->name);
}

void note_no_effect(const struct use *use, const char *parameter, const struct word *word) {
    diagnose(&use->config->diagnostics, SEVERITY_NOTE, word->position, "\"%s%s%s\" has no effect",
             use->directive->name, parameter[0] ? " " : "", parameter);
}

const struct statement *block_find(const struct block *block, const char *name) {
    for (const struct seen *seen = block->seen; seen; seen = seen->next)
        if (equal(seen->statement->name.text, name))
            return seen->statement;
    return NULL;
}

static bool check_name(const struct use *use) {
    const struct word *name = &use->statement->name;
    if (use->directive)
        return true;
    if (is_unsupported(name->text))
        return refuse(use, name, "\"%s\" is not supported", name->text);
    const char *module = foreign_module_of(name->text);
    if (module)
        return refuse(use, name, "\"%s\" is not supported: libedge has no %s module", name->text,
                      module);
    const char *nearest = directives_nearest(use->config->table, name->text);
    if (nearest)
        return refuse(use, name, "unknown directive \"%s\"; did you mean \"%s\"?", name->text,
                      nearest);
    return refuse(use, name, "unknown directive \"%s\"", name->text);
}

static bool check_context(const struct use *use) {
    const struct word *name = &use->statement->name;
    if (use->directive->contexts & use->block->contexts)
        return true;
    unsigned contexts = directives_contexts(use->config->table, name->text);
    return refuse(use, name, "\"%s\" is not allowed here; it belongs in: %s", name->text,
                  describe_contexts(&use->config->pool, contexts));
}

/* An argument that starts a line and names a directive is most likely the next statement. */
static const struct word *find_swallowed_directive(const struct use *use) {
    for (size_t i = 0; i < use->count; i++) {
        const struct word *word = &use->arguments[i];
        const struct word *previous = i ? word - 1 : &use->statement->name;
        if (word->position.line > previous->position.line &&
            (directives_contexts(use->config->table, word->text) || is_unsupported(word->text)))
            return word;
    }
    return NULL;
}

static const char *describe_count(struct pool *pool, const struct directive *directive) {
    size_t least = directive->least;
    const char *noun = least == 1 ? "argument" : "arguments";
    if (directive->most == 0)
        return "no arguments";
    if (directive->most == least)
        return pool_format(pool, "%zu %s", least, noun);
    if (directive->most == MANY)
        return pool_format(pool, "at least %zu %s", least, noun);
    return pool_format(pool, "%zu to %zu arguments", least, directive->most);
}

static bool check_shape(const struct use *use) {
    const struct directive *directive = use->directive;
    const struct word *name = &use->statement->name;
    bool count_fits = use->count >= directive->least && use->count <= directive->most;
    bool block_fits = use->statement->has_block == directive->has_block;
    const struct word *swallowed = find_swallowed_directive(use);
    if (swallowed && !(count_fits && block_fits))
        return refuse(use, swallowed, "a \"%s\" is missing before \"%s\"",
                      directive->has_block ? "{" : ";", swallowed->text);
    if (swallowed)
        warn(use, swallowed, "\"%s\" is read as an argument of \"%s\"; is a \";\" missing?",
             swallowed->text, name->text);
    if (!count_fits)
        return refuse(use, use->count > directive->most ? &use->arguments[directive->most] : name,
                      "\"%s\" takes %s, not %zu", name->text,
                      describe_count(&use->config->pool, directive), use->count);
    return block_fits ||
           refuse(use, name, "\"%s\" %s", name->text,
                  directive->has_block ? "needs a block in { }" : "ends with \";\", not a block");
}

static bool check_repeat(const struct use *use) {
    const struct word *name = &use->statement->name;
    if (use->directive->repeats)
        return true;
    const struct statement *first = block_find(use->block, name->text);
    if (first)
        return refuse(use, name, "a second \"%s\" is %s; the first is at %s:%" PRIu32, name->text,
                      use->directive->repeats_in_nginx ? "not supported" : "a duplicate",
                      first->name.position.source->name, first->name.position.line);
    struct seen *seen = pool_allocate(&use->config->pool, sizeof *seen);
    *seen = (struct seen){use->statement, use->block->seen};
    use->block->seen = seen;
    return true;
}

static bool check_only(const struct use *use) {
    const struct directive *directive = use->directive;
    if (!directive->only || (use->count == 1 && equal(use->arguments[0].text, directive->only)))
        return true;
    return refuse(use, use->arguments, "\"%s\" is not supported, except as \"%s %s\"",
                  directive->name, directive->name, directive->only);
}

void apply_statement(struct block *block, const struct statement *statement) {
    if (block->config->diagnostics.counts[SEVERITY_ERROR] == MOST_DIAGNOSTICS)
        return;
    const struct word *name = &statement->name;
    struct use use = {
        .config = block->config,
        .block = block,
        .scope = block->scope,
        .directive = directives_find(block->config->table, name->text, block->contexts),
        .statement = statement,
        .arguments = statement->arguments,
        .count = statement->count,
    };
    if (!check_name(&use) || !check_context(&use) || !check_shape(&use) || !check_repeat(&use) ||
        !check_only(&use))
        return;
    if (use.directive->effect == EFFECT_NONE)
        note_no_effect(&use, "", name);
    if (use.directive->effect == EFFECT_MISSING && !equal(use.arguments->text, "off"))
        warn(&use, name, "\"%s\" is ignored: %s", name->text, use.directive->warning);
    anchor_arguments(&use);
    if (use.directive->apply)
        use.directive->apply(&use);
}

void apply_statements(struct block *block, const struct statement *first) {
    FOR_EACH_STATEMENT (statement, first)
        apply_statement(block, statement);
}

struct block apply_block(const struct use *use, enum context context, edge_scope *scope) {
    struct block inner = {.config = use->config, .contexts = context, .scope = scope};
    apply_statements(&inner, use->statement->children);
    return inner;
}

void apply_field(const struct use *use) {
    const struct field *field = &use->directive->field;
    union value value;
    if (field->parse(use, use->arguments, &value) && field->set)
        field->set(use, field->offset, &value, field->size);
}
