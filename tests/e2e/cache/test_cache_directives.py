"""nginx's directives, some of them beside nginx, and what stays as the gateway has it."""

import gzip
import re
import threading
import time

import pytest
from caching import BRIEFLY, FRESH, Origin, config, metric, seen, serve_ranges, until_status

from harness import CLOSE, STALL, Aborted, script, wait_until
from harness.metrics import scrape

one_version = pytest.mark.versions("http1")

SHARED_WITH_NGINX = """
    proxy_cache_path @folder@/@name@ levels=1:2 keys_zone=main:1m max_size=10m use_temp_path=off;
    server {
        listen 127.0.0.1:@http_port@;
        add_header X-Cache $upstream_cache_status always;
        add_header X-Hidden $upstream_http_x_secret always;
        proxy_cache main;
        proxy_cache_valid 200 302 1h;
        proxy_cache_valid 404 1m;
        proxy_hide_header X-Secret;
        location / { proxy_pass @backend@; }
        location /off { proxy_pass @backend@; proxy_cache off; }
        location /any { proxy_pass @backend@; proxy_cache_valid any 1m; }
        location /usual { proxy_pass @backend@; proxy_cache_valid 1m; }
        location /thrice { proxy_pass @backend@; proxy_cache_min_uses 3; }
        location /stream { proxy_pass @backend@; proxy_buffering off; }
        location /keyed { proxy_pass @backend@; proxy_cache_key $uri$cookie_a; }
        location /chosen { proxy_pass @backend@; proxy_cache $arg_cache; }
        location /post { proxy_pass @backend@; proxy_cache_methods POST; }
        location /deaf { proxy_pass @backend@; proxy_ignore_headers Cache-Control Expires Vary; }
        location /some {
            proxy_pass @backend@;
            proxy_cache_key $uri;
            proxy_cache_bypass $arg_fresh $cookie_session;
            proxy_no_cache $cookie_session;
            proxy_no_cache $upstream_http_x_skip;
        }
    }"""


def as_asked(request):
    request.read_body()
    headers = [line.split(": ") for line in request.headers.get_all("x-send")]
    request.respond(int(request.headers.get("x-status", 200)), "", [*headers, ("X-Secret", "s")])


def test_the_directives_do_what_they_do_in_nginx(edge, upstream):
    backend = upstream(as_asked)
    session = {"Cookie": "session=1"}
    steps = [
        *[("GET", "/a", {})] * 2,
        ("HEAD", "/b", {}),
        ("GET", "/b", {}),
        *[("GET", f"/{n}", {"X-Status": n}) for n in ("301", "302", "404", "500") for _ in "ab"],
        *[("GET", f"/usual/{n}", {"X-Status": n}) for n in ("301", "404") for _ in "ab"],
        *[("GET", "/any", {"X-Status": "500"})] * 2,
        *[("GET", "/off", {})] * 2,
        *[("GET", "/thrice", {})] * 5,
        *[("GET", "/stream", {})] * 2,
        *[("GET", f"/keyed?{n}", {"Cookie": f"a={n // 2}"}) for n in range(4)],
        *[("GET", f"/chosen?cache={name}", {}) for name in ("main", "main", "off", "off")],
        *[("POST", target, {}) for target in ("/post", "/post", "/c", "/c")],
        *[("GET", "/deaf", {"X-Send": "Cache-Control: no-store"})] * 2,
        *[("GET", "/deaf/2", {"X-Send": "Vary: *"})] * 2,
        *[("GET", "/d", {"X-Send": "Set-Cookie: a=1"})] * 2,
        *[("GET", "/e", {"X-Send": "X-Accel-Expires: 0"})] * 2,
        *[("GET", "/f", {"X-Send": "Expires: 0"})] * 2,
        ("GET", "/some", session),
        ("GET", "/some", {"X-Send": "X-Skip: 1"}),
        ("GET", "/some?fresh=1", {}),
        ("GET", "/some", {}),
        ("GET", "/some", session),
    ]

    def transcript(server):
        client = server.client("http1")
        for method, target, headers in steps:
            response = client.request(method, target, headers, "" if method == "POST" else None)
            shown = [response.headers.get(name) for name in ("x-cache", "x-hidden", "x-secret")]
            yield method, target, response.status, *shown

    ours = list(transcript(edge(SHARED_WITH_NGINX, backend=backend.url, name="ours")))
    theirs = list(transcript(edge.nginx(SHARED_WITH_NGINX, backend=backend.url, name="theirs")))
    assert ours == theirs
    assert {row[3] for row in ours} == {"MISS", "HIT", "BYPASS", None}


