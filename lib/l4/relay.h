/* What the server needs of layer 4: the TCP and UDP proxies, and explaining them. */
#pragma once

#include "l4/compile.h"
#include "worker/worker.h"

extern const struct listener_ops tcp_relay_ops;
extern const struct listener_ops udp_relay_ops;

/* For edge_explain(). `name` is what the client's hello would ask for, and may be empty. */
void relay_explain(const struct session *client, const edge_explain_options *options,
                   struct text name);
