/* intel-ipsec-mb's AES-GCM, compared with wolfSSL's own. */
#include "../check.h"

#include "proto/tls/wolfssl/ipsec_mb.h"

#include <wolfssl/wolfcrypt/cryptocb.h>

enum {
    TAG_SIZE = 16,
    LONGEST = TLS_RECORD_SIZE + 1
};

static const byte key[32] = "a key for AES-128, or AES-256...";
static const byte nonce[12] = "a nonce here";
static byte header[13] = "record header";
static byte plain[LONGEST], sealed[LONGEST + TAG_SIZE], opened[LONGEST + TAG_SIZE];

static void set_key(Aes *aes, int device, word32 size) {
    (void)ipsec_mb_start();
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = (byte)(i % 251 + 1);
    assert_int_equal(wc_AesInit(aes, NULL, device), 0);
    assert_int_equal(wc_AesGcmSetKey(aes, key, size), 0);
}

/* These two call the device directly, so that wolfSSL can't stand in for it. */
static int seal(Aes *aes, word32 length) {
    return wc_CryptoCb_AesGcmEncrypt(aes, sealed, plain, length, nonce, sizeof nonce,
                                     sealed + length, TAG_SIZE, header, sizeof header);
}

static int unseal(Aes *aes, word32 length) {
    return wc_CryptoCb_AesGcmDecrypt(aes, opened, sealed, length, nonce, sizeof nonce,
                                     sealed + length, TAG_SIZE, header, sizeof header);
}

static void both_libraries_give_the_same_bytes(void **state) {
    (void)state;
    for (word32 size = 16; size <= 32; size += 16) {
        Aes own, device;
        set_key(&own, INVALID_DEVID, size);
        set_key(&device, IPSEC_MB_DEVICE, size);
        for (word32 length = LONGEST; length >= 4096; length -= 37) {
            assert_int_equal(wc_AesGcmEncrypt(&own, opened, plain, length, nonce, sizeof nonce,
                                              opened + length, TAG_SIZE, header, sizeof header),
                             0);
            assert_int_equal(seal(&device, length), 0);
            assert_memory_equal(sealed, opened, length + TAG_SIZE);
            assert_int_equal(unseal(&device, length), 0);
            assert_memory_equal(opened, plain, length);
        }
        assert_int_equal(seal(&device, 100), CRYPTOCB_UNAVAILABLE);
        wc_AesFree(&own);
        wc_AesFree(&device);
    }
}

static void assert_refused_with_a_change_to(Aes *aes, byte *changed) {
    static const byte zeros[LONGEST];
    *changed ^= 1;
    assert_int_equal(unseal(aes, LONGEST), AES_GCM_AUTH_E);
    assert_memory_equal(opened, zeros, LONGEST);
    *changed ^= 1;
    assert_int_equal(unseal(aes, LONGEST), 0);
}

static void a_damaged_record_is_refused_and_leaves_no_plaintext(void **state) {
    (void)state;
    Aes aes;
    set_key(&aes, IPSEC_MB_DEVICE, 16);
    assert_int_equal(seal(&aes, LONGEST), 0);
    assert_refused_with_a_change_to(&aes, header);
    assert_refused_with_a_change_to(&aes, sealed);
    for (size_t i = LONGEST - 1; i < sizeof sealed; i++)
        assert_refused_with_a_change_to(&aes, sealed + i);
    wc_AesFree(&aes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_libraries_give_the_same_bytes),
        cmocka_unit_test(a_damaged_record_is_refused_and_leaves_no_plaintext),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
