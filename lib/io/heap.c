/* glibc shrinks its heap only from the top, so one live block keeps every page below it. */
#include "io/heap.h"

#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

void heap_trim(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
