"""What is particular to HTTP/3: how it is advertised, its limits, and peers that break them."""

import signal
import threading

import pytest
from aioquic.h3.connection import ErrorCode as Code
from aioquic.quic.packet import QuicErrorCode

import harness
from harness import STALL, digest, echo, generate, generated, script, wait_until
from harness import quic as q
from harness.http3 import Http3Connection
from harness.quic import Quic, frame, head

MIB = 1 << 20
SITE = """
location / { return 200 "$server_protocol"; }
location /up { proxy_pass @backend@; }
"""
STREAMED = "proxy_request_buffering off;"
# Freed memory would otherwise stay in ASan's quarantine, and count as growth.
NO_QUARANTINE = {"ASAN_OPTIONS": "quarantine_size_mb=0"}


@pytest.fixture
def serve(edge, upstream):
    def start(settings="", handler=None, **options):
        backend = upstream(handler)
        return edge(settings + SITE, backend=backend.url, **options), backend

    return start


def connect(server, **options):
    return Quic(server.client("h3"), **options)


def assert_serves(connection):
    response = connection.write(head()).response()
    assert (response.status, response.text) == (200, "HTTP/3.0")


def test_curl_gets_http3(serve, endpoint):
    serve()
    assert harness.curl(endpoint, "h3", "/").stdout == b"HTTP/3.0"


def test_alt_svc_is_sent_over_tls_on_tcp_unless_the_scope_has_its_own(serve, endpoint):
    server, _ = serve(
        """location /own { add_header Alt-Svc clear; return 204; }
        location /none { add_header Alt-Svc ""; return 204; }"""
    )

    def advertised(version, path="/"):
        return server.client(version).get(path).headers.get("alt-svc")

    assert advertised("https") == advertised("h2") == f'h3=":{endpoint.https_port}"; ma=86400'
    assert advertised("h2", "/own") == "clear"
    assert advertised("h2", "/none") is advertised("http1") is advertised("h3") is None


def test_a_site_with_http3_off_is_not_served_or_advertised(edge):
    server = edge(
        """server { @listen@ server_name a.test; return 204; }
        server { @listen@ server_name b.test; http3 off; return 204; }"""
    )
    assert "alt-svc" not in server.client("h2", host="b.test").get("/").headers
    assert server.client("h3", host="a.test").get("/", {"host": "b.test"}).status == 421
    with pytest.raises(ConnectionError, match="connection closed"):
        server.client("h3", host="b.test").get("/")


@pytest.mark.parametrize(
    "config, message",
    [
        ("ssl_protocols TLSv1.2;", "needs TLS 1.3"),
        ("listen unix:a.sock quic;", "has an IP address"),
        ("quic_host_key short.key;", "must have 32 random bytes"),
        ("quic_lb server_id=xy;", "hexadecimal"),
        ("quic_lb server_id=01 key=00;", "32 hexadecimal digits"),
        ("quic_lb server_id=0102 nonce_len=17;", "18 bytes together"),
        ("quic_lb config_id=1;", "server ID has 1 to 15 bytes"),
    ],
)
def test_bad_settings_are_explained(edge, write, config, message):
    write("short.key", "1234")
    done = edge.run("-t", config=f"server {{ @listen@ {config} }}")
    assert done.returncode == 1 and message in done.stderr


def test_malformed_requests_lose_their_stream_alone(serve):
    server, backend = serve()
    connection = connect(server)
    for field in [
        ("x-a", "1\r\nx-b: 2"),
        ("x-a", "1\n"),
        ("x-a", "1\0"),
        ("x a", "1"),
        ("X-A", "1"),
        ("connection", "close"),
        ("transfer-encoding", "chunked"),
        ("te", "gzip"),
        (":path", "/again"),
        ("content-length", "5"),
    ]:
        response = connection.write(head("/up", field)).response()
        assert response.error_code == Code.H3_MESSAGE_ERROR, field
    assert connection.write(b"").response().error_code == Code.H3_REQUEST_INCOMPLETE
    assert_serves(connection)
    assert not backend.requests


@pytest.mark.parametrize("rest", [b"", b"too much"])
def test_a_body_that_differs_from_its_length_never_ends_upstream(serve, rest):
    server, backend = serve(STREAMED, handler=echo)
    connection = connect(server)
    start = head("/up", ("content-length", 8), method="POST") + frame(q.DATA, b"half")
    stream = connection.write(start, end=False)
    connection.wait_for(lambda: backend.requests)
    connection.quic.send_stream_data(stream.id, frame(q.DATA, rest), True)

    assert stream.response().error_code == Code.H3_MESSAGE_ERROR
    wait_until(lambda: backend.last.closed)
    assert not backend.last.complete


