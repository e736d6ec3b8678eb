/* Chooses the groups for key exchange, from their names. */
#include "proto/tls/provider.h"

#define ANY_VERSION (TLS_VERSION_1_2 | TLS_VERSION_1_3)

static const struct group {
    const char *name;
    const char *alias;
    uint16_t code;
    unsigned versions;
} groups[MOST_GROUPS] = {
    {"X25519MLKEM768", "X25519MLKEM768", GROUP_X25519_MLKEM768, TLS_VERSION_1_3},
    {"X25519", "X25519", GROUP_X25519, ANY_VERSION},
    {"P-256", "prime256v1", GROUP_P256, ANY_VERSION},
    {"P-256", "secp256r1", GROUP_P256, ANY_VERSION},
    {"P-384", "secp384r1", GROUP_P384, ANY_VERSION},
    {"P-521", "secp521r1", GROUP_P521, ANY_VERSION},
};

static const struct group *find_group(struct text name) {
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (text_equal_caseless(name, text_of(groups[i].name)) ||
            text_equal_caseless(name, text_of(groups[i].alias)))
            return &groups[i];
    }
    return NULL;
}

static bool has_group(const struct group_list *list, uint16_t code) {
    for (size_t i = 0; i < list->count; i++)
        if (list->codes[i] == code)
            return true;
    return false;
}

bool groups_select(struct group_list *list, unsigned versions, const char *names,
                   struct problem *problem) {
    struct text rest = text_of(names);
    do {
        struct text name = text_split(&rest, ':');
        const struct group *group = find_group(name);
        if (!group)
            return problem_set(problem,
                               "unknown key exchange group \"%.*s\"; join any of X25519MLKEM768, "
                               "X25519, P-256, P-384 and P-521 with colons",
                               TEXT_ARGUMENTS(name));
        if ((versions & group->versions) && provider_has_group(group->code) &&
            !has_group(list, group->code))
            list->codes[list->count++] = group->code;
    } while (rest.length > 0);
    return list->count ||
           problem_set(problem, "X25519MLKEM768 needs %s; add a group such as X25519",
                       versions & TLS_VERSION_1_3 ? "a newer TLS library" : "TLS 1.3");
}

void groups_write(const struct group_list *list, struct buffer *names) {
    for (size_t i = 0; i < list->count; i++) {
        const struct group *group = groups;
        while (group->code != list->codes[i])
            group++;
        buffer_format(names, "%s%s", i ? ":" : "", group->name);
    }
}
