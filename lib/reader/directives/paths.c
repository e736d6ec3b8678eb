/* Relative paths, for a host whose own start somewhere other than the config's folder. */
#include "reader/directives/values.h"

/* A directive takes a path first if its name ends in one of these. */
static const char *const endings[] = {"root",
                                      "alias",
                                      "access_log",
                                      "_cache_path",
                                      "_temp_path",
                                      "_store",
                                      "_user_file",
                                      "_password_file",
                                      "_ca_file",
                                      "acme_storage",
                                      "acme_dns_program",
                                      "_certificate",
                                      "_certificate_key",
                                      "ssl_crl",
                                      "quic_host_key",
                                      "_ticket_key",
                                      "fleet_secret"};

static bool takes_path(const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (length >= strlen(endings[i]) && equal(name + length - strlen(endings[i]), endings[i]))
            return true;
    return false;
}

struct word anchor_path(struct config *config, const struct word *word) {
    const char *anchor = config->setup->anchor;
    bool starts_with_variable = word->template[0] == '$' && word->template[1] != '$';
    if (!anchor || !word->text[0] || starts_with_variable)
        return *word;
    struct builder literal = {.pool = &config->pool};
    for (const char *byte = anchor; *byte; byte++) {
        builder_add(&literal, "$", *byte == '$');
        builder_add(&literal, byte, 1);
    }
    return (struct word){path_join(&config->pool, anchor, word->text),
                         path_join(&config->pool, builder_string(&literal), word->template),
                         word->position};
}

void anchor_arguments(struct use *use) {
    const char *const *keywords = EDGE_LIST("on", "off", "stderr", "stdout");
    if (!use->config->setup->anchor || !use->count || !takes_path(use->directive->name) ||
        find_parameter(use->arguments, keywords) || after_prefix(use->arguments->text, "syslog:") ||
        after_prefix(use->arguments->text, "data:"))
        return;
    struct word *words = (void *)pool_copy(&use->config->pool, (const char *)use->arguments,
                                           use->count * sizeof *words);
    words[0] = anchor_path(use->config, use->arguments);
    use->arguments = words;
}
