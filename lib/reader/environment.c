/* Environment variables in arguments. A value is text: never syntax, and never a variable. */
#include "reader/parser.h"

static const char opening[] = "${env:";
static const char name_bytes[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

struct expansion {
    struct builder text;
    struct builder template;
};

static void add_written(struct expansion *expansion, const char *bytes, size_t length) {
    builder_add(&expansion->text, bytes, length);
    builder_add(&expansion->template, bytes, length);
}

static void add_value(struct expansion *expansion, const char *value) {
    for (; *value; value++) {
        add_written(expansion, value, 1);
        builder_add(&expansion->template, "$", *value == '$');
    }
}

/* `rest` follows "${env:". Returns what follows the reference, or NULL after an error. */
static const char *expand_reference(struct parser *parser, struct position position,
                                    const char *rest, struct expansion *expansion) {
    size_t length = strspn(rest, name_bytes);
    const char *fallback = after_prefix(rest + length, ":-");
    const char *end = fallback ? fallback + strcspn(fallback, "{}") : rest + length;
    if (length == 0 || *end != '}') {
        parser_fail(parser, position,
                    "write ${env:NAME} or ${env:NAME:-default}, in quotes if it has a blank");
        return NULL;
    }
    const char *name = pool_copy(parser->pool, rest, length);
    const struct reader_setup *setup = parser->pool->setup;
    const char *value = setup->find_variable(setup->user, name);
    if (!value && !fallback) {
        parser_fail(parser, position,
                    "the environment variable %s is not set; set it, or write ${env:%s:-default}",
                    name, name);
        return NULL;
    }
    if (fallback && (!value || !value[0]))
        add_written(expansion, fallback, (size_t)(end - fallback));
    else
        add_value(expansion, value);
    return end + 1;
}

static bool check_growth(struct parser *parser, struct position position, size_t length) {
    return parser->bytes + length <= LARGEST_CONFIG ||
           parser_fail(parser, position, "a config can be 64 MiB at most, with its variables");
}

bool expand_environment(struct parser *parser, struct word *word) {
    if (!strstr(word->text, opening))
        return true;
    struct expansion expansion = {.text.pool = parser->pool, .template.pool = parser->pool};
    const char *rest = word->text;
    while (rest && *rest && check_growth(parser, word->position, expansion.text.length)) {
        const char *reference = after_prefix(rest, opening);
        size_t length = after_prefix(rest, "$$") ? 2 : 1;
        if (!reference)
            add_written(&expansion, rest, length);
        rest = reference ? expand_reference(parser, word->position, reference, &expansion)
                         : rest + length;
    }
    parser->bytes += expansion.text.length;
    word->text = builder_string(&expansion.text);
    word->template = builder_string(&expansion.template);
    return rest && !*rest;
}
