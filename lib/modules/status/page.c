/* The status page, which asks its own address for JSON and draws that; and $server_stopping. */
#include "modules/status/status.h"

#include "exchange/respond.h"
#include "modules/status/page_lines.h"
#include "upstream/group.h"

#define POLICY                                                                         \
    TEXT("default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " \
         "connect-src 'self'; img-src data:; frame-ancestors 'none'")

/* Another site's page can have a local browser ask for us under that site's name (DNS rebinding).
 */
static bool names_this_machine(const struct exchange *exchange) {
    struct text host = exchange->host;
    struct address address;
    if (text_starts_with(host, TEXT("[")))
        host = text_head(text_skip(host, 1), host.length - 2);
    return !host.length || text_equal(host, TEXT("localhost")) ||
           text_ends_with(host, TEXT(".localhost")) || address_parse_ip(host, &address) ||
           text_equal(host, exchange->site->name);
}

/* A proxy on the same machine makes its clients look local, unless it says whom it speaks for. */
static bool is_local(const struct exchange *exchange) {
    const struct session *session = &exchange->session;
    const struct fields *fields = &exchange->request.fields;
    return address_is_loopback(&session->peer) && address_is_loopback(&session->client) &&
           address_is_loopback(session_sender(session)) && names_this_machine(exchange) &&
           !fields_get(fields, FIELD_X_FORWARDED_FOR).data &&
           !fields_get_named(fields, TEXT("X-Real-IP")).data &&
           !fields_get_named(fields, TEXT("Forwarded")).data;
}

/* A guard that only denies some addresses vouches for nobody, and so doesn't open the page. */
static bool may_see(const struct exchange *exchange, const edge_status_page_options *options) {
    return options->for_anyone == EDGE_ON || exchange->is_vouched_for ||
           exchange->scope->settings.access->require_client_cert == EDGE_ON || is_local(exchange);
}

static struct buffer write_page(const struct memory *memory) {
    static const char *const lines[] = {STATUS_PAGE_LINES};
    struct buffer page = buffer_growing(NULL, 0, memory, MIB);
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        buffer_append(&page, text_of(lines[i]));
    return page;
}

static struct buffer write_json(struct exchange *exchange) {
    const struct loop *loop = exchange_loop(exchange);
    const struct lease *lease = exchange->session.lease;
    struct status_source source = {lease->snapshot, loop->counters.metrics,
                                   lease->groups->services.overrides,
                                   (int64_t)(loop->io->backend->wall_time(loop->io) / SECOND)};
    return status_report(&source, loop->memory, false);
}

static enum step answer(struct exchange *exchange, const void *data) {
    if (!may_see(exchange, data)) {
        exchange_log(exchange, EDGE_LOG_INFO,
                     "the status page answers only loopback, and whom a guard vouches for");
        return respond_error(exchange, 403);
    }
    if (exchange->request.method != METHOD_GET && exchange->request.method != METHOD_HEAD)
        return respond_only_to_reads(exchange);
    const struct memory *memory = exchange_loop(exchange)->memory;
    bool wants_json = text_equal(exchange->query, TEXT("json"));
    struct buffer text = wants_json ? write_json(exchange) : write_page(memory);
    struct slice content;
    bool is_written =
        !text.failed &&
        respond_field(exchange, FIELD_CACHE_CONTROL, TEXT("Cache-Control"), TEXT("no-store")) &&
        respond_field(exchange, FIELD_OTHER, TEXT("Content-Security-Policy"), POLICY) &&
        slice_copy(&content, memory, buffer_text(&text));
    buffer_release(&text);
    if (!is_written)
        return respond_error(exchange, 500);
    return respond_with(exchange, 200,
                        wants_json ? TEXT("application/json") : TEXT("text/html; charset=utf-8"),
                        content);
}

static enum step explain(struct exchange *exchange, const void *data) {
    EXPLAIN(exchange, EDGE_STEP_HANDLER, options_origin(data), "the status page");
    return STEP_EXPLAINED;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    FOR_EACH_CALL (call, scope->source, &status_page_schema)
        compile_set_handler(compiler, scope,
                            (struct handler){{answer, explain, call->options},
                                             "status_page",
                                             .origin = options_origin(call->options)});
}

static struct text stopping(struct exchange *exchange, struct text member) {
    (void)member;
    const _Atomic unsigned *stops = exchange->session.services->stop_requests;
    return stops && *stops ? TEXT("1") : TEXT("0");
}

static const struct variable variables[] = {
    {"server_stopping", stopping, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module status_module = {.variables = variables, .compile = compile};
