/*
 * Chooses cipher suites. TLS 1.2's come from a list in OpenSSL's syntax, which is read here so that
 * it means the same with every provider. As in OpenSSL, an unknown word selects nothing.
 */
#include "proto/tls/ciphers.h"

#include "proto/tls/provider.h"

enum trait {
    BY_ECDHE = 1 << 0, /* The key exchange. */
    BY_RSA = 1 << 1,
    WITH_ECDSA = 1 << 2, /* The certificate. */
    WITH_RSA = 1 << 3,
    GCM_128 = 1 << 4,
    GCM_256 = 1 << 5,
    CBC_128 = 1 << 6,
    CBC_256 = 1 << 7,
    CHACHA = 1 << 8,
    MAC_SHA1 = 1 << 9,
    MAC_SHA256 = 1 << 10,
    MAC_SHA384 = 1 << 11,
    SINCE_SSL_3 = 1 << 12,
    SINCE_TLS_1_0 = 1 << 13,
    SINCE_TLS_1_2 = 1 << 14,

    ECDHE_ECDSA = BY_ECDHE | WITH_ECDSA,
    ECDHE_RSA = BY_ECDHE | WITH_RSA,
    RSA_ALONE = BY_RSA | WITH_RSA,
    ANY_SUITE = BY_ECDHE | BY_RSA,
};

/* Forward secrecy comes first, then AEAD, then speed. */
static const struct suite suites[SUITE_COUNT] = {
    {0xc02b, "ECDHE-ECDSA-AES128-GCM-SHA256", ECDHE_ECDSA | GCM_128 | SINCE_TLS_1_2},
    {0xc02f, "ECDHE-RSA-AES128-GCM-SHA256", ECDHE_RSA | GCM_128 | SINCE_TLS_1_2},
    {0xc02c, "ECDHE-ECDSA-AES256-GCM-SHA384", ECDHE_ECDSA | GCM_256 | SINCE_TLS_1_2},
    {0xc030, "ECDHE-RSA-AES256-GCM-SHA384", ECDHE_RSA | GCM_256 | SINCE_TLS_1_2},
    {0xcca9, "ECDHE-ECDSA-CHACHA20-POLY1305", ECDHE_ECDSA | CHACHA | SINCE_TLS_1_2},
    {0xcca8, "ECDHE-RSA-CHACHA20-POLY1305", ECDHE_RSA | CHACHA | SINCE_TLS_1_2},
    {0xc023, "ECDHE-ECDSA-AES128-SHA256", ECDHE_ECDSA | CBC_128 | MAC_SHA256 | SINCE_TLS_1_2},
    {0xc027, "ECDHE-RSA-AES128-SHA256", ECDHE_RSA | CBC_128 | MAC_SHA256 | SINCE_TLS_1_2},
    {0xc024, "ECDHE-ECDSA-AES256-SHA384", ECDHE_ECDSA | CBC_256 | MAC_SHA384 | SINCE_TLS_1_2},
    {0xc028, "ECDHE-RSA-AES256-SHA384", ECDHE_RSA | CBC_256 | MAC_SHA384 | SINCE_TLS_1_2},
    {0xc009, "ECDHE-ECDSA-AES128-SHA", ECDHE_ECDSA | CBC_128 | MAC_SHA1 | SINCE_TLS_1_0},
    {0xc013, "ECDHE-RSA-AES128-SHA", ECDHE_RSA | CBC_128 | MAC_SHA1 | SINCE_TLS_1_0},
    {0xc00a, "ECDHE-ECDSA-AES256-SHA", ECDHE_ECDSA | CBC_256 | MAC_SHA1 | SINCE_TLS_1_0},
    {0xc014, "ECDHE-RSA-AES256-SHA", ECDHE_RSA | CBC_256 | MAC_SHA1 | SINCE_TLS_1_0},
    {0x009c, "AES128-GCM-SHA256", RSA_ALONE | GCM_128 | SINCE_TLS_1_2},
    {0x009d, "AES256-GCM-SHA384", RSA_ALONE | GCM_256 | SINCE_TLS_1_2},
    {0x003c, "AES128-SHA256", RSA_ALONE | CBC_128 | MAC_SHA256 | SINCE_TLS_1_2},
    {0x003d, "AES256-SHA256", RSA_ALONE | CBC_256 | MAC_SHA256 | SINCE_TLS_1_2},
    {0x002f, "AES128-SHA", RSA_ALONE | CBC_128 | MAC_SHA1 | SINCE_SSL_3},
    {0x0035, "AES256-SHA", RSA_ALONE | CBC_256 | MAC_SHA1 | SINCE_SSL_3},
};

