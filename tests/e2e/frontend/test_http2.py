"""What is particular to HTTP/2: how it is chosen, its limits, and peers that break its rules."""

import contextlib
import signal
import subprocess
import threading

import pytest
from h2.errors import ErrorCodes as Code

import harness
from harness import CLOSE, STALL, digest, echo, generate, generated, peer, script, wait_until
from harness import frames as f
from harness.frames import Frames, frame

MIB = 1 << 20
SITE = """
location / { return 200 "$server_protocol"; }
location /files/ { root @folder@; }
location /up { proxy_pass @backend@; }
"""
STREAMED = "proxy_request_buffering off;"
# Freed memory would otherwise stay in ASan's quarantine, and count as growth.
NO_QUARANTINE = {"ASAN_OPTIONS": "quarantine_size_mb=0"}


@pytest.fixture
def connect(edge, endpoint):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(Frames(endpoint, **options))


@pytest.fixture
def serve(edge, upstream):
    def start(settings="", handler=None, **options):
        backend = upstream(handler)
        return edge(settings + SITE, backend=backend.url, **options), backend

    return start


def assert_serves(connection):
    response = connection.get("/")
    assert (response.status, response.text) == (200, "HTTP/2.0")


def sockets_of(server):
    return [target for target in server.descriptors().values() if target.startswith("socket:")]


def protocol_for(endpoint, host):
    context = endpoint.tls_context("h2")
    context.set_alpn_protocols(["h2", "http/1.1"])
    with harness.tcp.connect(endpoint, endpoint.https_port, 15, context, host, None) as sock:
        return sock.selected_alpn_protocol()


def test_curl_gets_http2_by_default(serve, endpoint):
    serve()
    assert harness.curl(endpoint, "h2", "/").stdout == b"HTTP/2.0"


def test_a_site_can_turn_it_off(edge, endpoint, connect):
    edge(
        """server { @listen@ server_name a.test; return 200 a; }
        server { @listen@ server_name b.test; http2 off; return 200 b; }"""
    )
    assert protocol_for(endpoint, "a.test") == "h2"
    assert protocol_for(endpoint, "b.test") == "http/1.1"
    assert connect(host="a.test").get(authority="b.test").status == 421


@pytest.mark.parametrize(
    "listen", ["listen 127.0.0.1:@http_port@; http2 on;", "listen 127.0.0.1:@http_port@ http2;"]
)
def test_cleartext_shares_a_port_with_http1(edge, endpoint, listen):
    edge("server { %s return 200 $server_protocol; }" % listen)
    command = [peer("curl"), "-q", "-sS", "--noproxy", "*", "--http2-prior-knowledge"]
    assert subprocess.check_output([*command, endpoint.url("http1", "/")]) == b"HTTP/2.0"
    assert harness.curl(endpoint, "http1", "/", "--data", "a").stdout == b"HTTP/1.1"


def test_a_first_request_may_come_a_byte_at_a_time(serve, raw):
    serve("http2 on;")
    old, new, other = raw(), raw(), raw()
    for index in range(len(f.PREFACE)):
        old.send(b"PUT / HTTP/1.1\r\nHost:a\r\n"[index : index + 1])
        new.send(f.PREFACE[index : index + 1])
        assert other.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").response().status == 200
    assert old.send("\r\n").response().text == "HTTP/1.1"
    new.send(frame(f.SETTINGS)).read_until(frame(f.SETTINGS, f.ACK))


def test_cleartext_is_off_unless_asked_for(serve, raw):
    serve()
    assert raw().send(f.PREFACE).response().status in (400, 505)


