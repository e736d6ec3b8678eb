"""RFC 9111 from the outside. The rules that need a clock are in the unit tests."""

import email.utils
import time

import pytest
from caching import BRIEFLY, FRESH, Origin, seen, until_status

from harness import CLOSE, Aborted, script

one_version = pytest.mark.versions("http1")
ETAG = {"ETag": '"a"'}
MODIFIED = "Sun, 06 Nov 1994 08:49:37 GMT"


def date(offset):
    return email.utils.formatdate(time.time() + offset, usegmt=True)


def twice(client, target="/", headers=None):
    return [seen(client.get(target, headers or {})) for _ in range(2)]


def test_a_fresh_response_is_reused_with_its_fields_and_an_age(cached, client):
    sent = date(-5)
    cached(Origin(FRESH | {"Date": sent, "Age": "30", "X-Odd": "1", "Content-Type": "a/b"}))
    miss, hit = client.get("/a?b"), client.get("/a?b")
    assert (seen(miss), seen(hit), seen(client.get("/a?c"))) == ("MISS 1", "HIT 1", "MISS 2")
    assert miss.headers["cache-status"] == "edge; fwd=uri-miss; fwd-status=200; stored"
    age = int(hit.headers["age"])
    assert 30 <= age < 60 and hit.headers["cache-status"] == f"edge; hit; ttl={1000 - age}"
    assert [hit.headers[name] for name in ("date", "x-odd", "content-type")] == [sent, "1", "a/b"]


@one_version
def test_what_may_be_stored(cached, client):
    origin = Origin(body="")
    cached(origin)
    control = "Cache-Control"
    cases = [
        (200, {}, False),
        (200, {"Last-Modified": MODIFIED}, False),
        (200, {control: "public"}, False),
        (200, {control: "s-maxage=100, max-age=0"}, True),
        (200, {control: "max-age=100, no-store"}, False),
        (200, {control: "max-age=100, PRIVATE"}, False),
        (200, {control: "max-age=100, no-cache"}, False),
        (200, {control: "max-age=100", "Age": "100"}, False),
        (200, {control: "max-age=100", "Set-Cookie": "a=1"}, False),
        (200, {control: "max-age=100", "Vary": "*"}, False),
        (200, {control: "max-age=100", "X-Accel-Expires": "0"}, False),
        (200, {control: "max-age=100", "X-Accel-Buffering": "no"}, False),
        (200, {control: "max-age=100", "Content-Type": "text/event-stream"}, False),
        (200, {control: "max-age=100", "CDN-Cache-Control": "no-store"}, False),
        (200, {control: "no-store", "CDN-Cache-Control": "max-age=100"}, True),
        (200, {control: "max-age=0", "X-Accel-Expires": "100"}, True),
        (200, {"Expires": date(100)}, True),
        (200, {"Expires": "0"}, False),
        (204, FRESH, True),
        (404, FRESH, True),
        (503, FRESH, True),
        (599, FRESH, True),
        (599, {control: "max-age=100, must-understand"}, False),
        (206, FRESH | {"Content-Range": "bytes 0-0/5"}, False),
    ]
    for number, (origin.status, origin.headers, is_stored) in enumerate(cases):
        client.get(f"/{number}")
        again = client.get(f"/{number}")
        assert (again.status, again.headers["x-cache"]) == (
            origin.status,
            "HIT" if is_stored else "MISS",
        ), origin.headers


@one_version
def test_fields_for_one_connection_or_one_client_are_not_stored(cached, client):
    private = {"Connection": "X-Hop", "X-Hop": "1", "Proxy-Authenticate": "x", "Set-Cookie": "a=1"}
    cached(Origin(FRESH | private), "proxy_ignore_headers Set-Cookie;")
    assert client.get("/").headers["set-cookie"] == "a=1"
    hit = client.get("/")
    assert seen(hit) == "HIT 1"
    assert not any(name in hit.headers for name in ("x-hop", "proxy-authenticate", "set-cookie"))


@one_version
def test_credentials_neither_fill_nor_get_a_response_that_is_not_public(cached, client):
    origin = Origin()
    cached(origin)
    user = {"Authorization": "Bearer 1"}
    assert twice(client, "/a", user) == ["MISS 1", "MISS 2"]
    assert twice(client, "/a") == ["MISS 3", "HIT 3"]
    assert (seen(client.get("/a", user)), seen(client.get("/a"))) == ("MISS 4", "HIT 3")
    for directives in ("public, max-age=100", "s-maxage=100", "must-revalidate, max-age=100"):
        origin.headers = {"Cache-Control": directives}
        first = client.get(f"/{len(directives)}", user).text
        assert seen(client.get(f"/{len(directives)}")) == f"HIT {first}"


