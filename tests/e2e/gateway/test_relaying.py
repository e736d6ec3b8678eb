"""What upstreams send besides plain responses: faults, interim heads, trailers and tunnels."""

import asyncio
import base64
import hashlib
import subprocess
import threading
import time

import pytest
import websockets.asyncio.client
import websockets.sync.server

from harness import (
    CLOSE,
    READ_BODY,
    RESET,
    STALL,
    VERSIONS,
    digest,
    generate,
    generated,
    reply,
    script,
    wait_until,
)
from harness.settings import TIMEOUT

PROXY = "location / { proxy_pass @backend@; }"
STREAMED = "proxy_request_buffering off;"
OK = "HTTP/1.1 200 OK\r\n"
CHUNKED = OK + "Transfer-Encoding: chunked\r\n\r\n"
multiplexed = pytest.mark.versions(*(version for version in VERSIONS if version in ("h2", "h3")))


def by_target(responses):
    """Answers /N with the Nth of the responses, and keeps the connection open."""
    return lambda request: request.send(responses[int(request.target[1:])])


def test_malformed_response_is_a_bad_gateway_and_its_connection_is_dropped(edge, client, upstream):
    malformed = [
        OK + "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n",
        OK + "Content-Length: 2\r\nContent-Length: 3\r\n\r\nabc",
        OK + "Content-Length: -1\r\n\r\n",
        OK + "Transfer-Encoding: gzip, chunked\r\n\r\n",
        OK + "A: b\r\n Content-Length: 0\r\n\r\n",
        OK + "Content-Length : 0\r\n\r\n",
        OK + "A: b\rTransfer-Encoding: chunked\r\n\r\n",
        OK + f"A: {'a' * 66000}\r\n\r\n",
        OK + "A: b\r\n" * 1001 + "\r\n",
        CHUNKED + "zz\r\n",
        "HTTP/1.1 100 Continue\r\n\r\n" * 100,
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n",
        "ICE/1.0 200 OK\r\n\r\n",
    ]
    backend = upstream(by_target(malformed))
    server = edge(PROXY, backend=backend.url)
    assert [client.get(f"/{n}").status for n in range(len(malformed))] == [502] * len(malformed)
    wait_until(lambda: backend.open_connections == 0)
    assert server.stderr.count(f"upstream {backend.address}: invalid response: ") == len(malformed)


def test_surplus_bytes_never_reach_another_request(edge, client, upstream):
    forged = OK + "Content-Length: 6\r\n\r\nforged"
    length = f"Content-Length: {len(forged)}\r\n\r\n"
    responses = [
        OK + "Content-Length: 4\r\n\r\nreal",
        OK + "Content-Length: 2\r\n\r\nok" + forged,
        OK + length + forged,
        "HTTP/1.1 204 No Content\r\n" + length + forged,
        "HTTP/1.1 304 Not Modified\r\n" + length + forged,
    ]
    backend = upstream(by_target(responses))
    edge(PROXY, backend=backend.url)
    for number, method in enumerate(["GET", "HEAD", "GET", "GET"], start=1):
        assert b"forged" not in client.request(method, f"/{number}").body
        assert client.get("/0").text == "real"
        assert backend.connections == number + 1


def test_bytes_on_a_pooled_connection_close_it(edge, client, upstream):
    backend = upstream(reply(200, "real"))
    edge(PROXY, backend=backend.url)
    assert client.get("/").text == "real"
    first = backend.last
    first.send(OK + "Content-Length: 6\r\n\r\nforged")
    wait_until(lambda: first.closed)
    assert (client.get("/").text, backend.connections) == ("real", 2)


def test_connection_that_answered_before_the_bodys_end_is_not_pooled(edge, client, upstream):
    def answer_early(request):
        next(request.chunks(), None)
        request.respond(200, request.method)

    backend = upstream(answer_early)
    edge(STREAMED + PROXY, backend=backend.url)
    stream = client.open("POST", "/", {"content-length": 1_000_000}, has_body=True)
    stream.send("start")
    assert stream.read(4) == b"POST"
    first = backend.last
    stream.cancel()
    assert client.get("/").text == "GET"
    wait_until(lambda: first.closed)
    assert first.body == b"start"


