/* Certificates whose paths have variables: loaded on a thread as handshakes ask, and cached. */
#pragma once

#include "config/compiler.h"
#include "exchange/exchange.h"
#include "io/thread.h"
#include "proto/tls/tls.h"

enum {
    MOST_CERTIFICATE_FILES = 2 * TLS_MOST_CERTIFICATES
};

/* One site's names and its cache, which workers share. */
struct certificate_files {
    const struct template *names[MOST_CERTIFICATE_FILES]; /* A certificate, its key, and so on. */
    size_t count;
    struct tls_server_options policy;
    const struct memory *memory;
    size_t most_cached;
    uint64_t lifetime;

    struct mutex lock;
    struct table by_paths;
    struct link recency;
};

struct certificate_file_settings {
    struct certificate_files *files; /* NULL unless the site has any. */
};

/* The module's state for a snapshot. */
struct certificate_chooser {
    /* Takes the handshakes that aren't this module's. May be NULL. */
    bool (*next)(struct tls_session *tls, struct text hello, const struct session *session,
                 struct task *task);
};

/* The snapshot's `certify`. */
bool certificate_files_choose(struct tls_session *tls, struct text hello,
                              const struct session *session, struct task *task);

MUST_USE bool certificate_cache_init(struct compiler *compiler, struct certificate_files *files);
/* `paths` are what the names came to, each ending in a NUL. The caller frees what is found. */
MUST_USE struct tls_context *certificate_cache_find(struct certificate_files *files,
                                                    struct text paths, uint64_t now);
void certificate_cache_keep(struct certificate_files *files, struct text paths,
                            const struct tls_context *context, uint64_t now);
