/* A variable that templates can name. The core and each module have tables of them. */
#pragma once

#include "base/buffer.h"
#include "base/problem.h"

struct session;
struct exchange;
struct snapshot;

enum variable_flags {
    VARIABLE_IS_FAMILY = 1 << 0,       /* Its name is a prefix, as that of $http_NAME is. */
    VARIABLE_IS_DECODED = 1 << 1,      /* Its value is percent-decoded text. */
    VARIABLE_IS_PATH = 1 << 2,         /* Its value is the exchange's path. */
    VARIABLE_USES_ROOT = 1 << 3,       /* Its value depends on the scope's root or alias. */
    VARIABLE_IS_LATE = 1 << 4,         /* Its value may change until the response has ended. */
    VARIABLE_OF_ATTEMPTS = 1 << 5,     /* It needs a record of the attempts at upstream servers. */
    VARIABLE_IS_NOT_RESERVED = 1 << 6, /* A configuration may define its own of this name. */
    VARIABLE_NAMES_CLIENT = 1 << 7,    /* An upstream may take it as who the client is. */
    VARIABLE_OF_OPENING = 1 << 12,     /* It needs the time at which each connection opened. */
    VARIABLE_OF_HELLO = 1 << 13,       /* It needs a copy of what each TLS client offered. */
    VARIABLE_OF_BODY = 1 << 14,        /* It needs a copy of each small request body. */
    VARIABLE_OF_CODING = 1 << 15,      /* It needs a record of what compression has saved. */
};

/* Exactly one of the three functions is set. */
struct variable {
    const char *name;
    /* `member` is what follows a family's prefix. Gives an absent text when memory is out. */
    struct text (*get)(struct exchange *exchange, struct text member);
    void (*write)(const struct exchange *exchange, struct buffer *out);
    /* For a fact about the connection, which layer 4 has too. */
    void (*write_session)(const struct session *session, struct buffer *out);
    unsigned flags;
    const char *alias; /* Only in the relays' table, whose rows may also have no function. */
};

/* `name` is in lower case. NULL if it is unknown. `member` is absent unless it is a family's. */
const struct variable *variable_find(const struct snapshot *snapshot, struct text name,
                                     struct text *member);
/* The same among the variables that relays have. */
const struct variable *variable_find_for_relays(const struct snapshot *snapshot, struct text name,
                                                struct text *member);
/* For a name that the configuration defines; it may be NULL. */
MUST_USE bool variable_check_name(const char *name, struct problem *problem);
