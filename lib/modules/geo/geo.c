/*
 * A geo's table. Its ranges nest or lie apart, so in sorted order an address can only be in the
 * last range that starts at or before it, or in the ranges around that one.
 */
#include "modules/geo/geo.h"

#include "config/maps.h"
#include "pipeline/compile.h"
#include "pipeline/phases.h"

#include <stdlib.h>

struct entry {
    struct geo_range range;
    uint32_t rank; /* Its place among the calls. */
    const edge_geo_entry_options *options;
    const struct entry *enclosing; /* May be NULL. */
};

struct geo {
    const edge_geo_options *options;
    struct network_list proxies;
    struct entry *entries;
    size_t count;
};

static int compare_keys(const struct geo_key *a, const struct geo_key *b) {
    return memcmp(a, b, sizeof *a);
}

/* `entry` may be NULL, and starts at or before the key. */
static const struct entry *narrowest_from(const struct entry *entry, const struct geo_key *key) {
    while (entry && compare_keys(&entry->range.last, key) < 0)
        entry = entry->enclosing;
    return entry;
}

static struct address find_address(const struct exchange *exchange, const struct geo *geo,
                                   struct text subject) {
    struct address address = exchange->session.client;
    if (geo->options->source ? !address_parse_ip(subject, &address)
                             : address.family == ADDRESS_UNIX)
        return (struct address){{255, 255, 255, 255}, 0, ADDRESS_IPV4};
    address_unmap(&address);
    if (network_list_find(&geo->proxies, &address) == LISTED_ALLOWED)
        client_walk_header(&exchange->request.fields, TEXT("X-Forwarded-For"),
                           geo->options->recursive == EDGE_ON ? &geo->proxies : NULL, &address);
    return address;
}

static struct text look_up(struct exchange *exchange, const void *table, struct text subject) {
    const struct geo *geo = table;
    struct geo_key key = geo_key_of(find_address(exchange, geo, subject));
    size_t low = 0;
    for (size_t high = geo->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_keys(&geo->entries[middle].range.first, &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *entry = narrowest_from(low ? &geo->entries[low - 1] : NULL, &key);
    const char *value = entry ? entry->options->value : geo->options->fallback;
    return text_of(value ? value : "");
}

static int compare_entries(const void *first, const void *second) {
    const struct entry *a = first;
    const struct entry *b = second;
    int order = compare_keys(&a->range.first, &b->range.first);
    order = order ? order : compare_keys(&b->range.last, &a->range.last);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Of the entries for one range only the last counts, and it may be one that removes the range. */
static bool is_void(struct compiler *compiler, const struct entry *entry, const struct entry *end) {
    const struct entry *next = entry + 1;
    if (next == end || memcmp(&entry->range, &next->range, sizeof entry->range) != 0)
        return !entry->options->value;
    if (entry->options->value && next->options->value)
        compile_warning(compiler, next->options->origin, "this replaces an earlier entry for %s",
                        next->options->addresses);
    return true;
}

static void index_entries(struct compiler *compiler, struct geo *geo) {
    qsort(geo->entries, geo->count, sizeof *geo->entries, compare_entries);
    const struct entry *end = geo->entries + geo->count;
    const struct entry *previous = NULL;
    geo->count = 0;
    for (const struct entry *each = geo->entries; each < end; each++) {
        if (is_void(compiler, each, end))
            continue;
        struct entry entry = *each;
        entry.enclosing = narrowest_from(previous, &entry.range.first);
        if (entry.enclosing && compare_keys(&entry.enclosing->range.last, &entry.range.last) < 0)
            compile_error(compiler, entry.options->origin, "the range %s overlaps %s",
                          entry.options->addresses, entry.enclosing->options->addresses);
        geo->entries[geo->count] = entry;
        previous = &geo->entries[geo->count++];
    }
}

static void compile_entries(struct compiler *compiler, const struct edge_scope *source,
                            struct geo *geo) {
    size_t count = 0;
    FOR_EACH_CALL (call, source, &geo_entry_schema)
        count++;
    geo->entries = count ? compile_array(compiler, count, sizeof *geo->entries) : NULL;
    if (!geo->entries)
        return;
    FOR_EACH_CALL (call, source, &geo_entry_schema) {
        struct entry entry = {.rank = (uint32_t)geo->count, .options = call->options};
        compile_plain_value(compiler, text_of(entry.options->value));
        if (geo_parse_range(text_of(entry.options->addresses), &entry.range))
            geo->entries[geo->count++] = entry;
    }
    index_entries(compiler, geo);
}

static void compile_geo(struct compiler *compiler, const struct edge_scope *source) {
    const edge_geo_options *options = source->options;
    struct map *map = compile_define_map(compiler, options->name, options->source, options->origin);
    struct geo *geo = COMPILE_NEW(compiler, struct geo);
    if (!map || !geo)
        return;
    geo->options = options;
    for (const char *const *proxy = options->proxies; proxy && *proxy; proxy++)
        compile_network(compiler, &geo->proxies, *proxy, true, options->origin);
    network_list_index(&geo->proxies);
    compile_plain_value(compiler, text_of(options->fallback));
    compile_entries(compiler, source, geo);
    map->is_volatile = options->is_volatile == EDGE_ON;
    map->look_up = look_up;
    map->table = geo;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (scope->parent)
        return;
    FOR_EACH_CALL (call, &compiler->snapshot->draft->root, &geo_schema)
        if (call->opened &&
            compile_takes(compiler, ((const edge_geo_options *)call->options)->for_relays))
            compile_geo(compiler, call->opened);
}

const struct module geo_module = {.serves_relays = true, .compile = compile};
