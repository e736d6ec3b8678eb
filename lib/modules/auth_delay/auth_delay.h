/* Holding back a guard's 401, which slows down guessing and hides how long the check took. */
#pragma once

#include "config/compiler.h"

extern const struct schema auth_delay_schema;
