"""Compression on the fly, its cache, and precompressed files."""

import gzip
import os
import random
import re
import threading
import zlib
from pathlib import Path

import brotli
import pytest
import zstandard

from harness import BUILD, CLOSE, STALL, reply, script, wait_until
from harness.settings import WINDOWS


def brotli_decoder():
    """The library hands over one buffer a call, and keeps the rest until it is called again."""
    process = brotli.Decompressor().process
    return lambda data: process(data) + b"".join(iter(lambda: process(b""), b""))


DECODERS = {
    "gzip": lambda: zlib.decompressobj(31).decompress,
    "br": brotli_decoder,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj().decompress,
}
if WINDOWS:
    # The build for Windows has only gzip.
    del DECODERS["br"], DECODERS["zstd"]
CODECS = ["brotli" if name == "br" else name for name in DECODERS]
ALL_ON = "".join(f"{codec} on;" for codec in CODECS)
GZIP = {"accept-encoding": "gzip"}
HTML = {"Content-Type": "text/html"}
CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"


def prose(size, seed=0):
    chance = random.Random(seed)
    words = [chance.randbytes(3).hex() for _ in range(200)]
    return " ".join(chance.choices(words, k=size // 7 + 1)).encode()[:size]


PAGE = prose(5000)


def coding(response):
    return response.headers.get("content-encoding")


def decoded(response):
    if coding(response) == "gzip":
        return gzip.decompress(response.body)
    return DECODERS[coding(response)]()(response.body) if coding(response) else response.body


def varies(response):
    return response.headers.get_all("vary") == ["Accept-Encoding"]


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_every_codec_restores_static_and_proxied_bodies(edge, client, upstream, write):
    bodies = {"text": prose(700_000), "noise": random.Random(1).randbytes(300_000)}
    bodies |= {"same": b"a" * 3_000_000, "short": PAGE[:20]}
    for name, body in bodies.items():
        write(f"html/{name}.html", body)
    backend = upstream(lambda asked: asked.respond(200, iter([bodies[asked.target[1:]]]), HTML))
    edge(
        ALL_ON + "location /up/ { proxy_pass @up@/; }"
        "location /2/ { alias html/; gzip_comp_level 2; }"
        "location /6/ { alias html/; gzip_comp_level 6; }",
        up=backend.url,
    )
    cases = [(each, target) for each in DECODERS for target in ("/%s.html", "/up/%s")]
    for wanted, target in [*cases, ("gzip", "/2/%s.html"), ("gzip", "/6/%s.html")]:
        for name, body in bodies.items():
            response = client.get(target % name, {"accept-encoding": wanted})
            assert (coding(response), decoded(response) == body) == (wanted, True), (target, name)


def test_a_higher_level_gives_a_smaller_body(edge, write):
    write("html/a.html", Path(__file__).read_bytes())
    high = "".join(f"{codec}_comp_level {level};" for codec, level in zip(CODECS, (9, 11, 19)))
    client = edge(f"{ALL_ON} location /high/ {{ alias html/; {high} }}").client("http1")
    for name in DECODERS:
        low, high = (client.get(at + "/a.html", {"accept-encoding": name}) for at in ("", "/high"))
        assert len(high.body) < len(low.body) and decoded(high) == decoded(low)


def test_q_values_choose_the_coding(edge, client, write):
    write("html/a.html", PAGE)
    edge(ALL_ON)
    for accepted, expected in {
        "gzip, br, zstd": "zstd",
        "gzip, br": "br",
        "GZIP;q=0.9, br;q=0.8": "gzip",
        "*, zstd;q=0": "br",
        "gzip;q=0.5, identity": None,
        "gzip;q=high": None,
        "deflate": None,
    }.items():
        response = client.get("/a.html", {"accept-encoding": accepted})
        assert (coding(response), decoded(response), varies(response)) == (expected, PAGE, True)


def test_the_head_of_a_compressed_file(edge, client, write):
    write("html/a.html", PAGE)
    edge("gzip on; add_header X-Sent $sent_http_content_encoding;")
    plain = client.get("/a.html")
    weak = "W/" + plain.headers["etag"]
    assert varies(plain) and coding(plain) is None

    for response in (client.get("/a.html", GZIP), client.head("/a.html", GZIP)):
        assert (coding(response), response.headers["x-sent"]) == ("gzip", "gzip")
        assert response.headers["etag"] == weak and varies(response)
        assert "content-length" not in response.headers and "accept-ranges" not in response.headers

    unchanged = client.get("/a.html", GZIP | {"if-none-match": weak})
    assert (unchanged.status, unchanged.headers["etag"], coding(unchanged)) == (304, weak, None)
    part = client.get("/a.html", GZIP | {"range": "bytes=0-999"})
    assert (part.status, part.body, coding(part)) == (206, PAGE[:1000], None)
    assert varies(unchanged) and varies(part)
    resumed = client.get("/a.html", GZIP | {"range": "bytes=9-", "if-range": weak})
    assert (resumed.status, decoded(resumed)) == (200, PAGE)


def test_what_is_compressed_and_what_is_left_alone(edge, client, upstream):
    cases = [
        (200, PAGE, HTML, "gzip"),
        (404, PAGE, {"Content-Type": "TEXT/CSS ; charset=utf-8"}, "gzip"),
        (200, PAGE, {"Content-Type": "application/ld+json"}, "gzip"),
        (200, PAGE[:100], HTML, "gzip"),
        (200, iter([b"of unknown length"]), HTML, "gzip"),
        (200, PAGE[:99], HTML, None),
        (200, PAGE, {"Content-Type": "text/plain"}, None),
        (200, PAGE, {}, None),
        (200, PAGE, HTML | {"Cache-Control": "public, no-transform"}, None),
        (200, PAGE, HTML | {"Content-Encoding": "br"}, "br"),
        (206, PAGE, HTML | {"Content-Range": "bytes 0-4999/9000"}, None),
        (204, b"", HTML, None),
    ]
    backend = upstream(lambda request: request.respond(*cases[int(request.target[1:])][:3]))
    edge(
        """gzip on; gzip_types text/css *+json; gzip_min_length 100;
        location / { proxy_pass @up@; }
        location /off/ { gzip off; proxy_pass @up@/; }
        location /own/ { add_header Content-Encoding br; proxy_pass @up@/; }
        location /keep/ { add_header Cache-Control no-transform; proxy_pass @up@/; }""",
        up=backend.url,
    )
    for number, (status, _, _, expected) in enumerate(cases):
        response = client.get(f"/{number}", GZIP)
        assert (response.status, coding(response)) == (status, expected), number
        assert varies(response) == (expected == "gzip" or status == 206), number
    for target, expected in {"/off/0": None, "/own/0": "br", "/keep/0": None}.items():
        response = client.get(target, GZIP)
        assert (coding(response), response.body) == (expected, PAGE)


def test_an_upstreams_vary_and_etag_are_kept_true(edge, client, upstream):
    backend = upstream(reply(200, PAGE, HTML | {"Vary": "Cookie", "ETag": '"1"'}))
    edge("gzip on; location / { proxy_pass @up@; }", up=backend.url)
    headers = client.get("/", GZIP).headers
    assert (headers.get_all("vary"), headers["etag"]) == (["Cookie", "Accept-Encoding"], 'W/"1"')


def test_gzip_is_withheld_by_proxy_agent_and_version(edge, upstream):
    def mirror(request):
        asked = [(name[2:], value) for name, value in request.headers if name.startswith("r-")]
        request.respond(200, PAGE, [*HTML.items(), *asked])

    via = {"via": "1.1 cache"}
    cases = [
        ("", via, False),
        ("gzip_proxied any;", via, True),
        ("gzip_proxied any off;", via, False),
        ("gzip_proxied auth;", via, False),
        ("gzip_proxied auth;", via | {"authorization": "x"}, True),
        ("gzip_proxied expired;", via | {"r-expires": "Thu, 01 Jan 1970 00:00:01 GMT"}, True),
        ("gzip_proxied expired;", via | {"r-expires": "Fri, 01 Jan 2500 00:00:00 GMT"}, False),
        ("gzip_proxied no-cache private;", via | {"r-cache-control": "private"}, True),
        ("gzip_proxied no-cache private;", via | {"r-cache-control": "no-store"}, False),
        ("gzip_proxied no-cache;", via | {"r-cache-control": "no-cache"}, True),
        ("gzip_proxied no-store;", via | {"r-cache-control": "no-store"}, True),
        ("gzip_proxied no_etag;", via | {"r-etag": '"1"'}, False),
        ("gzip_proxied no_etag;", via, True),
        ("gzip_proxied no_last_modified;", via, True),
        ("gzip_vary on;", {"user-agent": "an OLD one"}, False),
        ("gzip_disable msie6;", {"user-agent": "an OLD one"}, True),
        ("gzip_disable msie6;", {"user-agent": "Mozilla (MSIE 6.0; NT)"}, False),
        ("gzip_disable msie6;", {"user-agent": "Mozilla (MSIE 6.0; NT; SV1)"}, True),
    ]
    locations = (f"location /{n} {{ {case[0]} proxy_pass @up@; }}" for n, case in enumerate(cases))
    server = edge(
        "gzip on; gzip_disable old; location /any { gzip_http_version 1.0; gzip_vary off;"
        "proxy_pass @up@; }" + "".join(locations),
        up=upstream(mirror).url,
    )
    client = server.client("http1")
    for number, (directive, headers, expected) in enumerate(cases):
        assert bool(coding(client.get(f"/{number}", GZIP | headers))) == expected, directive
    for target, expected in {b"/0": False, b"/any": True}.items():
        connection = server.raw()
        connection.send(b"GET %s HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n" % target)
        head = connection.read_to_close().split(b"\r\n\r\n")[0]
        assert (b"Content-Encoding" in head, b"Vary" in head) == (expected, not expected)


def test_each_event_can_be_decoded_as_soon_as_it_is_sent(edge, client, upstream):
    events = [b"data: 1\n\n", prose(70_000), b"data: 3\n\n"]
    turn = threading.Semaphore(0)

    def stream_events(request):
        request.send(CHUNKED_HEAD.replace(b"html", b"event-stream"))
        for event in events:
            assert turn.acquire(timeout=15)
            request.send(chunk(event))
        request.stall()

    edge(
        "".join(f"{codec} on; {codec}_types *;" for codec in CODECS)
        + "location / { proxy_pass @up@; }"
        "location /zlib { gzip_comp_level 6; proxy_pass @up@; }",
        up=upstream(stream_events).url,
    )
    for target, name in [("/zlib", "gzip"), *(("/", name) for name in DECODERS)]:
        stream, decode = client.open("GET", target, {"accept-encoding": name}), DECODERS[name]()
        assert coding(stream.head()) == name
        for event in events:
            turn.release()
            received = b""
            while len(received) < len(event) and not stream.ended:
                received += decode(stream.read())
            assert received == event, (target, name)
        stream.cancel()


def test_a_body_that_is_cut_short_never_looks_whole(edge, client, upstream):
    seen = threading.Event()
    backend = upstream(script(CHUNKED_HEAD + chunk(PAGE), seen, CLOSE))
    edge("gzip on; location / { proxy_pass @up@; }", up=backend.url)
    stream = client.open("GET", "/", GZIP)
    assert stream.read()
    seen.set()
    assert stream.response().aborted


def test_past_its_share_a_client_s_responses_go_out_uncompressed(edge, upstream, write):
    write("html/a.html", PAGE)
    backend = upstream(script(CHUNKED_HEAD, STALL))
    server = edge(
        "gzip on; set_real_ip_from 127.0.0.1; location /up { proxy_pass @up@; }", up=backend.url
    )
    client = server.client("http1")
    streams = [client.open("GET", "/up", GZIP) for _ in range(280)]
    assert 150 < sum(coding(stream.head()) == "gzip" for stream in streams) < 280

    response = client.get("/a.html", GZIP)
    assert (coding(response), response.body, varies(response)) == (None, PAGE, True)
    assert coding(client.get("/a.html", GZIP | {"x-real-ip": "192.0.2.1"})) == "gzip"
    server.wait_for_log("responses sent uncompressed.*: 1 ")
    backend.drop_connections()
    wait_until(lambda: coding(client.get("/a.html", GZIP)), "compression to resume")


@pytest.mark.versions("h2", "h3")
@pytest.mark.parametrize("name, level", [("br", 6), ("br", 11), ("zstd", 19)])
def test_a_connection_that_does_not_read_pins_little_memory(edge, client, upstream, name, level):
    body = chunk(random.Random(1).randbytes(70_000).hex().encode())
    backend = upstream(script(CHUNKED_HEAD, body, STALL))
    server = edge(
        f"""brotli on; zstd on; {"brotli" if name == "br" else name}_comp_level {level};
        location / {{ proxy_pass {backend.url}; proxy_buffering off; }}"""
    )
    before = server.rss()
    streams = [client.open("GET", "/", {"accept-encoding": name}) for _ in range(100)]
    compressed = [stream for stream in streams if coding(stream.head()) == name]
    assert len(compressed) > 4 and all(stream.read(1) for stream in compressed)
    assert server.rss() - before < 64 << 20


@pytest.mark.parametrize("name, level", [("gzip", 9), ("brotli", 9), ("zstd", 12)])
def test_slow_levels_restore_bodies_side_by_side(edge, client, write, name, level):
    pages = [prose(size, size) for size in (100, 60_000, 300_000, 300_001, 300_002, 300_003)]
    for number, page in enumerate(pages):
        write(f"html/{number}.html", page)
    edge(f"{name} on; {name}_comp_level {level}; compression_cache off;")
    accepted = {"accept-encoding": "gzip, br, zstd"}
    client.open("GET", "/2.html", accepted).cancel()
    streams = [client.open("GET", f"/{number}.html", accepted) for number in range(len(pages))]
    responses = [stream.response() for stream in streams]
    assert all(map(coding, responses)) and list(map(decoded, responses)) == pages


def test_compressed_files_are_cached_by_identity_within_a_bound(edge, client, write, folder):
    pages = [prose(100_000, seed) for seed in range(12)]
    for number, page in enumerate(pages):
        write(f"html/{number}.html", page)
    server = edge(
        ALL_ON + "compression_cache 256k; open_file_cache off;"
        "location /off/ { alias html/; compression_cache off; }"
    )

    def bytes_read():
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{server.pid}/io").read_text())[1])

    def is_cached(number, start="", name="gzip"):
        before = bytes_read()
        response = client.get(f"{start}/{number}.html", {"accept-encoding": name})
        assert (coding(response), decoded(response) == pages[number]) == (name, True)
        return bytes_read() - before < 50_000

    wait_until(lambda: is_cached(11), "the newest file to be cached")
    assert not is_cached(11, "/off")
    assert WINDOWS or [is_cached(11, name="br") for _ in range(2)] == [False, True]
    assert not any(is_cached(number) for number in range(11))
    assert is_cached(10) and not is_cached(0)

    path, pages[10] = folder / "html/10.html", pages[1]
    times = path.stat()
    path.write_bytes(pages[10])
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert not is_cached(10)


def test_precompressed_files_are_chosen_by_q_value(edge, client, write, folder):
    for extension in ("", ".br", ".zst", ".gz"):
        write(f"html/app.js{extension}", "js" + extension)
    write("html/folder.js", "js")
    (folder / "html/folder.js.gz").mkdir()
    edge("precompressed br zstd gzip; location /always/ { alias html/; gzip_static always; }")
    for accepted, expected in {
        "gzip, zstd, br": ("js.br", "br"),
        "gzip, zstd": ("js.zst", "zstd"),
        "br;q=0.5, gzip": ("js.gz", "gzip"),
        "*;q=0.5, br;q=0.1": ("js.zst", "zstd"),
        "br;q=0.5, identity;q=0.6": ("js", None),
        "br;q=2, gzip;q=0.1": ("js.gz", "gzip"),
        "identity;q=0": ("js", None),
    }.items():
        response = client.get("/app.js", {"accept-encoding": accepted})
        assert (response.text, coding(response)) == expected
        assert varies(response) and "javascript" in response.headers["content-type"]
    assert coding(client.get("/always/app.js")) == "gzip"
    alone = client.get("/folder.js", GZIP)
    assert (alone.text, varies(alone)) == ("js", False)


@pytest.mark.parametrize("mode", ["on", "always"])
@pytest.mark.parametrize("newer, expected", [(2, ("old", "gzip")), (3, ("edited", None))])
def test_an_outdated_precompressed_file_is_not_served(edge, client, write, mode, newer, expected):
    os.utime(write("html/a.js.gz", "old"), (784111777, 784111777))
    os.utime(write("html/a.js", "edited"), (784111777, 784111777 + newer))
    edge(f"gzip_static {mode};")
    response = client.get("/a.js", GZIP)
    assert (response.text, coding(response)) == expected


def test_a_precompressed_file_is_a_representation_of_its_own(edge, client, write, folder):
    write("html/a.html", PAGE)
    write("html/a.html.gz", PAGE[:50])
    write("html/lone.gz", "packed")
    os.utime(folder / "html/a.html", (784111000, 784111000))
    os.utime(folder / "html/a.html.gz", (784111777, 784111777))
    edge("""gzip_static on; location /a { gzip on; }
        location /try/ { alias html/; try_files $uri =410; }""")
    head = client.head("/a.html", GZIP).headers
    assert (head["content-length"], head["etag"][-6:]) == ("50", '-gzip"')
    assert head["last-modified"] == "Sun, 06 Nov 1994 08:49:37 GMT"

    part = client.get("/a.html", GZIP | {"range": "bytes=-10", "if-range": head["etag"]})
    assert (part.status, part.body, coding(part)) == (206, PAGE[40:50], "gzip")
    conditions = [{"if-none-match": head["etag"]}, {"if-modified-since": head["last-modified"]}]
    for condition in conditions:
        unchanged = client.get("/a.html", GZIP | condition)
        assert (unchanged.status, varies(unchanged)) == (304, True)
        assert client.get("/a.html", condition).status == 200

    assert client.get("/lone", GZIP).text == client.get("/try/lone", GZIP).text == "packed"
    for target, status in {"/lone": 404, "/try/lone": 410}.items():
        refused = client.get(target, {"accept-encoding": "br"})
        assert (refused.status, varies(refused)) == (status, True)


def test_a_c_host_compresses_text_like_bodies_from_1_kib(edge, upstream):
    def answer(request):
        size = int(request.headers["x-size"])
        request.respond(200, PAGE[:size], {"Content-Type": request.headers["x-type"]})

    host = [BUILD / "tests/e2e/compressing_host", "127.0.0.1:@http_port@", upstream(answer).url]
    client = edge.program(host).client("http1")
    text_like = ["text/csv", "image/svg+xml", "application/problem+json"]
    text_like += [f"application/{name}" for name in ("json", "javascript", "xml", "wasm")]
    cases = [(kind, 1024, "gzip") for kind in text_like]
    for kind, size, expected in [*cases, ("text/csv", 1023, None), ("image/png", 5000, None)]:
        response = client.get("/", GZIP | {"x-type": kind, "x-size": size, "via": "1.1 cache"})
        assert (coding(response), decoded(response)) == (expected, PAGE[:size]), kind


@pytest.mark.parametrize(
    "directive, message",
    [
        ("gzip_comp_level 10;", "from 1 to 9"),
        ("gzip_types css;", "not a media type"),
        ("gzip_disable (;", "offset"),
        ("gzip_proxied often;", "no_etag"),
    ],
)
def test_a_bad_setting_is_refused(edge, directive, message):
    done = edge.run("-t", config=directive)
    assert done.returncode == 1 and message in done.stderr
