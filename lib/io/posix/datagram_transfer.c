/* Receiving and sending datagrams, many in a call and in GSO batches where the system can. */
#include "io/posix/posix.h"

#include "io/system.h"

#include <netinet/udp.h>
#include <stdalign.h>

#ifdef IP_PKTINFO
#define IPV4_DESTINATION IP_PKTINFO
#define IPV4_SOURCE IP_PKTINFO
#define IPV4_NOTE_SIZE sizeof(struct in_pktinfo)
#define IPV4_DESTINATION_AT offsetof(struct in_pktinfo, ipi_addr)
#define IPV4_SOURCE_AT offsetof(struct in_pktinfo, ipi_spec_dst)
#else
#define IPV4_DESTINATION IP_RECVDSTADDR
#define IPV4_SOURCE IP_SENDSRCADDR
#define IPV4_NOTE_SIZE sizeof(struct in_addr)
#define IPV4_DESTINATION_AT 0
#define IPV4_SOURCE_AT 0
#endif

/* What a message header points to. The control messages hold the local address and segment size. */
struct envelope {
    struct native_address peer;
    struct iovec vector;
    alignas(struct cmsghdr) char notes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                       CMSG_SPACE(sizeof(int))];
};

static struct msghdr blank_message(struct envelope *envelope, const struct datagram *datagram) {
    envelope->vector = (struct iovec){datagram->bytes, DATAGRAM_ROOM};
    return (struct msghdr){
        .msg_name = &envelope->peer.any,
        .msg_namelen = sizeof envelope->peer.ipv6,
        .msg_iov = &envelope->vector,
        .msg_iovlen = 1,
        .msg_control = envelope->notes,
        .msg_controllen = sizeof envelope->notes,
    };
}

static void read_note(const struct cmsghdr *note, struct datagram *datagram) {
    const unsigned char *data = CMSG_DATA(note);
    if (note->cmsg_level == IPPROTO_IP && note->cmsg_type == IPV4_DESTINATION) {
        datagram->local.family = ADDRESS_IPV4;
        memcpy(datagram->local.ip, data + IPV4_DESTINATION_AT, sizeof(struct in_addr));
    } else if (note->cmsg_level == IPPROTO_IPV6 && note->cmsg_type == IPV6_PKTINFO) {
        datagram->local.family = ADDRESS_IPV6;
        memcpy(datagram->local.ip, data, sizeof(struct in6_addr));
    }
#if LINUX_FAST_PATHS
    if (note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO) {
        int segment = 0;
        memcpy(&segment, data, sizeof segment);
        if (segment > 0)
            datagram->segment = MIN((size_t)segment, datagram->length);
    }
#endif
}

static void read_message(struct msghdr *message, const struct envelope *envelope, size_t length,
                         struct datagram *datagram) {
    datagram->length = datagram->segment = length;
    datagram->peer = native_to_address(&envelope->peer);
    datagram->local = (struct address){0};
    for (struct cmsghdr *note = CMSG_FIRSTHDR(message); note; note = CMSG_NXTHDR(message, note))
        read_note(note, datagram);
}

/* Adds a control message, and returns its zeroed data. */
static unsigned char *add_note(struct msghdr *message, struct envelope *envelope, int level,
                               int type, size_t size) {
    struct cmsghdr *note = (void *)(envelope->notes + message->msg_controllen);
    memset(note, 0, CMSG_SPACE(size));
    note->cmsg_level = level;
    note->cmsg_type = type;
    note->cmsg_len = (socklen_t)CMSG_LEN(size);
    message->msg_control = envelope->notes;
    message->msg_controllen += (socklen_t)CMSG_SPACE(size);
    return CMSG_DATA(note);
}

static struct msghdr addressed_message(struct envelope *envelope, const struct datagram *datagram) {
    envelope->vector = (struct iovec){datagram->bytes, datagram->length};
    struct msghdr message = {.msg_iov = &envelope->vector, .msg_iovlen = 1};
    if (datagram->peer.family != ADDRESS_NONE &&
        native_from_endpoint(&envelope->peer, &(struct endpoint){.address = datagram->peer})) {
        message.msg_name = &envelope->peer.any;
        message.msg_namelen = envelope->peer.length;
    }
    if (datagram->local.family == ADDRESS_IPV4)
        memcpy(add_note(&message, envelope, IPPROTO_IP, IPV4_SOURCE, IPV4_NOTE_SIZE) +
                   IPV4_SOURCE_AT,
               datagram->local.ip, sizeof(struct in_addr));
    if (datagram->local.family == ADDRESS_IPV6)
        memcpy(add_note(&message, envelope, IPPROTO_IPV6, IPV6_PKTINFO, sizeof(struct in6_pktinfo)),
               datagram->local.ip, sizeof(struct in6_addr));
    return message;
}

