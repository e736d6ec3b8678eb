/* Making a request's log lines, which a worker gathers into batches for the writer. */
#pragma once

#include "exchange/exchange.h"
#include "host/host.h"
#include "observe/log_writer.h"

struct log_batch {
    struct loop *loop;
    struct log_writer *writer; /* NULL until some scope has had a log. */
    struct lease *lease;       /* Keeps the files that the lines are for. */
    struct buffer lines;
    struct timer timer;
};

void log_batch_init(struct log_batch *batch, struct loop *loop);
/* Submits what is left. */
void log_batch_release(struct log_batch *batch);

static inline bool access_log_is_wanted(const struct exchange *exchange) {
    return exchange->scope->access_logs.count != 0 ||
           scope_has_hook(exchange->scope, EDGE_HOOK_FINISH);
}

/* Once, when the exchange's `outcome` is final. `answered` is whether a final head went out. */
void access_log_write(struct exchange *exchange, bool answered);
