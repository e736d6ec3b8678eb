/* A snapshot's lifetime, and the lookups that requests make in it. */
#include "config/snapshot.h"

#include "config/draft.h"
#include "edge_features.h"

#include <stdatomic.h>

enum {
    LONGEST_EXTENSION = 32
};

struct snapshot *snapshot_retain(struct snapshot *snapshot) {
    atomic_fetch_add(&snapshot->references, 1);
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot) {
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) != 1)
        return;
    struct draft *draft = snapshot->draft;
    arena_release(&snapshot->arena);
    memory_free(snapshot->arena.memory, snapshot);
    draft_release(draft);
}

static const struct site *find_by_wildcard(const struct binding *binding, struct text host) {
    struct text suffix = host;
    for (bool one_label = true; suffix.length; one_label = false) {
        suffix = text_skip(suffix, 1);
        suffix = text_skip(suffix, text_find(suffix, '.'));
        const struct wildcard_name *name = table_find(&binding->wildcard_names, suffix);
        if (name && (one_label || name->any_depth))
            return name->site;
    }
    return NULL;
}

const struct site *binding_find_site(const struct binding *binding, struct text host) {
    const struct site *site = table_find(&binding->exact_names, host);
    if (!site && binding->wildcard_names.count)
        site = find_by_wildcard(binding, host);
    return site ? site : binding->default_site;
}

bool binding_offers_http2(const struct binding *binding, const struct site *site) {
    edge_switch choice = site->scope.settings.http->http2;
    return FEATURE_HTTP2 && (choice ? choice == EDGE_ON : binding->tls || binding->http2);
}

struct head_limits binding_head_limits(const struct binding *binding) {
    const edge_limits_options *limits = binding->default_site->scope.settings.limits;
    return (struct head_limits){.bytes = (size_t)limits->head_bytes,
                                .line_bytes = (size_t)limits->head_line_bytes,
                                .fields = (size_t)limits->head_fields};
}

struct text media_type_of(const struct media_types *types, struct text path) {
    struct text written = text_skip(path, text_find_last(path, '.') + 1);
    char lowered[LONGEST_EXTENSION];
    if (written.length == 0 || written.length > sizeof lowered)
        return TEXT_NONE;
    for (size_t i = 0; i < written.length; i++)
        lowered[i] = ascii_lower(written.data[i]);
    for (; types; types = types->inherited) {
        const char *type = table_find(&types->by_extension, (struct text){lowered, written.length});
        if (type)
            return text_of(type);
    }
    return TEXT_NONE;
}
