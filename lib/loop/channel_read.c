/* A channel's input: one read into a page, decrypted if need be. */
#include "loop/channel.h"

/* A peer that makes us answer TLS messages, and doesn't read the answers, is cut off here. */
#define MOST_UNSENT_ANSWERS (64 * KIB)

size_t channel_note_read(struct channel *channel, ptrdiff_t result, size_t size) {
    /* The kernel reports a reset once. If a write got it, a read sees a clean end. */
    if (result == 0 && channel->write_error == -ECONNRESET)
        result = -ECONNRESET;
    if (result == 0) {
        channel->ended = true;
        channel->truncated = channel->tls != NULL;
    } else if (result < 0 && result != IO_AGAIN) {
        channel->read_error = (int16_t)result;
    }
    /* A short read has drained the socket; asking again would only cost a system call. */
    channel->readable = result == (ptrdiff_t)size;
    return result > 0 ? (size_t)result : 0;
}

static size_t read_socket(struct channel *channel, char *bytes, size_t size) {
    struct io *io = channel->loop->io;
    return channel_note_read(channel, io->backend->read(io, channel->watch.descriptor, bytes, size),
                             size);
}

/* Leaves out the first slice, which may be the owner's last write before it was blocked. */
static size_t unsent_answers(const struct channel *channel) {
    const struct slice_queue *unsent = channel->unsent;
    return unsent ? unsent->bytes - slice_queue_front(unsent)->length : 0;
}

static void answer_tls(struct channel *channel, struct text answer) {
    struct slice slice = slice_borrow(answer);
    channel->heavy = false;
    if (unsent_answers(channel) > MOST_UNSENT_ANSWERS)
        channel->read_error = -ENOBUFS;
    else if (!channel->ending && !channel_write_raw(channel, &slice, 1))
        channel->read_error = channel->write_error;
}

static size_t fall_back_to_plain(struct channel *channel, struct text bytes, struct page *page) {
    tls_session_free(channel->tls);
    channel->tls = NULL;
    channel->heavy = false;
    struct buffer plain = buffer_over(page->bytes, sizeof page->bytes);
    buffer_append(&plain, bytes);
    return plain.length;
}

static size_t decrypt(struct channel *channel, struct text records, struct page *page) {
    if (channel->may_be_plain && records.length) {
        channel->may_be_plain = false;
        if (ascii_is_letter(records.data[0]))
            return fall_back_to_plain(channel, records, page);
    }
    struct loop *loop = channel->loop;
    struct buffer plain = buffer_over(page->bytes, sizeof page->bytes);
    buffer_clear(&loop->records);
    enum tls_status status = tls_receive(channel->tls, records, loop->now, &plain, &loop->records);
    if (loop->records.length)
        answer_tls(channel, buffer_text(&loop->records));
    if (status == TLS_CLOSED)
        channel->ended = true;
    if (status == TLS_FAILED)
        channel->read_error = -EPROTO;
    return plain.length;
}

static size_t read_encrypted(struct channel *channel, struct page *page) {
    struct page *records = pages_take(&channel->loop->pages);
    if (!records) {
        channel->read_error = -ENOMEM;
        return 0;
    }
    size_t count = read_socket(channel, records->bytes, PAGE_BYTES - TLS_READ_SLACK);
    if (count)
        count = decrypt(channel, (struct text){records->bytes, count}, page);
    block_release(&records->block);
    return count;
}

static void fill(struct channel *channel) {
    struct page *page = pages_take(&channel->loop->pages);
    if (!page) {
        channel->read_error = -ENOMEM;
        return;
    }
    size_t count = channel->tls ? read_encrypted(channel, page)
                                : read_socket(channel, page->bytes, sizeof page->bytes);
    if (count)
        channel->unread = slice_share(&page->block, (struct text){page->bytes, count});
    block_release(&page->block);

    if (channel->ended || channel->read_error)
        channel_want(channel, IO_READABLE, false);
    else if (!channel->readable || !count)
        channel_want(channel, IO_READABLE, true);
}

enum channel_status channel_peek(struct channel *channel, struct text *bytes) {
    if (!channel->unread.length && channel->readable && !channel->ended && !channel->read_error)
        fill(channel);
    *bytes = slice_text(&channel->unread);
    if (bytes->length)
        return CHANNEL_READY;
    if (channel->read_error)
        return CHANNEL_FAILED;
    return channel->ended ? CHANNEL_END : CHANNEL_WAIT;
}

void channel_consume(struct channel *channel, size_t count) {
    slice_advance(&channel->unread, count);
    if (channel->unread.length && slice_unpin(&channel->unread))
        return;
    if (channel->unread.length)
        channel->read_error = -ENOMEM;
    slice_release(&channel->unread);
}

bool channel_put_back(struct channel *channel, struct text bytes) {
    if (bytes.length == 0)
        return true;
    struct slice both;
    char *room = slice_alloc(&both, channel->loop->memory, bytes.length + channel->unread.length);
    if (!room)
        return false;
    struct buffer joined = buffer_over(room, both.length);
    buffer_append(&joined, bytes);
    buffer_append(&joined, slice_text(&channel->unread));
    slice_release(&channel->unread);
    channel->unread = both;
    return true;
}

bool channel_inject(struct channel *channel, struct text bytes) {
    if (!channel->tls || !bytes.length)
        return channel_put_back(channel, bytes);
    struct page *page = pages_take(&channel->loop->pages);
    if (!page)
        return false;
    size_t count = decrypt(channel, bytes, page);
    bool kept = channel_put_back(channel, (struct text){page->bytes, count});
    block_release(&page->block);
    return kept;
}

bool channel_keep(const struct channel *channel, struct text part, struct slice *kept) {
    *kept = slice_share(channel->unread.owner, part);
    if (slice_unpin(kept))
        return true;
    slice_release(kept);
    return false;
}

void channel_send_hello(struct channel *channel) {
    struct page *page = pages_take(&channel->loop->pages);
    if (!page) {
        channel->read_error = -ENOMEM;
        return;
    }
    decrypt(channel, TEXT(""), page);
    block_release(&page->block);
}

struct error_text channel_read_failure(const struct channel *channel) {
    if (channel->read_error && (channel->read_error != -EPROTO || !channel->tls))
        return io_error(channel->read_error);
    struct error_text described = {0};
    struct buffer text = buffer_over(described.text, sizeof described.text);
    if (channel->read_error)
        buffer_format(&text, "TLS: %s", tls_failure(channel->tls));
    else
        buffer_format(&text, "it closed the connection");
    return described;
}
