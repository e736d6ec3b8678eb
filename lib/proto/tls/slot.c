/* Swapping a slot's identity, and giving it to sessions. */
#include "proto/tls/slot.h"

#include "proto/tls/context.h"
#include "proto/tls/pem.h"

/* In DER, which is quicker to load. It never changes. */
struct identity {
    atomic_size_t references;
    struct text chain;
    struct text key;
    char storage[];
};

struct tls_slot {
    const struct memory *memory;
    atomic_size_t references;
    wolfSSL_Mutex lock; /* Held only to move a pointer or to count a reference. */
    struct identity *identity;
};

struct tls_slot *tls_slot_new(const struct memory *memory) {
    struct tls_slot *slot = memory_zalloc(memory, sizeof *slot);
    if (!slot || wc_InitMutex(&slot->lock) != 0) {
        memory_free(memory, slot);
        return NULL;
    }
    slot->memory = memory;
    atomic_init(&slot->references, 1);
    return slot;
}

static void identity_release(struct identity *identity, const struct memory *memory) {
    if (!identity || atomic_fetch_sub(&identity->references, 1) > 1)
        return;
    memory_wipe(identity->storage, identity->chain.length + identity->key.length);
    memory_free(memory, identity);
}

void tls_slot_free(struct tls_slot *slot) {
    if (!slot || atomic_fetch_sub(&slot->references, 1) > 1)
        return;
    identity_release(slot->identity, slot->memory);
    wc_FreeMutex(&slot->lock);
    memory_free(slot->memory, slot);
}

static bool decode(struct text pem, struct identity *identity) {
    struct buffer der = buffer_over(identity->storage, pem.length);
    for (struct text rest = pem; pem_take(&rest, PEM_CERTIFICATE, &der);)
        continue;
    identity->chain = buffer_text(&der);
    bool has_key = pem_take(&pem, PEM_PRIVATE_KEY, &der);
    identity->key = text_skip(buffer_text(&der), identity->chain.length);
    return has_key && !der.failed;
}

static struct identity *identity_new(const struct memory *memory, const struct tls_pem *pem,
                                     struct problem *problem) {
    struct tls_context *trial = tls_server_context_new(
        memory, &(struct tls_server_options){.certificate = *pem, .key = *pem}, problem);
    if (!trial)
        return NULL;
    tls_context_free(trial);
    struct identity *identity = memory_alloc(memory, sizeof *identity + pem->text.length);
    if (!identity) {
        problem_out_of_memory(problem);
        return NULL;
    }
    atomic_init(&identity->references, 1);
    if (decode(pem->text, identity))
        return identity;
    identity_release(identity, memory);
    problem_set(problem, "%s has a broken PEM block", pem->name);
    return NULL;
}

bool tls_slot_check(const struct memory *memory, const struct tls_pem *pem,
                    struct problem *problem) {
    struct identity *identity = identity_new(memory, pem, problem);
    bool usable = identity != NULL;
    identity_release(identity, memory);
    return usable;
}

bool tls_slot_fill(struct tls_slot *slot, const struct tls_pem *pem, struct problem *problem) {
    struct identity *fresh = identity_new(slot->memory, pem, problem);
    if (!fresh)
        return false;
    if (wc_LockMutex(&slot->lock) != 0) {
        identity_release(fresh, slot->memory);
        return problem_out_of_memory(problem);
    }
    struct identity *old = slot->identity;
    slot->identity = fresh;
    wc_UnLockMutex(&slot->lock);
    identity_release(old, slot->memory);
    return true;
}

/* wolfSSL's callback, for each hello. */
static int load(WOLFSSL *library, void *user) {
    struct tls_slot *slot = user;
    if (wc_LockMutex(&slot->lock) != 0)
        return 0;
    struct identity *identity = slot->identity;
    if (identity)
        atomic_fetch_add(&identity->references, 1);
    wc_UnLockMutex(&slot->lock);
    bool loaded = identity &&
                  wolfSSL_use_certificate_chain_buffer_format(
                      library, (const byte *)identity->chain.data, (long)identity->chain.length,
                      WOLFSSL_FILETYPE_ASN1) == WOLFSSL_SUCCESS &&
                  wolfSSL_use_PrivateKey_buffer(library, (const byte *)identity->key.data,
                                                (long)identity->key.length,
                                                WOLFSSL_FILETYPE_ASN1) == WOLFSSL_SUCCESS;
    identity_release(identity, slot->memory);
    return loaded;
}

void tls_context_use_slot(const struct tls_context *context, struct tls_slot *slot) {
    atomic_fetch_add(&slot->references, 1);
    ((struct tls_context *)context)->slot = slot;
    if (context->library)
        wolfSSL_CTX_set_cert_cb(context->library, load, slot);
}
