/* Static files, their media types, and the cache of open files. */
#include "reader/directives/values.h"

SCOPE_SETTER(files)
SCOPE_SETTER(file_cache)

static bool parse_directory(const struct use *use, const struct word *word, union value *value) {
    if (block_find(use->block, "root") && block_find(use->block, "alias"))
        return refuse(use, &use->statement->name,
                      "a location can have a root or an alias, not both");
    if (!strchr(word->template, '$') && !after_prefix(word->text, "memory:"))
        config_tell(use->config, SETTING(word, .kind = EDGE_SETTING_ROOT, .text = word->text));
    return parse_template(use, word, value);
}

static void set_precompressed(const struct use *use, const char *const *codings,
                              edge_switch always) {
    edge_set_files(use->scope,
                   EDGE_FILES(.origin = ORIGIN(use->arguments), .precompressed = codings,
                              .always_precompressed = always));
}

static void apply_precompressed(const struct use *use) {
    bool off = use->count == 1 && equal(use->arguments->text, "off");
    union value codings;
    if (parse_strings(use, use->arguments + off, &codings))
        set_precompressed(use, codings.list, EDGE_OFF);
}

/* The best coding comes first, whatever the order of the directives in the block. */
static const struct {
    const char *directive;
    const char *coding;
} static_codings[] = {{"brotli_static", "br"}, {"zstd_static", "zstd"}, {"gzip_static", "gzip"}};

static bool is_turned_on(const struct statement *first, const char *directive) {
    const struct statement *found = find_statement(first, directive);
    return found && found->count == 1 && !equal_ignoring_case(found->arguments->text, "off");
}

/* These directives make one list, so a block's first one looks ahead and applies them all. */
static void apply_static_coding(const struct use *use) {
    static const struct keyword modes[] = {
        {"on", EDGE_OFF}, {"off", EDGE_OFF}, {"always", EDGE_ON}, {NULL, 0}};
    edge_switch always;
    if (!parse_keyword(use, use->arguments, modes, &always))
        return;
    const char *codings[COUNT_OF(static_codings) + 1] = {0};
    size_t count = 0;
    size_t seen = 0;
    for (size_t i = 0; i < COUNT_OF(static_codings); i++) {
        seen += block_find(use->block, static_codings[i].directive) != NULL;
        if (is_turned_on(use->statement, static_codings[i].directive))
            codings[count++] = static_codings[i].coding;
    }
    if (always == EDGE_ON && (seen > 1 || count > 1))
        refuse(use, use->arguments, "\"always\" can't go with another precompressed coding");
    else if (seen == 1)
        set_precompressed(use, codings, always);
}

static void add_type(const struct use *use, const struct statement *line) {
    if (line->count == 0 || line->has_block)
        refuse(use, &line->name, "a line in \"types\" is like: text/html html htm;");
    for (const struct word *word = line->arguments; word < line->arguments + line->count; word++) {
        if (strchr(word->text, '/'))
            refuse(use, word, "\"%s\" is not an extension; is a \";\" missing?", word->text);
        else
            edge_type_add(use->scope, EDGE_TYPE(.origin = ORIGIN(word), .extension = word->text,
                                                .type = line->name.text));
    }
}

static void apply_types(const struct use *use) {
    edge_set_files(use->scope, EDGE_FILES(.inherit_types = EDGE_OFF));
    FOR_EACH_STATEMENT (line, use->statement->children)
        add_type(use, line);
}

static void apply_try_files(const struct use *use) {
    struct use without_fallback = *use;
    const struct word *fallback = &use->arguments[--without_fallback.count];
    union value paths;
    if (parse_templates(&without_fallback, use->arguments, &paths))
        edge_try_files(use->scope,
                       EDGE_TRY_FILES(.origin = ORIGIN(use->arguments), .paths = paths.list,
                                      .fallback = fallback->template));
}

static bool read_symlinks(const struct use *use, edge_files_options *options) {
    static const struct keyword modes[] = {{"off", EDGE_SYMLINKS_FOLLOW},
                                           {"on", EDGE_SYMLINKS_REFUSE},
                                           {"if_not_owner", EDGE_SYMLINKS_SAME_OWNER},
                                           {NULL, 0}};
    const struct word *words = use->arguments;
    if (use->count == 1)
        return parse_keyword(use, words, modes, &options->symlinks);
    struct word from;
    bool from_is_first = split_parameter(&words[0], "from=", &from);
    if (!from_is_first && !split_parameter(&words[1], "from=", &from))
        return refuse_value(use, &words[1], "from=PATH after its mode");
    options->symlinks_from = from.template;
    return parse_keyword(use, &words[from_is_first], modes, &options->symlinks);
}

static void apply_disable_symlinks(const struct use *use) {
    edge_files_options options = *EDGE_FILES(.origin = ORIGIN(use->arguments));
    if (read_symlinks(use, &options))
        edge_set_files(use->scope, &options);
}

static bool parse_date_match(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(use, word,
                         KEYWORDS({"exact", EDGE_MODIFIED_SINCE_EXACT},
                                  {"before", EDGE_MODIFIED_SINCE_BEFORE}, {"off", EDGE_OFF}),
                         &value->number);
}

