/* The C library's heap, which the whole process shares. */
#pragma once

/* Gives its free pages back to the system, if the C library doesn't do that by itself. */
void heap_trim(void);
