/*
 * What a topic's file needs to define directives. Each is a row, and each row becomes calls of the
 * public API:
 *
 *     SCOPE_SETTER(timeouts)
 *     static const struct directive rows[] = {
 *         {"send_timeout", IN_HTTP_SCOPES, TAKES(1), FIELD(timeouts, send_ms, parse_time)},
 *         {"add_header", IN_HTTP_SCOPES, TAKES(2, 3), .repeats = true, .apply = apply_add_header},
 *     };
 *     const struct topic example_topic = {rows, COUNT_OF(rows)};
 *
 * A new topic is named in table.c and meson.build. Its directives leave refused.c's list, and go
 * into docs/reference/directives.md.
 */
#pragma once

#include "reader/config.h"
#include "reader/parser.h"

enum context {
    IN_MAIN = 1 << 0,
    IN_EVENTS = 1 << 1,
    IN_HTTP = 1 << 2,
    IN_SERVER = 1 << 3,
    IN_LOCATION = 1 << 4,
    IN_UPSTREAM = 1 << 5,
    IN_STREAM = 1 << 6,
    IN_STREAM_SERVER = 1 << 7,
    IN_STREAM_SCOPES = IN_STREAM | IN_STREAM_SERVER,
    IN_SITES = IN_HTTP | IN_SERVER,
    IN_HTTP_SCOPES = IN_HTTP | IN_SERVER | IN_LOCATION,
    IN_PROXY_SCOPES = IN_HTTP_SCOPES | IN_UPSTREAM,
};

/* A block that is being translated. */
struct block {
    struct config *config;
    unsigned contexts;
    /* NULL if the library refused it. Calls on NULL do nothing, and the block is still checked. */
    edge_scope *scope;
    const struct seen *seen; /* The directives so far that may not repeat. */
    int64_t tls_versions;    /* From its ssl_protocols so far. */
    bool listens;
    bool has_certificate;
    bool has_key;
};

/* One use of a directive, in a block that allows it and with the right number of arguments. */
struct use {
    struct config *config;
    struct block *block;
    edge_scope *scope;
    const struct directive *directive;
    const struct statement *statement;
    const struct word *arguments;
    size_t count;
};

/* The value of one field of an options struct. */
union value {
    int64_t number;
    const char *string;
    const char *const *list;
};

/* Reads a value, or reports why it can't and returns false. */
typedef bool value_parser(const struct use *use, const struct word *word, union value *value);

struct field {
    /* Makes a call with the field at `offset` set. May be NULL. */
    void (*set)(const struct use *use, size_t offset, const union value *value, size_t size);
    size_t offset;
    size_t size;
    value_parser *parse;
};

enum effect {
    EFFECT_APPLIED,
    EFFECT_NONE,    /* The directive only tunes nginx's internals. */
    EFFECT_MISSING, /* The feature is absent, which is safe but deserves a warning. */
    EFFECT_REFUSED, /* The feature is absent, so `only` names the one argument that is taken. */
};

/* The calls behind one prefix of the gateway's directives. Those that it lacks are NULL. */
struct family {
    const char *prefix;
    int (*configure)(edge_scope *scope, const edge_proxy_options *options);
    int (*configure_tls)(edge_scope *scope, const edge_proxy_tls_options *options);
    int (*pass)(edge_scope *location, const edge_cgi_pass_options *options);
    int (*add_param)(edge_scope *scope, const edge_cgi_param_options *options);
    int (*add_header)(edge_scope *scope, const edge_proxy_header_options *options);
};

/* Each bit stands for the entry of `families` at its position. */
enum {
    FOR_PROXY = 1 << 0,
    FOR_FASTCGI = 1 << 1,
    FOR_UWSGI = 1 << 2,
    FOR_SCGI = 1 << 3,
    FOR_GRPC = 1 << 4,
    FOR_CGI = FOR_FASTCGI | FOR_UWSGI | FOR_SCGI,
    FOR_GATEWAYS = FOR_PROXY | FOR_CGI, /* Those that buffer, and can cache. */
    FOR_ALL_GATEWAYS = FOR_GATEWAYS | FOR_GRPC,
    FOR_TLS_GATEWAYS = FOR_PROXY | FOR_UWSGI | FOR_GRPC,
    FAMILY_COUNT = 5
};
extern const struct family families[FAMILY_COUNT];

