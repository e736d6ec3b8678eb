/* No program is run on Windows, where a script would need a shell and its quoting. */
#include "io/program.h"

#include <errno.h>

int64_t program_start(const char *const *words) {
    (void)words;
    return -ENOSYS;
}

bool program_has_ended(int64_t process, int *status) {
    (void)process;
    *status = 1;
    return true;
}

void program_kill(int64_t process) {
    (void)process;
}
