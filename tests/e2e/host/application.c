/* Routes, cookies and server-sent events. */
#include "host.h"

static const char *shown(const char *value) {
    return value ? value : "-";
}

static void tell_parameters(void *label, edge_request *request) {
    char text[256];
    snprintf(text, sizeof text, "%s|%s|%s", (const char *)label,
             shown(edge_request_param(request, "id")), shown(edge_request_param(request, "part")));
    edge_respond(request, EDGE_RESPONSE(.text = text));
}

static void check_login(void *user, edge_request *request) {
    (void)user;
    if (strcmp(shown(edge_request_param(request, "id")), "private/1") == 0)
        edge_respond(request, EDGE_RESPONSE(.status = 403));
    else if (edge_request_cookie(request, "session"))
        edge_request_proceed(request);
    else
        edge_respond(request, EDGE_RESPONSE(.status = 401));
}

static void log_in(void *user, edge_request *request) {
    (void)user;
    char token[23];
    edge_random_token(token, sizeof token);
    const edge_cookie *deleted = EDGE_COOKIE(.name = "old");
    const edge_cookie *name =
        EDGE_COOKIE(.name = "name", .value = edge_request_form(request, "name"), .path = "/a",
                    .lifetime_seconds = 60, .for_scripts = EDGE_ON,
                    .same_site = EDGE_SAME_SITE_STRICT, .secure = EDGE_OFF, .next = deleted);
    const edge_cookie *session = EDGE_COOKIE(.name = "session", .value = token, .next = name);
    if (edge_respond(request, EDGE_RESPONSE(.cookie = session)) < 0)
        edge_respond(request, EDGE_RESPONSE(.status = 400, .text = edge_request_error(request)));
}

static void tell_name(void *user, edge_request *request) {
    (void)user;
    edge_respond(request, EDGE_RESPONSE(.text = edge_request_cookie(request, "name")));
}

static void send_events(void *user, edge_request *request) {
    (void)user;
    edge_respond_with_events(request, EDGE_EVENTS(.keepalive_ms = 100));
    edge_event_send(request, EDGE_EVENT(.name = "port", .id = "7", .retry_ms = 500,
                                        .data = edge_request_arg(request, "data")));
    int status = edge_event_send(request, EDGE_EVENT(.id = "8\ndata: forged"));
    edge_event_send(request, EDGE_EVENT(.data = edge_strerror(status)));
}

static void note_end(void *user, edge_request *request, int result) {
    (void)user;
    SAY("end %s %d", edge_request_path(request), result);
}

void add_application(edge_server *server) {
    static char get[] = "get", remove[] = "delete", part[] = "part", any[] = "any";
    edge_scope *api = location(server, "/app/");
    edge_hook_add(api, EDGE_HOOK(.on_request = check_login));
    edge_route(api, "GET", "/app/ports/:id",
               EDGE_HANDLER(.on_request = tell_parameters, .user = get));
    edge_route(api, "DELETE", "/app/ports/:part",
               EDGE_HANDLER(.on_request = tell_parameters, .user = remove));
    edge_route(api, "GET", "/app/ports/:id/v1.0/:part",
               EDGE_HANDLER(.on_request = tell_parameters, .user = part));
    edge_route(api, NULL, "/app/ports/new",
               EDGE_HANDLER(.on_request = tell_parameters, .user = any));

    edge_scope *top = edge_server_scope(server);
    edge_route(top, "POST", "/log-in", EDGE_HANDLER(.on_request = log_in));
    edge_route(top, "GET", "/name", EDGE_HANDLER(.on_request = tell_name));
    edge_route(top, "GET", "/event-stream",
               EDGE_HANDLER(.on_request = send_events, .on_end = note_end, .timeout_ms = 50));
}
