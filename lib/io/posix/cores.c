/* How many cores the process may use: by its affinity, and by its control group's quota. */
#include "io/posix/posix.h"

#include "base/cursor.h"
#include "io/blocking.h"
#include "io/thread.h"

#include <limits.h>
#include <sched.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

static size_t allowed_cores(void) {
#if LINUX_FAST_PATHS
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

/* Appends the file, or nothing if it can't be read. */
static void read_setting(const char *root, struct text group, const char *name,
                         struct buffer *out) {
    char storage[PATH_MAX];
    struct buffer path = buffer_over(storage, sizeof storage);
    buffer_format(&path, "%s%.*s/%s", root, TEXT_ARGUMENTS(group), name);
    if (!buffer_string(&path) || blocking_read_file(storage, out) != 0)
        out->failed = true;
}

/* A quota of "max" or -1 is none. A part of a core counts as a whole one. */
static size_t quota_of(struct text group, bool is_version_2) {
    char storage[64];
    struct buffer numbers = buffer_over(storage, sizeof storage);
    if (is_version_2) {
        read_setting(CGROUP_ROOT, group, "cpu.max", &numbers);
    } else {
        read_setting(CGROUP_ROOT "/cpu", group, "cpu.cfs_quota_us", &numbers);
        read_setting(CGROUP_ROOT "/cpu", group, "cpu.cfs_period_us", &numbers);
    }
    struct cursor cursor = cursor_of(buffer_text(&numbers));
    uint64_t quota, period;
    bool has_quota = !numbers.failed && cursor_number(&cursor, &quota) &&
                     cursor_next(&cursor) != CURSOR_END && cursor_number(&cursor, &period) &&
                     period;
    return has_quota ? (size_t)MIN(MAX(quota / period + (quota % period != 0), 1), SIZE_MAX)
                     : SIZE_MAX;
}

/* Every group above counts too. In a container the last, which is the root, may be the only one. */
static size_t least_quota(struct text group, bool is_version_2) {
    size_t least = quota_of(TEXT(""), is_version_2);
    for (; text_contains(group, '/'); group = text_head(group, text_find_last(group, '/')))
        least = MIN(least, quota_of(group, is_version_2));
    return least;
}

static bool has_cpu(struct text controllers) {
    while (controllers.length)
        if (text_equal(text_split(&controllers, ','), TEXT("cpu")))
            return true;
    return false;
}

size_t thread_core_count(void) {
    size_t count = allowed_cores();
    char storage[8192];
    struct buffer groups = buffer_over(storage, sizeof storage);
    if (blocking_read_file("/proc/self/cgroup", &groups) != 0)
        return count;
    /* Each line is a number, a list of controllers and a path. Version 2 has an empty list. */
    for (struct text rest = buffer_text(&groups); rest.length;) {
        struct text line = text_split(&rest, '\n');
        text_split(&line, ':');
        struct text controllers = text_split(&line, ':');
        if (!controllers.length || has_cpu(controllers))
            count = MIN(count, least_quota(line, !controllers.length));
    }
    return count;
}
