"""Requests that share a fill, and purges."""

import contextlib
import signal
import socket
import threading

import pytest
from caching import FRESH, Origin, config, metric, seen, stored_files, until_status, wait_for_files

from harness import CLOSE, STALL, digest, generate, script, wait_until
from harness.metrics import scrape
from harness.ports import is_listening

one_version = pytest.mark.versions("http1")
either_storage = pytest.mark.parametrize("path", ["off", "@folder@/store"])
LOCK = "proxy_cache_lock on; proxy_cache_lock_timeout 1m; proxy_cache_lock_age 1m;"
WORKERS = "worker_processes 4; events { worker_connections 4096; }"
HEAD = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=100\r\n"
FIRST_CHUNK = HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n"


def wait_for_active(client, count):
    """The scrape is one more."""

    def active():
        return scrape(client)("edge_requests_active", state="serving")

    wait_until(lambda: active() == count + 1, f"{count} requests under way")


def open_all(server, count, headers=lambda number: {}):
    return [server.client("http1").open("GET", "/", headers(number)) for number in range(count)]


@one_version
@either_storage
def test_a_thousand_misses_make_one_upstream_request(cached, client, endpoint, path):
    origin = Origin(body="the one response")
    origin.gate.clear()
    backend = cached(origin, LOCK, path=path, http=WORKERS)
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", endpoint.http_port)
        sockets = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(1000)]
        for each in sockets:
            each.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
        wait_for_active(client, 1000)
        origin.gate.set()
        responses = [b"".join(iter(lambda: each.recv(4096), b"")) for each in sockets]
    assert all(response.endswith(b"\r\n\r\nthe one response") for response in responses)
    assert len(backend.requests) == 1
    assert [metric(client, "requests_total", status=name) for name in ("miss", "hit")] == [1, 999]


@either_storage
def test_waiters_are_fed_as_the_fill_arrives_though_its_client_has_left(cached, client, path):
    start, more = threading.Event(), threading.Event()
    handler = script(start, FIRST_CHUNK, more, b"1\r\nb\r\n0\r\n\r\n")
    backend = cached(handler, LOCK, path=path, http=WORKERS)
    scraper = backend.server.client("http1")
    host = {"Host": "a.test"}
    first = client.open("GET", "/", host)
    wait_until(lambda: backend.requests, "the fill")
    waiters = [backend.server.client(client.version).open("GET", "/", host) for _ in range(3)]
    for each in waiters:
        each.connection.pump(0.01, each)
    first.cancel()
    start.set()
    waiters.append(backend.server.client(client.version).open("GET", "/", host))
    assert [each.read(1) for each in waiters] == [b"a"] * 4
    more.set()
    assert [seen(each.response()) for each in waiters] == ["HIT b"] * 4
    assert "collapsed" in waiters[0].head().headers["cache-status"]
    wait_until(lambda: metric(scraper, "entries") == 1, "the entry")
    assert len(backend.requests) == 1


@one_version
@either_storage
def test_a_slow_first_client_holds_up_neither_the_fill_nor_the_others(cached, client, path):
    size = 24 << 20
    backend = cached(lambda r: r.respond(200, generate(size), FRESH), LOCK, path=path)
    slow = backend.server.client("http1").open("GET", "/")
    slow.head()
    assert digest(client.open("GET", "/")) == digest(slow) == digest(generate(size))
    assert len(backend.requests) == 1


@pytest.mark.parametrize("path, zone", [("off", "memory=1m"), ("@folder@/store", "max_size=1m")])
def test_a_slow_reader_holds_up_nobody_once_a_body_outgrows_the_cache(cached, client, path, zone):
    size, start = 16 << 20, threading.Event()

    def body():
        yield b""
        start.wait()
        yield from generate(size)

    options = {"path": path, "zone": zone, "http": WORKERS}
    backend = cached(lambda request: request.respond(200, body(), FRESH), LOCK, **options)
    slow, fast = [backend.server.client(client.version).open("GET", "/") for _ in "ab"]
    slow.head(), fast.head()
    start.set()
    assert digest(fast) == digest(slow) == digest(generate(size))
    assert len(backend.requests) == 1


@one_version
def test_slow_clients_keep_only_so_many_evicted_bodies_in_memory(cached, client):
    size = 15 << 20
    backend = cached(Origin(body=bytes(size)), path="off", zone="memory=32m")
    readers, stored = [], 0
    for number in range(6):
        readers.append(backend.server.client("http1"))
        stored += "stored" in readers[-1].open("GET", f"/{number}").head().headers["cache-status"]
        client.get(f"/{number}")
        client.request("PURGE", f"/{number}")
    assert stored == 4
    for reader in readers:
        reader.close()
    until_status(client, "/later", "HIT")


