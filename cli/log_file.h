/* The system's side of an error log. posix/ and windows/ each have all of it. */
#pragma once

#include "log.h"

#include <stddef.h>
#include <time.h>

/* Returns a descriptor, or a negative number with the reason in errno. */
int log_file_duplicate(int descriptor);
void log_file_close(int descriptor);
/* Whether all the bytes were written, which happens in one piece. */
bool log_file_write(struct log *log, const char *bytes, size_t length);
bool log_file_is_at(const struct log *log, const char *path);
/* Makes `log` write to the file of `other`, while other threads are using it. */
bool log_file_replace(struct log *log, struct log *other);

/* The present time in GMT. */
struct tm log_file_time(void);
