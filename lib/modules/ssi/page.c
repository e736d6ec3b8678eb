/* Reading a page ahead of its includes, and sending its parts in order. */
#include "modules/ssi/ssi.h"

/* A part may overshoot its limit by one input, or by one value with every byte escaped. */
#define LARGEST_PART (8 * SSI_LARGEST_TEXT)
enum {
    PART_COUNT = SSI_PARALLEL_INCLUDES + 1,
    /* A command has room for this many values of the greatest length, and for their names. */
    VALUES_PER_COMMAND = 4,
    SPARE_COMMAND_BYTES = 1024
};

static size_t after(size_t index) {
    return (index + 1) % PART_COUNT;
}

struct buffer *ssi_output(struct ssi_page *page) {
    if (page->skipping)
        return NULL;
    return page->block_name.data ? &page->block : &page->parts[page->last].text;
}

struct ssi_part *ssi_include(struct ssi_page *page, struct text target) {
    struct ssi_part *part = &page->parts[page->last];
    if (!inclusion_begin(&part->inclusion, page->edited.exchange, target))
        return NULL;
    struct ssi_request *state =
        exchange_new_state(part->inclusion.subrequest, MODULE_SSI, sizeof *state, NULL);
    if (!state) {
        inclusion_end(&part->inclusion);
        return NULL;
    }
    state->depth = page->depth + 1;
    page->has_failed = page->has_failed || part->text.failed;
    page->last = after(page->last);
    return part;
}

static bool may_read_on(const struct ssi_page *page) {
    return !page->has_failed && !page->must_drain && after(page->last) != page->first &&
           page->parts[page->last].text.length < EDIT_INPUT_BYTES && page->work < SSI_WORK_PER_TURN;
}

static void add_text(struct ssi_page *page, struct text text) {
    struct buffer *output = ssi_output(page);
    if (output)
        buffer_append(output, text);
}

static void read_ahead(struct ssi_page *page) {
    struct slice *input = &page->edited.input;
    struct text rest = slice_text(input);
    for (page->work = 0; rest.length && may_read_on(page);) {
        struct text text;
        enum ssi_token token = ssi_scan(&page->scanner, &rest, &text);
        if (token == SSI_TEXT)
            add_text(page, text);
        else if (token == SSI_NO_MEMORY)
            page->has_failed = true;
        else
            ssi_run(page, text, token == SSI_TOO_LONG);
    }
    slice_advance(input, input->length - rest.length);
    if (!input->length && page->edited.input_is_last)
        add_text(page, ssi_scan_end(&page->scanner));
    page->has_failed = page->has_failed || page->parts[page->last].text.failed;
}

/* The part's own text has been sent, so its buffer is free to collect the body. */
static enum edit_status capture(struct ssi_page *page, struct ssi_part *part) {
    struct exchange *subrequest = part->inclusion.subrequest;
    char *room = buffer_reserve(&part->text, EDIT_INPUT_BYTES);
    if (!room)
        return EDIT_FAILED;
    struct buffer piece = buffer_over(room, EDIT_INPUT_BYTES);
    enum edit_status status = inclusion_write(&part->inclusion, &piece);
    part->written = part->text.length += piece.length;
    if (part->text.length > SSI_LARGEST_TEXT) {
        exchange_log(subrequest, EDGE_LOG_ERROR, "SSI: %.*s is too large for a variable",
                     TEXT_ARGUMENTS(subrequest->path.text));
        return EDIT_FAILED;
    }
    if (status != EDIT_NEEDS_INPUT)
        return status;
    struct text body = subrequest->response.status < 300 ? buffer_text(&part->text) : TEXT("");
    return ssi_define(&page->request->variables, page->request->arena, part->variable,
                      (struct ssi_value){body, body})
               ? status
               : EDIT_FAILED;
}

static enum edit_status use_stub(struct ssi_part *part) {
    struct text stub = part->stub;
    part->stub = TEXT_NONE;
    return inclusion_replace(&part->inclusion, stub) ? EDIT_AGAIN : EDIT_FAILED;
}

