/* Finding the paths that match a shell pattern, which Windows has no call for. */
#include "io/windows/files.h"

#include "io/blocking.h"

#include <stdlib.h>

enum {
    /* This bounds the recursion, each step of which has a path on the stack. */
    MOST_WILD_NAMES = 8
};

/* The length of the set that starts at a "[", or zero if nothing closes it. */
static size_t set_length(struct text pattern) {
    size_t first = 1 + (pattern.length > 1 && strchr("!^", pattern.data[1]));
    size_t end = first + 1 + text_find(text_skip(pattern, first + 1), ']');
    return end < pattern.length ? end + 1 : 0;
}

static bool set_has(struct text set, char byte) {
    bool is_negated = strchr("!^", set.data[1]);
    for (size_t i = 1 + is_negated; i < set.length - 1; i++) {
        bool is_range = i + 3 < set.length && set.data[i + 1] == '-';
        char low = ascii_lower(set.data[i]);
        i += is_range ? 2 : 0;
        if (byte >= low && byte <= ascii_lower(set.data[i]))
            return !is_negated;
    }
    return is_negated;
}

/* How much of the pattern the byte uses up, or zero if it doesn't match. */
static size_t match_one(struct text pattern, char byte) {
    byte = ascii_lower(byte);
    if (text_starts_with(pattern, TEXT("\\[")))
        return byte == '[' ? 2 : 0;
    size_t set = text_starts_with(pattern, TEXT("[")) ? set_length(pattern) : 0;
    if (set)
        return set_has(text_head(pattern, set), byte) ? set : 0;
    return pattern.length && (pattern.data[0] == '?' || ascii_lower(pattern.data[0]) == byte);
}

/* After a mismatch, the last star takes one more byte. */
static bool matches(struct text pattern, const char *name) {
    struct text after_star = TEXT_NONE;
    const char *resume = NULL;
    if (name[0] == '.' && !text_starts_with(pattern, TEXT(".")))
        return false;
    while (*name || pattern.length) {
        size_t used = *name ? match_one(pattern, *name) : 0;
        if (text_starts_with(pattern, TEXT("*"))) {
            pattern = after_star = text_skip(pattern, 1);
            resume = name;
        } else if (used) {
            pattern = text_skip(pattern, used);
            name++;
        } else if (resume && *resume) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return true;
}

struct search {
    struct text folder; /* It is empty, or ends with a slash. */
    struct text name;   /* The pattern for a name in that folder. */
    struct text rest;   /* The pattern for what follows that name, from its slash on. */
    int depth;
    struct buffer *paths;
};

static int expand(struct text start, struct text pattern, int depth, struct buffer *paths);

/* NOLINTNEXTLINE(misc-no-recursion): MOST_WILD_NAMES bounds it. */
static int visit_entry(void *user, const char *name, const WIN32_FIND_DATAW *entry) {
    (void)entry;
    const struct search *search = user;
    if (!matches(search->name, name))
        return 0;
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer path = buffer_over(storage, sizeof storage);
    buffer_format(&path, "%.*s%s", TEXT_ARGUMENTS(search->folder), name);
    return path.failed ? -ENAMETOOLONG
                       : expand(buffer_text(&path), search->rest, search->depth, search->paths);
}

static bool is_wild(struct text name) {
    for (size_t i = 0; i < name.length; i++)
        if (strchr("*?[", name.data[i]) && (i == 0 || name.data[i - 1] != '\\'))
            return true;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_WILD_NAMES bounds it. */
static int expand(struct text start, struct text pattern, int depth, struct buffer *paths) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer path = buffer_over(storage, sizeof storage);
    buffer_append(&path, start);
    struct text name = TEXT("");
    while (pattern.length && !is_wild(name = text_head(pattern, text_find(pattern, '/')))) {
        for (size_t i = 0; i < MIN(name.length + 1, pattern.length); i++)
            if (pattern.data[i] != '\\')
                buffer_append_byte(&path, pattern.data[i]);
        pattern = text_skip(pattern, name.length + 1);
    }
    if (!buffer_string(&path) || depth > MOST_WILD_NAMES)
        return -ENAMETOOLONG;
    struct search search = {buffer_text(&path), name, text_skip(pattern, name.length), depth + 1,
                            paths};
    struct file_status status;
    int error = pattern.length
                    ? win32_list(path.length ? search.folder : TEXT("."), visit_entry, &search)
                    : win32_inspect(buffer_text(&path), &status);
    if (!pattern.length && (!error || error == -EISDIR)) {
        buffer_append(paths, (struct text){storage, path.length + 1});
        return paths->failed ? -ENOMEM : 0;
    }
    return error == -ENOENT || error == -ENOTDIR ? 0 : error;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* FAT lists a folder in no order, and NTFS in its own. */
static int append_sorted(struct text found, struct buffer *paths) {
    size_t count = 0;
    for (size_t i = 0; i < found.length; i++)
        count += found.data[i] == '\0';
    const char **list = memory_array(&memory_system, count + 1, sizeof *list);
    if (!list)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        list[i] = text_split(&found, '\0').data;
    qsort((void *)list, count, sizeof *list, compare_paths);
    for (size_t i = 0; i < count; i++)
        buffer_append(paths, (struct text){list[i], strlen(list[i]) + 1});
    memory_free(&memory_system, (void *)list);
    return paths->failed ? -ENOMEM : 0;
}

/* No name here can hold a star or a question mark, so a backslash quotes only "[" and itself. */
int blocking_glob(const char *pattern, struct buffer *paths) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer with_slashes = buffer_over(storage, sizeof storage);
    for (const char *next = pattern; *next; next++) {
        bool is_separator = next[0] == '\\' && next[1] != '[';
        buffer_append_byte(&with_slashes, (char)(is_separator ? '/' : *next));
        next += is_separator && next[1] == '\\';
    }
    struct buffer found = buffer_growing(NULL, 0, &memory_system, paths->limit);
    int error = with_slashes.failed ? -ENAMETOOLONG
                                    : expand(TEXT(""), buffer_text(&with_slashes), 0, &found);
    if (!error)
        error = append_sorted(buffer_text(&found), paths);
    buffer_release(&found);
    return error;
}