static bool parse_hidden(const struct use *use, const struct word *word, union value *value) {
    return parse_keyword(
        use, word,
        KEYWORDS({"secrets", EDGE_HIDE_SECRETS}, {"all", EDGE_HIDE_ALL}, {"off", EDGE_OFF}),
        &value->number);
}

static bool read_file_cache(const struct use *use, edge_file_cache_options *options) {
    union value entries = {0};
    union value inactive = {0};
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++) {
        struct word rest;
        bool valid = split_parameter(word, "max=", &rest) ? parse_count(use, &rest, &entries)
                     : split_parameter(word, "inactive=", &rest)
                         ? parse_time(use, &rest, &inactive)
                         : refuse_value(use, word, "off, or max=N and inactive=TIME");
        if (!valid)
            return false;
    }
    options->entries = entries.number;
    options->inactive_ms = inactive.number;
    return entries.number || refuse(use, use->arguments, "\"open_file_cache\" needs max=N");
}

static void apply_file_cache(const struct use *use) {
    edge_file_cache_options options =
        *EDGE_FILE_CACHE(.origin = ORIGIN(use->arguments), .entries = EDGE_OFF);
    bool off = use->count == 1 && equal(use->arguments->text, "off");
    if (off || read_file_cache(use, &options))
        edge_set_file_cache(use->scope, &options);
}

/* The gateways' families come in the order of the EDGE_STORE_* values. */
static edge_store_options store_options_for(const struct use *use, const edge_origin *origin) {
    return *EDGE_STORE(.origin = origin, .gateway = use->directive->family - families);
}

static void apply_store(const struct use *use) {
    const struct word *word = use->arguments;
    edge_store_options options = store_options_for(use, ORIGIN(word));
    options.enabled = equal(word->text, "off") ? EDGE_OFF : EDGE_ON;
    options.path = find_parameter(word, EDGE_LIST("on", "off")) ? NULL : word->template;
    edge_set_store(use->scope, &options);
}

static void apply_store_access(const struct use *use) {
    edge_store_options options = store_options_for(use, ORIGIN(use->arguments));
    if (!parse_keyword_bits(use,
                            KEYWORDS({"user:r", 0400}, {"user:rw", 0600}, {"group:r", 0040},
                                     {"group:rw", 0060}, {"all:r", 0004}, {"all:rw", 0006}),
                            &options.mode))
        return;
    options.mode |= 0600;
    edge_set_store(use->scope, &options);
}

static void apply_flv(const struct use *use) {
    edge_set_files(use->scope, EDGE_FILES(.flv = EDGE_ON));
}

static const struct directive rows[] = {
    {"flv", IN_LOCATION, TAKES(0), .apply = apply_flv},
    {"*_store", IN_HTTP_SCOPES, TAKES(1), .apply = apply_store, .families = FOR_PROXY | FOR_CGI},
    {"*_store_access", IN_HTTP_SCOPES, TAKES(1, 3), .apply = apply_store_access,
     .families = FOR_PROXY | FOR_CGI},
    {"root", IN_HTTP_SCOPES, TAKES(1), FIELD(files, root, parse_directory)},
    {"alias", IN_LOCATION, TAKES(1), FIELD(files, alias, parse_directory)},
    {"index", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     FIELD(files, index, parse_templates)},
    {"types", IN_HTTP_SCOPES, TAKES(0), .has_block = true, .repeats = true, .apply = apply_types},
    {"default_type", IN_HTTP_SCOPES, TAKES(1), FIELD(files, default_type, parse_string)},
    {"try_files", IN_SERVER | IN_LOCATION, TAKES(2, MANY), .apply = apply_try_files},
    {"disable_symlinks", IN_HTTP_SCOPES, TAKES(1, 2), .apply = apply_disable_symlinks},
    {"hide_dotfiles", IN_HTTP_SCOPES, TAKES(1), FIELD(files, hide_dotfiles, parse_hidden)},
    {"precompressed", IN_HTTP_SCOPES, TAKES(1, 3), .apply = apply_precompressed},
    {"gzip_static", IN_HTTP_SCOPES, TAKES(1), .apply = apply_static_coding},
    {"brotli_static", IN_HTTP_SCOPES, TAKES(1), .apply = apply_static_coding},
    {"zstd_static", IN_HTTP_SCOPES, TAKES(1), .apply = apply_static_coding},
    {"etag", IN_HTTP_SCOPES, TAKES(1), FIELD(files, etags, parse_switch)},
    {"sendfile", IN_HTTP_SCOPES, TAKES(1), FIELD(files, sendfile, parse_switch)},
    {"max_ranges", IN_HTTP_SCOPES, TAKES(1), FIELD(files, ranges, parse_count_or_off)},
    {"log_not_found", IN_HTTP_SCOPES, TAKES(1), FIELD(files, log_missing, parse_switch)},
    {"if_modified_since", IN_HTTP_SCOPES, TAKES(1), FIELD(files, modified_since, parse_date_match)},
    {"open_file_cache", IN_HTTP_SCOPES, TAKES(1, 2), .apply = apply_file_cache},
    {"open_file_cache_valid", IN_HTTP_SCOPES, TAKES(1),
     FIELD(file_cache, valid_ms, parse_time_or_off)},
    {"open_file_cache_errors", IN_HTTP_SCOPES, TAKES(1), FIELD(file_cache, errors, parse_switch)},
};
const struct topic files_topic = {rows, COUNT_OF(rows)};
