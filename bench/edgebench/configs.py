"""Each server's config for a row. Paths are relative to the run's folder."""

from pathlib import Path

from .content import HELLO, MANY_FILES
from .rows import SMALL_CACHE, Row, Setup

CIPHER = "TLS_AES_128_GCM_SHA256"
GROUP = "X25519"
# No connection is retired during a round.
KEEP_ALIVE = "keepalive_requests 1000000000;"
# Root then gets no parent process, so the one that is started is the one to measure.
EDGE_PROCESS = "user root; worker_processes 1;"
# Up to here nginx is cheaper with a read and a write than with sendfile.
SMALL_FILE = 16 << 10

# A mirror makes nginx read the whole body before it answers.
UPSTREAM = Setup(
    f"""root site; location = / {{ return 200 "{HELLO.decode()}"; }}
    location = /sink {{
        client_max_body_size 0; client_body_buffer_size 2m; mirror /; error_page 404 405 =200 /;
    }}"""
)
# It answers a call as a gRPC server would, at a fraction of a real one's cost.
H2_ORIGIN = Setup(
    f"""{UPSTREAM.shared} http2 on;
    location = /Bench/Call {{ mirror /; error_page 404 405 =200 /message.grpc; }}
    location = /message.grpc {{ default_type application/grpc; add_trailer grpc-status 0; }}"""
)


def is_secure(row: Row) -> bool:
    return row.protocol not in ("http1", "udp")


def server_block(row: Row, port: int, extra: str, listen_options: str = "") -> str:
    kind = {"http1": "", "https": "ssl", "h2": "ssl", "h3": "quic", "udp": "udp"}[row.protocol]
    identity = row.setup.identity
    certificate = f"ssl_certificate {identity}cert.pem; ssl_certificate_key {identity}key.pem;"
    certificate += "" if row.setup.resumes else "ssl_session_tickets off; ssl_session_cache off;"
    named_sites = "".join(
        f"\nserver {{ listen 127.0.0.1:{port}; server_name site{number}.test; {row.setup.shared} }}"
        for number in range(row.setup.named_sites)
    )
    return f"""server {{
        listen 127.0.0.1:{port} {kind} {listen_options};
        {certificate if is_secure(row) else ""}
        {row.setup.shared}
        {extra}
    }}{named_sites}"""


def upstream_block(row: Row, port: int, extra: str = "") -> str:
    pool = "" if row.setup.relay else f"keepalive 256; {extra}"
    members = f"server 127.0.0.1:{port};" * row.setup.upstream_servers
    return f"upstream backend {{ {members} {pool} }}" if row.setup.upstream else ""


def cache_path(row: Row, port: int, is_edge: bool) -> str:
    """The zone has room for a million entries, with some to spare."""
    if not row.setup.cache_memory:
        return ""
    path = f"cache-{port}" if row.setup.cache_folder else "off"
    own = f"memory={row.setup.cache_memory}" if is_edge else "levels=2 use_temp_path=off"
    return f"proxy_cache_path {path} keys_zone=main:160m inactive=1h {own};"


def edge(row: Row, port: int, upstream_port: int) -> str:
    if row.setup.relay:
        blocks = upstream_block(row, upstream_port), server_block(row, port, row.setup.edge)
        return f"{EDGE_PROCESS} stream {{ {' '.join(blocks)} }}"
    return f"""{EDGE_PROCESS}
http {{
    access_log off;
    log_not_found off;
    server_tokens off;
    ssl_ecdh_curve {GROUP};
    ssl_prefer_server_ciphers on;
    {KEEP_ALIVE}
    {cache_path(row, port, is_edge=True)}
    {upstream_block(row, upstream_port)}
    {server_block(row, port, row.setup.edge)}
}}
"""


