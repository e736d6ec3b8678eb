/* Windows can't pass a socket that is tied to a completion port, so no handover ever begins. */
#include "io/passing.h"

#include <errno.h>

int passing_adopt(int socket) {
    (void)socket;
    return -ENOSYS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other systems write to it. */
int passing_open_datagrams(int ends[2]) {
    (void)ends;
    return -ENOSYS;
}

void passing_close(int descriptor) {
    (void)descriptor;
}

int passing_send(int socket, struct text bytes, int descriptor, uint64_t deadline) {
    (void)socket, (void)bytes, (void)descriptor, (void)deadline;
    return -ENOSYS;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): other systems write to them. */
int passing_receive(int socket, char *bytes, size_t length, int *descriptor, uint64_t deadline) {
    (void)socket, (void)bytes, (void)length, (void)descriptor, (void)deadline;
    return -ENOSYS;
}
