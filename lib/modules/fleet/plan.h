/* A fleet's configuration, compiled. */
#pragma once

#include "config/compiler.h"
#include "modules/fleet/exported.h"
#include "modules/fleet/sealing.h"

enum {
    LONGEST_STORE_HOST = 255,
    LONGEST_FLEET_NAME = 64
};

/* The texts point into the URL. */
struct store_url {
    struct text host;
    struct text user;     /* May be empty. */
    struct text database; /* Digits, or empty. */
    uint16_t port;
    bool is_secure;
};

MUST_USE bool store_url_parse(struct text text, struct store_url *url, struct problem *problem);

/* The module's state for a snapshot. */
struct fleet_plan {
    const edge_fleet_options *options; /* With the defaults. NULL if there is no fleet. */
    VECTOR(struct store_url) urls;
    struct text password;    /* Absent if there is none. */
    struct tls_context *tls; /* NULL unless some URL is for TLS. */
    const edge_resolver_options *resolver;
    uint64_t route_digest;         /* A hash of all that a connection is made from. */
    const struct sealing *sealing; /* NULL if secrets are not shared. */
    uint64_t ticket_lifetime;      /* The longest of any site's, or zero if none has TLS. */

    /* These are set while the snapshot is prepared. */
    struct fleet *fleet;
    VECTOR(struct fleet_zone) zones;
    const struct purge_follower *follower; /* May be NULL. */
};

static inline struct fleet_plan *fleet_plan_of(const struct snapshot *snapshot) {
    return snapshot->modules[MODULE_FLEET];
}

/* The module's `finish`. */
void fleet_compile(struct compiler *compiler);
