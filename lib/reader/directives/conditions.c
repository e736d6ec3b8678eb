/* The blocks for some of a location's requests: `if` and `limit_except`. */
#include "reader/directives/table.h"
#include "reader/directives/values.h"

#include <ctype.h>

#define RULES "break", "return", "rewrite", "rewrite_log", "set", "uninitialized_variable_warn"

static const char *const in_site_condition[] = {RULES, NULL};
static const char *const in_condition[] = {
    RULES,          "access_log",  "add_header",          "add_header_inherit",
    "brotli",       "charset",     "error_page",          "expires",
    "fastcgi_pass", "gzip",        "limit_rate",          "limit_rate_after",
    "proxy_pass",   "root",        "scgi_pass",           "sendfile",
    "ssi",          "add_trailer", "add_trailer_inherit", "uwsgi_pass",
    "zstd",         NULL};
static const char *const in_limit_except[] = {
    "access_log", "allow", "auth_basic", "auth_basic_user_file", "deny", "proxy_pass", NULL};

/* These blocks allow only some of the directives that the block around them does. */
static void apply_part(const struct use *use, const char *const *allowed, edge_scope *scope) {
    struct block inner = {.config = use->config, .contexts = use->block->contexts, .scope = scope};
    FOR_EACH_STATEMENT (statement, use->statement->children) {
        const struct word *name = &statement->name;
        if (find_parameter(name, allowed) || !directives_contexts(use->config->table, name->text))
            apply_statement(&inner, statement);
        else
            refuse(use, name, "\"%s\" is not allowed in this \"%s\"", name->text,
                   use->directive->name);
    }
}

enum {
    MOST_TERMS = 3
};

struct terms {
    struct word items[MOST_TERMS + 2];
    size_t count;
};

static const char *without_last(struct pool *pool, const char *text) {
    return pool_copy(pool, text, strlen(text) - 1);
}

/* Each bracket may stand alone or touch a word. */
static bool read_terms(const struct use *use, struct terms *terms) {
    const struct word *first = use->arguments;
    const struct word *last = first + use->count - 1;
    size_t length = strlen(last->text);
    if (first->text[0] != '(' || length == 0 || last->text[length - 1] != ')')
        return refuse(use, first->text[0] == '(' ? last : first, "a condition stands in ( )");
    for (const struct word *word = first; word <= last; word++) {
        struct word term = *word;
        if (word == last) {
            term.text = without_last(&use->config->pool, term.text);
            term.template = without_last(&use->config->pool, term.template);
        }
        term.text += word == first;
        term.template += word == first;
        if (term.text[0] || (word != first && word != last))
            terms->items[terms->count++] = term;
    }
    return true;
}

static bool read_file_test(const struct use *use, const struct word *test,
                           edge_condition_options *options) {
    static const struct keyword tests[] = {{"-f", EDGE_FILE_REGULAR},
                                           {"-d", EDGE_FILE_DIRECTORY},
                                           {"-e", EDGE_FILE_ANY},
                                           {"-x", EDGE_FILE_EXECUTABLE},
                                           {NULL, 0}};
    struct word plain = *test;
    options->negated = split_parameter(test, "!", &plain) ? EDGE_ON : 0;
    options->value = anchor_path(use->config, &test[1]).template;
    return parse_keyword(use, &plain, tests, &options->file);
}

static bool read_comparison(const struct use *use, const struct word *sign,
                            edge_condition_options *options) {
    options->negated = sign->text[0] == '!' ? EDGE_ON : 0;
    const char *plain = sign->text + (sign->text[0] == '!');
    options->caseless = equal(plain, "~*") ? EDGE_ON : 0;
    if (equal(plain, "="))
        options->equals = sign[1].template;
    else if (equal(plain, "~") || options->caseless)
        options->regex = sign[1].text;
    else
        return refuse_value(use, sign, "=, !=, ~, ~*, !~ or !~*");
    return true;
}

static bool read_condition(const struct use *use, edge_condition_options *options) {
    struct terms terms = {0};
    if (!read_terms(use, &terms))
        return false;
    const struct word *first = terms.items;
    if (terms.count == 2 && first->text[0] != '$')
        return read_file_test(use, first, options);
    if ((terms.count != 1 && terms.count != MOST_TERMS) || first->text[0] != '$' ||
        strpbrk(first->text, "=~"))
        return refuse(
            use, use->arguments,
            "a condition is like ($a), ($a = b), ($a ~ regex) or (-f path), blanks and all");
    options->value = first->template;
    return terms.count == 1 || read_comparison(use, first + 1, options);
}

static void apply_if(const struct use *use) {
    edge_condition_options options = *EDGE_CONDITION(.origin = ORIGIN(use->arguments));
    edge_scope *branch =
        read_condition(use, &options) ? edge_condition_add(use->scope, &options) : NULL;
    apply_part(use, use->block->contexts == IN_SERVER ? in_site_condition : in_condition, branch);
}

static void apply_break(const struct use *use) {
    edge_break_add(use->scope, EDGE_BREAK(.origin = ORIGIN(&use->statement->name)));
}

static const char *in_upper_case(struct pool *pool, const char *text) {
    char *copy = pool_string(pool, text);
    for (char *byte = copy; *byte; byte++)
        *byte = (char)toupper((unsigned char)*byte);
    return copy;
}

static void apply_limit_except(const struct use *use) {
    struct pool *pool = &use->config->pool;
    const char **methods = pool_allocate(pool, (use->count + 1) * sizeof *methods);
    for (size_t i = 0; i < use->count; i++)
        methods[i] = in_upper_case(pool, use->arguments[i].text);
    apply_part(use, in_limit_except,
               edge_other_methods(use->scope, EDGE_OTHER_METHODS(.origin = ORIGIN(use->arguments),
                                                                 .except = methods)));
}

static const struct directive rows[] = {
    {"if", IN_SERVER | IN_LOCATION, TAKES(1, MOST_TERMS + 2), .has_block = true, .repeats = true,
     .apply = apply_if},
    {"break", IN_SERVER | IN_LOCATION, TAKES(0), .repeats = true, .apply = apply_break},
    {"limit_except", IN_LOCATION, TAKES(1, MANY), .has_block = true, .apply = apply_limit_except},
};
const struct topic conditions_topic = {rows, COUNT_OF(rows)};