AGEING = """
    proxy_cache_path @folder@/@name@ keys_zone=main:1m;
    server {
        listen 127.0.0.1:@http_port@;
        add_header X-Cache $upstream_cache_status always;
        proxy_cache main;
        proxy_cache_valid 200 206 1s;
        location / { proxy_pass @backend@; }
        location /revalidated { proxy_pass @backend@; proxy_cache_revalidate on; }
        location /stale { proxy_pass @backend@; proxy_cache_use_stale http_503; }
        location /background {
            proxy_pass @backend@;
            proxy_cache_use_stale updating;
            proxy_cache_background_update on;
        }
        location /sliced {
            proxy_pass @backend@;
            slice 4;
            proxy_cache_key $uri$slice_range;
            proxy_cache_valid 206 1h;
            proxy_set_header Range $slice_range;
        }
    }"""


def test_stale_responses_and_slices_fare_as_in_nginx(edge, upstream):
    ranges = serve_ranges(lambda: b"0123456789", lambda: {"ETag": '"a"'})

    def handler(request):
        if "x-status" in request.headers:
            return as_asked(request)
        return request.respond(304) if "if-none-match" in request.headers else ranges(request)

    backend = upstream(handler)
    servers = [edge(AGEING, backend=backend.url, name="ours")]
    servers += [edge.nginx(AGEING, backend=backend.url, name="theirs")]
    failing = {"X-Status": "503"}
    steps = [("/", {}), ("/failing", failing), ("/revalidated", {}), ("/stale", failing)]
    steps += [("/background", {}), ("/sliced", {"Range": "bytes=1-8"}), ("/sliced", {})]

    def transcript(server, steps):
        for target, headers in steps:
            response = server.client("http1").get(target, headers)
            yield response.status, seen(response), response.headers.get("content-range")

    fills = [(target, {}) for target, _ in steps[:-1]]
    assert list(transcript(servers[0], fills)) == list(transcript(servers[1], fills))
    # nginx counts whole seconds, and its entries last until the one after their lifetime.
    time.sleep(2.05)
    ours, theirs = (list(transcript(server, steps)) for server in servers)
    assert ours == theirs
    assert {row[1].split()[0] for row in ours} == {"EXPIRED", "REVALIDATED", "STALE", "HIT"}


@one_version
def test_sites_and_upstreams_share_entries_only_by_a_written_key(edge, upstream, client):
    backend, other = upstream(Origin()), upstream(Origin(body="other"))
    site = """server { @listen@ server_name %s; add_header X-Cache $upstream_cache_status;
        proxy_cache main;
        location / { proxy_pass @backend@; }
        location /chosen { proxy_pass http://$http_x_server; }
        location /shared { proxy_pass @backend@; proxy_cache_key $uri$arg_a$arg_b; } }"""
    text = "proxy_cache_path off keys_zone=main:1m;" + site % "a.test" + site % "b.test"
    edge(text, backend=backend.url)

    def get(host, target, **headers):
        return seen(client.get(target, {"Host": host} | headers))

    hosts = ("a.test", "b.test", "a.test")
    assert [get(host, "/") for host in hosts] == ["MISS 1", "MISS 2", "HIT 1"]
    hosts = ("made-up.test", "a.test:1", "a.test", "b.test")
    assert [get(host, "/shared") for host in hosts] == ["MISS 3", "MISS 4", "MISS 5", "HIT 5"]
    parts = ("/shared?a=xy&b=z", "/shared?a=x&b=yz")
    assert [get("a.test", target) for target in parts] == ["MISS 6", "MISS 7"]
    chosen = [get("a.test", "/chosen", **{"X-Server": each.address}) for each in (backend, other)]
    assert chosen == ["MISS 8", "MISS other"]


