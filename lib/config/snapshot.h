/*
 * A configuration, compiled and immutable. Workers share it without locks; a request keeps the one
 * that it began with. Whatever must outlive a configuration lives elsewhere.
 */
#pragma once

#include "base/address.h"
#include "base/network.h"
#include "base/table.h"
#include "config/action.h"
#include "config/host_names.h"
#include "config/module.h"
#include "config/prefix_tree.h"
#include "config/report.h"
#include "config/rules.h"
#include "config/template.h"
#include "config/topics.h"
#include "http/message.h"
#include "io/socket_tuning.h"
#include "metrics/registry.h"
#include "proto/quic_lb/quic_lb.h"

struct draft;
struct file_status;
struct task;
struct tls_session;

struct document_root {
    const struct template *directory;
    struct text alias_prefix; /* What an alias replaces; absent for a root. */
    bool is_in_memory;
    bool replaces_path; /* An alias in a regex location. */
};

struct media_types {
    struct table by_extension;
    const struct media_types *inherited;
};

/* What a scope needs to serve files. */
struct file_settings {
    const struct document_root *root; /* May be NULL. */
    const struct media_types *types;
    const struct template *symlinks_from;
    bool is_flv;
};

enum match_kind {
    MATCH_NONE,
    MATCH_EXACT,
    MATCH_PREFIX,
    MATCH_REGEX,
    MATCH_NAME
};

struct regex_location {
    const struct regex *regex; /* Copied here, so that a miss touches no other memory. */
    const struct scope *scope;
};

struct locations {
    struct prefix_node paths;
    VECTOR(struct regex_location) regexes;
};

/* The server's scope, a site's or a location's, with all that it inherits resolved. */
struct scope {
    const edge_origin *origin;
    const struct edge_scope *source;
    const struct scope *parent; /* NULL for the server's own. */
    struct settings settings;
    const void *module_settings[MODULE_COUNT];

    enum match_kind match;
    struct text match_text;
    const struct pattern *pattern;
    bool skips_regexes;
    bool matches_segments; /* Its regex is matched with exchange_segmented_path(). */
    bool internal;
    bool sets_alt_svc;           /* A filter decides on that header, so the site's is not added. */
    struct locations *locations; /* NULL if no location is nested in this scope. */

    struct network_list trusted_proxies;

    VECTOR(struct rule) rules;
    uint32_t reachable_rules;                  /* The number of rules that come before `reply`. */
    const struct other_methods *other_methods; /* May be NULL. */
    struct error_pages error_pages;
    const struct reply *reply;
    const struct file_settings *files;

    struct actions actions[ACTION_LISTS];
    const struct handler *handler;  /* May be NULL. */
    const struct handler *fallback; /* Answers if there is no handler. May be NULL too. */
};

/* `scope` may be NULL. */
static inline bool scope_is_gateway(const struct scope *scope) {
    return scope && scope->handler && scope->handler->is_gateway;
}

/* What a QUIC listener's connection IDs and tokens are made from. */
struct quic_identity {
    struct text host_key;           /* May be absent. */
    struct quic_lb_format balancer; /* Zero without a QUIC-LB balancer. */
    uint8_t server_id[QUIC_LB_LONGEST_SERVER_ID];
};

struct site {
    struct scope scope;
    const struct relay *relay; /* Set if it is a TCP or UDP proxy, which has no locations. */
    struct text name;          /* The site's first name, or empty. */
    size_t metered;            /* The site's index in the snapshot's `metric_sets`. */
    struct table *named_locations;
    const struct tls_context *tls; /* NULL if it has no certificate. */
    bool awaits_certificate; /* A module fills the TLS context's slot while the server runs. */
    bool certifies_by_name;  /* A module may choose another certificate for each handshake. */
    bool verifies_clients;
    bool requires_certificates; /* It has a TLS listener, on which every client needs one. */
    bool judges_clients_late;   /* A bad or missing certificate gets an error page, not an alert. */
    const struct quic_identity *quic; /* NULL if it has no QUIC listener. */
    struct text alt_svc;              /* Absent unless it has HTTP/3 to advertise. */
};

struct site_match {
    const struct site *site;
    const struct pattern *pattern; /* NULL unless the name is a regex. */
};

