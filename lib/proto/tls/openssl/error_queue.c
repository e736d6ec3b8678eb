/* Keeps our errors out of the thread's queue, and keeps a host's errors in it. */
#include "proto/tls/openssl/private.h"

/* A list, the oldest first. The strings are copies, since the queue reuses its own. */
struct host_errors {
    struct host_errors *next;
    unsigned long code;
    int line;
    char *file;
    char *function;
    char *detail;
};

static struct host_errors *take_oldest(void) {
    const char *file, *function, *detail;
    int line, flags;
    unsigned long code = ERR_get_error_all(&file, &line, &function, &detail, &flags);
    struct host_errors *error = code ? OPENSSL_malloc(sizeof *error) : NULL;
    if (error)
        *error = (struct host_errors){
            .code = code,
            .line = line,
            .file = OPENSSL_strdup(file),
            .function = OPENSSL_strdup(function),
            .detail = flags & ERR_TXT_STRING ? OPENSSL_strdup(detail) : NULL,
        };
    return error;
}

struct host_errors *errors_set_aside(void) {
    if (!ERR_peek_error())
        return NULL;
    struct host_errors *first = NULL;
    struct host_errors **place = &first;
    while ((*place = take_oldest()))
        place = &(*place)->next;
    ERR_clear_error();
    return first;
}

static void put_back(const struct host_errors *error) {
    int library = ERR_GET_LIB(error->code);
    int reason = ERR_GET_REASON(error->code);
    ERR_new();
    ERR_set_debug(error->file, error->line, error->function);
    if (error->detail)
        ERR_set_error(library, reason, "%s", error->detail);
    else
        ERR_set_error(library, reason, NULL);
}

void errors_restore(struct host_errors *errors) {
    if (ERR_peek_error())
        ERR_clear_error();
    while (errors) {
        struct host_errors *error = errors;
        errors = error->next;
        put_back(error);
        OPENSSL_free(error->file);
        OPENSSL_free(error->function);
        OPENSSL_free(error->detail);
        OPENSSL_free(error);
    }
}

bool errors_show_no_memory(void) {
    return ERR_GET_REASON(ERR_peek_error()) == ERR_R_MALLOC_FAILURE;
}

const char *errors_reason(void) {
    const char *reason = ERR_peek_error() ? ERR_reason_error_string(ERR_peek_error()) : NULL;
    return reason ? reason : "the TLS library gives no reason";
}
