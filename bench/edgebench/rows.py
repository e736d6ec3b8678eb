"""What is measured. To add a row, add a line to ROWS, and a Setup if none fits."""

from dataclasses import dataclass, replace
from typing import Literal

from .content import FILES, GRPC_MESSAGE, HELLO, MANY_FILES, MISSING, MODIFIED_TEXT

Protocol = Literal["http1", "https", "h2", "h3", "udp"]


@dataclass(frozen=True)
class Setup:
    """Directives of the server block for edge-cli and nginx, and those for only one of them.

    `haproxy` is the lines of its frontend, or None where it can't do the job. `upstream` is what
    the upstream speaks, if there is one. A `relay` is a server block in `stream`.
    """

    shared: str
    edge: str = ""
    nginx: str = ""
    haproxy: str | None = None
    upstream: Protocol | Literal["websocket", "h2c", "fastcgi"] | None = None
    relay: bool = False
    # Copies of the server block, named site0.test and so on.
    named_sites: int = 0
    upstream_servers: int = 1
    # What the names of the certificate's and the key's files start with.
    identity: str = ""
    # Without it every handshake is a full one.
    resumes: bool = True
    # With a cache, named "main", how much memory edge-cli's has. Varnish then runs too.
    cache_memory: str = ""
    # Whether that cache has a folder.
    cache_folder: bool = True
    # More options for HAProxy's QUIC listener.
    haproxy_quic: str = ""


@dataclass(frozen=True)
class Row:
    name: str
    protocol: Protocol
    setup: Setup
    # With `choices`, each request puts a random number below it in place of %d. HTTP/1 only.
    path: str = "/"
    choices: int = 0
    # How those numbers are drawn. With "counted" they go up, and never come again.
    order: Literal["uniform", "skewed", "counted"] = "uniform"
    # How many addresses the requests name in X-Real-IP, at random. HTTP/1 only.
    clients: int = 0
    headers: tuple[str, ...] = ()
    # A file of the site to POST.
    upload: str = ""
    connections: int = 64
    streams: int = 1
    # The right answer. The body, once decoded, is by default the file at `path`.
    status: int = 200
    body: bytes | None = None
    coding: str = ""
    # The aim for the better peer's CPU per request divided by ours.
    target: float = 1.0

    @property
    def first_path(self) -> str:
        return self.path % 0 if self.choices else self.path

    @property
    def expected_body(self) -> bytes:
        return FILES.get(self.first_path, HELLO) if self.body is None else self.body


FIXED = Setup(
    f'location / {{ return 200 "{HELLO.decode()}"; }}',
    haproxy=f'http-request return status 200 content-type text/plain string "{HELLO.decode()}"',
)
STATIC = Setup("root site;")
# The cache that nginx has in every row.
MANY = Setup("root site;", edge=f"open_file_cache max={2 * MANY_FILES}; open_file_cache_valid 10m;")
NOT_FOUND = Setup(
    f"""root site; location / {{ try_files $uri @missing; }}
    location @missing {{ return 404 "{MISSING.decode()}"; }}"""
)
PROXY = Setup(
    "location / { proxy_pass http://backend; }",
    nginx='proxy_http_version 1.1; proxy_set_header Connection "";',
    haproxy="default_backend backend",
    upstream="http1",
)
# Uploads are streamed, as HAProxy's are. nginx would otherwise send them in pieces of 16 KiB.
BULK_PROXY = replace(
    PROXY,
    edge="proxy_request_buffering off;",
    nginx=f"""{PROXY.nginx} proxy_request_buffering off;
    client_max_body_size 0; client_body_buffer_size 256k;""",
    haproxy=f"option splice-request\noption splice-response\n{PROXY.haproxy}",
)
# Both servers' default, which writes each upload to a temporary file. HAProxy has no such thing.
BUFFERING_PROXY = replace(PROXY, haproxy=None)
TLS_PROXY = replace(
    PROXY,
    shared="proxy_ssl_verify off; location / { proxy_pass https://backend; }",
    upstream="https",
)
H2_UPSTREAM = Setup(
    f"proxy_http_version 2; {PROXY.shared}", haproxy=PROXY.haproxy, upstream="h2c"
)
GRPC = Setup("location / { grpc_pass backend; }", haproxy=PROXY.haproxy, upstream="h2c")
GRPC_CALL = ("content-type: application/grpc", "te: trailers")
FASTCGI = Setup(
    "root site; location / { include fastcgi.conf; fastcgi_keep_conn on; fastcgi_pass backend; }",
    haproxy=PROXY.haproxy,
    upstream="fastcgi",
)
WEBSOCKET = Setup(
    PROXY.shared,
    nginx="""proxy_http_version 1.1; proxy_buffer_size 4k;
    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;""",
    haproxy=PROXY.haproxy,
    upstream="websocket",
)
TCP = Setup("proxy_pass backend;", haproxy=PROXY.haproxy, upstream="http1", relay=True)
BULK_TCP = replace(TCP, nginx="proxy_buffer_size 256k;", haproxy=BULK_PROXY.haproxy)
UDP = Setup("proxy_pass backend;", upstream="udp", relay=True)
PATTERNS = [f"^/api/v[0-9]+/service{number}/([a-z]+)/[0-9]+$" for number in range(200)]
REGEXES = Setup(
    "\n".join(f'location ~ {each} {{ return 200 "{HELLO.decode()}"; }}' for each in PATTERNS),
    haproxy="\n".join(f"{FIXED.haproxy} if {{ path_reg '{each}' }}" for each in PATTERNS),
)
CROWD = 10_000
SITES = Setup(FIXED.shared, named_sites=CROWD)
PRECOMPRESSED = Setup("root site; gzip_static on;")
GZIP = "gzip on; gzip_comp_level 1;"
GZIP_CACHED = Setup(f"root site; {GZIP}", edge="compression_cache 16m;")
GZIP_UNCACHED = Setup(f"root site; {GZIP}", edge="compression_cache off;")
GZIP_PROXY = replace(
    PROXY,
    shared=f"{GZIP} {PROXY.shared}",
    haproxy=f"compression algo gzip\ncompression type text/html\n{PROXY.haproxy}",
)


