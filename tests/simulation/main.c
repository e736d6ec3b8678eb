/*
 * Usage: simulation seeds|allocations FIRST COUNT
 * Runs those seeds: as they are, or once for each allocation, with that one failing.
 */
#include "world.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* For a crash, or a sanitizer's report, to say where it was. */
static char whereabouts[64];

static void say_where(int number) {
    ptrdiff_t ignored = write(STDERR_FILENO, whereabouts, (unsigned)strlen(whereabouts));
    (void)ignored;
    raise(number);
}

/* A sanitizer's own handler stays, since it says more and then aborts. */
static void say_where_on(int number) {
#ifdef _WIN32
    signal(number, say_where);
#else
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(number,
                  &(struct sigaction){.sa_handler = say_where, .sa_flags = (int)SA_RESETHAND},
                  NULL);
#endif
}

static bool run(uint64_t seed, long failing) {
    snprintf(whereabouts, sizeof whereabouts, "seed %ju, failing allocation %ld\n", (uintmax_t)seed,
             failing);
    return world_run(seed, failing);
}

int main(int count, char **arguments) {
    if (count != 4 ||
        (strcmp(arguments[1], "seeds") != 0 && strcmp(arguments[1], "allocations") != 0)) {
        fputs("usage: simulation seeds|allocations FIRST COUNT\n", stderr);
        return 2;
    }
    say_where_on(SIGABRT);
    say_where_on(SIGSEGV);
    uint64_t first = strtoull(arguments[2], NULL, 10);
    uint64_t end = first + strtoull(arguments[3], NULL, 10);
    bool fails_allocations = arguments[1][0] == 'a';
    size_t runs = 0;
    for (uint64_t seed = first; seed < end; seed++, runs++)
        for (long failing = fails_allocations; run(seed, failing) && fails_allocations; failing++)
            runs++;
    printf("%zu runs\n", runs);
    return runs == 0;
}
