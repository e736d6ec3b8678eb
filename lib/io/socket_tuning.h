/* The options of a listening socket, which the connections that it accepts inherit. */
#pragma once

#include <stdbool.h>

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
