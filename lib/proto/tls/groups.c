/* Chooses the groups for key exchange, from their names. */
#include "proto/tls/context.h"

#define ANY_VERSION (TLS_VERSION_1_2 | TLS_VERSION_1_3)

static const struct group {
    const char *name;
    const char *alias;
    unsigned versions;
} groups[] = {
    {"X25519MLKEM768", "X25519MLKEM768", TLS_VERSION_1_3},
    {"X25519", "X25519", ANY_VERSION},
    {"P-256", "prime256v1", ANY_VERSION},
    {"P-256", "secp256r1", ANY_VERSION},
    {"P-384", "secp384r1", ANY_VERSION},
    {"P-521", "secp521r1", ANY_VERSION},
};

static const struct group *find_group(struct text name) {
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (text_equal_caseless(name, text_of(groups[i].name)) ||
            text_equal_caseless(name, text_of(groups[i].alias)))
            return &groups[i];
    }
    return NULL;
}

bool groups_configure(WOLFSSL_CTX *library, unsigned versions, const char *list,
                      struct problem *problem) {
    char storage[128];
    struct buffer names = buffer_over(storage, sizeof storage);
    bool chosen[COUNT_OF(groups)] = {0};
    struct text rest = text_of(list);
    do {
        struct text name = text_split(&rest, ':');
        const struct group *group = find_group(name);
        if (!group)
            return problem_set(problem,
                               "unknown key exchange group \"%.*s\"; join any of X25519MLKEM768, "
                               "X25519, P-256, P-384 and P-521 with colons",
                               TEXT_ARGUMENTS(name));
        if (!chosen[group - groups] && (versions & group->versions))
            buffer_format(&names, "%s%s", names.length ? ":" : "", group->name);
        chosen[group - groups] = true;
    } while (rest.length > 0);

    if (names.length == 0)
        return problem_set(problem, "X25519MLKEM768 needs TLS 1.3; add a group such as X25519");
    /* By name, since wolfSSL_CTX_set_groups does not restrict TLS 1.2. */
    const char *string = buffer_string(&names);
    if (!string || wolfSSL_CTX_set1_groups_list(library, string) != WOLFSSL_SUCCESS)
        return problem_set(problem, "the TLS library lacks one of the groups %s", list);
    return true;
}
