/* The reasons to end a connection that are about its age or its client, on any HTTP version. */
#pragma once

#include "exchange/exchange.h"

static inline bool connection_is_too_old(const struct exchange *exchange) {
    int64_t most_ms = exchange_settings(exchange)->timeouts->connection_ms;
    uint32_t opened_at = exchange->session.opened_at_ms;
    return most_ms != EDGE_OFF && opened_at &&
           session_clock(exchange_loop(exchange)) - opened_at > most_ms;
}

static inline bool browser_mishandles_keepalive(const struct exchange *exchange) {
    int64_t excluded = exchange_settings(exchange)->timeouts->keepalive_excluded;
    if (excluded == EDGE_OFF)
        return false;
    struct text agent = fields_get_named(&exchange->request.fields, TEXT("User-Agent"));
    struct text msie = text_after(agent, TEXT("MSIE "));
    bool is_msie6 = text_starts_with(msie, TEXT("4.")) || text_starts_with(msie, TEXT("5.")) ||
                    (text_starts_with(msie, TEXT("6.")) && !text_after(msie, TEXT("SV1")).data);
    bool is_safari = text_after(agent, TEXT("Safari/")).data &&
                     text_after(agent, TEXT("Mac OS X")).data &&
                     !text_after(agent, TEXT("Chrome/")).data;
    return ((excluded & EDGE_BROWSER_MSIE6) && is_msie6 &&
            exchange->request.method == METHOD_POST) ||
           ((excluded & EDGE_BROWSER_SAFARI) && is_safari);
}
