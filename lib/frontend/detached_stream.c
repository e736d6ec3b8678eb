/* Detaching a stream from its connection, and running it until the upstream has answered. */
#include "frontend/stream.h"

#include "pipeline/pipeline.h"
#include "worker/admission.h"

struct detachment {
    struct connection connection;
    struct stream *stream;
    void *allocation; /* NULL while the driver still owns it. */
    enum admission admission;
    struct relayed relayed;
};

static void end(struct connection *connection) {
    struct detachment *detachment = CONTAINER_OF(connection, struct detachment, connection);
    struct stream *stream = detachment->stream;
    struct worker *worker = connection->listener->worker;
    void *allocation = detachment->allocation;
    if (detachment->admission == ADMISSION_COUNTED)
        admission_uncount(connection->listener, session_sender(&stream->exchange.session));
    worker_remove_entry(connection);
    stream->detachment = NULL;
    stream_close(stream);
    memory_free(worker->loop.memory, allocation);
}

static void carry_on(struct connection *connection) {
    (void)connection;
}

static const struct connection_driver driver = {.drain = carry_on, .close = end};

/* Once the response has begun, its next byte ends the request, as a failed write would. */
static bool is_waiting(struct exchange *exchange) {
    enum pipeline_status status = pipeline_advance(exchange);
    if (!exchange->outlives_client || status != PIPELINE_RESPONDING || !exchange->response_body)
        return exchange->outlives_client && status == PIPELINE_WAITING;
    struct slice slice;
    enum body_status pulled =
        body_pull(exchange->response_body, (struct demand){.limit = 1}, &slice);
    slice_release(&slice);
    return pulled == BODY_WAIT;
}

static void run(struct task *task) {
    struct stream *stream = CONTAINER_OF(task, struct stream, task);
    if (!is_waiting(&stream->exchange))
        end(&stream->detachment->connection);
}

static void consume_nothing(struct stream *stream, size_t count) {
    (void)stream, (void)count;
}

static void unhook_from_connection(struct stream *stream, struct detachment *detachment) {
    /* The request has ended and nothing is sent, so no other operation is called. */
    static const struct stream_ops ops = {.consume = consume_nothing};
    struct exchange *exchange = &stream->exchange;
    struct session *session = &exchange->session;
    if (session->relayed) {
        detachment->relayed = *session->relayed;
        /* If memory is out, the variables about the extensions are empty from here on. */
        detachment->relayed.extensions = arena_copy(&exchange->arena, session->relayed->extensions);
        session->relayed = &detachment->relayed;
    }
    session->tls = NULL;
    session->socket = IO_NO_DESCRIPTOR;
    exchange->inform = NULL;
    exchange->measure = NULL;
    exchange->presence = PRESENCE_ENDED;
    stream->ops = &ops;
    stream->task.run = run;
    stream->detachment = detachment;
    idle_timeout_end(&stream->sending);
}

static bool copy_certificate(struct exchange *exchange) {
    struct text borrowed = exchange->client_certificate;
    struct text copy = borrowed.length ? arena_copy(&exchange->arena, borrowed) : TEXT_NONE;
    if (copy.data)
        exchange->client_certificate = copy;
    return copy.data || !borrowed.length;
}

bool stream_detach(struct stream *stream, struct worker_listener *listener) {
    struct exchange *exchange = &stream->exchange;
    const struct worker *worker = listener->worker;
    /* Detached streams cost a client less than connections, so they get only half the table. */
    if (!exchange->outlives_client || stream->stage != STREAM_SERVING || stream->broken ||
        !stream->request_ended || !worker_has_room(worker) ||
        worker->connection_count > worker->capacity.connections / 2)
        return false;
    struct detachment *detachment = ARENA_NEW(&exchange->arena, struct detachment);
    if (!detachment || !copy_certificate(exchange))
        return false;
    detachment->admission = admission_count(listener, session_sender(&exchange->session));
    if (detachment->admission == ADMISSION_REFUSED)
        return false;
    detachment->stream = stream;
    unhook_from_connection(stream, detachment);
    worker_add_entry(listener, &detachment->connection, &driver);
    stream_wake(stream);
    return true;
}

bool stream_adopt_allocation(struct stream *stream, void *allocation) {
    if (stream->detachment)
        stream->detachment->allocation = allocation;
    return stream->detachment != NULL;
}
