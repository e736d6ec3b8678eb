/* Splitting a user file into entries, and telling the kinds of hash apart. */
#include "http/htpasswd.h"

#include "base/cursor.h"
#include "edge_features.h"
#include "http/base64.h"
#include "http/message.h"

#define HAS_DIGESTS (FEATURE_TLS || FEATURE_LIBMD)
#define ADVICE "; prefer bcrypt, from \"htpasswd -B\""

enum {
    SHA1_BYTES = 20,
    BCRYPT_TAIL_LENGTH = 53,
    DES_LENGTH = 13,
    LEAST_COST = 4,
    /* At these two limits one check takes several seconds, and nothing can interrupt it. */
    MOST_COST = 17,
    MOST_ROUNDS = 10000000
};

struct scheme {
    const char *prefix;
    enum hash_kind kind;
    /* Gives what is wrong with the text after the prefix, or NULL. */
    const char *(*check)(const struct scheme *scheme, struct text rest);
    size_t digest_length; /* In characters, after the last "$". */
    const char *advice;   /* NULL for a scheme that is strong. */
};

struct parser {
    struct htpasswd *users;
    const struct htpasswd *earlier;
    size_t line;
    bool line_is_unended;
};

static bool is_in_crypt_alphabet(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '.' || byte == '/';
}

static bool is_digest(struct text text, size_t length) {
    struct cursor cursor = cursor_of(text);
    return text.length == length &&
           cursor_take_while(&cursor, is_in_crypt_alphabet).length == length;
}

static const char *check_bcrypt(const struct scheme *scheme, struct text rest) {
    uint64_t cost;
    struct text digits = text_split(&rest, '$');
    if (digits.length != 2 || !text_to_number(digits, &cost) ||
        !is_digest(rest, scheme->digest_length))
        return "the bcrypt hash is damaged";
    return cost < LEAST_COST || cost > MOST_COST ? "bcrypt's cost must be from 4 to 17" : NULL;
}

static const char *check_salted(const struct scheme *scheme, struct text rest) {
    return is_digest(text_skip(rest, text_find_last(rest, '$') + 1), scheme->digest_length)
               ? NULL
               : "the hash is damaged";
}

static const char *check_sha_crypt(const struct scheme *scheme, struct text rest) {
    struct cursor cursor = cursor_of(rest);
    uint64_t rounds;
    if (cursor_accept_text(&cursor, TEXT("rounds=")) &&
        !(text_to_number(cursor_take_while(&cursor, ascii_is_digit), &rounds) &&
          rounds <= MOST_ROUNDS))
        return "SHA-crypt may have 10,000,000 rounds at most";
    return check_salted(scheme, rest);
}

static const char *check_des(const struct scheme *scheme, struct text rest) {
    return is_digest(rest, scheme->digest_length)
               ? NULL
               : "this is no kind of hash; a password in plain text needs \"{PLAIN}\" before it";
}

static const struct scheme schemes[] = {
    {"$2y$", HASH_CRYPT, check_bcrypt, BCRYPT_TAIL_LENGTH, NULL},
    {"$2b$", HASH_CRYPT, check_bcrypt, BCRYPT_TAIL_LENGTH, NULL},
    {"$2a$", HASH_CRYPT, check_bcrypt, BCRYPT_TAIL_LENGTH, NULL},
    {"$2x$", HASH_CRYPT, check_bcrypt, BCRYPT_TAIL_LENGTH, NULL},
    {"$y$", HASH_CRYPT, check_salted, 43, NULL},
    {"$gy$", HASH_CRYPT, check_salted, 43, NULL},
    {"$7$", HASH_CRYPT, check_salted, 43, NULL},
    {"$6$", HASH_CRYPT, check_sha_crypt, 86, "SHA-crypt is cheap to attack" ADVICE},
    {"$5$", HASH_CRYPT, check_sha_crypt, 43, "SHA-crypt is cheap to attack" ADVICE},
    {"$1$", HASH_CRYPT, check_salted, 22, "md5crypt is weak" ADVICE},
    {"$apr1$", HASH_APR1, check_salted, 22, "apr1 (MD5) is weak" ADVICE},
    {"{SSHA}", HASH_SHA1, NULL, 0, "{SSHA} is weak" ADVICE},
    {"{SHA}", HASH_SHA1, NULL, 0, "{SHA} is unsalted and weak" ADVICE},
    {"{PLAIN}", HASH_PLAIN, NULL, 0, "{PLAIN} shows the password to any reader" ADVICE},
    {"$", HASH_CRYPT, NULL, 0, "this kind of hash is left to the system's crypt()" ADVICE},
    {"_", HASH_CRYPT, check_des, 19, "extended DES is weak" ADVICE},
    {"", HASH_CRYPT, check_des, DES_LENGTH, "DES reads only 8 bytes of a password" ADVICE},
};