def test_connection_that_carried_ntlm_is_not_pooled(edge, client, upstream, version):
    backend = upstream()
    server = edge(PROXY, backend=backend.url)
    client.get("/", {"authorization": "NTLM abc"})
    server.client(version).get("/")
    assert backend.connections == 2


@pytest.mark.parametrize("ending", [CLOSE, RESET, STALL], ids=["close", "reset", "stall"])
def test_large_body_that_breaks_off_is_aborted(edge, client, upstream, ending):
    handler = script(OK + "Content-Length: 2000000\r\n\r\n", generate(1_000_000), ending)
    edge("proxy_read_timeout 300ms;" + PROXY, backend=upstream(handler).url)
    response = client.get("/", allow_abort=True)
    assert response.aborted or response.status == 502


def test_upstream_that_takes_no_body_is_a_gateway_timeout(edge, client, upstream):
    backend = upstream(STALL)
    server = edge("proxy_send_timeout 200ms;" + PROXY, backend=backend.url)
    assert client.put("/", {"content-length": 30 << 20}, generate(30 << 20)).status == 504
    server.wait_for_log(f"upstream {backend.address}: timed out taking the request")


def test_interim_responses_come_first_and_leave_the_connection_in_step(edge, client, upstream):
    hint = "HTTP/1.1 103 Early Hints\r\nLink: </{}>\r\n\r\n"
    backend = upstream(
        script(hint.format("a") + hint.format("b") + OK + "Content-Length: 2\r\n\r\nok")
    )
    edge(PROXY, backend=backend.url)
    for _ in range(2):
        response = client.get("/")
        assert [each.headers["link"] for each in response.interim] == ["</a>", "</b>"]
        assert response.text == "ok" and "link" not in response.headers
    assert backend.connections == 1


def test_http_1_0_client_gets_no_interim_response(edge, raw, upstream):
    edge(PROXY, backend=upstream(script("HTTP/1.1 103 A\r\n\r\n" + OK + "\r\nok", CLOSE)).url)
    assert raw().send("GET / HTTP/1.0\r\n\r\n").read_to_close().startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("chunks", ["", "2\r\nok\r\n"], ids=["empty", "body"])
def test_trailers_are_relayed_but_for_those_that_belong_in_a_head(edge, client, upstream, chunks):
    trailers = "Checksum: 1\r\nSet-Cookie: a=b\r\nLocation: /\r\n\r\n"
    edge(PROXY, backend=upstream(script(CHUNKED + chunks + "0\r\n" + trailers)).url)
    for _ in range(2):
        response = client.get("/")
        assert [(name.lower(), value) for name, value in response.trailers] == [("checksum", "1")]
        assert response.text == chunks[3:5] and "checksum" not in response.headers


def test_event_stream_is_relayed_as_it_happens(edge, client, upstream):
    has_head = threading.Event()
    edge(PROXY, backend=upstream(script(CHUNKED, has_head, "9\r\ndata: 1\n\n\r\n", STALL)).url)
    stream = client.open("GET", "/")
    assert stream.head().status == 200
    has_head.set()
    assert stream.read(9) == b"data: 1\n\n"
    stream.cancel()


