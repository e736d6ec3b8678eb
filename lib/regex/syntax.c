/* Parsing a pattern's structure: alternatives, groups, assertions and repeats. */
#include "regex/syntax.h"

#include "regex/reader.h"

enum {
    LONGEST_PATTERN = 1024, /* Far more than a route needs; it bounds the compiler's work. */
    DEEPEST_NESTING = 32,   /* Bounds every recursion over the tree. */
    LONGEST_NAME = 32       /* As in PCRE2. */
};

struct parser {
    struct reader reader;
    struct arena *arena;
    struct syntax *syntax;
    unsigned depth;
    unsigned capturing_lookaheads; /* How many so far set groups. A negative one sets none. */
};

static struct node *parse_choice(struct parser *parser);

static bool accept(struct parser *parser, const char *expected) {
    return !parser->reader.is_quoting &&
           cursor_accept_text(&parser->reader.cursor, text_of(expected));
}

static struct node *refuse(struct parser *parser, size_t offset, const char *reason) {
    reader_refuse(&parser->reader, offset, reason);
    return NULL;
}

static struct node *new_node(struct parser *parser, struct node value) {
    struct node *node = ARENA_NEW(parser->arena, struct node);
    if (!node) {
        problem_out_of_memory(parser->reader.problem);
        return NULL;
    }
    *node = value;
    node->offset = reader_offset(&parser->reader);
    return node;
}

/* This function and the next fail if given NULL, which stands for an earlier failure. */
static bool add_part(struct parser *parser, struct node *whole, struct node *part) {
    return part && (VECTOR_PUSH(parser->arena, &whole->parts, part) ||
                    problem_out_of_memory(parser->reader.problem));
}

static struct node *new_assertion(struct parser *parser, enum node_kind kind, bool negated,
                                  struct node *child) {
    struct node node = {.kind = kind, .nullable = true, .negated = negated, .child = child};
    return child ? new_node(parser, node) : NULL;
}

static struct node *new_byte(struct parser *parser, struct byte_set set) {
    return new_node(parser, (struct node){.kind = NODE_BYTE, .set = set, .literal = NOT_LITERAL});
}

/* The end is where no byte follows. */
static struct node *new_end(struct parser *parser) {
    struct byte_set any = {0};
    byte_set_invert(&any);
    return new_assertion(parser, NODE_LOOKAHEAD, true, new_byte(parser, any));
}

static struct node *new_end_or_last_newline(struct parser *parser) {
    struct text spelling = TEXT("\\n?\\z");
    struct parser inner = {
        .reader = {cursor_of(spelling), spelling.length, false, parser->reader.problem, false},
        .arena = parser->arena};
    return new_assertion(parser, NODE_LOOKAHEAD, false, parse_choice(&inner));
}

static struct node *new_boundary(struct parser *parser, bool negated) {
    return new_assertion(parser, NODE_BOUNDARY, negated, new_byte(parser, byte_set_of_words()));
}

/* What follows a group's opening, through its closing parenthesis. */
static struct node *parse_body(struct parser *parser, size_t offset, bool caseless) {
    if (parser->depth == DEEPEST_NESTING)
        return refuse(parser, offset, "groups are nested more than 32 deep");
    bool outer_caseless = parser->reader.caseless;
    parser->reader.caseless = caseless;
    parser->depth++;
    struct node *body = parse_choice(parser);
    parser->depth--;
    parser->reader.caseless = outer_caseless;
    if (body && !accept(parser, ")"))
        return refuse(parser, offset, "missing ) for the (");
    return body;
}

static struct node *parse_lookahead(struct parser *parser, size_t offset, bool negated) {
    size_t groups_before = parser->syntax->group_count;
    unsigned lookaheads_before = parser->capturing_lookaheads;
    struct node *body = parse_body(parser, offset, parser->reader.caseless);
    struct node *node = new_assertion(parser, NODE_LOOKAHEAD, negated, body);
    if (!node)
        return NULL;
    node->captures = !negated && parser->syntax->group_count > groups_before;
    parser->capturing_lookaheads = lookaheads_before + node->captures;
    return node;
}

static struct node *parse_capture(struct parser *parser, size_t offset, struct text name) {
    struct syntax *syntax = parser->syntax;
    if (syntax->group_count == REGEX_GROUPS)
        return name.data ? refuse(parser, offset, "a named group must be among the first 31")
                         : parse_body(parser, offset, parser->reader.caseless);
    struct node capture = {.kind = NODE_CAPTURE, .group = (uint16_t)syntax->group_count++};
    syntax->names[capture.group] = name;
    capture.child = parse_body(parser, offset, parser->reader.caseless);
    if (!capture.child)
        return NULL;
    capture.nullable = capture.child->nullable;
    return new_node(parser, capture);
}

static struct node *parse_named_capture(struct parser *parser, size_t offset, const char *closer) {
    size_t name_offset = reader_offset(&parser->reader);
    struct text name = cursor_take_while(&parser->reader.cursor, is_word_byte);
    if (name.length == 0 || name.length > LONGEST_NAME || ascii_is_digit(name.data[0]) ||
        !accept(parser, closer))
        return refuse(
            parser, name_offset,
            "expected a name of 1 to 32 letters, digits or _, not starting with a digit,");
    for (size_t group = 0; group < parser->syntax->group_count; group++)
        if (text_equal(parser->syntax->names[group], name))
            return refuse(parser, name_offset, "two groups have the same name");
    return parse_capture(parser, offset, name);
}

