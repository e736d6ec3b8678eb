/* Checking a link's hash and its expiry. */
#include "modules/secure_link/secure_link.h"

#include "exchange/variables.h"
#include "http/base64.h"
#include "proto/tls/digest.h"

/* Either the secret or the two templates are in use. */
struct secure_link_settings {
    const struct template *link;
    const struct template *signed_text;
    struct text secret;
};

/*
 * The module's state for a request. A verdict lasts, so that a rewrite doesn't change it, until a
 * location with settings of its own asks.
 */
struct link_check {
    const struct secure_link_settings *settings;
    struct text verdict;
    struct text expires;
};

/* The time taken doesn't tell how much of a guess was right. */
static bool is_same_hash(struct text given, struct text expected) {
    unsigned difference = given.length != expected.length;
    for (size_t i = 0; i < MIN(given.length, expected.length); i++)
        difference |= (unsigned char)(given.data[i] ^ expected.data[i]);
    return !difference;
}

static struct text check_prefixed(struct exchange *exchange, struct text secret) {
    struct text link = text_skip(exchange->request.target, 1);
    text_split(&link, '/');
    char lower[2 * MD5_SIZE];
    struct text given = text_lower_into(text_split(&link, '/'), lower, sizeof lower);
    struct text signed_text = arena_join(&exchange->arena, link, secret);
    char digest[MD5_SIZE];
    if (!signed_text.data || !digest_md5(signed_text, digest))
        return TEXT_NONE;
    char storage[2 * MD5_SIZE];
    struct buffer expected = buffer_over(storage, sizeof storage);
    buffer_append_hex(&expected, text_of_bytes(digest, sizeof digest));
    return link.length && is_same_hash(given, buffer_text(&expected)) ? link : TEXT("");
}

static bool has_passed(const struct exchange *exchange, uint64_t seconds) {
    struct io *io = exchange_loop(exchange)->io;
    return seconds < io->backend->wall_time(io) / SECOND;
}

static struct text check_signed(struct exchange *exchange, struct link_check *check) {
    struct text rest = template_expand(exchange, check->settings->link, CONTEXT_PLAIN);
    if (!rest.data)
        return TEXT_NONE;
    bool can_expire = text_contains(rest, ',');
    struct text hash = text_split(&rest, ',');
    uint64_t expiry = 0;
    if (can_expire && (!text_to_number(rest, &expiry) || !expiry))
        return TEXT("");
    check->expires = can_expire ? rest : TEXT("");
    struct text signed_text =
        template_expand(exchange, check->settings->signed_text, CONTEXT_PLAIN);
    char digest[MD5_SIZE];
    if (!signed_text.data || !digest_md5(signed_text, digest))
        return TEXT_NONE;
    char storage[2 * MD5_SIZE];
    struct buffer given = buffer_over(storage, sizeof storage);
    if (!base64url_decode(text_split(&hash, '='), &given) || hash.length > 1 ||
        !is_same_hash(buffer_text(&given), text_of_bytes(digest, sizeof digest)))
        return TEXT("");
    return can_expire && has_passed(exchange, expiry) ? TEXT("0") : TEXT("1");
}

/* NULL when memory is out. The templates may name these variables, and see the check so far. */
static const struct link_check *check_link(struct exchange *exchange) {
    const struct secure_link_settings *settings =
        exchange_module_settings(exchange, MODULE_SECURE_LINK);
    struct link_check *check = exchange_state(exchange, MODULE_SECURE_LINK);
    bool is_set_up = settings->secret.data || (settings->link && settings->signed_text);
    if (check && (check->settings == settings || !is_set_up))
        return check;
    if (!check)
        check = exchange_new_state(exchange, MODULE_SECURE_LINK, sizeof *check, NULL);
    if (!check)
        return NULL;
    *check = (struct link_check){settings, TEXT(""), TEXT("")};
    if (is_set_up)
        check->verdict = settings->secret.data ? check_prefixed(exchange, settings->secret)
                                               : check_signed(exchange, check);
    return check;
}

static struct text verdict(struct exchange *exchange, struct text member) {
    (void)member;
    const struct link_check *check = check_link(exchange);
    return check ? check->verdict : TEXT_NONE;
}

static struct text expires(struct exchange *exchange, struct text member) {
    (void)member;
    const struct link_check *check = check_link(exchange);
    return check ? check->expires : TEXT_NONE;
}

static void apply_call(struct compiler *compiler, const edge_secure_link_options *options,
                       struct secure_link_settings *own) {
    char digest[MD5_SIZE];
    if (!digest_md5(TEXT(""), digest))
        compile_error(compiler, options->origin, "secure links need a build with TLS or libmd");
    if (options->link)
        own->link = compile_template(compiler, text_of(options->link), options->origin);
    if (options->signed_text)
        own->signed_text =
            compile_template(compiler, text_of(options->signed_text), options->origin);
    if (options->secret)
        own->secret = text_of(options->secret);
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const struct call *first = call_find(scope->source->first_call, &secure_link_schema);
    struct secure_link_settings *settings =
        first ? compile_own_settings(compiler, scope, MODULE_SECURE_LINK) : NULL;
    if (!settings)
        return;
    struct secure_link_settings own = {0};
    FOR_EACH_CALL (call, scope->source, &secure_link_schema)
        apply_call(compiler, call->options, &own);
    if (own.secret.data && (own.link || own.signed_text))
        compile_error(compiler, options_origin(first->options),
                      "a scope checks links either by a secret word or by a signed text, not both");
    if (!own.secret.data) {
        own.link = own.link ? own.link : settings->link;
        own.signed_text = own.signed_text ? own.signed_text : settings->signed_text;
    }
    *settings = own;
}

static const struct variable variables[] = {
    {"secure_link", verdict, .flags = VARIABLE_IS_NOT_RESERVED},
    {"secure_link_expires", expires, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module secure_link_module = {.variables = variables,
                                          .settings_size = sizeof(struct secure_link_settings),
                                          .compile = compile};