/* Each word describes the suites that have any of its traits. */
static const struct {
    const char *words;
    unsigned traits;
} aliases[] = {
    {"ALL DEFAULT HIGH", ANY_SUITE},
    {"ECDH ECDHE EECDH kECDHE kEECDH", BY_ECDHE},
    {"RSA kRSA", BY_RSA},
    {"ECDSA aECDSA", WITH_ECDSA},
    {"aRSA", WITH_RSA},
    {"AES FIPS", GCM_128 | GCM_256 | CBC_128 | CBC_256},
    {"AES128", GCM_128 | CBC_128},
    {"AES256", GCM_256 | CBC_256},
    {"AESGCM", GCM_128 | GCM_256},
    {"CBC", CBC_128 | CBC_256},
    {"CHACHA20", CHACHA},
    {"SHA SHA1", MAC_SHA1},
    {"SHA256", MAC_SHA256},
    {"SHA384", MAC_SHA384},
    {"SSLv3", SINCE_SSL_3},
    {"TLSv1 TLSv1.0", SINCE_TLS_1_0},
    {"TLSv1.2", SINCE_TLS_1_2},
};

/* The bits of security of each of OpenSSL's security levels. */
static const unsigned levels[] = {0, 80, USUAL_STRENGTH, 128, 192, 256};

struct selection {
    struct cipher_list *list;
    bool banned[SUITE_COUNT];
    bool has_patterns;
};

static bool describes(struct text word, const struct suite *suite) {
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        for (struct text rest = text_of(aliases[i].words); rest.length > 0;)
            if (text_equal(text_split(&rest, ' '), word))
                return suite->traits & aliases[i].traits;
    return text_equal(word, text_of(suite->name));
}

/* A pattern is words joined by '+', all of which must describe the suite. */
static bool matches(const struct suite *suite, struct text pattern) {
    do {
        if (!describes(text_split(&pattern, '+'), suite))
            return false;
    } while (pattern.length > 0);
    return true;
}

static bool is_chosen(const struct cipher_list *list, const struct suite *suite) {
    for (size_t i = 0; i < list->count; i++)
        if (list->suites[i] == suite)
            return true;
    return false;
}

static void add_matching(struct selection *selection, struct text pattern, unsigned traits) {
    struct cipher_list *list = selection->list;
    for (size_t i = 0; i < SUITE_COUNT; i++) {
        const struct suite *suite = &suites[i];
        if ((suite->traits & traits) && !selection->banned[i] && matches(suite, pattern) &&
            !is_chosen(list, suite))
            list->suites[list->count++] = suite;
    }
}

/* Without the CPU's help, AES is slower than ChaCha20 and hard to keep constant in time. */
static void add_default(struct selection *selection) {
    add_matching(selection, provider_has_fast_aes() ? TEXT("ECDHE+AESGCM") : TEXT("CHACHA20"),
                 ANY_SUITE);
    add_matching(selection, TEXT("ECDHE"), GCM_128 | GCM_256 | CHACHA);
}

static void keep(struct cipher_list *to, const struct cipher_list *from, struct text pattern,
                 bool matching) {
    for (size_t i = 0; i < from->count; i++)
        if (matches(from->suites[i], pattern) == matching)
            to->suites[to->count++] = from->suites[i];
}

static void take_out(struct cipher_list *list, struct text pattern, bool puts_back_at_end) {
    struct cipher_list before = *list;
    list->count = 0;
    keep(list, &before, pattern, false);
    if (puts_back_at_end)
        keep(list, &before, pattern, true);
}

/* A bare pattern adds suites; '-' removes them; '!' also bars them; '+' moves them to the end. */
static void apply_rule(struct selection *selection, struct text rule) {
    char action = rule.data[0];
    selection->has_patterns = true;
    /* On Fedora and its kin this stands for the system's choice, as the default is ours. */
    if (text_equal(rule, TEXT("PROFILE=SYSTEM"))) {
        add_default(selection);
    } else if (action != '!' && action != '-' && action != '+') {
        add_matching(selection, rule, provider_has_fast_aes() ? 0 : CHACHA);
        add_matching(selection, rule, ANY_SUITE);
    } else {
        struct text pattern = text_skip(rule, 1);
        take_out(selection->list, pattern, action == '+');
        for (size_t i = 0; action == '!' && i < SUITE_COUNT; i++)
            selection->banned[i] |= matches(&suites[i], pattern);
    }
}

