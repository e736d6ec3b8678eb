/* Reading a visitor's ID from the cookie, making a new one, and sending it. */
#include "modules/userid/userid.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "http/base64.h"

enum {
    ID_BYTES = 16,
    ID_DIGITS = 22, /* In base64. The mark takes the place of the first "=" after them. */
    WORD_BYTES = 4,
    /* The end of 2037, which is as late as browsers with 32-bit clocks can count. */
    LATEST_EXPIRY = 2145916555
};

struct userid_settings {
    const edge_user_id_options *options;
};

/* The module's state for a snapshot. */
struct reset_variable {
    const struct slot *slot; /* NULL unless the configuration gives $uid_reset a value. */
};

/* The module's state for a request. */
struct visitor {
    char received[ID_BYTES];
    char sent[ID_BYTES];
    bool has_received;
    bool is_sent;
};

/* NULL if the scope has no IDs. */
static const edge_user_id_options *options_of(const struct exchange *exchange) {
    const struct userid_settings *settings = exchange_module_settings(exchange, MODULE_USERID);
    return settings->options && settings->options->mode != EDGE_OFF ? settings->options : NULL;
}

static bool read_id(struct text cookie, char id[ID_BYTES]) {
    char storage[ID_BYTES + WORD_BYTES];
    struct buffer bytes = buffer_over(storage, sizeof storage);
    if (!base64_decode(text_head(cookie, ID_DIGITS), &bytes) || bytes.length != ID_BYTES)
        return false;
    memcpy(id, storage, ID_BYTES);
    return true;
}

static uint64_t service_of(const struct exchange *exchange, const edge_user_id_options *options) {
    if (options->service || options->mode == EDGE_USER_ID_SET_V1)
        return (uint64_t)MAX(options->service, 0);
    struct io *io = exchange_loop(exchange)->io;
    struct address local = exchange->session.local;
    if (address_is_wildcard(&local) && exchange->session.socket != IO_NO_DESCRIPTOR)
        local = io->backend->local_address(io, exchange->session.socket);
    const uint8_t *last =
        local.ip + (local.family == ADDRESS_IPV6 ? sizeof local.ip - WORD_BYTES : 0);
    return (uint64_t)last[0] << 24 | (uint64_t)last[1] << 16 | (uint64_t)last[2] << 8 | last[3];
}

/* The service, the time, seven random bytes and the version. Version 1's words are little-endian.
 */
static bool make_id(struct exchange *exchange, const edge_user_id_options *options, char *id) {
    struct io *io = exchange_loop(exchange)->io;
    bool is_old = options->mode == EDGE_USER_ID_SET_V1;
    struct buffer start = buffer_over(id, ID_BYTES);
    buffer_append_integer(&start, WORD_BYTES, service_of(exchange, options));
    buffer_append_integer(&start, WORD_BYTES, io->backend->wall_time(io) / SECOND);
    if (!io->backend->random(io, id + start.length, ID_BYTES - start.length))
        return false;
    id[ID_BYTES - 1] = is_old ? 1 : 2;
    for (char *word = id; is_old && word < id + ID_BYTES; word += WORD_BYTES) {
        SWAP(char, word[0], word[3]);
        SWAP(char, word[1], word[2]);
    }
    return true;
}

static bool is_reset(struct exchange *exchange) {
    const struct reset_variable *reset = exchange->session.lease->snapshot->modules[MODULE_USERID];
    struct value value;
    if (!reset->slot ||
        !variable_value(exchange, &(struct template_part){PART_VARIABLE, .slot = reset->slot},
                        &value))
        return false;
    if (text_equal(value.text, TEXT("log")))
        exchange_log(exchange, EDGE_LOG_INFO, "the visitor's ID is reset");
    return text_is_true(value.text);
}

/* NULL when memory or randomness is out. */
static const struct visitor *visitor_of(struct exchange *exchange,
                                        const edge_user_id_options *options) {
    struct visitor *visitor = exchange_state(exchange, MODULE_USERID);
    if (visitor || !(visitor = exchange_new_state(exchange, MODULE_USERID, sizeof *visitor, NULL)))
        return visitor;
    struct text cookie = request_find_cookie(&exchange->request, text_of(options->name));
    visitor->has_received = read_id(cookie, visitor->received);
    if (options->mode == EDGE_USER_ID_READ)
        return visitor;
    if (!visitor->has_received || is_reset(exchange)) {
        visitor->is_sent = make_id(exchange, options, visitor->sent);
        return visitor->is_sent ? visitor : NULL;
    }
    const char ending[] = {options->mark[0], '='};
    memcpy(visitor->sent, visitor->received, ID_BYTES);
    visitor->is_sent = options->mark[0] && !text_starts_with(text_skip(cookie, ID_DIGITS),
                                                             text_of_bytes(ending, sizeof ending));
    return visitor;
}

