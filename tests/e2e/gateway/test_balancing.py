"""Choosing upstream servers: methods, failures, health checks, retries and names."""

import collections
import concurrent.futures
import contextlib
import itertools
import threading
import time

import pytest

from harness import CLOSE, READ_BODY, STALL, generate, reply, script, wait_until
from harness.dns import SERVER_FAILURE, NameServer
from harness.settings import WINDOWS


def config(servers, extra="", location="", workers=1):
    lines = "".join(f"server {server};" for server in servers)
    return f"""worker_processes {workers}; upstream app {{ {lines} {extra} }}
        server {{ @listen@ location / {{ proxy_pass http://app; {location} }} }}"""


@pytest.fixture
def backends(upstream):
    """`backends("abc")` starts a server that answers with each letter."""
    return lambda names: [upstream(reply(200, name)) for name in names]


@pytest.fixture
def names(free_port):
    with contextlib.closing(NameServer(free_port())) as server:
        yield server


def answers(server, count, target="/"):
    """Each on a new connection, so that all workers take part."""
    seen = []
    for _ in range(count):
        with server.client("http1") as client:
            response = client.get(target)
        seen.append(response.text if response.status == 200 else response.status)
    return seen


def test_round_robin_follows_weights_smoothly(edge, client, backends):
    a, b, c, d = (backend.address for backend in backends("abcd"))
    edge(config([f"{a} weight=4", f"{b} weight=2", c, f"{d} down"]))
    order = "".join(client.get("/").text for _ in range(70))
    assert collections.Counter(order) == {"a": 40, "b": 20, "c": 10}
    assert "aaa" not in order and "bb" not in order


def test_least_conn_avoids_the_busy_server_on_every_worker(edge, upstream):
    def backend(name):
        return upstream(lambda r: r.stall() if r.target == "/hold" else r.respond(200, name))

    a, b = backend("a"), backend("b")
    server = edge(config([a.address, b.address], "least_conn;", workers=4))
    held = server.client("http1").open("GET", "/hold")
    (request,) = wait_until(lambda: a.requests + b.requests)
    assert set(answers(server, 20)) == {"b" if a.requests[:1] == [request] else "a"}
    held.cancel()
    wait_until(lambda: request.closed)
    assert set(answers(server, 40)) == {"a", "b"}


def test_ip_hash_keeps_a_network_on_one_server(edge, backends):
    server = edge(config([b.address for b in backends("abc")], "ip_hash;", workers=4))
    chosen = [
        {server.client("http1", source=f"127.0.{net}.{host}").get("/").text for host in (1, 2, 3)}
        for net in range(1, 21)
    ]
    assert all(len(servers) == 1 for servers in chosen) and set().union(*chosen) == set("abc")


def test_consistent_hash_moves_only_the_keys_of_a_removed_server(edge, backends):
    addresses = [backend.address for backend in backends("abcd")]

    def placement(servers):
        client = edge(config(servers, "hash $arg_key consistent;", workers=2)).client("http1")
        return [client.get(f"/?key={key}").text for key in range(400)]

    before, after = placement(addresses), placement(addresses[:0:-1])
    assert min(collections.Counter(before).values()) > 50
    assert all(old == new for old, new in zip(before, after) if old != "a")
    assert {new for old, new in zip(before, after) if old == "a"} == set("bcd")


def test_hash_is_stable_and_an_empty_key_goes_round_robin(edge, client, backends):
    edge(config([backend.address for backend in backends("ab")], "hash $arg_key;"))
    assert len({client.get("/?key=1").text for _ in range(6)}) == 1
    assert {client.get("/").text for _ in range(2)} == {"a", "b"}


@pytest.mark.parametrize("method", ["hash $arg_key", "hash $arg_key consistent", "ip_hash"])
@pytest.mark.parametrize("trouble", ["none", "down", "dead"])
def test_keys_land_on_the_same_servers_as_in_nginx(
    edge, upstream, folder, free_port, method, trouble
):
    places = [{}, {"host": "::1"}, {} if WINDOWS else {"path": folder / "c.sock"}, {}]
    a, b, c, d = (upstream(reply(200, n), **place).address for n, place in zip("abcd", places))
    last = {"none": d, "down": f"{d} down", "dead": f"127.0.0.1:{free_port()}"}[trouble]
    text = f"""set_real_ip_from 127.0.0.1; real_ip_header X-Client;
        upstream app {{ {method}; server {a} weight=2; server {last} weight=3; server {b};
            server {c}; }}
        server {{ @listen@ location / {{ proxy_pass http://app; }} }}"""

    def placement(server):
        client = server.client("http1")
        sources = [f"10.{n}.{n * 3}.1" if n % 2 else f"2001:db8::{n * 77:x}" for n in range(80)]
        placed = [client.get(f"/?key=user-{ip}", {"x-client": ip}).text for ip in sources]
        server.stop()
        return placed

    ours = placement(edge(text))
    assert ours == placement(edge.nginx(text))
    assert set(ours) == set("abcd" if trouble == "none" else "abc")


