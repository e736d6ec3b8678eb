/* A stored body as a response's, from memory or from its file, while it arrives or afterwards. */
#pragma once

#include "modules/cache/ranges.h"
#include "modules/cache/store/content.h"

/* Where a reader that falls behind may put bytes aside, and how many. */
struct backlog_limits {
    const char *folder;
    size_t memory_bytes;
    uint64_t file_bytes;
};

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

    struct spool *backlog; /* NULL unless it has fallen behind a body that is no longer stored. */
    uint64_t backlog_start;
};

/* The reader starts zeroed. */
void reader_init(struct content_reader *reader, struct exchange *exchange);
/* The content must last until the reader is closed. `is_followed` if its follower is listed. */
void reader_open(struct content_reader *reader, struct content *content, bool is_followed);
/*
 * Call this each time that the exchange's task runs. If a body that is no longer stored would wait
 * for this reader while others want more, the reader moves its share into a spool.
 */
void reader_keep_up(struct content_reader *reader, const struct backlog_limits *limits);
/* It may be called again, and on a reader that was never opened. */
void reader_close(struct content_reader *reader);
