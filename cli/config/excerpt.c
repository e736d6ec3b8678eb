/* Finding a position's bytes in its source, and printing them. */
#include "config/diagnostics.h"

/* Characters shown on each side of the caret, since a generated config may be one long line. */
enum {
    REACH = 100
};

static bool starts_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}

char *make_printable(char *text) {
    for (char *byte = text; *byte; byte++)
        if (((unsigned char)*byte < ' ' && *byte != '\t') || *byte == '\x7F')
            *byte = '?';
    return text;
}

static const char *find_line(const char *text, struct position position) {
    const char *line = text;
    for (uint32_t number = 1; number < position.line; number++) {
        const char *end = strchr(line, '\n');
        if (!end)
            break;
        line = end + 1;
    }
    return line;
}

static const char *skip_characters(const char *text, size_t count) {
    for (; *text && *text != '\n'; text++)
        if (starts_character(*text) && count-- == 0)
            break;
    return text;
}

const char *excerpt_at(struct pool *pool, const char *text, struct position position) {
    const char *line = find_line(text, position);
    size_t before = position.column - 1;
    const char *start = before > REACH ? skip_characters(line, before - REACH) : line;
    const char *caret = skip_characters(line, before);
    const char *end = skip_characters(caret, REACH);
    char *indent = pool_allocate(pool, (size_t)(caret - start) + 1);
    size_t width = 0;
    for (const char *byte = start; byte < caret; byte++)
        if (starts_character(*byte))
            indent[width++] = *byte == '\t' ? '\t' : ' ';
    return pool_format(pool, "%s%s%s\n%s%s^\n", start == line ? "" : "...",
                       make_printable(pool_copy(pool, start, (size_t)(end - start))),
                       *end && *end != '\n' ? "..." : "", start == line ? "" : "   ", indent);
}

struct position excerpt_narrow(const char *text, struct position position, const char *message) {
    const char *subject = strpbrk(message, "$\"");
    if (!subject)
        return position;
    bool quoted = *subject == '"';
    subject += quoted;
    size_t length = strcspn(subject, quoted ? "\"" : " ;,");
    struct position found = position;
    text = skip_characters(find_line(text, position), position.column - 1);
    for (; length && *text && *text != ';' && *text != '\n'; text++) {
        if (strncmp(text, subject, length) == 0)
            return found;
        found.column += starts_character(*text);
    }
    return position;
}
