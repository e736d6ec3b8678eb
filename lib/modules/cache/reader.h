/* A stored body as a response's, from memory or from its file, while it arrives or afterwards. */
#pragma once

#include "modules/cache/ranges.h"
#include "modules/cache/store/content.h"

struct content_reader {
    struct seekable source;
    struct exchange *exchange;
    struct hold *hold; /* Keeps the content for slices that outlast the reader. May be NULL. */
    struct content *content;
    uint64_t position;
    struct follower follower;
    bool is_following;

    /* For a file. */
    uint64_t warm_start, warm_end; /* This was in the page cache when it was last asked about. */
    struct file_job *job;
    struct slice fetched;
    int error;
};

/* The reader starts zeroed. */
void reader_init(struct content_reader *reader, struct exchange *exchange);
/* The content must last until the reader is closed. `is_followed` if its follower is listed. */
void reader_open(struct content_reader *reader, struct content *content, bool is_followed);
/* It may be called again, and on a reader that was never opened. */
void reader_close(struct content_reader *reader);
