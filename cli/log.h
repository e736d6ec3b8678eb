/* The error log. */
#pragma once

#include <edge/edge.h>

struct log {
    int descriptor;
};

/* A NULL path is standard error. These two return zero or an errno value. */
int log_open(struct log *log, const char *path);
/* Whether log_open() would work. It makes no file, which a check run as root would then own. */
int log_check(const char *path);
void log_close(struct log *log);

/* One write for each line, so that lines from several threads or processes never mix. */
void log_line(const struct log *log, int64_t level, const char *message);

/* An edge_log_sink, whose `user` is a struct log. */
void log_record(void *user, const edge_log_record *record);