@pytest.mark.parametrize("key", ["", 'proxy_cache_key "$request_uri|$request_body";'])
def test_each_body_of_a_cached_post_has_its_own_entry(cached, client, key):
    backend = cached(directives="proxy_cache_methods GET POST;" + key)
    bodies = ["a", "b", "a", "", "x" * 40000]
    expected = ["MISS 1", "MISS 2", "HIT 1", "MISS 3", "BYPASS 4"]
    assert [seen(client.post("/", body=body)) for body in bodies] == expected
    assert [request.body for request in backend.requests] == [b"a", b"b", b"", b"x" * 40000]
    assert seen(client.get("/")) == "MISS 5"


@one_version
def test_a_fill_has_the_request_body_variable(cached, client):
    backend = cached(directives='proxy_cache_methods POST; proxy_set_body "<$request_body>";')
    assert [seen(client.post("/", body="a")) for _ in "ab"] == ["MISS 1", "HIT 1"]
    assert backend.last.body == b"<a>"


@one_version
def test_a_sticky_cookie_goes_to_the_client_that_chose_the_server(edge, upstream, client):
    backend = upstream(Origin())
    group = f"upstream app {{ server {backend.address} route=a; sticky cookie srv; }}"
    edge(config(http=group), backend="http://app")
    miss, hit = client.get("/"), client.get("/")
    assert miss.headers["set-cookie"] == "srv=a"
    assert seen(hit) == "HIT 1" and "set-cookie" not in hit.headers


@one_version
def test_a_response_on_a_connection_that_has_logged_in_is_not_stored(cached, client):
    backend = cached()
    client.get("/login", {"Authorization": "NTLM TlRMTVNTUAAD"})
    assert seen(client.get("/")) == "MISS 2" and backend.connections == 1
    assert seen(backend.server.client("http1").get("/")) == "MISS 3"


@one_version
def test_use_stale_covers_the_causes_that_it_names(cached, client):
    origin = Origin({})
    directives = "proxy_cache_use_stale timeout http_503; proxy_read_timeout 500ms;"
    backend = cached(origin, BRIEFLY + directives)
    stale = "STALE " + until_status(client, "/", "EXPIRED").text
    origin.status = 503
    assert seen(until_status(client, "/", "STALE")) == stale
    origin.status = 500
    assert client.get("/").status == 500
    origin.gate.clear()
    assert seen(client.get("/")) == stale
    backend.stop()
    assert client.get("/").status == 502


@one_version
def test_a_key_with_the_clients_range_stores_one_copy(cached, client):
    directives = "proxy_cache_key $uri$http_range; proxy_set_header Range $http_range;"
    cached(serve_ranges(lambda: b"abcdef", lambda: FRESH), directives)
    answers = [seen(client.get("/", {"Range": f"bytes={each}"})) for each in ("0-1", "2-3")]
    assert answers == ["MISS ab", "HIT cd"]


@one_version
@pytest.mark.parametrize("cause", ["error", "invalid_header"])
def test_a_failed_connection_and_an_invalid_head_are_two_causes(cached, client, cause):
    faults = {"error": CLOSE, "invalid_header": script(b"not a head\r\n\r\n")}
    origin = Origin({})
    cached(
        lambda request: faults.get(request.headers.get("x-fault"), origin)(request),
        f"{BRIEFLY} proxy_cache_use_stale {cause};",
    )
    until_status(client, "/", "EXPIRED")
    until_status(client, "/", "STALE", {"X-Fault": cause})
    for other in faults.keys() - {cause}:
        assert client.get("/", {"X-Fault": other}).status == 502


