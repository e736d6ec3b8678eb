/* Self-signed certificates. */
#pragma once

#include "base/buffer.h"
#include "config/draft.h"

enum {
    MOST_CERTIFICATE_NAMES = 50
};

int self_signed_generate(edge_scope *scope, const edge_self_signed_options *options,
                         edge_certificate_info *info);
