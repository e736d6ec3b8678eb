/* The response cache, with one set of directives for each gateway, and slices. */
#include "reader/directives/values.h"

/* nginx's zone holds about this many bytes for each entry. */
enum {
    ZONE_BYTES_PER_ENTRY = 128
};

/* A directive with no family's prefix is for all of them. */
static int64_t handlers_of(const struct use *use) {
    static const struct keyword prefixes[] = {{"proxy", EDGE_CACHE_PROXY},
                                              {"fastcgi", EDGE_CACHE_FASTCGI},
                                              {"uwsgi", EDGE_CACHE_UWSGI},
                                              {"scgi", EDGE_CACHE_SCGI}};
    const struct family *family = use->directive->family;
    for (size_t i = 0; family && i < COUNT_OF(prefixes); i++)
        if (equal(family->prefix, prefixes[i].name))
            return prefixes[i].value;
    return 0;
}

static void configure(const struct use *use, const edge_caching_options *given) {
    edge_caching_options options = *given;
    options.handlers = handlers_of(use);
    edge_set_caching(use->scope, &options);
}

SETTER(caching, configure, use)

void tell_cache_of_gateway(const struct use *use, const edge_proxy_options *options) {
    if ((options->buffer_response || options->ignored_headers) && handlers_of(use) &&
        !(use->block->contexts & IN_UPSTREAM))
        configure(use,
                  EDGE_CACHING(.origin = options->origin, .unbuffered = -options->buffer_response,
                               .ignored_headers = options->ignored_headers));
}

static bool read_zone(const struct use *use, const struct word *word, edge_cache_options *options) {
    const char *colon = strchr(word->text, ':');
    if (!colon || colon == word->text)
        return refuse_value(use, word, "keys_zone=NAME:SIZE");
    union value size;
    options->name = pool_copy(&use->config->pool, word->text, (size_t)(colon - word->text));
    if (!parse_size(use, &(struct word){colon + 1, colon + 1, word->position}, &size))
        return false;
    int64_t entries = (size.number - 1) / ZONE_BYTES_PER_ENTRY + 1;
    options->entries = entries < INT32_MAX ? entries : INT32_MAX;
    return true;
}

static bool read_path_parameter(const struct use *use, const struct word *word,
                                edge_cache_options *options) {
    struct word rest;
    if (split_parameter(word, "keys_zone=", &rest))
        return read_zone(use, &rest, options);
    if (take_number(use, word, "max_size=", parse_size_or_off, &options->disk_bytes) ||
        take_number(use, word, "min_free=", parse_size_or_off, &options->min_free_bytes) ||
        take_number(use, word, "memory=", parse_size, &options->memory_bytes) ||
        take_number(use, word, "inactive=", parse_time, &options->inactive_ms))
        return true;
    const char *tuning = find_parameter(
        word,
        EDGE_LIST("levels=", "use_temp_path=", "loader_files=", "loader_sleep=",
                  "loader_threshold=", "manager_files=", "manager_sleep=", "manager_threshold=",
                  "purger=", "purger_files=", "purger_sleep=", "purger_threshold="));
    if (tuning)
        note_no_effect(use, tuning, word);
    return tuning ||
           refuse_value(use, word, "keys_zone=, max_size=, min_free=, inactive= or memory=");
}

static void apply_path(const struct use *use) {
    const struct word *words = use->arguments;
    edge_cache_options options = *EDGE_CACHE(.origin = ORIGIN(words));
    for (size_t i = 1; i < use->count; i++)
        if (!read_path_parameter(use, &words[i], &options))
            return;
    if (!options.name) {
        refuse(use, words, "\"%s\" needs keys_zone=NAME:SIZE", use->directive->name);
        return;
    }
    options.disk_bytes = options.disk_bytes == EDGE_OFF ? 0 : options.disk_bytes;
    options.min_free_bytes = options.min_free_bytes == EDGE_OFF ? 0 : options.min_free_bytes;
    if (!equal(words[0].text, "off")) {
        options.path = words[0].text;
    } else if (!options.memory_bytes) {
        options.memory_bytes = options.disk_bytes;
        options.disk_bytes = 0;
    }
    edge_cache_add(use->config->server, &options);
}

static void add_lifetime(const struct use *use, int64_t status, int64_t lifetime_ms) {
    edge_cache_lifetime_add(
        use->scope, EDGE_CACHE_LIFETIME(.origin = ORIGIN(use->arguments), .status = status,
                                        .handlers = handlers_of(use), .lifetime_ms = lifetime_ms));
}

static void apply_valid(const struct use *use) {
    static const int usual[] = {200, 301, 302};
    const struct word *last = &use->arguments[use->count - 1];
    union value time;
    if (!parse_time_or_off(use, last, &time))
        return;
    for (size_t i = 0; use->count == 1 && i < COUNT_OF(usual); i++)
        add_lifetime(use, usual[i], time.number);
    for (const struct word *word = use->arguments; word < last; word++) {
        int64_t status = 0;
        if (equal(word->text, "any") ||
            (read_number(word->text, &status) && status >= 100 && status <= 599))
            add_lifetime(use, status, time.number);
        else
            refuse_value(use, word, "statuses or \"any\" before its time");
    }
}

