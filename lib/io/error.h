/* Words for the negated errno values that this folder's calls return. */
#pragma once

struct error_text {
    char text[96];
};

/* By value, so that `io_error(code).text` can be an argument of a log call on any thread. */
struct error_text io_error(int code);
