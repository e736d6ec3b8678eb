/* Calling grpc.health.v1.Health/Check on a probe's transaction. */
#include "upstream/grpc_check.h"

#include "proto/grpc/grpc.h"

enum {
    /* The message has one small field today. */
    LONGEST_REPLY = 256,
    /* The frame's header, the field's tag and its length. */
    REQUEST_OVERHEAD = 16,
};

struct grpc_check {
    struct transaction *transaction;
    struct slice unsent;
    struct buffer reply;
    int accepted_status; /* Besides a serving reply. Zero if there is none. */
    char storage[LONGEST_REPLY];
};

static enum body_status pull(struct body *body, struct demand demand, struct slice *slice) {
    const struct transaction *transaction = CONTAINER_OF(body, struct transaction, request_body);
    struct grpc_check *check = (struct grpc_check *)transaction->protocol_options;
    *slice = slice_cut(&check->unsent, demand.limit);
    return check->unsent.length ? BODY_MORE : BODY_LAST;
}

struct grpc_check *grpc_check_begin(struct transaction *transaction,
                                    const edge_health_check_options *settings) {
    static struct field const fields[] = {
        {TEXT_INIT("content-type"), TEXT_INIT("application/grpc"), FIELD_CONTENT_TYPE},
        {TEXT_INIT("te"), TEXT_INIT("trailers"), FIELD_TE},
    };
    struct text service = text_of(settings->grpc_service);
    size_t room = service.length + REQUEST_OVERHEAD;
    struct grpc_check *check = arena_alloc(transaction->options.arena, sizeof *check + room);
    if (!check)
        return NULL;
    struct buffer message = buffer_over((char *)(check + 1), room);
    grpc_write_health_request(service, &message);
    *check = (struct grpc_check){.transaction = transaction,
                                 .unsent = slice_borrow(buffer_text(&message)),
                                 .reply = buffer_over(check->storage, LONGEST_REPLY),
                                 .accepted_status = (int)settings->grpc_status};
    struct request *request = &transaction->request;
    request_set_method(request, TEXT("POST"));
    request->target = TEXT(GRPC_HEALTH_PATH);
    request->fields = (struct fields){(struct field *)fields, COUNT_OF(fields), 0};
    request->body_length = LENGTH_UNKNOWN;
    transaction->request_body.pull = pull;
    transaction->protocol_options = check;
    return check;
}

static bool judge(const struct grpc_check *check, struct problem *fault) {
    const struct transaction *transaction = check->transaction;
    if (transaction->response.status != 200)
        return problem_set(fault, "status %d", transaction->response.status);
    int status = grpc_status_in(transaction->trailers ? transaction->trailers
                                                      : &transaction->response.fields);
    if (status < 0)
        return problem_set(fault, "the reply has no grpc-status");
    if (status != GRPC_OK)
        return status == check->accepted_status || problem_set(fault, "grpc-status %d", status);
    enum grpc_health health = grpc_read_health_response(buffer_text(&check->reply));
    return health == GRPC_SERVING ||
           problem_set(fault, "%s",
                       health == GRPC_MALFORMED ? "the reply is malformed" : "it is not serving");
}

enum check_verdict grpc_check_read(struct grpc_check *check, struct problem *fault) {
    enum body_status status = BODY_MORE;
    transaction_send(check->transaction);
    while (status == BODY_MORE && !check->reply.failed) {
        struct slice slice = {0};
        status = transaction_read(check->transaction, LONGEST_REPLY, &slice);
        buffer_append(&check->reply, slice_text(&slice));
        slice_release(&slice);
    }
    if (check->reply.failed)
        problem_set(fault, "the reply is too long");
    else if (status == BODY_WAIT)
        return CHECK_WAITS;
    else if (status == BODY_LAST && judge(check, fault))
        return CHECK_PASSES;
    return CHECK_FAILS;
}
