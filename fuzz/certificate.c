/* A client's certificate, as variables show it: in printable ASCII, or not at all. */
#include "fuzz.h"

#include "proto/tls/certificate.h"

void fuzz(struct text input) {
    for (enum certificate_part part = CERTIFICATE_SUBJECT; part <= CERTIFICATE_LEGACY_ISSUER;
         part++) {
        struct buffer shown = roomy_buffer();
        certificate_write(input, part, &shown);
        for (size_t i = 0; !shown.failed && i < shown.length; i++)
            INSIST((shown.data[i] >= ' ' && shown.data[i] <= '~') ||
                   (part == CERTIFICATE_PEM && shown.data[i] == '\n') ||
                   (part == CERTIFICATE_ONE_LINE_PEM && shown.data[i] == '\t'));
        buffer_release(&shown);
    }
}
