/* A bell is a pipe. */
#include "io/posix.h"

#include "io/bell.h"

#include <fcntl.h>
#include <unistd.h>

int bell_open(struct bell *bell) {
#if LINUX_FAST_PATHS
    return pipe2(bell->descriptors, O_CLOEXEC | O_NONBLOCK) == 0 ? 0 : -errno;
#else
    if (pipe(bell->descriptors) != 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(bell->descriptors); i++) {
        fcntl(bell->descriptors[i], F_SETFD, FD_CLOEXEC);
        fcntl(bell->descriptors[i], F_SETFL, O_NONBLOCK);
    }
    return 0;
#endif
}

void bell_close(struct bell *bell) {
    close(bell->descriptors[0]);
    close(bell->descriptors[1]);
}

void bell_ring(const struct bell *bell) {
    int saved = errno;
    /* It fails only when the pipe is full, and then the bell has rung already. */
    if (write(bell->descriptors[1], "", 1) < 0)
        errno = saved;
}

void bell_silence(const struct bell *bell) {
    char rings[256];
    while (read(bell->descriptors[0], rings, sizeof rings) == (ptrdiff_t)sizeof rings)
        continue;
}
