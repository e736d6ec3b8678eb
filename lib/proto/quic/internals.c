/* Improvements that ngtcp2 has no call or setting for. A system's ngtcp2 works without them. */
#include "proto/quic/private.h"

#ifdef NGTCP2_BUNDLED
#include <ngtcp2_conn.h>

enum {
    /* The default is 10, with which a page takes a round trip or two longer. They are paced. */
    FIRST_WINDOW_PACKETS = 32
};

void internals_widen_window(ngtcp2_conn *ngtcp2) {
    ngtcp2->cstat.cwnd = (uint64_t)FIRST_WINDOW_PACKETS * QUIC_SMALLEST_INITIAL;
    ngtcp2->bbr.initial_cwnd = ngtcp2->cstat.cwnd;
    /*
     * The handshake has already taken our lower estimate. The setting also decides how long a new
     * path has to answer, which should stay at three seconds (RFC 9000, 8.2.4).
     */
    ngtcp2->local.settings.initial_rtt = NGTCP2_DEFAULT_INITIAL_RTT;
}

static void swap(ngtcp2_vec *own, struct quic_lent_buffer *shared) {
    ngtcp2_vec taken = {shared->bytes, shared->size};
    *shared = (struct quic_lent_buffer){own->base, own->len};
    *own = taken;
}

void internals_swap_buffers(struct quic_connection *connection) {
    swap(&ngtcp2_of(connection)->crypto.decrypt_hp_buf, &connection->endpoint->header);
    swap(&ngtcp2_of(connection)->crypto.decrypt_buf, &connection->endpoint->payload);
}

/* An emptied list keeps its first block, and makes a new one when it has none. */
static void trim_list(ngtcp2_ksl *list) {
    if (list && !ngtcp2_ksl_len(list))
        ngtcp2_ksl_clear(list);
}

void internals_trim(ngtcp2_conn *ngtcp2) {
    trim_list(&ngtcp2->pktns.rtb.ents);
    trim_list(ngtcp2->pktns.crypto.strm.tx.streamfrq);
}

#else

void internals_widen_window(ngtcp2_conn *ngtcp2) {
    (void)ngtcp2;
}

void internals_swap_buffers(struct quic_connection *connection) {
    (void)connection;
}

void internals_trim(ngtcp2_conn *ngtcp2) {
    (void)ngtcp2;
}

#endif
