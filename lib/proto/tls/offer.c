/* Keeping the ciphers and groups that a client offered, and naming them as OpenSSL does. */
#include "base/cursor.h"
#include "proto/tls/provider.h"

static const struct {
    uint16_t code;
    const char *name;
} group_names[] = {
    {0x0017, "prime256v1"}, {0x0018, "secp384r1"},      {0x0019, "secp521r1"},
    {0x001d, "X25519"},     {0x001e, "X448"},           {0x0100, "ffdhe2048"},
    {0x0101, "ffdhe3072"},  {0x0102, "ffdhe4096"},      {0x0103, "ffdhe6144"},
    {0x0104, "ffdhe8192"},  {0x11ec, "X25519MLKEM768"},
};

static const char *group_name(unsigned code) {
    for (size_t i = 0; i < COUNT_OF(group_names); i++)
        if (group_names[i].code == code)
            return group_names[i].name;
    return NULL;
}

bool session_keep_offer(struct tls_session *session, const struct hello *hello) {
    size_t suites = hello->suites.length;
    size_t groups = hello->groups.length;
    session->offer = memory_alloc(session->memory, sizeof *session->offer + suites + groups);
    if (!session->offer)
        return false;
    struct buffer codes = buffer_over(session->offer->codes, suites + groups);
    buffer_append(&codes, hello->suites);
    buffer_append(&codes, hello->groups);
    session->offer->lists[TLS_OFFERED_CIPHERS] = text_head(buffer_text(&codes), suites);
    session->offer->lists[TLS_OFFERED_GROUPS] = text_skip(buffer_text(&codes), suites);
    return true;
}

void tls_write_offer(const struct tls_session *session, enum tls_offer offer, struct buffer *out) {
    struct cursor list = cursor_of(session->offer ? session->offer->lists[offer] : TEXT_NONE);
    uint64_t code;
    for (const char *separator = ""; cursor_integer(&list, 2, &code); separator = ":") {
        const char *name =
            offer == TLS_OFFERED_GROUPS ? group_name((unsigned)code) : suite_name((unsigned)code);
        if (name)
            buffer_format(out, "%s%s", separator, name);
        else
            buffer_format(out, "%s0x%04x", separator, (unsigned)code);
    }
}

bool tls_write_session_id(const struct tls_session *session, struct buffer *out) {
    bool is_old = session->established && text_equal(text_of(session->version), TEXT("TLSv1.2"));
    struct text id = is_old ? provider_session_id(session) : TEXT_NONE;
    buffer_append_hex(out, id);
    return id.length != 0;
}
