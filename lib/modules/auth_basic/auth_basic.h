/* Basic authentication: its settings, its user files, and its state. */
#pragma once

#include "exchange/exchange.h"
#include "http/htpasswd.h"
#include "io/file.h"
#include "loop/offload.h"
#include "modules/auth_basic/password_queue.h"
#include "pipeline/compile.h"

extern const struct schema users_schema, basic_auth_schema;
extern const struct guard password_guard;

/* About 200,000 users. */
#define LARGEST_USER_FILE (16 * MIB)

/* Unlike the rest of a snapshot, a user file follows the file on disk. */
struct user_file {
    const char *path; /* NULL for a file in memory or a pipe, which can't be read again. */
    const edge_origin *origin;
    bool is_named; /* By a request's variables, so it lasts only while it is held or cached. */

    struct mutex lock; /* Guards this group. Only the running reader sets `users` and `error`. */
    struct htpasswd *users;
    int error;        /* A negated errno value, or zero. With an error, nobody gets in. */
    bool was_checked; /* Since the snapshot began to serve. */
    uint64_t read_at; /* When the file was last known to hold `users`, on the loops' clock. */
    bool is_being_read;
    struct link waiters;

    /* Only the reader thread uses these. */
    struct file_status status; /* Taken just before `users` was read. */
    uint64_t status_since;     /* When a reader first saw that status. */
    bool status_is_proof;      /* Any change to the contents will change `status`. */
    uint64_t contents_hash;
};

/* The module's state for a snapshot. */
struct user_files {
    VECTOR(struct user_file *) all;
    struct table by_path;
    struct named_files *named; /* NULL unless some scope's file has variables. */
};

/* Scopes that name the same file share it. */
MUST_USE struct user_file *compile_user_file(struct compiler *compiler, const char *path,
                                             const edge_origin *origin);

void compile_named_user_files(struct compiler *compiler);
/* Returns zero and holds the file that the template comes to, or returns a status. */
MUST_USE int user_file_find_named(struct exchange *exchange, const struct template *name,
                                  struct user_file **file);
/* These two do nothing unless the file `is_named`. The second accepts NULL. */
void user_file_hold(struct user_file *file);
void user_file_drop(struct user_file *file);

/* Warns of each file that the process can no longer read, once root is given up. */
void user_files_check_access(const struct snapshot *snapshot, struct report *report);

/*
 * Brings the file's `users`, `error` and `read_at` up to date, and logs any change. It blocks, so a
 * worker never calls it, and only one thread at a time may. `now` is on the loops' clock.
 */
void user_file_refresh(struct user_file *file, const struct log *log, uint64_t now);

struct auth_settings {
    const edge_users_options *options;
    const struct template *realm; /* NULL if Basic auth is off. */
    struct user_file *users;
    const struct template *users_name; /* Takes the place of `users`, if it isn't NULL. */
};

/* The module's state for a server, which spans its workers and its reloads. */
struct auth_server {
    const struct module_context *context;
    bool has_queue;
    char key[32];                       /* The secret for the digests in `good_passwords`. */
    struct limit_table *allowances;     /* The password queue's buckets of wrong guesses. */
    struct limit_table *good_passwords; /* Recently verified credentials, by keyed digest. */
    struct password_queue password_queue;
    struct offload *verifiers;
    struct offload *file_readers;
};

struct auth_worker {
    struct auth_server *server;
    struct link checks; /* The password checks that are queued or running. */
};

/* A request's credentials, and a copy of the entry to check them against. */
struct credentials {
    struct text name;
    struct text password;
    bool is_known; /* If not, another user's hash is checked, so that it takes as long. */
    enum hash_kind kind;
    struct buffer hash;
};

/* The module's state for a request. */
struct login {
    struct exchange *exchange;
    const struct user_file *proven_to;
    struct user_file *named_file; /* Held. May be NULL. */
    bool is_waiting;
    int verdict;                  /* A finished check's result, until the guard acts on it. */
    struct text checked_hash;     /* The hash that the check used. */
    struct file_wait *file_wait;  /* Made when the request first waits for a user file. */
    struct password_check *check; /* The check that is awaited. `waiter` is in its list. */
    struct link waiter;
};

static inline struct auth_worker *auth_worker_of(const struct login *login) {
    return login->exchange->session.services->modules[MODULE_AUTH_BASIC];
}

/* Copies the user's hash into `credentials` and gives GUARD_NO_OBJECTION, or waits or refuses. */
int user_file_look_up(struct login *login, struct user_file *file, struct credentials *credentials);
/* Approves, refuses or waits. After a wait, the login's `verdict` has the answer. */
int passwords_verify(struct login *login, const struct credentials *credentials);

/* These two cancel the request's wait, if it is waiting. */
void user_file_release(struct login *login);
void passwords_release(struct login *login);