@pytest.mark.versions("https", "h2")
def test_no_cache_holds_for_the_certificate_of_a_client_that_has_left(edge, upstream, ca, version):
    origin = Origin()
    origin.gate.clear()
    backend = upstream(origin)
    verifies = "ssl_client_certificate @ca@; ssl_verify_client optional;"
    text = config(LOCK + "proxy_no_cache $ssl_client_s_dn;", http=verifies)
    server = edge(text, backend=backend.url)
    with server.client(version, certificate=ca.issue("ann")) as ann:
        stream = ann.open("GET", "/")
        stream.connection.pump(0.01, stream)
        wait_until(lambda: backend.requests, "the fill")
    stranger = server.client(version)
    wait_for_active(stranger, 0)
    origin.gate.set()
    assert seen(stranger.get("/")) == "MISS 2"


@one_version
@pytest.mark.parametrize("path, zone", [("off", "memory=1m"), ("@folder@/store", "max_size=1m")])
def test_a_body_that_outgrows_the_cache_reaches_its_readers(cached, client, folder, path, zone):
    size, start = 5 << 20, threading.Event()

    def body():
        yield b""
        start.wait()
        yield from generate(size)

    options = {"path": path, "zone": zone, "http": WORKERS}
    backend = cached(lambda request: request.respond(200, body(), FRESH), LOCK, **options)
    streams, digests = open_all(backend.server, 3), []
    for stream in streams:
        stream.head()
    start.set()
    threads = [threading.Thread(target=lambda s=s: digests.append(digest(s))) for s in streams]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert digests == [digest(generate(size))] * 3 and len(backend.requests) == 1
    assert metric(client, "entries") == 0
    wait_until(lambda: not list(folder.glob("store/*/*/*.edge")), "the unfinished file to go")


@one_version
def test_a_response_that_cannot_be_stored_releases_the_waiters_at_its_head(cached, client):
    start, end = threading.Event(), threading.Event()
    head = b"HTTP/1.1 200 OK\r\nCache-Control: private\r\nContent-Length: 1\r\n\r\n"
    backend = cached(script(start, head, end, b"a"), LOCK)
    streams = open_all(backend.server, 5)
    wait_for_active(client, 5)
    wait_until(lambda: backend.requests, "the fill")
    assert len(backend.requests) == 1
    start.set()
    wait_until(lambda: len(backend.requests) == 5, "a request for each waiter")
    end.set()
    assert [seen(stream.response()) for stream in streams] == ["MISS a"] * 5


@one_version
def test_waiters_for_other_variants_share_a_fill_of_their_own(cached, client):
    start = threading.Event()
    vary = FRESH | {"Vary": "X-A"}
    backend = cached(script(start, lambda r: r.respond(200, r.headers["x-a"], vary)), LOCK)
    streams = open_all(backend.server, 9, lambda number: {"X-A": number % 3})
    wait_for_active(client, 9)
    start.set()
    assert [stream.response().text for stream in streams] == ["0", "1", "2"] * 3
    assert len(backend.requests) == 3


@one_version
def test_a_fill_that_is_cut_is_cut_for_every_reader(cached, client):
    cut = threading.Event()
    backend = cached(script(FIRST_CHUNK, cut, CLOSE), LOCK)
    streams = open_all(backend.server, 3)
    assert [stream.read(1) for stream in streams] == [b"a"] * 3
    cut.set()
    assert all(stream.response().aborted for stream in streams)
    assert metric(client, "entries") == 0


@one_version
@pytest.mark.parametrize("limit, later", [("timeout", "MISS 3"), ("age", "HIT 2")])
def test_a_stuck_fill_is_waited_for_only_so_long(cached, client, limit, later):
    origin = Origin()

    def handler(request):
        return request.stall() if request is backend.requests[0] else origin(request)

    next(origin._numbers)
    backend = cached(handler, f"proxy_cache_lock on; proxy_cache_lock_{limit} 100ms;")
    stuck = backend.server.client("http1").open("GET", "/")
    wait_until(lambda: backend.requests, "the first fill")
    assert [seen(client.get("/")) for _ in "ab"] == ["MISS 2", later]
    stuck.cancel()


@one_version
def test_a_fill_whose_body_has_stalled_is_not_joined(cached, client):
    backend = cached(script(FIRST_CHUNK, STALL), "proxy_cache_lock on; proxy_cache_lock_age 1ms;")
    stuck = backend.server.client("http1").open("GET", "/")
    assert stuck.read(1) == b"a"
    backend.handler = Origin()
    wait_until(lambda: client.head("/").headers["x-cache"] == "MISS", "the fill to be passed over")
    assert seen(client.get("/")) == "HIT 1"
    stuck.cancel()


