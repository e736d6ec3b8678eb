/*
 * libedge: a web server and reverse proxy as a library. Include this header alone; the others
 * hold the reference by topic, and common.h the rules that every call follows.
 */
#ifndef EDGE_EDGE_H
#define EDGE_EDGE_H

#include "access.h"
#include "acme.h"
#include "application.h"
#include "cache.h"
#include "cgi.h"
#include "common.h"
#include "compression.h"
#include "config.h"
#include "empty_gif.h"
#include "explain.h"
#include "fetch.h"
#include "files.h"
#include "filters.h"
#include "fleet.h"
#include "geo.h"
#include "grpc.h"
#include "handler.h"
#include "hooks.h"
#include "http.h"
#include "links.h"
#include "metrics.h"
#include "observe.h"
#include "proxy.h"
#include "quic.h"
#include "relay.h"
#include "resources.h"
#include "routing.h"
#include "rules.h"
#include "running.h"
#include "self_signed.h"
#include "server.h"
#include "spool.h"
#include "tls.h"
#include "topics.h"
#include "upstream.h"
#include "visitors.h"
#include "websocket.h"
#include "webtransport.h"

#endif