def nginx(row: Row, port: int, upstream_port: int) -> str:
    temporary = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
    is_large = len(row.expected_body) > SMALL_FILE or row.setup is UPSTREAM
    sendfile = "on" if row.protocol == "http1" and is_large else "off"
    listen_options = "reuseport" if row.protocol in ("h3", "udp") else "backlog=4096"
    server = server_block(row, port, row.setup.nginx, listen_options)
    process = f"""daemon off;
master_process off;
pid nginx-{port}.pid;
error_log stderr warn;
pcre_jit on;
events {{ worker_connections {max(4096, 2 * row.connections + 100)}; }}"""
    if row.setup.relay:
        stream = f"stream {{ {upstream_block(row, upstream_port)} {server} }}"
        return f"load_module ngx_stream_module.so; {process} {stream}"
    return f"""{process}
http {{
    access_log off;
    log_not_found off;
    server_tokens off;
    server_names_hash_max_size 65536;
    {KEEP_ALIVE}
    {" ".join(f"{name}_temp_path temporary;" for name in temporary)}
    types {{ text/html html; application/octet-stream bin; }}
    sendfile {sendfile};
    tcp_nopush on;
    output_buffers 2 128k;
    open_file_cache max={2 * MANY_FILES} inactive=10m;
    open_file_cache_valid 10m;
    open_file_cache_errors on;
    proxy_buffer_size 16k;
    proxy_buffers 16 64k;
    proxy_max_temp_file_size 0;
    ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites {CIPHER};
    ssl_ecdh_curve {GROUP};
    proxy_ssl_protocols TLSv1.3;
    ssl_session_cache shared:sessions:10m;
    http2 {"on" if row.protocol == "h2" else "off"};
    http2_chunk_size 16k;
    http3_stream_buffer_size 1m;
    quic_gso on;
    {cache_path(row, port, is_edge=False)}
    {upstream_block(row, upstream_port, KEEP_ALIVE)}
    {server}
}}
"""


def haproxy(row: Row, port: int, upstream_port: int) -> str:
    resumes, identity = row.setup.resumes, row.setup.identity
    tls = f"ssl crt @/identity {'' if resumes else 'no-tls-tickets'} alpn"
    bind = {
        "http1": f"127.0.0.1:{port}",
        "https": f"127.0.0.1:{port} {tls} http/1.1",
        "h2": f"127.0.0.1:{port} {tls} h2",
        "h3": f"quic4@127.0.0.1:{port} {tls} h3 {row.setup.haproxy_quic}",
    }[row.protocol]
    spoken = "ssl verify none" if row.setup.upstream == "https" else ""
    spoken += {"h2c": "proto h2", "fastcgi": "proto fcgi"}.get(row.setup.upstream or "", "")
    is_php = row.setup.upstream == "fastcgi"
    return f"""global
    nbthread 1
    tune.pipesize 524288
    maxconn {max(4096, row.connections + 100)}
    ssl-default-bind-options ssl-min-ver TLSv1.3
    ssl-default-bind-ciphersuites {CIPHER}
    ssl-default-bind-curves {GROUP}
    {"" if resumes else "tune.ssl.cachesize 0"}
crt-store
    load crt {identity}cert.pem key {identity}key.pem alias identity
defaults
    mode {"tcp" if row.setup.relay else "http"}
    timeout connect 5s
    timeout client 60s
    timeout server 60s
    {"" if row.setup.relay else "http-reuse always"}
frontend front
    bind {bind}
    {row.setup.haproxy}
backend backend
    server one 127.0.0.1:{upstream_port} {spoken}
    {"use-fcgi-app php" if is_php else ""}
fcgi-app php
    docroot "${{PWD}}/site"
    option keep-conn
"""


def php_fpm(row: Row, port: int, _upstream_port: int) -> str:
    """A kept connection occupies a process, and each of the servers keeps its own."""
    return f"""[global]
error_log = /dev/stderr
[bench]
listen = 127.0.0.1:{port}
pm = static
pm.max_children = {5 * row.connections}
"""


def varnish(_row: Row, _port: int, upstream_port: int) -> str:
    return f"""vcl 4.1;
backend default {{ .host = "127.0.0.1"; .port = "{upstream_port}"; }}
sub vcl_backend_response {{ set beresp.ttl = 1h; }}
"""


def varnish_options(row: Row, port: int, folder: Path) -> list[str]:
    """Where edge-cli has to use its disk, Varnish gets a file that holds everything."""
    storage = f"file,{folder}/varnish-{port}.bin,1g" if row.setup is SMALL_CACHE else "malloc,1g"
    options = ["-F", "-j", "none", "-T", "none", "-n", f"{folder}/varnish-{port}"]
    return [*options, "-a", f"127.0.0.1:{port}", "-s", storage, "-p", "thread_pools=1", "-f"]
