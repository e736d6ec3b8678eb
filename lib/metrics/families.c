/* Every metric family. Dashboards depend on the names and labels, so released ones never change. */
#include "metrics/reader.h"

#include "edge_features.h"

const struct bound histogram_bounds[HISTOGRAM_BOUNDS + 1] = {
    {MILLISECOND, "0.001"},
    {5 * MILLISECOND / 2, "0.0025"},
    {5 * MILLISECOND, "0.005"},
    {10 * MILLISECOND, "0.01"},
    {25 * MILLISECOND, "0.025"},
    {50 * MILLISECOND, "0.05"},
    {100 * MILLISECOND, "0.1"},
    {250 * MILLISECOND, "0.25"},
    {500 * MILLISECOND, "0.5"},
    {SECOND, "1"},
    {5 * SECOND / 2, "2.5"},
    {5 * SECOND, "5"},
    {10 * SECOND, "10"},
    {60 * SECOND, "60"},
    {NEVER, "+Inf"},
};

const char *const series_label_names[SERIES_KINDS][2] = {
    [SERIES_SITE] = {"site"},
    [SERIES_UPSTREAM] = {"upstream"},
    [SERIES_SERVER] = {"upstream", "server"},
    [SERIES_ZONE] = {"zone", "kind"},
    [SERIES_CLIENT_TABLE] = {"table"},
    [SERIES_LOG] = {"path"},
    [SERIES_CERTIFICATE] = {"name"},
    [SERIES_CACHE] = {"cache"},
};

static const struct dimension version = {"version", {PROJECT_VERSION}};
static const struct dimension result = {"result", {"success", "failure"}};
static const struct dimension transport = {"transport", {"tcp", "quic"}};
static const struct dimension evicted = {"transport", {"tcp", "quic", "udp"}};
static const struct dimension protocol = {"protocol", {"http1", "http2", "http3"}};
static const struct dimension status_class = {"class", {"1xx", "2xx", "3xx", "4xx", "5xx"}};
static const struct dimension request_state = {"state", {"reading", "serving"}};
static const struct dimension connection_refusal = {
    "reason", {"worker_full", "address_full", "proxy_protocol"}};
static const struct dimension request_refusal = {
    "reason", {"rate", "concurrency", "password_rate", "password_queue", "upstream_sockets"}};
static const struct dimension storage = {"storage", {"memory", "disk"}};
static const struct dimension spool_refusal = {"reason", {"budget", "share", "disk"}};
static const struct dimension cache_status = {
    "status", {"hit", "miss", "expired", "stale", "updating", "revalidated", "bypass"}};

#define OF(series) .has_series = true, .kind = SERIES_##series

