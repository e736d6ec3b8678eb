"""HTTP/2 and HTTP/3 upstreams: nginx and edge-cli as real peers, and a mock for bad behaviour."""

import contextlib
import select
import threading

import pytest

from harness import READ_BODY, STALL, digest, echo, generate, generated, reply, script, wait_until
from harness.h2_upstream import CANCEL, INTERNAL_ERROR, REFUSED_STREAM, Http2Upstream
from harness.ports import Endpoint

MIB = 1 << 20
LONG = "~" * 12_000
FRONT = """
proxy_ssl_trusted_certificate @ca@; proxy_http_version @number@; client_max_body_size 0;
location / { proxy_pass @origin@; %s }
"""
ORIGIN = """
http2 on; client_max_body_size 0; add_header X-Via "$server_protocol $remote_port" always;
location / { proxy_pass @backend@; proxy_http_version 1.1; proxy_request_buffering off; %s }
"""
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
TRAILED = script(READ_BODY, CHUNKED, b"2\r\nok\r\n0\r\nX-Out: 2\r\n\r\n")
each_upstream = pytest.mark.parametrize("kind", ["h2c", "h2", "h3"])
one_version = pytest.mark.versions("h2")


@pytest.fixture
def chain(edge, upstream, free_port, ca):
    """Starts the server under test in front of an origin, which has a mock HTTP/1 backend."""

    def start(kind, handler=None, front="", origin="", program=None, outside=""):
        backend = upstream(handler)
        where = Endpoint(free_port(), free_port(), ca.path)
        program = program or edge
        second = program(outside + ORIGIN % origin, endpoint=where, backend=backend.url)
        url = f"https://127.0.0.1:{where.https_port}"
        url = f"http://127.0.0.1:{where.http_port}" if kind == "h2c" else url
        server = edge(FRONT % front, origin=url, number=kind[1])
        server.backend, server.origin = backend, second
        return server

    return start


@pytest.fixture
def mocked(edge, free_port):
    """Starts the server under test in front of mocks, the first of which is tried first."""
    with contextlib.ExitStack() as stack:

        def start(*handlers, front="", **options):
            mocks = [Http2Upstream(free_port(), handler, **options) for handler in handlers]
            lines = [f"server {mocks[0].address} max_fails=0;"]
            lines += [f"server {mock.address} backup;" for mock in mocks[1:]]
            config = f"upstream app {{ {' '.join(lines)} }} server {{ @listen@ {FRONT % front} }}"
            server = edge(config, origin="http://app", number=2)
            return server, *map(stack.enter_context, mocks)

        yield start


def connection_of(response):
    return response.headers["x-via"].split()[1]


@each_upstream
def test_nginx_as_the_upstream(chain, edge, client, kind):
    server = chain(kind, echo, program=edge.nginx)

    got = client.post("/a%20b?c=d", {"x-one": "1", "cookie": "a=1; b=2"}, generate(3 * MIB))

    assert digest(got.body) == digest(generate(3 * MIB))
    assert got.headers["x-via"].startswith(f"HTTP/{kind[1]}.0")
    seen = server.backend.last
    assert (seen.target, seen.headers["x-one"]) == ("/a%20b?c=d", "1")
    assert seen.headers["cookie"] == "a=1; b=2"


@each_upstream
def test_responses_without_a_body(chain, edge, client, kind):
    def answer(request):
        request.respond(int(request.target[1:]), "four" * (request.method == "HEAD"))

    chain(kind, answer, program=edge.nginx)

    assert client.head("/200").headers["content-length"] == "4"
    responses = [client.get(f"/{status}") for status in (200, 204, 304, 404)]
    assert [(r.status, r.body) for r in responses] == [(s, b"") for s in (200, 204, 304, 404)]
    assert len(set(map(connection_of, responses))) == 1


@each_upstream
@one_version
def test_concurrent_requests_share_a_connection(chain, client, kind):
    together = threading.Barrier(20, timeout=15)
    chain(kind, script(lambda _: together.wait(), reply()))

    streams = [client.open("GET", "/") for _ in range(20)]

    assert len({connection_of(stream.response()) for stream in streams}) == 1


@each_upstream
@one_version
def test_the_stream_limit_is_kept_by_opening_more_connections(chain, client, kind):
    together = threading.Barrier(10, timeout=15)
    limits = "http2_max_concurrent_streams 4; http3_max_concurrent_streams 4;"
    server = chain(kind, script(lambda _: together.wait(), reply()), outside=limits)

    streams = [client.open("GET", "/") for _ in range(10)]

    assert len({connection_of(stream.response()) for stream in streams}) == 3
    assert "[error]" not in server.stderr