@pytest.mark.parametrize("method", ["hash $remote_addr;", "hash $remote_addr consistent;"])
def test_a_relay_places_clients_as_nginx_does(edge, backends, method):
    servers = [f"{each.address} weight={n + 1}" for n, each in enumerate(backends("abc"))]

    def placement(server):
        clients = (server.client("http1", source=f"127.0.0.{n}") for n in range(1, 41))
        placed = [client.get("/", {"connection": "close"}).text for client in clients]
        server.stop()
        return placed

    # This nginx is built without `stream`, whose hashing is that of `http`.
    lines = "".join(f"server {server};" for server in servers)
    theirs = placement(edge.nginx(config(servers, method).removeprefix("worker_processes 1;")))
    relay = f"""stream {{ upstream app {{ {lines} {method} }}
        server {{ listen 127.0.0.1:@http_port@; proxy_pass app; }} }}"""
    assert placement(edge(relay)) == theirs


def test_backup_serves_only_while_no_other_can(edge, backends, upstream):
    a, b = backends("ab")
    server = edge(config([f"{a.address} fail_timeout=200ms", f"{b.address} backup"]))
    assert set(answers(server, 4)) == {"a"}
    a.stop()
    assert set(answers(server, 6)) == {"b"}
    upstream(reply(200, "a"), port=a.port)
    wait_until(lambda: answers(server, 1) == ["a"])


@pytest.mark.parametrize("parameter, failures", [("", 1), ("max_fails=3", 3)])
def test_failures_mark_a_server_down_for_all_workers(edge, backends, upstream, parameter, failures):
    broken, (good,) = upstream(CLOSE), backends("a")
    server = edge(config([f"{broken.address} {parameter}", good.address], workers=4))
    assert set(answers(server, 60)) == {"a"}
    assert broken.connections == failures
    server.wait_for_log(f"upstream {broken.address} is marked down")


def flaky_server(upstream):
    turns = itertools.cycle([CLOSE, CLOSE, reply(200, "f", {"Connection": "close"})])
    return upstream(lambda request: next(turns)(request))


def test_success_resets_the_count_of_failures_after_the_timeout(edge, backends, upstream):
    flaky, (good,) = flaky_server(upstream), backends("a")
    server = edge(config([f"{flaky.address} max_fails=3 fail_timeout=1ms", good.address]))
    for _ in range(30):
        answers(server, 1)
        time.sleep(0.005)
    assert flaky.connections > 6 and "is marked down" not in server.stderr


def test_failures_within_the_timeout_add_up_as_on_nginx(edge, backends, upstream):
    (good,) = backends("a")
    for start in edge, edge.nginx:
        flaky = flaky_server(upstream)
        servers = f"server {flaky.address} max_fails=3; server {good.address};"
        site = "server { @listen@ location / { proxy_pass http://app; } }"
        assert answers(start(f"upstream app {{ {servers} }} {site}"), 30).count("f") == 1
        assert flaky.connections == 4


def test_when_all_are_marked_down_one_is_still_tried(edge, upstream):
    a, b = upstream(CLOSE), upstream(CLOSE)
    server = edge(config([f"{a.address} max_fails=1", f"{b.address} max_fails=1"]))
    assert answers(server, 3) == [502] * 3
    assert a.connections + b.connections == 2 + 1 + 1
    a.handler = b.handler = reply(200, "back")
    assert answers(server, 1) == ["back"]


def test_clients_oversized_body_is_not_the_servers_failure(edge, client, backends):
    a, b = (backend.address for backend in backends("ab"))
    edge(config([f"{a} max_fails=1", f"{b} backup"], location="client_max_body_size 100k;"))
    assert client.put("/", body=generate(1_000_000)).status == 413
    assert client.get("/").text == "a"


def test_health_checks_take_a_server_out_and_bring_it_back(edge, upstream, backends):
    status = [200]
    checked = upstream(lambda r: r.respond(status[0] if r.target == "/up" else 200, "c"))
    check = "health_check uri=/up interval=50ms passes=2 fails=3 status=200-299;"
    server = edge(config([checked.address, backends("a")[0].address], check, workers=4))
    assert set(answers(server, 20)) == {"a", "c"}
    status[0] = 302
    server.wait_for_log("fails its health checks: status 302")
    assert set(answers(server, 20)) == {"a"}
    status[0] = 204
    server.wait_for_log("passes its health checks again")
    assert set(answers(server, 20)) == {"a", "c"}


