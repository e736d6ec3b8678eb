/* A multipart body: where it is split changes nothing, and no file name has a folder in it. */
#include "fuzz.h"

#include "proto/multipart/multipart.h"

static void note_head(const struct part_head *head, struct buffer *transcript) {
    const char *filename = head->filename ? head->filename : "-";
    INSIST(!strpbrk(filename, "/\\\r\n") && strcmp(filename, "..") != 0);
    INSIST(!strpbrk(head->name, "\r\n") && !strpbrk(head->type, "\r\n"));
    buffer_format(transcript, "<%s|%s|%s>", head->name, filename, head->type);
}

static void transcribe(struct text input, size_t step, struct buffer *transcript) {
    struct multipart parser;
    if (!multipart_begin(&parser, take_part(&input)))
        return;
    enum multipart_event event = MULTIPART_NEEDS_MORE;
    while (input.length && event != MULTIPART_MALFORMED) {
        struct text piece = isolate(take_bytes(&input, step));
        struct text rest = piece;
        struct text data;
        while ((event = multipart_next(&parser, &rest, &data)) != MULTIPART_NEEDS_MORE &&
               event != MULTIPART_MALFORMED) {
            if (event == MULTIPART_PART_BEGINS)
                note_head(&parser.part, transcript);
            else
                buffer_append(transcript, event == MULTIPART_DATA ? data : TEXT("<end>"));
        }
        free((void *)piece.data);
    }
    INSIST(!multipart_is_whole(&parser) || !parser.fault);
    buffer_format(transcript, "%d %s", multipart_is_whole(&parser),
                  parser.fault ? parser.fault : "");
}

void fuzz(struct text input) {
    size_t step = 1 + take_byte(&input) % 16;
    insist_that_splitting_changes_nothing(transcribe, input, step);
}