struct directive {
    const char *name; /* Rows may share a name if their contexts differ. */
    unsigned contexts;
    size_t least;
    size_t most;
    bool has_block;
    bool repeats;
    bool repeats_in_nginx; /* A repeat is then "not supported" rather than a duplicate. */
    enum effect effect;
    /* Failed library calls need no handling: edge_check() reports them. May be NULL. */
    void (*apply)(const struct use *use);
    struct field field;
    const char *only;    /* The one argument that is supported, if there is such a limit. */
    const char *warning; /* What won't happen, for EFFECT_MISSING. */
    /* A row named "*_name" stands for one directive in each of these families. */
    unsigned families;
    const struct family *family; /* Set in the table's copies of such a row. */
};

struct topic {
    const struct directive *rows;
    size_t count;
};

/* TAKES(2) or TAKES(1, MANY) arguments. */
#define MANY SIZE_MAX
#define TAKES(...) TAKES_RANGE(__VA_ARGS__, __VA_ARGS__, 0)
#define TAKES_RANGE(from, to, ...) .least = (from), .most = (to)

/* The directive's first argument, read by `parser`, is `member` of edge_TOPIC_options. */
#define FIELD(topic, member, parser)                                                       \
    .apply = apply_field, .field = {set_##topic, offsetof(edge_##topic##_options, member), \
                                    sizeof(((edge_##topic##_options *)NULL)->member), parser}

/* The first argument is checked by `parser`, and makes no call. */
#define CHECKS(parser) .apply = apply_field, .field = {.parse = (parser)}

/* Defines what FIELD(topic, ...) calls. `target` may refer to `use`. */
#define SETTER(topic, function, target)                                                     \
    static void set_##topic(const struct use *use, size_t offset, const union value *value, \
                            size_t size) {                                                  \
        edge_##topic##_options options = {.size = sizeof options,                           \
                                          .origin = ORIGIN(use->arguments)};                \
        memcpy((char *)&options + offset, value, size);                                     \
        function(target, &options);                                                         \
    }
#define SCOPE_SETTER(topic) SETTER(topic, edge_set_##topic, use->scope)

#define ORIGIN(word)                                                                  \
    EDGE_ORIGIN(.file = (word)->position.source->name, .line = (word)->position.line, \
                .column = (word)->position.column)

void apply_field(const struct use *use);

/* Translates the statements inside `use`. Returns the block as they left it. */
struct block apply_block(const struct use *use, enum context context, edge_scope *scope);
void apply_statement(struct block *block, const struct statement *statement);
void apply_statements(struct block *block, const struct statement *first);

/* `word` as a path that starts at the config's folder, if the server's own start elsewhere. */
struct word anchor_path(struct config *config, const struct word *word);
/* Does that for the first argument of a directive that takes a path. */
void anchor_arguments(struct use *use);

/* Finds an earlier directive in the block, among those that can't repeat. */
const struct statement *block_find(const struct block *block, const char *name);

/* The `for_relays` option of a call that defines a name, such as a map's or a zone's. */
static inline edge_switch in_stream(const struct use *use) {
    return use->block->contexts & IN_STREAM_SCOPES ? EDGE_ON : 0;
}

/* These report a problem with a word, and are false. */
#define refuse(use, word, ...) config_error((use)->config, (word)->position, __VA_ARGS__)
#define warn(use, word, ...) config_warning((use)->config, (word)->position, __VA_ARGS__)
bool refuse_value(const struct use *use, const struct word *word, const char *expected);
bool refuse_unsupported(const struct use *use, const struct word *word);
void note_no_effect(const struct use *use, const char *parameter, const struct word *word);
