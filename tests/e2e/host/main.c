/* usage: host HTTP_ADDRESS HTTPS_ADDRESS CERTIFICATE KEY UPSTREAM_URL */
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    MOST_ERRANDS = 256
};

struct errand {
    pthread_t thread;
    edge_request *request;
    void (*work)(edge_request *request);
};

static edge_server *server;
static struct errand errands[MOST_ERRANDS];
static atomic_size_t errand_count;

static void *run_errand(void *argument) {
    struct errand *errand = argument;
    errand->work(errand->request);
    edge_request_release(errand->request);
    return NULL;
}

void later(edge_request *request, void (*work)(edge_request *request)) {
    size_t index = atomic_fetch_add(&errand_count, 1);
    if (index >= MOST_ERRANDS)
        abort();
    errands[index] = (struct errand){.request = edge_request_retain(request), .work = work};
    if (pthread_create(&errands[index].thread, NULL, run_errand, &errands[index]))
        abort();
}

void read_pem(const char *path, char text[LONGEST_PEM]) {
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, LONGEST_PEM - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

static void stop(int signal_number) {
    /* In strict C a handler serves once, and a test may signal again while the server stops. */
    signal(signal_number, stop);
    edge_stop(server); /* NOLINT: it is safe in a signal handler. */
}

static void print_log(void *user, const edge_log_record *record) {
    fprintf(user, "%s\n", record->message);
}

int main(int count, char **arguments) {
    if (count != 6)
        return 2;
    server = edge_server_new(EDGE_SERVER(.log = print_log, .log_user = stderr));
    edge_listen(server, EDGE_LISTEN(.address = arguments[1]));
    edge_listen(server, EDGE_LISTEN(.address = arguments[2], .tls = EDGE_ON));
    edge_listen(server, EDGE_LISTEN(.address = arguments[2], .quic = EDGE_ON));
    char pem[LONGEST_PEM];
    read_pem(arguments[3], pem);
    edge_file_add(server, EDGE_FILE(.path = "memory:/certificate", .text = pem));
    read_pem(arguments[4], pem);
    edge_file_add(server, EDGE_FILE(.path = "memory:/key", .text = pem));
    edge_set_tls(edge_server_scope(server),
                 EDGE_TLS(.certificate = "memory:/certificate", .key = "memory:/key"));
    edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG(.format = "combined"));
    add_handlers(server);
    add_application(server);
    add_certificates(server, arguments[5]);
    add_bodies(server, arguments[5]);
    add_files(server);
    add_sockets(server);
    add_sessions(server);
    add_topics(server);
    add_hooks(server, arguments[5]);

    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    int status = edge_run(server);
    signal(SIGTERM, SIG_IGN);
    if (status < 0)
        SAY("%s", edge_server_error(server));
    for (size_t i = 0; i < errand_count; i++)
        pthread_join(errands[i].thread, NULL);
    edge_server_free(server);
    supply_kept_handshake();
    return status < 0;
}
