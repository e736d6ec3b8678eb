/* The heads of uWSGI and SCGI requests. */
#include "proto/cgi/cgi.h"

/* Besides its name and value, a parameter takes two lengths in uWSGI, and two NULs in SCGI. */
enum {
    UWSGI_OVERHEAD = 4,
    SCGI_OVERHEAD = 2
};

static struct field length_parameter(struct text digits) {
    return (struct field){.name = TEXT("CONTENT_LENGTH"), .value = digits};
}

static size_t size_of(const struct field *parameter, size_t overhead) {
    return parameter->name.length + parameter->value.length + overhead;
}

static size_t size_of_all(const struct fields *parameters, size_t overhead) {
    size_t size = 0;
    VECTOR_FOR_EACH (const struct field, parameter, parameters)
        size += size_of(parameter, overhead);
    return size;
}

bool uwsgi_parameters_fit(const struct fields *parameters, size_t suffix_length) {
    struct field length = length_parameter(TEXT(""));
    size_t reserved = size_of(&length, UWSGI_OVERHEAD) + LONGEST_NUMBER;
    return size_of_all(parameters, UWSGI_OVERHEAD) + suffix_length <= UINT16_MAX - reserved;
}

static void write_little_endian(size_t number, struct buffer *out) {
    out->failed = out->failed || number > UINT16_MAX;
    buffer_append_integer(out, 1, number);
    buffer_append_integer(out, 1, number >> 8);
}

static void write_uwsgi_parameter(const struct field *parameter, struct buffer *out) {
    write_little_endian(parameter->name.length, out);
    buffer_append(out, parameter->name);
    write_little_endian(parameter->value.length, out);
    buffer_append(out, parameter->value);
}

void uwsgi_write_head(const struct cgi_request *request, uint8_t modifier1, uint8_t modifier2,
                      struct buffer *out) {
    struct field length = length_parameter(request->content_length);
    buffer_append_integer(out, 1, modifier1);
    write_little_endian(size_of(&length, UWSGI_OVERHEAD) +
                            size_of_all(request->parameters, UWSGI_OVERHEAD) +
                            request->suffix.length,
                        out);
    buffer_append_integer(out, 1, modifier2);
    write_uwsgi_parameter(&length, out);
    VECTOR_FOR_EACH (const struct field, parameter, request->parameters)
        write_uwsgi_parameter(parameter, out);
    if (request->suffix.length)
        buffer_append(out, request->suffix);
}

static void write_scgi_parameter(const struct field *parameter, struct buffer *out) {
    buffer_append(out, parameter->name);
    buffer_append_byte(out, '\0');
    buffer_append(out, parameter->value);
    buffer_append_byte(out, '\0');
}

/* The head is a netstring, whose first parameter must be the body's length, even if that is 0. */
void scgi_write_head(const struct cgi_request *request, struct buffer *out) {
    struct field length =
        length_parameter(request->content_length.length ? request->content_length : TEXT("0"));
    buffer_append_number(out, size_of(&length, SCGI_OVERHEAD) +
                                  size_of_all(request->parameters, SCGI_OVERHEAD));
    buffer_append_byte(out, ':');
    write_scgi_parameter(&length, out);
    VECTOR_FOR_EACH (const struct field, parameter, request->parameters)
        write_scgi_parameter(parameter, out);
    buffer_append_byte(out, ',');
}
