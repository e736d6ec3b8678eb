/*
 * A network switch's web interface: a login, a REST API, a firmware upload, live events, a page
 * from memory, a proxied daemon and a certificate from the first boot. The operator's config has
 * the directives of a server block, such as "listen 8443 ssl;". All callbacks run on one thread.
 */
#include <edge/edge.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char page[] =
    "<!doctype html><title>Switch</title><form method=post action=/login>"
    "<input name=password type=password><button id=login>Log in</button></form>"
    "<form method=post action=/api/firmware enctype=multipart/form-data>"
    "<input name=image type=file><button id=upload>Upload</button></form>"
    "<button id=up onclick=\"fetch('/api/ports/1', {method: 'PUT', body: 'up'})\">Port 1</button>"
    "<a href=/api/daemon/>Daemon</a><pre id=log></pre><script>const events = new EventSource("
    "'/api/events'); events.onmessage = event => log.append(event.data + '\\n')</script>";

static edge_server *server;
static char password[17], session[23];
static int port_is_up[8];

static void log_in(void *user, edge_request *request) {
    if (!edge_secret_matches(edge_request_form(request, "password"), user) ||
        edge_random_token(session, sizeof session) < 0)
        edge_respond(request, EDGE_RESPONSE(.status = 403));
    else
        edge_respond(request, EDGE_RESPONSE(.status = 303, .headers = EDGE_LIST("Location", "/"),
                                            .cookie = EDGE_COOKIE(.name = "id", .value = session)));
}

static void check_login(void *user, edge_request *request) {
    if (edge_secret_matches(edge_request_cookie(request, "id"), user))
        edge_request_proceed(request);
    else
        edge_respond(request, EDGE_RESPONSE(.status = 401));
}

static void serve_port(void *user, edge_request *request) {
    const char *id = edge_request_param(request, "id");
    if (id[0] < '0' || id[0] > '7' || id[1]) {
        edge_respond(request, EDGE_RESPONSE(.status = 404));
        return;
    }
    int *is_up = (int *)user + (id[0] - '0');
    int is_changed = strcmp(edge_request_method(request), "PUT") == 0;
    if (is_changed)
        *is_up = strcmp(edge_request_body(request, NULL), "up") == 0;
    char json[32];
    snprintf(json, sizeof json, "{\"port\": %c, \"up\": %s}", id[0], *is_up ? "true" : "false");
    if (is_changed)
        edge_publish(server, "ports", EDGE_MESSAGE(.text = json));
    edge_respond(request, EDGE_RESPONSE(.type = "application/json", .text = json));
}

static void send_events(void *user, edge_request *request) {
    (void)user;
    edge_respond_with_events(request, NULL);
    edge_request_subscribe(request, "ports");
}

/* Only one upload at a time can create the file. A form with no file chosen has no bytes. */
static void write_firmware(void *path, edge_request *request, const edge_part *part) {
    FILE *file = edge_request_data(request);
    size_t length = (size_t)part->length;
    if (!part->filename || !length)
        return;
    if (!file)
        edge_request_set_data(request, file = fopen(path, "wbx"));
    if (!file || fwrite(part->bytes, 1, length, file) != length)
        edge_respond(request, EDGE_RESPONSE(.status = 503));
}

static void install_firmware(void *path, edge_request *request) {
    FILE *file = edge_request_data(request);
    edge_request_set_data(request, NULL);
    if (file && fclose(file) == 0 && rename(path, "firmware.bin") == 0)
        edge_respond(request, EDGE_RESPONSE(.text = "The firmware is ready to install."));
    else
        edge_respond(request, EDGE_RESPONSE(.status = file && remove(path) == 0 ? 500 : 400));
}

static void discard_firmware(void *path, edge_request *request, int result) {
    (void)result;
    if (!edge_request_data(request))
        return;
    fclose(edge_request_data(request));
    remove(path);
}

static void stop(int signal_number) {
    (void)signal_number;
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

int main(int count, char **arguments) {
    if (count != 3 || edge_random_token(password, sizeof password) < 0) {
        fputs("usage: appliance CONFIG DAEMON_URL\n", stderr);
        return 2;
    }
    server = edge_server_new(NULL);
    edge_scope *site = edge_default_site(server);
    edge_certificate_info certificate = {.size = sizeof certificate};
    edge_certificate_generate(site, EDGE_SELF_SIGNED(.storage = "tls"), &certificate);
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/index.html", .text = page));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .root = "memory:/www"));
    edge_route(edge_server_scope(server), "POST", "/login",
               EDGE_HANDLER(.on_request = log_in, .user = password));

    static char upload[] = "firmware.part";
    remove(upload); /* A power cut may have left it. */
    edge_scope *api = edge_location_add(server, EDGE_LOCATION(.prefix = "/api/"));
    edge_hook_add(api, EDGE_HOOK(.on_request = check_login, .user = session));
    const edge_handler_options *port = EDGE_HANDLER(.on_request = serve_port, .user = port_is_up);
    edge_route(api, "GET", "/api/ports/:id", port);
    edge_route(api, "PUT", "/api/ports/:id", port);
    edge_route(api, "GET", "/api/events", EDGE_HANDLER(.on_request = send_events));
    edge_route(api, "POST", "/api/firmware",
               EDGE_HANDLER(.on_part = write_firmware, .on_request = install_firmware,
                            .on_end = discard_firmware, .user = upload));
    edge_location_add(
        server, EDGE_LOCATION(.parent = api, .prefix = "/api/daemon/", .proxy_pass = arguments[2]));
    edge_config_load(server, EDGE_CONFIG(.path = arguments[1], .site = site));

    fprintf(stderr, "password %s, certificate %s\n", password, certificate.sha256_hex);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    int status = edge_run(server);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    if (status < 0)
        fprintf(stderr, "%s\n", edge_server_error(server));
    edge_server_free(server);
    return status < 0;
}
