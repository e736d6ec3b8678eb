/* Choosing a literal that every match contains, and searching a subject for it. */
#include "regex/prefilter.h"

enum {
    /* A shorter literal is in too many paths to be worth a search. */
    SHORTEST_LITERAL = 3
};

/* Adjacent literal bytes. */
struct run {
    char bytes[PREFILTER_LONGEST_LITERAL];
    uint8_t length;
    bool at_start;
};

/* A run at either end of the subject is left to the faster tests that look there. */
static void end_run(struct prefilter *prefilter, struct run *run, bool at_end) {
    if (!run->at_start && !at_end && run->length >= SHORTEST_LITERAL &&
        run->length > prefilter->literal_length) {
        memcpy(prefilter->literal, run->bytes, run->length);
        prefilter->literal_length = run->length;
    }
    *run = (struct run){0};
}

static bool is_end(const struct node *node) {
    return node->kind == NODE_LOOKAHEAD && node->negated && node->child->kind == NODE_BYTE;
}

static void visit(struct prefilter *prefilter, struct run *run, const struct node *node) {
    if (node->kind == NODE_BYTE && node->literal != NOT_LITERAL) {
        if (run->length < sizeof run->bytes)
            run->bytes[run->length++] = (char)node->literal;
    } else if (node->kind == NODE_CAPTURE) {
        visit(prefilter, run, node->child);
    } else if (node->kind == NODE_SEQUENCE ||
               (node->kind == NODE_CHOICE && node->parts.count == 1)) {
        for (size_t i = 0; i < node->parts.count; i++)
            visit(prefilter, run, node->parts.items[i]);
    } else {
        end_run(prefilter, run, is_end(node));
        run->at_start = node->kind == NODE_START;
    }
}

static bool is_common_in_paths(char byte) {
    return text_contains(TEXT("/.-aeinorst"), byte);
}

void prefilter_choose_literal(struct prefilter *prefilter, const struct node *root) {
    struct run run = {0};
    visit(prefilter, &run, root);
    end_run(prefilter, &run, false);
    for (uint8_t i = 0; i < prefilter->literal_length; i++)
        if (!is_common_in_paths(prefilter->literal[i]))
            prefilter->sought = i;
}

bool prefilter_finds_literal(const struct prefilter *prefilter, struct text subject) {
    struct text literal = {prefilter->literal, prefilter->literal_length};
    while (subject.length >= literal.length) {
        size_t start =
            text_find(text_skip(subject, prefilter->sought), literal.data[prefilter->sought]);
        subject = text_skip(subject, start);
        if (text_starts_with(subject, literal))
            return true;
        subject = text_skip(subject, 1);
    }
    return false;
}
