/* The calls that add a geo and its entries. */
#include "modules/geo/geo.h"

#include "pipeline/compile.h"

struct geo_key geo_key_of(struct address address) {
    address_unmap(&address);
    struct geo_key key = {{(uint8_t)address.family}};
    memcpy(key.bytes + 1, address.ip, sizeof address.ip);
    return key;
}

static bool parse_network(struct text text, struct geo_range *range) {
    struct network network;
    bool exact;
    if (!network_parse(text, &network, &exact) ||
        (network.prefix[0] != ADDRESS_IPV4 && network.prefix[0] != ADDRESS_IPV6))
        return false;
    memcpy(range->first.bytes, network.prefix, sizeof network.prefix);
    range->last = range->first;
    size_t end = 8 * (network.prefix[0] == ADDRESS_IPV4 ? 1 + 4 : sizeof network.prefix);
    for (size_t bit = network.bits; bit < end; bit++)
        range->last.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    return true;
}

bool geo_parse_range(struct text text, struct geo_range *range) {
    if (!text_contains(text, '-'))
        return parse_network(text, range);
    struct address first;
    struct address last;
    if (!address_parse_ip(text_split(&text, '-'), &first) || !address_parse_ip(text, &last))
        return false;
    *range = (struct geo_range){geo_key_of(first), geo_key_of(last)};
    return range->first.bytes[0] == range->last.bytes[0] &&
           memcmp(&range->first, &range->last, sizeof range->first) <= 0;
}

static bool check_geo(const void *given, struct problem *problem) {
    const edge_geo_options *options = given;
    for (const char *const *proxy = options->proxies; proxy && *proxy; proxy++)
        if (!check_network(*proxy, problem))
            return false;
    if (options->for_relays == EDGE_ON && string_list_length(options->proxies))
        return problem_set(problem, "a relay sees no X-Forwarded-For, so its geo has no proxies");
    return variable_check_name(options->name, problem);
}

#define OPTIONS_TYPE edge_geo_options
static const struct option geo_options[] = {
    OPTION(name, STRING),       OPTION(source, STRING),    OPTION(fallback, STRING),
    OPTION(proxies, LIST),      OPTION(recursive, SWITCH), OPTION(is_volatile, SWITCH),
    OPTION(for_relays, SWITCH),
};
const struct schema geo_schema = {
    SCHEMA(edge_geo_add, SCOPE_SERVER, geo_options),
    .module = MODULE_GEO,
    .check = check_geo,
};
#undef OPTIONS_TYPE

static bool check_entry(const void *given, struct problem *problem) {
    struct text addresses = text_of(((const edge_geo_entry_options *)given)->addresses);
    struct geo_range range;
    return geo_parse_range(addresses, &range) ||
           problem_set(problem,
                       "\"%.*s\" is not an address, a network such as 10.0.0.0/8, or a range such "
                       "as 10.0.0.5-10.0.0.9",
                       TEXT_ARGUMENTS(addresses));
}

#define OPTIONS_TYPE edge_geo_entry_options
static const struct option entry_options[] = {OPTION(addresses, STRING), OPTION(value, STRING)};
const struct schema geo_entry_schema = {
    SCHEMA(edge_geo_entry_add, SCOPE_TABLE, entry_options),
    .module = MODULE_GEO,
    .check = check_entry,
};
#undef OPTIONS_TYPE

SCOPE_CALL(edge_geo_entry_add, edge_geo_entry_options, geo_entry_schema)

edge_scope *edge_geo_add(edge_server *server, const edge_geo_options *options) {
    return draft_open_scope(edge_server_scope(server), SCOPE_TABLE, &geo_schema, options);
}
