/* The commands that ask a running server through its control socket. */
#include "posix/control.h"

#include "posix/message.h"
#include "system.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HTTP_OK = 200
};

/* A status of zero means no answer, and a negative one is an errno value from connecting. */
static struct control_answer ask(const char *pid_path, const char *line, bool wants_text,
                                 struct pool *pool) {
    int connection = control_connect(pid_path);
    if (connection < 0)
        return (struct control_answer){connection, "", false};
    const char *head = pool_format(pool, "%s HTTP/1.1\r\nHost: localhost\r\nAccept: %s\r\n\r\n",
                                   line, wants_text ? "text/plain" : "application/json");
    send_bytes(connection, head, strlen(head));
    const char *response = receive_rest(connection, pool, NULL);
    close(connection);
    const char *status = after_prefix(response, "HTTP/1.1 ");
    const char *body = strstr(response, "\r\n\r\n");
    if (!status || !body)
        return (struct control_answer){0, "", false};
    return (struct control_answer){(int)strtol(status, NULL, 10), body + strlen("\r\n\r\n"),
                                   !wants_text};
}

static const char *why_unanswered(int status) {
    return status == 0 || status == -ECONNREFUSED ? "the server is stopping" : strerror(-status);
}

enum control_outcome control_request_change(const char *pid_path, const char *change) {
    struct pool pool = {0};
    struct control_answer answer =
        ask(pid_path, pool_format(&pool, "POST /%s", change), true, &pool);
    fputs(answer.text, stderr);
    pool_release(&pool);
    if (answer.status == HTTP_OK)
        return CONTROL_SUCCEEDED;
    if (answer.status == -ENOENT || answer.status == -ENAMETOOLONG)
        return CONTROL_NO_SOCKET;
    fprintf(stderr, "edge-cli: the %s failed: %s\n", change,
            answer.status > 0 ? "nothing has changed" : why_unanswered(answer.status));
    return CONTROL_FAILED;
}

static const char *percent_encoded(struct pool *pool, const char *text, size_t length) {
    char *encoded = pool_allocate(pool, 3 * length + 1);
    char *end = encoded;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        end += snprintf(end, sizeof "%00", isalnum(byte) ? "%c" : "%%%02X", byte);
    }
    return encoded;
}

static const char *request_line(const struct arguments *arguments, struct pool *pool) {
    const char *const *words = arguments->control;
    if (equal(words[0], "status"))
        return "GET /status";
    if (equal(words[0], "upstream"))
        return pool_format(pool, "POST /upstream/%s?name=%s&server=%s", words[1],
                           percent_encoded(pool, words[2], strlen(words[2])),
                           percent_encoded(pool, words[3], strlen(words[3])));
    size_t length = strlen(words[1]);
    bool is_prefix = !arguments->tag && length && words[1][length - 1] == '*';
    return pool_format(pool, "POST /purge?%s=%s%s",
                       arguments->tag ? "tag"
                       : is_prefix    ? "prefix"
                                      : "url",
                       percent_encoded(pool, words[1], length - is_prefix),
                       arguments->soft ? "&soft=1" : "");
}

bool control_server(const char *pid_path, const struct arguments *arguments) {
    struct pool pool = {0};
    struct control_answer answer =
        ask(pid_path, request_line(arguments, &pool), !arguments->json, &pool);
    if (answer.status == HTTP_OK)
        fputs(answer.text, stdout);
    else if (answer.status > 0)
        fprintf(stderr, "edge-cli: %s", answer.text);
    else
        fprintf(stderr, "edge-cli: can't reach the server of \"%s\": %s\n", pid_path,
                answer.status == -ENOENT         ? "none is running"
                : answer.status == -ECONNREFUSED ? "it is stopping, or none is running"
                                                 : why_unanswered(answer.status));
    pool_release(&pool);
    return answer.status == HTTP_OK;
}
