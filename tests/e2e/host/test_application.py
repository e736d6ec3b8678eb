"""Routes, cookies and server-sent events: tests/e2e/host/application.c."""

import re
import urllib.parse

import pytest

from harness import host

LOGGED_IN = {"cookie": "session=x"}
FORM = {"content-type": "application/x-www-form-urlencoded"}


@pytest.fixture(autouse=True)
def server(edge):
    return host.start(edge)


def test_routes_go_by_method_and_segments(client):
    def ask(method, target):
        response = client.request(method, target, LOGGED_IN)
        return response.text if response.status == 200 else response.status

    assert ask("GET", "/app/ports/eth%200?x=%2F") == "get|eth 0|-"
    assert ask("DELETE", "/app/ports/1") == "delete|-|1"
    assert ask("GET", "/app/ports/1/v1.0/rx") == "part|1|rx"
    assert ask("PATCH", "/app/ports/new") == "any|-|-"
    assert ask("GET", "/app/ports/1%2Fv1.0%2frx") == "get|1/v1.0/rx|-"
    assert ask("GET", "/app//ports/a%2F%2F%252F/v1.0/b") == "part|a//%2F|b"
    assert ask("GET", "/app/ports/a%2F..%2Fb") == "get|b|-"
    for target in ("/app/ports/", "/app/ports/1/", "/app/ports/1/v1x0/rx", "/app/ports%2F1"):
        assert ask("GET", target) == 404


def test_other_methods_get_405_behind_the_parents_hook(client):
    refused = client.post("/app/ports/1", LOGGED_IN)

    assert (refused.status, refused.headers["allow"]) == (405, "GET, DELETE, HEAD")
    assert client.head("/app/ports/1", LOGGED_IN).status == 200
    for method, target in [("GET", "/app/ports/1"), ("POST", "/app/ports/new")]:
        assert client.request(method, target).status == 401


def test_a_hook_reads_the_routes_parameters(client):
    assert client.get("/app/ports/private%2F1", LOGGED_IN).status == 403
    assert client.get("/app/ports/private%2F1/v1.0/rx", LOGGED_IN).status == 403
    assert client.post("/app/ports/private%2F1", LOGGED_IN).status == 405


def test_cookies_are_safe_by_default_and_keep_any_text(client, version):
    name = 'ä "b"; Domain=c\r\n100%'

    got = client.post("/log-in", FORM, urllib.parse.urlencode({"name": name}))

    session, named, deleted = got.headers.get_all("set-cookie")
    secure = "" if version == "http1" else "; Secure"
    assert re.fullmatch(rf"session=[\w-]{{22}}; Path=/; SameSite=Lax; HttpOnly{secure}", session)
    assert deleted == f"old=; Path=/; SameSite=Lax; Max-Age=0; HttpOnly{secure}"
    pair, attributes = named.split("; ", 1)
    assert attributes == "Path=/a; SameSite=Strict; Max-Age=60"
    assert client.get("/name", {"cookie": pair}).text == name
    assert session != client.post("/log-in", FORM, "name=a").headers.get_all("set-cookie")[0]


def test_a_cookie_that_browsers_would_drop_is_refused(client):
    got = client.post("/log-in", FORM, "name=" + "x" * 4096)

    assert got.status == 400 and "4 KiB" in got.text and "set-cookie" not in got.headers


def test_events_keep_their_text_and_outlast_the_handlers_timeout(server, client):
    stream = client.open("GET", "/event-stream?data=a%0D%0Ab%0D%0Aid:+9%0D")
    expected = b"event: port\nid: 7\nretry: 500\ndata: a\ndata: b\ndata: id: 9\ndata: \n\n"
    expected += b"data: an argument or the configuration is wrong\n\n" + b":\n\n" * 3

    assert stream.read(len(expected)) == expected

    headers = stream.head().headers
    assert (headers["content-type"], headers["cache-control"]) == ("text/event-stream", "no-store")
    stream.cancel()
    host.wait_for_log(server, client, f"end /event-stream {host.CLOSED}")
