/* A client's frames, and then the upstream's answers, through the whole exchange. */
#include "rig.h"

static void insist_on_whole_frames(struct text received) {
    while (received.length) {
        size_t length = 0;
        for (int i = 0; i < 3; i++)
            length = length << 8 | take_byte(&received);
        INSIST(take_bytes(&received, 6 + length).length == 6 + length);
    }
}

void fuzz(struct text input) {
    size_t step = input.length % 3 ? SIZE_MAX : 1 + input.length % 23;
    struct text frames = take_part(&input);
    struct rig rig;
    rig_begin(&rig, input);
    INSIST(fixture_start(&rig.fixture));
    struct peer client = peer_connect(&rig.fixture);
    peer_offer(&client, TEXT("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"));
    rig_converse(&rig, &client, frames, step);
    insist_on_whole_frames(buffer_text(&client.received));
    peer_close(&client);
    rig_end(&rig);
}