const struct family metric_families[] = {
    {"edge_build_info", EDGE_METRIC_GAUGE, "The version of libedge.", .first = COUNTER_BUILD,
     .inner = &version},
    {"edge_start_time_seconds", EDGE_METRIC_GAUGE, "When the server started, in Unix time.",
     .first = COUNTER_START_TIME},
    {"edge_workers", EDGE_METRIC_GAUGE, "Worker threads that take new connections.",
     .first = COUNTER_WORKERS},
    {"edge_reloads_total", EDGE_METRIC_COUNTER, "Reloads of the configuration.",
     .first = COUNTER_RELOADS_SUCCEEDED, .inner = &result},
    {"edge_connections_accepted_total", EDGE_METRIC_COUNTER, "Connections accepted from clients.",
     .first = COUNTER_ACCEPTED_TCP, .inner = &transport},
    {"edge_connections_open", EDGE_METRIC_GAUGE, "Open connections from clients.",
     .first = COUNTER_OPEN_TCP, .inner = &transport},
    {"edge_connections_refused_total", EDGE_METRIC_COUNTER, "Connections refused.",
     .first = COUNTER_REFUSED_WORKER_FULL, .inner = &connection_refusal},
    {"edge_connections_evicted_total", EDGE_METRIC_COUNTER,
     "Idle connections and UDP flows closed to make room for new ones.",
     .first = COUNTER_EVICTED_TCP, .inner = &evicted},
    {"edge_quic_steered_datagrams_total", EDGE_METRIC_COUNTER,
     "Datagrams passed to the worker that has their connection.", .first = COUNTER_QUIC_STEERED},
    {"edge_requests_total", EDGE_METRIC_COUNTER, "Requests received.", .first = COUNTER_REQUESTS,
     .inner = &protocol},
    {"edge_requests_active", EDGE_METRIC_GAUGE, "Requests under way.", .first = COUNTER_READING,
     .inner = &request_state},
    {"edge_requests_limited_total", EDGE_METRIC_COUNTER, "Requests over a client limit.",
     .first = COUNTER_REFUSED_RATE, .inner = &request_refusal},
    {"edge_responses_total", EDGE_METRIC_COUNTER, "Responses that have ended.",
     .first = COUNTER_RESPONSES, .outer = &protocol, .inner = &status_class},
    {"edge_request_body_bytes_total", EDGE_METRIC_COUNTER, "Body bytes read from clients.",
     .first = COUNTER_REQUEST_BYTES},
    {"edge_response_body_bytes_total", EDGE_METRIC_COUNTER, "Body bytes sent to clients.",
     .first = COUNTER_RESPONSE_BYTES},
    {"edge_compression_refusals_total", EDGE_METRIC_COUNTER,
     "Responses sent uncompressed for want of an encoder.", .first = COUNTER_COMPRESSION_REFUSALS},
    {"edge_spool_bytes", EDGE_METRIC_GAUGE, "What buffered bodies hold of the budget.",
     .first = COUNTER_SPOOL_MEMORY, .inner = &storage},
    {"edge_spool_limit_bytes", EDGE_METRIC_GAUGE, "The budget for buffered bodies.",
     .first = COUNTER_SPOOL_MEMORY_LIMIT, .inner = &storage},
    {"edge_spool_files", EDGE_METRIC_GAUGE, "Open temporary files.", .first = COUNTER_SPOOL_FILES},
    {"edge_spool_limit_files", EDGE_METRIC_GAUGE, "Temporary files that may be open.",
     .first = COUNTER_SPOOL_FILE_LIMIT},
    {"edge_spool_refusals_total", EDGE_METRIC_COUNTER, "Bodies that couldn't be buffered on disk.",
     .first = COUNTER_SPOOL_OVER_BUDGET, .inner = &spool_refusal},
    {"edge_webtransport_sessions_total", EDGE_METRIC_COUNTER, "WebTransport sessions accepted.",
     .first = COUNTER_SESSIONS},
    {"edge_webtransport_sessions_open", EDGE_METRIC_GAUGE, "Open WebTransport sessions.",
     .first = COUNTER_SESSIONS_OPEN},
    {"edge_webtransport_streams_total", EDGE_METRIC_COUNTER,
     "Streams that clients and upstreams opened in sessions.",
     .first = COUNTER_WEBTRANSPORT_STREAMS},
    {"edge_webtransport_datagrams_received_total", EDGE_METRIC_COUNTER,
     "Datagrams from clients and upstreams.", .first = COUNTER_DATAGRAMS_RECEIVED},
    {"edge_webtransport_datagrams_dropped_total", EDGE_METRIC_COUNTER,
     "Datagrams that were too large, waited too long, or had no session.",
     .first = COUNTER_DATAGRAMS_DROPPED},
    {"edge_acme_attempts_total", EDGE_METRIC_COUNTER, "Attempts to obtain a certificate.",
     .first = COUNTER_CERTIFICATES_OBTAINED, .inner = &result},

    {"edge_site_responses_total", EDGE_METRIC_COUNTER, "Responses that have ended, by site.",
     .first = SITE_RESPONSES, .inner = &status_class, OF(SITE)},
    {"edge_site_request_duration_seconds", EDGE_METRIC_HISTOGRAM,
     "From a request's first byte to its response's last.", .first = SITE_DURATION, OF(SITE)},
    {"edge_upstream_response_duration_seconds", EDGE_METRIC_HISTOGRAM,
     "From the start of an attempt to its response's head.", .first = UPSTREAM_DURATION,
     OF(UPSTREAM)},
    {"edge_upstream_requests_total", EDGE_METRIC_COUNTER,
     "Requests, connections and flows given to a server.", .first = SERVER_REQUESTS, OF(SERVER)},
    {"edge_upstream_failures_total", EDGE_METRIC_COUNTER, "Those that the server failed.",
     .first = SERVER_FAILURES, OF(SERVER)},
    {"edge_upstream_requests_active", EDGE_METRIC_GAUGE, "Those that are under way.",
     .first = SERVER_ACTIVE, OF(SERVER)},
    {"edge_upstream_healthy", EDGE_METRIC_GAUGE,
     "Zero while a server is down, is marked down after failures, or fails its health checks.",
     .first = SERVER_HEALTHY, OF(SERVER)},
    {"edge_upstream_resting", EDGE_METRIC_GAUGE,
     "One while a server is left out after failed requests.", .first = SERVER_RESTING, OF(SERVER)},
    {"edge_zone_keys", EDGE_METRIC_GAUGE, "Keys in a limit zone.", .first = TABLE_KEYS, OF(ZONE)},
    {"edge_zone_capacity", EDGE_METRIC_GAUGE, "Keys that a limit zone has room for.",
     .first = TABLE_CAPACITY, OF(ZONE)},
    {"edge_zone_evictions_total", EDGE_METRIC_COUNTER,
     "Keys that a full zone forgot while they still counted.", .first = TABLE_EVICTIONS, OF(ZONE)},
    {"edge_zone_overflows_total", EDGE_METRIC_COUNTER, "Keys that found no room in a zone.",
     .first = TABLE_OVERFLOWS, OF(ZONE)},
    {"edge_client_table_keys", EDGE_METRIC_GAUGE, "Entries in a table of clients.",
     .first = TABLE_KEYS, OF(CLIENT_TABLE)},
    {"edge_client_table_capacity", EDGE_METRIC_GAUGE,
     "Entries that a table of clients has room for.", .first = TABLE_CAPACITY, OF(CLIENT_TABLE)},
    {"edge_client_table_overflows_total", EDGE_METRIC_COUNTER,
     "Clients that found no room in a table.", .first = TABLE_OVERFLOWS, OF(CLIENT_TABLE)},
    {"edge_log_dropped_lines_total", EDGE_METRIC_COUNTER, "Access log lines that were dropped.",
     .first = LOG_DROPS, OF(LOG)},
    {"edge_acme_certificate_expiry_seconds", EDGE_METRIC_GAUGE,
     "When an automatic certificate expires, in Unix time; zero with none.",
     .first = CERTIFICATE_EXPIRY, OF(CERTIFICATE)},
    {"edge_cache_requests_total", EDGE_METRIC_COUNTER, "Requests that a cache has looked at.",
     .first = CACHE_REQUESTS, .inner = &cache_status, OF(CACHE)},
    {"edge_cache_entries", EDGE_METRIC_GAUGE, "Responses in a cache.", .first = CACHE_ENTRIES,
     OF(CACHE)},
    {"edge_cache_bytes", EDGE_METRIC_GAUGE, "What a cache's responses take.", .first = CACHE_BYTES,
     .inner = &storage, OF(CACHE)},
    {"edge_cache_limit_bytes", EDGE_METRIC_GAUGE,
     "What they may take; zero for no limit or no disk.", .first = CACHE_LIMIT_BYTES,
     .inner = &storage, OF(CACHE)},
    {"edge_cache_evictions_total", EDGE_METRIC_COUNTER, "Responses removed to make room.",
     .first = CACHE_EVICTIONS, OF(CACHE)},
    {"edge_cache_purges_total", EDGE_METRIC_COUNTER, "Purges by a request or by the host.",
     .first = CACHE_PURGES, OF(CACHE)},
    {"edge_cache_disk_errors_total", EDGE_METRIC_COUNTER,
     "Files that were damaged, or couldn't be read or written.", .first = CACHE_DISK_ERRORS,
     OF(CACHE)},
};
const size_t metric_family_count = COUNT_OF(metric_families);
