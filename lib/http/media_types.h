/* The media types of the web's common file extensions. */
#pragma once

#include <stddef.h>

struct media_type {
    const char *extension;
    const char *type;
};

/* Ends with a NULL extension. */
extern const struct media_type common_media_types[];