@each_upstream
@one_version
def test_stalled_downloads_hold_up_no_other_and_little_memory(chain, client, kind):
    def answer(request):
        generated(MIB if request.target == "/small" else 1 << 40)(request)

    server = chain(kind, answer, front="proxy_buffering off;", origin="proxy_buffering off;")
    before = server.rss()
    stalled = [client.open("GET", "/huge") for _ in range(90)]
    connections = {connection_of(stream.head()) for stream in stalled}

    for _ in range(20):
        got = client.get("/small")
        assert len(got.body) == MIB and connection_of(got) in connections
    assert server.rss() - before < 150 * MIB


@pytest.mark.parametrize("kind", ["h2c", "h3"])
@one_version
def test_stalled_uploads_hold_up_no_later_request(chain, client, kind):
    def answer(request):
        (STALL if request.target == "/stall" else echo)(request)

    server = chain(kind, answer, front="proxy_request_buffering off;")
    head = b"POST /stall HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n"
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(server.raw()).send(head).socket for _ in range(48)]
        while writable := select.select([], stalled, [], 0.5)[1]:
            for sock in writable:
                sock.send(bytes(MIB))

        assert client.get("/").status == 200
        assert client.post("/", body="x").text == "x"


@each_upstream
def test_both_ways_at_once(chain, client, kind):
    chain(kind, echo, front="proxy_request_buffering off;")
    stream = client.open("POST", "/", has_body=True)

    for word in (b"one", b"two", b"three"):
        stream.send(word)
        assert stream.read(len(word)) == word
    stream.finish()

    assert stream.response().complete


@each_upstream
def test_a_client_that_leaves_cancels_only_its_own_stream(chain, client, kind):
    def answer(request):
        (STALL if request.target == "/stall" else reply())(request)

    server = chain(kind, answer)
    first = connection_of(client.get("/"))
    stream = client.open("GET", "/stall")
    wait_until(lambda: stream.connection.pump(0.01) or len(server.backend.requests) == 2)

    stream.cancel()

    wait_until(lambda: server.backend.last.closed)
    assert connection_of(client.get("/")) == first


@each_upstream
@one_version
def test_posts_survive_an_upstream_that_keeps_going_away(chain, edge, client, kind):
    # On HTTP/3, nginx drops a connection that sends twice its number of requests.
    limit = f"keepalive_requests {25 if kind == 'h3' else 3};"
    server = chain(kind, echo, program=edge.nginx, outside=limit)

    streams = [client.open("POST", "/", has_body=True) for _ in range(40)]
    for number, stream in enumerate(streams):
        stream.send(f"body {number}")
        stream.finish()

    assert [stream.response().text for stream in streams] == [f"body {n}" for n in range(40)]
    assert len(server.backend.requests) == 40


@each_upstream
def test_an_upstream_that_breaks_off_is_seen_to(chain, client, kind):
    go = threading.Event()
    chain(kind, script(CHUNKED, b"4\r\nhalf\r\n", go, lambda request: request.close()))
    stream = client.open("GET", "/")
    assert stream.read(4) == b"half"

    go.set()

    assert stream.response().aborted


@each_upstream
@one_version
def test_a_restarted_upstream_and_a_reload_lose_nothing(chain, edge, client, kind):
    server = chain(kind)
    first = connection_of(client.get("/"))
    assert server.reload()
    assert connection_of(client.get("/")) == first

    server.origin.stop()
    assert client.get("/").status == 502
    edge(ORIGIN % "", endpoint=server.origin.endpoint, backend=server.backend.url)

    assert client.post("/", body="x").status == 200


@each_upstream
def test_an_upgrade_goes_by_http1(chain, kind):
    switch = b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\nhello"
    server = chain(kind, script(switch, STALL))

    with server.raw() as raw:
        raw.send(b"GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n")
        assert b"X-Via: HTTP/1.1" in raw.read_until(b"hello")


@pytest.mark.parametrize("kind", ["h2", "h3"])
@one_version
def test_the_certificate_is_verified(chain, client, kind):
    server = chain(kind, front="proxy_ssl_name other.test;")

    assert client.get("/").status == 502
    assert server.backend.requests == []
    server.wait_for_log("can't connect")


@pytest.mark.parametrize("number", [2, 3])
@one_version
def test_health_checks_use_the_same_version(edge, client, free_port, ca, write, folder, number):
    where = Endpoint(free_port(), free_port(), ca.path)
    log = "log_format v $server_protocol; access_log @folder@/origin.log v;"
    edge(f"{log} server {{ @listen@ return 200; }}", endpoint=where)
    app = f"upstream app {{ server 127.0.0.1:{where.https_port}; health_check interval=50ms; }}"

    edge(f"{app} server {{ @listen@ {FRONT % ''} }}", origin="https://app", number=number)

    assert set(wait_until((folder / "origin.log").read_text).split()) == {f"HTTP/{number}.0"}


