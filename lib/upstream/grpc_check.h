/* The request and the verdict of a health check that uses gRPC's health service. */
#pragma once

#include "base/problem.h"
#include "upstream/transaction.h"

struct grpc_check;

/* Fills in the transaction's request, but for its authority. The result is in its arena, or NULL.
 */
MUST_USE struct grpc_check *grpc_check_begin(struct transaction *transaction,
                                             const edge_health_check_options *settings);

enum check_verdict {
    CHECK_WAITS,
    CHECK_PASSES,
    CHECK_FAILS,
};

/* Reads on once the transaction is answered. A failure sets `fault`, unless the transaction's did.
 */
enum check_verdict grpc_check_read(struct grpc_check *check, struct problem *fault);
