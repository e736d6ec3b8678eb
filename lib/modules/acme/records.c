/* Parsing and writing the storage's records of open orders and failed attempts. */
#include "modules/acme/records.h"

#include "http/base64.h"
#include "http/https_url.h"

bool order_record_parse(struct text file, struct order_record *record) {
    struct https_url url;
    record->url = text_split(&file, '\n');
    record->names = text_split(&file, '\n');
    record->rest = file;
    return https_url_parse(record->url, &url);
}

/* The key's lines are skipped, since no line of PEM has a dot. */
struct text order_record_take_answer(struct text *rest) {
    while (rest->length) {
        struct text line = text_split(rest, '\n');
        struct text thumbprint = line;
        struct text token = text_split(&thumbprint, '.');
        if (base64url_is_valid(token) && base64url_is_valid(thumbprint))
            return line;
    }
    return TEXT_NONE;
}

static bool take_number(struct text *rest, const char *name, uint64_t *number) {
    struct text line = text_split(rest, '\n');
    return text_equal(text_split(&line, ' '), text_of(name)) && text_to_number(line, number);
}

bool retry_record_parse(struct text file, struct retry_record *record) {
    bool has_numbers = take_number(&file, "subject", &record->subject) &&
                       take_number(&file, "failures", &record->failures) &&
                       take_number(&file, "order-strikes", &record->order_strikes) &&
                       take_number(&file, "failed-at-ms", &record->failed_at_ms) &&
                       take_number(&file, "wait-ms", &record->wait_ms);
    record->reason = text_split(&file, '\n');
    return has_numbers && text_equal(text_split(&record->reason, ' '), TEXT("reason"));
}

void retry_record_write(const struct retry_record *record, struct buffer *out) {
    buffer_format(out, "subject %ju\nfailures %ju\norder-strikes %ju\n", (uintmax_t)record->subject,
                  (uintmax_t)record->failures, (uintmax_t)record->order_strikes);
    buffer_format(out, "failed-at-ms %ju\nwait-ms %ju\nreason ", (uintmax_t)record->failed_at_ms,
                  (uintmax_t)record->wait_ms);
    buffer_append(out, record->reason);
    buffer_append_byte(out, '\n');
}
