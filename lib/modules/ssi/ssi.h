/* Server-side includes: a page's state, and what all the pages of one request share. */
#pragma once

#include "modules/ssi/scanner.h"
#include "pipeline/inclusion.h"

extern const struct schema ssi_schema;

enum {
    SSI_DEEPEST_INCLUDE = 16,
    SSI_DEEPEST_IF = 32,
    /* These three are for a request as a whole, with all that it includes. */
    SSI_MOST_INCLUDES = 1000,
    SSI_MOST_REGEXES = 256,
    SSI_MOST_NAMES = 1024,
    SSI_PARALLEL_INCLUDES = 16
};

/* The most that a block, a variable, or the text between two waiting includes may hold. */
#define SSI_LARGEST_TEXT (64 * KIB)

/* `in_uri` is the same text with whatever had been percent-decoded encoded again. */
struct ssi_value {
    struct text plain; /* Absent for a variable that is not defined. */
    struct text in_uri;
};

struct ssi_name {
    struct text name;
    struct ssi_value value;
};

struct ssi_names {
    struct ssi_name *items;
    uint32_t count, capacity;
};

/* The module's state for a request. A subrequest uses only `depth`, and shares the rest. */
struct ssi_request {
    int depth;
    int includes;
    int regexes;
    size_t faults;
    struct arena *arena;
    struct ssi_names variables;
    struct ssi_names blocks;
};

/* Output that is ready, and perhaps an include that follows it. */
struct ssi_part {
    struct buffer text;
    size_t written;
    struct inclusion inclusion;
    struct text stub;     /* Replaces an include that fails or is empty. May be absent. */
    struct text variable; /* Takes the included body in the page's place. May be absent. */
};

struct ssi_page {
    struct edited_body edited;
    const edge_ssi_options *options;
    struct ssi_request *request;
    int depth;
    struct ssi_scanner scanner;
    struct ssi_names built_in; /* The server's variables that have been looked up already. */
    struct text error_message;
    struct text time_format;

    /* A ring, so that includes can run side by side. Output is added to the last part. */
    struct ssi_part parts[SSI_PARALLEL_INCLUDES + 1];
    size_t first, last;
    bool must_drain; /* No command runs until every include has ended. */
    bool has_failed;
    size_t work; /* Done in this turn, counted in simple commands. */

    /* Each mask has a bit for each open `if`, the innermost lowest. */
    unsigned open_ifs;
    uint64_t skipping, has_chosen, is_in_else;

    struct text block_name; /* Absent unless a block is being defined. */
    struct buffer block;
};

enum {
    SSI_WORK_PER_TURN = 64
};

MUST_USE bool ssi_begin_page(struct exchange *exchange, const edge_ssi_options *options);
/* Where text goes now, or NULL in a branch that is being skipped. */
struct buffer *ssi_output(struct ssi_page *page);
/* Starts an include behind the output so far. NULL if its target is invalid or memory is out. */
MUST_USE struct ssi_part *ssi_include(struct ssi_page *page, struct text target);

/* `text` is the command as it was written. Of one that is too long, it is the start. */
void ssi_run(struct ssi_page *page, struct text text, bool is_too_long);

/* An absent value if the name has none. */
struct ssi_value ssi_find(const struct ssi_names *names, struct text name);
/* Copies the name and the value. It fails if there are too many, or memory is out. */
MUST_USE bool ssi_define(struct ssi_names *names, struct arena *arena, struct text name,
                         struct ssi_value value);
/* The page's own variable, or else the server's. */
struct ssi_value ssi_variable(struct ssi_page *page, struct text name);
/* Appends a parameter's value with its variables replaced, and its escapes resolved. */
void ssi_expand(struct ssi_page *page, struct text written, bool is_for_uri, struct buffer *out);
/* Returns NULL and sets `holds`, or returns what is wrong with the expression. */
MUST_USE const char *ssi_evaluate(struct ssi_page *page, struct text expression, bool *holds);

#define SSI_TIME_FORMAT TEXT("%A, %d-%b-%Y %H:%M:%S %Z")
/* Absent when memory is out. */
struct text ssi_time(struct exchange *exchange, struct text format, bool is_local);
