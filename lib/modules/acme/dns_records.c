/* Publishing DNS-01's records (RFC 8555, section 8.4), in whichever way the site has. */
#include "modules/acme/order.h"

#include "http/base64.h"
#include "io/error.h"
#include "io/program.h"

/* Removing the records has its own time, since the attempt may have used up all of its. */
#define WITHDRAWAL_TIME (60 * SECOND)
#define PROGRAM_POLL (20 * MILLISECOND)

static bool run_program(struct renewal *renewal, struct dns_record record, bool removes) {
    const char *path = renewal->spec.dns.program.data;
    int64_t process = program_start(
        EDGE_LIST(path, removes ? "cleanup" : "present", record.name.data, record.value.data));
    if (process < 0)
        return problem_set(&renewal->problem, "can't run \"%s\": %s", path,
                           io_error((int)process).text);
    int status;
    while (!program_has_ended(process, &status)) {
        if (fetcher_turn(&renewal->fetcher, renewal->loop->now + PROGRAM_POLL))
            continue;
        program_kill(process);
        return problem_set(&renewal->problem, "\"%s\" didn't finish in time", path);
    }
    return !status || problem_set(&renewal->problem, "\"%s\" failed for %s, with status %d", path,
                                  record.name.data, status);
}

static bool change(struct renewal *renewal, struct dns_record record, bool removes) {
    const struct dns_publisher *dns = &renewal->spec.dns;
    if (dns->server.length)
        return dns_update(renewal, record, removes);
    if (dns->program.length)
        return run_program(renewal, record, removes);
    int status = dns->call(dns->user, EDGE_OPTIONS(edge_dns_record, .name = record.name.data,
                                                   .value = record.value.data,
                                                   .remove = removes ? EDGE_ON : EDGE_OFF));
    loop_update_time(renewal->loop);
    return !status || problem_set(&renewal->problem, "the host's callback failed for %s, with %d",
                                  record.name.data, status);
}

bool dns_records_publish(struct order *order, struct text name, struct text answer) {
    struct renewal *renewal = order->renewal;
    char digest[SHA256_SIZE];
    char name_storage[300], value_storage[64];
    struct buffer full_name = buffer_over(name_storage, sizeof name_storage);
    struct buffer value = buffer_over(value_storage, sizeof value_storage);
    if (!digest_sha256(answer, digest))
        return problem_out_of_memory(&renewal->problem);
    buffer_format(&full_name, "_acme-challenge.%.*s.", TEXT_ARGUMENTS(name));
    base64url_encode((struct text){digest, sizeof digest}, &value);
    struct dns_record record = {arena_copy(&renewal->arena, buffer_text(&full_name)),
                                arena_copy(&renewal->arena, buffer_text(&value))};
    /* It is listed first, since a change that fails may have been made in part. */
    if (!record.name.data || !record.value.data ||
        !VECTOR_PUSH(&renewal->arena, &order->records, record))
        return problem_out_of_memory(&renewal->problem);
    return change(renewal, record, false);
}

void dns_records_withdraw(struct order *order) {
    struct renewal *renewal = order->renewal;
    const struct problem reason = renewal->problem;
    uint64_t deadline = renewal->fetcher.deadline;
    renewal->fetcher.deadline = renewal->loop->now + WITHDRAWAL_TIME;
    VECTOR_FOR_EACH (const struct dns_record, record, &order->records)
        if (atomic_load(renewal->fetcher.interrupted) || !change(renewal, *record, true))
            log_write(renewal->log, EDGE_LOG_WARNING, "a TXT record of %s may be left over: %s",
                      record->name.data,
                      atomic_load(renewal->fetcher.interrupted) ? "the attempt was interrupted"
                                                                : renewal->problem.message);
    order->records.count = 0;
    renewal->fetcher.deadline = deadline;
    renewal->problem = reason;
}
