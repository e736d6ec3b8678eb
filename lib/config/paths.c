/* Joining a path to the folder that it starts in. */
#include "config/paths.h"

#include "config/memory_files.h"
#include "config/topics.h"
#include "io/path.h"

const char *draft_base_directory(const struct draft *draft) {
    const char *base = NULL;
    FOR_EACH_CALL (call, &draft->root, &server_schema) {
        const edge_server_options *options = call->options;
        base = options->base_directory ? options->base_directory : base;
    }
    return base;
}

const char *draft_path(struct draft *draft, const char *folder, const char *path) {
    if (!path || !folder || !folder[0] || path_is_absolute(text_of(path)) ||
        path_is_in_memory(text_of(path)))
        return path;
    struct text start = text_of(folder);
    if (!text_ends_with(start, TEXT("/")))
        start = arena_join(&draft->arena, start, TEXT("/"));
    return start.data ? arena_join(&draft->arena, start, text_of(path)).data : NULL;
}
