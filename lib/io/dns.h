/* Looking names up without blocking, through c-ares, on one thread. */
#pragma once

#include "io/io.h"

enum {
    MOST_DNS_ADDRESSES = 32,
    MOST_DNS_SERVICES = 32
};

struct dns_answer {
    struct address addresses[MOST_DNS_ADDRESSES]; /* Distinct, and without ports. */
    size_t count;
    uint32_t ttl;        /* The smallest TTL, in seconds. */
    const char *failure; /* Why there are no addresses. */
    /* A bit for each enum address_family that was expected, and that no server answered for. */
    unsigned unknown_families;
};

struct dns_query {
    /* Called once, perhaps before dns_look_up() returns, but never after dns_free() begins. */
    void (*answered)(struct dns_query *query, const struct dns_answer *answer);
    /* A bit for each enum address_family that the name had last time. */
    unsigned expected_families;

    /* The rest is private to the lookup. */
    struct dns *dns;
    const char *name;
    enum address_family family; /* The family that is being asked about alone. */
    struct dns_answer answer;
};

/* An SRV record. */
struct dns_service {
    char target[256]; /* Empty if the record says that there is no such service. */
    uint16_t port, priority, weight;
};

struct dns_services {
    struct dns_service records[MOST_DNS_SERVICES]; /* The lowest `priority` comes first. */
    size_t count;
    uint32_t ttl;
    const char *failure; /* Why there are no records. */
    bool is_unknown;     /* No server has said whether there are any. */
};

struct dns_service_query {
    /* It is called as a dns_query's is. */
    void (*answered)(struct dns_service_query *query, const struct dns_services *answer);
};

struct dns_options {
    const char *const *servers; /* NULL for the system's servers. */
    int64_t timeout_ms;
    enum address_family family; /* ADDRESS_NONE for both families. */
    /* Called from inside the backend's `wait`: dns_process() should follow soon. */
    void (*ready)(void *user);
    void *user;
};

static inline enum address_family dns_family(bool ipv4, bool ipv6) {
    return !ipv6 ? ADDRESS_IPV4 : !ipv4 ? ADDRESS_IPV6 : ADDRESS_NONE;
}

struct dns;

/* This reads the system's configuration files, so call it only while loading. */
MUST_USE struct dns *dns_new(struct io *io, const struct memory *memory,
                             const struct dns_options *options);
void dns_free(struct dns *dns);

/* `name` must last until the answer. */
void dns_look_up(struct dns *dns, const char *name, struct dns_query *query);
void dns_look_up_service(struct dns *dns, const char *name, struct dns_service_query *query);
/* Acts on answers and timeouts. Returns how soon it must be called again, or NEVER. */
uint64_t dns_process(struct dns *dns);
