/* Arguments' values, in nginx's units. Each parse_* function is a value_parser. */
#pragma once

#include "reader/directives/directive.h"

/* To the API zero means "inherit", so a parser refuses zero unless its name has an "or". */
value_parser parse_count;
value_parser parse_count_or_off;
value_parser parse_size; /* Bytes, from "512", "8k", "1m" or "2g". */
value_parser parse_size_or_off;
value_parser parse_size_or_one; /* For where a size of zero means the same as one byte. */
value_parser parse_time;        /* Milliseconds, from "30", "500ms" or "1h30m". */
value_parser parse_time_or_off;

value_parser parse_switch;
value_parser parse_opposite; /* A switch that the API has the other way round. */
value_parser parse_inheritance;
value_parser parse_string;
value_parser parse_template;
value_parser parse_file_name; /* For a file that is read at the start, so with no variables. */

/* These make a list of `word` and the arguments after it. */
value_parser parse_strings;
value_parser parse_templates;

/* Accepts only digits, and reports no error. */
bool read_number(const char *text, int64_t *number);

struct keyword {
    const char *name;
    int64_t value;
};

#define KEYWORDS(...) ((const struct keyword[]){__VA_ARGS__, {NULL, 0}})

/* Gives the value of the keyword that `word` is, in any case. `keywords` ends with a NULL name. */
bool parse_keyword(const struct use *use, const struct word *word, const struct keyword *keywords,
                   int64_t *value);
/* Gives the values of all the arguments, each one a keyword, joined with "|". */
bool parse_keyword_bits(const struct use *use, const struct keyword *keywords, int64_t *bits);

/* If `word` starts with `prefix`, such as "max=", gives the rest as a word of its own. */
bool split_parameter(const struct word *word, const char *prefix, struct word *rest);

/* The entry of a NULL-ended list that `word` is, or that it starts with if that ends in "=". */
const char *find_parameter(const struct word *word, const char *const *parameters);

/* Each says whether `word` is the parameter that it looks for, and if so stores or reports it. */
bool take_number(const struct use *use, const struct word *word, const char *prefix,
                 value_parser *parse, int64_t *field);
bool take_flag(const struct word *word, const char *name, edge_switch *field);

/* Buffering and ignored headers bear on the cache too, which has its own copy of them. */
void tell_cache_of_gateway(const struct use *use, const edge_proxy_options *options);