def prefixes(count: int) -> Setup:
    return Setup("\n".join(FIXED.shared.replace("/", f"/{n}/", 1) for n in range(count)))


def gzip_row(name: str, setup: Setup, target: float = 1.0) -> Row:
    accept = ("Accept-Encoding: gzip",)
    return Row(name, "http1", setup, "/text.html", headers=accept, coding="gzip", target=target)


CACHE = replace(
    PROXY,
    shared=f"proxy_cache main; proxy_cache_valid 1h; {PROXY.shared}",
    haproxy=None,
    cache_memory="256m",
)
# A tenth of the files that a trace asks for.
SMALL_CACHE = replace(CACHE, cache_memory=f"{4 * MANY_FILES // 10}k")
CACHE_MISS = Row("cache-miss", "http1", CACHE, "/1k.bin?%d", 1, "counted", body=FILES["/1k.bin"])
CACHE_TRACE = Row("cache-trace", "http1", SMALL_CACHE, "/many/%d.bin", MANY_FILES, "skewed")

CLOSE = ("Connection: close",)
ECDSA = replace(FIXED, resumes=False)
RSA = replace(ECDSA, identity="rsa-")
UNCHANGED = (f"If-Modified-Since: {MODIFIED_TEXT}",)

ROWS = [
    Row("fixed", "http1", FIXED, target=1.2),
    Row("connections", "http1", FIXED, headers=CLOSE, target=1.05),
    Row("file-1k", "http1", STATIC, "/1k.bin"),
    Row("file-10k", "http1", STATIC, "/10k.bin", target=1.2),
    Row("file-100k", "http1", STATIC, "/100k.bin"),
    Row("file-1m", "http1", STATIC, "/1m.bin", connections=16),
    Row("file-random-4k", "http1", MANY, "/many/%d.bin", choices=MANY_FILES),
    Row("file-304", "http1", STATIC, "/10k.bin", headers=UNCHANGED, status=304, body=b""),
    Row("file-404", "http1", NOT_FOUND, "/absent.bin", status=404, body=MISSING),
    Row("proxy", "http1", PROXY, target=1.2),
    Row("proxy-1m", "http1", BULK_PROXY, "/1m.bin", connections=16, target=1.5),
    Row("proxy-upload-1m", "http1", BULK_PROXY, "/sink", upload="/1m.bin", connections=16),
    Row("proxy-spool-1m", "http1", BUFFERING_PROXY, "/sink", upload="/1m.bin", connections=16),
    Row("proxy-tls-upstream", "http1", TLS_PROXY),
    Row("fastcgi", "http1", FASTCGI, "/hello.php", connections=16, body=HELLO, target=1.1),
    Row("tcp-keep-alive", "http1", TCP),
    Row("tcp-bulk", "http1", BULK_TCP, "/1m.bin", connections=16, target=1.05),
    Row("tcp-connections", "http1", TCP, headers=CLOSE),
    Row("udp", "udp", UDP),
    Row("websocket", "http1", WEBSOCKET, target=1.05),
    Row("regex-200", "http1", REGEXES, "/api/v2/service199/items/12345"),
    Row("sites-10k", "http1", SITES, headers=("Host: site7777.test",)),
    Row("prefixes-10k", "http1", prefixes(CROWD), "/7777/"),
    gzip_row("precompressed", PRECOMPRESSED),
    gzip_row("gzip-static-cached", GZIP_CACHED),
    gzip_row("gzip-static-uncached", GZIP_UNCACHED),
    gzip_row("gzip-proxy", GZIP_PROXY, target=1.5),
    Row("cache-hit-1k", "http1", CACHE, "/1k.bin", target=1.25),
    Row("cache-hit-10k", "http1", CACHE, "/10k.bin", target=1.25),
    Row("cache-hit-1m", "http1", CACHE, "/1m.bin", connections=16),
    Row("cache-tls-hit-1k", "https", CACHE, "/1k.bin", target=1.25),
    Row("cache-tls-hit-10k", "https", CACHE, "/10k.bin", target=1.25),
    Row("cache-tls-hit-1m", "https", CACHE, "/1m.bin", connections=16),
    CACHE_MISS,
    CACHE_TRACE,
    Row("tls-fixed", "https", FIXED, target=1.3),
    Row("tls-file-10k", "https", STATIC, "/10k.bin", target=1.3),
    Row("tls-file-1m", "https", STATIC, "/1m.bin", connections=16, target=1.3),
    Row("tls-proxy", "https", PROXY),
    Row("tls-resumed", "https", FIXED, headers=CLOSE, connections=16),
    Row("handshake-ecdsa", "https", ECDSA, headers=CLOSE, connections=16, target=2),
    Row("handshake-rsa", "https", RSA, headers=CLOSE, connections=16, target=1.5),
    Row("h2-fixed", "h2", FIXED, connections=16, streams=10, target=4.2),
    Row("h2-file-10k", "h2", STATIC, "/10k.bin", connections=16, streams=4),
    Row("h2-file-1m", "h2", STATIC, "/1m.bin", connections=8),
    Row("h2-proxy", "h2", PROXY, connections=16, streams=4, target=2),
    Row("h2-upstream", "h2", H2_UPSTREAM, connections=16, streams=4, target=1.5),
    Row(
        "grpc-unary",
        "h2",
        GRPC,
        "/Bench/Call",
        headers=GRPC_CALL,
        upload="/message.grpc",
        connections=16,
        streams=4,
        body=GRPC_MESSAGE,
        target=1.5,
    ),
    Row("h3-fixed", "h3", FIXED, connections=16, streams=10, target=1.5),
    Row("h3-fixed-64x1", "h3", FIXED, connections=64, target=1.5),
    Row("h3-fixed-4x16", "h3", FIXED, connections=4, streams=16),
    Row("h3-file-10k", "h3", STATIC, "/10k.bin", connections=16, streams=4, target=1.5),
    Row("h3-file-1m", "h3", STATIC, "/1m.bin", connections=8, target=1.5),
    Row("h3-proxy", "h3", PROXY, connections=16, streams=4, target=1.5),
]


@dataclass(frozen=True)
class Scaling:
    """Two loads on one config. The large may cost at most GROWTH times as much as the small."""

    name: str
    small: Row
    large: Row


GROWTH = 10
# The longer path still fits a request line of 8 KiB.
SHORT_PATH = 700


def regex_scalings(name: str, pattern: str, captures_all: bool = False) -> list[Scaling]:
    setup = Setup(f'location ~ "{pattern}" {{ return 200 "$1"; }} {FIXED.shared}')

    def row(length: int, matches: bool) -> Row:
        text = "a" * length
        if matches:
            return Row(
                name, "http1", setup, f"/{text}", body=text.encode() if captures_all else b"a"
            )
        return Row(name, "http1", setup, f"/{text}!")

    return [
        Scaling(f"linear-{name}-{outcome}", row(SHORT_PATH, hit), row(SHORT_PATH * GROWTH, hit))
        for outcome, hit in (("match", True), ("fail", False))
    ]


SCALINGS = [
    *regex_scalings("alternation", "^/(a|aa)+$"),
    *regex_scalings("nested", "^/(a+)+$", captures_all=True),
    *regex_scalings("wildcards", "^/(.*a){8}$"),
]