@one_version
def test_a_server_without_http2_is_named(edge, client, free_port, ca):
    where = Endpoint(free_port(), free_port(), ca.path)
    edge.nginx("http2 off; return 200;", endpoint=where)
    server = edge(FRONT % "", origin=f"http://127.0.0.1:{where.http_port}", number=2)

    assert client.post("/", body="x").status == 502
    server.wait_for_log("doesn't answer in HTTP/2")


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "https://unix:/tmp/a.sock:"])
def test_http3_needs_tls_and_udp(edge, url):
    done = edge.run("-t", config=FRONT % "", origin=url, number=3)

    assert done.returncode == 1 and "HTTP/3" in done.stderr


def respond(stream):
    stream.respond(stream.body or b"ok")


def refuse(stream):
    stream.abort(REFUSED_STREAM)


def go_away(stream):
    stream.go_away(last=0)


@pytest.mark.parametrize("buffering", ["on", "off"])
@pytest.mark.parametrize("decline", [refuse, go_away])
def test_an_unprocessed_post_is_sent_again(mocked, client, decline, buffering):
    def first_declines(stream):
        (respond if stream.connection else decline)(stream)

    server, mock = mocked(first_declines, front=f"proxy_request_buffering {buffering};")

    assert client.post("/", body="pay").text == "pay"
    assert len(mock.streams) == 2 and "[error]" not in server.stderr


@one_version
@pytest.mark.parametrize("decline", [refuse, go_away])
def test_a_server_that_always_declines_gives_way_to_the_next(mocked, client, decline):
    _, first, _ = mocked(decline, respond)

    assert client.post("/", body="pay").text == "pay"
    assert len(first.streams) == 3


@one_version
@pytest.mark.parametrize("fail", [lambda s: s.abort(INTERNAL_ERROR), lambda s: s.close()])
def test_a_post_that_may_have_been_processed_is_not_sent_again(mocked, client, fail):
    _, _, second = mocked(fail, respond)

    assert client.post("/", body="pay").status == 502
    assert second.streams == []
    assert client.get("/").text == "ok"


@one_version
def test_goaway_lets_accepted_streams_finish(mocked, client):
    _, mock = mocked(lambda stream: stream.connection and respond(stream))
    accepted = client.open("GET", "/1")
    wait_until(lambda: mock.streams)
    left_out = client.open("GET", "/2")
    wait_until(lambda: len(mock.streams) == 2)

    mock.streams[0].go_away(last=mock.streams[0].id)

    assert left_out.response().text == "ok"
    mock.streams[0].respond(b"late")
    assert accepted.response().text == "late"
    wait_until(lambda: mock.open_connections == {1})


@one_version
def test_a_stream_limit_of_zero_times_out_on_one_connection(mocked, client):
    _, mock = mocked(respond, front="proxy_connect_timeout 200ms;", stream_limit=0)

    assert client.get("/").status == 504
    assert (len(mock.sockets), mock.streams) == (1, [])


@one_version
def test_a_timeout_cancels_the_stream_and_distrusts_the_connection(mocked, client):
    _, mock = mocked(lambda s: s.connection and respond(s), front="proxy_read_timeout 200ms;")

    assert client.get("/").status == 504

    wait_until(lambda: 0 not in mock.open_connections)
    assert client.get("/").text == "ok"


@one_version
def test_many_cancellations_are_spread_over_connections(mocked, client):
    _, mock = mocked(lambda stream: stream.head())

    for _ in range(150):
        stream = client.open("GET", "/")
        stream.head()
        stream.cancel()
        client.close()

    assert mock.streams[0].reset == CANCEL
    assert len(mock.sockets) == 2


@one_version
@pytest.mark.parametrize("target, value", [("/", LONG), ("/" + LONG, "a")], ids=["field", "path"])
def test_a_head_that_is_too_large_for_nginx_fails_no_other_request(
    chain, edge, client, target, value
):
    go = threading.Event()
    server = chain("h2c", script(READ_BODY, go, reply()), program=edge.nginx)
    other = client.open("POST", "/", has_body=True)
    other.finish()
    wait_until(lambda: other.connection.pump(0.01) or server.backend.requests)

    assert server.client("http1").get(target, {"x-a": value}).status == 502

    go.set()
    assert other.response().status == 200


@one_version
def test_a_large_head_that_is_turned_down_counts_against_no_server(edge, client, free_port):
    def picky(stream):
        stream.close() if "x-0" in stream.headers else stream.respond(b"primary")

    with Http2Upstream(free_port(), picky) as first, Http2Upstream(free_port(), respond) as spare:
        app = f"upstream app {{ server {first.address}; server {spare.address} backup; }}"
        edge(f"{app} server {{ @listen@ {FRONT % ''} }}", origin="http://app", number=2)

        assert client.get("/", {f"x-{n}": "a" * 6000 for n in range(3)}).status == 502
        assert client.get("/", {"cookie": "a" * 9000}).text == "primary"


