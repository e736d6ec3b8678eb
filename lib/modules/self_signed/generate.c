/* Making or finding a self-signed certificate, and giving it to a scope. */
#include "modules/self_signed/self_signed.h"

#include "config/memory_files.h"
#include "config/paths.h"
#include "http/https_url.h"
#include "io/account.h"
#include "io/error.h"
#include "io/folder.h"
#include "io/system.h"
#include "proto/tls/certificate.h"
#include "proto/tls/pem.h"
#include "proto/tls/signing.h"
#include "proto/tls/x509/writer.h"

#include <errno.h>

/* This name is hidden by default, in case the storage lies under a root. */
#define STORED_FOLDER ".self-signed"
#define STORED_FILE "certificate-and-key.pem"

enum {
    LARGEST_PEM = 32 * 1024,
    LARGEST_KEY = 512,
    /* A player's clock may be behind. With this, the whole span is still under 14 days. */
    SECONDS_BEFORE = 23 * 3600,
    SECONDS_AFTER = 13 * 24 * 3600
};
/* RFC 5280's date for a certificate that has no end. */
#define END_OF_9999 INT64_C(253402300799)

struct generation {
    const edge_self_signed_options *options;
    struct buffer pem; /* The certificate and then its key. */
    struct buffer der; /* The certificate. */
    struct problem problem;
};

static bool make_with_key(struct generation *self, struct text key) {
    char storage[256];
    struct buffer machine = buffer_over(storage, sizeof storage);
    machine_write_name(&machine);
    const char *usual[] = {buffer_string(&machine), "localhost", "127.0.0.1", "::1", NULL};
    bool has_name =
        usual[0] && url_host_is_valid(buffer_text(&machine)) && strcmp(usual[0], usual[1]) != 0;
    const char *const *names = self->options->names ? self->options->names : usual + !has_name;
    char list_storage[MOST_CERTIFICATE_NAMES * sizeof storage];
    struct buffer list = buffer_over(list_storage, sizeof list_storage);
    for (const char *const *name = names; *name; name++)
        buffer_format(&list, "%s%s", list.length ? " " : "", *name);
    struct certificate_fields fields = {buffer_text(&list), text_of(names[0]), .end = END_OF_9999};
    if (self->options->for_webtransport == EDGE_ON) {
        int64_t now = (int64_t)(system_wall_time(NULL) / SECOND);
        fields.start = now - SECONDS_BEFORE;
        fields.end = now + SECONDS_AFTER;
    }
    if (list.failed || !system_random(NULL, fields.serial, sizeof fields.serial) ||
        !x509_write_self_signed(&fields, key, &self->der))
        return false;
    pem_write(PEM_CERTIFICATE, buffer_text(&self->der), &self->pem);
    pem_write(PEM_PRIVATE_KEY, key, &self->pem);
    return !self->pem.failed;
}

static bool make(struct generation *self) {
    char storage[LARGEST_KEY];
    struct buffer key = buffer_over(storage, sizeof storage);
    bool is_made = signing_make_key(&key) && make_with_key(self, buffer_text(&key));
    memory_wipe(storage, sizeof storage);
    return is_made || problem_set(&self->problem, "the TLS library couldn't make a certificate");
}

static int read_stored(struct generation *self, const char *storage) {
    struct folder folder = FOLDER_PROVIDED(-1);
    int error = folder_open(&folder, storage, STORED_FOLDER, FOLDER_READING);
    error = error ? error : folder_read(&folder, STORED_FILE, &self->pem);
    folder_close(&folder);
    return error;
}

/* Another process may have stored one since the first look, which the lock now rules out. */
static int make_and_store(struct generation *self, const char *storage) {
    struct folder folder = FOLDER_PROVIDED(-1);
    int error = folder_open(&folder, storage, STORED_FOLDER, FOLDER_WRITING);
    if (!error && (error = folder_read(&folder, STORED_FILE, &self->pem)) == -ENOENT)
        error = make(self) ? folder_write(&folder, STORED_FILE, buffer_text(&self->pem)) : -ENOMEM;
    folder_close(&folder);
    return error;
}

static bool find_or_make(struct generation *self, struct draft *draft) {
    if (!self->options->storage)
        return make(self);
    const char *storage = draft_path(draft, draft_base_directory(draft), self->options->storage);
    int error = storage ? read_stored(self, storage) : -ENOMEM;
    if (error == -ENOENT)
        error = make_and_store(self, storage);
    if (error == -ENOMEM)
        return problem_out_of_memory(&self->problem);
    if (error)
        return problem_set(&self->problem, "can't keep a certificate in \"%s\": %s", storage,
                           io_error(error).text);
    struct text rest = buffer_text(&self->pem);
    buffer_clear(&self->der);
    return pem_take(&rest, PEM_CERTIFICATE, &self->der) ||
           problem_set(&self->problem,
                       "\"%s/" STORED_FOLDER "/" STORED_FILE
                       "\" is damaged; remove it to get a new certificate",
                       storage);
}

static bool describe(struct generation *self, edge_certificate_info *info) {
    if (!info)
        return true;
    if (info->size < sizeof *info)
        return problem_set(&self->problem, "edge_certificate_generate: set the `size` of `info`");
    int64_t start;
    if (!certificate_validity(buffer_text(&self->der), &start, &info->expires) ||
        !digest_sha256(buffer_text(&self->der), (char *)info->sha256))
        return problem_set(&self->problem, "the self-signed certificate can't be read");
    struct buffer hex = buffer_over(info->sha256_hex, sizeof info->sha256_hex);
    buffer_append_hex(&hex, text_of_bytes(info->sha256, sizeof info->sha256));
    return buffer_string(&hex) != NULL;
}

/* The name is hidden and can't be guessed, since a site's root may be all of "memory:/". */
static int give_to_scope(struct generation *self, edge_scope *scope) {
    char path[] = "memory:/.self-signed-......................";
    size_t fixed = sizeof "memory:/.self-signed-" - 1;
    if (edge_random_token(path + fixed, sizeof path - fixed) != EDGE_OK) {
        problem_set(&self->problem, "the system gives no random bytes");
        return draft_fail(scope->draft, self->options->origin, &self->problem);
    }
    int status = draft_add_file(scope->draft, EDGE_FILE(.path = path, .bytes = self->pem.data,
                                                        .length = (int64_t)self->pem.length));
    return status != EDGE_OK ? status
                             : edge_set_tls(scope, EDGE_TLS(.origin = self->options->origin,
                                                            .certificate = path, .key = path));
}

int self_signed_generate(edge_scope *scope, const edge_self_signed_options *options,
                         edge_certificate_info *info) {
    struct draft *draft = scope->draft;
    char *room = memory_alloc(&draft->memory, (size_t)2 * LARGEST_PEM);
    if (!room)
        return draft_fail_for_memory(draft);
    struct generation self = {options, buffer_over(room, LARGEST_PEM),
                              .der = buffer_over(room + LARGEST_PEM, LARGEST_PEM)};
    int status = find_or_make(&self, draft) && describe(&self, info)
                     ? give_to_scope(&self, scope)
                     : draft_fail(draft, options->origin, &self.problem);
    memory_wipe(room, LARGEST_PEM);
    memory_free(&draft->memory, room);
    return status;
}

const struct module self_signed_module = {0};
