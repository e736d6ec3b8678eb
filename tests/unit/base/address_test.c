/* Addresses, against the C library's parser and writer. */
#include "io/native.h"

#include "base/address.h"
#include "support.h"

#if __has_include(<arpa/inet.h>)
#include <arpa/inet.h>
#endif

static bool parses_as_inet_pton_does(const char *string) {
    uint8_t ip[16] = {0};
    struct address address;
    bool valid = inet_pton(strchr(string, ':') ? AF_INET6 : AF_INET, string, ip) == 1;
#ifdef _WIN32
    /* Winsock takes leading zeros in the IPv4 part of an IPv6 address, which RFC 3986 doesn't. */
    const char *quad = strchr(string, '.') ? strrchr(string, ':') : NULL;
    valid = valid && (!quad || inet_pton(AF_INET, quad + 1, (uint8_t[4]){0}) == 1);
#endif
    if (address_parse_ip(text_of(string), &address) != valid)
        fail_msg("%s is %s", string, valid ? "valid" : "invalid");
    if (valid)
        assert_memory_equal(address.ip, ip, sizeof ip);
    return valid;
}

static void damaged_addresses_parse_as_with_inet_pton(void **state) {
    (void)state;
    static const char *const originals[] = {"192.0.2.255",
                                            "0.10.0.1",
                                            "::",
                                            "::1",
                                            "2001:db8::A:0",
                                            "1:2:3:4:5:6:7:8",
                                            "1:2:3:4:5:6:7::",
                                            "::ffff:192.0.2.1",
                                            "1:2:3:4:5:6:192.0.2.1"};
    static const char *const insertions[] = {"",  "",  ":", "::", ".", "0",
                                             "6", "f", "g", " ",  "%", "1:"};
    uint64_t seed = 1;
    size_t valid = 0;
    for (size_t i = 0; i < 20000; i++) {
        struct text original = text_of(originals[i % COUNT_OF(originals)]);
        size_t cut = random_below(&seed, original.length + 1);
        char storage[ADDRESS_TEXT_SIZE];
        struct buffer out = buffer_over(storage, sizeof storage);
        buffer_append(&out, text_head(original, cut));
        buffer_append(&out, text_of(insertions[random_below(&seed, COUNT_OF(insertions))]));
        buffer_append(&out, text_skip(original, cut + random_below(&seed, 3)));
        valid += parses_as_inet_pton_does(buffer_string(&out));
    }
    assert_in_range(valid, 2000, 18000);
}

static void every_run_of_zeros_is_written_as_by_inet_ntop(void **state) {
    (void)state;
    for (unsigned groups = 0; groups < 256; groups++) {
        struct address address = {.family = ADDRESS_IPV6};
        for (size_t i = 0; i < 8; i++)
            address.ip[2 * i + i % 2] = groups >> i & 1 ? 0x0a : 0;
        char expected[INET6_ADDRSTRLEN];
        char storage[ADDRESS_TEXT_SIZE];
        struct buffer out = buffer_over(storage, sizeof storage);
        address_write_ip(&address, &out);
        assert_non_null(inet_ntop(AF_INET6, address.ip, expected, sizeof expected));
        /* The C library writes ::/96 in a dotted form that RFC 4291 deprecates. */
        if (!strchr(expected, '.'))
            assert_text(buffer_text(&out), expected);
        struct address parsed;
        assert_true(address_parse_ip(buffer_text(&out), &parsed));
        assert_true(address_equal(&parsed, &address));
    }
}

static void expect_endpoint(struct endpoint endpoint, const char *expected) {
    char storage[ENDPOINT_TEXT_SIZE];
    struct buffer out = buffer_over(storage, sizeof storage);
    endpoint_write(&endpoint, &out);
    assert_text(buffer_text(&out), expected);
}

static void endpoints_are_written_with_their_port_or_path(void **state) {
    (void)state;
    expect_endpoint((struct endpoint){{{192, 0, 2, 1}, 80, ADDRESS_IPV4}, NULL}, "192.0.2.1:80");
    expect_endpoint((struct endpoint){{{[15] = 1}, 443, ADDRESS_IPV6}, NULL}, "[::1]:443");
    expect_endpoint((struct endpoint){{.family = ADDRESS_UNIX}, "/run/a"}, "unix:/run/a");
}

static void hosts_and_ports_are_split(void **state) {
    (void)state;
    struct text host;
    struct text port;
    assert_true(address_split(TEXT("[::1]:80"), &host, &port));
    assert_text(host, "::1");
    assert_text(port, "80");
    assert_true(address_split(TEXT("example.com"), &host, &port));
    assert_text(host, "example.com");
    assert_null(port.data);
    assert_false(address_split(TEXT("[::1"), &host, &port));
    assert_false(address_split(TEXT("[::1]80"), &host, &port));
    assert_false(address_split(TEXT("[name]"), &host, &port));
}

static void ports_end_at_65535(void **state) {
    (void)state;
    uint16_t port;
    assert_true(address_parse_port(TEXT("65535"), &port));
    assert_int_equal(port, 65535);
    assert_false(address_parse_port(TEXT("65536"), &port));
    assert_false(address_parse_port(TEXT("+1"), &port));
    assert_false(address_parse_port(TEXT(""), &port));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_addresses_parse_as_with_inet_pton),
        cmocka_unit_test(every_run_of_zeros_is_written_as_by_inet_ntop),
        cmocka_unit_test(endpoints_are_written_with_their_port_or_path),
        cmocka_unit_test(hosts_and_ports_are_split),
        cmocka_unit_test(ports_end_at_65535),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
