/* The server under test, and a reader of HTTP/1 that shares no code with it. */
#include "rig.h"

/* The file outside every root. No part of an input has its first byte, so no plain echo can. */
#define PRIVATE "\xfeprivate\xfe"

/* Decoding never makes a value longer than all that it was written in. */
static void decode_parameters(edge_request *request) {
    size_t body_length;
    edge_request_body(request, &body_length);
    INSIST(text_of(edge_request_arg(request, "a")).length <= strlen(edge_request_query(request)));
    INSIST(text_of(edge_request_form(request, "a")).length <= body_length);
    INSIST(!edge_request_cookie(request, "a") || edge_request_header(request, "Cookie"));
}

static void echo_target(void *user, edge_request *request) {
    (void)user;
    decode_parameters(request);
    edge_respond(request, EDGE_RESPONSE(.text = edge_request_variable(request, "request_uri")));
}

static void echo_message(void *user, edge_websocket *socket, const edge_message *message) {
    (void)user;
    edge_websocket_send(socket, message);
}

static edge_scope *location_at(edge_server *server, const char *prefix) {
    return edge_location_add(server, EDGE_LOCATION(.prefix = prefix));
}

static void edit_responses(edge_scope *site) {
    static const char *const replacements[] = {[EDGE_PART_REDIRECT] = "/to/$1$uri",
                                               [EDGE_PART_COOKIE_PATH] = "/in/$1",
                                               [EDGE_PART_COOKIE_DOMAIN] = "$1.test",
                                               [EDGE_PART_COOKIE_FLAGS] = "secure nohttponly"};
    for (int part = EDGE_PART_REDIRECT; part <= EDGE_PART_COOKIE_FLAGS; part++)
        edge_proxy_edit_add(site, EDGE_PROXY_EDIT(.part = part, .regex = "a(.*)",
                                                  .replacement = replacements[part]));
}

