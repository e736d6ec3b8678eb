/* Splits a page, however it is cut, into text and commands like <!--# echo var="name" -->. */
#pragma once

#include "base/buffer.h"

enum {
    MOST_SSI_PARAMETERS = 8
};

struct ssi_parameter {
    struct text name;
    struct text value; /* Without its quotes. Backslashes are still in it. */
};

struct ssi_command {
    struct text name;
    struct ssi_parameter parameters[MOST_SSI_PARAMETERS];
    size_t count;
};

struct ssi_scanner {
    struct buffer command; /* What has come since the opening. It fails if that is too long. */
    size_t opened;         /* How many of the latest bytes begin an opening. */
    size_t dashes;
    char quote;
    bool is_escaped;
    bool awaits_value;
};

enum ssi_token {
    SSI_TEXT,     /* It may be empty. */
    SSI_COMMAND,  /* All that is between "<!--#" and "-->". */
    SSI_TOO_LONG, /* The start of such a command. */
    SSI_NO_MEMORY,
};

struct ssi_scanner ssi_scanner_of(const struct memory *memory, size_t longest_command);
void ssi_scanner_release(struct ssi_scanner *scanner);

/* Takes one token from `input`. The token's text is valid until the next call. */
enum ssi_token ssi_scan(struct ssi_scanner *scanner, struct text *input, struct text *text);
/* The text that was held back at the page's end. A command that was never closed is dropped. */
struct text ssi_scan_end(struct ssi_scanner *scanner);

MUST_USE bool ssi_parse(struct text text, struct ssi_command *command);

static inline bool ssi_is_space(int byte) {
    return ascii_is_blank(byte) || byte == '\r' || byte == '\n';
}
