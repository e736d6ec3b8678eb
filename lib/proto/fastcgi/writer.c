/* The records of a FastCGI request. */
#include "proto/fastcgi/fastcgi.h"

enum {
    ROLE_RESPONDER = 1,
    FLAG_KEEP_CONNECTION = 1,
    LONGEST_SHORT_LENGTH = 127,
};
#define LONG_LENGTH_MARK UINT32_C(0x80000000)

static void write_header(enum fastcgi_type type, size_t length, struct buffer *out) {
    out->failed = out->failed || length > FASTCGI_LARGEST_CONTENT;
    /* The last two bytes are the padding's length and a reserved byte. */
    const char header[8] = {FASTCGI_VERSION,    (char)type,          0,
                            FASTCGI_REQUEST_ID, (char)(length >> 8), (char)length};
    buffer_append(out, (struct text){header, sizeof header});
}

static size_t width_of(size_t length) {
    return length > LONGEST_SHORT_LENGTH ? 4 : 1;
}

static size_t size_of(const struct field *parameter) {
    size_t name = parameter->name.length;
    size_t value = parameter->value.length;
    return width_of(name) + width_of(value) + name + value;
}

bool fastcgi_parameters_fit(const struct fields *parameters) {
    VECTOR_FOR_EACH (const struct field, parameter, parameters)
        if (size_of(parameter) > FASTCGI_LARGEST_CONTENT)
            return false;
    return true;
}

static void write_length(size_t length, struct buffer *out) {
    if (width_of(length) == 1)
        buffer_append_byte(out, (char)length);
    else
        buffer_append_integer(out, 4, length | LONG_LENGTH_MARK);
}

/* Writes as many whole parameters as one record holds, and returns how many that is. */
static size_t write_parameters(const struct field *parameters, size_t count, struct buffer *out) {
    size_t size = size_of(parameters);
    size_t taken = 1;
    while (taken < count && size + size_of(&parameters[taken]) <= FASTCGI_LARGEST_CONTENT)
        size += size_of(&parameters[taken++]);
    write_header(FASTCGI_PARAMS, size, out);
    for (const struct field *parameter = parameters; parameter < parameters + taken; parameter++) {
        write_length(parameter->name.length, out);
        write_length(parameter->value.length, out);
        buffer_append(out, parameter->name);
        buffer_append(out, parameter->value);
    }
    return taken;
}

void fastcgi_write_head(const struct cgi_request *request, bool keeps_connection,
                        struct buffer *out) {
    write_header(FASTCGI_BEGIN_REQUEST, 8, out);
    buffer_append_integer(out, 2, ROLE_RESPONDER);
    buffer_append_integer(out, 1, keeps_connection ? FLAG_KEEP_CONNECTION : 0);
    buffer_append_integer(out, 5, 0);

    const struct fields *parameters = request->parameters;
    for (size_t done = 0; done < parameters->count;)
        done += write_parameters(parameters->items + done, parameters->count - done, out);
    struct field length = {.name = TEXT("CONTENT_LENGTH"), .value = request->content_length};
    write_parameters(&length, 1, out);
    write_header(FASTCGI_PARAMS, 0, out);
}

void fastcgi_write_stdin(size_t length, struct buffer *out) {
    write_header(FASTCGI_STDIN, length, out);
}
