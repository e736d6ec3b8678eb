/* A hello that is read in passing: as a TCP stream, and as QUIC datagrams behind their lengths. */
#include "fuzz.h"

#include "base/cursor.h"
#include "proto/preread/preread.h"

static void describe(enum preread_status status, const struct preread_facts *facts,
                     struct buffer *transcript) {
    INSIST(status != PREREAD_OUT_OF_MEMORY);
    INSIST(facts->server_name.length <= SERVER_NAME_LIMIT);
    INSIST(facts->server_name.data ? status == PREREAD_DONE : !facts->server_name.length);
    buffer_append_byte(transcript, (char)status);
    buffer_append(transcript, facts->server_name);
    buffer_append(transcript, facts->protocols);
    buffer_append(transcript, facts->version);
}

static void transcribe_stream(struct text input, size_t step, struct buffer *transcript) {
    struct tls_preread reader = tls_preread_of(&memory_system);
    struct preread_facts facts = {0};
    enum preread_status status = PREREAD_INCOMPLETE;
    while (input.length && status == PREREAD_INCOMPLETE)
        status = tls_preread_take(&reader, take_bytes(&input, step), &facts);
    describe(status, &facts, transcript);
    tls_preread_release(&reader);
}

static void read_datagrams(struct text input) {
    struct quic_preread reader = {.memory = &memory_system};
    struct preread_facts facts = {0};
    enum preread_status status = PREREAD_INCOMPLETE;
    struct cursor cursor = cursor_of(input);
    for (struct text bytes; status == PREREAD_INCOMPLETE && cursor_vector(&cursor, 2, &bytes);) {
        struct text datagram = isolate(bytes);
        status = quic_preread_take(&reader, datagram, &facts);
        free((void *)datagram.data);
    }
    struct buffer transcript = roomy_buffer();
    describe(status, &facts, &transcript);
    buffer_release(&transcript);
    quic_preread_release(&reader);
}

void fuzz(struct text input) {
    insist_that_splitting_changes_nothing(transcribe_stream, input, 1 + input.length % 7);
    read_datagrams(input);
}
