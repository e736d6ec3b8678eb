/*
 * Chooses cipher suites. TLS 1.2's come from a list in OpenSSL's syntax, which is read here because
 * wolfSSL misreads most of it. As in OpenSSL, a word that names nothing we have selects nothing.
 */
#include "proto/tls/context.h"

struct suite {
    const char *name;
    const char *aliases; /* Those beyond common_aliases. */
    bool chacha;
};

static const char common_aliases[] = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";

static const struct suite suites[] = {
    {"ECDHE-ECDSA-AES128-GCM-SHA256", "ECDSA aECDSA AES AESGCM AES128", false},
    {"ECDHE-RSA-AES128-GCM-SHA256", "aRSA AES AESGCM AES128", false},
    {"ECDHE-ECDSA-AES256-GCM-SHA384", "ECDSA aECDSA AES AESGCM AES256", false},
    {"ECDHE-RSA-AES256-GCM-SHA384", "aRSA AES AESGCM AES256", false},
    {"ECDHE-ECDSA-CHACHA20-POLY1305", "ECDSA aECDSA CHACHA20", true},
    {"ECDHE-RSA-CHACHA20-POLY1305", "aRSA CHACHA20", true},
};

struct selection {
    const struct suite *chosen[COUNT_OF(suites)];
    size_t count;
    bool banned[COUNT_OF(suites)];
};

/* Without the CPU's help, AES is slower than ChaCha20 and hard to keep constant in time. */
static bool cpu_has_aes(void) {
#if !defined(WOLFSSL_USER_SETTINGS)
    /* A system's wolfSSL doesn't export what it found, and most CPUs have it. */
    return true;
#elif defined(HAVE_CPUID_INTEL) && defined(WOLFSSL_AESNI)
    return IS_INTEL_AESNI(cpuid_get_flags());
#elif defined(HAVE_CPUID_AARCH64)
    return IS_AARCH64_AES(cpuid_get_flags());
#else
    return false;
#endif
}

static bool has_word(const char *words, struct text word) {
    for (struct text rest = text_of(words); rest.length > 0;) {
        if (text_equal(text_split(&rest, ' '), word))
            return true;
    }
    return false;
}

/* A pattern is words joined by '+', all of which must describe the suite. */
static bool matches(const struct suite *suite, struct text pattern) {
    do {
        struct text word = text_split(&pattern, '+');
        if (!has_word(suite->name, word) && !has_word(suite->aliases, word) &&
            !has_word(common_aliases, word))
            return false;
    } while (pattern.length > 0);
    return true;
}

static bool is_chosen(const struct selection *selection, const struct suite *suite) {
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->chosen[i] == suite)
            return true;
    }
    return false;
}

static void add_matching(struct selection *selection, struct text pattern, bool chacha) {
    for (size_t i = 0; i < COUNT_OF(suites); i++) {
        const struct suite *suite = &suites[i];
        if (suite->chacha == chacha && !selection->banned[i] && matches(suite, pattern) &&
            !is_chosen(selection, suite))
            selection->chosen[selection->count++] = suite;
    }
}

static void keep(struct selection *to, const struct selection *from, struct text pattern,
                 bool matching) {
    for (size_t i = 0; i < from->count; i++) {
        if (matches(from->chosen[i], pattern) == matching)
            to->chosen[to->count++] = from->chosen[i];
    }
}

/* A bare pattern adds suites; '-' removes them, '!' for good; '+' moves them to the end. */
static void apply_rule(struct selection *selection, struct text rule) {
    char action = rule.data[0];
    if (action != '!' && action != '-' && action != '+') {
        bool chacha_first = !cpu_has_aes();
        add_matching(selection, rule, chacha_first);
        add_matching(selection, rule, !chacha_first);
        return;
    }

    struct text pattern = text_skip(rule, 1);
    struct selection before = *selection;
    selection->count = 0;
    keep(selection, &before, pattern, false);
    if (action == '+')
        keep(selection, &before, pattern, true);
    for (size_t i = 0; action == '!' && i < COUNT_OF(suites); i++)
        selection->banned[i] |= matches(&suites[i], pattern);
}

static struct selection select_suites(const char *list) {
    struct selection selection = {0};
    while (*list) {
        size_t length = strcspn(list, ":, ");
        if (length > 0)
            apply_rule(&selection, (struct text){list, length});
        list += MAX(length, 1);
    }
    return selection;
}

static bool write_tls12_suites(const char *list, struct buffer *names, struct problem *problem) {
    struct selection selection = select_suites(list);
    if (selection.count == 0)
        return problem_set(problem,
                           "no usable TLS 1.2 cipher: those are ECDHE with AES-GCM or ChaCha20, "
                           "such as ECDHE-RSA-AES128-GCM-SHA256, and \"%s\" selects none",
                           list);
    for (size_t i = 0; i < selection.count; i++)
        buffer_format(names, "%s%s", names->length ? ":" : "", selection.chosen[i]->name);
    return true;
}

#define TLS13_AES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384"
#define TLS13_CHACHA "TLS_CHACHA20_POLY1305_SHA256"

/* Setting the list also stops wolfSSL from making its own later, unlocked, in a shared context. */
bool ciphers_configure(WOLFSSL_CTX *library, unsigned versions, const char *list,
                       struct problem *problem) {
    char storage[512];
    struct buffer names = buffer_over(storage, sizeof storage);
    if (versions & TLS_VERSION_1_3)
        buffer_append(&names, cpu_has_aes() ? TEXT(TLS13_AES ":" TLS13_CHACHA)
                                            : TEXT(TLS13_CHACHA ":" TLS13_AES));
    if ((versions & TLS_VERSION_1_2) && !write_tls12_suites(list ? list : "ALL", &names, problem))
        return false;

    const char *string = buffer_string(&names);
    if (!string || wolfSSL_CTX_set_cipher_list(library, string) != WOLFSSL_SUCCESS)
        return problem_set(problem, "the TLS library has none of the ciphers %.*s",
                           TEXT_ARGUMENTS(buffer_text(&names)));
    return true;
}
