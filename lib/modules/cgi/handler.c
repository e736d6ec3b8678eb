/* Passing a request to a CGI-style application, and logging what the application says. */
#include "modules/cgi/cgi.h"

#include "base/escape.h"
#include "exchange/respond.h"
#include "exchange/variables.h"

/* One request can't fill the disk with its application's stderr. */
#define MOST_LOGGED_BYTES (256 * KIB)
enum {
    /* A line of the log has room for this much, beside the server's name and the client's. */
    LONGEST_LOGGED_PIECE = 320,
    LONGEST_ESCAPE = 4,
};

/* The state of one request. */
struct cgi_call {
    struct gateway gateway;
    struct cgi_client_options client;
    const edge_fastcgi_options *fastcgi;
    size_t logged_bytes;
};

static void log_line(struct cgi_call *call, struct text line) {
    const char *server = call->gateway.transaction.destination.member->name.data;
    while (line.length && call->logged_bytes < MOST_LOGGED_BYTES) {
        char storage[LONGEST_LOGGED_PIECE + LONGEST_ESCAPE];
        struct buffer piece = buffer_over(storage, sizeof storage);
        for (; line.length && piece.length < LONGEST_LOGGED_PIECE; line = text_skip(line, 1))
            escape_write(text_head(line, 1), EDGE_ESCAPE_DEFAULT, &piece);
        exchange_log(call->gateway.exchange, EDGE_LOG_ERROR, "upstream %s: stderr: \"%.*s\"",
                     server, TEXT_ARGUMENTS(buffer_text(&piece)));
        /* A short line costs the log its framing too. */
        call->logged_bytes += MAX(piece.length, LONGEST_LOGGED_PIECE / 8);
        if (call->logged_bytes >= MOST_LOGGED_BYTES)
            exchange_log(call->gateway.exchange, EDGE_LOG_ERROR,
                         "upstream %s: the rest of its stderr is not logged", server);
    }
}

static bool mentions_any(struct text message, const char *const *wanted) {
    for (; wanted && *wanted; wanted++) {
        struct text part = text_of(*wanted);
        for (struct text rest = message; rest.length; rest = text_skip(rest, 1))
            if (text_starts_with(rest, part))
                return true;
    }
    return false;
}

static void take_stderr(struct transaction *transaction, struct text message) {
    struct cgi_call *call = CONTAINER_OF(transaction, struct cgi_call, gateway.transaction);
    for (struct text rest = message; rest.length;) {
        struct text line = text_split(&rest, '\n');
        log_line(call, text_head(line, line.length - text_ends_with(line, TEXT("\r"))));
    }
    if (!transaction->is_answered && mentions_any(message, call->fastcgi->catch_stderr))
        transaction_fail(transaction, FAILURE_INVALID, "invalid response",
                         "its stderr has a text that fastcgi_catch_stderr names");
}

static bool is_usable(const struct cgi_pass *pass, const struct cgi_address *address,
                      struct problem *problem) {
    /* A request that can choose the address must not be able to reach this machine's sockets. */
    if (address->place.socket_path.data)
        return problem_set(problem, "a variable can't name a socket; declare an upstream for it");
    return !address->secure || pass->target.tls || problem_set(problem, "TLS is not set up for it");
}

static int choose_address(struct cgi_call *call, const struct cgi_pass *pass) {
    struct exchange *exchange = call->gateway.exchange;
    struct text written = template_expand(exchange, pass->varying, CONTEXT_PLAIN);
    struct cgi_address address;
    struct problem problem;
    if (!written.data)
        return 500;
    if (!cgi_address_parse(pass->protocol, written, &address, &problem) ||
        !is_usable(pass, &address, &problem)) {
        exchange_log(exchange, EDGE_LOG_ERROR, "upstream %s: %s", pass->written, problem.message);
        return 500;
    }
    int status = gateway_choose_host(&call->gateway, &address.place, address.secure);
    if (status || address.place.has_port || !call->gateway.is_dynamic)
        return status;
    exchange_log(exchange, EDGE_LOG_ERROR, "\"%.*s\" needs a port, since no upstream has that name",
                 TEXT_ARGUMENTS(written));
    return 500;
}

