/* Paths: our addresses and ngtcp2's, and how large a packet to hope for. */
#include "proto/quic/private.h"

static void address_to_library(ngtcp2_addr *result, ngtcp2_sockaddr_union *storage,
                               const struct address *address, bool ipv6) {
    uint8_t port[] = {(uint8_t)(address->port >> 8), (uint8_t)address->port};
    memset(storage, 0, sizeof *storage);
    *result = (ngtcp2_addr){&storage->sa, ipv6 ? sizeof storage->in6 : sizeof storage->in};
    if (ipv6) {
        storage->in6.sin6_family = NGTCP2_AF_INET6;
        memcpy(&storage->in6.sin6_port, port, sizeof port);
        memcpy(&storage->in6.sin6_addr, address->ip, sizeof storage->in6.sin6_addr);
    } else {
        storage->in.sin_family = NGTCP2_AF_INET;
        memcpy(&storage->in.sin_port, port, sizeof port);
        memcpy(&storage->in.sin_addr, address->ip, sizeof storage->in.sin_addr);
    }
}

void path_to_library(ngtcp2_path_storage *storage, const struct quic_path *path) {
    bool ipv6 = path->peer.family == ADDRESS_IPV6;
    address_to_library(&storage->path.local, &storage->local_addrbuf, &path->local, ipv6);
    address_to_library(&storage->path.remote, &storage->remote_addrbuf, &path->peer, ipv6);
    storage->path.user_data = NULL;
}

static struct address address_from_library(const ngtcp2_addr *given) {
    ngtcp2_sockaddr_union storage = {0};
    memcpy(&storage, given->addr, MIN((size_t)given->addrlen, sizeof storage));
    bool ipv6 = storage.sa.sa_family == NGTCP2_AF_INET6;
    struct address address = {.family = ipv6 ? ADDRESS_IPV6 : ADDRESS_IPV4};
    uint8_t port[2];
    memcpy(port, ipv6 ? &storage.in6.sin6_port : &storage.in.sin_port, sizeof port);
    address.port = (uint16_t)(port[0] << 8 | port[1]);
    if (ipv6)
        memcpy(address.ip, &storage.in6.sin6_addr, sizeof storage.in6.sin6_addr);
    else
        memcpy(address.ip, &storage.in.sin_addr, sizeof storage.in.sin_addr);
    return address;
}

struct quic_path path_from_library(const ngtcp2_path *path) {
    struct quic_path result = {address_from_library(&path->remote),
                               address_from_library(&path->local)};
    if (address_is_wildcard(&result.local))
        result.local = (struct address){0};
    return result;
}

/* Loopback, and the private ranges of RFC 1918 and RFC 4193. */
static bool is_nearby(const struct address *peer) {
    const uint8_t *ip = peer->ip;
    if (address_is_loopback(peer))
        return true;
    if (peer->family == ADDRESS_IPV6)
        return (ip[0] & 0xfe) == 0xfc;
    return ip[0] == 10 || (ip[0] == 172 && (ip[1] & 0xf0) == 16) || (ip[0] == 192 && ip[1] == 168);
}

void path_choose_probes(const struct address *peer, ngtcp2_settings *settings) {
    /* Common MTUs less IPv6's headers, likeliest first: tunnels, the minimum, PPPoE, Ethernet. */
    static const uint16_t sizes[] = {1406, 1342, 1232, 1444, 1452, QUIC_LARGEST_PACKET};
    /* Only nearby peers get a jumbo probe. On the internet it would waste most of a window. */
    settings->pmtud_probes = sizes;
    settings->pmtud_probeslen = COUNT_OF(sizes) - !is_nearby(peer);
    settings->max_tx_udp_payload_size = sizes[settings->pmtud_probeslen - 1];
}