/* Cookies have a form of their own: "Thu, 31-Dec-37 23:55:55 GMT". */
static void write_expiry(int64_t seconds, struct buffer *out) {
    struct civil_time time = civil_time_of(seconds);
    buffer_format(out, "; expires=%.3s, %02d-%.*s-%02d %02d:%02d:%02d GMT",
                  &"SunMonTueWedThuFriSat"[(size_t)3 * time.weekday], time.day,
                  TEXT_ARGUMENTS(month_name(time.month)),
                  time.year > 2037 ? time.year : time.year % 100, time.hour, time.minute,
                  time.second);
}

static void write_cookie(struct exchange *exchange, const edge_user_id_options *options,
                         const char *id, struct buffer *out) {
    int64_t now = (int64_t)(loop_wall_time(exchange_loop(exchange)) / SECOND);
    buffer_format(out, "%s=", options->name);
    base64_encode(text_of_bytes(id, ID_BYTES), out);
    if (options->mark[0] && !out->failed)
        out->data[out->length - 2] = options->mark[0];
    if (options->lifetime_ms != EDGE_OFF)
        write_expiry(options->lifetime_ms > 0 ? now + options->lifetime_ms / 1000 : LATEST_EXPIRY,
                     out);
    if (options->domain[0])
        buffer_format(out, "; domain=%s", options->domain);
    buffer_format(out, "; path=%s%s%s", options->path, options->flags[0] ? "; " : "",
                  options->flags);
}

static enum step send_cookie(struct exchange *exchange, const void *data) {
    const edge_user_id_options *options = data;
    const struct visitor *visitor = visitor_of(exchange, options);
    if (!visitor || !visitor->is_sent)
        return visitor ? STEP_NEXT : respond_error(exchange, 500);
    struct composition cookie;
    composition_begin(&cookie, exchange, 0);
    write_cookie(exchange, options, visitor->sent, &cookie.text);
    struct text value = composition_end(&cookie);
    bool is_added = value.data && respond_field(exchange, FIELD_OTHER, TEXT("Set-Cookie"), value) &&
                    (!options->p3p[0] ||
                     respond_field(exchange, FIELD_OTHER, TEXT("P3P"), text_of(options->p3p)));
    return is_added ? STEP_NEXT : respond_error(exchange, 500);
}

/* nginx prints the four words as a little-endian machine reads them, and logs are full of those. */
static struct text describe(struct exchange *exchange, bool is_sent) {
    const edge_user_id_options *options = options_of(exchange);
    const struct visitor *visitor = options ? visitor_of(exchange, options) : NULL;
    if (!visitor || !(is_sent ? visitor->is_sent : visitor->has_received))
        return TEXT("");
    const char *id = is_sent ? visitor->sent : visitor->received;
    struct composition text;
    composition_begin(&text, exchange, 0);
    buffer_format(&text.text, "%s=", options->name);
    for (size_t i = 0; i < ID_BYTES; i++)
        buffer_format(&text.text, "%02X", (unsigned char)id[i ^ (WORD_BYTES - 1)]);
    return composition_end(&text);
}

static struct text uid_got(struct exchange *exchange, struct text member) {
    (void)member;
    return describe(exchange, false);
}

static struct text uid_set(struct exchange *exchange, struct text member) {
    (void)member;
    return describe(exchange, true);
}

static enum step explain(struct exchange *exchange, const void *data) {
    EXPLAIN(exchange, EDGE_STEP_FILTER, origin_of_call(exchange->scope->source, &user_id_schema),
            "a new visitor gets the cookie \"%s\"", ((const edge_user_id_options *)data)->name);
    return STEP_NEXT;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    const struct userid_settings *settings = scope->module_settings[MODULE_USERID];
    if (scope_has_call(scope->source, &user_id_schema)) {
        struct userid_settings *own = compile_own_settings(compiler, scope, MODULE_USERID);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &user_id_schema, own->options);
        settings = own;
    }
    const edge_user_id_options *options = settings->options;
    if (!options || options->mode == EDGE_OFF || options->mode == EDGE_USER_ID_READ)
        return;
    compile_add_action(compiler, scope, ON_ADMISSION, (struct action){NULL, explain, options});
    compile_add_action(compiler, scope, FILTERS, (struct action){send_cookie, .data = options});
}

static void finish(struct compiler *compiler) {
    struct reset_variable *reset = compiler->snapshot->modules[MODULE_USERID];
    reset->slot = snapshot_find_slot(compiler->snapshot, false, TEXT("uid_reset"));
}

static const struct variable variables[] = {
    {"uid_got", uid_got, .flags = VARIABLE_IS_NOT_RESERVED},
    {"uid_reset", variable_is_empty, .flags = VARIABLE_IS_NOT_RESERVED},
    {"uid_set", uid_set, .flags = VARIABLE_IS_NOT_RESERVED},
    {0},
};

const struct module userid_module = {.variables = variables,
                                     .settings_size = sizeof(struct userid_settings),
                                     .snapshot_size = sizeof(struct reset_variable),
                                     .compile = compile,
                                     .finish = finish};
