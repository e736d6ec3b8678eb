/* Building the table by following every class of byte from every state found. */
#include "regex/dfa.h"

#include "base/table.h"

enum {
    MOST_CONTEXTS = CONTEXT_WORD + 1
};

struct state {
    uint64_t *bytes; /* Its live byte instructions. */
    uint8_t next[];  /* By class. */
};

struct builder {
    const struct program *program;
    const struct alphabet *alphabet;
    struct arena *arena;
    size_t row_size;
    size_t context_count;
    enum context context_after[BYTE_VALUES]; /* By class. */
    struct table known;                      /* From a state's `bytes` to its place in `states`. */
    struct state *states[DFA_MOST_STATES];
    size_t count;
    bool too_many;
};

static bool find_or_add(struct builder *builder, const uint64_t *bytes, uint8_t *number) {
    struct state **place =
        table_find(&builder->known, (struct text){(const char *)bytes, builder->row_size});
    if (place) {
        *number = (uint8_t)(place - builder->states);
        return true;
    }
    builder->too_many = builder->count == DFA_MOST_STATES;
    if (builder->too_many)
        return false;
    struct state *state =
        arena_alloc(builder->arena, sizeof *state + builder->alphabet->class_count);
    uint64_t *copy = arena_alloc(builder->arena, builder->row_size);
    if (!state || !copy)
        return false;
    state->bytes = memcpy(copy, bytes, builder->row_size);
    *number = (uint8_t)builder->count++;
    builder->states[*number] = state;
    return table_put(&builder->known, (struct text){(const char *)copy, builder->row_size},
                     &builder->states[*number]);
}

static void write_row(const struct builder *builder, const struct state *state, size_t context,
                      uint64_t *row) {
    memcpy(row, state->bytes, builder->row_size);
    program_complete_row(builder->program, row, (enum context)context);
}

static bool follow(struct builder *builder, struct state *state) {
    uint64_t row[MOST_ROW_WORDS];
    uint64_t candidates[MOST_CONTEXTS][MOST_ROW_WORDS] = {0};
    for (size_t context = CONTEXT_OTHER; context < builder->context_count; context++) {
        write_row(builder, state, context, row);
        program_step_back(builder->program, row, candidates[context]);
    }
    for (size_t i = 0; i < builder->alphabet->class_count; i++) {
        alphabet_filter(builder->alphabet, i, builder->program->row_words,
                        candidates[builder->context_after[i]], row);
        if (!find_or_add(builder, row, &state->next[i]))
            return false;
    }
    return true;
}

/* State 0 is the subject's end, where no byte instruction is live. */
static bool explore(struct builder *builder) {
    const uint64_t none[MOST_ROW_WORDS] = {0};
    uint8_t first;
    if (!find_or_add(builder, none, &first))
        return false;
    for (size_t i = first; i < builder->count; i++)
        if (!follow(builder, builder->states[i]))
            return false;
    return true;
}

/* Writes a state's transitions, and tells whether they all lead back to it. */
static bool write_transitions(const struct builder *builder, size_t state, uint8_t *transitions) {
    bool settled = true;
    for (size_t i = 0; i < builder->alphabet->class_count; i++) {
        uint8_t next = builder->states[state]->next[i];
        transitions[i * builder->count + state] = next;
        settled &= next == state;
    }
    return settled;
}

static bool write_tables(const struct builder *builder, struct dfa *dfa, struct arena *arena) {
    const struct program *program = builder->program;
    uint8_t *flags = arena_array(arena, builder->count, 1);
    uint8_t *transitions = arena_array(arena, builder->count, builder->alphabet->class_count);
    uint64_t *rows = arena_array(arena, builder->count * builder->context_count, builder->row_size);
    if (!flags || !transitions || !rows)
        return false;
    *dfa = (struct dfa){transitions, flags, rows, (uint16_t)builder->count,
                        (uint16_t)builder->context_count};
    for (size_t state = 0; state < builder->count; state++) {
        for (size_t context = 0; context < builder->context_count; context++) {
            write_row(builder, builder->states[state], context, rows);
            rows += program->row_words;
        }
        if (bits_has(dfa_row(dfa, program, state, CONTEXT_START), program->search))
            flags[state] |= DFA_MATCHES;
        if (write_transitions(builder, state, transitions))
            flags[state] |= DFA_SETTLED;
    }
    return true;
}

bool dfa_build(struct dfa *dfa, struct arena *arena, struct arena *temporary,
               const struct program *program, const struct alphabet *alphabet) {
    struct builder builder = {.program = program,
                              .alphabet = alphabet,
                              .arena = temporary,
                              .row_size = program->row_words * sizeof(uint64_t),
                              .context_count =
                                  program->has_boundary ? MOST_CONTEXTS : MOST_CONTEXTS - 1};
    for (int byte = 0; byte < BYTE_VALUES; byte++)
        builder.context_after[alphabet->class_of[byte]] = program_context_after(program, byte);
    *dfa = (struct dfa){0};
    table_init(&builder.known, temporary->memory, 0);
    bool explored = explore(&builder);
    table_release(&builder.known);
    return explored ? write_tables(&builder, dfa, arena) : builder.too_many;
}