@pytest.mark.parametrize("path", ["off", "@folder@/store"])
def test_every_field_that_vary_names_selects(cached, client, path):
    headers = [*FRESH.items(), ("Vary", "Accept-Language"), ("Vary", " x-a ,")]
    cached(Origin(headers), path=path)
    requests = [{}, {"X-A": ""}, {"X-A": "a"}, {"X-A": "A"}, {"Accept-Language": "en, de;q=0.5"}]
    assert [seen(client.get("/", each)) for each in requests] == [f"MISS {n}" for n in range(1, 6)]
    assert [seen(client.get("/", each)) for each in requests] == [f"HIT {n}" for n in range(1, 6)]
    respelled = [("Accept-Language", "EN"), ("Accept-Language", "de ; q=0.5"), ("X-B", "b")]
    assert seen(client.get("/", respelled)) == "HIT 5"
    assert "fwd=vary-miss" in client.get("/", {"X-A": "b"}).headers["cache-status"]


@one_version
def test_one_request_cannot_decide_anothers_response(cached, client):
    cached(Origin(FRESH | {"Vary": "X-A"}))
    assert seen(client.request("GET", "/", {}, "body")) == "BYPASS 1"
    assert seen(client.get("/", {"X-A": "1", "Connection": "X-A"})) == "MISS 2"
    assert seen(client.get("/", {"X-A": "1", "Cache-Control": "no-store"})) == "MISS 3"
    assert twice(client, "/", {"X-A": "1"}) == ["MISS 4", "HIT 4"]
    assert seen(client.get("/", {"X-A": "1", "Host": "localhost:1"})) == "MISS 5"


@pytest.mark.versions("h2", "h3")
def test_a_get_whose_stream_ends_late_is_cached_unless_a_body_comes(cached, client):
    backend = cached()
    for body, expected in [("", "MISS 1"), ("", "HIT 1"), ("a", "BYPASS 2"), ("abc", "BYPASS 3")]:
        stream = client.open("GET", "/", has_body=True)
        client.get("/metrics")
        stream.send([body] if body else [])
        stream.finish()
        assert seen(stream.response()) == expected
    assert [request.body for request in backend.requests] == [b"", b"a", b"abc"]


@one_version
@pytest.mark.parametrize(
    "directives, restarts",
    [
        ("expires 1m;", True),
        ("proxy_hide_header Cache-Control; add_header Cache-Control max-age=60;", True),
        ("add_header Cache-Control immutable;", False),
        ("proxy_hide_header Cache-Control; add_header Cache-Control public;", False),
        ("set $time off; expires $time;", False),
    ],
)
def test_a_hit_has_its_age_unless_the_location_starts_a_new_lifetime(
    cached, client, directives, restarts
):
    sent = date(-100)
    backend = cached(Origin(FRESH | {"Date": sent}), directives)
    hit = [client.get("/") for _ in "ab"][1]
    age = int(hit.headers["age"])
    assert age == 0 if restarts else age >= 100
    assert (hit.headers["date"] != sent) == restarts and len(backend.requests) == 1


@one_version
def test_vary_covers_the_fields_that_the_location_sets(cached, client):
    def greet(request):
        request.respond(200, request.headers["x-user"], FRESH | {"Vary": "X-User"})

    cached(greet, "proxy_set_header X-User $cookie_user;")
    answers = [seen(client.get("/", {"Cookie": f"user={name}"})) for name in ("ann", "bob") * 2]
    assert answers == ["MISS ann", "MISS bob", "HIT ann", "HIT bob"]


def test_conditions_are_answered_from_the_store(cached, client):
    backend = cached(Origin(FRESH | ETAG | {"Last-Modified": MODIFIED, "Content-Type": "a/b"}))
    first = client.get("/", {"If-None-Match": '"a"'})
    assert first.status == 304 and "if-none-match" not in backend.last.headers
    assert first.headers["etag"] == '"a"' and "content-type" not in first.headers
    for headers, status in [
        ({}, 200),
        ({"If-None-Match": '"b", W/"a"'}, 304),
        ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"b"', "If-Modified-Since": MODIFIED}, 200),
        ({"If-Modified-Since": MODIFIED}, 304),
        ({"If-Modified-Since": date(0)}, 304),
        ({"If-Modified-Since": "Sat, 05 Nov 1994 08:49:37 GMT"}, 200),
    ]:
        response = client.get("/", headers)
        assert (response.status, response.headers["x-cache"]) == (status, "HIT"), headers
    assert seen(client.get("/", {"If-Match": '"b"'})) == "BYPASS 2"
    assert backend.last.headers["if-match"] == '"b"'


