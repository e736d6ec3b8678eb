/* The fleet, and its store. */
#include "reader/directives/values.h"

SETTER(fleet, edge_set_fleet, use->config->server)

static bool take_string(const struct word *word, const char *prefix, const char **field) {
    struct word rest;
    if (!split_parameter(word, prefix, &rest))
        return false;
    *field = rest.text;
    return true;
}

static void apply_fleet(const struct use *use) {
    const char **urls = pool_allocate(&use->config->pool, (use->count + 1) * sizeof *urls);
    edge_fleet_options options = *EDGE_FLEET(.origin = ORIGIN(use->arguments), .urls = urls);
    size_t count = 0;
    for (const struct word *word = use->arguments; word < use->arguments + use->count; word++) {
        if (strstr(word->text, "://"))
            urls[count++] = word->text;
        else if (!take_string(word, "name=", &options.name) &&
                 !take_string(word, "sentinel=", &options.sentinel) &&
                 !take_number(use, word, "interval=", parse_time, &options.interval_ms) &&
                 !take_number(use, word, "key_rotation=", parse_time, &options.key_rotation_ms))
            refuse_value(use, word,
                         "redis://HOST:PORT, name=, sentinel=, interval= or key_rotation=");
    }
    urls[count] = NULL;
    edge_set_fleet(use->config->server, &options);
}

static const struct directive rows[] = {
    {"fleet", IN_MAIN, TAKES(1, MANY), .apply = apply_fleet},
    {"fleet_password_file", IN_MAIN, TAKES(1), FIELD(fleet, password_file, parse_file_name)},
    {"fleet_secret", IN_MAIN, TAKES(1), FIELD(fleet, secret_file, parse_file_name)},
    {"fleet_ca_file", IN_MAIN, TAKES(1), FIELD(fleet, ca_file, parse_file_name)},
    {"fleet_certificate", IN_MAIN, TAKES(1), FIELD(fleet, certificate, parse_file_name)},
    {"fleet_certificate_key", IN_MAIN, TAKES(1), FIELD(fleet, key, parse_file_name)},
};
const struct topic fleet_topic = {rows, COUNT_OF(rows)};