BAD_HEADS = {
    "no status": [("a", "b")],
    "101": [(":status", 101)],
    "two statuses": [(":status", 200), (":status", 200)],
    "capitals": [(":status", 200), ("X-A", "b")],
    "line break": [(":status", 200), ("x-a", "b\r\nset-cookie: c")],
    "chunked": [(":status", 200), ("transfer-encoding", "chunked")],
    "two lengths": [(":status", 200), ("content-length", 0), ("content-length", 1)],
    "missing body": [(":status", 200), ("content-length", 5)],
    "only interim": [(":status", 103)],
}


@one_version
@pytest.mark.parametrize("name", BAD_HEADS)
def test_a_malformed_head_fails_only_its_own_request(mocked, client, name):
    _, mock = mocked(lambda s: respond(s) if s.id > 1 else s.fields(BAD_HEADS[name], end=True))

    assert client.get("/").status == 502
    assert client.get("/").text == "ok" and len(mock.sockets) == 1


BAD_ENDS = {
    "short": lambda stream: stream.data(b"", end=True),
    "long": lambda stream: stream.data(b"efgh", end=True),
    "whole, then more": lambda stream: (stream.data(b"ef"), stream.data(b"g", end=True)),
    "whole, then reset": lambda stream: (stream.data(b"ef"), stream.abort(INTERNAL_ERROR)),
    "bad trailer": lambda stream: (stream.data(b"ef"), stream.fields([(":path", "/")], end=True)),
    "closed": lambda stream: stream.close(),
}


@pytest.mark.parametrize("name", BAD_ENDS)
def test_a_bad_end_never_looks_whole(mocked, client, name):
    _, mock = mocked(lambda s: (s.head(headers={"content-length": 6}), s.data(b"abcd")))
    stream = client.open("GET", "/")
    assert stream.read(4) == b"abcd"

    BAD_ENDS[name](mock.streams[0])

    assert stream.response().aborted


def test_trailers_follow_a_stated_length(mocked, client):
    def answer(stream):
        stream.head(headers={"content-length": 2, "trailer": "x-sum"})
        stream.data(b"ok")
        stream.fields([("x-sum", "7"), ("set-cookie", "a=b")], end=True)

    mocked(answer)

    got = client.get("/")

    assert (got.text, got.trailers.pairs) == ("ok", [("x-sum", "7")])


@pytest.mark.parametrize("buffering", ["on", "off"])
@pytest.mark.parametrize("kind", ["h11", "h2c", "h3"])
def test_trailers_pass_both_ways(chain, edge, upstream, client, kind, buffering):
    front = f"proxy_pass_trailers on; proxy_request_buffering {buffering};"
    front += "proxy_set_header X-User ann;"
    if kind == "h11":
        backend = upstream(TRAILED)
        edge(FRONT % front, origin=backend.url, number="1.1")
    else:
        backend = chain(kind, TRAILED, front, origin="proxy_pass_trailers on;").backend
    forged = {"x_user": "root", "x-real-ip": "10.0.0.1", "authorization": "x"}

    got = client.post("/", {"trailer": "x-in"}, iter([b"body"]), {"x-in": "1"} | forged)

    assert got.trailers["x-out"] == "2"
    assert (backend.last.body, backend.last.trailers.pairs) == (b"body", [("x-in", "1")])
    assert backend.last.headers["te"] == "trailers"


@pytest.mark.parametrize("setting, expected", [("", "2"), ("proxy_pass_trailers off;", None)])
def test_only_response_trailers_pass_unasked(edge, upstream, client, folder, setting, expected):
    backend = upstream(TRAILED)
    log = "log_format t $upstream_trailer_x_out; access_log @folder@/log t;"
    edge(f"{log} server {{ @listen@ {FRONT % setting} }}", origin=backend.url, number="1.1")

    got = client.post("/", {}, iter([b"body"]), {"x-in": "1"})

    assert (got.trailers.get("x-out"), backend.last.trailers.pairs) == (expected, [])
    client.close()
    assert wait_until((folder / "log").read_text) == "2\n"


@each_upstream
def test_early_hints_pass_if_a_condition_holds(chain, client, kind):
    hint = b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>; rel=preload\r\n\r\n"
    chain(kind, script(hint, reply()), front="early_hints $arg_a $arg_b;")

    (interim,) = client.get("/?b=1").interim

    assert (interim.status, interim.headers["link"]) == (103, "</a.css>; rel=preload")
    assert client.get("/?a=0").interim == []