static bool apply_command(struct cipher_list *list, struct text command, struct problem *problem) {
    struct text prefix = TEXT("SECLEVEL=");
    uint64_t level;
    if (text_equal(command, TEXT("STRENGTH")))
        take_out(list, TEXT("AES128"), true);
    else if (text_starts_with(command, prefix) &&
             text_to_number(text_skip(command, prefix.length), &level) && level < COUNT_OF(levels))
        list->strength = levels[level];
    else
        return problem_set(problem,
                           "unknown command \"@%.*s\" in the ciphers; there are @STRENGTH, and "
                           "@SECLEVEL= with 0 to 5",
                           TEXT_ARGUMENTS(command));
    return true;
}

static void apply_level(struct cipher_list *list) {
    if (list->strength >= levels[3])
        take_out(list, TEXT("kRSA"), false);
    if (list->strength >= levels[4]) {
        take_out(list, TEXT("SHA1"), false);
        take_out(list, TEXT("AES128"), false);
    }
}

bool ciphers_select(struct cipher_list *list, const char *rules, struct problem *problem) {
    *list = (struct cipher_list){.strength = USUAL_STRENGTH};
    struct selection selection = {.list = list};
    while (rules && *rules) {
        bool is_command = *rules == '@';
        struct text word = {rules + is_command, strcspn(rules + is_command, ":,; @")};
        if (is_command && !apply_command(list, word, problem))
            return false;
        if (!is_command && word.length)
            apply_rule(&selection, word);
        rules += MAX(word.length + is_command, 1);
    }
    if (!selection.has_patterns)
        add_default(&selection);
    apply_level(list);
    return true;
}

bool suite_needs_rsa(const struct suite *suite) {
    return suite->traits & WITH_RSA;
}

#define TLS13_AES "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384"
#define TLS13_CHACHA "TLS_CHACHA20_POLY1305_SHA256"

static const struct suite modern_suites[MODERN_SUITE_COUNT] = {
    {0x1301, "TLS_AES_128_GCM_SHA256", GCM_128},
    {0x1302, "TLS_AES_256_GCM_SHA384", GCM_256},
    {0x1303, TLS13_CHACHA, CHACHA},
};

bool ciphers_select_modern(struct cipher_list *list, const char *names, struct problem *problem) {
    bool is_taken[MODERN_SUITE_COUNT] = {0};
    for (struct text rest = text_of(names); rest.length;) {
        struct text name = text_trim(text_split(&rest, ':'));
        for (size_t i = 0; i < MODERN_SUITE_COUNT; i++) {
            if (is_taken[i] || !text_equal(name, text_of(modern_suites[i].name)))
                continue;
            is_taken[i] = true;
            list->modern[list->modern_count++] = &modern_suites[i];
        }
    }
    return !names || list->modern_count ||
           problem_set(problem, "\"%s\" has none of " TLS13_AES ":" TLS13_CHACHA, names);
}

const char *suite_name(unsigned code) {
    for (size_t i = 0; i < SUITE_COUNT + MODERN_SUITE_COUNT; i++) {
        const struct suite *suite = i < SUITE_COUNT ? &suites[i] : &modern_suites[i - SUITE_COUNT];
        if (suite->code == code)
            return suite->name;
    }
    return NULL;
}

void ciphers_write(const struct cipher_list *list, unsigned versions, struct buffer *names) {
    for (size_t i = 0; (versions & TLS_VERSION_1_3) && i < list->modern_count; i++)
        buffer_format(names, "%s%s", i ? ":" : "", list->modern[i]->name);
    if ((versions & TLS_VERSION_1_3) && !list->modern_count)
        buffer_append(names, provider_has_fast_aes() ? TEXT(TLS13_AES ":" TLS13_CHACHA)
                                                     : TEXT(TLS13_CHACHA ":" TLS13_AES));
    for (size_t i = 0; (versions & TLS_VERSION_1_2) && i < list->count; i++)
        buffer_format(names, "%s%s", names->length ? ":" : "", list->suites[i]->name);
}
