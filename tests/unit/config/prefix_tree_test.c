/* The prefix tree, against a search of every key. */
#include "../base/support.h"

#include "config/snapshot.h"

enum {
    KEYS = 40,
    LONGEST = 7
};

static struct text random_path(uint64_t *seed, char *storage) {
    size_t length = 1 + random_below(seed, LONGEST);
    for (size_t i = 0; i < length; i++)
        storage[i] = "/ab\xff"[random_below(seed, 4)];
    return (struct text){storage, length};
}

static const struct scope *longest_prefix(const struct scope *scopes, struct text path) {
    const struct scope *best = NULL;
    for (const struct scope *scope = scopes; scope < scopes + KEYS; scope++)
        if (text_starts_with(path, scope->match_text) &&
            (!best || scope->match_text.length >= best->match_text.length))
            best = scope;
    return best;
}

static void check_random_tree(uint64_t seed) {
    struct arena arena;
    arena_init(&arena, &memory_system, SIZE_MAX);
    struct prefix_node root = {0};
    struct scope scopes[KEYS];
    char storage[KEYS + 1][LONGEST];
    for (size_t i = 0; i < KEYS; i++) {
        scopes[i].match_text = random_path(&seed, storage[i]);
        struct prefix_node *node = prefix_tree_add(&root, scopes[i].match_text, &arena);
        assert_non_null(node);
        node->prefix = node->exact = &scopes[i];
    }
    for (int i = 0; i < 200; i++) {
        struct text path = random_path(&seed, storage[KEYS]);
        const struct scope *best = longest_prefix(scopes, path);
        struct prefix_match match = prefix_tree_find(&root, path);
        assert_ptr_equal(match.longest_prefix, best);
        assert_ptr_equal(match.whole ? match.whole->exact : NULL,
                         best && best->match_text.length == path.length ? best : NULL);
    }
    arena_release(&arena);
}

static void the_longest_prefix_and_the_exact_key_are_found(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++)
        check_random_tree(seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_longest_prefix_and_the_exact_key_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
