/* A syslog server's socket, and the header before each line. */
#include "modules/logs/syslog.h"

#include "http/date.h"
#include "io/account.h"
#include "io/blocking.h"
#include "io/error.h"
#include "io/sender.h"
#include "io/system.h"

#include <edge/server.h>

enum {
    SYSLOG_PORT = 514,
    /* Longer lines are cut, as in nginx. */
    LONGEST_MESSAGE = 4096,
    LONGEST_HOST = 255
};

struct edge_syslog {
    const struct memory *memory;
    struct endpoint endpoint;
    int socket;
    int facility, severity;
    char path[ENDPOINT_TEXT_SIZE];
    char source[LONGEST_HOST + 64]; /* The host's name and the tag, as a C string. */
};

static bool find_address(struct text server, struct address *address, struct problem *problem) {
    struct text host, port_text;
    uint16_t port = SYSLOG_PORT;
    char storage[LONGEST_HOST + 1];
    struct buffer name = buffer_over(storage, sizeof storage);
    bool is_valid = address_split(server, &host, &port_text) &&
                    (!port_text.data || address_parse_port(port_text, &port)) && port;
    buffer_append(&name, is_valid ? host : TEXT(""));
    if (!is_valid || !buffer_string(&name))
        return problem_set(problem, "a syslog server is like 192.0.2.1:514 or unix:/dev/log");
    if (!address_parse_ip(host, address) && !blocking_resolve(storage, address, 1, problem))
        return false;
    address->port = port;
    return true;
}

static bool find_endpoint(struct edge_syslog *self, struct text server, struct problem *problem) {
    if (!text_starts_with(server, TEXT("unix:")))
        return find_address(server, &self->endpoint.address, problem);
    struct buffer path = buffer_over(self->path, sizeof self->path);
    buffer_append(&path, text_skip(server, TEXT("unix:").length));
    self->endpoint = (struct endpoint){{.family = ADDRESS_UNIX}, buffer_string(&path)};
    return (self->endpoint.path && self->path[0]) ||
           problem_set(problem, "the syslog socket's path is empty or too long");
}

static void name_source(struct edge_syslog *self, const struct syslog_target *target) {
    struct buffer host = buffer_over(self->source, LONGEST_HOST);
    if (!target->omits_host)
        machine_write_name(&host);
    struct buffer rest =
        buffer_over(self->source + host.length, sizeof self->source - host.length - 1);
    buffer_format(&rest, "%s%.*s: ", host.length ? " " : "", TEXT_ARGUMENTS(target->tag));
}

struct edge_syslog *syslog_open(const char *name, const struct memory *memory,
                                struct problem *problem) {
    struct syslog_target target;
    if (!syslog_parse(text_of(name), &target, problem))
        return NULL;
    struct edge_syslog *self = memory_zalloc(memory, sizeof *self);
    if (!self) {
        problem_out_of_memory(problem);
        return NULL;
    }
    *self = (struct edge_syslog){memory, .facility = target.facility, .severity = target.severity};
    name_source(self, &target);
    bool is_found = find_endpoint(self, target.server, problem);
    if (is_found && (self->socket = sender_open(&self->endpoint)) >= 0)
        return self;
    if (is_found)
        problem_set(problem, "can't open a socket for syslog: %s", io_error(self->socket).text);
    memory_free(memory, self);
    return NULL;
}

/* The local time as in "Dec  5 09:30:00", cut from "Sat, 05 Dec 2026 09:30:00 GMT". */
static void write_time(struct buffer *out) {
    int64_t now = (int64_t)(system_wall_time(NULL) / SECOND);
    char date[64] = "";
    struct buffer written = buffer_over(date, sizeof date);
    http_date_write(now + (int64_t)system_zone_minutes(now) * 60, &written);
    buffer_format(out, "%.3s %c%c %.8s ", date + 8, date[5] == '0' ? ' ' : date[5], date[6],
                  date + 17);
}

static int send_message(const struct edge_syslog *self, int severity, struct text message,
                        bool may_wait) {
    char storage[LONGEST_MESSAGE];
    struct buffer out = buffer_over(storage, sizeof storage);
    buffer_format(&out, "<%d>", self->facility * 8 + severity);
    write_time(&out);
    buffer_append(&out, text_of(self->source));
    buffer_append(&out, text_head(message, sizeof storage - out.length));
    return sender_send(self->socket, &self->endpoint, buffer_text(&out), may_wait);
}

int syslog_send_at(const struct edge_syslog *syslog, int64_t level, struct text message) {
    int severity = level == EDGE_LOG_ERROR     ? 3
                   : level == EDGE_LOG_WARNING ? 4
                   : level == EDGE_LOG_INFO    ? 6
                                               : 7;
    return send_message(syslog, severity, message, false);
}

int syslog_send_line(const struct edge_syslog *syslog, struct text line) {
    return send_message(syslog, syslog->severity, line, true);
}

void syslog_close(struct edge_syslog *syslog) {
    sender_close(syslog->socket);
    memory_free(syslog->memory, syslog);
}
