/* A health reply is read within its bounds, and a request for any service is well-formed. */
#include "fuzz.h"

#include "proto/grpc/grpc.h"

void fuzz(struct text input) {
    enum grpc_health health = grpc_read_health_response(input);
    INSIST(health != GRPC_SERVING || (input.length >= 7 && input.data[0] == 0));
    if (health != GRPC_MALFORMED)
        INSIST(grpc_read_health_response(text_head(input, input.length - 1)) == GRPC_MALFORMED);

    /* Read as a reply, a request is a message with one field that has to be skipped. */
    struct buffer request = roomy_buffer();
    grpc_write_health_request(input, &request);
    INSIST(grpc_read_health_response(buffer_text(&request)) == GRPC_NOT_SERVING);
    buffer_release(&request);
}
