/* WebSocket frames from a client. */
#include "fuzz.h"

#include "proto/websocket/websocket.h"

enum {
    LARGEST_MESSAGE = 300
};

static void note(enum websocket_result result, const struct websocket_event *event,
                 struct buffer *transcript) {
    if (result == WEBSOCKET_FAILED)
        buffer_append(transcript, TEXT("failed"));
    if (result != WEBSOCKET_EVENT)
        return;
    INSIST(event->payload.length <= LARGEST_MESSAGE &&
           event->payload.data[event->payload.length] == '\0');
    INSIST((event->opcode != WEBSOCKET_TEXT && event->opcode != WEBSOCKET_CLOSE) ||
           utf8_is_valid(event->payload));
    buffer_format(transcript, "%d %d %zu:", event->opcode,
                  event->opcode == WEBSOCKET_CLOSE ? event->code : 0, event->payload.length);
    buffer_append(transcript, event->payload);
}

static void transcribe(struct text input, size_t step, struct buffer *transcript) {
    struct websocket_reader reader;
    websocket_reader_init(&reader, &memory_system, LARGEST_MESSAGE);
    for (enum websocket_result result = WEBSOCKET_MORE;
         input.length && result != WEBSOCKET_FAILED;) {
        struct text piece = isolate(text_head(input, step));
        struct text unread = piece;
        struct websocket_event event;
        result = websocket_read(&reader, &unread, &event);
        note(result, &event, transcript);
        input = text_skip(input, piece.length - unread.length);
        free((void *)piece.data);
    }
    websocket_reader_release(&reader);
}

void fuzz(struct text input) {
    insist_that_splitting_changes_nothing(transcribe, input, 1 + input.length % 7);
}