@pytest.mark.parametrize("size", [100, 700_000])
def test_ranges_are_answered_from_a_whole_response(cached, client, size):
    body = bytes(n % 251 for n in range(size))
    backend = cached(Origin(FRESH | ETAG, body=body))
    first = client.get("/", {"Range": "bytes=10-19"})
    assert (first.status, first.body) == (206, body[10:20])
    assert first.headers["content-range"] == f"bytes 10-19/{size}"
    assert until_status(client, "/", "HIT").body == body
    assert "range" not in backend.last.headers
    assert client.get("/", {"Range": "bytes=-7", "If-Range": '"a"'}).body == body[-7:]
    assert client.get("/", {"Range": "bytes=-7", "If-Range": '"b"'}).body == body
    beyond = client.get("/", {"Range": f"bytes={size}-"})
    assert (beyond.status, beyond.headers["content-range"]) == (416, f"bytes */{size}")
    several = client.get("/", {"Range": "bytes=50-59,1-2"})
    boundary = several.headers["content-type"].split("=")[1].encode()
    parts = several.body.split(b"\r\n--" + boundary)[1:3]
    parts = [part.split(b"\r\n\r\n", 1)[1] for part in parts]
    assert (several.status, parts) == (206, [body[50:60], body[1:3]])


def test_a_head_fills_and_uses_the_entry_of_a_get(cached, client):
    backend = cached(Origin(body="whole"))
    head = client.head("/")
    assert (head.headers["content-length"], head.body, backend.last.method) == ("5", b"", "GET")
    assert until_status(client, "/", "HIT").text == "whole"
    assert seen(client.head("/")) == "HIT "


def test_a_304_updates_the_stored_fields(cached, client):
    fields = {"Cache-Control": "no-cache", "Last-Modified": MODIFIED, "X-A": "old", "X-B": "kept"}
    origin = Origin(fields | ETAG)
    backend = cached(origin, "proxy_cache_revalidate on;")
    assert seen(client.get("/")) == "MISS 1"
    origin.status, origin.headers = 304, FRESH | ETAG | {"X-A": "new", "Content-Length": "77"}
    confirmed = client.get("/", {"If-None-Match": '"other"'})
    assert (confirmed.status, seen(confirmed)) == (200, "REVALIDATED 1")
    assert backend.last.headers["if-none-match"] == '"a"'
    assert backend.last.headers["if-modified-since"] == MODIFIED
    hit = client.get("/")
    assert (seen(hit), hit.headers["x-a"], hit.headers["x-b"]) == ("HIT 1", "new", "kept")


@one_version
def test_a_cookie_in_a_304_goes_only_to_its_own_client(cached, client):
    origin = Origin({"Cache-Control": "no-cache"} | ETAG)
    cached(origin, "proxy_cache_revalidate on;")
    client.get("/")
    origin.status, origin.headers = 304, FRESH | {"Set-Cookie": "mine=1"}
    assert client.get("/").headers["set-cookie"] == "mine=1"
    origin.status, origin.headers = 200, FRESH
    later = client.get("/")
    assert seen(later) == "MISS 3" and "set-cookie" not in later.headers


@one_version
def test_a_304_about_another_version_is_not_used(cached, client):
    def handler(request):
        if "if-none-match" in request.headers:
            return request.respond(304, headers={"ETag": '"b"'})
        request.respond(200, str(len(backend.requests)), {"Cache-Control": "no-cache"} | ETAG)

    backend = cached(handler, "proxy_cache_revalidate on;")
    assert twice(client) == ["MISS 1", "MISS 3"]


@one_version
@pytest.mark.parametrize("etag, expected", [('"a"', "HIT 1"), ('"b"', "MISS 3")])
def test_the_answer_to_a_head_freshens_or_removes(cached, client, etag, expected):
    origin = Origin({"Cache-Control": "no-cache"} | ETAG)
    backend = cached(origin, "proxy_cache_revalidate on; proxy_cache_convert_head off;")
    client.get("/")
    origin.headers = FRESH | {"ETag": etag}
    assert client.head("/").headers["etag"] == etag and backend.last.method == "HEAD"
    assert seen(client.get("/")) == expected


