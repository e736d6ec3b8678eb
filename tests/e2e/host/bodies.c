/* Multipart uploads, hooks that read the body, and fetches. */
#include "host.h"

enum {
    LONGEST_REPORT = 4096
};

struct upload {
    char report[LONGEST_REPORT];
    uint32_t sum; /* Adler-32's two halves, for the part that is arriving. */
    uint32_t sum_of_sums;
    int64_t length;
    int pieces;
};

static void resume(edge_request *request) {
    edge_request_resume(request);
}

static void take_part(void *user, edge_request *request, const edge_part *part) {
    (void)user;
    struct upload *upload = edge_request_data(request);
    if (!upload)
        edge_request_set_data(request, upload = calloc(1, sizeof *upload));
    if (part->first)
        upload->sum = 1, upload->sum_of_sums = 0, upload->length = 0;
    if (part->first && strcmp(part->name, "refused") == 0)
        edge_respond(request, EDGE_RESPONSE(.status = 403));
    if (part->first && strcmp(part->name, "paused") == 0 && edge_request_pause(request) == EDGE_OK)
        later(request, resume);
    for (int64_t i = 0; i < part->length; i++) {
        upload->sum = (upload->sum + ((const unsigned char *)part->bytes)[i]) % 65521;
        upload->sum_of_sums = (upload->sum_of_sums + upload->sum) % 65521;
    }
    upload->length += part->length;
    upload->pieces++;
    size_t used = strlen(upload->report);
    if (part->last && !used)
        SAY("%s", "first part is in");
    if (part->last)
        snprintf(upload->report + used, sizeof upload->report - used, "%s|%s|%s|%lld|%u\n",
                 part->name, part->filename ? part->filename : "-", part->type,
                 (long long)upload->length, (unsigned)(upload->sum_of_sums << 16 | upload->sum));
}

static void report_parts(void *user, edge_request *request) {
    (void)user;
    const struct upload *upload = edge_request_data(request);
    SAY("whole upload of %s", upload ? "parts" : "nothing");
    char pieces[16];
    snprintf(pieces, sizeof pieces, "%d", upload ? upload->pieces : 0);
    edge_respond(request, EDGE_RESPONSE(.headers = EDGE_LIST("X-Pieces", pieces),
                                        .text = upload ? upload->report : ""));
}

static void end_upload(void *user, edge_request *request, int result) {
    (void)user;
    SAY("upload ended %d", result);
    free(edge_request_data(request));
}

static void tell_field(void *user, edge_request *request) {
    (void)user;
    const char *value = edge_request_form(request, "field");
    edge_respond(request, EDGE_RESPONSE(.text = value ? value : "-"));
}

/* The user pointer names a header, which gets the length that this hook has seen. */
static void inspect(void *header, edge_request *request) {
    size_t length;
    const char *body = edge_request_body(request, &length);
    char number[24];
    snprintf(number, sizeof number, "%llu", (unsigned long long)length);
    edge_request_set_header(request, header, number);
    if (strstr(body, "forbidden"))
        edge_respond(request, EDGE_RESPONSE(.status = 403));
    else
        edge_request_proceed(request);
}

struct relay {
    edge_request *request;
    int64_t streamed;
};

static void count_piece(void *user, const edge_fetch_response *head, const edge_chunk *chunk) {
    ((struct relay *)user)->streamed += head->status == 200 ? chunk->length : 0;
}

static void pass_on(void *user, const edge_fetch_response *response) {
    struct relay *relay = user;
    char summary[64];
    snprintf(summary, sizeof summary, "%d %d %lld", (int)response->result, (int)response->status,
             (long long)relay->streamed);
    const char *tag = edge_fetch_header(response, "x-TAG");
    const char *body = response->error ? response->error : response->body;
    edge_respond(
        relay->request,
        EDGE_RESPONSE(.headers = EDGE_LIST("X-Summary", summary, "X-Tag", tag ? tag : "-"),
                      .bytes = body,
                      .length = response->error ? (int64_t)strlen(body) : response->length));
    edge_request_release(relay->request);
    free(relay);
}

static const char *pem_named_in(edge_request *request, const char *header, char text[LONGEST_PEM]) {
    const char *path = edge_request_header(request, header);
    if (path)
        read_pem(path, text);
    return path ? text : NULL;
}

/* The request's headers say what to fetch, and its body is sent on. */
static void fetch_for_client(void *server, edge_request *request) {
    char trusted[LONGEST_PEM], certificate[LONGEST_PEM], key[LONGEST_PEM];
    size_t length;
    const char *body = edge_request_body(request, &length);
    struct relay *relay = calloc(1, sizeof *relay);
    relay->request = edge_request_retain(request);
    int64_t id;
    int status = edge_fetch(
        server, EDGE_FETCH(.url = edge_request_header(request, "X-Url"),
                           .method = edge_request_header(request, "X-Method"),
                           .headers = EDGE_LIST("X-From", "host"), .bytes = length ? body : NULL,
                           .length = (int64_t)length,
                           .trusted = pem_named_in(request, "X-Trusted", trusted),
                           .certificate = pem_named_in(request, "X-Certificate", certificate),
                           .key = pem_named_in(request, "X-Key", key),
                           .timeout_ms = number_in(request, "X-Timeout"),
                           .body_bytes = number_in(request, "X-Limit"),
                           .on_body = number_in(request, "X-Stream") ? count_piece : NULL,
                           .on_response = pass_on, .user = relay, .id = &id));
    if (status == EDGE_OK && number_in(request, "X-Cancel"))
        edge_cancel(server, id);
    if (status != EDGE_OK)
        pass_on(relay, EDGE_OPTIONS(edge_fetch_response, .error = edge_server_error(server),
                                    .headers = EDGE_LIST(NULL), .result = status));
}

void add_bodies(edge_server *server, const char *upstream_url) {
    edge_handle(location(server, "/parts"),
                EDGE_HANDLER(.on_part = take_part, .on_request = report_parts, .on_end = end_upload,
                             .part_count = 5));
    edge_handle(location(server, "/field"), EDGE_HANDLER(.on_request = tell_field));

    static char first[] = "X-First", second[] = "X-Second";
    edge_scope *inspected = edge_location_add(
        server, EDGE_LOCATION(.prefix = "/inspected", .proxy_pass = upstream_url));
    edge_hook_add(inspected, EDGE_HOOK(.on_request = inspect, .user = first, .body_bytes = 300000));
    edge_hook_add(inspected,
                  EDGE_HOOK(.on_request = inspect, .user = second, .body_bytes = 200000));

    edge_upstream_add(server, EDGE_UPSTREAM(.name = "declared",
                                            .servers = EDGE_LIST(strstr(upstream_url, "//") + 2)));
    edge_handle(location(server, "/fetch"),
                EDGE_HANDLER(.on_request = fetch_for_client, .user = server));
}