def test_one_probe_goes_out_each_interval_whatever_the_workers(edge, upstream):
    backend, began = upstream(), time.monotonic()
    edge(config([backend.address], "health_check interval=100ms;", workers=4))
    wait_until(lambda: len(backend.requests) >= 5)
    assert time.monotonic() - began >= 0.4
    assert (backend.last.target, backend.last.headers["host"]) == ("/", backend.address)


def test_server_that_never_answers_its_checks_gets_no_requests(edge, upstream):
    check = "health_check interval=50ms timeout=50ms fails=1;"
    server = edge(config([upstream(STALL).address], check))
    server.wait_for_log("fails its health checks: it timed out")
    assert answers(server, 1) == [502]
    server.wait_for_log("no server is in service")


def test_reloads_that_outpace_the_timeout_do_not_hide_a_hung_server(edge, upstream):
    hung = upstream(STALL)
    server = edge(config([hung.address], "health_check interval=50ms timeout=1s fails=1;"))
    began = time.monotonic()
    wait_until(lambda: server.reload() or "fails its health checks: it timed out" in server.stderr)
    assert len(hung.requests) <= 1 + time.monotonic() - began


def test_a_reload_probes_only_new_servers_early(edge, backends):
    old, new = backends("ab")
    server = edge(config([old.address], "health_check interval=1h;"))
    wait_until(lambda: old.requests)
    for _ in range(3):
        server.reload(config([old.address, new.address], "health_check interval=1h;"))
    wait_until(lambda: new.requests)
    assert (len(old.requests), len(new.requests)) == (1, 1)
    server.reload(config([old.address], "health_check interval=1h uri=/other;"))
    wait_until(lambda: old.last.target == "/other")


GARBAGE = script(READ_BODY, "nonsense\r\n\r\n")
HANG_UP = script(READ_BODY, CLOSE)


@pytest.mark.parametrize(
    "first, settings, method, size, outcome",
    [
        (HANG_UP, "", "GET", 0, 200),
        (HANG_UP, "", "PUT", 50_000, 200),
        (HANG_UP, "", "PUT", 2_000_000, 200),
        (HANG_UP, "proxy_request_buffering off;", "PUT", 50_000, 200),
        (HANG_UP, "proxy_request_buffering off;", "PUT", 200_000, 502),
        (HANG_UP, "", "POST", 10, 502),
        (HANG_UP, "proxy_next_upstream error non_idempotent;", "POST", 10, 200),
        (HANG_UP, "proxy_next_upstream off;", "GET", 0, 502),
        (HANG_UP, "proxy_next_upstream_tries 1;", "GET", 0, 502),
        (script("HTTP/1.1 200 OK\r\nA:", CLOSE), "", "GET", 0, 200),
        (STALL, "proxy_read_timeout 300ms;", "GET", 0, 200),
        (STALL, "proxy_read_timeout 300ms; proxy_next_upstream_timeout 10ms;", "GET", 0, 504),
        (GARBAGE, "", "GET", 0, 502),
        (GARBAGE, "proxy_next_upstream invalid_header;", "GET", 0, 200),
        (reply(503), "", "GET", 0, 503),
        (reply(503), "proxy_next_upstream http_503;", "GET", 0, 200),
        (reply(404), "proxy_next_upstream http_404;", "POST", 10, 404),
    ],
    ids=itertools.count(),
)
def test_request_moves_on_only_when_allowed_and_safe(
    edge, upstream, first, settings, method, size, outcome
):
    second = upstream()
    server = edge(config([upstream(first).address, second.address], location=settings))
    body = b"".join(generate(size)) or None
    assert server.client("http1").request(method, "/", body=body).status == outcome
    assert [bytes(r.body) or None for r in second.requests] == [body] * (outcome == 200)


def test_request_is_tried_on_sixteen_servers_at_most(edge, upstream):
    failing = [upstream(CLOSE) for _ in range(20)]
    server = edge(config(backend.address for backend in failing))
    assert server.client("http1").get("/").status == 502
    assert sorted(len(backend.requests) for backend in failing) == [0] * 4 + [1] * 16


def test_last_servers_refusal_is_relayed(edge, client, upstream):
    servers = [upstream(reply(503, "busy")).address for _ in range(2)]
    edge(config(servers, location="proxy_next_upstream http_503;"))
    assert client.get("/").text == "busy"


