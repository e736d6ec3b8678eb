/* Reading whatever stands for one byte: literals, escapes, and bracketed and POSIX classes. */
#include "regex/reader.h"

struct named_class {
    struct text name;
    char escape;        /* The letter that also names it, after a backslash. */
    struct text ranges; /* Pairs of a first and a last byte. */
};

static const struct named_class named_classes[] = {
    {TEXT_INIT("word"), 'w', TEXT_INIT("09AZ__az")},
    {TEXT_INIT("digit"), 'd', TEXT_INIT("09")},
    {TEXT_INIT("space"), 's', TEXT_INIT("\t\r  ")},
    {TEXT_INIT("alnum"), 0, TEXT_INIT("09AZaz")},
    {TEXT_INIT("alpha"), 0, TEXT_INIT("AZaz")},
    {TEXT_INIT("ascii"), 0, TEXT_INIT("\0\x7f")},
    {TEXT_INIT("blank"), 0, TEXT_INIT("\t\t  ")},
    {TEXT_INIT("cntrl"), 0, TEXT_INIT("\0\x1f\x7f\x7f")},
    {TEXT_INIT("graph"), 0, TEXT_INIT("!~")},
    {TEXT_INIT("lower"), 0, TEXT_INIT("az")},
    {TEXT_INIT("print"), 0, TEXT_INIT(" ~")},
    {TEXT_INIT("punct"), 0, TEXT_INIT("!/:@[`{~")},
    {TEXT_INIT("upper"), 0, TEXT_INIT("AZ")},
    {TEXT_INIT("xdigit"), 0, TEXT_INIT("09AFaf")},
};

/* One member of a class. Only a literal can be an end of a range. */
struct member {
    struct byte_set set;
    int literal;
};

static void add_range(struct byte_set *set, int first, int last) {
    for (int byte = first; byte <= last; byte++)
        bits_add(set->bits, (size_t)byte);
}

static struct byte_set set_of_ranges(struct text ranges) {
    struct byte_set set = {0};
    struct cursor cursor = cursor_of(ranges);
    while (!cursor_at_end(&cursor)) {
        int first = cursor_next(&cursor);
        add_range(&set, first, cursor_next(&cursor));
    }
    return set;
}

struct byte_set byte_set_of_words(void) {
    return set_of_ranges(named_classes[0].ranges);
}

/* Case is folded before negation, so that a caseless [^a] leaves out A too. */
static void finish_set(const struct reader *reader, struct byte_set *set, bool negated) {
    for (size_t lower = 'a'; reader->caseless && lower <= 'z'; lower++) {
        size_t upper = lower - 'a' + 'A';
        bits_add_if(set->bits, lower, bits_has(set->bits, upper));
        bits_add_if(set->bits, upper, bits_has(set->bits, lower));
    }
    if (negated)
        byte_set_invert(set);
}

static bool take_literal(struct member *member, int byte) {
    *member = (struct member){.literal = byte};
    add_range(&member->set, byte, byte);
    return true;
}

static bool take_class(const struct reader *reader, struct member *member, struct text ranges,
                       bool negated) {
    *member = (struct member){set_of_ranges(ranges), NOT_LITERAL};
    finish_set(reader, &member->set, negated);
    return true;
}

static bool read_hex(struct reader *reader, struct member *member, size_t offset) {
    int high = ascii_hex_value(cursor_next(&reader->cursor));
    int low = ascii_hex_value(cursor_next(&reader->cursor));
    if (high < 0 || low < 0)
        return reader_refuse(reader, offset, "\\x needs two hexadecimal digits");
    return take_literal(member, high * 16 + low);
}

static bool read_class_escape(struct reader *reader, struct member *member, int letter,
                              size_t offset) {
    char lower = ascii_lower((char)letter);
    for (size_t i = 0; i < COUNT_OF(named_classes); i++)
        if (named_classes[i].escape == lower)
            return take_class(reader, member, named_classes[i].ranges, letter != lower);
    if (ascii_is_digit(letter) || letter == 'g' || letter == 'k')
        return reader_refuse(reader, offset, "backreferences and octal escapes are not supported");
    if (lower == 'p')
        return reader_refuse(reader, offset, "Unicode properties are not supported");
    return problem_set(reader->problem, "\\%c is not supported at offset %zu", letter, offset);
}

static bool read_escape(struct reader *reader, struct member *member, size_t offset) {
    int byte = cursor_next(&reader->cursor);
    switch (byte) {
    case CURSOR_END:
        return reader_refuse(reader, offset, "nothing follows the backslash");
    case 't':
        return take_literal(member, '\t');
    case 'n':
        return take_literal(member, '\n');
    case 'r':
        return take_literal(member, '\r');
    case 'f':
        return take_literal(member, '\f');
    case 'v': /* In PCRE2 this is all vertical space, not just the vertical tab. */
        return take_class(reader, member, TEXT("\n\r\x85\x85"), false);
    case 'x':
        return read_hex(reader, member, offset);
    default:
        return ascii_is_alphanumeric(byte) ? read_class_escape(reader, member, byte, offset)
                                           : take_literal(member, byte);
    }
}

