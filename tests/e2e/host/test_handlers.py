"""Locations that a C host answers: tests/e2e/host/handlers.c."""

import gzip

import pytest

from harness import host
from harness.host import CLOSED, OK, STATE, TIMEOUT

PIECE = 10000


@pytest.fixture
def server(edge):
    return host.start(edge)


def pieces(count):
    return b"".join(bytes([number % 251]) * PIECE for number in range(count))


def test_request_is_answered_at_once_or_from_another_thread(server, client):
    for place, page in [("now", "7"), ("thread", "none")]:
        response = client.post(f"/{place}/a%20b?page=7", {"x-cup": "large"}, body="tea")
        assert response.text == f"POST|localhost|/{place}/a b|page=7|127.0.0.1|large|{page}|tea"
        assert (response.status, response.headers.get_all("x-one")) == (201, ["1", "2"])
        assert response.headers["content-type"] == "text/plain; charset=utf-8"
    host.wait_for_log(server, client, f"end /thread/a b {OK}")
    host.wait_for_log(server, client, r'"POST /now/a%20b\?page=7 HTTP/[\d.]+" 201 ')
    assert client.head("/now/").body == b""
    for name, value in [("1", "a"), ("rest", "bc"), ("request_method", "GET"), ("cookie_x", "")]:
        assert client.get(f"/variable/abc?{name}").text == value
    assert "Not Found" in client.get("/variable/abc?unheard_of").text


def test_426_may_name_protocols_for_http_1(server, client):
    response = client.get("/outdated")
    expected = None if client.version in ("h2", "h3") else "chat"
    assert (response.status, response.headers.get("upgrade")) == (426, expected)


def test_guards_limits_and_filters_apply(server, client):
    assert client.get("/denied").status == 403
    page = b"<p>tea</p>" * 100000
    response = client.post("/mirror", {"accept-encoding": "gzip"}, body=page)
    assert gzip.decompress(response.body) == page and response.headers["x-added"] == "yes"
    host.wait_for_log(server, client, "released the body")
    assert client.post("/mirror", body=iter([b"a", b"b"])).body == b"ab"
    assert client.post("/mirror", body=page + b"!").status == 413
    assert client.post("/mirror", body=iter([page, b"!"])).status == 413
    assert client.post("/sink", body=iter([page, page])).status == 204
    assert client.post("/sink", body=iter([page, page, b"!"])).status == 413
    assert "parked" not in server.stderr


def test_parked_request_is_answered_once_and_never_after_its_end(server, client, version):
    with server.client(version) as other:
        waiting = client.open("GET", "/parked")
        host.wait_for_log(server, client, "parked /parked")
        assert other.get("/unpark").text == f"{OK} {STATE} /parked"
        assert waiting.response().text == "at last"
        assert client.get("/late").status == 504
        host.wait_for_log(server, client, f"end /late {TIMEOUT}")
        assert other.get("/unpark").text == f"{CLOSED} {CLOSED} /late"
    assert server.stderr.count("end /late") == 1


@pytest.mark.versions("http1")
def test_missing_and_malformed_answers_are_errors(server, client):
    assert client.get("/forgotten").status == 500
    assert client.get("/inject", {"x-name": "X-Path"}).headers["x-path"] == "/inject"
    assert client.get("/inject%0d%0aX:1", {"x-name": "X-Path"}).status == 500
    for name in ("Content-Length", "Transfer-Encoding", "a b"):
        assert client.get("/inject", {"x-name": name}).status == 500
    host.wait_for_log(server, client, "let go without an answer: a header is malformed")


def test_streamed_response_arrives_whole_or_visibly_cut(server, client):
    assert client.get("/pieces", {"x-pieces": 200}).body == pieces(200)
    response = client.get("/pieces", {"x-pieces": 50, "x-total": 50 * PIECE})
    assert (response.headers["content-length"], response.body) == (str(50 * PIECE), pieces(50))
    assert client.head("/pieces", {"x-pieces": 50}).status == 200
    assert client.get("/pieces", {"x-pieces": 50, "x-abort": 1}, allow_abort=True).aborted
    assert client.get("/stalled", {"x-pieces": 1, "x-stall": 1}, allow_abort=True).aborted
    host.wait_for_log(server, client, f"end /stalled {TIMEOUT}")


def test_endless_response_is_held_back_until_its_client_leaves(server, client):
    stream = client.open("GET", "/pieces", {"x-pieces": 10**9})
    assert stream.read(3 * PIECE) == pieces(3)
    before = server.rss()
    with server.client("http1") as other:
        for _ in range(200):
            other.get("/now/")
    assert server.rss() - before < 30 << 20
    stream.cancel()
    host.wait_for_log(server, client, f"end /pieces {CLOSED}")


def test_body_is_streamed_both_ways_with_pauses(server, client):
    stream = client.open("POST", "/echo", has_body=True)
    assert stream.head().status == 200
    for part in (b"a", pieces(6), b"z"):
        stream.send(part)
        assert stream.read(len(part)) == part
    stream.finish()
    assert stream.response().complete
    host.wait_for_log(server, client, f"end /echo {OK}")


@pytest.mark.versions("http1", "h2")
def test_stream_is_cut_short_once_a_variable_could_not_be_read(server, client):
    stream = client.open("POST", "/greedy", has_body=True)
    assert stream.head().status == 200
    stream.finish()
    server.wait_for_log(f"end /greedy {CLOSED}")


@pytest.mark.versions("http1", "h2")
def test_error_page_leaves_the_first_handle_as_it_was(server, client):
    response = client.post("/absent", body="lost")
    assert response.status == 404 and response.text.startswith("GET|localhost|/thread/page|")
    server.wait_for_log(f"end /absent {OK}")
    assert server.stderr.count(f"end /thread/page {OK}") == 1
