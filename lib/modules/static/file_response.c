/* A file's headers, and the choice between the whole, ranges, 304, 412 and 416. */
#include "modules/static/static.h"

#include "exchange/respond.h"
#include "exchange/variables.h"
#include "pipeline/body_editor.h"

struct file_reply {
    struct exchange *exchange;
    struct open_file *file;
    enum coding coding;
    struct validators validators;
    struct text type;
};

static struct text type_of(const struct exchange *exchange, struct text mapped) {
    const struct media_types *types = exchange->scope->files->types;
    struct text type = media_type_of(types, exchange->path.text);
    if (!type.data)
        type = media_type_of(types, mapped);
    const char *fallback = exchange_settings(exchange)->files->default_type;
    return type.data ? type : fallback ? text_of(fallback) : TEXT("application/octet-stream");
}

/* A precompressed file's ETag ends in its coding, so that it can never match the original's. */
static struct text etag_of(struct exchange *exchange, const struct representation *chosen) {
    struct text etag = chosen->file->etag;
    if (exchange_settings(exchange)->files->etags == EDGE_OFF)
        return TEXT("");
    if (chosen->coding == CODING_IDENTITY)
        return etag;
    struct composition tagged;
    composition_begin(&tagged, exchange, 0);
    buffer_append(&tagged.text, text_head(etag, etag.length - 1));
    buffer_append_byte(&tagged.text, '-');
    buffer_append(&tagged.text, coding_name(chosen->coding));
    buffer_append_byte(&tagged.text, '"');
    return composition_end(&tagged);
}

static enum date_match date_match_of(const struct exchange *exchange) {
    int64_t setting = exchange_settings(exchange)->files->modified_since;
    return setting == EDGE_OFF                     ? DATE_MATCH_NONE
           : setting == EDGE_MODIFIED_SINCE_BEFORE ? DATE_MATCH_OR_LATER
                                                   : DATE_MATCH_EXACT;
}

static bool add_validators(const struct file_reply *reply) {
    return respond_field(reply->exchange, FIELD_LAST_MODIFIED, TEXT("Last-Modified"),
                         reply->file->last_modified) &&
           (!reply->validators.etag.length ||
            respond_field(reply->exchange, FIELD_ETAG, TEXT("ETag"), reply->validators.etag));
}

static bool add_content_range(const struct file_reply *reply, const struct byte_range *range) {
    struct composition value;
    composition_begin(&value, reply->exchange, 0);
    content_range_write(range, reply->file->status.size, &value.text);
    struct text text = composition_end(&value);
    return text.data &&
           respond_field(reply->exchange, FIELD_CONTENT_RANGE, TEXT("Content-Range"), text);
}

static enum step send_parts(const struct file_reply *reply, int status, struct text type,
                            struct file_part *parts, size_t count) {
    struct exchange *exchange = reply->exchange;
    exchange->response.status = status;
    for (size_t i = 0; i < count; i++)
        exchange->response.body_length +=
            parts[i].lead.length + parts[i].range.end - parts[i].range.start;
    exchange->response_body = file_body_new(exchange, reply->file, parts, count);
    bool made =
        exchange->response_body &&
        (!type.length || respond_field(exchange, FIELD_CONTENT_TYPE, TEXT("Content-Type"), type)) &&
        add_validators(reply) &&
        (exchange_settings(exchange)->files->ranges == EDGE_OFF ||
         respond_field(exchange, FIELD_ACCEPT_RANGES, TEXT("Accept-Ranges"), TEXT("bytes"))) &&
        (reply->coding == CODING_IDENTITY ||
         respond_field(exchange, FIELD_CONTENT_ENCODING, TEXT("Content-Encoding"),
                       coding_name(reply->coding)));
    return made ? STEP_RESPOND : respond_error(exchange, 500);
}

static enum step send_range(const struct file_reply *reply, int status, struct byte_range range) {
    struct file_part *part = ARENA_NEW(&reply->exchange->arena, struct file_part);
    if (!part || (status == 206 && !add_content_range(reply, &range)))
        return respond_error(reply->exchange, 500);
    part->range = range;
    return send_parts(reply, status, reply->type, part, 1);
}

