/* Converting between our addresses and the system's. Its socket headers must come before this. */
#pragma once

#include "io/io.h"

struct native_address {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
    socklen_t length;
};

MUST_USE bool native_from_endpoint(struct native_address *native, const struct endpoint *endpoint);
/* An IPv4-mapped address comes out as IPv4. */
struct address native_to_address(const struct native_address *native);

/* Adds a resolver's address to a list, unless it is there or the list is full. */
void native_collect(const struct sockaddr *found, size_t length, struct address *addresses,
                    size_t *count, size_t capacity);
