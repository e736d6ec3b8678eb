/*
 * A disk that fills up, for LD_PRELOAD. While the file $FULL_GATE exists, no other file can be
 * written beyond that file's size.
 */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset) {
    const char *gate = getenv("FULL_GATE");
    struct stat room;
    if (gate && stat(gate, &room) == 0 && offset + (off64_t)size > room.st_size) {
        if (offset >= room.st_size) {
            errno = ENOSPC;
            return -1;
        }
        size = (size_t)(room.st_size - offset);
    }
    return ((__typeof__(&pwrite64))dlsym(RTLD_NEXT, "pwrite64"))(descriptor, bytes, size, offset);
}
