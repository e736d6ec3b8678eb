/* A format, and a datagram. An ID that decodes is the one that its parts encode to. */
#include "fuzz.h"

#include "proto/quic_lb/quic_lb.h"

void fuzz(struct text input) {
    struct quic_lb_format format = {.key = "a key for tests"};
    format.config_id = take_byte(&input) % 8;
    format.server_id_length = take_byte(&input) % 32;
    format.nonce_length = take_byte(&input) % 32;
    format.encrypted = take_byte(&input) % 2;
    struct problem problem;
    struct text id;
    if (!quic_lb_find_id(input, &id) || !quic_lb_check(&format, &problem))
        return;
    struct quic_lb codec;
    uint8_t block[QUIC_LB_LONGEST_BLOCK];
    uint8_t again[1 + QUIC_LB_LONGEST_BLOCK];
    size_t length = quic_lb_length(&format);
    INSIST(quic_lb_init(&codec, &format, &memory_system));
    if (quic_lb_decode(&codec, id, block))
        INSIST(quic_lb_encode(&codec, block, again, length) &&
               memcmp(again + 1, id.data + 1, length - 1) == 0);
    quic_lb_release(&codec);
}
