/* The URLs that we fetch ourselves. */
#pragma once

#include "base/text.h"

struct https_url {
    struct text authority;
    struct text host; /* Without brackets. */
    uint16_t port;
    struct text target;
};

/* An IP address without brackets, or a name in ASCII. */
bool url_host_is_valid(struct text host);
/* An accepted URL needs no escaping in a request line, a header or a JSON string. */
MUST_USE bool https_url_parse(struct text text, struct https_url *url);
/*
 * Also takes "http://", and a longer URL. A fragment is dropped. `target` may start with "?", which
 * needs a "/" before it.
 */
MUST_USE bool web_url_parse(struct text text, struct https_url *url, bool *is_secure);
