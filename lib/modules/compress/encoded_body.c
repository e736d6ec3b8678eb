/* A body that compresses its source, and flushes whenever the source pauses. */
#include "modules/compress/compress.h"

#include "files/open_file.h"

/* What one response may compress before others get a turn: about 0.4 ms at the default level. */
#define INPUT_PER_TURN (128 * KIB)
/* What a call to the codec costs, in bytes of input, so that tiny slices use up a turn too. */
enum {
    COST_OF_A_CALL = 256
};

enum stage {
    STAGE_PULLING,
    STAGE_ENCODING, /* The codec is doing `action` on `input`. */
    STAGE_FINISHED,
    STAGE_FAILED,
};

struct encoded_body {
    struct body body;
    struct exchange *exchange;
    struct body *source;
    struct encoder *encoder; /* NULL once the stream has finished. */
    struct cache_entry *entry;

    enum stage stage;
    enum codec_action action;
    bool holds_input; /* The codec has taken input since its last flush. */
    size_t spent;     /* How much of INPUT_PER_TURN is used. */
    uint64_t bytes_in;
    struct slice input;
    struct slice output; /* Output beyond what the last pull asked for. */
};

static void give_back(struct encoded_body *self) {
    if (self->encoder)
        encoders_return(self->encoder, self->stage == STAGE_FINISHED);
    if (self->entry)
        cache_entry_end(self->entry, self->stage == STAGE_FINISHED);
    self->encoder = NULL;
    self->entry = NULL;
}

/* Returns whether the codec has work. If not, the task will be scheduled or the body has failed. */
static bool pull_source(struct encoded_body *self) {
    if (self->spent >= INPUT_PER_TURN) {
        loop_defer(exchange_loop(self->exchange), self->exchange->task);
        return false;
    }
    enum body_status status =
        body_pull(self->source, (struct demand){.limit = PAGE_BYTES}, &self->input);
    if (status == BODY_FAILED)
        self->stage = STAGE_FAILED;
    if (status == BODY_FAILED || (status == BODY_WAIT && !self->holds_input))
        return false;
    self->stage = STAGE_ENCODING;
    self->action = status == BODY_MORE   ? CODEC_TAKE
                   : status == BODY_WAIT ? CODEC_FLUSH
                                         : CODEC_FINISH;
    self->holds_input = status == BODY_MORE;
    self->spent += self->input.length + COST_OF_A_CALL;
    self->bytes_in += self->input.length;
    return true;
}

/* Returns whether the encoder could run. If not, the task will be scheduled. */
static bool encode(struct encoded_body *self, struct buffer *output) {
    struct text rest = slice_text(&self->input);
    enum codec_result result = encoder_run(self->encoder, self->action, &rest, output);
    slice_advance(&self->input, self->input.length - rest.length);
    if (result == CODEC_AGAIN || result == CODEC_WAIT)
        return result == CODEC_AGAIN;
    slice_release(&self->input);
    if (result == CODEC_FAILED)
        exchange_log(self->exchange, EDGE_LOG_ERROR, "can't compress the response");
    self->stage = result == CODEC_FAILED         ? STAGE_FAILED
                  : self->action == CODEC_FINISH ? STAGE_FINISHED
                                                 : STAGE_PULLING;
    return true;
}

static bool is_running(const struct encoded_body *self) {
    return self->stage == STAGE_PULLING || self->stage == STAGE_ENCODING;
}

/* Fills `output` with up to a page, or leaves it empty. */
static void produce(struct encoded_body *self) {
    char *bytes = pages_slice(&exchange_loop(self->exchange)->pages, PAGE_BYTES, &self->output);
    if (!bytes) {
        self->stage = STAGE_FAILED;
        return;
    }
    struct buffer output = buffer_over(bytes, self->output.length);
    while (is_running(self) && output.length < output.capacity &&
           (self->stage == STAGE_ENCODING || pull_source(self)) && encode(self, &output))
        continue;
    self->output.length = output.length;
    if (self->entry)
        buffer_append(&self->entry->content, buffer_text(&output));
    if (!slice_unpin(&self->output))
        self->stage = STAGE_FAILED;
    if (!self->output.length || self->stage == STAGE_FAILED)
        slice_release(&self->output);
}

static enum body_status pull_encoded(struct body *body, struct demand demand, struct slice *slice) {
    struct encoded_body *self = CONTAINER_OF(body, struct encoded_body, body);
    if (!self->output.length && is_running(self))
        produce(self);
    if (!is_running(self))
        give_back(self);
    if (self->stage == STAGE_FAILED)
        return BODY_FAILED;
    *slice = slice_cut(&self->output, demand.limit);
    if (self->stage == STAGE_FINISHED && !self->output.length)
        return BODY_LAST;
    if (slice->length)
        return BODY_MORE;
    self->spent = 0;
    return BODY_WAIT;
}

static void release_encoded_body(void *object) {
    struct encoded_body *self = object;
    slice_release(&self->input);
    slice_release(&self->output);
    give_back(self);
}

struct body *encoded_body_new(struct exchange *exchange, struct encoder *encoder,
                              struct cache_entry *entry) {
    struct encoded_body initial = {.body.pull = pull_encoded,
                                   .exchange = exchange,
                                   .source = exchange->response_body,
                                   .encoder = encoder,
                                   .entry = entry};
    struct encoded_body *self = arena_alloc(&exchange->arena, sizeof *self);
    if (!self) {
        give_back(&initial);
        return NULL;
    }
    *self = initial;
    if (exchange->session.lease->snapshot->variable_flags & VARIABLE_OF_CODING) {
        struct encoded_body **noted =
            exchange_new_state(exchange, MODULE_COMPRESS, sizeof(struct encoded_body *), NULL);
        if (noted)
            *noted = self;
    }
    return arena_on_release(&exchange->arena, release_encoded_body, self) ? &self->body : NULL;
}

/* A file that was served from the cache of compressed copies has met no encoder. */
void compress_write_ratio(const struct exchange *exchange, struct buffer *out) {
    struct encoded_body *const *noted = exchange_state(exchange, MODULE_COMPRESS);
    uint64_t sent = exchange->outcome.body_bytes_sent;
    uint64_t original = noted ? (*noted)->bytes_in : 0;
    if (!noted && exchange->served.file && exchange->response.body_length == LENGTH_UNKNOWN &&
        fields_count(&exchange->response.fields, FIELD_CONTENT_ENCODING))
        original = exchange->served.file->status.size;
    if (!original || !sent || !exchange->outcome.is_complete)
        return;
    uint64_t hundredths = (original * 100 + sent / 2) / sent;
    buffer_append_number(out, hundredths / 100);
    buffer_format(out, ".%02u", (unsigned)(hundredths % 100));
}
