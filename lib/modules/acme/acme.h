/* Automatic certificates (RFC 8555), which a background thread obtains and renews. */
#pragma once

#include "config/compiler.h"

extern const struct schema acme_schema;

/* How DNS-01's records are published. At most one of `server`, `program` and `call` is set. */
struct dns_publisher {
    struct text server, key_name, key;
    struct text program;
    edge_dns_callback *call;
    void *user;
    struct draft *draft; /* Whoever may make the call holds this, which keeps `user` valid. */
};

/* Sites with the same names, CA and storage share a spec. All texts but `file` are C strings. */
struct acme_spec {
    struct text identity; /* Identifies the certificate across snapshots. */
    struct text file;     /* The part of `identity` that says where it is stored. */
    struct text names;    /* Sorted, and separated by spaces. */
    struct text name;     /* The first name, as a file can have it: see names.c. */
    struct text storage;  /* Empty for the default. */
    struct text folder;   /* The CA's folder in the storage. */
    struct text directory;
    struct text email;
    struct text trusted; /* PEM, or empty for the system's CAs. */
    struct text external_id;
    struct text external_key;
    struct text profile;
    int64_t challenge; /* An EDGE_ACME_* value. Zero until the listeners are known. */
    struct dns_publisher dns;
    uint64_t dns_delay;

    uint64_t renew_before; /* Zero if it isn't set. */
    uint64_t check_interval;
    uint64_t order_timeout;
    uint64_t retry_interval;
    edge_resolver_options resolver;
    uint64_t digest; /* A hash of the settings, to detect changes. */

    const edge_origin *origin;
    struct acme_certificate *certificate; /* Attached before the snapshot serves. */
};

enum {
    MOST_ACME_NAMES = 100, /* This is Let's Encrypt's limit. */
    LONGEST_EXTERNAL_KEY = 512
};

struct acme_settings {
    const edge_acme_options *options; /* NULL if no scope has set any. */
    const edge_acme_options *dns;     /* The nearest scope's with a way to publish records. */
    const struct acme_spec *spec;     /* NULL unless the site has an automatic certificate. */
};

/* The module's state for a snapshot. */
struct acme_specs {
    VECTOR(struct acme_spec *) all;
    struct table by_file;
};

static inline struct acme_specs *acme_specs_of(const struct snapshot *snapshot) {
    return snapshot->modules[MODULE_ACME];
}

/* Answers HTTP-01 challenges. Unknown tokens go on to the locations, for other ACME clients. */
action_function challenges_answer;

/* A snapshot's `find_validation`. */
struct tls_context *challenges_find_context(const struct snapshot *snapshot, struct text name);

/* Sets `names` and `name` from the site's, and checks that the spec's challenge can prove them. */
MUST_USE bool acme_compile_names(struct compiler *compiler, const struct edge_scope *source,
                                 struct acme_spec *spec);
/* Keeps a buffer's text in the snapshot, and releases the buffer. Absent on failure. */
struct text acme_keep_and_release(struct compiler *compiler, struct buffer *buffer);

/* The module's functions; config/module.h describes them. */
void acme_compile(struct compiler *compiler, struct scope *scope);
void acme_finish(struct compiler *compiler);
bool acme_hand_over(const struct snapshot *snapshot, const struct account *account,
                    struct resource_sink *sink, struct report *report);

/* The descriptor that the host has provided for a CA's folder, or a negative number. */
int acme_provided_folder(const struct snapshot *snapshot, struct text storage,
                         const struct acme_spec *spec);
/* Appends the path as a C string. Returns false if the current user has no state folder. */
MUST_USE bool acme_write_default_storage(struct buffer *path);
