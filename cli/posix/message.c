/* A message is a header, a name, some bytes, and one more byte to carry each descriptor. */
#define _DEFAULT_SOURCE /* NOLINT: the C library chose this name, and has CMSG_SPACE behind it. */

#include "posix/message.h"

#include "pool.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
    uint64_t kind;
    uint64_t name_length;
    uint64_t length;
    uint64_t descriptor_count;
};

struct rights_message {
    struct msghdr message;
    struct iovec part;
    char byte;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *prepare(struct rights_message *rights_message) {
    *rights_message =
        (struct rights_message){.part = {&rights_message->byte, 1},
                                .message = {.msg_iov = &rights_message->part,
                                            .msg_iovlen = 1,
                                            .msg_control = rights_message->control,
                                            .msg_controllen = sizeof rights_message->control}};
    return &rights_message->message;
}

bool send_bytes(int socket, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = send(socket, (const char *)bytes + done, length - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static bool send_descriptor(int socket, int descriptor) {
    struct rights_message rights_message;
    struct cmsghdr *rights = CMSG_FIRSTHDR(prepare(&rights_message));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof descriptor);
    memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    /* If the system refuses the descriptor, the byte alone keeps the two ends in step. */
    return sendmsg(socket, &rights_message.message, MSG_NOSIGNAL) == 1 ||
           send_bytes(socket, &rights_message.byte, 1);
}

bool message_send(int socket, const edge_resource *message) {
    struct header header = {(uint64_t)message->kind, strlen(message->name),
                            (uint64_t)message->length, (uint64_t)message->descriptor_count};
    bool sent = send_bytes(socket, &header, sizeof header) &&
                send_bytes(socket, message->name, (size_t)header.name_length) &&
                send_bytes(socket, message->bytes, (size_t)header.length);
    for (int64_t i = 0; sent && i < message->descriptor_count; i++)
        sent = send_descriptor(socket, message->descriptors[i]);
    return sent;
}

bool message_send_text(int socket, int kind, const char *name, const char *text) {
    return message_send(socket,
                        EDGE_OPTIONS(edge_resource, .kind = kind, .name = name ? name : "",
                                     .bytes = text, .length = text ? (int64_t)strlen(text) : 0));
}

bool message_send_answer(int socket, bool succeeded, const char *text) {
    return message_send(socket, EDGE_OPTIONS(edge_resource, .name = "", .bytes = text,
                                             .kind = succeeded ? MESSAGE_DONE : MESSAGE_FAILED,
                                             .length = (int64_t)strnlen(text, LONGEST_ANSWER)));
}

static bool receive_bytes(int socket, void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t count = read(socket, (char *)bytes + done, length - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

char *receive_rest(int socket, struct pool *pool, size_t *length) {
    size_t room = 4096, done = 0;
    char *bytes = pool_allocate(pool, room + 1);
    for (ssize_t count; (count = read(socket, bytes + done, room - done)) != 0;) {
        if (count < 0 && errno != EINTR)
            break;
        done += count > 0 ? (size_t)count : 0;
        if (done == room && room <= LONGEST_ANSWER)
            bytes = memcpy(pool_allocate(pool, (room *= 2) + 1), bytes, done);
    }
    if (length)
        *length = done;
    return bytes;
}

static char *receive_string(int socket, struct pool *pool, uint64_t length) {
    char *string = pool_allocate(pool, (size_t)length + 1);
    return receive_bytes(socket, string, (size_t)length) ? string : NULL;
}

static int receive_descriptor(int socket) {
    struct rights_message rights_message;
    int descriptor = -1;
    const struct cmsghdr *rights = recvmsg(socket, prepare(&rights_message), 0) == 1
                                       ? CMSG_FIRSTHDR(&rights_message.message)
                                       : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS &&
        rights->cmsg_len == CMSG_LEN(sizeof descriptor)) {
        memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
    return descriptor;
}

edge_resource *message_receive(int socket, struct pool *pool) {
    struct header header;
    if (!receive_bytes(socket, &header, sizeof header))
        return NULL;
    const char *name = receive_string(socket, pool, header.name_length);
    const char *bytes = name ? receive_string(socket, pool, header.length) : NULL;
    if (!bytes)
        return NULL;
    int *descriptors = pool_allocate(pool, ((size_t)header.descriptor_count + 1) * sizeof(int));
    for (size_t i = 0; i < header.descriptor_count; i++)
        descriptors[i] = receive_descriptor(socket);
    edge_resource *message = pool_allocate(pool, sizeof *message);
    *message =
        *EDGE_OPTIONS(edge_resource, .kind = (int64_t)header.kind, .name = name, .bytes = bytes,
                      .length = (int64_t)header.length, .descriptors = descriptors,
                      .descriptor_count = (int64_t)header.descriptor_count);
    return message;
}

int message_receive_answer(int socket, struct pool *pool, const char **text) {
    struct header header;
    if (!receive_bytes(socket, &header, sizeof header) || header.name_length ||
        header.descriptor_count || header.length > LONGEST_ANSWER ||
        (header.kind != MESSAGE_DONE && header.kind != MESSAGE_FAILED))
        return 0;
    char *received = receive_string(socket, pool, header.length);
    if (!received)
        return 0;
    /* The text will be shown on root's terminal. */
    for (char *byte = received; *byte; byte++)
        if (iscntrl((unsigned char)*byte) && *byte != '\n' && *byte != '\t')
            *byte = '?';
    *text = received;
    return (int)header.kind;
}

struct bundle *bundle_receive(int socket) {
    struct bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle)
        exit_out_of_memory();
    for (const edge_resource *message; (message = message_receive(socket, &bundle->pool));) {
        bundle->command = (int)message->kind;
        if (message->kind >= MESSAGE_START)
            return bundle;
        bundle_add(bundle, message);
    }
    bundle_free(bundle);
    return NULL;
}

void bundle_free(struct bundle *bundle) {
    for (const struct bundle_item *item = bundle->first; item; item = item->next)
        for (int64_t i = 0; i < item->message->descriptor_count; i++)
            if (item->message->descriptors[i] >= 0)
                close(item->message->descriptors[i]);
    pool_release(&bundle->pool);
    free(bundle);
}
