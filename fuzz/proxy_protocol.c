/* PROXY protocol headers: no start of a good one is refused, and what we write reads the same. */
#include "fuzz.h"

#include "proto/proxy_protocol/proxy_protocol.h"

static void insist_on_round_trip(const struct relayed *relayed,
                                 void (*write)(const struct relayed *, struct buffer *)) {
    char storage[107];
    struct buffer header = buffer_over(storage, sizeof storage);
    write(relayed, &header);
    struct text bytes = buffer_text(&header);
    struct relayed again;
    INSIST(!header.failed && proxy_protocol_read(&bytes, &again) == PROXY_PROTOCOL_WHOLE);
    INSIST(bytes.length == 0 && address_equal(&again.source, &relayed->source));
}

void fuzz(struct text input) {
    struct text rest = input;
    struct relayed relayed;
    enum proxy_protocol_status status = proxy_protocol_read(&rest, &relayed);
    INSIST(status != PROXY_PROTOCOL_PARTIAL || input.length < PROXY_PROTOCOL_LONGEST);
    if (status != PROXY_PROTOCOL_WHOLE)
        return;
    for (size_t length = 0; length < input.length - rest.length; length++) {
        struct text start = isolate(text_head(input, length));
        INSIST(proxy_protocol_read(&(struct text){start.data, length}, &(struct relayed){0}) ==
               PROXY_PROTOCOL_PARTIAL);
        free((void *)start.data);
    }
    insist_on_round_trip(&relayed, proxy_protocol_write_v1);
    insist_on_round_trip(&relayed, proxy_protocol_write_v2);
}
