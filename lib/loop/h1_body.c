/* Reading and writing HTTP/1 bodies. */
#include "loop/h1_body.h"

/* Up to this size, copying a body behind its head costs less than a gathering write. */
enum {
    LARGEST_COPIED_BODY = 2048
};

/* Below this, two splices cost more than a read and a write. */
#define SMALLEST_SPLICED_BODY (16 * KIB)

/*
 * The kernel passes a write down its stack in pieces of just under 64 KiB. A whole page with the
 * overhead of its records would take a second piece, for a few hundred bytes.
 */
#define LARGEST_TLS_BATCH 65000

static enum body_status end_of_input(const struct channel *channel, struct h1_parser *parser) {
    /* Without close_notify, anyone on the path could have cut the body short. */
    if (parser->framing != H1_UNTIL_CLOSE || channel->truncated)
        return BODY_FAILED;
    parser->body_is_whole = true;
    return BODY_LAST;
}

enum body_status h1_body_read(struct channel *channel, struct h1_parser *parser, size_t limit,
                              struct slice *slice) {
    while (!parser->body_is_whole && slice->length == 0) {
        struct text input;
        enum channel_status status = channel_peek(channel, &input);
        if (status == CHANNEL_END)
            return end_of_input(channel, parser);
        if (status != CHANNEL_READY)
            return status == CHANNEL_WAIT ? BODY_WAIT : BODY_FAILED;

        struct text rest = input;
        struct text data;
        bool valid = h1_parse_body(parser, &rest, limit, &data) != H1_INVALID &&
                     (data.length == 0 || channel_keep(channel, data, slice));
        channel_consume(channel, input.length - rest.length);
        parser->body_input_bytes += input.length - rest.length;
        if (!valid)
            return BODY_FAILED;
    }
    return parser->body_is_whole ? BODY_LAST : BODY_MORE;
}

size_t h1_body_splice(struct channel *from, struct h1_parser *parser, struct channel *to) {
    if (parser->framing != H1_LENGTH || parser->remaining < SMALLEST_SPLICED_BODY)
        return 0;
    size_t count = channel_splice(from, to, parser->remaining);
    parser->remaining -= count;
    parser->body_input_bytes += count;
    parser->body_is_whole = parser->remaining == 0;
    return count;
}

void h1_batch_gather(struct h1_batch *batch, struct body *body, bool takes_files) {
    batch->count = batch->bytes = 0;
    batch->trailers = NULL;
    batch->status = body ? BODY_MORE : BODY_LAST;
    /* Stopping at half a page keeps a batch, and so what a slow peer holds, to about one page. */
    while (batch->status == BODY_MORE && batch->count < COUNT_OF(batch->slices) &&
           batch->bytes < PAGE_BYTES / 2) {
        struct slice *slice = &batch->slices[batch->count];
        size_t limit = takes_files ? PAGE_BYTES : LARGEST_TLS_BATCH - batch->bytes;
        batch->status = body_pull(body, (struct demand){limit, takes_files}, slice);
        batch->bytes += slice->length;
        if (slice->length)
            batch->count++;
        else
            slice_release(slice);
    }
}

void h1_batch_release(struct h1_batch *batch) {
    while (batch->count)
        slice_release(&batch->slices[--batch->count]);
}

static bool write_pieces(struct h1_batch *batch, struct channel *channel, struct buffer *head,
                         bool chunked) {
    struct slice pieces[COUNT_OF(batch->slices) + 2];
    size_t count = 1;
    size_t head_bytes = head->length;
    if (chunked && batch->bytes)
        h1_write_chunk_start(batch->bytes, head);
    for (size_t i = 0; i < batch->count; i++)
        pieces[count++] = batch->slices[i];
    bool ends = batch->status == BODY_LAST && !batch->trailers;
    struct text end = chunked ? h1_chunk_end(batch->bytes, ends) : TEXT("");
    batch->framing_bytes = head->length - head_bytes + end.length;
    if (end.length)
        pieces[count++] = slice_borrow(end);

    size_t copied = 0;
    while (batch->bytes <= LARGEST_COPIED_BODY && copied + 1 < count &&
           !slice_is_file(&pieces[copied + 1]))
        buffer_append(head, slice_text(&pieces[++copied]));
    pieces[copied] = slice_borrow(buffer_text(head));
    size_t first = copied + (head->length == 0);

    bool written =
        !head->failed && (first == count || channel_write(channel, pieces + first, count - first));
    h1_batch_release(batch);
    return written;
}

bool h1_batch_write(struct h1_batch *batch, struct channel *channel, struct buffer *head,
                    bool chunked) {
    if (!write_pieces(batch, channel, head, chunked))
        return false;
    if (!chunked || batch->status != BODY_LAST || !batch->trailers)
        return true;
    buffer_clear(head);
    h1_write_trailers(batch->trailers, head);
    batch->framing_bytes += head->length;
    return channel_write_buffer(channel, head);
}
