/* Turning tokens into statements and blocks. */
#include "reader/parser.h"

#include "reader/lexer.h"

/* This bounds the tree's memory. 64 MiB of real directives have fewer words. */
enum {
    MOST_WORDS = 8000000
};

static bool parse_statements(struct parser *parser, struct lexer *lexer,
                             const struct statement *block);

/* Returns the token that ends the arguments. Clears `usable` if one can't be expanded. */
static struct token read_arguments(struct parser *parser, struct lexer *lexer,
                                   struct statement *statement, bool *usable) {
    parser->words.length = 0;
    struct position end = lexer->position;
    struct token token = lexer_next(lexer);
    for (; ++parser->word_count <= MOST_WORDS && token.kind == TOKEN_WORD; statement->count++) {
        struct word word = {token.text, token.text, token.position};
        *usable &= expand_environment(parser, &word);
        builder_add(&parser->words, &word, sizeof word);
        end = lexer->position;
        token = lexer_next(lexer);
    }
    if (parser->word_count > MOST_WORDS)
        return (struct token){TOKEN_ERROR, end, "a config can have 8 million words at most"};
    if (token.kind == TOKEN_CLOSE || token.kind == TOKEN_END)
        return (struct token){TOKEN_ERROR, end, "a \";\" is missing here"};
    statement->arguments =
        (void *)pool_copy(parser->pool, parser->words.data, parser->words.length);
    return token;
}

static bool parse_block(struct parser *parser, struct lexer *lexer, struct statement *block) {
    if (parser->block_depth == DEEPEST_NESTING)
        return parser_fail(parser, block->name.position, "blocks can nest %d deep at most",
                           DEEPEST_NESTING);
    struct statement **outer_tail = parser->tail;
    parser->tail = &block->children;
    parser->block_depth++;
    bool parsed = parse_statements(parser, lexer, block);
    parser->block_depth--;
    parser->tail = outer_tail;
    return parsed;
}

static bool parse_statement(struct parser *parser, struct lexer *lexer, struct token name) {
    struct statement *statement = pool_allocate(parser->pool, sizeof *statement);
    statement->name = (struct word){name.text, name.text, name.position};
    bool usable = true;
    struct token end = read_arguments(parser, lexer, statement, &usable);
    if (end.kind == TOKEN_ERROR)
        return parser_fail(parser, end.position, "%s", end.text);
    statement->has_block = end.kind == TOKEN_OPEN;
    if (equal(name.text, "include") && statement->count == 1 && !statement->has_block)
        return !usable || parse_include(parser, statement);
    if (usable) {
        *parser->tail = statement;
        parser->tail = &statement->next;
    }
    return !statement->has_block || parse_block(parser, lexer, statement);
}

/* Reads up to the "}" of `block`, or to the source's end if `block` is NULL. */
static bool parse_statements(struct parser *parser, struct lexer *lexer,
                             const struct statement *block) {
    struct token token = lexer_next(lexer);
    for (; token.kind == TOKEN_WORD; token = lexer_next(lexer))
        if (!parse_statement(parser, lexer, token))
            return false;
    switch (token.kind) {
    case TOKEN_ERROR:
        return parser_fail(parser, token.position, "%s", token.text);
    case TOKEN_CLOSE:
        return block || parser_fail(parser, token.position, "this \"}\" closes no block");
    case TOKEN_END:
        return !block || parser_fail(parser, block->name.position,
                                     "this \"%s\" block has no closing \"}\"", block->name.text);
    default:
        return parser_fail(parser, token.position, "a directive's name must come before \"%s\"",
                           token.kind == TOKEN_OPEN ? "{" : ";");
    }
}

bool parse_source(struct parser *parser, const struct source *source) {
    struct lexer lexer = lexer_of(source, parser->pool);
    parser->bytes += source->length;
    parser->open_sources[parser->open_source_count++] = source;
    bool parsed = parse_statements(parser, &lexer, NULL);
    parser->open_source_count--;
    return parsed;
}
