/* Gathering a configuration's resources with one server, and providing them to another. */
#include "client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_KEPT = 8,
    ROOM = 128
};

struct kept {
    edge_resource resource;
    char name[ROOM];
    char bytes[ROOM];
    int descriptors[2];
};

struct store {
    char folder[ROOM];
    struct kept items[MOST_KEPT];
    size_t count;
};

static void keep(void *user, const edge_resource *resource) {
    struct store *store = user;
    assert_true(store->count < MOST_KEPT && resource->length < ROOM &&
                resource->descriptor_count <= 2);
    struct kept *kept = &store->items[store->count++];
    snprintf(kept->name, sizeof kept->name, "%s", resource->name);
    if (resource->length)
        memcpy(kept->bytes, resource->bytes, (size_t)resource->length);
    for (int64_t i = 0; i < resource->descriptor_count; i++)
        kept->descriptors[i] = dup(resource->descriptors[i]);
    kept->resource = *resource;
    kept->resource.name = kept->name;
    kept->resource.bytes = kept->bytes;
    kept->resource.descriptors = kept->descriptors;
}

static const edge_resource *find(void *user, int kind, const char *name) {
    const struct store *store = user;
    for (const struct kept *kept = store->items; kept < store->items + store->count; kept++)
        if (kept->resource.kind == kind && strcmp(kept->name, name) == 0)
            return &kept->resource;
    return NULL;
}

static void forget(struct store *store) {
    for (const struct kept *kept = store->items; kept < store->items + store->count; kept++)
        for (int64_t i = 0; i < kept->resource.descriptor_count; i++)
            close(kept->descriptors[i]);
    store->count = 0;
}

struct path {
    char text[2 * ROOM];
};

static struct path path_in(const struct store *store, const char *name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", store->folder, name);
    return path;
}

static edge_server *configure(const struct store *store) {
    edge_server *server =
        server_saying("ok", EDGE_SERVER(.base_directory = store->folder, .workers = 2));
    edge_access_log_add(edge_server_scope(server), EDGE_ACCESS_LOG(.path = "log"));
    edge_scope *staff = edge_location_add(server, EDGE_LOCATION(.prefix = "/staff", .body = "ok"));
    edge_set_users(staff, EDGE_USERS(.file = "users"));
    edge_basic_auth(staff, EDGE_BASIC_AUTH(.realm = "staff"));
    return server;
}

static int gather(struct store *store, const char *const *bound) {
    edge_server *server = configure(store);
    int status =
        edge_gather(server, EDGE_GATHER(.on_resource = keep, .user = store, .bound = bound));
    edge_server_free(server);
    return status;
}

static int set_up(void **state) {
    static struct store store;
    store = (struct store){.folder = "/tmp/edge-resources-XXXXXX"};
    *state = &store;
    FILE *users = mkdtemp(store.folder) ? fopen(path_in(&store, "users").text, "we") : NULL;
    return !users || fputs("ann:{PLAIN}secret\n", users) < 0 || fclose(users) != 0;
}

static int tear_down(void **state) {
    struct store *store = *state;
    forget(store);
    unlink(path_in(store, "users").text);
    unlink(path_in(store, "log").text);
    return rmdir(store->folder);
}

static void a_server_runs_on_what_was_gathered_for_it(void **state) {
    struct store *store = *state;
    assert_int_equal(gather(store, NULL), EDGE_OK);
    assert_int_equal(store->count, 3);
    assert_int_equal(find(store, EDGE_RESOURCE_LISTENER, "127.0.0.1:0")->descriptor_count, 2);
    assert_int_equal(unlink(path_in(store, "users").text), 0);
    assert_int_equal(unlink(path_in(store, "log").text), 0);

    edge_server *server = configure(store);
    edge_set_provider(server, EDGE_PROVIDER(.find = find, .user = store));
    assert_int_equal(edge_start(server), EDGE_OK);
    forget(store);
    int lines[2];
    assert_int_equal(pipe(lines), 0);
    assert_int_equal(edge_log_replace(server, "other", lines[1]), EDGE_ERROR_INVALID);
    assert_int_equal(edge_log_replace(server, path_in(store, "log").text, lines[1]), EDGE_OK);
    close(lines[1]);
    assert_string_equal(fetch(edge_port(server), "/a"), "ok");
    char line[ROOM] = "";
    assert_true(read(lines[0], line, sizeof line - 1) > 0);
    assert_non_null(strstr(line, "GET /a "));
    edge_server_free(server);
    close(lines[0]);
    assert_int_not_equal(access(path_in(store, "log").text, F_OK), 0);
}

static void a_listener_that_is_bound_already_is_only_named(void **state) {
    struct store *store = *state;
    assert_int_equal(gather(store, EDGE_LIST("127.0.0.1:0", "[::]:1 (UDP)", "unix:/a")), EDGE_OK);
    assert_int_equal(find(store, EDGE_RESOURCE_LISTENER, "127.0.0.1:0")->descriptor_count, 0);
    assert_int_equal(store->count, 3);
}

static void failures_are_reported_and_leave_nothing_open(void **state) {
    struct store *store = *state;
    size_t before = count_descriptors();
    assert_int_equal(unlink(path_in(store, "users").text), 0);
    assert_int_equal(gather(store, NULL), EDGE_ERROR_INVALID);
    assert_int_equal(store->count, 0);
    assert_int_equal(edge_gather(NULL, EDGE_GATHER(.on_resource = keep)), EDGE_ERROR_INVALID);
    assert_int_equal(edge_log_open(path_in(store, "none/log").text, NULL), EDGE_ERROR_SYSTEM);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(count_descriptors(), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_server_runs_on_what_was_gathered_for_it, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_listener_that_is_bound_already_is_only_named, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(failures_are_reported_and_leave_nothing_open, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
