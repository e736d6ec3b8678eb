/* Subrequests that have a method, fields and a body of their own, and outlive their parents. */
#include "tracer.h"

#include "pipeline/pipeline.h"
#include "pipeline/subrequest.h"

static struct detached_subrequest detached;

static enum body_status pull_payload(struct body *body, struct demand demand, struct slice *slice) {
    (void)body, (void)demand;
    *slice = slice_borrow(TEXT("payload"));
    return BODY_LAST;
}

static void trace_response(struct detached_subrequest *self) {
    if (pipeline_advance(self->exchange) != PIPELINE_RESPONDING)
        return;
    enum body_status status = BODY_MORE;
    while (status == BODY_MORE) {
        struct slice slice;
        status = subrequest_pull(self->exchange, (struct demand){.limit = 100}, &slice);
        buffer_append(&tracer.trace, slice_text(&slice));
        slice_release(&slice);
    }
    if (status != BODY_WAIT)
        detached_subrequest_end(self);
}

static enum step send_copy(struct exchange *exchange, const void *data) {
    static struct body payload = {.pull = pull_payload};
    struct field extra = {TEXT("X-Extra"), TEXT("1"), FIELD_OTHER};
    (void)data;
    detached =
        (struct detached_subrequest){.run = trace_response, .cancel = detached_subrequest_end};
    assert_true(detached_subrequest_begin(&detached, exchange,
                                          &(struct subrequest_options){
                                              .target = TEXT("/app/copy?a=1"),
                                              .method = TEXT("PUT"),
                                              .fields = &(struct fields){&extra, 1, 1},
                                              .body = &payload,
                                              .body_length = strlen("payload"),
                                          }));
    loop_defer(exchange_loop(exchange), &detached.task);
    return STEP_NEXT;
}

static void attach(struct compiler *compiler, struct scope *scope) {
    if (scope_matches(scope, "/fixed"))
        compile_add_action(compiler, scope, ON_ADMISSION, (struct action){.run = send_copy});
}

static struct peer *start_and_leave(struct scene *scene) {
    tracer_install(scene->fixture.server, attach);
    scene_start(scene, 1);
    struct peer *client =
        scene_client(scene, "GET /fixed HTTP/1.1\r\nHost: x\r\nX-Own: 2\r\nRange: x\r\n\r\n");
    assert_true(peer_has(client, "HTTP/1.1 200"));
    scene_hang_up(client);
    return scene_expect(scene, 0, "PUT /app/copy?a=1 HTTP/1.1\r\n");
}

static void a_detached_subrequest_outlives_its_client(void **state) {
    struct peer *server = start_and_leave(*state);
    assert_true(peer_has(server, "X-Own: 2\r\nX-Extra: 1\r\n") && !peer_has(server, "Range"));
    assert_true(peer_has(server, "Content-Length: 7\r\n") && peer_has(server, "\r\n\r\npayload"));
    peer_send(server, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nans");
    peer_send(server, "wer");
    assert_trace("answer");
    assert_null(detached.exchange);
}

static void a_stop_cancels_a_subrequest_that_no_client_awaits(void **state) {
    struct scene *scene = *state;
    struct peer *server = start_and_leave(scene);
    edge_stop(scene->fixture.server);
    assert_false(worker_maintain(scene->fixture.worker));
    assert_null(detached.exchange);
    assert_true(peer_is_closed(server));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_detached_subrequest_outlives_its_client),
        SCENE_TEST(a_stop_cancels_a_subrequest_that_no_client_awaits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
