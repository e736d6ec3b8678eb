/* The function that libFuzzer looks for. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length); /* NOLINT: its name is fixed. */

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) { /* NOLINT */
    fuzz((struct text){(const char *)bytes, length});
    return 0;
}
