/* Reading whole files and resolving names while a configuration loads. */
#include "io/posix/posix.h"

#include "io/blocking.h"

#include <fcntl.h>
#include <glob.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

int posix_read_and_close(int file, struct buffer *contents) {
    if (file < 0)
        return file;
    char bytes[4 * KIB];
    ptrdiff_t count = 0;
    while (!contents->failed && (count = read(file, bytes, sizeof bytes)) > 0)
        buffer_append(contents, (struct text){bytes, (size_t)count});
    int error = count < 0 ? posix_error() : 0;
    close(file);
    memory_wipe(bytes, sizeof bytes);
    if (contents->failed)
        return contents->limit - contents->length < sizeof bytes ? -EFBIG : -ENOMEM;
    return error;
}

int blocking_read_file(const char *path, struct buffer *contents) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return posix_read_and_close(file < 0 ? posix_error() : file, contents);
}

static int stops_glob(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

int blocking_glob(const char *pattern, struct buffer *paths) {
    glob_t found = {0};
    int status = glob(pattern, 0, stops_glob, &found);
    int error = status == GLOB_NOSPACE ? -ENOMEM : status == GLOB_ABORTED ? posix_error() : 0;
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
        buffer_append(paths, (struct text){found.gl_pathv[i], strlen(found.gl_pathv[i]) + 1});
    globfree(&found);
    return paths->failed ? -ENOMEM : error;
}

bool environment_append(const char *name, struct buffer *value) {
    const char *found = getenv(name); /* NOLINT(concurrency-mt-unsafe): we never set any. */
    buffer_append(value, text_of(found));
    return found != NULL;
}

size_t blocking_resolve(const char *name, struct address *addresses, size_t capacity,
                        struct problem *problem) {
    struct addrinfo *answers;
    int error = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &answers);
    if (error) {
        problem_set(problem, "can't resolve \"%s\": %s", name, gai_strerror(error));
        return 0;
    }
    size_t count = 0;
    for (struct addrinfo *answer = answers; answer; answer = answer->ai_next)
        native_collect(answer->ai_addr, answer->ai_addrlen, addresses, &count, capacity);
    freeaddrinfo(answers);
    return count;
}
