/* A cookie that gives each visitor an ID, for logs. */
#pragma once

#include "config/compiler.h"

extern const struct schema user_id_schema;
