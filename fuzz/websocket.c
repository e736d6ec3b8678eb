/* WebSocket frames from a client, with and without permessage-deflate, and offers of that. */
#include "fuzz.h"

#include "edge_features.h"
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

static void read_all(struct text input, size_t step, struct websocket_zlib *zlib,
                     struct buffer *transcript) {
    struct websocket_reader reader;
    websocket_reader_init(&reader, &memory_system, LARGEST_MESSAGE);
    reader.zlib = zlib;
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

static void transcribe(struct text input, size_t step, struct buffer *transcript) {
    struct websocket_zlib zlib = {0};
    read_all(input, step, NULL, transcript);
    read_all(input, step, &zlib, transcript);
    if (FEATURE_GZIP)
        websocket_zlib_release(&zlib, &memory_system);
}

static void check_round_trip(struct text message) {
    struct websocket_zlib zlib = {0};
    struct buffer compressed = buffer_growing(NULL, 0, &memory_system, message.length + 1);
    struct buffer inflated = buffer_growing(NULL, 0, &memory_system, message.length + 1);
    if (websocket_deflate(&zlib, &memory_system, message, &compressed))
        INSIST(!websocket_inflate(&zlib, &memory_system, buffer_text(&compressed), &inflated) &&
               text_equal(buffer_text(&inflated), message));
    buffer_release(&compressed);
    buffer_release(&inflated);
    websocket_zlib_release(&zlib, &memory_system);
}

void fuzz(struct text input) {
    char storage[128];
    struct buffer answer = buffer_over(storage, sizeof storage);
    bool is_accepted = websocket_accept_deflate(input, &answer);
    INSIST(is_accepted == (answer.length != 0) && !answer.failed);
    if (FEATURE_GZIP)
        check_round_trip(input);
    insist_that_splitting_changes_nothing(transcribe, input, 1 + input.length % 7);
}
