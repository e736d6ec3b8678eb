/* The WebTransport phase of a build without HTTP/3. */
#include "handlers/handlers.h"

enum step handle_webtransport(struct exchange *exchange) {
    (void)exchange;
    return STEP_NEXT;
}