def test_odd_targets_get_400(serve):
    connection = connect(serve()[0])
    for request in [head("/", ("host", "b.test")), head(scheme="ftp"), head("up"), head("/a#b")]:
        assert connection.write(request).response().status == 400


def test_a_request_is_rewritten_for_http1(serve):
    server, backend = serve("proxy_set_header Host $http_host;", echo)
    start = head("/up", ("cookie", "a=1"), ("cookie", "b=2"), method="POST")
    body = frame(q.DATA, b"one") + frame(q.UNKNOWN, b"skipped") + frame(q.DATA, b"two")
    response = connect(server).write(start + body + q.section([("x-sum", "1")])).response()

    assert response.body == b"onetwo"
    assert backend.last.headers["content-length"] == "6"
    assert backend.last.headers.get_all("cookie") == ["a=1; b=2"]
    assert backend.last.headers["host"] == "localhost"


@pytest.mark.parametrize(
    "trailers, is_served",
    [([("host", "forged"), ("content-length", "1")], True), ([("x", "forged" * 500)] * 12, False)],
    ids=["dropped", "too large"],
)
def test_trailers_cannot_change_a_request(serve, trailers, is_served):
    server, backend = serve(STREAMED)
    connection = connect(server)
    stream = connection.write(head("/up", method="POST") + frame(q.DATA, b"abc"), end=False)
    connection.wait_for(lambda: backend.requests and backend.last.body == b"abc")
    connection.quic.send_stream_data(stream.id, q.section(trailers), True)

    response = stream.response()
    assert response.status == 200 if is_served else response.error_code == Code.H3_MESSAGE_ERROR
    assert backend.last.complete == is_served
    assert backend.last.body == b"abc" and b"forged" not in backend.last.raw
    assert_serves(connection)


def test_oversized_heads_get_431_and_the_connection_goes_on(serve):
    connection = connect(serve()[0])
    # A long entry of the static table, from two bytes each.
    expanding = frame(q.HEADERS, head()[2:] + b"\xff\x16" * 5000)
    for request in [
        expanding,
        head("/", *[("a", "1")] * 1001),
        head("/", ("a" * 300, "1")),
        head("/", ("a", "1" * 40000)),
        head("/", ("a", "1" * 200000)),
    ]:
        assert connection.write(request).response().status == 431
    assert_serves(connection)


def test_a_head_that_never_ends_loses_its_stream(serve):
    connection = connect(serve("client_header_timeout 1s;")[0])
    stream = connection.write(head()[:-1], end=False)
    assert stream.response().error_code == Code.H3_REQUEST_INCOMPLETE
    assert_serves(connection)


@pytest.mark.parametrize(
    "request_bytes, code",
    [
        (frame(q.DATA, b"early"), Code.H3_FRAME_UNEXPECTED),
        (frame(q.SETTINGS), Code.H3_FRAME_UNEXPECTED),
        (head()[:-1], Code.H3_FRAME_ERROR),
        (frame(q.HEADERS, b"\xff\xff\x7f\0\x80"), Code.QPACK_DECOMPRESSION_FAILED),
        (head(method="POST") + frame(q.DATA) * 2000, Code.H3_EXCESSIVE_LOAD),
        (frame(q.UNKNOWN) * 2000, Code.H3_EXCESSIVE_LOAD),
    ],
    ids=["data first", "settings", "cut frame", "insert count", "empty frames", "unknown frames"],
)
def test_bad_framing_ends_only_that_connection(serve, request_bytes, code):
    server, _ = serve()
    bystander, connection = connect(server), connect(server)
    connection.write(request_bytes)
    assert connection.close_code() == code
    assert_serves(bystander)


def test_a_second_settings_frame_ends_the_connection(serve):
    connection = connect(serve()[0])
    connection.quic.send_stream_data(connection.h3._local_control_stream_id, frame(q.SETTINGS))
    assert connection.close_code() == Code.H3_FRAME_UNEXPECTED


@pytest.mark.parametrize("provoked", [False, True])
def test_a_flood_of_resets_ends_the_connection(serve, provoked):
    server, _ = serve("http3_max_concurrent_streams 20;")
    connection = connect(server)

    def can_open_ten():
        opened = connection.quic.get_next_available_stream_id() // 4
        return opened + 10 <= connection.quic._remote_max_streams_bidi

    for _ in range(100):
        connection.wait_for(lambda: connection.closed or can_open_ten())
        streams = [
            connection.write(head("/", ("X", 1)) if provoked else b"\1", False) for _ in range(10)
        ]
        connection.pump(0)
        for stream in streams:
            if not provoked:
                connection.quic.reset_stream(stream.id, Code.H3_REQUEST_CANCELLED)
        if connection.closed:
            break
    assert connection.close_code() == Code.H3_EXCESSIVE_LOAD
    assert_serves(connect(server))


