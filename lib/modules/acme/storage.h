/* One CA's folder. docs/reference/certificates.md gives the format, which later releases must read.
 */
#pragma once

#include "base/arena.h"
#include "base/problem.h"
#include "io/folder.h"

#define ACCOUNT_FILE TEXT("account.key")
#define CERTIFICATE_ENDING TEXT(".pem")
#define ORDER_ENDING TEXT(".order")
#define RETRY_ENDING TEXT(".retry")

struct storage {
    const char *path;
    const char *name; /* The CA's folder inside `path`. */
    struct problem *problem;
    struct folder folder;
};

/*
 * For reading, a folder that can't be opened counts as empty, and only an unknown format fails. For
 * writing, the folder is locked and tested by a write. Call storage_close() in any case.
 */
MUST_USE bool storage_open(struct storage *storage, enum folder_use use);
void storage_close(struct storage *storage);

/* A file's name is its stem and its ending. Contents are absent if there is no such file. */
MUST_USE bool storage_read(struct storage *storage, struct text stem, struct text ending,
                           struct arena *arena, struct text *contents);
MUST_USE bool storage_write(struct storage *storage, struct text stem, struct text ending,
                            struct text contents);
void storage_remove(struct storage *storage, struct text stem, struct text ending);

/* A buffer for anything with a key in it. It never moves, and is wiped with the arena. */
MUST_USE struct buffer *secret_buffer(struct arena *arena, size_t size);
/* These three return an absent text on failure. The first makes a key, in DER. */
MUST_USE struct text secret_new_key(struct arena *arena);
/* Extracts the key from PEM, as DER. */
MUST_USE struct text secret_find_key(struct arena *arena, struct text pem);
/* Returns `head` followed by the key in PEM. */
MUST_USE struct text secret_with_key(struct arena *arena, struct text head, struct text key);
