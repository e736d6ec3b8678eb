/* What lasts until the end of an HTTP/1 tunnel: its place under a limit, and its log line. */
#include "../upstream/scene.h"

#include "io/file.h"
#include "io/temp_file.h"

#define UPGRADE "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
#define OPEN(path) "GET " path " HTTP/1.1\r\nHost: x\r\n" UPGRADE

static void count_finish(void *user, edge_request *request) {
    *(int *)user += edge_response_status(request) == 101;
}

static struct peer *open_tunnel(struct scene *scene, const char *request) {
    struct peer *client = scene_client(scene, request);
    struct peer *server = scene_expect(scene, 0, "GET /app");
    peer_send(server, "HTTP/1.1 101 Switching Protocols\r\n" UPGRADE);
    peer_send(client, "ping");
    assert_true(peer_has(client, "HTTP/1.1 101") && peer_has(server, "ping"));
    return client;
}

static void close_tunnel(struct scene *scene, struct peer *client) {
    scene_hang_up(client);
    scene_hang_up(&scene->peers[client - scene->peers + 1]);
}

/* The log is in the order that requests end, so the refusal shows when the tunnel was logged. */
static void check_tunnel(bool has_finish_hook) {
    char path[LONGEST_FILE_PATH + 1];
    struct buffer name = buffer_over(path, sizeof path);
    temp_folder_default(&name);
    int log = temp_file_open_named(&name);
    assert_true(log >= 0);
    void *state;
    scene_set_up(&state);
    struct scene *scene = state;
    int finished = 0;
    edge_concurrency_limit_add(scene->location, EDGE_CONCURRENCY_LIMIT(.requests = 1));
    edge_set_access(scene->location, EDGE_ACCESS(.concurrency_status = 429));
    edge_log_format_add(scene->fixture.server,
                        EDGE_LOG_FORMAT(.name = "brief", .line = "$uri $status $request_time"));
    edge_access_log_add(scene->location, EDGE_ACCESS_LOG(.path = path, .format = "brief"));
    if (has_finish_hook)
        edge_hook_add(scene->location, EDGE_HOOK(.stage = EDGE_HOOK_FINISH,
                                                 .on_request = count_finish, .user = &finished));
    scene_start(scene, 1);
    temp_file_remove(path);

    struct peer *first = open_tunnel(scene, OPEN("/app/first"));
    fixture_pass_ms(&scene->fixture, 2000);
    assert_true(peer_has(scene_client(scene, OPEN("/app/refused")), "HTTP/1.1 429"));
    assert_int_equal(finished, 0);
    close_tunnel(scene, first);
    assert_int_equal(finished, has_finish_hook);
    close_tunnel(scene, open_tunnel(scene, OPEN("/app/next")));
    scene_tear_down(&state);

    char lines[256] = "";
    assert_true(file_read(log, lines, sizeof lines - 1, 0) > 0);
    file_close(log);
    assert_string_equal(lines,
                        "/app/refused 429 0.000\n/app/first 101 2.000\n/app/next 101 0.000\n");
}

static void watchers_keep_the_limit_and_the_line(void **state) {
    (void)state;
    check_tunnel(false);
}

static void an_exchange_kept_for_a_finish_hook_is_logged_once(void **state) {
    (void)state;
    check_tunnel(true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(watchers_keep_the_limit_and_the_line),
        cmocka_unit_test(an_exchange_kept_for_a_finish_hook_is_logged_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