/* A NULL range gives the closing delimiter. */
static struct text part_lead(const struct file_reply *reply, struct text boundary,
                             const struct byte_range *range) {
    struct composition lead;
    composition_begin(&lead, reply->exchange, 0);
    byteranges_write_lead(boundary, reply->type, range, reply->file->status.size, &lead.text);
    return composition_end(&lead);
}

static enum step send_ranges(const struct file_reply *reply, const struct byte_ranges *ranges) {
    struct exchange *exchange = reply->exchange;
    /* The boundary is random, so that no file can be made to contain it. */
    struct text boundary = exchange_random_hex(exchange);
    struct text type =
        arena_join(&exchange->arena, TEXT("multipart/byteranges; boundary="), boundary);
    struct file_part *parts = arena_array(&exchange->arena, ranges->count + 1, sizeof *parts);
    if (!boundary.data || !type.data || !parts)
        return respond_error(exchange, 500);
    for (size_t i = 0; i <= ranges->count; i++) {
        const struct byte_range *range = i < ranges->count ? &ranges->items[i] : NULL;
        parts[i].lead = part_lead(reply, boundary, range);
        if (!parts[i].lead.data)
            return respond_error(exchange, 500);
        if (range)
            parts[i].range = *range;
    }
    return send_parts(reply, 206, type, parts, ranges->count + 1);
}

static uint64_t flv_start(const struct file_reply *reply) {
    if (!reply->exchange->scope->files->is_flv || reply->coding != CODING_IDENTITY)
        return 0;
    for (struct text rest = reply->exchange->query; rest.length;) {
        struct text value = text_split(&rest, '&');
        uint64_t start;
        if (text_equal(text_split(&value, '='), TEXT("start")))
            return text_to_number(value, &start) && start < reply->file->status.size ? start : 0;
    }
    return 0;
}

static enum step send_flv(const struct file_reply *reply, uint64_t start) {
    struct file_part *part = ARENA_NEW(&reply->exchange->arena, struct file_part);
    if (!part)
        return respond_error(reply->exchange, 500);
    /* The signature, the version, audio and video, the header's size, and no previous tag. */
    *part = (struct file_part){TEXT("FLV\1\5\0\0\0\t\0\0\0\0"), {start, reply->file->status.size}};
    reply->exchange->served = (struct served_file){0};
    return send_parts(reply, 200, reply->type, part, 1);
}

static enum step send_content(const struct file_reply *reply) {
    uint64_t start = flv_start(reply);
    if (start)
        return send_flv(reply, start);
    struct exchange *exchange = reply->exchange;
    uint64_t size = reply->file->status.size;
    struct byte_ranges ranges;
    int status = ranges_evaluate(&exchange->request.fields, &reply->validators, size, &ranges);
    if ((int64_t)ranges.count > exchange_settings(exchange)->files->ranges)
        status = 200;
    struct text coding = reply->coding == CODING_IDENTITY ? TEXT("") : coding_name(reply->coding);
    if (status != 200 && body_will_be_edited(exchange, reply->type, coding))
        status = 200;
    if (status == 416)
        return add_content_range(reply, NULL) ? respond_with_page(exchange, 416) : STEP_ABORT;
    if (status == 206 && ranges.count == 1)
        return send_range(reply, 206, ranges.items[0]);
    /* Content-Encoding would describe the multipart wrapping, which isn't encoded. */
    if (status == 206 && reply->coding == CODING_IDENTITY)
        return send_ranges(reply, &ranges);
    return send_range(reply, 200, (struct byte_range){0, size});
}

enum step respond_with_file(struct exchange *exchange, const struct representation *chosen,
                            struct text mapped) {
    struct file_reply reply = {
        .exchange = exchange,
        .file = chosen->file,
        .coding = chosen->coding,
        .validators = {etag_of(exchange, chosen), chosen->file->status.modified,
                       date_match_of(exchange)},
        .type = type_of(exchange, mapped),
    };
    if (!reply.validators.etag.data)
        return respond_error(exchange, 500);
    if (chosen->coding == CODING_IDENTITY)
        exchange->served = (struct served_file){chosen->file, reply.type};
    int status = preconditions_evaluate(&exchange->request.fields, &reply.validators);
    if (status == 200)
        return send_content(&reply);
    if (status != 304)
        return respond_with_page(exchange, status);
    exchange->response.status = 304;
    return add_validators(&reply) ? STEP_RESPOND : STEP_ABORT;
}
