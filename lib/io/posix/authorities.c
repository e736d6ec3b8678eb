/* Finds the CAs that the system trusts, where OpenSSL would look for them. */
#include "io/posix/posix.h"

#include "io/blocking.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* Debian and Alpine, Fedora, openSUSE, and the BSDs. */
static const char *const bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

/* Whoever starts a set-user-ID program doesn't get to choose whom it trusts. */
static const char *setting(const char *name) {
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): the library never changes the environment. */
    const char *value = getuid() == geteuid() && getgid() == getegid() ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static int read_bundle(struct buffer *contents) {
    const char *chosen = setting("SSL_CERT_FILE");
    int error = chosen ? blocking_read_file(chosen, contents) : -ENOENT;
    for (size_t i = 0; !chosen && error == -ENOENT && i < COUNT_OF(bundles); i++)
        error = blocking_read_file(bundles[i], contents);
    return error == -ENOENT && !chosen ? 0 : error;
}

/* "openssl rehash" names a link to each certificate by eight hex digits, a dot and a number. */
static bool is_hashed_name(struct text name) {
    uint64_t number;
    struct text hash = text_split(&name, '.');
    for (size_t i = 0; i < hash.length; i++)
        if (ascii_hex_value(hash.data[i]) < 0)
            return false;
    return hash.length == 8 && text_to_number(name, &number);
}

/* Dangling links are common in such folders, so a file that can't be read is skipped. */
static void read_folder(struct text folder, struct buffer *contents) {
    char storage[PATH_MAX];
    struct buffer path = buffer_over(storage, sizeof storage);
    buffer_append(&path, folder);
    DIR *listing = buffer_string(&path) ? opendir(storage) : NULL;
    if (!listing)
        return;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this listing. */
    for (const struct dirent *entry; (entry = readdir(listing));) {
        buffer_clear(&path);
        buffer_format(&path, "%.*s/%s", TEXT_ARGUMENTS(folder), entry->d_name);
        size_t before = contents->length;
        if (is_hashed_name(text_of(entry->d_name)) && buffer_string(&path) &&
            blocking_read_file(storage, contents) < 0)
            contents->length = before;
    }
    closedir(listing);
}

int system_read_authorities(struct buffer *contents) {
    int error = read_bundle(contents);
    const char *folders = setting("SSL_CERT_DIR");
    for (struct text rest = text_of(folders ? folders : "/etc/ssl/certs"); !error && rest.length;)
        read_folder(text_split(&rest, ':'), contents);
    return error;
}
