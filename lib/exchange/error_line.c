/* A line for the error log, with what identifies its request. */
#include "exchange/exchange.h"

#include "exchange/variables.h"

enum {
    LONGEST_LOGGED_TARGET = 200
};

static void log_about_request(const struct exchange *exchange, struct log *log, int level,
                              const char *what, const char *client) {
    /* A problem's message is printable, whatever the client has sent. */
    struct problem host, request, id;
    problem_set(&host, "%.*s", TEXT_ARGUMENTS(exchange->host));
    problem_set(&request, "%.*s %.*s", TEXT_ARGUMENTS(exchange->request.method_name),
                TEXT_ARGUMENTS(text_head(exchange->request.target, LONGEST_LOGGED_TARGET)));
    /* The ID is made when it is first needed, which changes nothing that a caller can see. */
    problem_set(&id, "%.*s", TEXT_ARGUMENTS(exchange_request_id((struct exchange *)exchange)));
    log->details = EDGE_LIST("client", client, "request_id", id.message, "host", host.message,
                             "request", request.message);
    log_write(log, level, "%s (client %s, host %.*s, request %.*s %.*s, id %s)", what, client,
              TEXT_ARGUMENTS(exchange->host), TEXT_ARGUMENTS(exchange->request.method_name),
              TEXT_ARGUMENTS(text_head(exchange->request.target, LONGEST_LOGGED_TARGET)),
              id.message);
    log->details = NULL;
}

void exchange_log(const struct exchange *exchange, int level, const char *format, ...) {
    const struct log *shared = &exchange_loop(exchange)->log;
    const edge_error_log_options *own = exchange_settings(exchange)->error_log;
    struct log log = {shared->sink, shared->user, own->level ? own->level : shared->level,
                      own->label, NULL};
    if (!log.sink || level > log.level)
        return;
    struct problem what;
    va_list arguments;
    va_start(arguments, format);
    problem_vset(&what, format, arguments);
    va_end(arguments);

    struct printed_ip client = print_ip(&exchange->session.client);
    if (!exchange->site->relay) {
        log_about_request(exchange, &log, level, what.message, client.text);
        return;
    }
    const char *relay = exchange->session.binding->name.data;
    log.details = EDGE_LIST("client", client.text, "relay", relay);
    log_write(&log, level, "%s (client %s, relay %s)", what.message, client.text, relay);
}
