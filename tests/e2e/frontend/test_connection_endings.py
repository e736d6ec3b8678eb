"""keepalive_time, keepalive_disable, lingering, resets and rewrite_log, beside nginx."""

import time

import pytest

from harness import wait_until

SAFARI = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Safari/605.1.15"
MSIE = "Mozilla/4.0 (compatible; MSIE 6.0; Windows NT 5.1)"


@pytest.fixture(params=["edge", "nginx"])
def start(request, edge):
    return edge if request.param == "edge" else edge.nginx


@pytest.mark.versions("http1", "h2")
def test_an_old_connection_is_replaced(edge, client):
    edge("keepalive_time 50ms; return 200 $connection;")
    first = client.get("/").text
    time.sleep(0.06)
    wait_until(lambda: client.get("/").text != first, "a new connection")


def test_some_browsers_get_no_keepalive(start):
    server = start("keepalive_disable msie6 safari; location / { return 200; }")
    cases = [("GET", SAFARI), ("POST", MSIE), ("GET", MSIE), ("POST", "curl")]
    answers = [server.client("http1").request(how, "/", {"user-agent": who}) for how, who in cases]
    closes = [answer.headers.get("connection") == "close" for answer in answers]
    assert closes == [True, True, False, False]


def is_refused(connection):
    try:
        connection.socket.send(b"x")
    except OSError:
        return True


@pytest.mark.parametrize("limit", ["lingering_close off", "lingering_time 1s"])
def test_lingering_ends_when_it_is_told_to(edge, limit):
    connection = edge(f"{limit}; client_max_body_size 1; location / {{}}").raw()
    connection.send(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999\r\n\r\n")
    assert connection.response().status == 413
    wait_until(lambda: is_refused(connection), "the connection to close")


@pytest.mark.parametrize("setting", ["on", "off"])
def test_hanging_up_may_be_a_reset(start, setting):
    connection = start(f"reset_timedout_connection {setting}; return 444;").raw()
    connection.send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    assert connection.read_to_close() == b""
    assert connection.was_reset == (setting == "on")


def test_rewrites_may_be_logged(edge):
    server = edge("rewrite_log on; rewrite ^/other /x; rewrite ^/a /b?c; return 200;")
    server.client("http1").get("/a")
    server.wait_for_log(r'(?s)does not match "/a".*matches "/a".*to "/b", with the query "c"')
