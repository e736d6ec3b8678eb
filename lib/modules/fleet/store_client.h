/*
 * One connection to a fleet's store, on a loop that nothing else uses. It has one command under way
 * at a time, and goes wherever a cluster, a replica or a Sentinel says that the data is.
 */
#pragma once

#include "loop/channel.h"
#include "modules/fleet/plan.h"
#include "modules/fleet/scripts.h"
#include "proto/resp/resp.h"

#define LARGEST_STORE_MESSAGE (16 * MIB)

enum {
    INSTANCE_ID_SIZE = 8,
    SCRIPT_DIGEST_SIZE = 40
};

struct store_client {
    struct loop *loop;
    const _Atomic uint64_t *stop_by; /* No wait goes beyond it. Whoever sets it wakes the loop. */
    const struct fleet_plan *plan;
    char instance[INSTANCE_ID_SIZE];
    struct problem problem; /* Why the last call failed. */

    size_t failures; /* Chooses the URL, and the first of its addresses to try. */
    bool is_open;
    struct channel channel;
    char host[LONGEST_STORE_HOST + 1];
    uint16_t port;
    char digests[SCRIPT_KINDS][SCRIPT_DIGEST_SIZE]; /* Zero until this node has the script. */
    struct buffer output, input;
};

/* A key is the fleet's prefix, then `kind`, then `name`. */
struct store_key {
    const char *kind; /* NULL for no key. */
    struct text name;
};

struct script_call {
    enum fleet_script script;
    struct store_key keys[2];
    const struct buffer *input;
};

/* Connects if need be. The reply lasts until the next call. A failure needs store_client_fail(). */
MUST_USE bool store_client_run(struct store_client *client, const struct script_call *call,
                               struct cursor *reply);
/* Sets the problem for a reply that a script can't have given, and returns false. */
bool store_client_refuse_reply(struct store_client *client);
/* Closes the connection, and has the next one made elsewhere. */
void store_client_fail(struct store_client *client);
void store_client_close(struct store_client *client);
