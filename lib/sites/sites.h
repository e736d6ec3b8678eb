/* Compiling a draft into a snapshot: its sites, their certificates and their listeners. */
#pragma once

#include "config/compiler.h"

struct tls_server_options;

extern const struct schema site_schema, site_name_schema, listen_schema, socket_schema;

/* Reads the files that the draft names. NULL if the report has any error afterwards. */
MUST_USE struct snapshot *snapshot_compile(struct draft *draft, struct report *report);
/* The same in a running server's memory, since connections keep parts past the draft's life. */
MUST_USE struct snapshot *snapshot_compile_in(const struct memory *memory, struct draft *draft,
                                              struct report *report);

/* Whether the site names a certificate file itself, and doesn't just inherit one. */
bool site_has_own_certificate(const struct edge_scope *source);
/*
 * The site's TLS settings but for a certificate, kept with the snapshot. A site with none of its
 * own is made to refuse the handshakes that get no other.
 */
MUST_USE bool compile_tls_policy(struct compiler *compiler, const struct edge_scope *source,
                                 struct site *site, struct tls_server_options *policy);

/* Without what the site doesn't inherit, such as a second certificate beside its own first. */
edge_tls_options site_tls_settings(const struct site *site);
/* Whether the site's certificate or key has variables, and so is chosen for each handshake. */
bool site_names_certificates(const struct site *site);

/* The rest is for this folder. */

void compile_site_tls(struct compiler *compiler, const struct edge_scope *source,
                      struct site *site);
void compile_bindings(struct compiler *compiler, const struct edge_scope *source,
                      struct site *site);
/* For each QUIC listener that the site has. */
void compile_site_quic(struct compiler *compiler, const struct edge_scope *source,
                       struct site *site, const struct binding *binding);
void check_bindings(struct compiler *compiler);
/* Call this last, since it may copy a finished binding. */
void compile_listener_options(struct compiler *compiler, const struct edge_scope *root);
/* Warns of a certificate that no listener uses, and of a misspelt upstream. */
void warn_of_oversights(struct compiler *compiler, const struct edge_scope *root);
