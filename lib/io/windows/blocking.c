/* Reading whole files, resolving names and finding the trusted CAs while a configuration loads. */
#include "io/windows/files.h"

#include "io/blocking.h"

#include <wincrypt.h>

int blocking_read_file(const char *path, struct buffer *contents) {
    return win32_read_and_close(win32_open(text_of(path), (struct opening){.access = GENERIC_READ}),
                                contents);
}

bool environment_append(const char *name, struct buffer *value) {
    wchar_t wide_name[256];
    wchar_t wide[32767]; /* The most that a variable can hold. */
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name, -1, wide_name,
                             COUNT_OF(wide_name)))
        return false;
    SetLastError(0);
    DWORD length = GetEnvironmentVariableW(wide_name, wide, COUNT_OF(wide));
    if (length == 0)
        return GetLastError() != ERROR_ENVVAR_NOT_FOUND;
    value->failed |= length >= COUNT_OF(wide) || win32_append_utf8(value, wide, (int)length) != 0;
    return true;
}

size_t blocking_resolve(const char *name, struct address *addresses, size_t capacity,
                        struct problem *problem) {
    wchar_t wide[256];
    ADDRINFOW *answers = NULL;
    int code = WSAHOST_NOT_FOUND;
    if (winsock_start() == 0 &&
        MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name, -1, wide, COUNT_OF(wide)) > 0)
        code = GetAddrInfoW(wide, NULL, &(ADDRINFOW){.ai_socktype = SOCK_STREAM}, &answers);
    if (code) {
        problem_set(problem, "can't resolve \"%s\": %s", name,
                    code == WSAHOST_NOT_FOUND || code == WSANO_DATA ? "the name is not known"
                                                                    : "no name server answered");
        return 0;
    }
    size_t count = 0;
    for (const ADDRINFOW *answer = answers; answer; answer = answer->ai_next)
        native_collect(answer->ai_addr, answer->ai_addrlen, addresses, &count, capacity);
    FreeAddrInfoW(answers);
    return count;
}

/* The store may trust a root only for other purposes, such as signing code or mail. */
static bool vouches_for_servers(const CERT_CONTEXT *root) {
    union {
        CERT_ENHKEY_USAGE usage;
        char bytes[8 * KIB];
    } uses;
    DWORD size = sizeof uses;
    SetLastError(0);
    if (!CertGetEnhancedKeyUsage(root, 0, &uses.usage, &size))
        return GetLastError() == (DWORD)CRYPT_E_NOT_FOUND;
    for (DWORD i = 0; i < uses.usage.cUsageIdentifier; i++)
        if (strcmp(uses.usage.rgpszUsageIdentifier[i], szOID_PKIX_KP_SERVER_AUTH) == 0)
            return true;
    /* An empty list means every purpose with this error, and none without it. */
    return uses.usage.cUsageIdentifier == 0 && GetLastError() == (DWORD)CRYPT_E_NOT_FOUND;
}

static bool is_in(HCERTSTORE store, const CERT_CONTEXT *certificate) {
    const CERT_CONTEXT *found = CertFindCertificateInStore(store, X509_ASN_ENCODING, 0,
                                                           CERT_FIND_EXISTING, certificate, NULL);
    CertFreeCertificateContext(found);
    return found != NULL;
}

static void append_pem(const CERT_CONTEXT *certificate, struct buffer *contents) {
    const DWORD form = CRYPT_STRING_BASE64HEADER | CRYPT_STRING_NOCR;
    DWORD length = 0;
    CryptBinaryToStringA(certificate->pbCertEncoded, certificate->cbCertEncoded, form, NULL,
                         &length);
    char *room = buffer_reserve(contents, length);
    if (room && CryptBinaryToStringA(certificate->pbCertEncoded, certificate->cbCertEncoded, form,
                                     room, &length))
        contents->length += length;
}

/* The user's stores include the machine's. */
static HCERTSTORE open_store(const wchar_t *name) {
    return CertOpenStore(CERT_STORE_PROV_SYSTEM_W, 0, 0,
                         CERT_SYSTEM_STORE_CURRENT_USER | CERT_STORE_READONLY_FLAG, name);
}

static int read_root_store(struct buffer *contents) {
    HCERTSTORE roots = open_store(L"Root");
    if (!roots)
        return win32_error();
    HCERTSTORE distrusted = open_store(L"Disallowed");
    for (const CERT_CONTEXT *root = NULL; (root = CertEnumCertificatesInStore(roots, root));)
        if (vouches_for_servers(root) && !(distrusted && is_in(distrusted, root)))
            append_pem(root, contents);
    if (distrusted)
        CertCloseStore(distrusted, 0);
    CertCloseStore(roots, 0);
    return 0;
}

int system_read_authorities(struct buffer *contents) {
    char storage[LONGEST_FILE_PATH + 1];
    struct buffer chosen = buffer_over(storage, sizeof storage);
    environment_append("SSL_CERT_FILE", &chosen);
    if (!chosen.length && !chosen.failed)
        return read_root_store(contents);
    return buffer_string(&chosen) ? blocking_read_file(storage, contents) : -ENAMETOOLONG;
}
