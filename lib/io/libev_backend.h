/* The default backend: libev for readiness, and the system's sockets. */
#pragma once

#include "io/io.h"

extern const struct io_factory libev_factory;
