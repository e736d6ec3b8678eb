/* A TCP or UDP proxy, as a snapshot has it. */
#pragma once

#include "config/upstream.h"

struct relay {
    const edge_relaying_options *settings;
    const struct upstream *upstream;
    const struct quic_lb_format *quic_routing; /* NULL without. */
};

static inline int64_t relay_idle_ms(const struct relay *relay, bool udp) {
    int64_t chosen = relay->settings->idle_timeout_ms;
    return chosen ? chosen : udp ? 60000 : 600000;
}
