/* From a control request to a call of the library. */
#include "posix/steering.h"

#include <ctype.h>
#include <stdlib.h>

struct steering {
    edge_server *server;
    struct pool *pool;
    const char *query;
    bool wants_text;
    const char *status_text;
};

static const char *percent_decoded(struct pool *pool, const char *text, size_t length) {
    char *decoded = pool_allocate(pool, length + 1);
    for (size_t i = 0, end = 0; i < length; i++, end++) {
        decoded[end] = (char)(text[i] == '+' ? ' ' : text[i]);
        if (text[i] != '%' || i + 2 >= length || !isxdigit((unsigned char)text[i + 1]) ||
            !isxdigit((unsigned char)text[i + 2]))
            continue;
        /* A NUL would cut a prefix short, and so purge more than was asked for. */
        long byte = strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
        if (byte) {
            decoded[end] = (char)byte;
            i += 2;
        }
    }
    return decoded;
}

/* NULL if the query lacks it. */
static const char *argument(const struct steering *self, const char *name) {
    for (const char *pair = self->query; *pair; pair += strcspn(pair, "&")) {
        const char *value = after_prefix(++pair, name);
        if (value && *value == '=')
            return percent_decoded(self->pool, value + 1, strcspn(value + 1, "&"));
    }
    return NULL;
}

static struct control_answer refuse(const struct steering *self, int status, const char *why) {
    return (struct control_answer){status, pool_format(self->pool, "%s\n", why), false};
}

static struct control_answer outcome(const struct steering *self, int status) {
    if (status == EDGE_OK)
        return (struct control_answer){200, "", false};
    if (status == EDGE_NOT_SHARED)
        return refuse(self, 202,
                      "the change is in force on this server, but has not reached the fleet. It "
                      "will be sent when the store answers, unless this server stops first");
    return refuse(self, status == EDGE_ERROR_INVALID ? 400 : 500, edge_server_error(self->server));
}

static void keep_status(void *user, const char *text, size_t length) {
    struct steering *self = user;
    self->status_text = pool_copy(self->pool, text, length);
}

static struct control_answer read_status(struct steering *self) {
    int status = edge_read_status(self->server,
                                  EDGE_STATUS(.on_status = keep_status, .user = self,
                                              .as_tables = self->wants_text ? EDGE_ON : EDGE_OFF));
    return status == EDGE_OK ? (struct control_answer){200, self->status_text, !self->wants_text}
                             : outcome(self, status);
}

static int add_server(edge_server *server, const char *upstream, const char *address) {
    return edge_upstream_join(server, upstream, EDGE_UPSTREAM_SERVER(.address = address));
}

static struct control_answer change_upstream(const struct steering *self,
                                             int (*change)(edge_server *, const char *,
                                                           const char *)) {
    const char *name = argument(self, "name");
    const char *address = argument(self, "server");
    return name && address ? outcome(self, change(self->server, name, address))
                           : refuse(self, 400, "the query needs name= and server=");
}

static struct control_answer purge(const struct steering *self) {
    const char *soft = argument(self, "soft");
    const edge_purge_options *options =
        EDGE_PURGE(.cache = argument(self, "cache"), .url = argument(self, "url"),
                   .prefix = argument(self, "prefix"), .tag = argument(self, "tag"),
                   .soft = soft && equal(soft, "1") ? EDGE_ON : EDGE_OFF);
    if (!!options->url + !!options->prefix + !!options->tag != 1)
        return refuse(self, 400, "the query needs one of url=, prefix= and tag=");
    return outcome(self, edge_cache_purge(self->server, options));
}

struct control_answer steer(edge_server *server, const struct control_request *request,
                            struct pool *pool) {
    static const struct {
        const char *path;
        int (*change)(edge_server *, const char *, const char *);
    } changes[] = {{"/upstream/drain", edge_upstream_drain},
                   {"/upstream/enable", edge_upstream_enable},
                   {"/upstream/add", add_server},
                   {"/upstream/remove", edge_upstream_remove}};
    size_t length = strcspn(request->target, "?");
    const char *path = pool_copy(pool, request->target, length);
    struct steering self = {server, pool, request->target + length, request->wants_text, NULL};
    bool posts = equal(request->method, "POST");
    if (equal(request->method, "GET") && equal(path, "/status"))
        return read_status(&self);
    if (posts && equal(path, "/purge"))
        return purge(&self);
    for (size_t i = 0; posts && i < COUNT_OF(changes); i++)
        if (equal(path, changes[i].path))
            return change_upstream(&self, changes[i].change);
    return refuse(&self, 404,
                  "there are GET /status, and POST /reload, /upgrade, /purge and "
                  "/upstream/drain, enable, add and remove");
}
