/* Collecting the parent's messages, and finding them by kind and name. */
#include "bundle.h"

static size_t bucket_of(const char *name) {
    size_t hash = 0;
    while (*name)
        hash = hash * 31 + (unsigned char)*name++;
    return hash % BUNDLE_BUCKETS;
}

void bundle_add(struct bundle *bundle, const edge_resource *message) {
    struct bundle_item **bucket = &bundle->buckets[bucket_of(message->name)];
    struct bundle_item *item = pool_allocate(&bundle->pool, sizeof *item);
    *item = (struct bundle_item){message, NULL, *bucket};
    *bucket = item;
    *(bundle->last ? &bundle->last->next : &bundle->first) = item;
    bundle->last = item;
    for (int64_t i = 0; i < message->descriptor_count; i++)
        bundle->lacks_descriptors |= message->descriptors[i] < 0;
}

const edge_resource *bundle_find(void *user, int kind, const char *name) {
    const struct bundle *bundle = user;
    const struct bundle_item *item = bundle ? bundle->buckets[bucket_of(name)] : NULL;
    while (item && (item->message->kind != kind || !equal(item->message->name, name)))
        item = item->next_in_bucket;
    return item ? item->message : NULL;
}

int bundle_find_log(struct bundle *bundle, const char *path) {
    const edge_resource *log = bundle_find(bundle, EDGE_RESOURCE_LOG, path ? path : "");
    return log ? log->descriptors[0] : -1;
}
