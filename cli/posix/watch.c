/* Hashing the state of some files, and comparing that from time to time. */
#include "posix/watch.h"

#include "system.h"

#include <glob.h>
#include <sys/stat.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

enum {
    INTERVAL_MS = 500,
    FIRST_PAUSE_MS = 2000,
    LONGEST_PAUSE_MS = 600000,
    /* Thousands of files are looked at less often, so that it takes no noticeable time. */
    FILES_PER_EXTRA_MS = 4
};

struct watched_path {
    struct watched_path *next;
    const char *path;
    bool is_pattern;
};

struct survey {
    uint64_t hash;
    uint64_t newest; /* The latest change that isn't in the future, in nanoseconds. */
};

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint64_t steady_ms(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds(now) / 1000000;
}

/* This is a step of FNV-1a. */
static void mix(struct survey *survey, uint64_t value) {
    survey->hash = (survey->hash ^ value) * 0x100000001b3;
}

static void note_change(struct survey *survey, uint64_t changed) {
    if (changed > survey->newest && changed <= nanoseconds(wall_time()))
        survey->newest = changed;
}

/* A pipe or a device can't be read a second time, so it never counts as changed. */
static void survey_file(struct survey *survey, const char *path) {
    struct stat status;
    /* A new link may lead to an old file. */
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        note_change(survey, nanoseconds(status.st_ctim));
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        status = (struct stat){0};
    uint64_t changed = nanoseconds(status.st_ctim);
    mix(survey, (uint64_t)status.st_ino);
    mix(survey, (uint64_t)status.st_size);
    mix(survey, changed);
    note_change(survey, changed);
}

static void survey_pattern(struct survey *survey, const char *pattern) {
    glob_t found = {0};
    if (glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            survey_file(survey, found.gl_pathv[i]);
    globfree(&found);
}

static struct survey survey_all(struct watch *watch) {
    struct survey survey = {.hash = 0xcbf29ce484222325};
    for (const struct watched_path *each = watch->paths; each; each = each->next)
        (each->is_pattern ? survey_pattern : survey_file)(&survey, each->path);
    watch->due_ms = steady_ms() + INTERVAL_MS + watch->count / FILES_PER_EXTRA_MS;
    return survey;
}

/* `known` is the part of the list in which the path may be already. */
static void add(struct watch *watch, const struct watched_path *known, const char *path,
                bool is_pattern) {
    while (known && !equal(known->path, path))
        known = known->next;
    if (known)
        return;
    struct watched_path *added = pool_allocate(&watch->pool, sizeof *added);
    *added = (struct watched_path){watch->paths, pool_string(&watch->pool, path), is_pattern};
    watch->paths = added;
    watch->count++;
}

static void add_all(struct watch *watch, const struct watched_path *known,
                    const struct named_path *list, bool are_patterns) {
    for (; list; list = list->next)
        add(watch, known, list->path, are_patterns);
}

void watch_begin_reading(struct watch *watch) {
    watch->before_reading = survey_all(watch).hash;
}

/* Dates can't show that a link in the middle of a path was swapped, but this does. */
static bool has_changed_while_read(struct watch *watch) {
    return watch->paths && survey_all(watch).hash != watch->before_reading;
}

static void settle(struct watch *watch, struct timespec read_at, bool has_changed) {
    struct survey survey = survey_all(watch);
    has_changed = has_changed || survey.newest > nanoseconds(read_at);
    watch->seen = survey.hash;
    watch->applied = has_changed ? ~survey.hash : survey.hash;
}

void watch_certificates(struct watch *watch, const struct config *config) {
    bool has_changed = has_changed_while_read(watch);
    watch_clear(watch);
    add_all(watch, NULL, config->certificate_files, false);
    settle(watch, config->made_at, has_changed);
}

void watch_sources(struct watch *watch, const struct config *config, bool serves) {
    bool has_changed = has_changed_while_read(watch);
    if (serves)
        watch_clear(watch);
    const struct watched_path *known = watch->paths;
    add_all(watch, known, config->files, false);
    add_all(watch, known, config->patterns, true);
    add_all(watch, known, serves ? NULL : config->certificate_files, false);
    settle(watch, config->made_at, has_changed);
}

void watch_clear(struct watch *watch) {
    pool_release(&watch->pool);
    *watch = (struct watch){0};
}

int watch_delay_ms(const struct watch *watch) {
    uint64_t now = steady_ms();
    return !watch->paths ? -1 : watch->due_ms > now ? (int)(watch->due_ms - now) : 0;
}

bool watch_has_changed(struct watch *watch) {
    if (watch_delay_ms(watch) != 0)
        return false;
    uint64_t hash = survey_all(watch).hash;
    bool has_changed = hash == watch->seen && hash != watch->applied;
    bool retries = hash == watch->seen && watch->retry_ms && watch->retry_ms <= steady_ms();
    watch->seen = hash;
    if (has_changed) {
        watch->applied = hash;
        watch->pause_ms = 0;
    }
    if (has_changed || retries)
        watch->retry_ms = 0;
    return has_changed || retries;
}

void watch_retry_later(struct watch *watch) {
    uint64_t pause = watch->pause_ms ? 2 * watch->pause_ms : FIRST_PAUSE_MS;
    watch->pause_ms = pause < LONGEST_PAUSE_MS ? pause : LONGEST_PAUSE_MS;
    watch->retry_ms = steady_ms() + watch->pause_ms;
}
