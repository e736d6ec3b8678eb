/* Turning a tree into instructions, from the end of the pattern towards its start. */
#include "regex/program.h"

enum {
    MATCH = 0, /* The first instruction added. */
    /* Repeats of empty groups add no instruction, so visits to nodes are bounded as well. */
    MOST_VISITS = 16 * MOST_INSTRUCTIONS
};

struct compiler {
    struct instruction *instructions;
    const struct byte_set **sets;
    uint16_t count;
    size_t visits;
    size_t blamed_offset; /* Of the latest repeat. */
    bool too_large;
    bool has_boundary;
};

/*
 * Where to go after a node. PCRE2 leaves a loop after a pass that took no byte, so inside a loop
 * whose body can be empty the way on depends on whether a byte has been taken. Compiling both ways
 * leaves no cycle that takes no byte.
 */
struct exits {
    uint16_t empty;
    uint16_t taken;
};

static const struct byte_set any_byte = {{UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}};

static uint16_t compile(struct compiler *compiler, const struct node *node, struct exits exits);

static struct exits only(uint16_t next) {
    return (struct exits){next, next};
}

static uint16_t add(struct compiler *compiler, struct instruction instruction) {
    if (compiler->count == MOST_INSTRUCTIONS) {
        compiler->too_large = true;
        return MATCH;
    }
    compiler->instructions[compiler->count] = instruction;
    return compiler->count++;
}

static uint16_t add_byte(struct compiler *compiler, const struct byte_set *set, uint16_t next) {
    uint16_t index = add(compiler, (struct instruction){OPERATION_BYTE, 0, next, MATCH});
    compiler->sets[index] = set;
    return index;
}

static uint16_t add_save(struct compiler *compiler, int slot, uint16_t next) {
    return add(compiler, (struct instruction){OPERATION_SAVE, (uint8_t)slot, next, MATCH});
}

static struct instruction split(uint16_t more, uint16_t less, bool lazy) {
    return (struct instruction){OPERATION_SPLIT, 0, lazy ? less : more, lazy ? more : less};
}

/* The exits of whatever precedes `node`. */
static struct exits prepend(struct compiler *compiler, const struct node *node,
                            struct exits exits) {
    uint16_t taken = compile(compiler, node, only(exits.taken));
    if (exits.empty == exits.taken || !node->nullable)
        return only(taken);
    return (struct exits){compile(compiler, node, exits), taken};
}

static uint16_t compile_sequence(struct compiler *compiler, const struct node *node,
                                 struct exits exits) {
    if (node->parts.count == 0)
        return exits.empty;
    for (size_t i = node->parts.count - 1; i > 0; i--)
        exits = prepend(compiler, node->parts.items[i], exits);
    return compile(compiler, node->parts.items[0], exits);
}

static uint16_t compile_choice(struct compiler *compiler, const struct node *node,
                               struct exits exits) {
    size_t left = node->parts.count - 1;
    uint16_t entry = compile(compiler, node->parts.items[left], exits);
    while (left-- > 0)
        entry =
            add(compiler, split(compile(compiler, node->parts.items[left], exits), entry, false));
    return entry;
}

static uint16_t compile_capture(struct compiler *compiler, const struct node *body, int group,
                                struct exits exits) {
    struct exits ends = only(add_save(compiler, 2 * group + 1, exits.taken));
    if (exits.empty != exits.taken)
        ends.empty = add_save(compiler, 2 * group + 1, exits.empty);
    return add_save(compiler, 2 * group, compile(compiler, body, ends));
}

/* The last, unbounded part of a repeat: x*, or x+ when the repeat has a minimum. */
static struct exits prepend_loop(struct compiler *compiler, const struct node *repeat,
                                 struct exits exits) {
    uint16_t again = add(compiler, (struct instruction){0});
    struct exits body = only(compile(compiler, repeat->child, (struct exits){exits.taken, again}));
    compiler->instructions[again] = split(body.taken, exits.taken, repeat->lazy);
    if (exits.empty == exits.taken)
        return repeat->least ? body : only(again);
    if (repeat->child->nullable)
        body.empty = compile(compiler, repeat->child, (struct exits){exits.empty, again});
    if (repeat->least)
        return body;
    return (struct exits){add(compiler, split(body.empty, exits.empty, repeat->lazy)), again};
}

