/* Basic authentication (RFC 7617): reading credentials, and asking for them. */
#include "guards/guarding.h"

#include "base/base64.h"
#include "exchange/variables.h"

/* Far more than a name and the 72 bytes that bcrypt reads. */
enum {
    LONGEST_CREDENTIALS = 1024
};

static int challenge(struct guarding *guarding) {
    struct exchange *exchange = guarding->exchange;
    struct text realm = template_expand(exchange, exchange->scope->guards->realm, CONTEXT_HEADER);
    if (!realm.data || !field_value_is_valid(realm))
        return 500;
    struct composition value;
    composition_begin(&value, exchange, realm.length);
    buffer_append(&value.text, TEXT("Basic realm=\""));
    for (size_t i = 0; i < realm.length; i++) {
        if (realm.data[i] == '"' || realm.data[i] == '\\')
            buffer_append_byte(&value.text, '\\');
        buffer_append_byte(&value.text, realm.data[i]);
    }
    buffer_append_byte(&value.text, '"');
    struct field field = {TEXT("WWW-Authenticate"), composition_end(&value),
                          FIELD_WWW_AUTHENTICATE};
    return guarding_refuse(guarding, 401, field);
}

/* With two headers, an upstream might believe the one that wasn't checked. */
static bool read_credentials(const struct fields *fields, struct buffer *credentials) {
    struct text scheme = TEXT("Basic ");
    struct text value = fields_get(fields, FIELD_AUTHORIZATION);
    return fields_count(fields, FIELD_AUTHORIZATION) == 1 &&
           text_starts_with_caseless(value, scheme) &&
           base64_decode(text_trim(text_skip(value, scheme.length)), credentials) &&
           text_contains(buffer_text(credentials), ':') &&
           !text_contains(buffer_text(credentials), '\0');
}

/* An unknown name costs what some entry does, and always the same one's, so time tells nothing. */
static int verify(struct guarding *guarding, const struct users *users, struct text password) {
    struct text name = text_split(&password, ':');
    uint64_t hash = table_hash(name, guarding_store(guarding)->secrets.seed);
    const struct user *stand_in = users->all.items[hash % users->all.count];
    guarding->claimed = table_find(&users->by_name, name);
    return passwords_verify(guarding, guarding->claimed ? guarding->claimed : stand_in, name,
                            password);
}

static int judge(struct guarding *guarding, const struct users *users) {
    int verdict = guarding->check ? VERDICT_WAIT : guarding->visit.password_verdict;
    if (verdict != VERDICT_NONE)
        return verdict;
    char storage[LONGEST_CREDENTIALS];
    struct buffer credentials = buffer_over(storage, sizeof storage);
    bool given =
        users->all.count && read_credentials(&guarding->exchange->request.fields, &credentials);
    verdict = given ? verify(guarding, users, buffer_text(&credentials)) : 401;
    memory_wipe(storage, credentials.length);
    return verdict;
}

int guard_basic_auth(struct guarding *guarding) {
    struct exchange *exchange = guarding->exchange;
    const struct guards *guards = exchange->scope->guards;
    if (!guards->realm)
        return VERDICT_NONE;
    if (guarding->proven_to == guards->users)
        return VERDICT_APPROVED;
    int verdict = judge(guarding, guards->users);
    if (verdict != VERDICT_APPROVED)
        return verdict == 401 ? challenge(guarding) : verdict;
    guarding->proven_to = guards->users;
    exchange->user = guarding->claimed->name;
    return VERDICT_APPROVED;
}
