/* The options of a listening socket, which its connections inherit, and what TCP knows of those. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zero leaves the socket's value as it is. */
struct socket_tuning {
    int send_buffer_bytes;
    int receive_buffer_bytes;
    int keepalive_idle_seconds;
    int keepalive_interval_seconds;
    int keepalive_probes;
    bool keepalive;
};

/* Returns zero, or the first negated errno value. The other options are set in any case. */
int socket_tune(int listener, const struct socket_tuning *tuning);

enum tcp_fact {
    TCP_FACT_ROUND_TRIP, /* In microseconds, as is its variance. */
    TCP_FACT_ROUND_TRIP_VARIANCE,
    TCP_FACT_CONGESTION_WINDOW, /* In segments. */
    TCP_FACT_RECEIVE_SPACE,     /* In bytes. */
};

/* False if the socket isn't TCP's, or the system doesn't tell. */
bool socket_tcp_fact(int socket, enum tcp_fact fact, uint32_t *value);

/* Has a TCP socket take no more while about this much is unsent, where the system can do that. */
void socket_limit_unsent(int socket, int bytes);
/* The bytes written that the peer has not acknowledged. Zero if the system doesn't tell. */
uint32_t socket_unacknowledged_bytes(int socket);
