/* The URL that a proxy passes requests to: as it is written, or as its variables make it. */
#pragma once

#include "config/place.h"

struct proxy_url {
    bool secure;
    struct text authority;
    struct place place;
    struct text uri;
};

MUST_USE bool proxy_url_parse(struct text written, struct proxy_url *url, struct problem *problem);
/* The Host header that goes with it. */
struct text proxy_url_host(const struct proxy_url *url);
/* What precedes the URI, if there are variables in that; otherwise absent. */
struct text proxy_url_varying_start(struct text written);
