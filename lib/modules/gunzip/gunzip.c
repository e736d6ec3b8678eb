/* Decoding a gzip body with zlib, only as fast as the client takes it. */
#include "modules/gunzip/gunzip.h"

#include "modules/compress/exported.h"
#include "pipeline/body_editor.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16 /* The 16 asks for gzip's header and trailer. */
};

struct gunzip_settings {
    const edge_gunzip_options *options;
};

struct decoded_body {
    struct edited_body edited;
    z_stream stream;
    bool is_in_member; /* A body is any number of gzip members, and may end only between two. */
};

static void *allocate(void *memory, unsigned count, unsigned size) {
    return memory_array(memory, count, size);
}

static void deallocate(void *memory, void *pointer) {
    memory_free(memory, pointer);
}

static enum edit_status fail(const struct decoded_body *self, const char *reason) {
    exchange_log(self->edited.exchange, EDGE_LOG_ERROR, "can't decode the gzip response: %s",
                 reason ? reason : "out of memory");
    return EDIT_FAILED;
}

static enum edit_status decode(struct edited_body *edited, struct buffer *out) {
    struct decoded_body *self = CONTAINER_OF(edited, struct decoded_body, edited);
    z_stream *stream = &self->stream;
    if (!self->is_in_member && !edited->input.length)
        return EDIT_NEEDS_INPUT;
    stream->next_in = (const Bytef *)edited->input.data;
    stream->avail_in = (uInt)edited->input.length;
    stream->next_out = (Bytef *)out->data + out->length;
    stream->avail_out = (uInt)(out->capacity - out->length);
    int result = inflate(stream, Z_SYNC_FLUSH);
    slice_advance(&edited->input, edited->input.length - stream->avail_in);
    out->length = out->capacity - stream->avail_out;
    self->is_in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        return inflateReset(stream) == Z_OK ? EDIT_AGAIN : EDIT_FAILED;
    if (result != Z_OK && result != Z_BUF_ERROR)
        return fail(self, stream->msg);
    if (!stream->avail_out || edited->input.length)
        return EDIT_AGAIN;
    return edited->input_is_last ? fail(self, "it is cut short") : EDIT_NEEDS_INPUT;
}

static void release(void *stream) {
    inflateEnd(stream);
}

static bool wrap(struct exchange *exchange) {
    struct decoded_body *self = ARENA_NEW(&exchange->arena, struct decoded_body);
    if (!self)
        return false;
    self->edited.edit = decode;
    self->stream = (z_stream){
        .zalloc = allocate, .zfree = deallocate, .opaque = (void *)exchange->arena.memory};
    return inflateInit2(&self->stream, GZIP_WINDOW_BITS) == Z_OK &&
           arena_on_release(&exchange->arena, release, &self->stream) &&
           edited_body_wrap(&self->edited, exchange);
}

static bool is_gzip(struct text coding) {
    return text_equal_caseless(coding, TEXT("gzip"));
}

/* A part of a gzip stream can't be decoded, and a second Content-Encoding wraps the first. */
static bool applies(struct exchange *exchange, struct text type, struct text coding) {
    (void)type;
    return is_gzip(coding) && exchange->response.status != 206 &&
           fields_count(&exchange->response.fields, FIELD_CONTENT_ENCODING) <= 1 &&
           !compress_negotiate(exchange, &(struct codings){{CODING_GZIP}, 1}).count;
}

static bool begin(struct exchange *exchange) {
    fields_remove(&exchange->response.fields, FIELD_CONTENT_ENCODING);
    return response_mark_edited(exchange, true) && wrap(exchange);
}

/* The response depends on Accept-Encoding even for a client that gets it as it is. */
static enum step add_vary(struct exchange *exchange, const void *data) {
    (void)data;
    struct text coding = fields_get(&exchange->response.fields, FIELD_CONTENT_ENCODING);
    return !is_gzip(coding) || compress_add_vary(exchange) ? STEP_NEXT : STEP_ABORT;
}

static void compile(struct compiler *compiler, struct scope *scope) {
    static const struct body_editor editor = {applies, begin, &gunzip_schema,
                                              "gzip is decoded if the client doesn't take it"};
    const struct gunzip_settings *settings = scope->module_settings[MODULE_GUNZIP];
    if (scope_has_call(scope->source, &gunzip_schema)) {
        struct gunzip_settings *own = compile_own_settings(compiler, scope, MODULE_GUNZIP);
        if (!own)
            return;
        own->options = compile_options(compiler, scope->source, &gunzip_schema, own->options);
        settings = own;
    }
    if (!settings->options || settings->options->enabled != EDGE_ON)
        return;
    compile_add_action(compiler, scope, FILTERS, (struct action){.run = add_vary});
    compile_add_editor(compiler, scope, &editor);
}

const struct module gunzip_module = {.settings_size = sizeof(struct gunzip_settings),
                                     .compile = compile};