static bool is_gso_batch(const struct datagram *datagram) {
    return datagram->segment && datagram->segment < datagram->length;
}

/* Once a part of a GSO batch has gone it counts as sent, and any failure after that as loss. */
static int send_one_by_one(int socket, const struct datagram *datagram) {
    struct envelope envelope;
    struct msghdr message = addressed_message(&envelope, datagram);
    size_t step = is_gso_batch(datagram) ? datagram->segment : datagram->length;
    size_t offset = 0;
    do {
        envelope.vector =
            (struct iovec){datagram->bytes + offset, MIN(step, datagram->length - offset)};
        if (sendmsg(socket, &message, 0) < 0 && offset == 0)
            return posix_error();
        offset += step;
    } while (offset < datagram->length);
    return 1;
}

#if LINUX_FAST_PATHS

ptrdiff_t system_receive(struct io *io, int socket, struct datagram *datagrams, size_t count) {
    (void)io;
    struct envelope envelopes[DATAGRAM_BATCH];
    struct mmsghdr messages[DATAGRAM_BATCH];
    count = MIN(count, DATAGRAM_BATCH);
    for (size_t i = 0; i < count; i++)
        messages[i].msg_hdr = blank_message(&envelopes[i], &datagrams[i]);
    int received = recvmmsg(socket, messages, (unsigned)count, 0, NULL);
    if (received < 0)
        return posix_error();
    for (size_t i = 0; i < MIN((size_t)received, count); i++)
        read_message(&messages[i].msg_hdr, &envelopes[i], messages[i].msg_len, &datagrams[i]);
    return received;
}

ptrdiff_t system_send(struct io *io, int socket, const struct datagram *datagrams, size_t count) {
    (void)io;
    struct envelope envelopes[DATAGRAM_BATCH];
    struct mmsghdr messages[DATAGRAM_BATCH];
    count = MIN(count, DATAGRAM_BATCH);
    for (size_t i = 0; i < count; i++) {
        struct msghdr *message = &messages[i].msg_hdr;
        *message = addressed_message(&envelopes[i], &datagrams[i]);
        uint16_t segment = (uint16_t)datagrams[i].segment;
        if (is_gso_batch(&datagrams[i]))
            memcpy(add_note(message, &envelopes[i], SOL_UDP, UDP_SEGMENT, sizeof segment), &segment,
                   sizeof segment);
    }
    int sent = sendmmsg(socket, messages, (unsigned)count, 0);
    if (sent >= 0)
        return sent;
    /* Some interfaces can't segment a GSO batch, and no interface takes segments above its MTU. */
    bool refused = errno == EIO || errno == EINVAL || errno == EMSGSIZE;
    return refused && is_gso_batch(datagrams) ? send_one_by_one(socket, datagrams) : posix_error();
}

#else

ptrdiff_t system_receive(struct io *io, int socket, struct datagram *datagrams, size_t count) {
    (void)io;
    count = MIN(count, DATAGRAM_BATCH);
    for (size_t i = 0; i < count; i++) {
        struct envelope envelope;
        struct msghdr message = blank_message(&envelope, &datagrams[i]);
        ptrdiff_t length = recvmsg(socket, &message, 0);
        if (length < 0)
            return i ? (ptrdiff_t)i : posix_error();
        read_message(&message, &envelope, (size_t)length, &datagrams[i]);
    }
    return (ptrdiff_t)count;
}

ptrdiff_t system_send(struct io *io, int socket, const struct datagram *datagrams, size_t count) {
    (void)io;
    count = MIN(count, DATAGRAM_BATCH);
    for (size_t i = 0; i < count; i++) {
        int result = send_one_by_one(socket, &datagrams[i]);
        if (result < 0)
            return i ? (ptrdiff_t)i : result;
    }
    return (ptrdiff_t)count;
}

#endif
