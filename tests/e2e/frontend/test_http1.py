"""HTTP/1 towards clients: framing, limits, timeouts and closing."""

import contextlib
import re
import select
import signal
import socket
import subprocess
import threading

import pytest

from harness import READ_BODY, STALL, echo, generate, reply, script, wait_until

HEAD = "GET / HTTP/1.1\r\nHost: x\r\n"
POST = "POST / HTTP/1.1\r\nHost: x\r\n"
CHUNKED = POST + "Transfer-Encoding: chunked\r\n\r\n"
SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: x\r\n\r\n"
PROXY = "location / { proxy_pass @backend@; }"
STREAMED = "proxy_request_buffering off;"

both = pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])

MALFORMED = {
    "length with chunked": (POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", 400),
    "chunked with length": (POST + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n", 400),
    "repeated length": (POST + "Content-Length: 5\r\nContent-Length: 5\r\n", 400),
    "listed length": (POST + "Content-Length: 5, 5\r\n", 400),
    "positive length": (POST + "Content-Length: +5\r\n", 400),
    "negative length": (POST + "Content-Length: -5\r\n", 400),
    "empty length": (POST + "Content-Length:\r\n", 400),
    "overflowing length": (POST + "Content-Length: 99999999999999999999999\r\n", 400),
    "largest length": (POST + f"Content-Length: {2**64 - 1}\r\n", 400),
    "coding before chunked": (POST + "Transfer-Encoding: gzip, chunked\r\n", 501),
    "coding after chunked": (POST + "Transfer-Encoding: chunked, gzip\r\n", 400),
    "identity coding": (POST + "Transfer-Encoding: identity\r\n", 501),
    "chunked twice": (POST + "Transfer-Encoding: chunked\r\n" * 2, 400),
    "empty coding": (POST + "Transfer-Encoding:\r\n", 400),
    "chunked on 1.0": ("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n", 400),
    "folded line": (HEAD + "A: b\r\n c\r\n", 400),
    "space before colon": (HEAD + "A : b\r\n", 400),
    "empty name": (HEAD + ": b\r\n", 400),
    "NUL in a value": (HEAD + "A: b\0c\r\n", 400),
    "bare CR": (HEAD + "A: b\rC: d\r\n", 400),
    "bare LF": (HEAD + "A: b\nC: d\r\n", 400),
    "bare LF after the target": ("GET / HTTP/1.1\nHost: x\r\n", 400),
    "CRLF in a head of bare LFs": ("GET / HTTP/1.1\nHost: x\n", 400),
    "long Connection": (HEAD + f"Connection: {'a,' * 300}\r\n", 431),
    "no host": ("GET / HTTP/1.1\r\n", 400),
    "two hosts": (HEAD + "Host: y\r\n", 400),
    "empty host": ("GET / HTTP/1.1\r\nHost:\r\n", 400),
    "host with a slash": ("GET / HTTP/1.1\r\nHost: a/b\r\n", 400),
    "host with a space": ("GET / HTTP/1.1\r\nHost: a b\r\n", 400),
    "host with a bad port": ("GET / HTTP/1.1\r\nHost: a:b\r\n", 400),
    "host of dots": ("GET / HTTP/1.1\r\nHost: ..\r\n", 400),
    "bad host beside an absolute target": ("GET http://a/ HTTP/1.1\r\nHost: a b\r\n", 400),
    "user in the target": ("GET http://me@a/ HTTP/1.1\r\nHost: a\r\n", 400),
    "other scheme": ("GET ftp://a/ HTTP/1.1\r\nHost: a\r\n", 400),
    "no version": ("GET /\r\n", 505),
    "version 0.9": ("GET / HTTP/0.9\r\nHost: x\r\n", 505),
    "version 2.0": ("GET / HTTP/2.0\r\nHost: x\r\n", 505),
    "RTSP": ("GET / RTSP/1.0\r\nHost: x\r\n", 400),
    "ICE": ("SOURCE / ICE/1.0\r\nHost: x\r\n", 400),
    "fragment": ("GET /a#b HTTP/1.1\r\nHost: x\r\n", 400),
    "CONNECT": ("CONNECT a:443 HTTP/1.1\r\nHost: a:443\r\n", 405),
    "long target": (f"GET /{'a' * 40000} HTTP/1.1\r\nHost: x\r\n", 414),
    "long field": (HEAD + f"A: {'a' * 40000}\r\n", 431),
    "many fields": (HEAD + "A: b\r\n" * 1000, 431),
    "endless blank lines": ("\r\n" * 20000, 414),
    "large body": (POST + f"Content-Length: {(64 << 20) + 1}\r\n", 413),
}


@both
def test_malformed_heads_are_refused_and_nothing_goes_upstream(edge, raw, upstream, tls):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    statuses = {}
    for name, (head, _) in MALFORMED.items():
        connection = raw(tls=tls).send(head + "\r\n" + SMUGGLED)
        response = connection.response()
        statuses[name] = response.status
        assert response.headers["connection"] == "close", name
        assert connection.read_to_close() == b"", name
    assert statuses == {name: status for name, (_, status) in MALFORMED.items()}
    assert backend.connections == 0


@pytest.mark.parametrize(
    "body",
    [
        "zz\r\nab\r\n",
        "2\nab\r\n",
        "2\r\nabc\r\n",
        "2\r\nab\n",
        "-2\r\nab\r\n",
        "fffffffffffffffff\r\nab\r\n",
        "2;" + "x" * 40000 + "\r\nab\r\n",
        ("1;" + "x" * 1000 + "\r\na\r\n") * 100,
        "0\r\nA: " + "x" * 40000 + "\r\n\r\n",
    ],
    ids=range(9),
)
def test_bad_chunk_closes_both_sides_without_a_last_chunk(edge, raw, upstream, body):
    backend = upstream()
    edge(STREAMED + PROXY, backend=backend.url)
    connection = raw().send(CHUNKED + "2\r\nok\r\n")
    request = backend.last
    connection.send(body + "0\r\n\r\n" + SMUGGLED)
    assert connection.response().status == 400
    assert connection.read_to_close() == b""
    wait_until(lambda: request.closed)
    assert not request.complete and len(backend.requests) == 1


def test_trailers_are_never_merged_into_the_head(edge, raw, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    trailers = "Host: evil\r\nAuthorization: Basic e30=\r\n"
    connection = raw().send(CHUNKED + "2;ext=1\r\nab\r\n0\r\n" + trailers + "\r\n" + HEAD + "\r\n")
    assert [connection.response().status, connection.response().status] == [200, 200]
    first = backend.requests[0]
    assert first.body == b"ab" and b"evil" not in first.raw and b"e30=" not in first.raw


def test_absolute_target_wins_over_host(edge, raw, upstream):
    backend = upstream()
    edge(
        """server { @listen@ server_name a.test; return 200 a; }
        server { @listen@ server_name b.test;
                 location / { proxy_pass @backend@; proxy_set_header Host $http_host; } }""",
        backend=backend.url,
    )
    connection = raw().send("GET http://b.test?q HTTP/1.1\r\nHost: a.test\r\n\r\n")
    assert connection.response().text == "ok"
    assert (backend.last.target, backend.last.headers["host"]) == ("/?q", "b.test")


@both
def test_deep_pipeline_is_answered_in_order(edge, raw, upstream, write, tls):
    write("www/file", "file")
    edge(
        "root www; location /r { return 200 $uri; } location /p { proxy_pass @backend@; }",
        backend=upstream(lambda request: request.respond(200, request.target)).url,
    )
    targets = [target for n in range(300) for target in (f"/r{n}", f"/p{n}", "/file")]
    connection = raw(tls=tls)
    connection.send("".join(f"GET {target} HTTP/1.1\r\nHost: x\r\n\r\n" for target in targets))
    expected = [target.replace("/file", "file") for target in targets]
    assert [connection.response().text for _ in targets] == expected


def test_endless_pipeline_holds_nobody_else_up(edge, raw):
    edge("keepalive_requests 100000000; return 204;")
    busy, has_answer = raw(), threading.Event()

    def ask():
        with contextlib.suppress(OSError):
            busy.send((HEAD + "\r\n") * 1000 for _ in range(10000))

    def listen():
        while busy.read():
            has_answer.set()

    asker, listener = (threading.Thread(target=work, daemon=True) for work in (ask, listen))
    asker.start()
    listener.start()
    wait_until(has_answer.is_set)
    assert [raw().send(HEAD + "\r\n").response().status for _ in range(5)] == [204] * 5
    assert asker.is_alive()
    busy.socket.shutdown(socket.SHUT_RDWR)
    asker.join()
    listener.join()


def test_request_may_come_a_byte_at_a_time(edge, raw, upstream):
    edge(PROXY, backend=upstream(echo).url)
    connection = raw().send(list(CHUNKED + "3\r\nabc\r\n1;a=b\r\nd\r\n0\r\nA: b\r\n\r\n"))
    assert connection.response().text == "abcd"


def test_http_1_0_closes_unless_it_asks_not_to(edge, raw):
    edge("return 200 hello;")
    connection = raw().send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    assert connection.response().headers["connection"] == "keep-alive"
    assert connection.send("GET / HTTP/1.0\r\n\r\n").response().headers["connection"] == "close"
    assert connection.read_to_close() == b""


@both
def test_http_1_0_gets_a_body_of_unknown_length_until_the_close(edge, raw, upstream, tls):
    edge(PROXY, backend=upstream(reply(200, ["ab", "cd"])).url)
    connection = raw(tls=tls).send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
    head, _, body = connection.read_to_close().partition(b"\r\n\r\n")
    assert body == b"abcd" and b"chunked" not in head and not connection.was_reset


def test_http_1_0_sees_a_cut_body_as_a_reset(edge, raw, upstream):
    seen = threading.Event()
    start = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"
    edge(PROXY, backend=upstream(script(start, seen, lambda request: request.close())).url)
    connection = raw().send("GET / HTTP/1.0\r\n\r\n")
    connection.read_until(b"\r\n\r\nab")
    seen.set()
    assert connection.read_to_close() == b"" and connection.was_reset


@both
@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_unread_body_is_never_taken_for_a_request(edge, raw, tls, framing):
    edge("return 200 $uri;")
    if framing == "length":
        request = POST + f"Content-Length: {len(SMUGGLED)}\r\n\r\n" + SMUGGLED
    else:
        request = CHUNKED + f"{len(SMUGGLED):x}\r\n{SMUGGLED}\r\n0\r\n\r\n"
    connection = raw(tls=tls).send(request + "GET /next HTTP/1.1\r\nHost: x\r\n\r\n")
    assert [connection.response().text, connection.response().text] == ["/", "/next"]


def test_small_body_is_drained_after_the_answer(edge, raw):
    edge("return 200 $uri;")
    connection = raw().send(POST + f"Content-Length: {len(SMUGGLED)}\r\n\r\n")
    assert connection.response().text == "/"
    assert connection.send(SMUGGLED + HEAD + "\r\n").response().text == "/"


@pytest.mark.parametrize("framing", ["length", "chunked"])
def test_body_too_large_to_drain_ends_the_connection(edge, raw, framing):
    edge("return 200 $uri;")
    body = SMUGGLED * 30000
    if framing == "length":
        start, end = POST + f"Content-Length: {len(body)}\r\n\r\n", ""
    else:
        start, end = CHUNKED + f"{len(body):x}\r\n", "\r\n0\r\n\r\n"
    connection = raw().send(start)
    assert connection.response().text == "/"
    assert connection.send(body + end + HEAD + "\r\n").read_to_close() == b""


@both
def test_client_that_sends_a_refused_body_whole_still_gets_the_answer(edge, raw, tls):
    edge("client_max_body_size 1m; location / { return 200; }")
    connection = raw(tls=tls).send(POST + "Content-Length: 20000000\r\n\r\n")
    assert connection.send(generate(20_000_000)).response().status == 413
    assert connection.read_to_close() == b""


@both
def test_continue_comes_promptly_every_time(edge, raw, upstream, tls):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    connection = raw(tls=tls)
    for number in range(3):
        connection.send(POST + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert connection.read_until(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
        response = connection.send(f"a{number}").response()
        assert (response.status, response.interim) == (200, [])
    assert [bytes(request.body) for request in backend.requests] == [b"a0", b"a1", b"a2"]


def test_refusal_of_an_expected_body_is_final_and_closes(edge, raw):
    edge("return 403;")
    connection = raw().send(POST + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    response = connection.response()
    assert (response.status, response.interim) == (403, [])
    assert connection.read_to_close() == b""


@pytest.mark.parametrize("expect", ["", "Expect: 100-continue\r\n"])
def test_body_that_never_comes_times_out(edge, raw, upstream, expect):
    backend = upstream()
    edge("client_body_timeout 200ms;" + STREAMED + PROXY, backend=backend.url)
    connection = raw().send(POST + expect + "Content-Length: 2\r\n\r\n")
    assert connection.response().status == 408
    assert connection.read_to_close() == b""
    wait_until(lambda: backend.last.closed)


@both
def test_client_that_half_closes_gets_its_whole_response(edge, raw, upstream, tls):
    closed = threading.Event()
    body = b"".join(generate(1_000_000))
    edge(PROXY, backend=upstream(script(closed, reply(200, body))).url)
    connection = raw(tls=tls).send(HEAD + "\r\n")
    connection.half_close()
    closed.set()
    assert connection.response().body == body


def test_client_that_resets_frees_the_upstream(edge, raw, upstream):
    backend = upstream(STALL)
    edge(PROXY, backend=backend.url)
    connection = raw().send(HEAD + "\r\n")
    request = backend.last
    connection.reset()
    wait_until(lambda: request.closed)


UPGRADE = HEAD + "Connection: Upgrade\r\nUpgrade: {}\r\n\r\n"
SWITCH = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: {}\r\n\r\n"


def shout(request):
    request.read_body()
    request.send(SWITCH.format("chat"))
    request.send(request.unread.upper())
    while data := request.socket.recv(65536):
        request.send(data.upper())
    request.send("bye")
    request.close()


def test_bytes_are_tunnelled_after_a_matching_101(edge, raw, upstream):
    edge(PROXY, backend=upstream(shout).url)
    connection = raw().send(UPGRADE.format("chat") + "early")
    assert connection.response().headers["upgrade"] == "chat"
    assert connection.send("late").read_until(b"LATE") == b"EARLYLATE"
    connection.half_close()
    assert connection.read_to_close() == b"bye"


def test_bytes_after_a_declined_upgrade_are_routed_as_a_request(edge, raw, upstream):
    backend = upstream()
    edge(PROXY + "location /smuggled { return 403; }", backend=backend.url)
    connection = raw().send(UPGRADE.format("chat") + SMUGGLED)
    assert [connection.response().status, connection.response().status] == [200, 403]
    assert len(backend.requests) == 1


@pytest.mark.parametrize(
    "asked, given", [("chat", "other"), ("h2c", "h2c"), ("chat, h2c", "h2c"), ("", "chat")]
)
def test_switch_that_was_not_relayed_is_a_bad_gateway(edge, raw, upstream, asked, given):
    backend = upstream(script(READ_BODY, SWITCH.format(given), STALL))
    edge(PROXY, backend=backend.url)
    assert raw().send(UPGRADE.format(asked) if asked else HEAD + "\r\n").response().status == 502
    assert b"h2c" not in backend.last.raw


def test_connection_header_cannot_strip_what_the_proxy_sets(edge, raw, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    named = "Connection: Host, Content-Length, X-Forwarded-For, X-Real-IP, Secret\r\n"
    fields = "Secret: 1\r\nX-Forwarded-For: 192.0.2.1\r\nKeep-Alive: 5\r\nContent-Length: 2\r\n"
    assert raw().send(POST + named + fields + "\r\nab").response().status == 200
    sent = backend.last
    assert (sent.body, sent.headers["host"]) == (b"ab", backend.address)
    assert sent.headers["x-forwarded-for"] == sent.headers["x-real-ip"] == "127.0.0.1"
    assert not {"secret", "keep-alive", "connection"} & {name.lower() for name, _ in sent.headers}


def test_connection_header_cannot_strip_the_framing_of_chunks(edge, raw, upstream):
    backend = upstream()
    edge(PROXY, backend=backend.url)
    fields = "Connection: Transfer-Encoding\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunks = f"{len(SMUGGLED):x}\r\n{SMUGGLED}\r\n0\r\n\r\n"
    assert raw().send(POST + fields + chunks).response().status == 200
    assert [request.body.decode() for request in backend.requests] == [SMUGGLED]


@pytest.mark.parametrize("part", ["head", "handshake"])
def test_trickle_does_not_put_off_the_deadline(edge, raw, endpoint, part):
    edge("client_header_timeout 400ms; return 200;")
    if part == "head":
        connection, expected = raw().send(HEAD + "A: "), b"HTTP/1.1 408"
    else:
        connection, expected = raw(port=endpoint.https_port), b""
        connection.send(b"\x16\x03\x01\x20\x04\x01\x00\x20\x00")

    def is_answered():
        return select.select([connection.socket], [], [], 0)[0] or not connection.send("a")

    with contextlib.suppress(ConnectionError):
        wait_until(is_answered)
    assert connection.read()[:12] == expected


def test_head_that_stops_coming_gets_408(edge, raw):
    edge("client_header_timeout 200ms; return 200;")
    connection = raw().send(HEAD)
    assert connection.response().status == 408
    assert connection.read_to_close() == b""


@pytest.mark.parametrize("sent", [b"", b"\x16\x03\x01\x02\x00\x01"], ids=["silent", "partial"])
def test_handshake_that_stops_coming_is_closed(edge, raw, endpoint, sent):
    edge("client_header_timeout 200ms; return 200;")
    assert raw(port=endpoint.https_port).send(sent).read_to_close() == b""


@both
def test_idle_connection_is_closed(edge, raw, tls):
    edge("keepalive_timeout 200ms; return 200;")
    connection = raw(tls=tls).send(HEAD + "\r\n")
    assert "connection" not in connection.response().headers
    assert connection.read_to_close() == b"" and not connection.was_reset


@pytest.mark.parametrize("limit, served", [("keepalive_timeout 0", 1), ("keepalive_requests 3", 3)])
def test_connection_ends_after_its_last_allowed_request(edge, raw, limit, served):
    edge(limit + "; return 200;")
    answers = raw().send((HEAD + "\r\n") * 5).read_to_close()
    assert answers.count(b"HTTP/1.1 200") == served and answers.count(b"Connection: close") == 1


def test_unread_response_times_out_and_frees_the_upstream(edge, raw, upstream):
    backend = upstream(reply(200, generate(1 << 30)))
    edge("send_timeout 200ms; proxy_max_temp_file_size 8m;" + PROXY, backend=backend.url)
    raw().send(HEAD + "\r\n")
    wait_until(lambda: backend.last.closed)
    assert backend.last.sent < 64 << 20


def test_head_limits_can_be_changed(edge, raw):
    edge("large_client_header_buffers 4 16k; max_headers 300; return 200;")
    line = f"A: {'a' * 15000}\r\n"
    assert raw().send(HEAD + line * 3 + "B: b\r\n" * 250 + "\r\n").response().status == 200
    assert raw().send(HEAD + line * 5 + "\r\n").response().status == 431
    assert raw().send(HEAD + f"A: {'a' * 17000}\r\n\r\n").response().status == 431


def test_connections_past_the_limit_are_closed_until_there_is_room(edge, raw, upstream):
    backend = upstream(STALL)
    server = edge(
        """events { worker_connections 2; }
        server { @listen@ location / { return 200; } location /busy { proxy_pass @backend@; } }""",
        backend=backend.url,
    )
    held = [raw().send("GET /busy HTTP/1.1\r\nHost: x\r\n\r\n") for _ in range(2)]
    wait_until(lambda: len(backend.requests) == 2)
    assert raw().read_to_close() == b""
    server.wait_for_log("refusing connections: a worker is at its connection limit")
    held[0].reset()
    wait_until(lambda: backend.open_connections == 1)
    assert raw().send(HEAD + "\r\n").response().status == 200
    held[1].reset()


def test_keep_alive_reply_costs_one_read_and_one_write(edge, raw, folder):
    # A site with a certificate would have its files looked at twice a second.
    server = edge("server { listen 127.0.0.1:@http_port@; return 200 hello; }")
    connection = raw()
    assert connection.send(HEAD + "\r\n").response().text == "hello"
    trace = folder / "trace"
    tracer = subprocess.Popen(
        ["strace", "-f", "-o", trace, "-p", str(server.pid)], stderr=subprocess.PIPE
    )
    assert b"attached" in tracer.stderr.readline()
    for _ in range(100):
        assert connection.send(HEAD + "\r\n").response().text == "hello"
    wait_until(lambda: trace.read_text().count("hello") + trace.read_text().count("200 OK") >= 100)
    tracer.send_signal(signal.SIGINT)
    tracer.communicate()

    calls = re.findall(r"^\d+\s+(\w+)\(", trace.read_text(), re.MULTILINE)
    # A sanitizer's allocator maps memory, and some machines have no clock in user space.
    ignored = ("epoll_wait", "epoll_pwait", "restart_syscall", "clock_gettime", "mmap", "madvise")
    ignored += ("rt_sigsuspend",)  # The main thread's wait, which attaching makes it begin again.
    assert [call for call in calls if call not in ignored] == ["recvfrom", "sendto"] * 100
