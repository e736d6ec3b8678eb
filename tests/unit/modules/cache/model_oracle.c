/* Says whether an answer is allowed. It shares no code with the cache. */
#include "model.h"

#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %llu, request %d: it is not so that %s\n%.600s",                        \
                     (unsigned long long)self->model->seed, self->number, #condition, self->head); \
    } while (0)

struct answer {
    const struct model *model;
    const struct request_record *request;
    int number;
    const char *head;
    int status;
    struct text body;
    bool is_whole;
    const struct message *message; /* The one whose fields it has. */
};

int number_after(const char *head, const char *label) {
    const char *found = strstr(head, label);
    return found ? (int)strtol(found + strlen(label), NULL, 10) : 0;
}

static void remove_chunking(struct answer *self, char *bytes, const char *end) {
    self->body = (struct text){bytes, 0};
    for (char *at = bytes; at < end && !self->is_whole;) {
        size_t size = strtoul(at, &at, 16);
        at += strlen("\r\n");
        self->is_whole = size == 0 && at < end;
        size = at < end ? MIN(size, (size_t)(end - at)) : 0;
        memmove(bytes + self->body.length, at, size);
        self->body.length += size;
        at += size + strlen("\r\n");
    }
}

static bool parse(struct answer *self, struct buffer *received) {
    self->head = buffer_string(received);
    char *gap = strstr(self->head, "\r\n\r\n");
    if (!gap)
        return false;
    char *body = gap + strlen("\r\n\r\n");
    const char *end = received->data + received->length;
    gap[2] = '\0';
    self->status = number_after(self->head, "HTTP/1.1 ");
    self->body = (struct text){body, (size_t)(end - body)};
    if (self->request->is_head || self->status == 304)
        self->is_whole = true;
    else if (strstr(self->head, "chunked"))
        remove_chunking(self, body, end);
    else
        self->is_whole = self->body.length == (size_t)number_after(self->head, "Content-Length: ");
    return true;
}

static bool was_purged(const struct answer *self, bool softly) {
    for (int i = 0; i < self->model->purge_count; i++) {
        const struct purge_record *purge = &self->model->purges[i];
        if ((purge->urls & 1U << self->request->url) && purge->is_soft == softly &&
            purge->event > self->message->asked.event && purge->event < self->request->began.event)
            return true;
    }
    return false;
}

static int64_t age_at(const struct message *message, int64_t time) {
    return message->age * INT64_C(1000) + MAX(time, message->answered.time) - message->asked.time;
}

static void check_sharing(const struct answer *self) {
    const struct message *message = self->message;
    const struct request_record *filler = &self->model->requests[message->request];
    REQUIRE(filler->url == self->request->url && !filler->is_post && !self->request->is_post);
    REQUIRE(!url_varies(filler->url) || filler->variant == self->request->variant);
    REQUIRE(!(message->says & (SAYS_PRIVATE | SAYS_NO_STORE | SETS_COOKIE)));
    REQUIRE(!strstr(self->head, "Set-Cookie"));
    REQUIRE(!(filler->has_credentials || self->request->has_credentials) ||
            (message->says & (SAYS_PUBLIC | SAYS_MUST_REVALIDATE)));
    REQUIRE(!was_purged(self, false));
    REQUIRE(!message->cut_at || message->cut_at > self->request->began.event);
}

/* The cache may have chosen the response at any moment from the request until its head. */
static bool check_freshness(const struct answer *self) {
    const struct message *message = self->message;
    int64_t least = age_at(message, self->request->began.time);
    int64_t stated = number_after(self->head, "\nAge: ");
    REQUIRE(strstr(self->head, "\nAge: ") && stated >= least / 1000);
    REQUIRE(stated <= age_at(message, self->request->head_seen_at) / 1000);
    REQUIRE(!(message->says & SAYS_NO_CACHE));
    if (stated < message->max_age && !was_purged(self, true))
        return true;
    int64_t staleness = stated - message->max_age;
    REQUIRE(!(message->says & SAYS_MUST_REVALIDATE));
    REQUIRE(self->model->ever_used_stale ||
            (message->while_revalidating && staleness < message->while_revalidating) ||
            (message->if_error && staleness < message->if_error &&
             (self->request->met_failure || self->model->may_lack_memory)));
    return false;
}

static void check_body(const struct answer *self) {
    const struct request_record *request = self->request;
    int version = self->message->version;
    REQUIRE(number_after(self->head, "ETag: \"") == version);
    REQUIRE(self->status == 200 || (self->status == 304 && request->condition == version) ||
            (self->status == 206 && request->has_range));
    size_t start = self->status == 206 ? 2 : 0;
    size_t length = self->status == 206 ? 4 : body_length_of(version);
    length = request->is_head || self->status == 304 ? 0 : length;
    REQUIRE(self->is_whole ? self->body.length == length
                           : self->message->cut_at || self->model->may_lack_memory);
    for (size_t i = 0; i < self->body.length; i++)
        REQUIRE(self->body.data[i] ==
                body_byte(request->url, version, request->variant, start + i));
}

static void judge(struct answer *self, struct tally *tally) {
    int id = number_after(self->head, "X-Id: ");
    if (!id || self->status >= 500) {
        REQUIRE(self->status >= 500 &&
                (self->request->met_failure || self->model->may_lack_memory));
        tally->failed++;
        return;
    }
    self->message = &self->model->messages[id - 1];
    if (self->message->request == self->number) {
        *(self->message->status == 304 && self->status != 304 ? &tally->revalidated
                                                              : &tally->forwarded) += 1;
    } else {
        check_sharing(self);
        *(check_freshness(self) ? &tally->fresh : &tally->stale) += 1;
    }
    if (!self->request->is_post)
        check_body(self);
    tally->cut += !self->is_whole;
}

static bool could_be_cut(const struct model *model, const struct request_record *request) {
    for (int i = 0; i < model->message_count; i++)
        if (model->messages[i].cut_at > request->began.event)
            return true;
    return model->may_lack_memory;
}

void judge_answer(const struct model *model, struct request_record *request, struct tally *tally) {
    struct answer answer = {model, request, .number = (int)(request - model->requests)};
    struct answer *self = &answer;
    if (parse(self, &request->peer.received))
        judge(self, tally);
    else
        REQUIRE(could_be_cut(model, request));
}
