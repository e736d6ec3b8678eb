/* Reads the CAs that the system trusts, and says why if it can't. */
#include "io/native.h"

#include "io/blocking.h"
#include "io/error.h"

/* A system's bundle and its folder have about 200 KiB each. */
#define LARGEST_STORE (16 * MIB)

bool blocking_read_authorities(const struct memory *memory, struct buffer *contents,
                               struct problem *problem) {
    *contents = buffer_growing(NULL, 0, memory, LARGEST_STORE);
    int error = system_read_authorities(contents);
    if (error == -ENOMEM || (!error && contents->failed))
        return problem_out_of_memory(problem);
    if (error)
        return problem_set(problem, "can't read the system's CA certificates: %s",
                           io_error(error).text);
    return contents->length || problem_set(problem, "the system has no CA certificates");
}
