/* Sending lines to a syslog server, as RFC 3164 describes. Any thread may send. */
#pragma once

#include "base/address.h"
#include "base/memory.h"
#include "base/problem.h"

#define SYSLOG_PREFIX TEXT("syslog:")

/* What a name such as "syslog:server=unix:/dev/log,tag=web" says. */
struct syslog_target {
    struct text server;
    struct text tag;
    int facility;
    int severity; /* For access logs. */
    bool omits_host;
};

static inline bool is_syslog(const char *name) {
    return text_starts_with(text_of(name), SYSLOG_PREFIX);
}

MUST_USE bool syslog_parse(struct text name, struct syslog_target *target, struct problem *problem);

struct edge_syslog;

/* It may wait for a name server. NULL on failure. */
MUST_USE struct edge_syslog *syslog_open(const char *name, const struct memory *memory,
                                         struct problem *problem);
/* Both return zero or a negated errno value. The first never waits, and the second only briefly. */
int syslog_send_at(const struct edge_syslog *syslog, int64_t level, struct text message);
MUST_USE int syslog_send_line(const struct edge_syslog *syslog, struct text line);
void syslog_close(struct edge_syslog *syslog);
