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
#include "empty_gif.h"
#include "explain.h"
#include "files.h"
#include "filters.h"
#include "geo.h"
#include "grpc.h"
#include "handler.h"
#include "hooks.h"
#include "http.h"
#include "links.h"
#include "listing.h"
#include "metrics.h"
#include "mirror.h"
#include "observe.h"
#include "proxy.h"
#include "quic.h"
#include "relay.h"
#include "resources.h"
#include "routing.h"
#include "rules.h"
#include "running.h"
#include "server.h"
#include "split_clients.h"
#include "spool.h"
#include "sticky.h"
#include "tls.h"
#include "topics.h"
#include "trailers.h"
#include "upstream.h"
#include "visitors.h"
#include "websocket.h"
#include "webtransport.h"

#endif
