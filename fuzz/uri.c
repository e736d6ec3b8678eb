/* Hosts, addresses and paths. A normalised path never leaves its root, and stays as it is. */
#include "fuzz.h"

#include "base/address.h"
#include "http/uri.h"

static void insist_on_normal_form(struct text path) {
    INSIST(text_starts_with(path, TEXT("/")) && !text_contains(path, '\0'));
    for (struct text rest = text_skip(path, 1); rest.length;) {
        struct text segment = text_split(&rest, '/');
        INSIST(segment.length && !text_equal(segment, TEXT(".")) &&
               !text_equal(segment, TEXT("..")));
    }
}

static void insist_that_encoding_is_undone(struct text path, enum uri_part part) {
    struct buffer encoded = roomy_buffer();
    struct buffer decoded = roomy_buffer();
    uri_encode(path, part, &encoded);
    for (size_t i = 0; i < encoded.length; i++)
        INSIST(encoded.data[i] > ' ' && encoded.data[i] != '#' &&
               (part != URI_PATH || encoded.data[i] != '?'));
    INSIST(uri_decode(buffer_text(&encoded), &decoded) && text_equal(buffer_text(&decoded), path));
    buffer_release(&encoded);
    buffer_release(&decoded);
}

static void try_path(struct text raw) {
    struct buffer decoded = roomy_buffer();
    bool is_decoded = uri_decode(raw, &decoded);
    struct path_edit edit = {.bytes = decoded.data, .length = decoded.length};
    bool is_normal = is_decoded && uri_normalize(&edit, 1);
    struct text path = {edit.bytes, edit.length};
    INSIST(!uri_path_is_plain(raw) || (is_normal && text_equal(path, raw)));
    if (is_normal) {
        insist_on_normal_form(path);
        insist_that_encoding_is_undone(path, URI_PATH);
        insist_that_encoding_is_undone(path, URI_QUERY);
    }
    buffer_release(&decoded);
}

static void try_address(struct text written) {
    struct endpoint endpoint = {0};
    if (!address_parse(written, &endpoint.address))
        return;
    char storage[ADDRESS_TEXT_SIZE];
    struct buffer ip = buffer_over(storage, sizeof storage);
    address_write_ip(&endpoint.address, &ip);
    struct address again;
    INSIST(address_parse_ip(buffer_text(&ip), &again));
    INSIST(text_equal(address_ip_bytes(&again), address_ip_bytes(&endpoint.address)));
}

void fuzz(struct text input) {
    struct text host;
    if (uri_parse_host(input, &host))
        INSIST(!text_contains(host, '/') && !text_contains(host, ' ') &&
               !text_contains(host, '\n'));
    try_address(input);
    INSIST(uri_find_pair(input, '&', TEXT("a")).length <= input.length);
    if (uri_target_is_valid(input))
        try_path(text_split(&input, '?'));
}
