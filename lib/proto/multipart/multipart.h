/* multipart/form-data (RFC 7578), read in pieces of any size and in constant memory. */
#pragma once

#include "base/text.h"

enum {
    LONGEST_BOUNDARY = 70,
    LONGEST_PART_HEAD = 4096
};

/* C strings with no control characters. They last until the next part begins. */
struct part_head {
    const char *name;
    const char *filename; /* Without any folders. NULL if the part isn't a file. */
    const char *type;
};

struct multipart {
    struct part_head part;
    const char *fault; /* Set with MULTIPART_MALFORMED. */

    /* The rest is private. */
    int state;
    bool is_in_part;
    size_t matched; /* How much of the delimiter the input so far ends in. */
    size_t delimiter_length;
    size_t head_length;
    char delimiter[sizeof "\r\n--" + LONGEST_BOUNDARY];
    char head[LONGEST_PART_HEAD];
};

enum multipart_event {
    MULTIPART_NEEDS_MORE, /* All of the input has been taken. */
    MULTIPART_PART_BEGINS,
    MULTIPART_DATA,
    MULTIPART_PART_ENDS,
    MULTIPART_MALFORMED
};

/* False unless the Content-Type is multipart/form-data, with one valid boundary. */
MUST_USE bool multipart_begin(struct multipart *parser, struct text content_type);
/* Takes from `input`. For MULTIPART_DATA, `data` points into the input or into the parser. */
MUST_USE enum multipart_event multipart_next(struct multipart *parser, struct text *input,
                                             struct text *data);
/* Whether the closing delimiter has come. A body that ends before it was cut short. */
bool multipart_is_whole(const struct multipart *parser);

/* These two are for this folder. */

/* Takes "; name=value". A quoted value keeps its backslashes. False at the end, or on a fault. */
MUST_USE bool multipart_take_parameter(struct text *rest, struct text *name, struct text *value);
/* Parses a part's header lines, each with its CRLF, in place. Returns what is wrong, or NULL. */
const char *part_head_parse(char *lines, size_t length, struct part_head *head);