static const struct scheme *find_scheme(struct text hash) {
    const struct scheme *scheme = schemes;
    while (!text_starts_with(hash, text_of(scheme->prefix)))
        scheme++;
    return scheme;
}

/* Advice is given once for each file, and may fill only half the room, so it can't hide faults. */
static void add_note(struct parser *parser, const char *message, bool is_fault) {
    struct htpasswd *users = parser->users;
    for (size_t i = 0; !is_fault && i < users->note_count; i++)
        if (strcmp(users->notes[i].message, message) == 0)
            return;
    if (users->note_count < (is_fault ? MOST_HTPASSWD_NOTES : MOST_HTPASSWD_NOTES / 2))
        users->notes[users->note_count++] = (struct htpasswd_note){parser->line, message, is_fault};
}

static bool has_entry(const struct htpasswd *users, const struct htpasswd_entry *entry) {
    const struct htpasswd_entry *own = table_find(&users->by_name, entry->name);
    return own && own->kind == entry->kind && text_equal(own->hash, entry->hash);
}

static const char *check_plain(const struct parser *parser, const struct htpasswd_entry *entry) {
    bool may_be_cut =
        parser->line_is_unended &&
        (!entry->hash.length || (parser->earlier && !has_entry(parser->earlier, entry)));
    return may_be_cut ? "the {PLAIN} password may be cut short; end its line with a line break"
                      : NULL;
}

static const char *decode_sha1(struct text encoded, bool is_salted, struct buffer *bytes) {
    if (base64_decode(encoded, bytes) &&
        (is_salted ? bytes->length >= SHA1_BYTES : bytes->length == SHA1_BYTES))
        return NULL;
    return is_salted ? "the {SSHA} hash is damaged" : "the {SHA} hash is damaged";
}

static const char *check_build(enum hash_kind kind) {
    if (kind == HASH_CRYPT && !FEATURE_BCRYPT)
        return "this hash needs a libedge that is built with -Dbcrypt=enabled";
    if ((kind == HASH_SHA1 || kind == HASH_APR1) && !HAS_DIGESTS)
        return "this hash needs a libedge that is built with -Dtls=enabled or -Dlibmd=enabled";
    return NULL;
}

/* Fills in the entry's kind and hash, and gives what is wrong with them, or NULL. */
static const char *read_hash(const struct parser *parser, const struct scheme *scheme,
                             struct htpasswd_entry *entry, struct buffer *storage) {
    if (entry->hash.length > LONGEST_PASSWORD_HASH || !field_value_is_valid(entry->hash))
        return "the hash is too long, or has a control character";
    entry->kind = scheme->kind;
    size_t skipped = strlen(scheme->prefix);
    /* Blanks are part of a password in plain text, and of nothing else. */
    if (entry->kind == HASH_PLAIN) {
        entry->hash = text_skip(entry->hash, skipped);
        return check_plain(parser, entry);
    }
    entry->hash = text_trim(entry->hash);
    struct text rest = text_skip(entry->hash, skipped);
    const char *fault = scheme->check ? scheme->check(scheme, rest) : NULL;
    if (entry->kind == HASH_SHA1) {
        fault = decode_sha1(rest, text_starts_with(entry->hash, TEXT("{SSHA}")), storage);
        entry->hash = buffer_text(storage);
    }
    return fault ? fault : check_build(entry->kind);
}

