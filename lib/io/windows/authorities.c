/*
 * The CAs that the system trusts. Few configurations need them, so their DLL is loaded only for
 * the time that it takes to read them. Under Wine it would double the time of every start.
 */
#include "io/windows/files.h"

#include "io/blocking.h"

#include <wincrypt.h>

struct crypt {
    __typeof__(CertCloseStore) *CertCloseStore;
    __typeof__(CertEnumCertificatesInStore) *CertEnumCertificatesInStore;
    __typeof__(CertFindCertificateInStore) *CertFindCertificateInStore;
    __typeof__(CertFreeCertificateContext) *CertFreeCertificateContext;
    __typeof__(CertGetEnhancedKeyUsage) *CertGetEnhancedKeyUsage;
    __typeof__(CertOpenStore) *CertOpenStore;
    __typeof__(CryptBinaryToStringA) *CryptBinaryToStringA;
};

/* The store may trust a root only for other purposes, such as signing code or mail. */
static bool vouches_for_servers(const struct crypt *crypt, const CERT_CONTEXT *root) {
    union {
        CERT_ENHKEY_USAGE usage;
        char bytes[8 * KIB];
    } uses;
    DWORD size = sizeof uses;
    SetLastError(0);
    if (!crypt->CertGetEnhancedKeyUsage(root, 0, &uses.usage, &size))
        return GetLastError() == (DWORD)CRYPT_E_NOT_FOUND;
    for (DWORD i = 0; i < uses.usage.cUsageIdentifier; i++)
        if (strcmp(uses.usage.rgpszUsageIdentifier[i], szOID_PKIX_KP_SERVER_AUTH) == 0)
            return true;
    /* An empty list means every purpose with this error, and none without it. */
    return uses.usage.cUsageIdentifier == 0 && GetLastError() == (DWORD)CRYPT_E_NOT_FOUND;
}

static bool is_in(const struct crypt *crypt, HCERTSTORE store, const CERT_CONTEXT *certificate) {
    const CERT_CONTEXT *found = crypt->CertFindCertificateInStore(
        store, X509_ASN_ENCODING, 0, CERT_FIND_EXISTING, certificate, NULL);
    crypt->CertFreeCertificateContext(found);
    return found != NULL;
}

static void append_pem(const struct crypt *crypt, const CERT_CONTEXT *certificate,
                       struct buffer *contents) {
    const DWORD form = CRYPT_STRING_BASE64HEADER | CRYPT_STRING_NOCR;
    DWORD length = 0;
    crypt->CryptBinaryToStringA(certificate->pbCertEncoded, certificate->cbCertEncoded, form, NULL,
                                &length);
    char *room = buffer_reserve(contents, length);
    if (room && crypt->CryptBinaryToStringA(certificate->pbCertEncoded, certificate->cbCertEncoded,
                                            form, room, &length))
        contents->length += length;
}

/* The user's stores include the machine's. */
static HCERTSTORE open_store(const struct crypt *crypt, const wchar_t *name) {
    return crypt->CertOpenStore(CERT_STORE_PROV_SYSTEM_W, 0, 0,
                                CERT_SYSTEM_STORE_CURRENT_USER | CERT_STORE_READONLY_FLAG, name);
}

static int read_root_store(const struct crypt *crypt, struct buffer *contents) {
    HCERTSTORE roots = open_store(crypt, L"Root");
    if (!roots)
        return win32_error();
    HCERTSTORE distrusted = open_store(crypt, L"Disallowed");
    for (const CERT_CONTEXT *root = NULL; (root = crypt->CertEnumCertificatesInStore(roots, root));)
        if (vouches_for_servers(crypt, root) && !(distrusted && is_in(crypt, distrusted, root)))
            append_pem(crypt, root, contents);
    if (distrusted)
        crypt->CertCloseStore(distrusted, 0);
    crypt->CertCloseStore(roots, 0);
    return 0;
}

#define FIND(name) (crypt.name = (__typeof__(name) *)(void (*)(void))GetProcAddress(library, #name))

static int load_and_read_root_store(struct buffer *contents) {
    HMODULE library = LoadLibraryExW(L"crypt32.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (!library)
        return win32_error();
    struct crypt crypt;
    bool is_complete = FIND(CertCloseStore) && FIND(CertEnumCertificatesInStore) &&
                       FIND(CertFindCertificateInStore) && FIND(CertFreeCertificateContext) &&
                       FIND(CertGetEnhancedKeyUsage) && FIND(CertOpenStore) &&
                       FIND(CryptBinaryToStringA);
    int error = is_complete ? read_root_store(&crypt, contents) : -ENOSYS;
    FreeLibrary(library);
    return error;
}

int system_read_authorities(struct buffer *contents) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer chosen = buffer_over(storage, sizeof storage);
    environment_append("SSL_CERT_FILE", &chosen);
    if (!chosen.length && !chosen.failed)
        return load_and_read_root_store(contents);
    return buffer_string(&chosen) ? blocking_read_file(storage, contents) : -ENAMETOOLONG;
}
