/* A reply ends in the same place however it arrives, and a command reads back as it was given. */
#include "fuzz.h"

#include "proto/resp/resp.h"

static void read_items(struct text reply) {
    struct cursor cursor = cursor_of(reply);
    for (uint64_t left = 1; left; left--) {
        struct resp_item item;
        struct resp_redirect redirect;
        INSIST(resp_take(&cursor, &item) == RESP_WHOLE);
        left += item.count;
        if (resp_read_redirect(item.text, &redirect))
            INSIST(redirect.port && redirect.host.length < item.text.length);
    }
    INSIST(cursor_at_end(&cursor));
}

static void transcribe(struct text input, size_t step, struct buffer *transcript) {
    struct resp_scanner scanner = {0};
    enum resp_status status = RESP_PARTIAL;
    for (size_t length = 0; status == RESP_PARTIAL && length < input.length;) {
        length += MIN(step, input.length - length);
        struct text arrived = isolate(text_head(input, length));
        status = resp_scan(&scanner, arrived);
        free((void *)arrived.data);
    }
    if (status == RESP_WHOLE)
        read_items(text_head(input, scanner.length));
    buffer_format(transcript, "%d %zu", (int)status, scanner.length);
}

void fuzz(struct text input) {
    insist_that_splitting_changes_nothing(transcribe, input, 1 + input.length / 64);

    struct buffer command = roomy_buffer();
    const struct text words[] = {input, TEXT("")};
    resp_write_command(words, COUNT_OF(words), &command);
    struct cursor cursor = cursor_of(buffer_text(&command));
    struct resp_item item;
    INSIST(resp_take(&cursor, &item) == RESP_WHOLE && item.count == COUNT_OF(words));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        INSIST(resp_take(&cursor, &item) == RESP_WHOLE && text_equal(item.text, words[i]));
    INSIST(cursor_at_end(&cursor));
    buffer_release(&command);
}
