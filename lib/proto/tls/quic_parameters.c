/* Writes the transport parameters that a QUIC server's handshake carries. */
#include "proto/tls/provider.h"

#include <ngtcp2/ngtcp2.h>

size_t quic_write_server_parameters(ngtcp2_conn *ngtcp2, uint8_t bytes[QUIC_LONGEST_PARAMETERS]) {
    ngtcp2_transport_params parameters = *ngtcp2_conn_get_local_transport_params2(ngtcp2);
    parameters.active_connection_id_limit -= QUIC_ID_LIMIT_MARGIN;
    ngtcp2_ssize length =
        ngtcp2_transport_params_encode(bytes, QUIC_LONGEST_PARAMETERS, &parameters);
    return length > 0 ? (size_t)length : 0;
}
