/*
 * A stream socket, with or without TLS, to a client or an upstream. It holds memory only for bytes
 * that its owner hasn't consumed or its peer hasn't taken, and schedules `task` whenever either may
 * have changed.
 */
#pragma once

#include "base/slice_queue.h"
#include "io/error.h"
#include "loop/loop.h"
#include "proto/tls/tls.h"

struct channel {
    struct io_watch watch;
    struct task task;
    struct loop *loop;
    struct tls_session *tls; /* Owned; NULL for plain text. */
    struct slice unread;
    struct slice_queue *unsent; /* Allocated only while writing is blocked. */
    /* Negated errno values, kept apart because an answer can be read after a failed write. */
    int16_t read_error;
    int16_t write_error;
    bool readable : 1;
    bool writable : 1;
    bool connecting : 1;
    bool in_handshake : 1; /* The socket has connected, and the TLS handshake is under way. */
    bool heavy : 1;        /* The next input needs public-key work. */
    bool ended : 1;        /* The peer will send no more. */
    bool truncated : 1;    /* The peer ended TLS without close_notify. */
    bool ending : 1;       /* We will send no more than is queued. */
    /* Set this before the last write, so that the data and the FIN can share a packet. */
    bool end_follows : 1;
    /* If the first byte is a letter, as in an HTTP request, the channel drops its TLS. */
    bool may_be_plain : 1;
};

enum channel_status {
    CHANNEL_READY,
    CHANNEL_WAIT,
    CHANNEL_END,
    CHANNEL_FAILED
};

/* Takes over a connected socket. `tls` may be set before anything is read or written. */
void channel_open(struct channel *channel, struct loop *loop, int socket,
                  void (*run)(struct task *task));
/* Returns zero or a negated errno value. The channel needs closing only after zero. */
MUST_USE int channel_connect(struct channel *channel, struct loop *loop,
                             const struct endpoint *endpoint, const struct connect_options *options,
                             void (*run)(struct task *task));
/* READY once the socket has connected, when a header can be written raw ahead of the handshake. */
MUST_USE enum channel_status channel_check_socket(struct channel *channel);
/* READY once connected and, if `tls` has been set since channel_connect(), past the handshake. */
MUST_USE enum channel_status channel_check_connected(struct channel *channel);
/* With `reset` the peer sees an error, and loses what it hasn't yet received. */
void channel_close(struct channel *channel, bool reset);

/* The bytes not yet consumed, reading the socket once if there are none. Drives the handshake. */
MUST_USE enum channel_status channel_peek(struct channel *channel, struct text *bytes);
/* Says why connecting or reading failed, or that the peer closed the connection. */
struct error_text channel_read_failure(const struct channel *channel);
/* Call this after each successful peek, before the task returns, even with a count of zero. */
void channel_consume(struct channel *channel, size_t count);
/* Puts consumed bytes back at the front of the input. The caller must then peek again. */
MUST_USE bool channel_put_back(struct channel *channel, struct text bytes);
/* Hands a channel that has read nothing a few KiB that its owner took from the socket itself. */
MUST_USE bool channel_inject(struct channel *channel, struct text bytes);

/* Makes a slice of a part of what was peeked, which outlives channel_consume(). */
MUST_USE bool channel_keep(const struct channel *channel, struct text part, struct slice *kept);

/*
 * Takes all of the slices, and leaves the caller its references: what the socket has no room for
 * is queued. Writers keep that bounded by holding back while the channel is blocked.
 */
MUST_USE bool channel_write(struct channel *channel, const struct slice *slices, size_t count);
/* Writes a buffer that is not empty. It fails if the buffer has failed. */
MUST_USE bool channel_write_buffer(struct channel *channel, const struct buffer *buffer);
/*
 * Moves up to `most` bytes to another channel without copying, and returns how many. After zero,
 * peek to find out why. A failure to write shows in the other channel's `write_error`.
 */
size_t channel_splice(struct channel *from, struct channel *to, uint64_t most);
/* Sends what is queued, and says whether any of it went. Failure shows in `write_error`. */
bool channel_flush(struct channel *channel);
/* Closes a channel that isn't blocked. With TLS, it sends close_notify first. */
void channel_close_cleanly(struct channel *channel);
/* Sends the end of the stream after whatever is queued. */
void channel_end_writing(struct channel *channel);

static inline bool channel_is_blocked(const struct channel *channel) {
    return channel->unsent != NULL;
}

static inline size_t channel_unsent_bytes(const struct channel *channel) {
    return channel->unsent ? channel->unsent->bytes : 0;
}

/* The unsent bytes, and those that the kernel holds until the peer acknowledges them. */
size_t channel_unacknowledged_bytes(const struct channel *channel);

/* Whether the channel failed for lack of our own memory, which says nothing about the peer. */
static inline bool channel_lacked_resources(const struct channel *channel) {
    return channel->read_error == -ENOMEM || error_is_shortage(channel->write_error);
}

void channel_drop_unsent(struct channel *channel);

/* Whether file slices may be written. */
static inline bool channel_takes_files(const struct channel *channel) {
    return channel->tls == NULL;
}

/* For the channel's own files: writes bytes that need no more encrypting. */
MUST_USE bool channel_write_raw(struct channel *channel, const struct slice *slices, size_t count);
void channel_want(struct channel *channel, unsigned event, bool wanted);
/* Records the result of reading up to `size` bytes, and returns how many were read. */
size_t channel_note_read(struct channel *channel, ptrdiff_t result, size_t size);
void channel_queue(struct channel *channel, const struct slice *slice);
void channel_send_hello(struct channel *channel);