/* The optional part of a bounded repeat, nested as (x(x)?)? so that skipping one skips the rest. */
static struct exits prepend_options(struct compiler *compiler, const struct node *repeat,
                                    struct exits skip) {
    struct exits exits = skip;
    for (int i = repeat->least; i < repeat->most && !compiler->too_large; i++) {
        struct exits body = prepend(compiler, repeat->child, exits);
        exits = only(add(compiler, split(body.taken, skip.taken, repeat->lazy)));
        if (skip.empty != skip.taken)
            exits.empty = add(compiler, split(body.empty, skip.empty, repeat->lazy));
    }
    return exits;
}

static uint16_t compile_repeat(struct compiler *compiler, const struct node *repeat,
                               struct exits exits) {
    bool loops = repeat->most == UNBOUNDED;
    compiler->blamed_offset = repeat->offset;
    exits =
        loops ? prepend_loop(compiler, repeat, exits) : prepend_options(compiler, repeat, exits);
    for (int i = loops; i < repeat->least && !compiler->too_large; i++)
        exits = prepend(compiler, repeat->child, exits);
    return exits.empty;
}

static uint16_t compile_assertion(struct compiler *compiler, const struct node *node,
                                  enum operation operation, uint16_t next) {
    uint16_t sought = node->child ? compile(compiler, node->child, only(MATCH)) : MATCH;
    uint8_t flags =
        (node->negated ? ASSERTION_IS_NEGATED : 0) | (node->captures ? ASSERTION_CAPTURES : 0);
    return add(compiler, (struct instruction){(uint8_t)operation, flags, next, sought});
}

/* Returns the node's entry. The result is meaningless once the program is too large. */
static uint16_t compile(struct compiler *compiler, const struct node *node, struct exits exits) {
    compiler->too_large |= ++compiler->visits > MOST_VISITS;
    if (compiler->too_large)
        return MATCH;
    if (!node->nullable)
        exits = only(exits.taken);
    switch (node->kind) {
    case NODE_BYTE:
        return add_byte(compiler, &node->set, exits.taken);
    case NODE_SEQUENCE:
        return compile_sequence(compiler, node, exits);
    case NODE_CHOICE:
        return compile_choice(compiler, node, exits);
    case NODE_CAPTURE:
        return compile_capture(compiler, node->child, node->group, exits);
    case NODE_REPEAT:
        return compile_repeat(compiler, node, exits);
    case NODE_START:
        return compile_assertion(compiler, node, OPERATION_START, exits.empty);
    case NODE_BOUNDARY:
        compiler->has_boundary = true;
        return compile_assertion(compiler, node, OPERATION_BOUNDARY, exits.empty);
    default:
        return compile_assertion(compiler, node, OPERATION_LOOKAHEAD, exits.empty);
    }
}

/* A lazy .* before the pattern finds the leftmost match. */
static uint16_t add_search(struct compiler *compiler, uint16_t entry) {
    uint16_t search = add(compiler, (struct instruction){0});
    uint16_t skip = add_byte(compiler, &any_byte, search);
    compiler->instructions[search] = split(skip, entry, true);
    return search;
}

bool program_compile(struct compiled *compiled, struct arena *arena, const struct node *root,
                     struct problem *problem) {
    struct compiler compiler = {
        .instructions = arena_alloc(arena, MOST_INSTRUCTIONS * sizeof(struct instruction)),
        .sets = arena_alloc(arena, MOST_INSTRUCTIONS * sizeof(struct byte_set *))};
    if (!compiler.instructions || !compiler.sets)
        return problem_out_of_memory(problem);
    add(&compiler, (struct instruction){.operation = OPERATION_MATCH});
    uint16_t entry = compile_capture(&compiler, root, 0, only(MATCH));
    uint16_t search = add_search(&compiler, entry);
    if (compiler.too_large)
        return problem_set(problem, "the pattern expands to over %d instructions at offset %zu",
                           MOST_INSTRUCTIONS, compiler.blamed_offset);
    compiled->sets = compiler.sets;
    compiled->program =
        (struct program){.instructions = compiler.instructions,
                         .count = compiler.count,
                         .search = search,
                         .entry = entry,
                         .row_words = (uint16_t)((compiler.count + WORD_BITS - 1) / WORD_BITS),
                         .has_boundary = compiler.has_boundary};
    return program_sort(compiled, arena) || problem_out_of_memory(problem);
}
