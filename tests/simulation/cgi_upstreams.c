/* FastCGI, SCGI and uWSGI applications. Each reads a request only once all of it has come. */
#include "world.h"

#include "base/cursor.h"

enum {
    FASTCGI_BEGIN = 1,
    FASTCGI_END = 3,
    FASTCGI_PARAMS = 4,
    FASTCGI_STDIN = 5,
    FASTCGI_STDOUT = 6,
    FASTCGI_VERSION_AND_TYPE = 2,
    LONGEST_RECORD = 65535
};

/* The two parameters that the server is configured to send. */
struct parameters {
    struct text target;
    uint64_t length;
};

static void take_parameter(struct parameters *known, struct text name, struct text value) {
    if (text_equal(name, TEXT("REQUEST_URI")))
        known->target = value;
    if (text_equal(name, TEXT("CONTENT_LENGTH")) && !text_to_number(value, &known->length))
        known->length = 0;
}

/* Checks a whole request, and writes its answer as a CGI script would. */
static void run_script(struct world *world, enum route route, struct parameters known,
                       struct text body, struct buffer *out) {
    struct order *order = order_of_target(world, known.target);
    size_t received = 0;
    order->arrivals++;
    order_take_upload(world, order, body, &received);
    EXPECT(world, order->route == route && received == order->upload && known.length == received);
    buffer_append(out, TEXT("Status: 200\r\n"));
    body_write_framed(world, order->page, order->download, false, out);
}

/* In SCGI and uWSGI the body follows the parameters, and the answer ends the connection. */
static void answer_and_close(struct served *served, enum route route, struct parameters known,
                             struct text body) {
    if (body.length < known.length)
        return;
    run_script(served->wire.world, route, known, body, &served->wire.unsent);
    served_may_fail(served, 0);
    served->closes = true;
}

static void read_scgi(struct served *served, struct text *input) {
    struct cursor cursor = cursor_of(*input);
    uint64_t length;
    struct text list;
    if (!cursor_number(&cursor, &length) || !cursor_accept(&cursor, ':') ||
        !cursor_take(&cursor, (size_t)length, &list) || !cursor_accept(&cursor, ','))
        return;
    struct parameters known = {0};
    while (list.length) {
        struct text name = text_split(&list, '\0');
        take_parameter(&known, name, text_split(&list, '\0'));
    }
    answer_and_close(served, ROUTE_SCGI, known, cursor.rest);
}

static bool take_little_endian_vector(struct cursor *cursor, struct text *bytes) {
    uint64_t swapped;
    return cursor_integer(cursor, 2, &swapped) &&
           cursor_take(cursor, (size_t)(swapped >> 8 | (swapped & 0xff) << 8), bytes);
}

static void read_uwsgi(struct served *served, struct text *input) {
    struct cursor cursor = cursor_of(*input);
    struct cursor list;
    /* A modifier follows the length, so the list starts a byte later than the vector does. */
    if (!cursor_accept(&cursor, 0) || !take_little_endian_vector(&cursor, &list.rest) ||
        cursor_next(&cursor) < 0)
        return;
    list.rest.data++;
    struct parameters known = {0};
    for (struct text name, value; !cursor_at_end(&list); take_parameter(&known, name, value))
        EXPECT(served->wire.world,
               take_little_endian_vector(&list, &name) && take_little_endian_vector(&list, &value));
    answer_and_close(served, ROUTE_UWSGI, known, cursor.rest);
}

static bool take_record(struct cursor *cursor, uint64_t *type, struct text *content) {
    uint64_t id, length, padding;
    struct text skipped;
    if (!cursor_accept(cursor, 1) || !cursor_integer(cursor, 1, type) ||
        !cursor_integer(cursor, 2, &id) || !cursor_integer(cursor, 2, &length) ||
        !cursor_integer(cursor, 1, &padding) || !cursor_take(cursor, 1, &skipped))
        return false;
    return cursor_take(cursor, (size_t)length, content) &&
           cursor_take(cursor, (size_t)padding, &skipped);
}

static void write_record(unsigned type, struct text content, struct buffer *out) {
    buffer_append_integer(out, FASTCGI_VERSION_AND_TYPE, 1 << 8 | type);
    buffer_append_integer(out, 2, 1);
    buffer_append_integer(out, 2, content.length);
    buffer_append_integer(out, 2, 0);
    buffer_append(out, content);
}

static bool has_whole_request(struct text input) {
    uint64_t type;
    struct text content;
    for (struct cursor cursor = cursor_of(input); take_record(&cursor, &type, &content);)
        if (type == FASTCGI_STDIN && !content.length)
            return true;
    return false;
}

/* Our names and values are short enough for lengths of one byte. */
static void take_pairs(struct world *world, struct text pairs, struct parameters *known) {
    for (struct cursor cursor = cursor_of(pairs); !cursor_at_end(&cursor);) {
        uint64_t lengths;
        struct text name = {0}, value = {0};
        EXPECT(world, cursor_integer(&cursor, 2, &lengths) &&
                          cursor_take(&cursor, (size_t)lengths >> 8, &name) &&
                          cursor_take(&cursor, lengths & 0xff, &value));
        take_parameter(known, name, value);
    }
}

static void answer_in_records(struct served *served, struct text answer) {
    struct buffer *out = &served->wire.unsent;
    size_t start = out->length;
    for (size_t size; answer.length; answer = text_skip(answer, size)) {
        size = 1 + roll(served->wire.world, MIN(answer.length, LONGEST_RECORD));
        write_record(FASTCGI_STDOUT, text_head(answer, size), out);
    }
    write_record(FASTCGI_STDOUT, TEXT(""), out);
    write_record(FASTCGI_END, TEXT("\0\0\0\0\0\0\0\0"), out);
    served_may_fail(served, start);
}

static void read_fastcgi(struct served *served, struct text *input) {
    struct world *world = served->wire.world;
    if (!has_whole_request(*input))
        return;
    struct buffer body = buffer_growing(NULL, 0, &memory_system, MIB);
    struct buffer answer = body;
    struct parameters known = {0};
    struct cursor cursor = cursor_of(*input);
    uint64_t type;
    for (struct text content;
         take_record(&cursor, &type, &content) && (type != FASTCGI_STDIN || content.length);) {
        if (type == FASTCGI_BEGIN)
            served->closes = !content.data[2];
        else if (type == FASTCGI_PARAMS)
            take_pairs(world, content, &known);
        else
            buffer_append(&body, content);
    }
    *input = cursor.rest;
    run_script(world, ROUTE_FASTCGI, known, buffer_text(&body), &answer);
    answer_in_records(served, buffer_text(&answer));
    buffer_release(&body);
    buffer_release(&answer);
}

const struct application fastcgi_application = {read_fastcgi, NULL};
const struct application scgi_application = {read_scgi, NULL};
const struct application uwsgi_application = {read_uwsgi, NULL};
