/* Makes keys and certificates for tests. */
#include "base/address.h"
#include "check.h"
#include "proto/tls/x509/name.h"
#include "support.h"

static void write_element(struct buffer *out, int tag, struct text value) {
    der_write_header(tag, value.length, out);
    buffer_append(out, value);
}

void identity_write_alt_names(const struct identity_options *options, struct buffer *out) {
    char storage[128];
    struct buffer names = buffer_over(storage, sizeof storage);
    if (options->host)
        write_element(&names, NAME_DNS, text_of(options->host));
    if (options->address) {
        struct address address;
        assert_true(address_parse_ip(text_of(options->address), &address));
        write_element(&names, NAME_IP, address_ip_bytes(&address));
    }
    if (names.length > 0)
        write_element(out, DER_SEQUENCE, buffer_text(&names));
    assert_false(names.failed || out->failed);
}

void identity_make(struct identity *identity, const struct identity_options *options) {
    *identity = (struct identity){.type = options->type, .is_root = !options->issuer};
    struct text label = support_issue(identity, options);
    assert_true(identity->key_der_length > 0 && identity->certificate_der_length > 0);

    struct buffer key = buffer_over(identity->key, sizeof identity->key);
    struct buffer chain = buffer_over(identity->chain, sizeof identity->chain);
    pem_write(label, text_of_bytes(identity->key_der, (size_t)identity->key_der_length), &key);
    pem_write(PEM_CERTIFICATE,
              text_of_bytes(identity->certificate_der, (size_t)identity->certificate_der_length),
              &chain);
    if (options->issuer && !options->issuer->is_root)
        buffer_append(&chain, text_of(options->issuer->chain));
    assert_true(buffer_string(&key) && buffer_string(&chain));
}

struct tls_pem identity_chain(const struct identity *identity) {
    return (struct tls_pem){text_of(identity->chain), "site.crt"};
}

struct tls_pem identity_key(const struct identity *identity) {
    return (struct tls_pem){text_of(identity->key), "site.key"};
}

struct tls_context *server_context_for(const char *host) {
    struct identity identity;
    MAKE_IDENTITY(&identity, .common_name = host, .host = host);
    struct tls_server_options options = {.certificate = identity_chain(&identity),
                                         .key = identity_key(&identity)};
    struct problem problem;
    return tls_server_context_new(&memory_system, &options, &problem);
}
