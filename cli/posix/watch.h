/* Noticing that files have changed, by looking at them twice a second. Links are followed. */
#pragma once

#include "config/config.h"

struct watch {
    struct pool pool;
    struct watched_path *paths;
    size_t count;
    uint64_t applied; /* A hash of the files' state when they were last read. */
    uint64_t seen;    /* The same at the last look. */
    uint64_t before_reading;
    uint64_t due_ms;
    uint64_t retry_ms, pause_ms; /* `retry_ms` is zero unless a change waits for another try. */
};

/* Call this before a config is read again. */
void watch_begin_reading(struct watch *watch);
/* These two also notice a change that came while the config was being read. */
void watch_certificates(struct watch *watch, const struct config *config);
/* If the config has failed, all that might mend it is added to what is watched already. */
void watch_sources(struct watch *watch, const struct config *config, bool serves);
void watch_clear(struct watch *watch);

/* How long it is until the next look, or -1 with nothing to watch. */
int watch_delay_ms(const struct watch *watch);
/* True once for each change, when the files have stayed the same for two looks. */
bool watch_has_changed(struct watch *watch);
/* The latest change couldn't be applied, so it is reported again, after a pause that grows. */
void watch_retry_later(struct watch *watch);