/* Why the group that comes next, after its "(", is refused, if it is a well-known kind. */
static const char *known_refusal(struct text rest) {
    static const struct {
        struct text opening;
        const char *reason;
    } refusals[] = {
        {TEXT_INIT("?<="), "lookbehind is not supported"},
        {TEXT_INIT("?<!"), "lookbehind is not supported"},
        {TEXT_INIT("?>"), "atomic groups are not supported"},
        {TEXT_INIT("?P="), "backreferences are not supported"},
        {TEXT_INIT("?("), "conditional groups are not supported"},
        {TEXT_INIT("*"), "verbs are not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (text_starts_with(rest, refusals[i].opening))
            return refusals[i].reason;
    return NULL;
}

static struct node *parse_group(struct parser *parser, size_t offset) {
    const char *refusal = known_refusal(parser->reader.cursor.rest);
    if (refusal)
        return refuse(parser, offset, refusal);
    if (!accept(parser, "?"))
        return parse_capture(parser, offset, TEXT_NONE);
    if (accept(parser, ":"))
        return parse_body(parser, offset, parser->reader.caseless);
    if (accept(parser, "i:"))
        return parse_body(parser, offset, true);
    if (accept(parser, "-i:"))
        return parse_body(parser, offset, false);
    if (accept(parser, "="))
        return parse_lookahead(parser, offset, false);
    if (accept(parser, "!"))
        return parse_lookahead(parser, offset, true);
    if (accept(parser, "<") || accept(parser, "P<"))
        return parse_named_capture(parser, offset, ">");
    if (accept(parser, "'"))
        return parse_named_capture(parser, offset, "'");
    return refuse(parser, offset, "expected :, =, !, <name> or the flag i after the (?");
}

static struct node *parse_atom(struct parser *parser) {
    size_t offset = reader_offset(&parser->reader);
    if (reader_at_quantifier(&parser->reader))
        return refuse(parser, offset, "nothing to repeat");
    if (accept(parser, "("))
        return parse_group(parser, offset);
    if (accept(parser, "^") || accept(parser, "\\A"))
        return new_node(parser, (struct node){.kind = NODE_START, .nullable = true});
    if (accept(parser, "$") || accept(parser, "\\z"))
        return new_end(parser);
    if (accept(parser, "\\Z"))
        return new_end_or_last_newline(parser);
    if (accept(parser, "\\b"))
        return new_boundary(parser, false);
    if (accept(parser, "\\B"))
        return new_boundary(parser, true);
    struct node *node = new_node(parser, (struct node){.kind = NODE_BYTE});
    return node && reader_byte_set(&parser->reader, node) ? node : NULL;
}

static bool is_assertion(const struct node *node) {
    return node->kind == NODE_START || node->kind == NODE_BOUNDARY || node->kind == NODE_LOOKAHEAD;
}

static struct node *parse_repeat(struct parser *parser) {
    unsigned lookaheads_before = parser->capturing_lookaheads;
    struct node *atom = parse_atom(parser);
    reader_skip_quote_marks(&parser->reader);
    if (!atom || !reader_at_quantifier(&parser->reader))
        return atom;
    if (is_assertion(atom))
        return refuse(parser, reader_offset(&parser->reader), "an assertion can't be repeated");
    struct node *repeat = new_node(parser, (struct node){.kind = NODE_REPEAT, .child = atom});
    if (!repeat || !reader_quantifier(&parser->reader, repeat))
        return NULL;
    /* Finding a lookahead's groups reads ahead, so doing it in each pass would not be linear. */
    if (repeat->most > 1 && parser->capturing_lookaheads > lookaheads_before)
        return refuse(parser, repeat->offset,
                      "a repeated (?=...) can't capture: use (?:...) in it");
    repeat->nullable = atom->nullable || repeat->least == 0;
    return repeat;
}

/* A flag holds to the end of its group, in later alternatives too. */
static bool accept_flag(struct parser *parser) {
    bool caseless = accept(parser, "(?i)");
    if (!caseless && !accept(parser, "(?-i)"))
        return false;
    parser->reader.caseless = caseless;
    return true;
}

static bool ends_sequence(struct reader *reader) {
    reader_skip_quote_marks(reader);
    int byte = cursor_peek(&reader->cursor);
    return byte == CURSOR_END || (!reader->is_quoting && (byte == '|' || byte == ')'));
}

static struct node *parse_sequence(struct parser *parser) {
    struct node *sequence =
        new_node(parser, (struct node){.kind = NODE_SEQUENCE, .nullable = true});
    while (sequence && !ends_sequence(&parser->reader)) {
        if (accept_flag(parser))
            continue;
        struct node *part = parse_repeat(parser);
        if (!add_part(parser, sequence, part))
            return NULL;
        sequence->nullable &= part->nullable;
    }
    return sequence;
}

static struct node *parse_choice(struct parser *parser) {
    struct node *choice = new_node(parser, (struct node){.kind = NODE_CHOICE});
    if (!choice)
        return NULL;
    do {
        struct node *part = parse_sequence(parser);
        if (!add_part(parser, choice, part))
            return NULL;
        choice->nullable |= part->nullable;
    } while (accept(parser, "|"));
    return choice;
}

bool syntax_parse(struct syntax *syntax, struct arena *arena, struct text pattern, bool caseless,
                  struct problem *problem) {
    struct parser parser = {
        .reader = {cursor_of(pattern), pattern.length, caseless, problem, false},
        .arena = arena,
        .syntax = syntax};
    if (pattern.length > LONGEST_PATTERN)
        return reader_refuse(&parser.reader, LONGEST_PATTERN, "the pattern goes past 1024 bytes");
    *syntax = (struct syntax){.group_count = 1};
    syntax->root = parse_choice(&parser);
    if (syntax->root && !cursor_at_end(&parser.reader.cursor))
        return reader_refuse(&parser.reader, reader_offset(&parser.reader), "unmatched )");
    return syntax->root != NULL;
}
