/* Blocking sockets, with a deadline. */
#include "client.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <tlhelp32.h>
#endif

enum {
    PATIENCE_MS = 30000
};

edge_server *server_saying(const char *body, const edge_server_options *options) {
    edge_server *server = edge_server_new(options);
    edge_listen(server, EDGE_LISTEN(.address = "127.0.0.1:0"));
    edge_location_add(server, EDGE_LOCATION(.prefix = "/", .body = body));
    return server;
}

int client_connect(int port) {
    struct sockaddr_in address = loopback(port);
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(client, (const struct sockaddr *)&address, sizeof address), 0);
    return client;
}

void client_send(int client, const char *target) {
    char request[256];
    int length = snprintf(request, sizeof request, "GET %s HTTP/1.1\r\nHost: a\r\n\r\n", target);
    /* A server that refuses the connection shows it in what is read. */
    send(client, request, (size_t)length, MSG_NOSIGNAL);
}

static bool is_readable(int client, int wait_ms) {
    return poll(&(struct pollfd){.fd = client, .events = POLLIN}, 1, wait_ms) == 1;
}

bool client_is_answered(int client) {
    return is_readable(client, 0);
}

static const char *body_in(const char *response) {
    const char *end_of_head = strstr(response, "\r\n\r\n");
    return end_of_head ? end_of_head + 4 : "";
}

/* A file that is read on a thread follows its head a moment later. */
static bool awaits_body(const char *response) {
    static const char name[] = "Content-Length: ";
    const char *field = strstr(response, name);
    return field && strtol(field + strlen(name), NULL, 10) > 0 && !*body_in(response);
}

const char *client_read(int client) {
    static _Thread_local char response[2048];
    size_t length = 0;
    ssize_t count;
    do {
        assert_true(is_readable(client, PATIENCE_MS));
        count = read(client, response + length, sizeof response - 1 - length);
        length += count > 0 ? (size_t)count : 0;
        response[length] = '\0';
    } while (count > 0 && length < sizeof response - 1 && awaits_body(response));
    return body_in(response);
}

void client_read_exactly(int client, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        assert_true(is_readable(client, PATIENCE_MS));
        ssize_t count = read(client, (char *)bytes + done, size - done);
        assert_true(count > 0);
        done += (size_t)count;
    }
}

const char *fetch(int port, const char *target) {
    int client = client_connect(port);
    client_send(client, target);
    const char *body = client_read(client);
    close(client);
    return body;
}

#ifdef _WIN32
/* Wine has no GetProcessHandleCount(). Handles are multiples of four, and low ones are used first.
 */
size_t count_descriptors(void) {
    size_t count = 0;
    for (long handle = 4; handle < 4096; handle += 4)
        count += GetHandleInformation(LongToHandle(handle), &(DWORD){0}) != 0;
    return count;
}

size_t count_threads(void) {
    HANDLE threads = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 thread = {.dwSize = sizeof thread};
    size_t count = 0;
    for (BOOL found = Thread32First(threads, &thread); found;
         found = Thread32Next(threads, &thread))
        count += thread.th32OwnerProcessID == GetCurrentProcessId();
    assert_true(count > 0 && CloseHandle(threads));
    return count;
}
#else
static size_t count_entries(const char *path) {
    DIR *folder = opendir(path);
    assert_non_null(folder);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

size_t count_descriptors(void) {
    return count_entries("/proc/self/fd");
}

size_t count_threads(void) {
    return count_entries("/proc/self/task");
}
#endif

void *allocate_counted(void *user, void *pointer, size_t size) {
    struct ledger *ledger = user;
    if (size && --ledger->until_failure == 0)
        return NULL;
    ledger->blocks += !pointer - !size;
    if (size)
        return realloc(pointer, size);
    free(pointer);
    return NULL;
}
