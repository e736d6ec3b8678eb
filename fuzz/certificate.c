/* A client's certificate, as variables show it: in printable ASCII, or not at all. */
#include "fuzz.h"

#include "proto/tls/certificate.h"

void fuzz(struct text input) {
    for (enum certificate_part part = CERTIFICATE_SUBJECT; part <= CERTIFICATE_ESCAPED_PEM;
         part++) {
        struct buffer shown = roomy_buffer();
        certificate_write(input, part, &shown);
        for (size_t i = 0; !shown.failed && i < shown.length; i++)
            INSIST(shown.data[i] >= ' ' && shown.data[i] <= '~');
        buffer_release(&shown);
    }
}
