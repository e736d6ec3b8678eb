/* Parsing and resolving the addresses of listeners and upstream servers. */
#include "config/place.h"

#include "http/uri.h"
#include "io/blocking.h"

/* The shortest sun_path among the systems that we build for, less its NUL. */
enum {
    LONGEST_SOCKET_PATH = 103,
    HTTP_PORT = 80
};

static bool is_digits_and_dots(struct text text) {
    for (size_t i = 0; i < text.length; i++)
        if (!ascii_is_digit(text.data[i]) && text.data[i] != '.')
            return false;
    return true;
}

static bool is_host(struct text host) {
    struct address address;
    struct text name;
    return address_parse_ip(host, &address) ||
           (!is_digits_and_dots(host) && !text_contains(host, ':') && uri_parse_host(host, &name));
}

bool place_parse(struct text written, bool for_listening, struct place *place,
                 struct problem *problem) {
    *place = (struct place){.port = HTTP_PORT};
    if (text_starts_with(written, TEXT("unix:"))) {
        place->socket_path = text_skip(written, sizeof "unix:" - 1);
        return place->socket_path.length || problem_set(problem, "\"unix:\" needs a path after it");
    }
    struct text port = written;
    bool only_port = for_listening && written.length && is_digits_and_dots(written) &&
                     !text_contains(written, '.');
    bool split = only_port || address_split(written, &place->host, &port);
    bool any_host = for_listening && (only_port || text_equal(place->host, TEXT("*")));
    if (!split || (!any_host && !is_host(place->host)) || text_starts_with(port, TEXT("//")))
        return problem_set(problem,
                           "\"%.*s\" is not an address such as 127.0.0.1:8080, [::1]:8080, "
                           "localhost:8080 or unix:/path",
                           TEXT_ARGUMENTS(written));
    if (any_host)
        place->host = TEXT("");
    place->has_port = port.data != NULL;
    if (port.data && (!address_parse_port(port, &place->port) || (!place->port && !for_listening)))
        return problem_set(problem, "the port in \"%.*s\" must be from 1 to 65535",
                           TEXT_ARGUMENTS(written));
    return true;
}

static void add_endpoint(struct compiler *compiler, struct endpoint endpoint,
                         struct named_endpoints *found) {
    char storage[ENDPOINT_TEXT_SIZE];
    struct buffer name = buffer_over(storage, sizeof storage);
    endpoint_write(&endpoint, &name);
    found->endpoints[found->count] = endpoint;
    found->names[found->count] = compile_keep(compiler, buffer_text(&name));
    found->count += found->names[found->count].data != NULL;
}

static void compile_socket_path(struct compiler *compiler, struct text written,
                                const edge_origin *origin, struct named_endpoints *found) {
    const char *path = compile_keep(compiler, written).data;
    path = path ? compile_path(compiler, path) : NULL;
    if (path && strlen(path) > LONGEST_SOCKET_PATH)
        compile_error(compiler, origin, "the socket path \"%s\" is over %d bytes", path,
                      LONGEST_SOCKET_PATH);
    else if (path)
        add_endpoint(compiler, (struct endpoint){{.family = ADDRESS_UNIX}, path}, found);
}

static size_t resolve(struct compiler *compiler, struct text host, const edge_origin *origin,
                      struct address *addresses) {
    if (address_parse_ip(host.length ? host : TEXT("0.0.0.0"), addresses))
        return 1;
    const char *name = compile_keep(compiler, host).data;
    if (!name)
        return 0;
    struct problem problem;
    size_t count = blocking_resolve(name, addresses, MOST_ENDPOINTS_PER_PLACE, &problem);
    if (count == 0)
        compile_problem(compiler, origin, &problem);
    return count;
}

void compile_place(struct compiler *compiler, const struct place *place, const edge_origin *origin,
                   struct named_endpoints *found) {
    found->count = 0;
    if (place->socket_path.data) {
        compile_socket_path(compiler, place->socket_path, origin, found);
        return;
    }
    struct address addresses[MOST_ENDPOINTS_PER_PLACE];
    size_t count = resolve(compiler, place->host, origin, addresses);
    for (size_t i = 0; i < count; i++) {
        addresses[i].port = place->port;
        add_endpoint(compiler, (struct endpoint){.address = addresses[i]}, found);
    }
}