def test_killing_a_backend_under_load_fails_no_get_and_repeats_no_post(edge, upstream, free_port):
    """The backends are nginx processes, which log each POST that they are given."""
    ports = [free_port() for _ in range(3)]

    def start(port):
        return edge.nginx(
            f"""log_format target $request_uri; server {{ listen 127.0.0.1:{port};
                location /get {{ return 200 {port}; }}
                location /post {{ access_log @folder@/posts target; return 200 {port}; }} }}"""
        )

    server = edge(config([f"127.0.0.1:{port} fail_timeout=200ms" for port in ports], workers=2))
    backends = [start(port) for port in ports]
    results, numbers, done = [], itertools.count(), threading.Event()

    def load():
        with server.client("http1") as client:
            while not done.is_set():
                results.append(("GET", client.get("/get")))
                results.append(("POST", client.post(f"/post/{next(numbers)}", body="x")))

    def wait_for_more(condition):
        seen = len(results)
        wait_until(lambda: len(results) > seen + 300 and condition(results[seen:]))

    def victim_serves(recent):
        return any(response.text == str(ports[0]) for _, response in recent)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        loads = [pool.submit(load) for _ in range(4)]
        try:
            for _ in range(2):
                wait_for_more(victim_serves)
                backends[0].kill()
                wait_for_more(bool)
                backends[0] = start(ports[0])
            wait_for_more(victim_serves)
        finally:
            done.set()
        for finished in loads:
            finished.result()

    assert {response.status for method, response in results if method == "GET"} == {200}
    posts = (server.values["folder"] / "posts").read_text().split()
    assert len(posts) == len(set(posts)) > 300


def test_name_is_followed_from_not_resolving_through_a_move(edge, names, upstream):
    old = upstream(reply(200, "old"), host="127.0.0.2")
    upstream(reply(200, "new"), host="127.0.0.3", port=old.port)
    server = edge(
        f"""resolver {names.address}; location /other {{ return 200 other; }}
        location / {{ proxy_pass http://app.test:{old.port}; }}"""
    )
    assert answers(server, 1) + answers(server, 1, "/other") == [502, "other"]
    server.wait_for_log(f"upstream app.test:{old.port}: can't resolve its name")
    names.records["app.test"] = ["127.0.0.2"]
    wait_until(lambda: answers(server, 1) == ["old"])
    names.records["app.test"] = ["127.0.0.3"]
    wait_until(lambda: answers(server, 1) == ["new"])
    del names.records["app.test"]
    wait_until(lambda: answers(server, 1) == [502])


def test_each_address_of_a_name_is_a_server_and_is_kept_for_its_ttl(edge, names, upstream):
    first = upstream(reply(200, "v4"))
    upstream(reply(200, "v6"), host="::1", port=first.port)
    names.records["app.test"], names.ttl = ["127.0.0.1", "::1"], 300
    server = edge(config([f"app.test:{first.port}"], f"resolver {names.address};"))
    assert collections.Counter(answers(server, 20)) == {"v4": 10, "v6": 10}
    assert names.queries == ["app.test"] * 2


def test_known_addresses_outlast_a_failing_name_server(edge, names, upstream):
    backend = upstream()
    names.records["app.test"] = ["127.0.0.1"]
    resolver = f"resolver {names.address} ipv6=off valid=50ms;"
    server = edge(config([f"app.test:{backend.port}"], resolver))
    assert answers(server, 1) == ["ok"]
    names.failure = SERVER_FAILURE
    wait_until(lambda: answers(server, 1) != ["ok"] or "can't resolve" in server.stderr)
    assert answers(server, 3) == ["ok"] * 3


def test_silent_name_server_is_a_bad_gateway_after_its_timeout(edge, names):
    names.silent = True
    server = edge(config(["app.test"], f"resolver {names.address}; resolver_timeout 200ms;"))
    assert answers(server, 2) == [502, 502]


def test_localhost_resolves_without_a_resolver(edge, client, upstream):
    edge(f"location / {{ proxy_pass http://localhost:{upstream().port}; }}")
    assert client.get("/").text == "ok"


def test_servers_may_be_unix_sockets_or_ipv6_addresses(edge, client, upstream, folder):
    local = upstream(reply(200, "unix"), path=folder / "app.sock")
    six = upstream(reply(200, "six"), host="::1")
    edge(
        f"""upstream app {{ server {local.address}; server {six.address}; }}
        server {{ @listen@ location / {{ proxy_pass http://app; }}
            location /unix/ {{ proxy_pass http://{local.address}:/inner/; }}
            location /six/ {{ proxy_pass {six.url}; }} }}"""
    )
    assert {client.get("/").text for _ in range(2)} == {"unix", "six"}
    assert (client.get("/unix/a").text, client.get("/six/").text) == ("unix", "six")
    assert (local.last.target, local.last.headers["host"]) == ("/inner/a", "localhost")
    assert six.last.headers["host"] == six.address
