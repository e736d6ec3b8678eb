/*
 * Does AES-GCM for long records with intel-ipsec-mb, through wolfSSL's crypto callbacks. That
 * library has code for VAES on AVX-512, which wolfSSL lacks.
 */
#include "proto/tls/wolfssl/ipsec_mb.h"

#include <intel-ipsec-mb.h>
#include <threads.h>
#include <wolfssl/wolfcrypt/cryptocb.h>

enum {
    /*
     * The key is expanded again for each record, since keeping it would add 2 KB to a connection.
     * Below this length that costs more than it gains.
     */
    SHORTEST_RECORD = 4096,
    NONCE_SIZE = 12,
    TAG_SIZE = 16
};

struct algorithm {
    aes_gcm_pre_t expand;
    aes_gcm_enc_dec_t encrypt;
    aes_gcm_enc_dec_t decrypt;
};

/* These are written once. They depend only on the processor, so all servers share them. */
static once_flag once = ONCE_FLAG_INIT;
static struct algorithm aes_128, aes_256;
static bool is_faster;

/* NULL if wolfSSL is to do the work. */
static const struct algorithm *choose(const Aes *aes, word32 length, word32 nonce_size,
                                      word32 tag_size) {
    if (!aes || length < SHORTEST_RECORD || nonce_size != NONCE_SIZE || tag_size != TAG_SIZE)
        return NULL;
    return aes->keylen == AES_128_KEY_SIZE   ? &aes_128
           : aes->keylen == AES_256_KEY_SIZE ? &aes_256
                                             : NULL;
}

/* All that is derived from a key, and so has to be wiped. */
struct secrets {
    _Alignas(64) struct gcm_key_data key; /* The header aligns it only if LINUX is defined. */
    struct gcm_context_data context;
    byte tag[TAG_SIZE];
};

static int encrypt_record(const wc_CryptoCb_AesAuthEnc *job) {
    const struct algorithm *algorithm = choose(job->aes, job->sz, job->ivSz, job->authTagSz);
    if (!algorithm)
        return CRYPTOCB_UNAVAILABLE;
    struct secrets secrets;
    algorithm->expand(job->aes->devKey, &secrets.key);
    algorithm->encrypt(&secrets.key, &secrets.context, job->out, job->in, job->sz, job->iv,
                       job->authIn, job->authInSz, job->authTag, TAG_SIZE);
    imb_clear_mem(&secrets, sizeof secrets);
    return 0;
}

/* The time that it takes doesn't depend on where the tags differ. */
static bool tags_match(const byte *a, const byte *b) {
    volatile byte difference = 0;
    for (size_t i = 0; i < TAG_SIZE; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

static int decrypt_record(const wc_CryptoCb_AesAuthDec *job) {
    const struct algorithm *algorithm = choose(job->aes, job->sz, job->ivSz, job->authTagSz);
    if (!algorithm)
        return CRYPTOCB_UNAVAILABLE;
    struct secrets secrets;
    /* The library reports no refusal, so a tag that it leaves unwritten must not match. */
    for (size_t i = 0; i < TAG_SIZE; i++)
        secrets.tag[i] = (byte)~job->authTag[i];
    algorithm->expand(job->aes->devKey, &secrets.key);
    algorithm->decrypt(&secrets.key, &secrets.context, job->out, job->in, job->sz, job->iv,
                       job->authIn, job->authInSz, secrets.tag, TAG_SIZE);
    bool is_authentic = tags_match(secrets.tag, job->authTag);
    imb_clear_mem(&secrets, sizeof secrets);
    if (!is_authentic)
        imb_clear_mem(job->out, job->sz);
    return is_authentic ? 0 : AES_GCM_AUTH_E;
}

static int on_operation(int device, wc_CryptoInfo *info, void *unused) {
    (void)device, (void)unused;
    if (info->algo_type != WC_ALGO_TYPE_CIPHER || info->cipher.type != WC_CIPHER_AES_GCM)
        return CRYPTOCB_UNAVAILABLE;
    return info->cipher.enc ? encrypt_record(&info->cipher.aesgcm_enc)
                            : decrypt_record(&info->cipher.aesgcm_dec);
}

/* wolfSSL empties its table of devices when it starts, so it is started first, for good. */
static void start(void) {
    IMB_MGR *manager = alloc_mb_mgr(0);
    if (!manager)
        return;
    IMB_ARCH architecture = IMB_ARCH_NONE;
    init_mb_mgr_auto(manager, &architecture);
    if (architecture != IMB_ARCH_NONE && imb_get_errno(manager) == 0) {
        aes_128 = (struct algorithm){manager->gcm128_pre, manager->gcm128_enc, manager->gcm128_dec};
        aes_256 = (struct algorithm){manager->gcm256_pre, manager->gcm256_enc, manager->gcm256_dec};
        is_faster = wolfSSL_Init() == WOLFSSL_SUCCESS &&
                    wc_CryptoCb_RegisterDevice(IPSEC_MB_DEVICE, on_operation, NULL) == 0 &&
                    (manager->features & IMB_CPUFLAGS_AVX512_T2) == IMB_CPUFLAGS_AVX512_T2;
    }
    free_mb_mgr(manager);
}

bool ipsec_mb_start(void) {
    call_once(&once, start);
    return is_faster;
}