@one_version
@pytest.mark.parametrize("status, second", [("502", "HIT"), ("504", "MISS"), ("any", "MISS")])
def test_our_own_502_is_stored_if_a_lifetime_names_it(edge, upstream, client, status, second):
    backend = upstream(CLOSE)
    text = config(f"proxy_cache_valid {status} 1m; error_page 502 /page;")
    text = text.replace("location = /metrics", "location /page { return 200 page; } location = /m")
    edge(text, backend=backend.url)
    answers = [client.get("/") for _ in "ab"]
    assert [(each.status, seen(each)) for each in answers] == [
        (502, "MISS page"),
        (502, f"{second} page"),
    ]
    assert len(backend.requests) == (1 if second == "HIT" else 2)


@one_version
def test_a_stored_502_ends_with_its_lifetime(cached, client):
    origin = Origin()
    cached(
        lambda request: (CLOSE if "x-fault" in request.headers else origin)(request),
        "proxy_cache_valid 502 1ms; proxy_cache_use_stale error updating;",
    )
    assert until_status(client, "/", "EXPIRED", {"X-Fault": "1"}).status == 502
    wait_until(lambda: client.get("/").status == 200, "the upstream's answer")


@one_version
@pytest.mark.parametrize("background", ["on", "off"])
def test_others_get_the_stale_response_while_it_is_updated(cached, client, background):
    origin = Origin({"X-Accel-Expires": "1000"})
    directives = f"proxy_cache_use_stale updating; proxy_cache_background_update {background};"
    backend = cached(origin, directives)
    client.get("/")
    client.request("PURGE", "/", {"Soft-Purge": "1"})
    origin.gate.clear()
    first = backend.server.client("http1").open("GET", "/")
    wait_until(lambda: len(backend.requests) == 2, "the update")
    assert seen(client.get("/")) == "UPDATING 1"
    origin.gate.set()
    assert seen(first.response()) == ("STALE 1" if background == "on" else "EXPIRED 2")
    assert until_status(client, "/", "HIT").text == "2"


@one_version
def test_heuristic_freshness_is_there_when_asked_for(cached, client):
    origin = Origin({"Last-Modified": "Sun, 06 Nov 1994 08:49:37 GMT"})
    cached(origin, "proxy_cache_heuristic 10%; proxy_cache_status_header off;")
    client.get("/")
    hit = client.get("/")
    assert seen(hit) == "HIT 1" and "cache-status" not in hit.headers


@one_version
def test_a_range_beyond_the_offset_goes_upstream_unless_it_is_stored(cached, client):
    backend = cached(
        serve_ranges(lambda: b"0123456789", lambda: FRESH), "proxy_cache_max_range_offset 5;"
    )
    assert seen(client.get("/", {"Range": "bytes=5-6"})) == "MISS 56"
    assert backend.last.headers["range"] == "bytes=5-6"
    assert seen(client.get("/", {"Range": "bytes=4-6"})) == "MISS 456"
    assert seen(client.get("/", {"Range": "bytes=5-6"})) == "HIT 56"


def test_force_ranges_cuts_ranges_with_no_cache(edge, upstream, client):
    backend = upstream(Origin({}, body="0123456789"))
    edge("location / { proxy_pass @backend@; proxy_force_ranges on; }", backend=backend.url)
    assert client.get("/").headers["accept-ranges"] == "bytes"
    part = client.get("/", {"Range": "bytes=3-4"})
    assert (part.status, part.text, part.headers["content-range"]) == (206, "34", "bytes 3-4/10")
    assert client.get("/", {"Range": "bytes=10-"}).status == 416