@pytest.fixture
def websocket_echo(free_port):
    def echo(connection):
        for message in connection:
            connection.send(message)

    port = free_port()
    with websockets.sync.server.serve(echo, "127.0.0.1", port, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize(
    "recipe", ["", 'proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";']
)
def test_websocket_is_relayed(edge, endpoint, websocket_echo, tls, recipe):
    edge(recipe + PROXY, backend=websocket_echo)
    url = endpoint.url("https" if tls else "http1", "/", "127.0.0.1").replace("http", "ws")
    options = {"ssl": endpoint.tls_context("http/1.1")} if tls else {}

    # The threaded client sometimes loses its own request over TLS 1.3, whatever the server.
    async def talk():
        connect = websockets.asyncio.client.connect
        async with connect(url, max_size=None, compression=None, **options) as peer:
            for message in ("hello", b"".join(generate(5_000_000))):
                await peer.send(message)
                assert digest(await peer.recv()) == digest(message)

    asyncio.run(talk())


def open_websocket(client):
    fields = {":protocol": "websocket", "sec-websocket-version": "13"}
    return client.open("CONNECT", "/chat", fields, has_body=True)


@multiplexed
def test_websocket_is_opened_by_extended_connect(edge, client, websocket_echo):
    edge("client_body_timeout 50ms; client_max_body_size 1;" + PROXY, backend=websocket_echo)
    stream = open_websocket(client)
    head = stream.head()
    assert head.status == 200 and "sec-websocket-accept" not in head.headers
    for word in (b"one", b"two"):
        stream.send(b"\x81\x83\0\0\0\0" + word)
        assert stream.read(5) == b"\x81\x03" + word
    stream.send(b"\x88\x80\0\0\0\0")
    assert stream.read(2) == b"\x88\x00"
    stream.finish()
    assert stream.response().complete


@multiplexed
def test_rules_see_an_extended_connect_as_an_upgrade(edge, client, websocket_echo):
    edge(
        """if ($request_method != GET) { return 405; }
        location / {
            limit_except GET { deny all; }
            error_page 418 = @socket;
            if ($http_upgrade = websocket) { return 418; }
        }
        location @socket { proxy_set_header Upgrade $http_upgrade; proxy_pass @backend@; }""",
        backend=websocket_echo,
    )
    stream = open_websocket(client)
    assert stream.head().status == 200
    stream.send(b"\x81\x82\0\0\0\0hi")
    assert stream.read(4) == b"\x81\x02hi"


@multiplexed
@pytest.mark.parametrize("answer, status", [(200, 502), (403, 403)])
def test_extended_connect_succeeds_only_if_the_upstream_switches(
    edge, client, upstream, answer, status
):
    backend = upstream(lambda request: request.respond(answer))
    edge(PROXY, backend=backend.url)
    assert open_websocket(client).head().status == status
    assert (backend.last.method, backend.last.headers["upgrade"]) == ("GET", "websocket")
    assert len(base64.b64decode(backend.last.headers["sec-websocket-key"], validate=True)) == 16


UPGRADE = "GET / HTTP/1.1\r\nHost: x\r\nConnection: upgrade\r\nUpgrade: raw\r\n\r\n"
SWITCH = "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: raw\r\n\r\n"


def open_tunnel(raw):
    connection = raw().send(UPGRADE)
    assert connection.response().status == 101
    return connection


@multiplexed
@pytest.mark.parametrize("site", ["return 200 ok;", "return 204;"])
def test_extended_connect_is_refused_where_there_is_no_tunnel(edge, client, site):
    edge(site)
    assert open_websocket(client).response().status == 405


def test_tunnel_stays_open_one_way_after_the_upstream_half_closes(edge, raw, upstream):
    received = hashlib.sha256()

    def listen(request):
        request.socket.shutdown(1)
        while data := request.socket.recv(1 << 16):
            received.update(data)

    backend = upstream(script(READ_BODY, SWITCH, generate(5_000_000), listen, CLOSE))
    edge(PROXY, backend=backend.url)
    connection = open_tunnel(raw)
    assert digest(connection.read_to_close()) == digest(generate(5_000_000))
    connection.send(generate(5_000_000)).half_close()
    wait_until(lambda: backend.last.closed)
    assert received.hexdigest() == digest(generate(5_000_000))


def test_reset_of_either_end_ends_a_tunnel(edge, raw, upstream):
    go = threading.Event()
    backend = upstream(script(READ_BODY, SWITCH, generate(1 << 30)))
    edge(PROXY, backend=backend.url)
    open_tunnel(raw).reset()
    wait_until(lambda: backend.last.closed)

    backend.handler = script(READ_BODY, SWITCH, go, RESET)
    connection = open_tunnel(raw)
    go.set()
    assert connection.read_to_close() == b"" and connection.was_reset


def test_silent_tunnel_is_closed_after_the_read_timeout(edge, raw, upstream):
    backend = upstream(script(READ_BODY, SWITCH, STALL))
    edge("proxy_read_timeout 200ms;" + PROXY, backend=backend.url)
    assert open_tunnel(raw).read_to_close() == b""
    wait_until(lambda: backend.last.closed)


@pytest.mark.parametrize("kind", ["download", "upload", "tunnel"])
def test_large_plain_transfers_are_spliced(edge, raw, upstream, folder, kind):
    size = 20_000_000
    handlers = {
        "download": generated(size),
        "tunnel": script(READ_BODY, SWITCH, generate(size), CLOSE),
    }
    server = edge(STREAMED + PROXY, backend=upstream(handlers.get(kind)).url)
    command = ["strace", "-f", "-e", "trace=splice", "-o", folder / "trace", "-p", str(server.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as tracer:
        try:
            assert b"attached" in tracer.stderr.readline()
            if kind == "tunnel":
                assert digest(open_tunnel(raw).read_to_close()) == digest(generate(size))
            elif kind == "download":
                assert digest(server.client("http1").get("/").body) == digest(generate(size))
            else:
                assert server.client("http1").put("/", body=bytes(size)).status == 200
        finally:
            tracer.terminate()
    results = [line.rpartition("= ")[2] for line in (folder / "trace").read_text().splitlines()]
    assert sum(int(result) for result in results if result.isdigit()) > size / 2


def test_surplus_behind_a_spliced_body_never_reaches_another_request(edge, raw, upstream):
    has_head = threading.Event()
    rest = "a" * 20000 + OK + "Content-Length: 6\r\n\r\nforged"
    lying = script(OK + "Content-Length: 20000\r\n\r\n", has_head, rest)
    backend = upstream(lambda request: (lying if request.target == "/1" else reply())(request))
    edge(PROXY, backend=backend.url)
    connection = raw().send("GET /1 HTTP/1.1\r\nHost: x\r\n\r\nGET /2 HTTP/1.1\r\nHost: x\r\n\r\n")
    connection.read_until(b"\r\n\r\n")
    has_head.set()
    connection.read_until(b"a" * 20000)
    assert connection.response().text == "ok"


def send_until_blocked(connection):
    connection.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        connection.send(generate(1 << 30))
    connection.socket.settimeout(TIMEOUT)


def test_reset_that_a_write_finds_is_not_a_tunnels_clean_end(edge, raw, upstream):
    go = threading.Event()
    edge(PROXY, backend=upstream(script(READ_BODY, SWITCH, go, RESET)).url)
    connection = open_tunnel(raw)
    send_until_blocked(connection)
    go.set()
    assert connection.read_to_close() == b"" and connection.was_reset


def test_reset_that_a_write_finds_is_not_a_responses_clean_end(edge, raw, upstream):
    go = threading.Event()
    edge(STREAMED + PROXY, backend=upstream(script(OK + "\r\npart", go, RESET)).url)
    connection = raw().send("PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 60000000\r\n\r\n")
    connection.read_until(b"part")
    send_until_blocked(connection)
    go.set()
    assert b"0\r\n\r\n" not in connection.read_to_close()


def test_tunnel_to_a_slow_reader_is_not_idle(edge, raw, upstream):
    backend = upstream(script(READ_BODY, SWITCH, generate(1 << 30)))
    edge("proxy_read_timeout 500ms;" + PROXY, backend=backend.url)
    connection = open_tunnel(raw)
    for _ in range(100):
        assert connection.socket.recv(16384)
        time.sleep(0.02)
    assert not backend.last.closed


@multiplexed
def test_websocket_on_a_stream_is_let_go_when_the_upstream_ends_it(edge, client, upstream):
    def half_close(request):
        request.socket.shutdown(1)

    switch = SWITCH.replace("raw", "websocket")
    backend = upstream(script(READ_BODY, switch, "bye", half_close, STALL))
    edge(PROXY, backend=backend.url)
    assert open_websocket(client).response().text == "bye"
    wait_until(lambda: backend.last.closed)