def test_streams_are_limited_and_granted_again(serve):
    connection = connect(serve("http3_max_concurrent_streams 3;")[0])
    assert connection.quic._remote_max_streams_bidi == 3
    streams = [connection.write(head()) for _ in range(50)]
    assert {stream.response().status for stream in streams} == {200}

    connection.quic._remote_max_streams_bidi = 1000
    for _ in range(10):
        connection.write(b"\1", end=False)
    assert connection.close_code() == QuicErrorCode.STREAM_LIMIT_ERROR


def test_tiny_windows_hold_little_memory_and_time_out(serve):
    server, _ = serve("send_timeout 1s;", generated(1000 * MIB), env=NO_QUARANTINE)
    connection = connect(server, max_stream_data=200)
    assert_serves(connection)
    before = server.rss()
    streams = [connection.write(head("/up")) for _ in range(40)]
    connection.wait_for(lambda: all(stream._response.status for stream in streams))

    assert server.rss() - before < 16 * MIB
    connection.wait_for(lambda: all(stream.ended for stream in streams))
    assert {stream.response().error_code for stream in streams} == {Code.H3_REQUEST_CANCELLED}
    assert_serves(connection)


def test_a_stalled_stream_holds_up_no_other(serve):
    server, _ = serve(handler=generated(3 * MIB))
    client = server.client("h3")
    Quic(client, max_stream_data=50000)
    stalled = client.open("GET", "/up")
    stalled.head()
    assert digest(client.get("/up").body) == digest(generate(3 * MIB))
    assert digest(stalled) == digest(generate(3 * MIB))


def test_an_upload_that_is_not_wanted_is_stopped(serve):
    stream = serve()[0].client("h3").open("POST", "/", has_body=True)
    stream.send(generate(50 * MIB))
    assert stream.response().complete and stream.sent < MIB


def test_cancelling_closes_the_upstream_connection(serve):
    started = b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nstart"
    server, backend = serve(handler=script(started, STALL))
    client = server.client("h3")
    for count in (1, 2):
        stream = client.open("GET", "/up")
        assert stream.read(5) == b"start"
        stream.cancel()
        wait_until(lambda: backend.last.closed)
        assert backend.last.connection == count - 1
    assert len(client.connections) == 1


@pytest.mark.parametrize("setting", ["keepalive_timeout 200ms;", "keepalive_requests 1;"])
def test_a_connection_that_has_had_its_time_gets_goaway(serve, setting):
    connection = connect(serve(setting)[0])
    assert_serves(connection)
    assert connection.close_code() == Code.H3_NO_ERROR
    assert connection.control.endswith(frame(q.GOAWAY, b"\4"))


def test_stopping_finishes_requests_and_refuses_new_ones(serve):
    release = threading.Event()
    server, backend = serve(handler=script(release, generated(MIB)))
    connection = connect(server)
    stream = connection.write(head("/up"))
    connection.wait_for(lambda: backend.requests)
    server.signal(signal.SIGTERM)
    connection.wait_for(lambda: connection.control.endswith(frame(q.GOAWAY, b"\4")))

    assert connection.write(head()).response().error_code == Code.H3_REQUEST_REJECTED
    with pytest.raises(ConnectionError, match="connection closed"):
        connect(server)
    release.set()
    assert digest(stream) == digest(generate(MIB))
    assert connection.close_code() == Code.H3_NO_ERROR
    wait_until(lambda: not server.running)


def test_a_client_that_vanishes_after_its_response_does_not_hold_up_a_stop(edge):
    server = edge("worker_shutdown_timeout 60s; server { @listen@ return 204; }")
    connection = connect(server)
    connection.write(head())
    connection._transmit()
    assert server.client("h3").get("/").status == 204
    server.signal(signal.SIGTERM)
    wait_until(lambda: not server.running)


@pytest.mark.versions("h3")
def test_a_bulk_response_does_not_fill_the_bursts_of_an_urgent_one(edge, client):
    """The body is in memory, so the urgent response always has more that it could send."""
    parts = f"set $a {'x' * 1024}; set $b {'$a' * 32};"
    edge(f"large_client_header_buffers 4 256k; {parts} return 200 {'$b' * 32};")
    connection = Http3Connection(client, max_stream_data=1 << 26, max_data=1 << 26)
    client._connection = lambda: connection
    assert client.get("/").status == 200  # This opens the congestion window.
    urgent, bulk = (client.open("GET", "/", {"priority": each}) for each in ("u=0", "u=5, i"))
    assert len(urgent.response().body) == MIB
    assert bulk._received < MIB // 4
    assert bulk.response().complete
    connection.close()
