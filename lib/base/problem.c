/* Formatting a problem's message. */
#include "base/problem.h"

#include <stdio.h>

bool problem_set(struct problem *problem, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    problem_vset(problem, format, arguments);
    va_end(arguments);
    return false;
}

bool problem_vset(struct problem *problem, const char *format, va_list arguments) {
    /* A copy lets the arguments quote the message that is being replaced. */
    struct problem next = {0};
    if (vsnprintf(next.message, sizeof next.message, format, arguments) < 0)
        next.message[0] = '\0';
    for (char *c = next.message; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    *problem = next;
    return false;
}

bool problem_out_of_memory(struct problem *problem) {
    problem_set(problem, "out of memory");
    problem->out_of_memory = true;
    return false;
}
