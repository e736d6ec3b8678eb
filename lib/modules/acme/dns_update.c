/*
 * A dynamic update (RFC 2136) that is signed with TSIG (RFC 8945), over TCP. Of the answer only the
 * code is read: a forged one could do no more than make a validation fail.
 */
#include "modules/acme/order.h"

#include "base/cursor.h"
#include "http/base64.h"
#include "io/error.h"
#include "io/system.h"

#define ALGORITHM TEXT("hmac-sha256")
#define ANSWER_TIME (10 * SECOND)

enum {
    DNS_PORT = 53,
    OPCODE_UPDATE = 5 << 11,
    TYPE_SOA = 6,
    TYPE_TXT = 16,
    TYPE_TSIG = 250,
    CLASS_IN = 1,
    CLASS_NONE = 254,
    CLASS_ANY = 255,
    RECORD_TTL = 60,
    FUDGE_SECONDS = 300,
    LONGEST_LABEL = 63,

    CODE_REFUSED = 5,
    CODE_NOT_AUTHORITATIVE = 9, /* It also stands for a key that isn't accepted. */
    CODE_NOT_IN_ZONE = 10,

    /* A message starts with its length, on TCP, and then its ID and its flags. */
    LENGTH_BYTES = 2,
    ANSWER_START = LENGTH_BYTES + 4,
    LAST_OF_EXTRA_COUNT = LENGTH_BYTES + 11,
    MESSAGE_ROOM = 2048
};

struct update {
    struct renewal *renewal;
    struct dns_record record;
    bool removes;
    uint16_t id;
};

static void write_name(struct text name, struct buffer *out) {
    while (name.length) {
        struct text label = text_split(&name, '.');
        out->failed = out->failed || !label.length || label.length > LONGEST_LABEL;
        buffer_append_integer(out, 1, label.length);
        for (size_t i = 0; i < label.length; i++)
            buffer_append_byte(out, ascii_lower(label.data[i]));
    }
    buffer_append_byte(out, '\0');
}

static void write_pairs(const uint16_t *numbers, size_t count, struct buffer *out) {
    for (size_t i = 0; i < count; i++)
        buffer_append_integer(out, 2, numbers[i]);
}

#define WRITE_PAIRS(out, ...) \
    write_pairs((const uint16_t[]){__VA_ARGS__}, sizeof((const uint16_t[]){__VA_ARGS__}) / 2, out)

static void write_change(const struct update *self, struct text zone, struct buffer *out) {
    struct text value = self->record.value;
    WRITE_PAIRS(out, self->id, OPCODE_UPDATE, 1, 0, 1, 0);
    write_name(zone, out);
    WRITE_PAIRS(out, TYPE_SOA, CLASS_IN);
    write_name(self->record.name, out);
    WRITE_PAIRS(out, TYPE_TXT, self->removes ? CLASS_NONE : CLASS_IN, 0,
                self->removes ? 0 : RECORD_TTL, (uint16_t)(value.length + 1));
    buffer_append_integer(out, 1, value.length);
    buffer_append(out, value);
}

static void write_time(uint64_t now, struct buffer *out) {
    write_name(ALGORITHM, out);
    buffer_append_integer(out, 6, now);
    WRITE_PAIRS(out, FUDGE_SECONDS);
}

static bool authenticate(const struct dns_publisher *dns, struct text message, uint64_t now,
                         char mac[SHA256_SIZE]) {
    char key_storage[LONGEST_EXTERNAL_KEY], storage[MESSAGE_ROOM / 4];
    struct buffer key = buffer_over(key_storage, sizeof key_storage);
    struct buffer variables = buffer_over(storage, sizeof storage);
    write_name(dns->key_name, &variables);
    WRITE_PAIRS(&variables, CLASS_ANY, 0, 0);
    write_time(now, &variables);
    WRITE_PAIRS(&variables, 0, 0);
    const struct text parts[] = {message, buffer_text(&variables)};
    bool is_made = !variables.failed && base64_decode(dns->key, &key) &&
                   digest_hmac(buffer_text(&key), parts, COUNT_OF(parts), mac);
    memory_wipe(key_storage, sizeof key_storage);
    return is_made;
}

static bool write_message(const struct update *self, struct text zone, struct buffer *out) {
    const struct dns_publisher *dns = &self->renewal->spec.dns;
    uint64_t now = (uint64_t)wall_seconds();
    char mac[SHA256_SIZE];
    WRITE_PAIRS(out, 0);
    write_change(self, zone, out);
    if (out->failed || !authenticate(dns, text_skip(buffer_text(out), LENGTH_BYTES), now, mac))
        return false;
    out->data[LAST_OF_EXTRA_COUNT] = 1;
    write_name(dns->key_name, out);
    /* Behind the algorithm's name and the MAC, the record has sixteen bytes of numbers. */
    WRITE_PAIRS(out, TYPE_TSIG, CLASS_ANY, 0, 0,
                (uint16_t)(ALGORITHM.length + 2 + sizeof mac + 16));
    write_time(now, out);
    WRITE_PAIRS(out, sizeof mac);
    buffer_append(out, (struct text){mac, sizeof mac});
    WRITE_PAIRS(out, self->id, 0, 0);
    struct buffer length = buffer_over(out->data, LENGTH_BYTES);
    WRITE_PAIRS(&length, (uint16_t)(out->length - LENGTH_BYTES));
    return !out->failed;
}

