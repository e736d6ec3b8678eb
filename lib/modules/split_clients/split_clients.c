/* Finding a key's bucket. The hash and the rounding are nginx's, so that no client changes groups.
 */
#include "modules/split_clients/split_clients.h"

#include "config/maps.h"
#include "pipeline/compile.h"

struct bucket {
    uint64_t end; /* It has the hashes below this that no earlier bucket has. */
    struct text value;
};

struct buckets {
    struct bucket *items;
    uint32_t count, capacity;
};

static uint32_t little_endian(struct text bytes) {
    uint32_t word = 0;
    for (size_t i = 0; i < bytes.length; i++)
        word |= (uint32_t)(uint8_t)bytes.data[i] << 8 * i;
    return word;
}

/* MurmurHash2, with a seed of zero. */
static uint32_t hash_of(struct text key) {
    const uint32_t factor = 0x5bd1e995;
    uint32_t hash = (uint32_t)key.length;
    for (; key.length >= 4; key = text_skip(key, 4)) {
        uint32_t word = little_endian(text_head(key, 4)) * factor;
        hash = hash * factor ^ (word ^ word >> 24) * factor;
    }
    if (key.length)
        hash = (hash ^ little_endian(key)) * factor;
    hash = (hash ^ hash >> 13) * factor;
    return hash ^ hash >> 15;
}

static struct text look_up(struct exchange *exchange, const void *table, struct text subject) {
    (void)exchange;
    const struct buckets *buckets = table;
    uint32_t hash = hash_of(subject);
    VECTOR_FOR_EACH (const struct bucket, bucket, buckets)
        if (hash < bucket->end)
            return bucket->value;
    return TEXT("");
}

static void compile_split(struct compiler *compiler, const edge_split_options *options) {
    struct map *map = compile_define_map(compiler, options->name, options->source, options->origin);
    struct buckets *buckets = COMPILE_NEW(compiler, struct buckets);
    if (!map || !buckets)
        return;
    uint64_t end = 0;
    uint64_t share;
    for (const char *const *pair = options->shares;
         pair && *pair && split_parse_share(text_of(*pair), &share); pair += 2) {
        end = share ? end + share * UINT32_MAX / WHOLE_SHARE : UINT64_MAX;
        struct bucket bucket = {end, compile_plain_value(compiler, text_of(pair[1]))};
        (void)COMPILE_PUSH(compiler, buckets, bucket);
    }
    map->look_up = look_up;
    map->table = buckets;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    if (scope->parent)
        return;
    FOR_EACH_CALL (call, &compiler->snapshot->draft->root, &split_schema)
        if (compile_takes(compiler, ((const edge_split_options *)call->options)->for_relays))
            compile_split(compiler, call->options);
}

const struct module split_clients_module = {.serves_relays = true, .compile = compile};
