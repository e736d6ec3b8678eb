/* For edge_explain(): makes up a request from a URL, and just enough of a worker to route it. */
#include "server/server.h"

#include "base/cursor.h"
#include "files/cache.h"
#include "http/uri.h"
#include "l4/relay.h"
#include "loop/offload.h"
#include "pipeline/pipeline.h"
#include "sites/sites.h"

#include <stdatomic.h>

struct explanation {
    const edge_explain_options *options;
    bool secure;
    bool is_websocket;
    bool is_relayed; /* By TCP, unless it is by `udp`. */
    bool udp;
    struct text host;
    struct text authority;
    struct text target;
    struct address server; /* Without a family, unless the URL has an IP address. */

    struct loop loop;
    struct file_cache file_cache;
    struct services services;
    struct lease lease;
    struct session session;
    struct task task;
    struct body no_body;
    struct exchange exchange;
    _Alignas(max_align_t) char storage[EXCHANGE_STORAGE];
};

static bool is_in_authority(int byte) {
    return byte != '/' && byte != '?' && byte != '#';
}

static bool read_scheme(struct explanation *explanation, struct cursor *cursor) {
    explanation->udp = cursor_accept_text(cursor, TEXT("udp"));
    explanation->is_relayed = explanation->udp || cursor_accept_text(cursor, TEXT("tcp"));
    if (explanation->is_relayed)
        return true;
    explanation->is_websocket = cursor_accept_text(cursor, TEXT("ws"));
    bool is_known = explanation->is_websocket || cursor_accept_text(cursor, TEXT("http"));
    explanation->secure = cursor_accept_text(cursor, TEXT("s"));
    return is_known;
}

static bool read_url(struct explanation *explanation, struct problem *problem) {
    struct cursor cursor = cursor_of(text_of(explanation->options->url));
    bool has_scheme = read_scheme(explanation, &cursor) && cursor_accept_text(&cursor, TEXT("://"));
    explanation->authority = cursor_take_while(&cursor, is_in_authority);
    explanation->target = text_split(&cursor.rest, '#');
    struct text host;
    struct text written_port;
    uint16_t port = explanation->secure ? 443 : 80;
    if (!has_scheme || !address_split(explanation->authority, &host, &written_port) ||
        !host.length || (written_port.data && !address_parse_port(written_port, &port)))
        return problem_set(problem, "\"%s\" is not a URL such as http://example.com:8080/a",
                           explanation->options->url);
    if (!address_parse_ip(host, &explanation->server))
        explanation->server = (struct address){0};
    explanation->host = explanation->server.family ? TEXT("") : host;
    explanation->server.port = port;
    return true;
}

/* Of the bindings with the URL's port, prefer the URL's own address, and then a wildcard. */
static int suitability(const struct explanation *explanation, const struct binding *binding) {
    const struct address *address = &binding->endpoint.address;
    bool is_of_kind = explanation->is_relayed
                          ? binding->relay && binding->udp == explanation->udp
                          : !binding->relay && binding->tls == explanation->secure;
    if (!is_of_kind || address->port != explanation->server.port)
        return 0;
    int fit = address_equal(address, &explanation->server) ? 3
              : address_is_wildcard(address)               ? 2
                                                           : 1;
    return 2 * fit + !binding->quic;
}

static bool choose_binding(struct explanation *explanation, const struct snapshot *snapshot,
                           struct problem *problem) {
    int best = 0;
    VECTOR_FOR_EACH (struct binding *const, binding, &snapshot->bindings) {
        int fit = suitability(explanation, *binding);
        if (fit > best)
            explanation->session.binding = *binding;
        best = MAX(best, fit);
    }
    if (!best && explanation->is_relayed)
        return problem_set(problem, "no relay listens for %s on port %d",
                           explanation->udp ? "udp" : "tcp", explanation->server.port);
    return best || problem_set(problem, "no site listens for %s on port %d",
                               explanation->secure ? "https" : "http", explanation->server.port);
}

static bool add_header(struct exchange *exchange, const char *line, struct problem *problem) {
    struct text value = text_of(line);
    struct text name = text_split(&value, ':');
    struct field field = {name, text_trim(value), field_identify(name)};
    if (!strchr(line, ':') || !field_name_is_valid(name) || !field_value_is_valid(value))
        return problem_set(problem, "\"%s\" is not a header such as \"Accept: text/html\"", line);
    if (field.id == FIELD_HOST)
        exchange->request.authority = field.value;
    return fields_add(&exchange->request.fields, &exchange->arena, field) ||
           problem_out_of_memory(problem);
}

