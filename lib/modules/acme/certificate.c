/* A certificate's state, and the stored or placeholder certificate that it starts with. */
#include "modules/acme/certificate.h"

#include "io/file.h"
#include "io/system.h"
#include "modules/acme/records.h"
#include "proto/tls/pem.h"
#include "proto/tls/x509/writer.h"

#define PLACEHOLDER_ROOM (32 * KIB)

struct search {
    struct acme_certificate *certificate;
    const struct acme_spec *spec;
    struct storage storage;
};

int64_t wall_seconds(void) {
    return (int64_t)(system_wall_time(NULL) / SECOND);
}

bool certificate_serve(struct acme_certificate *certificate, struct text pem,
                       const struct leaf *leaf, struct problem *problem) {
    if (!tls_slot_fill(certificate->slot, &(struct tls_pem){pem, "(stored)"}, problem))
        return false;
    certificate->served = *leaf;
    atomic_store(&certificate->expiry, (uint64_t)leaf->not_after);
    return true;
}

bool certificate_prefers(const struct acme_certificate *certificate, const struct leaf *leaf) {
    const struct leaf *served = &certificate->served;
    return leaf->covered && leaf->not_after > wall_seconds() &&
           (leaf->covered == served->covered ? leaf->not_after > served->not_after
                                             : leaf->covered > served->covered);
}

/* An unusable file is skipped. A renewal later logs it if it is the certificate's own file. */
static void consider(struct search *search, struct text stem, struct text ending) {
    struct acme_certificate *certificate = search->certificate;
    struct arena arena;
    struct text pem;
    struct leaf leaf;
    arena_init(&arena, certificate->memory, SIZE_MAX);
    if (storage_read(&search->storage, stem, ending, &arena, &pem) &&
        leaf_read(pem, search->spec->names, certificate->memory, &leaf) &&
        certificate_prefers(certificate, &leaf))
        certificate_serve(certificate, pem, &leaf, search->storage.problem);
    arena_release(&arena);
}

static void consider_file(void *search, const char *name) {
    if (text_ends_with(text_of(name), CERTIFICATE_ENDING))
        consider(search, text_of(name), TEXT_NONE);
}

/* The CA may be validating an order from the last run, so its tokens are served from the start. */
static bool publish_stored_tokens(struct search *search) {
    struct acme_certificate *certificate = search->certificate;
    struct arena arena;
    struct text file;
    struct order_record order;
    bool published = true;
    arena_init(&arena, certificate->memory, SIZE_MAX);
    if (storage_read(&search->storage, search->spec->name, ORDER_ENDING, &arena, &file) &&
        order_record_parse(file, &order) && text_equal(order.names, search->spec->names)) {
        struct text rest = text_head(order.rest, MOST_ANSWER_BYTES - 1);
        for (struct text answer; published && (answer = order_record_take_answer(&rest)).data;)
            published = challenges_add(&certificate->challenges, answer);
    }
    arena_release(&arena);
    return published || problem_out_of_memory(search->storage.problem);
}

static bool load_stored(struct acme_certificate *certificate, const struct acme_spec *spec,
                        struct problem *problem) {
    struct search search = {
        certificate,
        spec,
        {certificate->storage, spec->folder.data, problem, FOLDER_PROVIDED(certificate->folder)}};
    bool opened = storage_open(&search.storage, FOLDER_READING);
    if (opened)
        consider(&search, spec->name, CERTIFICATE_ENDING);
    if (opened && !certificate->served.covers_all)
        folder_list(&search.storage.folder, consider_file, &search);
    bool loaded = opened && publish_stored_tokens(&search);
    storage_close(&search.storage);
    return loaded;
}

struct text certificate_make_self_signed(struct arena *arena, struct text names,
                                         const char *common_name, struct text extension) {
    enum {
        DAY = 86400
    };
    /* It is valid from yesterday, for clients whose clocks are behind. */
    struct certificate_fields fields = {names, text_of(common_name), wall_seconds() - DAY,
                                        wall_seconds() + INT64_C(365) * DAY,
                                        .extension = extension};
    struct text key = secret_new_key(arena);
    struct buffer *der = secret_buffer(arena, PLACEHOLDER_ROOM);
    struct buffer *pem = secret_buffer(arena, PLACEHOLDER_ROOM);
    if (!key.data || !der || !pem || !system_random(NULL, fields.serial, sizeof fields.serial) ||
        !x509_write_self_signed(&fields, key, der))
        return TEXT_NONE;
    pem_write(PEM_CERTIFICATE, buffer_text(der), pem);
    return secret_with_key(arena, buffer_text(pem), key);
}

static bool serve_placeholder(struct acme_certificate *certificate, struct text names,
                              struct problem *problem) {
    struct arena arena;
    arena_init(&arena, certificate->memory, SIZE_MAX);
    struct text pem = certificate_make_self_signed(&arena, names, "libedge placeholder", TEXT_NONE);
    bool served = pem.data ? certificate_serve(certificate, pem, &(struct leaf){0}, problem)
                           : problem_out_of_memory(problem);
    arena_release(&arena);
    return served;
}

static bool init_challenges(struct acme_certificate *certificate, const struct memory *memory) {
    if (!challenges_init(&certificate->challenges, memory))
        return false;
    if (challenges_init(&certificate->fleet_challenges, memory))
        return true;
    challenges_release(&certificate->challenges);
    return false;
}

struct acme_certificate *certificate_new(const struct memory *memory, const struct acme_spec *spec,
                                         struct text storage, int provided_folder,
                                         struct problem *problem) {
    struct acme_certificate *certificate =
        memory_zalloc(memory, sizeof *certificate + storage.length + 1);
    if (!certificate || !init_challenges(certificate, memory)) {
        memory_free(memory, certificate);
        problem_out_of_memory(problem);
        return NULL;
    }
    certificate->memory = memory;
    certificate->references = 1;
    certificate->slot = tls_slot_new(memory);
    memcpy(certificate->storage, storage.data, storage.length);
    certificate->folder =
        folder_keep_if_barred(certificate->storage, spec->folder.data, provided_folder);
    if ((certificate->slot || problem_out_of_memory(problem)) &&
        load_stored(certificate, spec, problem) &&
        (certificate->served.covered || serve_placeholder(certificate, spec->names, problem)))
        return certificate;
    certificate_release(certificate);
    return NULL;
}

struct acme_certificate *certificate_retain(struct acme_certificate *certificate) {
    atomic_fetch_add(&certificate->references, 1);
    return certificate;
}

void certificate_release(void *object) {
    struct acme_certificate *certificate = object;
    if (atomic_fetch_sub(&certificate->references, 1) > 1)
        return;
    challenges_release(&certificate->challenges);
    challenges_release(&certificate->fleet_challenges);
    tls_slot_free(certificate->slot);
    if (certificate->folder >= 0)
        file_close(certificate->folder);
    memory_free(certificate->memory, certificate);
}