@one_version
def test_a_range_far_ahead_of_an_old_fill_goes_upstream(cached, client):
    head = HEAD + b"Content-Length: 9000000\r\n\r\nab"
    backend = cached(script(head, STALL), LOCK.replace("timeout 1m", "timeout 0"))
    first = backend.server.client("http1").open("GET", "/")
    assert first.read(1) == b"a"
    backend.handler = Origin({"Content-Range": "bytes 8000000-8000000/9000000"}, 206, "z")
    assert seen(client.get("/", {"Range": "bytes=1-1"})) == "HIT b"
    assert seen(client.get("/", {"Range": "bytes=8000000-8000000"})) == "MISS z"
    first.cancel()


@one_version
def test_a_graceful_stop_lets_readers_on_other_workers_finish(cached, client):
    more = threading.Event()
    backend = cached(script(HEAD + b"Content-Length: 2\r\n\r\na", more, b"b"), LOCK, http=WORKERS)
    first = client.open("GET", "/")
    assert first.read(1) == b"a"
    streams = open_all(backend.server, 2)
    assert [stream.read(1) for stream in streams] == [b"a"] * 2
    first.cancel()
    backend.server.signal(signal.SIGQUIT)
    port = backend.server.endpoint.http_port
    wait_until(lambda: not is_listening("tcp", port), "the stop to begin")
    more.set()
    assert [stream.response().text for stream in streams] == ["b"] * 2
    assert backend.server.process.wait(10) == 0


TARGETS = ["/a", "/a?x", "/ab", "/dir/1", "/dir/2", "/z"]


def tag_by_target(request):
    tags = {"/a": ("Surrogate-Key", "red  blue"), "/z": ("Cache-Tag", "green,blue")}
    request.respond(200, "", [*FRESH.items(), tags.get(request.target, ("Cache-Tag", "re"))])


def purged(client, status="MISS"):
    return [target for target in TARGETS if client.get(target).headers["x-cache"] == status]


@either_storage
@pytest.mark.parametrize("key", ["", "proxy_cache_key $uri$is_args$args;"])
def test_a_purge_takes_a_url_a_prefix_or_tags(cached, client, path, key):
    cached(tag_by_target, key, path=path)
    assert purged(client) == TARGETS
    for target, headers, expected in [
        ("/a", {}, ["/a"]),
        ("/dir/*", {}, ["/dir/1", "/dir/2"]),
        ("/", {"Surrogate-Key": "red"}, ["/a"]),
        ("/", {"Cache-Tag": "none, blue"}, ["/a", "/z"]),
        ("/*", {}, TARGETS),
    ]:
        assert client.request("PURGE", target, headers).status == 204
        assert purged(client) == expected
        client.request("PURGE", target, headers | {"Soft-Purge": "1"})
        assert purged(client, "EXPIRED") == expected


@one_version
def test_a_purge_is_behind_the_locations_guards(cached, client):
    cached(directives="limit_except GET { deny all; }")
    client.get("/")
    assert client.request("PURGE", "/").status == 403
    assert seen(client.get("/")) == "HIT 1"


@one_version
@either_storage
@pytest.mark.parametrize(
    "method, target, headers",
    [
        ("PURGE", "/a", {}),
        ("PURGE", "/*", {}),
        ("PURGE", "/", {"Cache-Tag": "t"}),
        ("PUT", "/a", {}),
    ],
)
def test_a_fill_under_way_cannot_undo_a_purge(cached, client, path, method, target, headers):
    origin = Origin(FRESH | {"Cache-Tag": "t"})
    origin.gate.clear()
    backend = cached(lambda r: origin(r) if r.method == "GET" else r.respond(204), LOCK, path=path)
    early = backend.server.client("http1").open("GET", "/a")
    wait_until(lambda: backend.requests, "the fill")
    assert client.request(method, target, headers).status == 204
    late = backend.server.client("http1").open("GET", "/a")
    wait_for_active(client, 2)
    origin.gate.set()
    assert [seen(early.response()), seen(late.response())] == ["MISS 1", "MISS 2"]
    assert until_status(client, "/a", "HIT").text == "2"


@one_version
def test_purged_files_go_though_nobody_asks_for_them(cached, client, folder):
    cached(tag_by_target, zone="memory=1k")
    purged(client)
    wait_for_files(folder, len(TARGETS))
    client.request("PURGE", "/", {"Cache-Tag": "re"})
    wait_for_files(folder, 2)
    assert purged(client, "HIT") == ["/a", "/z"] and stored_files(folder)


WHO = """auth_request /who; auth_request_set $user $upstream_http_x_user;
    location = /who { proxy_cache off; proxy_pass @users@; }"""


