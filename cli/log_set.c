/* Sending each line to its log. */
#include "log_set.h"

#include <errno.h>
#include <stdlib.h>

struct labelled_log {
    struct labelled_log *next;
    struct log log;
    char label[];
};

static struct log *find(struct log_set *set, const char *label, size_t length) {
    for (struct labelled_log *other = set->others; other; other = other->next)
        if (strncmp(other->label, label, length) == 0 && !other->label[length])
            return &other->log;
    return NULL;
}

static void insert(struct log_set *set, struct labelled_log *fresh, const char *label) {
    memcpy(fresh->label, label, strlen(label) + 1);
    fresh->next = set->others;
    set->others = fresh;
}

int log_set_add(struct log_set *set, const char *path, int provided) {
    const char *label = path ? path : "";
    struct log *known = find(set, label, strlen(label));
    if (known) {
        log_reopen(known, provided);
        return 0;
    }
    size_t size = strlen(label) + 1;
    struct labelled_log *fresh = malloc(sizeof *fresh + size);
    int error = fresh ? log_open(&fresh->log, path, provided) : ENOMEM;
    if (!fresh || error) {
        free(fresh);
        return error;
    }
    insert(set, fresh, label);
    return 0;
}

void log_set_add_syslog(struct log_set *set, const char *destination, edge_syslog *syslog) {
    if (find(set, destination, strlen(destination))) {
        edge_syslog_close(syslog);
        return;
    }
    struct labelled_log *fresh = malloc(sizeof *fresh + strlen(destination) + 1);
    if (!fresh)
        exit_out_of_memory();
    fresh->log = (struct log){.syslog = syslog};
    insert(set, fresh, destination);
}

void log_set_reopen(struct log_set *set) {
    log_reopen(&set->main, -1);
    for (struct labelled_log *other = set->others; other; other = other->next)
        log_reopen(&other->log, -1);
}

void log_set_replace(struct log_set *set, const char *path, int provided) {
    struct log *labelled = find(set, path, strlen(path));
    if (labelled)
        log_reopen(labelled, provided);
    if (set->main.path && strcmp(set->main.path, path) == 0)
        log_reopen(&set->main, provided);
}

void log_set_close(struct log_set *set) {
    log_close(&set->main);
    pool_release(&set->routes);
    for (struct labelled_log *other; (other = set->others);) {
        set->others = other->next;
        log_close(&other->log);
        free(other);
    }
}

void log_set_route(struct log_set *set, const char *route) {
    const char *current = set->route;
    if (!route || !current || !equal(route, current))
        set->route = route ? pool_string(&set->routes, route) : NULL;
}

void log_record(void *user, const edge_log_record *record) {
    struct log_set *set = user;
    const char *route = record->label ? record->label : set->route;
    if (!route)
        log_write(&set->main, record, false);
    for (const char *end; route && (end = strchr(route, '\n')) && end > route + 1;
         route = end + 1) {
        struct log *log = find(set, route + 2, (size_t)(end - route - 2));
        if (record->level <= route[0] - '0')
            log_write(log ? log : &set->main, record, route[1] == 'j');
    }
}

void log_set_line(struct log_set *set, int64_t level, const char *message) {
    log_record(set, EDGE_OPTIONS(edge_log_record, .message = message, .level = level));
}
