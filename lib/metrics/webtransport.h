/* Moves what a connection's WebTransport core has tallied into a worker's counters. */
#pragma once

#include "metrics/counters.h"
#include "proto/webtransport/session.h"

static inline void count_webtransport(struct counters *counters, struct webtransport_hub *hub) {
    struct webtransport_tally tally = webtransport_hub_take_tally(hub);
    if (!(tally.streams | tally.datagrams_received | tally.datagrams_dropped))
        return;
    counter_add(counters, COUNTER_WEBTRANSPORT_STREAMS, (int64_t)tally.streams);
    counter_add(counters, COUNTER_DATAGRAMS_RECEIVED, (int64_t)tally.datagrams_received);
    counter_add(counters, COUNTER_DATAGRAMS_DROPPED, (int64_t)tally.datagrams_dropped);
}