static bool keep_entry(struct htpasswd *users, const struct htpasswd_entry *read) {
    struct htpasswd_entry *entry = ARENA_NEW(&users->arena, struct htpasswd_entry);
    if (!entry)
        return false;
    *entry = (struct htpasswd_entry){arena_copy(&users->arena, read->name), TEXT(""), read->kind};
    if (!entry->name.data || !table_put(&users->by_name, entry->name, entry))
        return false;
    if (entry->kind == HASH_NONE)
        return true;
    entry->hash = arena_copy(&users->arena, read->hash);
    return entry->hash.data &&
           arena_wipe_on_release(&users->arena, entry->hash.data, entry->hash.length) &&
           VECTOR_PUSH(&users->arena, &users->usable, entry);
}

/* As in /etc/shadow, a "!" or a "*" before the hash locks the user out. */
static bool add_entry(struct parser *parser, struct htpasswd_entry *entry) {
    if (text_starts_with(entry->hash, TEXT("!")) || text_starts_with(entry->hash, TEXT("*")))
        return keep_entry(parser->users, entry);
    char bytes[LONGEST_PASSWORD_HASH];
    struct buffer storage = buffer_over(bytes, sizeof bytes);
    const struct scheme *scheme = find_scheme(entry->hash);
    const char *fault = read_hash(parser, scheme, entry, &storage);
    if (fault)
        entry->kind = HASH_NONE;
    if (fault || scheme->advice)
        add_note(parser, fault ? fault : scheme->advice, fault != NULL);
    if (entry->kind == HASH_PLAIN && text_trim(entry->hash).length != entry->hash.length)
        add_note(parser, "the blanks around this {PLAIN} password are part of it", false);
    return keep_entry(parser->users, entry);
}

/* False when memory is out. */
static bool read_line(struct parser *parser, struct text line) {
    struct cursor cursor = cursor_of(line);
    cursor_take_while(&cursor, ascii_is_blank);
    line = cursor.rest;
    if (!line.length || line.data[0] == '#')
        return true;
    bool has_colon = text_contains(line, ':');
    struct htpasswd_entry entry = {.name = text_split(&line, ':')};
    /* The colon before a comment ends the hash as surely as a line break does. */
    parser->line_is_unended &= !text_contains(line, ':');
    entry.hash = text_split(&line, ':');
    if (has_colon && entry.name.length && field_value_is_valid(entry.name))
        return table_find(&parser->users->by_name, entry.name) || add_entry(parser, &entry);
    add_note(parser, "an entry is a name, a colon and a hash, in UTF-8", true);
    return true;
}

/* A line ends in LF, CRLF or CR. */
static struct text take_line(struct text *rest, bool *is_unended) {
    size_t length = 0;
    while (length < rest->length && rest->data[length] != '\n' && rest->data[length] != '\r')
        length++;
    struct text line = text_head(*rest, length);
    *is_unended = length == rest->length;
    *rest = text_skip(*rest, length);
    *rest = text_skip(*rest, text_starts_with(*rest, TEXT("\r\n")) ? 2 : 1);
    return line;
}

static bool read_lines(struct parser *parser, struct text rest) {
    struct text mark = TEXT("\xef\xbb\xbf");
    if (text_starts_with(rest, TEXT("\xff\xfe")) || text_starts_with(rest, TEXT("\xfe\xff"))) {
        add_note(parser, "the file is in UTF-16; save it as UTF-8", true);
        return true;
    }
    rest = text_skip(rest, text_starts_with(rest, mark) ? mark.length : 0);
    for (; rest.length; parser->line++)
        if (!read_line(parser, take_line(&rest, &parser->line_is_unended)))
            return false;
    return true;
}

struct htpasswd *htpasswd_parse(const struct memory *memory, struct text file,
                                const struct htpasswd *earlier) {
    struct htpasswd *users = memory_zalloc(memory, sizeof *users);
    if (!users)
        return NULL;
    arena_init(&users->arena, memory, SIZE_MAX);
    table_init(&users->by_name, memory, 0);
    if (read_lines(&(struct parser){.users = users, .earlier = earlier, .line = 1}, file))
        return users;
    htpasswd_free(users);
    return NULL;
}

void htpasswd_free(struct htpasswd *users) {
    if (!users)
        return;
    table_release(&users->by_name);
    arena_release(&users->arena);
    memory_free(users->arena.memory, users);
}

bool htpasswd_contains(const struct htpasswd *whole, const struct htpasswd *part) {
    for (size_t i = 0; i < part->usable.count; i++)
        if (!has_entry(whole, part->usable.items[i]))
            return false;
    return true;
}
