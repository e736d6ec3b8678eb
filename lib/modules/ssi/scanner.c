/* Finding where commands open and close, and reading their parameters. */
#include "modules/ssi/scanner.h"

#include "base/cursor.h"

#define OPENING TEXT("<!--#")
#define CLOSING TEXT("-->")

struct ssi_scanner ssi_scanner_of(const struct memory *memory, size_t longest_command) {
    return (struct ssi_scanner){.command = buffer_growing(NULL, 0, memory, longest_command)};
}

void ssi_scanner_release(struct ssi_scanner *scanner) {
    buffer_release(&scanner->command);
}

/* The length of the text before the first byte that could begin an opening. */
static size_t plain_length(struct text input) {
    size_t length = text_find(input, '<');
    while (!text_starts_with(OPENING, text_head(text_skip(input, length), OPENING.length)))
        length += 1 + text_find(text_skip(input, length + 1), '<');
    return length;
}

static struct text scan_text(struct ssi_scanner *scanner, struct text *input) {
    struct text plain = text_head(*input, scanner->opened ? 0 : plain_length(*input));
    *input = text_skip(*input, plain.length);
    if (plain.length)
        return plain;
    for (; input->length && scanner->opened < OPENING.length; scanner->opened++) {
        if (input->data[0] != OPENING.data[scanner->opened])
            return ssi_scan_end(scanner);
        *input = text_skip(*input, 1);
    }
    buffer_clear(&scanner->command);
    return TEXT("");
}

/* A command that is too long ignores quotes, so that one unclosed quote can't swallow the page. */
static bool closes_command(struct ssi_scanner *scanner, char byte) {
    if (scanner->quote && !scanner->command.failed) {
        if (byte == scanner->quote && !scanner->is_escaped)
            scanner->quote = 0;
        scanner->is_escaped = byte == '\\' && !scanner->is_escaped;
        return false;
    }
    bool closes = byte == '>' && scanner->dashes >= 2;
    scanner->quote = (char)(scanner->awaits_value && (byte == '"' || byte == '\'') ? byte : 0);
    scanner->awaits_value = byte == '=' || (scanner->awaits_value && ssi_is_space(byte));
    scanner->dashes = byte == '-' ? scanner->dashes + 1 : 0;
    return closes;
}

enum ssi_token ssi_scan(struct ssi_scanner *scanner, struct text *input, struct text *text) {
    *text = scanner->opened < OPENING.length ? scan_text(scanner, input) : TEXT("");
    while (scanner->opened == OPENING.length && input->length) {
        char byte = input->data[0];
        *input = text_skip(*input, 1);
        buffer_append_byte(&scanner->command, byte);
        if (!closes_command(scanner, byte))
            continue;
        *scanner = (struct ssi_scanner){.command = scanner->command};
        *text = buffer_text(&scanner->command);
        if (scanner->command.failed)
            return text->length < scanner->command.limit ? SSI_NO_MEMORY : SSI_TOO_LONG;
        *text = text_head(*text, text->length - CLOSING.length);
        return SSI_COMMAND;
    }
    return SSI_TEXT;
}

struct text ssi_scan_end(struct ssi_scanner *scanner) {
    struct text held = text_head(OPENING, scanner->opened < OPENING.length ? scanner->opened : 0);
    scanner->opened = 0;
    return held;
}

static bool is_in_name(int byte) {
    return !ssi_is_space(byte) && byte != '=';
}

static bool take_quoted(struct cursor *cursor, struct text *value) {
    int quote = cursor_next(cursor);
    struct text start = cursor->rest;
    if (quote != '"' && quote != '\'')
        return false;
    for (int byte; (byte = cursor_next(cursor)) != quote;)
        if (byte == CURSOR_END || (byte == '\\' && cursor_next(cursor) == CURSOR_END))
            return false;
    *value = text_head(start, start.length - cursor->rest.length - 1);
    return true;
}

static bool take_parameter(struct cursor *cursor, struct ssi_parameter *parameter) {
    parameter->name = cursor_take_while(cursor, is_in_name);
    cursor_take_while(cursor, ssi_is_space);
    if (!parameter->name.length || !cursor_accept(cursor, '='))
        return false;
    cursor_take_while(cursor, ssi_is_space);
    return take_quoted(cursor, &parameter->value);
}

bool ssi_parse(struct text text, struct ssi_command *command) {
    struct cursor cursor = cursor_of(text);
    cursor_take_while(&cursor, ssi_is_space);
    *command = (struct ssi_command){.name = cursor_take_while(&cursor, is_in_name)};
    while (cursor_take_while(&cursor, ssi_is_space).length && !cursor_at_end(&cursor))
        if (command->count == MOST_SSI_PARAMETERS ||
            !take_parameter(&cursor, &command->parameters[command->count++]))
            return false;
    return command->name.length && cursor_at_end(&cursor);
}
