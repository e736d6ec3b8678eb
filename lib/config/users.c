/* Reading htpasswd files. No message repeats an entry, which may be a password in plain text. */
#include "config/compiler.h"

#include "base/base64.h"
#include "base/cursor.h"
#include "edge_features.h"
#include "proto/tls/digest.h"

/* About 200,000 users. */
#define LARGEST_USER_FILE (16 * MIB)
enum {
    BCRYPT_TAIL_LENGTH = 53,
    LEAST_COST = 4,
    MOST_COST = 16, /* Several seconds for each check. */
};

#define OPTIONS_TYPE edge_users_options
static const struct option users_options[] = {OPTION(file, STRING), OPTION(reserved, RESERVED)};
const struct schema users_schema = {
    SCHEMA(edge_set_users, SCOPES_HTTP, users_options),
    .defaults = EDGE_USERS(.file = NULL),
};
#undef OPTIONS_TYPE

static bool is_in_bcrypt_alphabet(int byte) {
    return ascii_is_alphanumeric(byte) || byte == '.' || byte == '/';
}

/* These give what is wrong, or NULL. */
static const char *check_bcrypt(struct cursor rest) {
    uint64_t cost;
    if (!FEATURE_BCRYPT)
        return "bcrypt needs a libedge that is built with -Dbcrypt=enabled";
    struct text digits = cursor_take_while(&rest, ascii_is_digit);
    if (digits.length != 2 || !text_to_number(digits, &cost) || !cursor_accept(&rest, '$') ||
        cursor_take_while(&rest, is_in_bcrypt_alphabet).length != BCRYPT_TAIL_LENGTH ||
        !cursor_at_end(&rest))
        return "the bcrypt hash is damaged";
    return cost < LEAST_COST || cost > MOST_COST ? "bcrypt's cost must be from 4 to 16" : NULL;
}

static const char *read_sha1(struct text encoded, struct buffer *hash) {
    if (!FEATURE_TLS && !FEATURE_LIBMD)
        return "{SHA} needs a libedge that is built with -Dtls=enabled or -Dlibmd=enabled";
    return base64_decode(encoded, hash) && hash->length == SHA1_SIZE ? NULL
                                                                     : "the {SHA} hash is damaged";
}

static const char *read_entry(struct text line, struct user *user, struct buffer *storage) {
    user->name = text_split(&line, ':');
    user->hash = text_split(&line, ':');
    if (!user->name.length || !user->hash.length || !field_value_is_valid(user->name))
        return "an entry is a name, a colon and a hash, in UTF-8";
    struct cursor cursor = cursor_of(user->hash);
    user->is_bcrypt = cursor_accept_text(&cursor, TEXT("$2y$")) ||
                      cursor_accept_text(&cursor, TEXT("$2b$")) ||
                      cursor_accept_text(&cursor, TEXT("$2a$"));
    if (user->is_bcrypt)
        return check_bcrypt(cursor);
    if (cursor_accept_text(&cursor, TEXT("$apr1$")))
        return "apr1 (MD5) entries are not supported; make it again with \"htpasswd -B\"";
    if (!cursor_accept_text(&cursor, TEXT("{SHA}")))
        return "crypt and plain-text entries are not supported; make it again with \"htpasswd -B\"";
    const char *fault = read_sha1(cursor.rest, storage);
    user->hash = buffer_text(storage);
    return fault;
}

/* The first entry for a name is the one that counts. */
static bool keep_user(struct compiler *compiler, struct users *users, const struct user *read) {
    if (table_find(&users->by_name, read->name))
        return true;
    struct user *user = COMPILE_NEW(compiler, struct user);
    if (!user)
        return false;
    *user = (struct user){compile_keep(compiler, read->name), compile_keep(compiler, read->hash),
                          read->is_bcrypt};
    return user->name.data && user->hash.data &&
           compile_put(compiler, &users->by_name, user->name, user) &&
           COMPILE_PUSH(compiler, &users->all, user);
}

/* A line ends in LF, CRLF or CR. */
static struct text take_line(struct text *rest) {
    size_t length = 0;
    while (length < rest->length && rest->data[length] != '\n' && rest->data[length] != '\r')
        length++;
    struct text line = text_head(*rest, length);
    *rest = text_skip(*rest, length);
    *rest = text_skip(*rest, text_starts_with(*rest, TEXT("\r\n")) ? 2 : 1);
    return line;
}

static void read_users(struct compiler *compiler, struct text rest, const char *path,
                       const edge_origin *origin, struct users *users) {
    struct text mark = TEXT("\xef\xbb\xbf");
    rest = text_skip(rest, text_starts_with(rest, mark) ? mark.length : 0);
    bool warned = false;
    for (size_t number = 1; rest.length; number++) {
        struct text line = text_trim(take_line(&rest));
        if (!line.length || line.data[0] == '#')
            continue;
        char bytes[SHA1_SIZE];
        struct buffer storage = buffer_over(bytes, sizeof bytes);
        struct user user = {0};
        const char *fault = read_entry(line, &user, &storage);
        if (fault)
            compile_error(compiler, origin, "\"%s\", line %zu: %s", path, number, fault);
        if (fault || !keep_user(compiler, users, &user))
            return;
        if (!user.is_bcrypt && !warned)
            compile_warning(compiler, origin,
                            "\"%s\", line %zu: {SHA} is unsalted and weak; prefer \"htpasswd -B\"",
                            path, number);
        warned = warned || !user.is_bcrypt;
    }
    if (!users->all.count)
        compile_warning(compiler, origin, "\"%s\" has no users, so no password will do", path);
}

const struct users *compile_users(struct compiler *compiler, const char *path,
                                  const edge_origin *origin) {
    struct users *users = table_find(&compiler->user_files, text_of(path));
    if (users)
        return users;
    users = COMPILE_NEW(compiler, struct users);
    if (!users || !compile_table(compiler, &users->by_name) ||
        !compile_put(compiler, &compiler->user_files, text_of(path), users))
        return NULL;
    struct buffer contents;
    if (compile_read_file(compiler, path, LARGEST_USER_FILE, origin, &contents))
        read_users(compiler, buffer_text(&contents), path, origin, users);
    compile_forget_file(&contents);
    return users;
}