MALFORMED = {
    "CR": {"fields": {"x": "a\rb"}},
    "LF": {"fields": {"x": "a\nevil: 1"}},
    "NUL": {"fields": {"x": "a\0b"}},
    "blank": {"fields": {"x": " a"}},
    "name": {"fields": {"x: y\r\nz": "a"}},
    "capital": {"fields": {"X": "a"}},
    "connection": {"fields": {"connection": "close"}},
    "transfer-encoding": {"fields": {"transfer-encoding": "chunked"}},
    "upgrade": {"fields": {"upgrade": "h2c"}},
    "te": {"fields": {"te": "gzip"}},
    "method": {"method": "GET /admin"},
    "no scheme": {"scheme": None},
    "two paths": {"fields": {":path": "/"}},
    "no DATA": {"fields": {"content-length": "5"}},
}


def test_a_malformed_request_loses_only_its_stream(serve, connect):
    _, backend = serve()
    connection = connect()
    for name, request in MALFORMED.items():
        assert connection.get("/up", **request).error_code == Code.PROTOCOL_ERROR, name
        assert_serves(connection)
    assert backend.connections == 0


def test_an_ambiguous_target_gets_400(serve, connect):
    _, backend = serve()
    connection = connect()
    for request in (
        {"path": "/up", "fields": {"host": "b.test"}},
        {"path": "/up", "scheme": "http://b.test/?"},
        {"path": "/up", "authority": "user@localhost"},
        {"path": "/up", "authority": None},
        {"path": ".b.test/up"},
        {"path": "/up#a"},
        {"path": "/up HTTP/1.1"},
    ):
        assert connection.get(**request).status == 400, request
    assert_serves(connection)
    assert backend.connections == 0


@pytest.mark.parametrize("rest", [b"", b"def", b"defghijklm"])
def test_a_body_that_belies_its_length_never_completes_upstream(serve, connect, rest):
    _, backend = serve(STREAMED)
    connection = connect()
    stream = connection.open("/up", {"content-length": 8}, "POST", end=False)
    connection.data(stream, b"abc")
    wait_until(lambda: backend.last.body == b"abc")
    connection.data(stream, rest, end=True)

    assert connection.response(stream).error_code == Code.PROTOCOL_ERROR
    wait_until(lambda: backend.last.closed)
    assert not backend.last.complete
    assert_serves(connection)


def test_a_body_that_runs_over_later_never_completes_upstream(serve, connect):
    _, backend = serve(STREAMED)
    connection = connect()
    stream = connection.open("/up", {"content-length": 3}, "POST", end=False)
    connection.data(stream, b"abc")
    wait_until(lambda: backend.last.body)
    connection.data(stream, b"d", end=True)

    assert connection.response(stream).error_code == Code.PROTOCOL_ERROR
    wait_until(lambda: backend.last.closed)
    assert not backend.last.complete


def test_an_upstreams_tiny_chunks_share_frames(serve, connect):
    chunks = b"1\r\na\r\n" * 5000 + b"0\r\n\r\n"
    serve(handler=script(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks))
    connection = connect()
    assert connection.get("/up").body == b"a" * 5000
    assert connection.counts[f.DATA] < 200


def test_100_continue_comes_only_when_the_body_is_wanted(serve):
    client = serve()[0].client("h2")
    expect = {"expect": "100-continue"}
    assert client.open("POST", "/", expect, has_body=True).response().interim == []
    stream = client.open("POST", "/up", expect, has_body=True)
    assert [interim.status for interim in stream.interim()] == [100]
    stream.send("abc")
    stream.finish()
    assert stream.response().status == 200


def test_a_request_is_rewritten_for_http1(serve, connect):
    _, backend = serve(STREAMED + "proxy_set_header Host $http_host;")
    connection = connect()
    cookies = [("cookie", "a=1"), ("cookie", "b=2")]
    stream = connection.open("/up", cookies, "POST", authority="a.test:1", end=False)
    connection.data(stream, b"abc")
    wait_until(lambda: backend.last.body == b"abc")
    connection.send(connection.head(stream, connection.encoder.encode([("x-admin", "1")])))

    assert connection.response(stream).status == 200
    headers = backend.last.headers
    assert (headers["cookie"], headers["host"]) == ("a=1; b=2", "a.test:1")
    assert headers["transfer-encoding"] == "chunked"
    assert b"x-admin" not in backend.last.raw


