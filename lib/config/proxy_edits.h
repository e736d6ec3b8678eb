/* How a scope changes the URLs and cookies in upstreams' responses. */
#pragma once

#include "config/template.h"

#include <edge/proxy.h>

struct proxy_edit {
    int action;
    const struct template *text; /* Either this or `pattern`, for EDGE_EDIT_REPLACE. */
    const struct pattern *pattern;
    const struct template *replacement;
};

struct proxy_edit_list {
    struct proxy_edit *items;
    uint32_t count, capacity;
};

struct proxy_edits {
    struct proxy_edit_list by_part[EDGE_PART_COOKIE_FLAGS + 1];
};
