/* Regular expressions, matched in time linear in the subject. docs/reference/regex.md has the
 * syntax. */
#pragma once

#include "base/arena.h"
#include "base/problem.h"

enum {
    /* Group 0 included. A later unnamed group doesn't capture; a later named one is an error. */
    REGEX_GROUPS = 32,
    /* Bounds a match's time and scratch memory, and is more than any request line. */
    REGEX_LONGEST_SUBJECT = 128 * 1024
};

/* Both ends of a group that took no part in the match. */
#define REGEX_UNSET UINT32_MAX

struct regex_span {
    uint32_t start, end;
};

enum regex_result {
    REGEX_NO_MATCH,
    REGEX_MATCH,
    REGEX_FAILED /* Out of memory, or a subject over REGEX_LONGEST_SUBJECT. */
};

/* A regex is immutable, so threads can share it. It lives as long as its arena. */
struct regex;
/* A match's working memory: one for each thread, small until used. */
struct regex_scratch;

/* Keeps no pointer into `pattern`. On failure gives NULL and "reason at offset N". */
MUST_USE const struct regex *regex_compile(struct arena *arena, struct text pattern, bool caseless,
                                           struct problem *problem);
/* The count includes group 0, the whole match. */
size_t regex_group_count(const struct regex *regex);
/* Absent for an unnamed group. */
struct text regex_group_name(const struct regex *regex, size_t group);

MUST_USE struct regex_scratch *regex_scratch_new(const struct memory *memory);
void regex_scratch_free(struct regex_scratch *scratch);

/*
 * Finds the leftmost match. `spans` has regex_group_count entries and is written only on a match.
 * It may be NULL, which is faster, when only the verdict is wanted.
 */
MUST_USE enum regex_result regex_match(const struct regex *regex, struct regex_scratch *scratch,
                                       struct text subject, struct regex_span *spans);
