/* Basic authentication (RFC 7617): reading credentials, and asking for them. */
#include "modules/auth_basic/auth_basic.h"

#include "exchange/variables.h"
#include "http/base64.h"
#include "modules/auth_basic/password_hash.h"
#include "pipeline/guards.h"

static const struct auth_settings *settings_of(const struct exchange *exchange) {
    return exchange_module_settings(exchange, MODULE_AUTH_BASIC);
}

static int challenge(struct login *login) {
    struct exchange *exchange = login->exchange;
    struct text realm = template_expand(exchange, settings_of(exchange)->realm, CONTEXT_HEADER);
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
    return guard_refuse(exchange, 401, field);
}

/* Two headers are refused, since an upstream might believe the header that wasn't checked. */
static bool read_credentials(const struct fields *fields, struct buffer *decoded) {
    struct text scheme = TEXT("Basic ");
    struct text value = fields_get(fields, FIELD_AUTHORIZATION);
    return fields_count(fields, FIELD_AUTHORIZATION) == 1 &&
           text_starts_with_caseless(value, scheme) &&
           base64_decode(text_trim(text_skip(value, scheme.length)), decoded) &&
           text_contains(buffer_text(decoded), ':') && !text_contains(buffer_text(decoded), '\0');
}

static int verify(struct login *login, struct user_file *file, struct text decoded) {
    struct exchange *exchange = login->exchange;
    char storage[LONGEST_PASSWORD_HASH];
    struct credentials credentials = {.name = text_split(&decoded, ':'),
                                      .hash = buffer_over(storage, sizeof storage)};
    credentials.password = decoded;
    int verdict = user_file_look_up(login, file, &credentials);
    if (verdict == GUARD_NO_OBJECTION)
        verdict = passwords_verify(login, &credentials);
    memory_wipe(storage, credentials.hash.length);
    if (verdict != GUARD_APPROVES)
        return verdict;
    exchange->user = arena_copy(&exchange->arena, credentials.name);
    return exchange->user.data ? GUARD_APPROVES : 503;
}

/* An approval from a check that had to wait is confirmed against the current user file. */
static int judge(struct login *login, struct user_file *file) {
    int verdict = login->check ? GUARD_WAITS : login->verdict;
    if (verdict != GUARD_NO_OBJECTION && verdict != GUARD_APPROVES)
        return verdict;
    char storage[LONGEST_CREDENTIALS];
    struct buffer decoded = buffer_over(storage, sizeof storage);
    bool given = read_credentials(&login->exchange->request.fields, &decoded);
    verdict = given ? verify(login, file, buffer_text(&decoded)) : 401;
    memory_wipe(storage, decoded.length);
    return verdict;
}

static int refuse_for_now(struct login *login, int status) {
    counter_add(&exchange_loop(login->exchange)->counters,
                status == 429 ? COUNTER_REFUSED_PASSWORD_RATE : COUNTER_REFUSED_PASSWORD_QUEUE, 1);
    return guard_refuse_for_now(login->exchange, status, SECOND);
}

static bool is_password_call(const struct schema *schema) {
    return schema == &basic_auth_schema || schema == &users_schema;
}

static bool is_alternative_call(const struct schema *schema) {
    return schema->guard_role == SETS_PASSWORD_ALTERNATIVE;
}

/* A condition, or the scope for other methods, counts its location's calls as its own. */
static bool has_own(const struct edge_scope *source, bool (*is_wanted)(const struct schema *)) {
    for (const struct call *call = source->first_call; call; call = call->next)
        if (is_wanted(call->schema))
            return true;
    return (source->kind & (SCOPE_BRANCH | SCOPE_OTHER_METHODS)) &&
           has_own(source->parent, is_wanted);
}

/*
 * An inherited password doesn't cover a redirect, which is often the one from plain HTTP to HTTPS:
 * asking first would have the browser send the password in the clear.
 */
static bool asks_for_password(const struct exchange *exchange) {
    return !guard_precedes_redirect(exchange) || has_own(exchange->scope->source, is_password_call);
}

static void release_login(void *login) {
    user_file_release(login);
    passwords_release(login);
    user_file_drop(((struct login *)login)->named_file);
}

/* A name is expanded once for each check, however often that check has to wait. */
static int choose_named_file(struct login *login, const struct template *name) {
    struct user_file *file;
    if (login->is_waiting)
        return 0;
    int status = user_file_find_named(login->exchange, name, &file);
    if (status)
        return status;
    if (login->proven_to == login->named_file && file != login->named_file)
        login->proven_to = NULL;
    user_file_drop(login->named_file);
    login->named_file = file;
    return 0;
}

static int check(struct exchange *exchange) {
    struct user_file *users = settings_of(exchange)->users;
    struct login *login = exchange_state(exchange, MODULE_AUTH_BASIC);
    const struct template *name = settings_of(exchange)->users_name;
    if (login && !name && login->proven_to == users)
        return GUARD_APPROVES;
    /*
     * With satisfy_any, inherited IP rules would shut out those who rely on the password, so the
     * redirect is open to all. A location that has such a guard of its own leaves it to decide.
     */
    if (!asks_for_password(exchange))
        return has_own(exchange->scope->source, is_alternative_call) ? GUARD_NO_OBJECTION
                                                                     : GUARD_APPROVES;
    if (!login)
        login = exchange_new_state(exchange, MODULE_AUTH_BASIC, sizeof *login, release_login);
    if (!login)
        return 503;
    login->exchange = exchange;
    int verdict = name ? choose_named_file(login, name) : 0;
    if (verdict)
        return verdict;
    users = name ? login->named_file : users;
    verdict = login->proven_to == users ? GUARD_APPROVES : judge(login, users);
    login->is_waiting = verdict == GUARD_WAITS;
    if (verdict != GUARD_WAITS)
        login->verdict = GUARD_NO_OBJECTION;
    if (verdict == GUARD_APPROVES)
        login->proven_to = users;
    if (verdict == 429 || verdict == 503)
        return refuse_for_now(login, verdict);
    return verdict == 401 ? challenge(login) : verdict;
}

static void explain(struct exchange *exchange) {
    if (asks_for_password(exchange))
        guard_explain(exchange, &basic_auth_schema, "Basic auth");
}

const struct guard password_guard = {check, explain, .is_alternative = true};