static enum edit_status write_include(struct ssi_page *page, struct ssi_part *part,
                                      struct buffer *out) {
    if (part->variable.data)
        return capture(page, part);
    enum edit_status status = inclusion_advance(&part->inclusion);
    if (status != EDIT_AGAIN)
        return status;
    if (part->stub.data && part->inclusion.subrequest->is_built_in_page)
        return use_stub(part);
    status = inclusion_write(&part->inclusion, out);
    bool was_empty = status == EDIT_NEEDS_INPUT && !part->inclusion.has_bytes;
    return was_empty && part->stub.data ? use_stub(part) : status;
}

static void empty_part(struct ssi_part *part) {
    buffer_release(&part->text);
    part->written = 0;
    part->stub = part->variable = TEXT_NONE;
    inclusion_end(&part->inclusion);
}

/* EDIT_NEEDS_INPUT means that every part has been sent. */
static enum edit_status write_parts(struct ssi_page *page, struct buffer *out) {
    for (;; page->first = after(page->first)) {
        struct ssi_part *part = &page->parts[page->first];
        struct text rest = text_skip(buffer_text(&part->text), part->written);
        bool is_written = edit_write(&rest, out);
        part->written = part->text.length - rest.length;
        if (!is_written)
            return EDIT_AGAIN;
        if (page->first == page->last) {
            part->written = part->text.length = 0;
            page->must_drain = false;
            return EDIT_NEEDS_INPUT;
        }
        if (!part->inclusion.has_bytes)
            part->written = part->text.length = 0;
        enum edit_status status = write_include(page, part, out);
        if (status != EDIT_NEEDS_INPUT)
            return status;
        empty_part(part);
    }
}

static enum edit_status edit(struct edited_body *edited, struct buffer *out) {
    struct ssi_page *page = CONTAINER_OF(edited, struct ssi_page, edited);
    read_ahead(page);
    for (size_t i = page->first; i != page->last; i = after(i))
        if (inclusion_advance(&page->parts[i].inclusion) == EDIT_FAILED)
            return EDIT_FAILED;
    enum edit_status status = page->has_failed ? EDIT_FAILED : write_parts(page, out);
    bool can_go_on =
        status == EDIT_NEEDS_INPUT || (status == EDIT_WAITS && page->work >= SSI_WORK_PER_TURN);
    return edited->input.length && can_go_on ? EDIT_AGAIN : status;
}

static void release(void *object) {
    struct ssi_page *page = object;
    for (size_t i = 0; i < PART_COUNT; i++)
        empty_part(&page->parts[i]);
    buffer_release(&page->block);
    ssi_scanner_release(&page->scanner);
}

static struct ssi_request *shared_state(struct exchange *exchange) {
    exchange = exchange->parent ? exchange->parent : exchange;
    struct ssi_request *request = exchange_state(exchange, MODULE_SSI);
    if (!request)
        request = exchange_new_state(exchange, MODULE_SSI, sizeof *request, NULL);
    if (request)
        request->arena = &exchange->arena;
    return request;
}

bool ssi_begin_page(struct exchange *exchange, const edge_ssi_options *options) {
    const struct memory *memory = exchange->arena.memory;
    const struct ssi_request *own = exchange_state(exchange, MODULE_SSI);
    struct ssi_page *page = ARENA_NEW(&exchange->arena, struct ssi_page);
    if (!page || !(page->request = shared_state(exchange)))
        return false;
    page->edited.edit = edit;
    page->options = options;
    page->depth = own ? own->depth : 0;
    page->scanner = ssi_scanner_of(memory, VALUES_PER_COMMAND * (size_t)options->value_bytes +
                                               SPARE_COMMAND_BYTES);
    page->error_message = TEXT("[an error occurred while processing the directive]");
    page->time_format = SSI_TIME_FORMAT;
    page->block = buffer_growing(NULL, 0, memory, SSI_LARGEST_TEXT);
    for (size_t i = 0; i < PART_COUNT; i++)
        page->parts[i].text = buffer_growing(NULL, 0, memory, LARGEST_PART);
    return arena_on_release(&exchange->arena, release, page) &&
           edited_body_wrap(&page->edited, exchange);
}
