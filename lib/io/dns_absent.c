/* A build without c-ares resolves names as it loads, so nothing is left to look up. */
#include "io/dns.h"

struct dns *dns_new(struct io *io, const struct memory *memory, const struct dns_options *options) {
    (void)io, (void)memory, (void)options;
    return NULL;
}

void dns_free(struct dns *dns) {
    (void)dns;
}

void dns_look_up(struct dns *dns, const char *name, struct dns_query *query) {
    (void)dns, (void)name;
    query->answered(query, &(struct dns_answer){.failure = "this build has no resolver"});
}

void dns_look_up_service(struct dns *dns, const char *name, struct dns_service_query *query) {
    (void)dns, (void)name;
    query->answered(query, &(struct dns_services){.failure = "this build has no resolver"});
}

uint64_t dns_process(struct dns *dns) {
    (void)dns;
    return NEVER;
}