@pytest.mark.parametrize("key", ["", "proxy_cache_key $request_method$host$uri$is_args$args;"])
def test_an_unsafe_request_that_succeeds_invalidates(cached, client, key):
    origin = Origin()
    cached(origin, key)

    def is_gone_after(method, status, headers=(), watched="/d/a"):
        origin.status, origin.headers = 200, FRESH
        until_status(client, watched, "HIT")
        origin.status, origin.headers = status, headers
        assert client.request(method, "/d/a", {}, "x").status == status
        origin.status, origin.headers = 200, FRESH
        return client.get(watched).headers["x-cache"] == "MISS"

    assert all(is_gone_after(method, 200) for method in ("POST", "PUT", "DELETE", "M-SEARCH"))
    assert not is_gone_after("POST", 403) and not is_gone_after("OPTIONS", 200)
    assert is_gone_after("POST", 303, {"Location": "/b?c"}, "/b?c")
    assert is_gone_after("PUT", 200, {"Content-Location": "e"}, "/d/e")
    assert not is_gone_after("POST", 303, {"Location": "http://elsewhere.test/b"}, "/b")


def test_a_cut_response_is_not_stored(cached, client):
    head = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=100\r\n"
    chunked = b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n"
    for framed in (b"Content-Length: 9\r\n\r\nhalf", chunked):
        backend = cached(script(head + framed, CLOSE))
        for count in (1, 2):
            with pytest.raises(Aborted):
                backend.server.client(client.version).get("/")
            assert len(backend.requests) == count
        backend.server.stop()


@one_version
@pytest.mark.parametrize(
    "directive", ["must-revalidate", "proxy-revalidate", "no-cache", "s-maxage=0"]
)
def test_no_setting_has_a_strict_response_sent_stale(cached, client, directive):
    origin = Origin({"Cache-Control": f"max-age=0, {directive}"} | ETAG)
    backend = cached(origin, "proxy_cache_revalidate on; proxy_cache_use_stale error http_500;")
    client.get("/")
    origin.status = 500
    assert client.get("/").status == 500
    backend.stop()
    assert client.get("/").status == 504


def test_stale_if_error_covers_errors_and_nothing_else(cached, client):
    origin = Origin({"Cache-Control": "max-age=0, stale-if-error=100"})
    backend = cached(origin)
    assert twice(client) + twice(client, "/b") == ["MISS 1", "EXPIRED 2", "MISS 3", "EXPIRED 4"]
    origin.status, origin.headers = 503, {}
    stale = client.get("/")
    assert (stale.status, seen(stale)) == (200, "STALE 2")
    assert stale.headers["cache-status"].startswith("edge; fwd=stale; fwd-status=503; ttl=")
    origin.status = 404
    assert client.get("/b").status == 404
    backend.stop()
    assert (seen(client.get("/")), client.get("/b").status) == ("STALE 2", 502)


def test_stale_while_revalidate_answers_at_once_and_asks_once(cached, client):
    origin = Origin({"Cache-Control": "s-maxage=0, stale-while-revalidate=100"})
    backend = cached(origin)
    client.get("/")
    origin.headers = FRESH
    origin.gate.clear()
    assert twice(client) == ["STALE 1", "UPDATING 1"]
    origin.gate.set()
    assert until_status(client, "/", "HIT").text == "2" and len(backend.requests) == 2


@one_version
def test_a_requests_directives_count_only_where_they_are_asked_for(cached, client):
    backend = cached(Origin(FRESH | {"Age": "100"}))
    assert twice(client, "/", {"Cache-Control": "no-cache"}) == ["MISS 1", "HIT 1"]
    backend.server.stop()
    directives = "proxy_cache_request_directives on;"
    backend = cached(Origin(FRESH | {"Age": "100"}), directives, path="off")
    client = backend.server.client("http1")

    def ask(directive):
        return client.get("/", {"Cache-Control": directive})

    assert ask("only-if-cached").status == 504 and not backend.requests
    asked = ["max-age=500", "only-if-cached", "no-cache", "max-age=50", "min-fresh=950"]
    asked += ["min-fresh=9"]
    expected = ["MISS 1", "HIT 1", "EXPIRED 2", "EXPIRED 3", "EXPIRED 4", "HIT 4"]
    assert [seen(ask(directive)) for directive in asked] == expected


@one_version
def test_a_newer_response_that_cannot_be_stored_still_removes_the_old(cached, client):
    origin = Origin({})
    backend = cached(origin, BRIEFLY + "proxy_cache_use_stale error;")
    until_status(client, "/", "EXPIRED")
    origin.headers = {"Cache-Control": "private"}
    until_status(client, "/", "MISS")
    backend.stop()
    assert client.get("/").status == 502