static bool parse_methods(const struct use *use, const struct word *first, union value *value) {
    (void)first;
    if (!parse_keyword_bits(use, KEYWORDS({"GET", 0}, {"HEAD", 0}, {"POST", EDGE_ON}),
                            &value->number))
        return false;
    value->number = value->number ? EDGE_ON : EDGE_OFF;
    return true;
}

static bool parse_stale(const struct use *use, const struct word *first, union value *value) {
    static const struct keyword causes[] = {
        {"error", EDGE_STALE_ERROR},
        {"invalid_header", EDGE_STALE_INVALID_HEAD},
        {"timeout", EDGE_STALE_TIMEOUT},
        {"updating", EDGE_STALE_UPDATING},
        {"http_403", EDGE_STALE_403},
        {"http_404", EDGE_STALE_404},
        {"http_429", EDGE_STALE_429},
        {"http_500", EDGE_STALE_500},
        {"http_502", EDGE_STALE_502},
        {"http_503", EDGE_STALE_503},
        {"http_504", EDGE_STALE_504},
        {"off", EDGE_OFF},
        {NULL, 0},
    };
    (void)first;
    return parse_keyword_bits(use, causes, &value->number);
}

static bool parse_percent(const struct use *use, const struct word *word, union value *value) {
    size_t length = strlen(word->text);
    value->number = EDGE_OFF;
    return equal(word->text, "off") ||
           (length > 1 && word->text[length - 1] == '%' &&
            read_number(pool_copy(&use->config->pool, word->text, length - 1), &value->number) &&
            value->number >= 1 && value->number <= 100) ||
           refuse_value(use, word, "a share from 1% to 100%, or off");
}

static bool parse_min_uses(const struct use *use, const struct word *word, union value *value) {
    if (!parse_count_or_off(use, word, value))
        return false;
    value->number = value->number == EDGE_OFF ? 1 : value->number;
    return true;
}

/*
 * A third-party module has this directive with a zone or a method first. Read as a condition, that
 * word would always hold, and every request would purge.
 */
static bool parse_purge(const struct use *use, const struct word *first, union value *value) {
    for (const struct word *word = first; word < first + use->count; word++)
        if (!strchr(word->template, '$') && !equal(word->text, "1") && !equal(word->text, "0"))
            return refuse_value(use, word,
                                "conditions, such as a variable that a map sets for PURGE");
    return parse_templates(use, first, value);
}

#define CACHED_GATEWAYS .families = (FOR_PROXY | FOR_CGI)
#define SETS(member, parser) FIELD(caching, member, parser), CACHED_GATEWAYS

static const struct directive rows[] = {
    {"*_cache_path", IN_HTTP, TAKES(2, MANY), .repeats = true, .apply = apply_path,
     CACHED_GATEWAYS},
    {"*_cache", IN_HTTP_SCOPES, TAKES(1), SETS(cache, parse_template)},
    {"*_cache_key", IN_HTTP_SCOPES, TAKES(1), SETS(key, parse_template)},
    {"*_cache_valid", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true, .apply = apply_valid,
     CACHED_GATEWAYS},
    {"*_cache_bypass", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     SETS(bypass, parse_templates)},
    {"*_no_cache", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     SETS(no_store, parse_templates)},
    {"*_cache_purge", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true, SETS(purge, parse_purge)},
    {"*_cache_methods", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true, SETS(post, parse_methods)},
    {"*_cache_min_uses", IN_HTTP_SCOPES, TAKES(1), SETS(min_uses, parse_min_uses)},
    {"*_cache_lock", IN_HTTP_SCOPES, TAKES(1), SETS(lock, parse_switch)},
    {"*_cache_lock_age", IN_HTTP_SCOPES, TAKES(1), SETS(lock_age_ms, parse_time_or_off)},
    {"*_cache_lock_timeout", IN_HTTP_SCOPES, TAKES(1), SETS(lock_timeout_ms, parse_time_or_off)},
    {"*_cache_use_stale", IN_HTTP_SCOPES, TAKES(1, MANY), .repeats = true,
     SETS(use_stale, parse_stale)},
    {"*_cache_background_update", IN_HTTP_SCOPES, TAKES(1), SETS(background_update, parse_switch)},
    {"*_cache_revalidate", IN_HTTP_SCOPES, TAKES(1), SETS(revalidate, parse_switch)},
    {"*_cache_convert_head", IN_HTTP_SCOPES, TAKES(1), SETS(convert_head, parse_switch)},
    {"*_cache_max_range_offset", IN_HTTP_SCOPES, TAKES(1),
     SETS(max_range_offset, parse_size_or_off)},
    {"*_cache_heuristic", IN_HTTP_SCOPES, TAKES(1), SETS(heuristic_percent, parse_percent)},
    {"*_cache_request_directives", IN_HTTP_SCOPES, TAKES(1),
     SETS(request_directives, parse_switch)},
    {"*_cache_status_header", IN_HTTP_SCOPES, TAKES(1), SETS(status_header, parse_switch)},
    {"*_force_ranges", IN_HTTP_SCOPES, TAKES(1), SETS(force_ranges, parse_switch)},
    {"slice", IN_HTTP_SCOPES, TAKES(1), FIELD(caching, slice_bytes, parse_size_or_off)},
};
const struct topic cache_topic = {rows, COUNT_OF(rows)};