/* An event ends the turn, and the waiting code then looks again. */
static void ignore_event(struct io_watch *watch, unsigned events) {
    (void)watch, (void)events;
}

/* Returns zero or a negated errno value. */
static int converse(struct fetcher *fetcher, struct io_watch *watch, struct text message,
                    char answer[ANSWER_START]) {
    struct io *io = fetcher->loop->io;
    uint64_t end = fetcher->loop->now + ANSWER_TIME;
    int socket = watch->descriptor;
    for (size_t received = 0; received < ANSWER_START;) {
        io_watch(io, watch, message.length ? IO_WRITABLE : IO_READABLE);
        if (!fetcher_turn(fetcher, end) || fetcher->loop->now >= end)
            return -ETIMEDOUT;
        struct slice slice = slice_borrow(message);
        ptrdiff_t count =
            !io->backend->is_connected(io, socket) ? io->backend->connect_result(io, socket)
            : message.length
                ? io->backend->write(io, socket, &slice, 1, false)
                : io->backend->read(io, socket, answer + received, ANSWER_START - received);
        if (count == IO_AGAIN || (count == 0 && message.length))
            continue;
        if (count <= 0)
            return count ? (int)count : -ECONNRESET;
        received += message.length ? 0 : (size_t)count;
        message = text_skip(message, (size_t)count);
    }
    return 0;
}

/* Returns the answer's code, or a negated errno value. */
static int ask(const struct update *self, const struct endpoint *server, struct text message) {
    struct fetcher *fetcher = &self->renewal->fetcher;
    struct io *io = fetcher->loop->io;
    struct io_watch watch = {.ready = ignore_event,
                             .descriptor = io->backend->connect(io, server, NULL)};
    if (watch.descriptor < 0)
        return watch.descriptor;
    char answer[ANSWER_START] = {0};
    int error = converse(fetcher, &watch, message, answer);
    io_watch(io, &watch, 0);
    io->backend->close(io, watch.descriptor, false);
    struct cursor cursor =
        cursor_of((struct text){answer + LENGTH_BYTES, ANSWER_START - LENGTH_BYTES});
    uint64_t id, flags;
    bool is_ours =
        cursor_integer(&cursor, 2, &id) && cursor_integer(&cursor, 2, &flags) && id == self->id;
    return error ? error : is_ours ? (int)(flags & 0xf) : -EPROTO;
}

/* The zone is the longest ending of the name for which the server takes the update. */
static int ask_for_each_zone(const struct update *self, const struct endpoint *server) {
    int code = -ENAMETOOLONG;
    for (struct text zone = self->record.name; zone.length; text_split(&zone, '.')) {
        char storage[MESSAGE_ROOM];
        struct buffer message = buffer_over(storage, sizeof storage);
        code = write_message(self, zone, &message) ? ask(self, server, buffer_text(&message))
                                                   : -EINVAL;
        if (code != CODE_REFUSED && code != CODE_NOT_AUTHORITATIVE && code != CODE_NOT_IN_ZONE)
            return code;
    }
    return CODE_REFUSED;
}

bool dns_update(struct renewal *renewal, struct dns_record record, bool removes) {
    struct update self = {renewal, record, removes, 0};
    struct text server = renewal->spec.dns.server, host, port_text;
    uint16_t port = DNS_PORT;
    struct dns_answer found;
    if (!address_split(server, &host, &port_text) ||
        (port_text.data && !address_parse_port(port_text, &port)) ||
        !(host = arena_copy(&renewal->arena, host)).data ||
        !system_random(NULL, &self.id, sizeof self.id))
        return problem_out_of_memory(&renewal->problem);
    if (!fetcher_resolve(&renewal->fetcher, host.data, &found))
        return false;
    int code = -1;
    for (size_t i = 0; i < found.count && code < 0; i++) {
        found.addresses[i].port = port;
        code = ask_for_each_zone(&self, &(struct endpoint){.address = found.addresses[i]});
    }
    if (code < 0)
        return problem_set(&renewal->problem, "can't send a DNS update to %s: %s", server.data,
                           io_error(code).text);
    if (code == CODE_REFUSED)
        return problem_set(&renewal->problem,
                           "%s refuses to update %s: it lacks that zone, or the key's name, its "
                           "secret, its rights or the clock is wrong",
                           server.data, record.name.data);
    return !code || problem_set(&renewal->problem, "%s can't update %s, and gives the code %d",
                                server.data, record.name.data, code);
}
