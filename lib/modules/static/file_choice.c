/* Choosing between a file and its precompressed variants. */
#include "modules/static/static.h"

#include "modules/compress/exported.h"

enum {
    /* Copying a folder gives its files slightly different dates, in no useful order. */
    COPYING_SECONDS = 2
};

static lookup_result find_variant(struct exchange *exchange, struct text mapped,
                                  const struct codings *codings, struct representation *chosen) {
    for (size_t i = 0; i < codings->count; i++) {
        struct text name =
            arena_join(&exchange->arena, mapped, coding_extension(codings->items[i]));
        struct open_file *file;
        lookup_result result = name.data ? file_look_up(exchange, name, &file) : 500;
        if (result)
            return result;
        if (open_file_is_regular(file)) {
            *chosen = (struct representation){file, codings->items[i]};
            break;
        }
    }
    return 0;
}

/* Leaves `chosen` empty if the original is to be served. */
static lookup_result choose_variant(struct exchange *exchange, struct text mapped,
                                    struct representation *chosen) {
    const struct codings *offered = &static_settings_of(exchange)->precompressed;
    struct codings taken = HAS_MODULE_COMPRESS
                               ? compress_negotiate(exchange, offered)
                               : codings_negotiate(offered, &exchange->request.fields);
    lookup_result result = find_variant(exchange, mapped, &taken, chosen);
    struct representation any = *chosen;
    if (!result && !any.file)
        result = find_variant(exchange, mapped, offered, &any);
    if (result || !any.file)
        return result;
    if (exchange_settings(exchange)->files->always_precompressed == EDGE_ON)
        *chosen = any;
    bool added = HAS_MODULE_COMPRESS
                     ? compress_add_vary(exchange)
                     : codings_add_vary(&exchange->response.fields, &exchange->arena);
    return added ? 0 : 500;
}

static bool is_outdated(const struct open_file *variant, const struct open_file *original) {
    return open_file_is_regular(original) &&
           original->status.modified - COPYING_SECONDS > variant->status.modified;
}

lookup_result file_choose(struct exchange *exchange, struct text mapped,
                          struct representation *chosen) {
    *chosen = (struct representation){0};
    bool may_vary =
        static_settings_of(exchange)->precompressed.count && !text_ends_with(mapped, TEXT("/"));
    lookup_result result = may_vary ? choose_variant(exchange, mapped, chosen) : 0;
    struct open_file *original = NULL;
    result = result ? result : file_look_up(exchange, mapped, &original);
    if (!result && (!chosen->file || is_outdated(chosen->file, original)))
        *chosen = (struct representation){.file = original};
    return result;
}
