/* SSI pages: where one is split changes nothing, and a command's parts lie within it. */
#include "fuzz.h"

#include "modules/ssi/scanner.h"

static void write_command(struct text text, struct buffer *transcript) {
    struct text alone = isolate(text);
    struct ssi_command command;
    buffer_append(transcript, TEXT("\xfe["));
    if (ssi_parse(alone, &command)) {
        buffer_append(transcript, command.name);
        for (size_t i = 0; i < command.count; i++) {
            buffer_append(transcript, command.parameters[i].name);
            buffer_append(transcript, command.parameters[i].value);
        }
    }
    buffer_append(transcript, TEXT("]\xfe"));
    free((void *)alone.data);
}

static void transcribe(struct text input, size_t step, struct buffer *transcript) {
    struct ssi_scanner scanner = ssi_scanner_of(&memory_system, 64);
    while (input.length) {
        struct text piece = isolate(take_bytes(&input, step));
        for (struct text rest = piece, text; rest.length;) {
            if (ssi_scan(&scanner, &rest, &text) == SSI_TEXT)
                buffer_append(transcript, text);
            else
                write_command(text, transcript);
        }
        free((void *)piece.data);
    }
    buffer_append(transcript, ssi_scan_end(&scanner));
    ssi_scanner_release(&scanner);
}

void fuzz(struct text input) {
    size_t step = 1 + take_byte(&input) % 8;
    insist_that_splitting_changes_nothing(transcribe, input, step);
}
