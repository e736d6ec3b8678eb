/* The error log, and those that blocks have for their own requests. */
#pragma once

#include "log.h"
#include "pool.h"

struct log_set {
    struct log main;
    /* These only grow, since workers read them with no lock while a reload adds to them. */
    struct labelled_log *_Atomic others;
    const char *_Atomic route;
    struct pool routes;
};

/* Opens a block's log, or reopens it if it has moved. Returns zero or an errno value. */
int log_set_add(struct log_set *set, const char *path, int provided);
/* Takes `syslog` over. A destination that the set has already keeps its address. */
void log_set_add_syslog(struct log_set *set, const char *destination, edge_syslog *syslog);
void log_set_reopen(struct log_set *set);
/* Reopens the logs at one path, with a descriptor that the root parent has opened. */
void log_set_replace(struct log_set *set, const char *path, int provided);
void log_set_close(struct log_set *set);

/*
 * A route names some of the logs, as an EDGE_SETTING_ERROR_LOG's `detail` does. This sets the route
 * for lines that have none of their own. NULL sends those lines to `main`.
 */
void log_set_route(struct log_set *set, const char *route);
void log_set_line(struct log_set *set, int64_t level, const char *message);
/* An edge_log_sink, whose `user` is a struct log_set. A label is a route. */
void log_record(void *user, const edge_log_record *record);
