/* How POSIX reads a path. */
#include "io/path.h"

#include "http/uri.h"

bool path_is_absolute(struct text path) {
    return text_starts_with(path, TEXT("/"));
}

struct text path_folder(struct text path) {
    size_t slash = text_find_last(path, '/');
    return text_head(path, slash < path.length ? slash + 1 : 0);
}

bool path_strays(struct text path, size_t fixed) {
    struct text names = text_skip(path, fixed);
    return text_contains(names, '\0') || uri_has_parent_segment(names);
}
