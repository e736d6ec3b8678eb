/* The names of methods, versions and statuses. */
#include "http/message.h"

#include "http/uri.h"

void request_set_method(struct request *request, struct text name) {
    request->method_name = name;
    request->method = text_equal(name, TEXT("GET"))       ? METHOD_GET
                      : text_equal(name, TEXT("HEAD"))    ? METHOD_HEAD
                      : text_equal(name, TEXT("POST"))    ? METHOD_POST
                      : text_equal(name, TEXT("CONNECT")) ? METHOD_CONNECT
                                                          : METHOD_OTHER;
}

bool request_is_idempotent(const struct request *request) {
    static const struct text others[] = {TEXT_INIT("PUT"), TEXT_INIT("DELETE"),
                                         TEXT_INIT("OPTIONS"), TEXT_INIT("TRACE")};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_equal(request->method_name, others[i]))
            return true;
    return request->method == METHOD_GET || request->method == METHOD_HEAD;
}

struct text request_find_cookie(const struct request *request, struct text name) {
    struct text value = TEXT_NONE;
    VECTOR_FOR_EACH (const struct field, field, &request->fields)
        if (field->id == FIELD_COOKIE && !value.data)
            value = uri_find_pair(field->value, ';', name);
    return value;
}

struct text http_version_name(enum http_version version) {
    static const struct text names[] = {
        [HTTP_1_0] = TEXT_INIT("HTTP/1.0"),
        [HTTP_1_1] = TEXT_INIT("HTTP/1.1"),
        [HTTP_2] = TEXT_INIT("HTTP/2.0"),
        [HTTP_3] = TEXT_INIT("HTTP/3.0"),
    };
    return names[version];
}

struct text status_reason(int status) {
    /* The commonest comes first. */
    static const struct {
        int status;
        struct text reason;
    } reasons[] = {
        {200, TEXT_INIT("OK")},
        {100, TEXT_INIT("Continue")},
        {101, TEXT_INIT("Switching Protocols")},
        {103, TEXT_INIT("Early Hints")},
        {201, TEXT_INIT("Created")},
        {202, TEXT_INIT("Accepted")},
        {203, TEXT_INIT("Non-Authoritative Information")},
        {204, TEXT_INIT("No Content")},
        {205, TEXT_INIT("Reset Content")},
        {206, TEXT_INIT("Partial Content")},
        {300, TEXT_INIT("Multiple Choices")},
        {301, TEXT_INIT("Moved Permanently")},
        {302, TEXT_INIT("Found")},
        {303, TEXT_INIT("See Other")},
        {304, TEXT_INIT("Not Modified")},
        {307, TEXT_INIT("Temporary Redirect")},
        {308, TEXT_INIT("Permanent Redirect")},
        {400, TEXT_INIT("Bad Request")},
        {401, TEXT_INIT("Unauthorized")},
        {402, TEXT_INIT("Payment Required")},
        {403, TEXT_INIT("Forbidden")},
        {404, TEXT_INIT("Not Found")},
        {405, TEXT_INIT("Method Not Allowed")},
        {406, TEXT_INIT("Not Acceptable")},
        {408, TEXT_INIT("Request Timeout")},
        {409, TEXT_INIT("Conflict")},
        {410, TEXT_INIT("Gone")},
        {411, TEXT_INIT("Length Required")},
        {412, TEXT_INIT("Precondition Failed")},
        {413, TEXT_INIT("Content Too Large")},
        {414, TEXT_INIT("URI Too Long")},
        {415, TEXT_INIT("Unsupported Media Type")},
        {416, TEXT_INIT("Range Not Satisfiable")},
        {417, TEXT_INIT("Expectation Failed")},
        {421, TEXT_INIT("Misdirected Request")},
        {422, TEXT_INIT("Unprocessable Content")},
        {426, TEXT_INIT("Upgrade Required")},
        {429, TEXT_INIT("Too Many Requests")},
        {431, TEXT_INIT("Request Header Fields Too Large")},
        {451, TEXT_INIT("Unavailable For Legal Reasons")},
        {500, TEXT_INIT("Internal Server Error")},
        {501, TEXT_INIT("Not Implemented")},
        {502, TEXT_INIT("Bad Gateway")},
        {503, TEXT_INIT("Service Unavailable")},
        {504, TEXT_INIT("Gateway Timeout")},
        {505, TEXT_INIT("HTTP Version Not Supported")},
        {507, TEXT_INIT("Insufficient Storage")},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return TEXT("");
}

static bool type_matches(struct text type, struct text pattern) {
    if (text_ends_with(pattern, TEXT("*")))
        return text_starts_with_caseless(type, text_head(pattern, pattern.length - 1));
    if (!text_starts_with(pattern, TEXT("*")))
        return text_equal_caseless(type, pattern);
    return text_ends_with_caseless(type, text_skip(pattern, 1));
}

bool media_type_is_among(struct text type, const char *const *patterns) {
    for (; *patterns; patterns++)
        if (type_matches(type, text_of(*patterns)))
            return true;
    return false;
}