void rig_begin(struct rig *rig, struct text answers) {
    *rig = (struct rig){.answers = answers};
    INSIST(fixture_begin(&rig->fixture, &memory_system, answers.length));
    edge_server *server = rig->fixture.server;
    edge_scope *site = edge_default_site(server);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:80", .http2 = EDGE_ON));
    edge_proxy_header_add(site, EDGE_PROXY_HEADER(.name = "Via-Edge", .value = "$uri"));
    edge_set_limits(site,
                    EDGE_LIMITS(.head_bytes = 2048, .head_line_bytes = 1024, .body_bytes = 5000));
    edge_set_real_ip(site, EDGE_REAL_IP(.trusted = EDGE_LIST("127.0.0.0/8"), .recursive = EDGE_ON));
    edit_responses(site);
    edge_file_add(server, EDGE_FILE(.path = "memory:/www/files/index.html", .text = "0123456789"));
    edge_file_add(server, EDGE_FILE(.path = "memory:/private", .text = PRIVATE));
    edge_set_files(location_at(server, "/files"), EDGE_FILES(.root = "memory:/www"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/alias", .alias = "memory:/www/"));
    edge_ip_rule_add(location_at(server, "/secret"), EDGE_IP_RULE(.deny = "all"));
    edge_rewrite_add(location_at(server, "/old"),
                     EDGE_REWRITE(.regex = "^/old(.*)", .replacement = "$1?was=$1"));
    edge_location_add(server, EDGE_LOCATION(.regex = "^/go/(.*)", .redirect = "/to/$1?$args"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/host", .handler = echo_target));
    edge_serve_websocket(location_at(server, "/socket"),
                         EDGE_WEBSOCKET(.on_message = echo_message));
}

static bool has_text(struct text text, struct text wanted) {
    while (text.length && !text_starts_with(text, wanted))
        text = text_skip(text, 1);
    return text.length > 0;
}

void insist_on_nothing_private(struct text received) {
    INSIST(!has_text(received, TEXT(PRIVATE)));
}

static bool answer_upstreams(struct rig *rig) {
    while (rig->upstream_count < MOST_UPSTREAMS &&
           (rig->upstreams[rig->upstream_count] = peer_accept(&rig->fixture)).socket >= 0)
        rig->answered[rig->upstream_count++] = roomy_buffer();
    bool answered = false;
    for (struct peer *upstream = rig->upstreams; upstream < rig->upstreams + rig->upstream_count;
         upstream++) {
        if (!peer_receive(upstream) || !rig->answers.length)
            continue;
        struct text answer = take_part(&rig->answers);
        struct io *io = &rig->fixture.network->io;
        buffer_append(&rig->answered[upstream - rig->upstreams], answer);
        if (answer.length)
            peer_offer(upstream, answer);
        else
            io->backend->end_writing(io, upstream->socket);
        answered = true;
    }
    return answered;
}

void rig_settle(struct rig *rig) {
    do
        fixture_settle(&rig->fixture);
    while (answer_upstreams(rig));
}

void rig_converse(struct rig *rig, struct peer *client, struct text bytes, size_t step) {
    while (bytes.length) {
        peer_offer(client, take_bytes(&bytes, step));
        rig_settle(rig);
        peer_receive(client);
    }
    for (int minutes = 0; !peer_is_closed(client); minutes++) {
        INSIST(minutes < 1000);
        fixture_pass_ms(&rig->fixture, 61000);
        rig_settle(rig);
    }
    insist_on_nothing_private(buffer_text(&client->received));
}

/* False if the bytes end first. */
static bool take_line(struct text *rest, struct text *line) {
    if (!text_contains(*rest, '\n'))
        return false;
    *line = text_split(rest, '\n');
    INSIST(text_find(*line, '\r') + 1 == line->length && !text_contains(*line, '\0'));
    line->length--;
    return true;
}

static bool skip_chunks(struct text *rest) {
    for (struct text line; take_line(rest, &line);) {
        size_t size = 0;
        INSIST(line.length >= 1 && line.length <= 8);
        for (size_t i = 0; i < line.length; i++) {
            INSIST(ascii_hex_value(line.data[i]) >= 0);
            size = size * 16 + (size_t)ascii_hex_value(line.data[i]);
        }
        if (take_bytes(rest, size).length < size || !take_line(rest, &line))
            return false;
        INSIST(line.length == 0);
        if (size == 0)
            return true;
    }
    return false;
}

struct head {
    unsigned marks, hosts, lengths, codings, upgrades;
    uint64_t length;
};

static void note_field(struct head *head, struct text line) {
    INSIST(text_contains(line, ':'));
    struct text name = text_split(&line, ':');
    struct text value = text_trim(line);
    INSIST(name.length && !text_contains(name, ' ') && !text_contains(name, '\t'));
    head->hosts += text_equal_caseless(name, TEXT("Host"));
    head->upgrades += text_equal_caseless(name, TEXT("Upgrade"));
    if (text_equal_caseless(name, TEXT("Via-Edge")))
        head->marks++;
    if (text_equal_caseless(name, TEXT("Content-Length")))
        INSIST(++head->lengths && text_to_number(value, &head->length));
    if (text_equal_caseless(name, TEXT("Transfer-Encoding")))
        INSIST(++head->codings && text_equal(value, TEXT("chunked")));
}

void insist_on_a_sound_head(struct text received) {
    struct text line;
    if (!text_starts_with(received, TEXT("HTTP/")))
        return;
    INSIST(take_line(&received, &line));
    struct head head = {0};
    while (take_line(&received, &line) && line.length)
        note_field(&head, line);
    INSIST(line.length == 0 && head.lengths + head.codings <= 1);
}

static struct buffer decode_path(struct text target) {
    struct buffer decoded = roomy_buffer();
    for (struct text path = text_split(&target, '?'); path.length;) {
        int byte = (int)take_byte(&path);
        if (byte == '%') {
            int high = ascii_hex_value((int)take_byte(&path));
            int low = ascii_hex_value((int)take_byte(&path));
            INSIST(high >= 0 && low >= 0);
            byte = high * 16 + low;
        }
        buffer_append_byte(&decoded, (char)byte);
    }
    return decoded;
}

/* Reads a target as an upstream would: decoded once, and then with its dots and slashes resolved.
 */
static void insist_on_an_unguarded_target(struct text target) {
    INSIST(text_starts_with(target, TEXT("/")));
    struct buffer path = decode_path(target);
    struct text top = TEXT_NONE;
    size_t depth = 0;
    for (struct text rest = buffer_text(&path); rest.length;) {
        struct text segment = text_split(&rest, '/');
        if (text_equal(segment, TEXT("..")))
            INSIST(depth-- > 0);
        else if (segment.length && !text_equal(segment, TEXT(".")) && depth++ == 0)
            top = segment;
    }
    INSIST(depth == 0 || !text_starts_with(top, TEXT("secret")));
    buffer_release(&path);
}

/* Returns how many requests there were. A smuggled one would lack our mark, or be one too many. */
static size_t count_requests(struct text rest, bool may_have_switched) {
    size_t count = 0;
    for (struct text line; take_line(&rest, &line);) {
        text_split(&line, ' ');
        insist_on_an_unguarded_target(text_split(&line, ' '));
        INSIST(text_equal(line, TEXT("HTTP/1.1")));
        struct head head = {0};
        while (take_line(&rest, &line) && line.length)
            note_field(&head, line);
        INSIST(head.marks == 1 && head.hosts == 1 && head.lengths + head.codings <= 1);
        count++;
        take_bytes(&rest, (size_t)MIN(head.length, SIZE_MAX));
        if ((head.upgrades && may_have_switched) || (head.codings && !skip_chunks(&rest)))
            break;
    }
    return count;
}

static double metric(const struct rig *rig, const char *name) {
    double value;
    INSIST(edge_read_metric(rig->fixture.server, name, NULL, &value) == EDGE_OK);
    return value;
}

void rig_end(struct rig *rig) {
    rig_settle(rig);
    size_t requests = 0;
    for (size_t i = 0; i < rig->upstream_count; i++) {
        requests += count_requests(buffer_text(&rig->upstreams[i].received),
                                   has_text(buffer_text(&rig->answered[i]), TEXT("101")));
        peer_close(&rig->upstreams[i]);
        buffer_release(&rig->answered[i]);
    }
    /* One that met a closed connection from the pool is repeated on a new one. */
    INSIST((double)requests <=
           metric(rig, "edge_requests_total") + (double)MAX(rig->upstream_count, 1) - 1);
    edge_stop(rig->fixture.server);
    edge_wait(rig->fixture.server);
    INSIST(metric(rig, "edge_requests_active") == 0 && metric(rig, "edge_connections_open") == 0);
    fixture_end(&rig->fixture);
}