@pytest.mark.parametrize("size", [10, 2 << 20])
def test_a_response_that_is_not_stored_still_answers_conditions_and_ranges(cached, client, size):
    body = b"0123456789" * (size // 10)
    backend = cached(serve_ranges(lambda: body, lambda: {"ETag": '"a"'}))
    for _ in range(2):
        part = client.get("/", {"Range": "bytes=3-4"})
        assert (part.status, part.text) == (206, "34")
    assert backend.last.headers["range"] == "bytes=3-4"
    assert client.get("/b", {"If-None-Match": '"a"'}).status == 304


@pytest.mark.parametrize("control, later", [(b"private", "2"), (b"max-age=100", None)])
def test_a_response_streams_to_its_first_client_with_its_trailers(cached, client, control, later):
    more = threading.Event()
    head = b"HTTP/1.1 200 OK\r\nCache-Control: %s\r\nTransfer-Encoding: chunked\r\n\r\n" % control
    cached(script(head + b"1\r\na\r\n", more, b"1\r\nb\r\n0\r\nX-Sum: 2\r\n\r\n"))
    stream = client.open("GET", "/", {"TE": "trailers"})
    assert stream.read(1) == b"a"
    more.set()
    assert stream.response().trailers["x-sum"] == "2"
    assert client.get("/", {"TE": "trailers"}).trailers.get("x-sum") == later


def test_a_client_that_leaves_a_stream_closes_its_upstream_connection(cached, client):
    backend = cached(script(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\na", STALL))
    stream = client.open("GET", "/")
    assert stream.read(1) == b"a"
    stream.cancel()
    wait_until(lambda: backend.last.closed, "the upstream's connection to close")


def test_an_upgrade_goes_past_the_cache(cached, raw):
    cached(script(b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\nhello", STALL))
    connection = raw()
    connection.send(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n")
    assert connection.read_until(b"hello").startswith(b"HTTP/1.1 101")


# On HTTP/3 a request is logged only once the client has acknowledged its response.
@pytest.mark.versions("http1", "h2")
def test_redirects_error_pages_and_the_log_work_through_a_fill(edge, upstream, client, folder):
    backend = upstream(as_asked)
    text = config(
        "proxy_cache_valid any 1m; proxy_intercept_errors on; error_page 404 502 /page;",
        http="""log_format f "$uri $upstream_cache_status $upstream_status $upstream_addr";
                access_log @folder@/log f;""",
    ).replace("location = /metrics", "location /page { internal; return 200 page; } location = /m")
    edge(text, backend=backend.url)
    for _ in range(2):
        client.get("/plain")
        missing = client.get("/missing", {"X-Status": "404"})
        assert (missing.status, missing.text) == (404, "page")
        assert client.get("/file", {"X-Send": "X-Accel-Redirect: /page"}).text == "page"
    backend.stop()
    assert client.get("/dead").text == "page"
    wait_until(lambda: (folder / "log").read_text().count("\n") == 7, "the log")
    assert (folder / "log").read_text().replace(backend.address, "UP").splitlines() == [
        *("/plain MISS 200 UP", "/page MISS 404 UP", "/page MISS 200 UP"),
        *("/plain HIT - -", "/page HIT - -", "/page MISS 200 UP", "/page MISS 502 UP"),
    ]


@one_version
def test_a_hit_still_meets_the_guards_and_an_auth_request_can_be_cached(edge, upstream, client):
    backend = upstream(Origin())
    judge = upstream(lambda r: r.respond(204 if r.headers.get("authorization") == "ok" else 403))
    text = config("auth_request /auth;").replace(
        "location = /metrics",
        """location = /auth { proxy_pass @judge@; proxy_cache main; proxy_cache_valid 204 1m;
               proxy_cache_key $http_authorization; } location = /m""",
    )
    backend.handler.headers = {"Cache-Control": "public, max-age=100"}
    edge(text, backend=backend.url, judge=judge.url)
    assert [seen(client.get("/", {"Authorization": "ok"})) for _ in "ab"] == ["MISS 1", "HIT 1"]
    assert len(judge.requests) == 1
    assert client.get("/", {"Authorization": "no"}).status == client.get("/").status == 403


@one_version
def test_filters_see_a_hit_and_its_includes_can_be_hits(cached, client):
    pages = {"/page": 'a <!--#include virtual="/part" --> old', "/part": "b"}
    html = FRESH | {"Content-Type": "text/html"}
    backend = cached(
        lambda request: request.respond(200, pages[request.target], html),
        "ssi on; sub_filter old $http_x_word; gzip on;",
    )
    for word in "xyz":
        response = client.get("/page", {"Accept-Encoding": "gzip", "X-Word": word})
        assert gzip.decompress(response.body).decode() == f"a b {word}"
    assert len(backend.requests) == 2


def test_a_new_version_does_not_get_the_compressed_copy_of_the_old(cached, client):
    origin = Origin(FRESH | {"Content-Type": "text/html"}, body="first " * 1000)
    cached(origin, "gzip on;", path="off")
    for origin.body in ("first " * 1000, "other " * 1000):
        client.request("PURGE", "/")
        for _ in range(3):
            response = client.get("/", {"Accept-Encoding": "gzip"})
            assert gzip.decompress(response.body).decode() == origin.body
        assert seen(client.get("/")) == f"HIT {origin.body}"


def test_slices_are_fetched_and_stored_as_they_are_needed(cached, client):
    body = bytes(n % 251 for n in range(10_500))
    backend = cached(
        serve_ranges(lambda: body, lambda: FRESH | {"ETag": '"a"'}),
        """slice 1k; proxy_cache_key $uri$slice_range; proxy_set_header Range $slice_range;""",
    )
    part = client.get("/", {"Range": "bytes=2000-3100"})
    assert (part.status, part.body) == (206, body[2000:3101])
    assert part.headers["content-range"] == "bytes 2000-3100/10500"
    asked = [request.headers["range"] for request in backend.requests]
    assert asked == ["bytes=1024-2047", "bytes=2048-3071", "bytes=3072-4095"]
    for status in ("MISS", "HIT"):
        whole = client.get("/")
        assert (whole.status, whole.body, whole.headers["x-cache"]) == (200, body, status)
        assert "content-range" not in whole.headers and len(backend.requests) == 11
    assert client.get("/", {"Range": "bytes=-10"}).body == body[-10:]
    assert client.get("/", {"Range": "bytes=20000-"}).status == 416
    assert client.get("/", {"If-None-Match": '"a"'}).status == 304
    assert client.head("/").headers["content-length"] == "10500"
    client.request("PURGE", "/")
    assert client.get("/", {"Range": "bytes=5000-5001"}).headers["x-cache"] == "MISS"


def test_slices_of_two_versions_are_never_joined(cached, client):
    version = ["a"]
    backend = cached(
        serve_ranges(lambda: version[0] * 3000, lambda: FRESH | {"ETag": f'"{version[0]}"'}),
        "slice 1k;",
    )
    assert client.get("/", {"Range": "bytes=0-0"}).text == "a"
    version[0] = "b"
    with pytest.raises(Aborted) as cut:
        client.get("/")
    assert b"b" not in cut.value.response.body
    assert backend.server.client(client.version).get("/").text == "b" * 3000


@one_version
def test_slicing_copes_with_an_empty_body_and_with_an_origin_that_has_no_ranges(cached, client):
    backend = cached(serve_ranges(lambda: b"", lambda: FRESH), "slice 1k;")
    empty = client.get("/empty")
    assert (empty.status, empty.body) == (200, b"")
    backend.handler = Origin(body="x" * 3000)
    assert [client.get("/").text for _ in "ab"] == ["x" * 3000] * 2
    assert client.get("/", {"Range": "bytes=2000-2001"}).text == "xx"


@one_version
def test_metrics_count_each_cache(cached, client):
    cached(zone="max_size=1m memory=2m")
    for target in ("/a", "/a", "/a", "/b"):
        client.get(target)
    client.request("PURGE", "/b")
    scrape(client).check()
    assert [metric(client, "requests_total", status=name) for name in ("hit", "miss")] == [2, 2]
    assert metric(client, "entries", cache="main") == metric(client, "purges_total") == 1
    assert metric(client, "bytes", storage="disk") == 4096
    assert metric(client, "limit_bytes", storage="memory") == 2 << 20


@pytest.mark.parametrize(
    "arguments, expected",
    [
        ([], r'"main", with the key "a.test/p\?q".*\ncache +the response is stored only if'),
        (["-X", "PUT"], "not cached: its method is PUT"),
        (["-X", "PURGE"], 'the request purges "main"'),
        (["-H", "If-Match: x"], "not cached: it has If-Match"),
        (["-H", "Authorization: x"], "only a response that says public"),
        (["-H", "Cookie: s=1"], r"no stored response is used, because of \$cookie_s"),
    ],
)
def test_explain_says_whether_and_how_a_request_is_cached(edge, arguments, expected):
    text = config("proxy_cache_bypass $cookie_s;")
    url = "http://a.test:@http_port@/p?q"
    done = edge.run("explain", url, *arguments, config=text, backend="http://127.0.0.1:9")
    assert re.search(expected, done.stdout), done.stdout + done.stderr


@pytest.mark.parametrize(
    "text, message",
    [
        ("proxy_cache none;", 'there is no cache "none"'),
        ("proxy_cache_path a max_size=1m;", "needs keys_zone=NAME:SIZE"),
        ("proxy_cache_path a keys_zone=a:1m size=1;", "keys_zone=, max_size="),
        ("proxy_cache_path a keys_zone=a:1m; scgi_cache_path b keys_zone=a:1m;", "already"),
        ("proxy_cache_path a keys_zone=a:1m; proxy_cache_path a keys_zone=b:1m;", "this folder"),
        ("proxy_cache_valid 20 1m;", 'statuses or "any"'),
        ("proxy_cache_purge PURGE from 127.0.0.1;", "conditions, such as a variable"),
        ("proxy_cache_methods PUT;", "GET, HEAD or POST"),
    ],
)
def test_mistakes_are_refused(edge, text, message):
    done = edge.run("-t", config=text + " server { @listen@ }")
    assert done.returncode != 0 and done.stderr.count(message) == 1, done.stderr


def test_changed_rules_for_fields_apply_to_what_is_already_stored(cached, client, version):
    fields = {"X-Secret": "s", "Server": "origin", "Location": "http://inner.test/a"}
    backend = cached(Origin(FRESH | fields | {"Age": "5"}, 201), "proxy_hide_header X-Secret;")
    ours = client.get("/").headers["server"]

    def under(directives):
        assert backend.server.reload(config(directives))
        response = backend.server.client(version).get("/")
        assert seen(response) == "HIT 1"
        assert [len(response.headers.get_all(name)) for name in ("age", "date")] == [1, 1]
        return [response.headers.get(name) for name in fields]

    assert under("") == ["s", ours, "http://inner.test/a"]
    assert under("proxy_hide_header x-secret;") == [None, ours, "http://inner.test/a"]
    assert under("proxy_pass_header Server;") == ["s", "origin", "http://inner.test/a"]
    assert under("proxy_redirect //x/ //y/; proxy_redirect ~inner(.*) $1;")[2] == ".test/a"


@one_version
def test_locations_that_share_an_entry_each_apply_their_own_rules_as_in_nginx(edge, upstream):
    def redirect(request):
        request.respond(301, "", FRESH | {"X-Secret": "s", "Location": f"{backend.url}/app/next"})

    backend = upstream(redirect)
    text = """proxy_cache_path @folder@/@name@ keys_zone=main:1m;
        server {
            listen 127.0.0.1:@http_port@;
            add_header X-Cache $upstream_cache_status;
            proxy_cache main;
            proxy_cache_key one;
            location /a/ { proxy_pass @backend@/app/; }
            location /b/ { proxy_pass @backend@/app/; proxy_hide_header X-Secret; }
        }"""
    for name, start in (("ours", edge), ("theirs", edge.nginx)):
        client = start(text, backend=backend.url, name=name).client("http1")
        answers = [client.get(path).headers for path in ("/a/", "/b/", "/a/")]
        assert [each["x-cache"] for each in answers] == ["MISS", "HIT", "HIT"], name
        assert [each.get("x-secret") for each in answers] == ["s", None, "s"], name
        assert [each["location"][-7:] for each in answers] == ["/a/next", "/b/next", "/a/next"]