static bool make_request(struct explanation *explanation, struct problem *problem) {
    const edge_explain_options *options = explanation->options;
    struct exchange *exchange = &explanation->exchange;
    struct text method = text_of(options->method ? options->method : "GET");
    if (!field_name_is_valid(method))
        return problem_set(problem, "\"%s\" is not a method such as GET", method.data);
    struct text slash = text_head(TEXT("/"), !text_starts_with(explanation->target, TEXT("/")));
    exchange->request = (struct request){
        .version = HTTP_1_1,
        .target = arena_join(&exchange->arena, slash, explanation->target),
        .authority = explanation->authority,
    };
    request_set_method(&exchange->request, method);
    for (const char *const *line = options->headers; line && *line; line++)
        if (!add_header(exchange, *line, problem))
            return false;
    if (explanation->is_websocket && !(add_header(exchange, "Upgrade: websocket", problem) &&
                                       add_header(exchange, "Connection: upgrade", problem)))
        return false;
    if (fields_have_token(&exchange->request.fields, FIELD_CONNECTION, TEXT("upgrade")))
        exchange->request.upgrade = fields_get(&exchange->request.fields, FIELD_UPGRADE);
    return exchange->request.target.data || problem_out_of_memory(problem);
}

static void do_nothing(struct task *task) {
    (void)task;
}

static bool route(struct explanation *explanation, struct problem *problem) {
    struct exchange *exchange = &explanation->exchange;
    if (HAS_MODULE_RELAYS && explanation->is_relayed) {
        relay_explain(&explanation->session, explanation->options, explanation->host);
        return true;
    }
    explanation->task.run = do_nothing;
    explanation->no_body.pull = body_pull_nothing;
    exchange_begin(exchange, &explanation->session, &explanation->task, explanation->storage,
                   sizeof explanation->storage);
    exchange->explaining = explanation->options;
    exchange->request_body = &explanation->no_body;
    bool is_made = make_request(explanation, problem);
    while (is_made && !pipeline_explain(exchange))
        loop_turn(&explanation->loop, NEVER);
    exchange_end(exchange);
    task_cancel(&explanation->task);
    return is_made;
}

static bool route_with_services(struct explanation *explanation, struct problem *problem) {
    struct loop *loop = &explanation->loop;
    struct services *services = &explanation->services;
    file_cache_init(&explanation->file_cache, loop, 0, (struct file_cache_limits){0});
    *services = (struct services){.loop = loop,
                                  .regex = regex_scratch_new(loop->memory),
                                  .file_cache = &explanation->file_cache,
                                  .file_threads = offload_new(loop->memory, 1)};
    bool is_routed = services->regex && services->file_threads ? route(explanation, problem)
                                                               : problem_out_of_memory(problem);
    if (services->file_threads)
        offload_free(services->file_threads);
    if (services->regex)
        regex_scratch_free(services->regex);
    file_cache_release(&explanation->file_cache);
    return is_routed;
}

static bool make_session(struct explanation *explanation, struct snapshot *snapshot,
                         struct problem *problem) {
    const char *client = explanation->options->client ? explanation->options->client : "127.0.0.1";
    struct session *session = &explanation->session;
    /* The first reference is never released, so the lease needs no function to free it. */
    explanation->lease = (struct lease){.block = {NULL, 1, BLOCK_IN_MEMORY}, .snapshot = snapshot};
    *session = (struct session){.services = &explanation->services,
                                .lease = &explanation->lease,
                                .socket = IO_NO_DESCRIPTOR,
                                .request_number = 1};
    if (!address_parse_ip(text_of(client), &session->peer))
        return problem_set(problem, "\"%s\" is not an IP address", client);
    if (!read_url(explanation, problem) || !choose_binding(explanation, snapshot, problem))
        return false;
    session->local = session->binding->endpoint.address;
    return true;
}

static bool route_on_own_loop(struct edge_server *server, struct snapshot *snapshot,
                              struct explanation *explanation, struct problem *problem) {
    const struct memory *memory = &server->draft->memory;
    if (!make_session(explanation, snapshot, problem))
        return false;
    struct io *io = server->io_factory.create(server->io_factory.user, memory);
    if (!io || !loop_init(&explanation->loop, io, memory))
        return problem_out_of_memory(problem);
    bool is_routed = route_with_services(explanation, problem);
    loop_release(&explanation->loop);
    return is_routed;
}

static bool explain(struct edge_server *server, struct snapshot *snapshot,
                    const edge_explain_options *given, struct problem *problem) {
    edge_explain_options options;
    if (!options_resize(&options, sizeof options, given, problem))
        return false;
    if (!options.url || !options.on_step)
        return problem_set(problem, "edge_explain: `url` and `on_step` are required");
    struct explanation *explanation = memory_zalloc(&server->draft->memory, sizeof *explanation);
    if (!explanation)
        return problem_out_of_memory(problem);
    explanation->options = &options;
    bool is_routed = route_on_own_loop(server, snapshot, explanation, problem);
    memory_free(&server->draft->memory, explanation);
    return is_routed;
}

int edge_explain(edge_server *server, const edge_explain_options *options) {
    if (!server)
        return EDGE_ERROR_INVALID;
    if (atomic_load(&server->draft->frozen))
        return server_refuse(server, EDGE_ERROR_STATE, "a running server can't be explained");
    server_enter(server);
    struct report report = {0};
    struct problem problem;
    struct snapshot *snapshot = snapshot_compile(server->draft, &report);
    if (snapshot && !explain(server, snapshot, options, &problem))
        report_error(&report, problem_status(&problem), NULL, problem.message);
    snapshot_release(snapshot);
    server->error = report.first;
    return server_leave(server, report.status);
}
