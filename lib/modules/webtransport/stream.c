/* A stream's task, which passes the client's bytes to the host and the host's to the client. */
#include "modules/webtransport/webtransport.h"

enum {
    READS_PER_TURN = 8,
    LARGEST_CHUNK = 64 << 10
};

static struct loop *loop_of(const edge_stream *stream) {
    return exchange_loop(stream->session->exchange);
}

static struct stream_controls controls_of(edge_stream *stream) {
    handle_lock(&stream->handle);
    struct stream_controls controls = stream->controls;
    handle_unlock(&stream->handle);
    return controls;
}

static void call(edge_stream *stream, edge_stream_callback *callback) {
    if (!callback)
        return;
    handle_enter(&stream->handle);
    callback(stream->session->options->user, stream);
    handle_leave(&stream->handle);
}

static void call_with_code(edge_stream *stream, edge_stream_error_callback *callback,
                           uint64_t http3_code) {
    uint32_t code;
    bool has_code = webtransport_code_from_http3(http3_code, &code);
    if (!callback)
        return;
    handle_enter(&stream->handle);
    callback(stream->session->options->user, stream,
             has_code ? (int64_t)code : EDGE_WEBTRANSPORT_NO_CODE);
    handle_leave(&stream->handle);
}

static void deliver_chunk(edge_stream *stream, struct text bytes, bool last) {
    const edge_webtransport_options *options = stream->session->options;
    edge_chunk chunk = chunk_of(bytes, last);
    if (!options->on_stream_data)
        return;
    handle_enter(&stream->handle);
    options->on_stream_data(options->user, stream, &chunk);
    handle_leave(&stream->handle);
}

/* Returns whether there may be more to read at once. Even a paused host is told of a reset. */
static bool read_chunk(edge_stream *stream) {
    struct webtransport_stream *core = stream->core;
    struct stream_controls controls = controls_of(stream);
    if (controls.stops)
        webtransport_stop(core, webtransport_code_to_http3(controls.stop_code));
    if (controls.is_paused && !core->was_reset)
        return false;
    struct slice slice;
    enum webtransport_input input = webtransport_read(core, LARGEST_CHUNK, &slice);
    if (input == WEBTRANSPORT_RESET)
        call_with_code(stream, stream->session->options->on_stream_reset, core->reset_code);
    else if (input != WEBTRANSPORT_WAIT)
        deliver_chunk(stream, slice_text(&slice), input == WEBTRANSPORT_LAST);
    slice_release(&slice);
    return input == WEBTRANSPORT_MORE;
}

static void note_stop(edge_stream *stream) {
    struct webtransport_stream *core = stream->core;
    if (!core->is_writing || !core->quic.is_stopped)
        return;
    webtransport_reset(core, core->quic.stop_code);
    handle_lock(&stream->handle);
    stream->is_stopped = true;
    handle_unlock(&stream->handle);
    call_with_code(stream, stream->session->options->on_stream_stopped, core->quic.stop_code);
}

/* Returns whether a buffer was waiting. After the host's last buffer, this ends the stream. */
static bool take_host_buffer(edge_stream *stream) {
    handle_lock(&stream->handle);
    struct host_buffer *buffer = host_buffer_queue_pop(&stream->queue);
    bool is_written = stream->controls.is_written && !stream->controls.resets;
    handle_unlock(&stream->handle);
    if (!buffer && is_written)
        webtransport_end(stream->core);
    if (!buffer)
        return false;
    host_buffer_reader_open(&stream->output, buffer, 0);
    block_release(&buffer->block);
    return true;
}

bool host_stream_write_some(struct webtransport_stream *core, struct host_buffer_reader *output) {
    size_t room = webtransport_room(core);
    if (!room)
        return false;
    struct slice slice = host_buffer_reader_cut(output, room);
    webtransport_write(core, slice);
    slice_release(&slice);
    return true;
}

/* Returns whether there may be more to write at once. */
static bool write_piece(edge_stream *stream) {
    return host_buffer_reader_is_empty(&stream->output)
               ? take_host_buffer(stream)
               : host_stream_write_some(stream->core, &stream->output);
}

static void send_output(edge_stream *stream) {
    struct webtransport_stream *core = stream->core;
    struct stream_controls controls = controls_of(stream);
    if (controls.resets)
        webtransport_reset(core, webtransport_code_to_http3(controls.reset_code));
    if (controls.stops)
        webtransport_stop(core, webtransport_code_to_http3(controls.stop_code));
    while (core->is_writing && write_piece(stream))
        send_queue_note_sent(&stream->session->sending);
    if (!core->is_writing || !host_buffer_queue_take_recovery(&stream->queue, &stream->handle))
        return;
    call(stream, stream->session->options->on_stream_writable);
    loop_defer(loop_of(stream), &stream->task);
}

void host_stream_serve(edge_stream *stream) {
    struct webtransport_stream *core = stream->core;
    note_stop(stream);
    int reads = 0;
    while (reads < READS_PER_TURN && read_chunk(stream))
        reads++;
    if (reads == READS_PER_TURN)
        loop_defer(loop_of(stream), &stream->task);
    send_output(stream);
    if (core->is_reading || core->is_writing)
        return;
    host_stream_finish(stream);
    webtransport_stream_release(core);
}

static void run(struct task *task) {
    host_stream_serve(CONTAINER_OF(task, edge_stream, task));
}

void host_stream_start(edge_stream *stream, struct webtransport_stream *core) {
    stream->task.run = run;
    stream->handle.task = &stream->task;
    stream->core = core;
    core->user = stream;
    list_append(&stream->session->streams, &stream->link);
    if (!stream->is_ours)
        call(stream, stream->session->options->on_stream);
}

void host_stream_finish(edge_stream *stream) {
    edge_webtransport *session = stream->session;
    handle_close(&stream->handle);
    link_remove(&stream->link);
    task_cancel(&stream->task);
    host_buffer_reader_release(&stream->output);
    host_buffer_queue_release(&stream->queue);
    handle_lock(&session->handle);
    session->own_streams -= stream->is_ours;
    handle_unlock(&session->handle);
    call(stream, session->options->on_stream_end);
    handle_release(stream);
}