/* An address that is listened on, and the sites behind it. */
struct binding {
    struct endpoint endpoint;
    struct text name;
    const edge_origin *origin;
    struct head_limits head_limits; /* The widest limits among its sites. */
    uint16_t bound_port; /* Set before the snapshot serves. It differs if the endpoint's is 0. */
    int backlog;
    const struct socket_tuning *tuning; /* NULL if no call has tuned its sockets. */
    bool tls;
    bool udp;
    bool quic;
    bool http2; /* A listener has asked for HTTP/2. */
    bool proxy_protocol;
    bool default_was_chosen;
    bool is_shared;            /* It has more than one site. */
    const struct relay *relay; /* The default site's, for layer 4. */
    const struct site *default_site;
    struct host_names names; /* From names to struct site. */
    VECTOR(struct site_match) regex_names;
};

static inline struct endpoint binding_bound_endpoint(const struct binding *binding) {
    struct endpoint endpoint = binding->endpoint;
    endpoint.address.port = binding->bound_port;
    return endpoint;
}

struct snapshot {
    struct draft *draft;
    struct arena arena;
    _Atomic unsigned references;

    struct scope root;
    struct scope relays;        /* What relays inherit from. */
    struct text base_directory; /* Empty, or ending in a slash. */
    VECTOR(struct binding *) bindings;
    VECTOR(struct site *) sites;
    void *modules[MODULE_COUNT];
    const struct variable *const *core_variables; /* Tables of them. The last entry is NULL. */
    const struct variable *relay_variables;
    VECTOR(struct metric_set) metric_sets; /* Added before it serves. */
    size_t held_descriptors;               /* Files that modules keep open, such as logs. */
    /*
     * Set by a module that chooses certificates. Says whether a handshake may go on, having told
     * the session what with. If not, `task` is scheduled when it is time to ask again.
     */
    bool (*certify)(struct tls_session *tls, struct text hello, const struct session *session,
                    struct task *task);
    /* Set by a module that answers TLS-ALPN-01. It returns as a TLS acceptor's does. */
    struct tls_context *(*find_validation)(const struct snapshot *snapshot, struct text name);
    bool tells_of_attempts;     /* Some template has a variable such as $upstream_addr. */
    bool asks_for_certificates; /* Some site `certifies_by_name`. */
    unsigned variable_flags;    /* The flags of every built-in variable that a template names. */
    struct table memory_files;
    struct table secret_files;
    struct table secret_paths; /* By the file's name. */
    size_t slot_count;
    VECTOR(const struct slot *) defined_slots;
    VECTOR(struct upstream *) upstreams;
    struct table
        relay_sockets;       /* From "unix:/path" to the upstream that a relay's variables get. */
    uint64_t largest_upload; /* The largest body that any gateway accepts, or zero. */
    VECTOR(const char *) temp_folders; /* Every folder that a call names. */
    size_t file_cache_entries;
    int64_t file_cache_inactive_ms;
};

struct snapshot *snapshot_retain(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);
/* Has the metrics show a series for as long as the snapshot serves. `second` may be absent. */
MUST_USE bool snapshot_add_series(struct snapshot *snapshot, struct metrics *metrics,
                                  enum series_kind kind, struct text first, struct text second,
                                  struct sampler sampler);

/* Whether the file that was found at `path` is a key or a password file of this configuration. */
bool snapshot_file_is_secret(const struct snapshot *snapshot, const struct file_status *status,
                             struct text path);

/* `name` is in lower case. NULL unless the configuration defines it. */
const struct slot *snapshot_find_slot(const struct snapshot *snapshot, bool for_relays,
                                      struct text name);
/* `host` is in lower case. There is no site only if a regex ran out of memory. */
struct site_match binding_match_site(const struct binding *binding, struct text host,
                                     struct regex_scratch *scratch);
/* For a handshake's name, which may be empty. Never NULL. */
const struct site *binding_find_site(const struct binding *binding, struct text name,
                                     struct regex_scratch *scratch);
/* NULL if the site has none of that name, which may start with its "@". */
const struct scope *site_find_named(const struct site *site, struct text name);
bool binding_offers_http2(const struct binding *binding, const struct site *site);
/* By the extension of the path's last segment; absent if unknown. */
struct text media_type_of(const struct media_types *types, struct text path);