/*
 * An idle connection occupies one of php-fpm's few processes, and so can starve other workers. As
 * in nginx, connections are therefore kept only for an upstream that says how many.
 */
static bool asks_for_pool(const struct upstream *upstream) {
    if (!upstream->source)
        return false;
    FOR_EACH_CALL (call, upstream->source, &pool_schema)
        if (((const edge_pool_options *)call->options)->idle_connections)
            return true;
    return false;
}

static int build_request(struct cgi_call *call, const struct cgi_pass *pass) {
    struct exchange *exchange = call->gateway.exchange;
    struct transaction *transaction = &call->gateway.transaction;
    bool has_body = call->gateway.settings->pass_request_body != EDGE_OFF;
    transaction->request = (struct request){
        .method = exchange->request.method,
        .method_name = exchange->request.method_name,
        .body_length = has_body ? exchange_body_length(exchange) : 0,
    };
    transaction->protocol_options = &call->client;
    transaction->states_length = fields_count(&exchange->request.fields, FIELD_CONTENT_LENGTH) > 0;
    transaction->closes |= call->fastcgi->keep_connections != EDGE_ON ||
                           !asks_for_pool(call->gateway.selection.group->upstream);
    if (exchange_body_is_too_large(exchange, transaction->request.body_length))
        return 413;
    return cgi_build_parameters(exchange, pass, &transaction->request.fields);
}

/* Returns zero or the status to fail with. */
static int begin(struct exchange *exchange, const struct cgi_pass *pass) {
    const struct cgi_settings *settings = cgi_settings_of(exchange);
    /* These protocols have no tunnels. */
    if (exchange->request.method == METHOD_CONNECT)
        return 501;
    int status = pass->protocol == CGI_FASTCGI ? cgi_check_script(exchange) : 0;
    if (status)
        return status;
    struct cgi_call *call = exchange->action_state = ARENA_NEW(&exchange->arena, struct cgi_call);
    if (!call ||
        !gateway_init(&call->gateway, exchange, &pass->target, settings->gateway[pass->protocol]))
        return 503;
    call->fastcgi = settings->fastcgi;
    call->client = (struct cgi_client_options){
        take_stderr, (uint8_t)MAX(settings->uwsgi->modifier1, 0),
        (uint8_t)MAX(settings->uwsgi->modifier2, 0), text_of(settings->uwsgi->suffix)};
    status = pass->varying ? choose_address(call, pass) : 0;
    if (status)
        return status;
    gateway_begin(&call->gateway);
    return build_request(call, pass);
}

enum step cgi_handle(struct exchange *exchange, const void *data) {
    int status = exchange->action_state ? 0 : begin(exchange, data);
    if (status)
        return respond_error(exchange, status);
    struct gateway *gateway = &((struct cgi_call *)exchange->action_state)->gateway;
    enum step step = gateway_advance(gateway);
    if (step != STEP_NEXT)
        return step;
    return gateway_adopt_head(gateway) ? gateway_respond(gateway) : gateway_refuse(gateway, 503);
}

enum step cgi_explain(struct exchange *exchange, const void *data) {
    static const char *const names[CGI_PROTOCOLS] = {"FastCGI", "uWSGI", "SCGI"};
    const struct cgi_pass *pass = data;
    struct fields parameters = {0};
    int status = pass->protocol == CGI_FASTCGI ? cgi_check_script(exchange) : 0;
    status = status ? status : cgi_build_parameters(exchange, pass, &parameters);
    if (status)
        return respond_error(exchange, status);
    struct text script = TEXT("");
    VECTOR_FOR_EACH (const struct field, parameter, &parameters)
        if (text_equal(parameter->name, TEXT("SCRIPT_FILENAME")))
            script = parameter->value;
    EXPLAIN(exchange, EDGE_STEP_HANDLER, pass->origin, "%s, to %s%s%.*s", names[pass->protocol],
            pass->written, script.length ? ", for the script " : "", TEXT_ARGUMENTS(script));
    return STEP_EXPLAINED;
}