@pytest.mark.parametrize(
    "directives, bobs",
    [
        ("proxy_set_header X-User $cookie_user;", "MISS 2"),
        (f"proxy_set_header X-User $user; {WHO}", "MISS 2"),
        ("proxy_set_header X-User $cookie_user; proxy_cache_key $uri;", "HIT 1"),
        ("proxy_set_header X-Request-Id $request_id;", "HIT 1"),
    ],
    ids=["cookie", "auth request", "written key", "no identity"],
)
def test_clients_that_the_upstream_is_told_of_share_no_entry(
    edge, upstream, client, directives, bobs
):
    users = upstream(lambda asked: asked.respond(200, "", {"x-user": asked.headers["cookie"]}))
    edge(config(directives), backend=upstream(Origin()).url, users=users.url)
    ann, bob = {"cookie": "user=ann"}, {"cookie": "user=bob"}
    assert seen(client.get("/", ann)) == "MISS 1"
    assert seen(until_status(client, "/", "HIT", ann)) == "HIT 1"
    assert seen(client.get("/", bob)) == bobs


TELL = "proxy_set_header X-User $u;"
DERIVED = {
    "map": ("map $cookie_user $u { default u-$cookie_user; }", TELL),
    "maps": ("map $v $u { ~(.+) $1; } map $cookie_user $v { ~(?<w>.+) $w; }", TELL),
    "named group": ("map $http_cookie $v { ~=(?<w>.+) 1; }", f"set $u $v$w; {TELL}"),
    "set": ("", f"set $v $cookie_user; set $u $v; {TELL}"),
    "condition": ("", f"set $u $host; if ($cookie_user = ann) {{ set $u $uri; }} {TELL}"),
    "condition's group": ("", f"if ($http_cookie ~ =(.+)) {{ set $u $1; }} {TELL}"),
    "condition's name": ("", f"if ($http_cookie ~ =(?<u>.+)) {{ }} {TELL}"),
    "auth request": ("map $user $u { default $user; }", f"{TELL} {WHO}"),
    "all cookies": ("", "proxy_set_header X-User $http_cookie;"),
    "key to tenant": ("map $http_x_key $u { a one; b two; }", TELL),
    "geo": ("geo $http_x_address $u { 10.0.0.1 staff; default guest; }", TELL),
}
ANN = {"cookie": "user=ann", "x-key": "a", "x-address": "10.0.0.1"}
BOB = {"cookie": "user=bob", "x-key": "b", "x-address": "10.0.0.2"}


def second_clients_answer(edge, upstream, client, top, directives):
    users = upstream(lambda asked: asked.respond(200, "", {"x-user": asked.headers["cookie"]}))
    edge(config(directives, http=top), backend=upstream(Origin()).url, users=users.url)
    assert seen(client.get("/", ANN)) == "MISS 1"
    assert seen(until_status(client, "/", "HIT", ANN)) == "HIT 1"
    return seen(client.get("/", BOB))


@one_version
@pytest.mark.parametrize("way", DERIVED)
def test_an_identity_is_followed_through_variables(edge, upstream, client, way):
    assert second_clients_answer(edge, upstream, client, *DERIVED[way]) == "MISS 2"


EVERYDAY = {
    "websocket": (
        "map $http_upgrade $c { default upgrade; '' close; }",
        "proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $c;",
    ),
    "request ID": ("map $http_x_id $u { '' $request_id; default $http_x_id; }", TELL),
    "address": ("map $http_x_address $u { default for=$http_x_address; }", TELL),
    "same class": ("geo $u { default guest; }", "proxy_set_header X-Trace $u-$request_id;"),
    "own cookies": ("", "proxy_set_header Cookie $http_cookie;"),
    "not sent": ("map $cookie_user $u { default $cookie_user; }", "set $v $u;"),
}


@one_version
@pytest.mark.parametrize("way", EVERYDAY)
def test_variables_that_name_nobody_leave_entries_shared(edge, upstream, client, way):
    assert second_clients_answer(edge, upstream, client, *EVERYDAY[way]) == "HIT 1"


@pytest.mark.versions("https", "h2", "h3")
def test_clients_whose_certificates_go_upstream_share_no_entry(cached, ca, version):
    verifies = "ssl_client_certificate @ca@; ssl_verify_client on;"
    server = cached(None, "proxy_set_header X-Cert $ssl_client_escaped_cert;", http=verifies).server
    for number, name in enumerate(("ann", "bob"), 1):
        with server.client(version, certificate=ca.issue(name)) as client:
            assert seen(client.get("/")) == f"MISS {number}"
            assert seen(until_status(client, "/", "HIT")) == f"HIT {number}"
