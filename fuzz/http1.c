/* A client's bytes, and then the upstream's answers, through the whole exchange. */
#include "rig.h"

void fuzz(struct text input) {
    size_t step = input.length % 3 ? SIZE_MAX : 1 + input.length % 23;
    struct text request = take_part(&input);
    struct rig rig;
    rig_begin(&rig, input);
    INSIST(fixture_start(&rig.fixture));
    struct peer client = peer_connect(&rig.fixture);
    rig_converse(&rig, &client, request, step);
    insist_on_a_sound_head(buffer_text(&client.received));
    peer_close(&client);
    rig_end(&rig);
}
