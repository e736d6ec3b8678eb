/* The UDP socket and the task of one QUIC connection to an upstream server. */
#pragma once

#include "proto/quic/connection.h"
#include "upstream/transaction.h"

struct quic_socket {
    struct quic_endpoint endpoint;
    struct quic_connection *connection;
    struct loop *loop;
    struct address peer;
    struct io_watch watch;
    struct task task;
    struct timer timer; /* Schedules the task. */
    bool is_readable;
    bool is_refused; /* The system says that nobody has the server's port. */
};

/* The socket starts zeroed. Returns zero or a negated errno value, and needs closing after zero. */
MUST_USE int quic_socket_open(struct quic_socket *socket, struct quic_connection *connection,
                              const struct transaction *transaction, void (*run)(struct task *));
/* Call this after releasing the connection. */
void quic_socket_close(struct quic_socket *socket);
/* For connecting to the transaction's destination. The transaction limits how long that takes. */
struct quic_options quic_socket_options(const struct transaction *transaction);

void quic_socket_schedule(struct quic_socket *socket);
/* Gives the connection a bounded number of datagrams. Returns false if the server's port is closed.
 */
MUST_USE bool quic_socket_receive(struct quic_socket *socket);
/* Sends a burst, and returns when the next is due. */
uint64_t quic_socket_send(struct quic_socket *socket);
