/* Usage: dns_host CONFIG KNOT_CONFIG. It publishes DNS-01's records by a callback, in a.test. */
#include <edge/edge.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static edge_server *server;

static void stop(int number) {
    (void)number;
    edge_stop(server); /* NOLINT(bugprone-signal-handler, cert-sig30-c): it is made for this. */
}

static void print_record(void *user, const edge_log_record *record) {
    (void)user;
    fprintf(stderr, "%s%s\n", record->level == EDGE_LOG_ERROR ? "[error] " : "", record->message);
}

static int publish(void *knot_config, const edge_dns_record *record) {
    char command[1024];
    snprintf(command, sizeof command,
             "k='/usr/sbin/knotc -c %s --'; $k zone-begin a.test && $k %s a.test %s %s TXT %s && "
             "$k zone-commit a.test",
             (const char *)knot_config, record->remove == EDGE_ON ? "zone-unset" : "zone-set",
             record->name, record->remove == EDGE_ON ? "" : "60", record->value);
    return system(command); /* NOLINT(cert-env33-c): the test has made every part of it. */
}

int main(int count, char **words) {
    if (count != 3)
        return 2;
    server = edge_server_new(EDGE_SERVER(.log = print_record));
    signal(SIGTERM, stop);
    edge_set_acme(edge_server_scope(server),
                  EDGE_ACME(.on_dns = publish, .dns_user = words[2], .dns_delay_ms = EDGE_OFF));
    edge_config_load(server, EDGE_CONFIG(.path = words[1]));
    int status = edge_run(server);
    fputs(edge_server_error(server), stderr);
    edge_server_free(server);
    return status < 0;
}
