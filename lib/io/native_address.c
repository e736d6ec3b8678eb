/* Converting between our addresses and the system's. */
#include "io/native.h"

bool native_from_endpoint(struct native_address *native, const struct endpoint *endpoint) {
    const struct address *address = &endpoint->address;
    memset(native, 0, sizeof *native);
    if (address->family == ADDRESS_IPV4) {
        native->ipv4.sin_family = AF_INET;
        native->ipv4.sin_port = htons(address->port);
        memcpy(&native->ipv4.sin_addr, address->ip, sizeof native->ipv4.sin_addr);
        native->length = sizeof native->ipv4;
        return true;
    }
    if (address->family == ADDRESS_IPV6) {
        native->ipv6.sin6_family = AF_INET6;
        native->ipv6.sin6_port = htons(address->port);
        memcpy(&native->ipv6.sin6_addr, address->ip, sizeof native->ipv6.sin6_addr);
        native->length = sizeof native->ipv6;
        return true;
    }
    struct buffer path = buffer_over(native->local.sun_path, sizeof native->local.sun_path);
    buffer_append(&path, text_of(endpoint->path));
    native->local.sun_family = AF_UNIX;
    native->length = sizeof native->local;
    return buffer_string(&path) != NULL;
}

struct address native_to_address(const struct native_address *native) {
    struct address address = {.family = ADDRESS_UNIX};
    if (native->any.sa_family == AF_INET) {
        address = (struct address){.family = ADDRESS_IPV4, .port = ntohs(native->ipv4.sin_port)};
        memcpy(address.ip, &native->ipv4.sin_addr, sizeof native->ipv4.sin_addr);
    } else if (native->any.sa_family == AF_INET6) {
        const struct in6_addr *ip = &native->ipv6.sin6_addr;
        bool mapped = IN6_IS_ADDR_V4MAPPED(ip);
        size_t skipped = mapped ? sizeof *ip - sizeof(struct in_addr) : 0;
        address.family = mapped ? ADDRESS_IPV4 : ADDRESS_IPV6;
        address.port = ntohs(native->ipv6.sin6_port);
        memcpy(address.ip, ip->s6_addr + skipped, sizeof *ip - skipped);
    }
    return address;
}

void native_collect(const struct sockaddr *found, size_t length, struct address *addresses,
                    size_t *count, size_t capacity) {
    struct native_address native = {0};
    memcpy(&native.ipv6, found, MIN(length, sizeof native.ipv6));
    struct address address = native_to_address(&native);
    for (size_t i = 0; i < *count; i++)
        if (address_equal(&address, &addresses[i]))
            return;
    if (*count < capacity)
        addresses[(*count)++] = address;
}