@pytest.mark.parametrize(
    "trailers, is_served",
    [([("host", "forged"), ("content-length", "1")], True), ([("x", "forged" * 500)] * 12, False)],
    ids=["dropped", "too large"],
)
def test_trailers_cannot_change_a_request(serve, connect, trailers, is_served):
    _, backend = serve(STREAMED)
    connection = connect()
    stream = connection.open("/up", method="POST", end=False)
    connection.data(stream, b"abc")
    wait_until(lambda: backend.last.body == b"abc")
    connection.send(connection.head(stream, connection.encoder.encode(trailers)))

    response = connection.response(stream)
    assert response.status == 200 if is_served else response.error_code == Code.PROTOCOL_ERROR
    assert backend.last.complete == is_served
    assert backend.last.body == b"abc" and b"forged" not in backend.last.raw
    assert_serves(connection)


def test_an_early_answer_stops_the_upload_without_an_error(serve, connect):
    serve()
    connection = connect()
    stream = connection.open("/", method="POST", end=False)
    assert connection.response(stream).complete
    connection.wait(lambda: stream in connection.resets)
    assert connection.resets[stream] == Code.NO_ERROR


def test_an_upstream_that_breaks_off_resets_only_its_stream(serve, connect):
    serve(handler=script(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", CLOSE))
    connection = connect()
    response = connection.get("/up")
    assert (response.status, response.error_code) == (200, Code.INTERNAL_ERROR)
    assert_serves(connection)


@pytest.mark.parametrize("head", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"])
def test_cancelling_closes_the_upstream_connection(serve, connect, head):
    _, backend = serve(handler=script(head, STALL))
    connection = connect()
    stream = connection.open("/up")
    request = backend.last
    connection.wait(lambda: not head or connection.responses[stream].body)
    connection.send(frame(f.RST_STREAM, 0, stream, Code.CANCEL))

    wait_until(lambda: request.closed)
    assert_serves(connection)


def test_streams_over_the_limit_are_refused(serve, connect):
    go_on = threading.Event()
    serve("http2_max_concurrent_streams 2;", script(go_on, harness.reply()))
    connection = connect()
    *accepted, refused = (connection.open("/up") for _ in range(3))

    assert connection.response(refused).error_code == Code.REFUSED_STREAM
    assert connection.settings[f.MAX_CONCURRENT_STREAMS] == 2
    go_on.set()
    assert [connection.response(stream).status for stream in accepted] == [200, 200]


def cancelled_streams(connection):
    stream = connection.new_id()
    cancel = frame(f.RST_STREAM, 0, stream, Code.CANCEL)
    return connection.head(stream, connection.block("/up")) + cancel


def provoked_resets(connection):
    stream = connection.new_id()
    head = connection.head(stream, connection.block("/up", method="POST"), end=False)
    return head + connection.head(stream, connection.encoder.encode([("x", "y")]), end=False)


def continuations(connection):
    opening = frame(f.HEADERS, 0, 3, b"\x82") if connection.new_id() == 3 else b""
    return opening + frame(f.CONTINUATION, 0, 3)


def empty_data(connection):
    first = connection.new_id() == 3
    opening = connection.head(3, connection.block("/up", method="POST"), False) if first else b""
    return opening + frame(f.DATA, 0, 3) * 10


@pytest.mark.parametrize(
    "flood",
    [
        cancelled_streams,
        provoked_resets,
        continuations,
        empty_data,
        pytest.param(lambda _: frame(f.PING, payload=bytes(8)) * 4, id="pings"),
        pytest.param(lambda _: frame(f.SETTINGS) * 4, id="settings"),
    ],
)
def test_a_flood_loses_only_its_connection(serve, connect, flood):
    _, backend = serve("http2 on;")
    flooder, neighbour = connect(tls=False), connect()
    assert_serves(flooder)
    flooder.send(b"".join(flood(flooder) for _ in range(2000)))

    assert flooder.wait_for_close() == Code.ENHANCE_YOUR_CALM
    assert_serves(neighbour)
    wait_until(lambda: backend.open_connections == 0)
    assert backend.connections < 400


def test_heads_are_limited_by_their_decoded_size(serve, connect):
    serve()
    connection = connect()
    # Each repeat is one byte on the wire.
    assert connection.get(fields=[("x", "a" * 4000)] * 10000).status == 431
    assert connection.get(fields=[("x", "")] * 1001).status == 431
    assert connection.get("/" + "a" * 40000).status == 414
    assert connection.get(fields=[("cookie", "a=1")] * 500).status == 200


def test_an_unfinished_head_times_out(serve, connect):
    serve("client_header_timeout 200ms;")
    connection = connect()
    connection.send(frame(f.HEADERS, 0, 1, b"\x82"))
    assert connection.wait_for_close() == Code.ENHANCE_YOUR_CALM


def test_a_body_that_never_comes_times_out(serve, connect):
    _, backend = serve(STREAMED + "client_body_timeout 200ms;")
    connection = connect()
    stream = connection.open("/up", {"content-length": 5}, "POST", end=False)
    connection.data(stream, b"a")
    assert connection.response(stream).status == 408
    wait_until(lambda: backend.last.closed)
    assert_serves(connection)


@pytest.mark.parametrize("window", [0, 1])
def test_a_window_that_stays_shut_times_out(serve, connect, write, window):
    write("files/large", generate(MIB))
    serve("send_timeout 500ms;")
    connection = connect(window=window)
    response = connection.get("/files/large")
    assert (len(response.body), response.error_code) == (window, Code.CANCEL)

    stream = connection.open("/")
    connection.send(frame(f.WINDOW_UPDATE, 0, stream, 100))
    assert connection.response(stream).text == "HTTP/2.0"


@pytest.mark.parametrize("window", [0, 1, 65535])
@pytest.mark.parametrize("path", ["/files/large", "/up"])
def test_stalled_downloads_hold_little_memory_and_block_nobody(serve, connect, write, path, window):
    write("files/large", generate(8 * MIB))
    server, _ = serve(handler=generated(8 * MIB), env=NO_QUARANTINE)
    connection = connect(window=window)
    connection.ping()
    before = server.rss()
    stalled = [connection.responses[connection.open(path)] for _ in range(40)]
    connection.wait(lambda: all(each.status and len(each.body) == window for each in stalled))

    stream = connection.open(path)
    connection.send(frame(f.WINDOW_UPDATE, 0, stream, 8 * MIB))
    assert digest(connection.response(stream).body) == digest(generate(8 * MIB))
    assert server.rss() - before < 16 * MIB


def test_a_client_that_reads_nothing_holds_little_memory_and_is_dropped(serve, connect, write):
    write("files/large", generate(8 * MIB))
    server, _ = serve("send_timeout 1s;", env=NO_QUARANTINE)
    neighbour, deaf = connect(), connect()
    deaf.ping()
    before, sockets = server.rss(), sockets_of(server)
    for _ in range(100):
        deaf.open("/files/large")
    assert_serves(neighbour)
    assert server.rss() - before < 16 * MIB

    wait_until(lambda: len(sockets_of(server)) < len(sockets))
    deaf.wait_for_close()
    assert_serves(neighbour)


def test_a_stalled_upload_runs_out_of_credit_and_blocks_nobody(serve):
    handlers = {"/up/stall": STALL, "/up": echo}
    server, _ = serve(STREAMED, handler=lambda request: handlers[request.target](request))
    client = server.client("h2")
    stalled = client.open("POST", "/up/stall", has_body=True)
    stalled.timeout = 0.5
    with pytest.raises(TimeoutError):
        stalled.send(generate(60 * MIB))

    assert stalled.sent < 20 * MIB
    assert digest(client.post("/up", body=generate(2 * MIB)).body) == digest(generate(2 * MIB))
    assert len(client.connections) == 1


def test_a_body_in_one_byte_frames_arrives_whole(serve, connect):
    _, backend = serve()
    connection, body = connect(), b"".join(generate(60000))
    stream = connection.open("/up", method="POST", end=False)
    connection.send(b"".join(frame(f.DATA, 0, stream, bytes([byte])) for byte in body))
    connection.data(stream, b"", end=True)
    assert connection.response(stream).status == 200
    assert backend.last.body == body


def test_many_downloads_share_one_connection(serve, connect, write):
    write("files/large", generate(300_000))
    serve("http2 on;")
    for connection in connect(), connect(tls=False):
        streams = [connection.open("/files/large") for _ in range(100)]
        bodies = {digest(connection.response(stream).body) for stream in streams}
        assert bodies == {digest(generate(300_000))}


# A body in memory is always ready, whereas a file's may have to wait for a thread.
RANKED = f"""large_client_header_buffers 4 256k; set $a {"x" * 1024}; set $b {"$a" * 32};
location /large {{ return 200 {"$b" * 32}; }}"""


def read_by_windows(connection, until):
    """The connection's window is the bottleneck: it is opened again only when it is used up."""
    window = 65535

    def received():
        return sum(len(response.body) for response in connection.responses.values())

    while not until():
        limit = received() // window * window + window
        connection.send(frame(f.WINDOW_UPDATE, payload=window))
        connection.wait(lambda: until() or received() >= limit)


def start_behind_a_shut_window(connection, *requests):
    """The first response uses up the window, and the others get only as far as their heads."""
    responses = []
    for path, priority in requests:
        stream = connection.open(path, {"priority": priority} if priority else {})
        responses.append(connection.responses[stream])
        connection.wait(lambda: responses[-1].status and len(responses[0].body) == 65535)
    return responses


def test_an_urgent_response_overtakes_a_bulk_one(serve, connect):
    serve(RANKED)
    connection = connect(widens=False)
    bulk, urgent = start_behind_a_shut_window(connection, ("/large", "u=5, i"), ("/large", "u=0"))
    read_by_windows(connection, lambda: urgent.complete)
    assert len(urgent.body) == MIB and len(bulk.body) < MIB // 4


def test_a_stream_keeps_moving_beside_a_more_urgent_download(serve, connect):
    serve(RANKED)
    connection = connect(widens=False)
    download, other = start_behind_a_shut_window(connection, ("/large", "u=0"), ("/large", None))
    read_by_windows(connection, lambda: len(download.body) > MIB * 3 // 4)
    assert len(other.body) >= 8192


def test_an_idle_connection_is_closed_with_goaway(serve, connect):
    serve("keepalive_timeout 200ms;")
    connection = connect()
    assert_serves(connection)
    assert (connection.wait_for_close(), connection.last_stream) == (Code.NO_ERROR, 1)


def test_the_last_allowed_request_brings_goaway(serve, connect):
    serve("keepalive_requests 2;")
    connection = connect()
    assert_serves(connection)
    assert_serves(connection)
    assert (connection.wait_for_close(), connection.last_stream) == (Code.NO_ERROR, 3)


def test_stopping_sends_goaway_and_finishes_open_streams(serve, connect):
    go_on = threading.Event()
    server, backend = serve(handler=script(go_on, harness.reply()))
    connection = connect()
    stream = connection.open("/up")
    wait_until(lambda: backend.requests)
    server.signal(signal.SIGTERM)
    connection.wait(lambda: connection.goaway is not None)
    connection.open("/up")
    go_on.set()

    assert connection.response(stream).text == "ok"
    assert (connection.wait_for_close(), connection.last_stream) == (Code.NO_ERROR, stream)
    assert len(backend.requests) == 1
    connection.socket.close()
    assert server.process.wait(15) == 0