/* The whole of a "[:name:]", "[.name.]" or "[=name=]" that comes next, or nothing. */
static struct text peek_posix_class(const struct reader *reader) {
    struct text rest = reader->cursor.rest;
    if (rest.length < sizeof "[::]" - 1 || rest.data[0] != '[' ||
        !text_contains(TEXT(":.="), rest.data[1]))
        return TEXT_NONE;
    size_t close = text_find(rest, ']');
    bool closed = close > 2 && close < rest.length && rest.data[close - 1] == rest.data[1];
    return closed ? text_head(rest, close + 1) : TEXT_NONE;
}

static bool read_posix_class(struct reader *reader, struct member *member, struct text whole) {
    size_t offset = reader_offset(reader);
    struct cursor name = cursor_of(text_head(whole, whole.length - 2));
    if (!cursor_accept_text(&name, TEXT("[:")))
        return reader_refuse(reader, offset, "POSIX collating elements are not supported");
    bool negated = cursor_accept(&name, '^');
    cursor_accept_text(&reader->cursor, whole);
    for (size_t i = 0; i < COUNT_OF(named_classes); i++)
        if (text_equal(named_classes[i].name, name.rest))
            return take_class(reader, member, named_classes[i].ranges, negated);
    return reader_refuse(reader, offset, "unknown POSIX class");
}

void reader_skip_quote_marks(struct reader *reader) {
    for (;;) {
        if (cursor_accept_text(&reader->cursor, TEXT("\\E")))
            reader->is_quoting = false;
        else if (!reader->is_quoting && cursor_accept_text(&reader->cursor, TEXT("\\Q")))
            reader->is_quoting = true;
        else
            return;
    }
}

static bool accept_unquoted(struct reader *reader, char byte) {
    reader_skip_quote_marks(reader);
    return !reader->is_quoting && cursor_accept(&reader->cursor, byte);
}

static bool read_member(struct reader *reader, struct member *member) {
    if (reader->is_quoting)
        return take_literal(member, cursor_next(&reader->cursor));
    struct text posix_class = peek_posix_class(reader);
    if (posix_class.data)
        return read_posix_class(reader, member, posix_class);
    size_t offset = reader_offset(reader);
    int byte = cursor_next(&reader->cursor);
    return byte == '\\' ? read_escape(reader, member, offset) : take_literal(member, byte);
}

/* A hyphen before the closing bracket is a literal. */
static bool accept_range_hyphen(struct reader *reader) {
    struct reader ahead = *reader;
    if (!accept_unquoted(&ahead, '-') || accept_unquoted(&ahead, ']') ||
        cursor_at_end(&ahead.cursor))
        return false;
    *reader = ahead;
    return true;
}

static bool read_member_or_range(struct reader *reader, struct byte_set *set) {
    size_t offset = reader_offset(reader);
    struct member first = {0};
    struct member last = {0};
    if (!read_member(reader, &first))
        return false;
    byte_set_merge(set, &first.set);
    if (!accept_range_hyphen(reader))
        return true;
    if (!read_member(reader, &last))
        return false;
    if (first.literal == NOT_LITERAL || last.literal == NOT_LITERAL)
        return reader_refuse(reader, offset, "a class can't end a range (write \\- for a hyphen)");
    if (first.literal > last.literal)
        return reader_refuse(reader, offset, "the range is out of order");
    add_range(set, first.literal, last.literal);
    return true;
}

static bool read_brackets(struct reader *reader, struct byte_set *set) {
    size_t offset = reader_offset(reader);
    if (peek_posix_class(reader).data)
        return reader_refuse(reader, offset, "a POSIX class goes in brackets, as in [[:alpha:]],");
    cursor_next(&reader->cursor);
    bool negated = accept_unquoted(reader, '^');
    reader_skip_quote_marks(reader);
    do {
        if (cursor_at_end(&reader->cursor))
            return reader_refuse(reader, offset, "missing ] for the [");
        if (!read_member_or_range(reader, set))
            return false;
    } while (!accept_unquoted(reader, ']'));
    finish_set(reader, set, negated);
    return true;
}

bool reader_byte_set(struct reader *reader, struct node *node) {
    node->literal = NOT_LITERAL;
    if (!reader->is_quoting && cursor_peek(&reader->cursor) == '[')
        return read_brackets(reader, &node->set);
    if (accept_unquoted(reader, '.')) {
        byte_set_invert(&node->set);
        return true;
    }
    struct member member = {0};
    if (!read_member(reader, &member))
        return false;
    node->set = member.set;
    finish_set(reader, &node->set, false);
    if (!reader->caseless || !ascii_is_letter(member.literal))
        node->literal = member.literal;
    return true;
}
