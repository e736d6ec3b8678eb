/* The calls that add zones, and rate and concurrency limits. */
#include "modules/limits/limits.h"

/* With these limits, the span of a whole burst stays far below 2^64 nanoseconds. */
enum {
    MOST_RATE = 1000000000,
    LONGEST_PERIOD_MS = 3600000,
    LARGEST_BURST = 1000000,
};

static bool check_zone(const void *given, struct problem *problem) {
    const edge_zone_options *options = given;
    if (!options->name || !options->name[0] || text_contains(text_of(options->name), ' '))
        return problem_set(problem, "a zone needs a name, with no spaces");
    return options->rate || !options->period_ms ||
           problem_set(problem, "`period_ms` goes with `rate`");
}

#define OPTIONS_TYPE edge_zone_options
static const struct option zone_options[] = {
    OPTION(name, STRING),
    OPTION(key, STRING),
    OPTION_RANGE(rate, NUMBER, 1, MOST_RATE),
    OPTION_RANGE(period_ms, NUMBER, 1, LONGEST_PERIOD_MS),
    OPTION_RANGE(keys, NUMBER, 1, MOST_TRACKED_KEYS),
    OPTION(for_relays, SWITCH),
    OPTION(sync, SWITCH),
};
const struct schema zone_schema = {
    SCHEMA(edge_zone_add, SCOPE_SERVER, zone_options),
    .module = MODULE_LIMITS,
    .check = check_zone,
};
#undef OPTIONS_TYPE

static bool check_rate_limit(const void *given, struct problem *problem) {
    const edge_rate_limit_options *options = given;
    if (options->zone ? options->rate || options->period_ms || options->key : !options->rate)
        return problem_set(problem, "a rate limit takes either a zone, or a rate of its own");
    return options->delay == EDGE_ON || !options->undelayed ||
           problem_set(problem, "`undelayed` goes with `delay`");
}

#define OPTIONS_TYPE edge_rate_limit_options
static const struct option rate_limit_options[] = {
    OPTION(zone, STRING),
    OPTION(key, STRING),
    OPTION_RANGE(rate, NUMBER, 1, MOST_RATE),
    OPTION_RANGE(period_ms, NUMBER, 1, LONGEST_PERIOD_MS),
    OPTION_RANGE(burst, NUMBER, 1, LARGEST_BURST),
    OPTION(delay, SWITCH),
    OPTION_RANGE(undelayed, NUMBER, 1, LARGEST_BURST),
};
const struct schema rate_limit_schema = {
    SCHEMA(edge_rate_limit_add, SCOPES_HTTP, rate_limit_options),
    .module = MODULE_LIMITS,
    .guard_role = SETS_GUARD,
    .check = check_rate_limit,
};
#undef OPTIONS_TYPE

static bool check_concurrency_limit(const void *given, struct problem *problem) {
    const edge_concurrency_limit_options *options = given;
    if (options->zone && options->key)
        return problem_set(problem, "a concurrency limit takes either a zone, or a key of its own");
    return options->requests || problem_set(problem, "`requests` is missing");
}

#define OPTIONS_TYPE edge_concurrency_limit_options
static const struct option concurrency_limit_options[] = {
    OPTION(zone, STRING),
    OPTION(key, STRING),
    OPTION_RANGE(requests, NUMBER, 1, INT32_MAX),
};
const struct schema concurrency_limit_schema = {
    SCHEMA(edge_concurrency_limit_add, SCOPES_HTTP | SCOPES_RELAY, concurrency_limit_options),
    .module = MODULE_LIMITS,
    .guard_role = SETS_GUARD,
    .check = check_concurrency_limit,
};
#undef OPTIONS_TYPE

SERVER_CALL(edge_zone_add, edge_zone_options, zone_schema)
SCOPE_CALL(edge_rate_limit_add, edge_rate_limit_options, rate_limit_schema)
SCOPE_CALL(edge_concurrency_limit_add, edge_concurrency_limit_options, concurrency_limit_schema)
