/* Reading and writing a cookie's flags. */
#include "http/cookie_flags.h"

static bool read_word(struct text word, struct cookie_flags *flags) {
    static const struct {
        const char *word;
        enum cookie_flag flag;
        const char *attribute;
    } words[] = {
        {"secure", COOKIE_SECURE, "; Secure"},
        {"nosecure", COOKIE_SECURE, ""},
        {"httponly", COOKIE_HTTP_ONLY, "; HttpOnly"},
        {"nohttponly", COOKIE_HTTP_ONLY, ""},
        {"samesite=strict", COOKIE_SAME_SITE, "; SameSite=Strict"},
        {"samesite=lax", COOKIE_SAME_SITE, "; SameSite=Lax"},
        {"samesite=none", COOKIE_SAME_SITE, "; SameSite=None"},
        {"nosamesite", COOKIE_SAME_SITE, ""},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_equal_caseless(word, text_of(words[i].word))) {
            flags->attributes[words[i].flag] = words[i].attribute;
            return true;
        }
    }
    return word.length == 0;
}

bool cookie_flags_parse(struct text words, struct cookie_flags *flags) {
    *flags = (struct cookie_flags){0};
    bool all_known = true;
    while (words.length)
        all_known = read_word(text_split(&words, ' '), flags) && all_known;
    return all_known;
}

bool cookie_flags_replace(const struct cookie_flags *flags, struct text attribute_name) {
    static const char *const names[COOKIE_FLAG_COUNT] = {"Secure", "HttpOnly", "SameSite"};
    for (size_t i = 0; i < COOKIE_FLAG_COUNT; i++)
        if (flags->attributes[i] && text_equal_caseless(attribute_name, text_of(names[i])))
            return true;
    return false;
}

void cookie_flags_write(const struct cookie_flags *flags, struct buffer *out) {
    for (size_t i = 0; i < COOKIE_FLAG_COUNT; i++)
        buffer_append(out, text_of(flags->attributes[i]));
}
