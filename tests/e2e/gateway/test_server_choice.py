"""Limits on servers, random choice, sticky sessions, slow starts and SRV records."""

import collections
import contextlib
import hashlib
import re
import time

import pytest

from harness import reply, wait_until
from harness.dns import SERVER_FAILURE, NameServer
from harness.settings import WINDOWS


def config(servers, extra="", workers=1, relayed=False):
    group = f"upstream app {{ {''.join(f'server {server};' for server in servers)} {extra} }}"
    top = f"worker_processes {workers};" if workers > 1 else ""
    listen = "listen 127.0.0.1:@http_port@;"
    if relayed:
        return f"{top} stream {{ {group} server {{ {listen} proxy_pass app; }} }}"
    return f"{top} {group} server {{ {listen} location / {{ proxy_pass http://app; }} }}"


@pytest.fixture
def backends(upstream):
    """Each answers with its letter, stalls on /hold, and opens a session on /login?ID."""

    def start(name):
        def handle(request):
            if request.target == "/hold":
                return request.stall()
            session = request.target.partition("/login?")[2]
            return request.respond(200, name, {"Set-Cookie": f"sid={session}"} if session else {})

        return upstream(handle)

    return lambda names: [start(name) for name in names]


def get(server, target="/", cookie=None):
    """On a new connection, so that all workers take part."""
    with server.client("http1") as client:
        return client.get(target, headers={"Cookie": cookie} if cookie else {})


def texts(server, count, **options):
    return collections.Counter(get(server, **options).text for _ in range(count))


def hold(server, count):
    return [server.raw().send("GET /hold HTTP/1.1\r\nHost: x\r\n\r\n") for _ in range(count)]


def held(*backends):
    return [sum(r.target == "/hold" and not r.closed for r in each.requests) for each in backends]


@pytest.mark.parametrize("kind", ["nginx", "http", "stream"])
def test_max_conns_is_kept_and_then_backups_serve(edge, backends, kind):
    a, b, c = backends("abc")
    servers = [f"{a.address} max_conns=2", f"{b.address} max_conns=3"]
    servers.append(f"{c.address} backup max_conns=1")
    if kind == "nginx":
        server = edge.nginx(config(servers))
    else:
        server = edge(config(servers, workers=4, relayed=kind == "stream"))
    clients = hold(server, 6)
    wait_until(lambda: held(a, b, c) == [2, 3, 1])
    for refused in hold(server, 10):
        assert refused.read()[:12] == (b"" if kind == "stream" else b"HTTP/1.1 502")
    assert held(a, b, c) == [2, 3, 1]
    for client in clients:
        client.socket.close()
    wait_until(lambda: held(a, b, c) == [0, 0, 0])
    wait_until(lambda: set(texts(server, 10)) == {"a", "b"})


@pytest.mark.parametrize("relayed", [False, True], ids=["http", "stream"])
@pytest.mark.parametrize("method", ["least_conn;", "random two least_conn;"])
def test_busy_server_is_avoided_by_all_workers(edge, backends, method, relayed):
    a, b = backends("ab")
    server = edge(config([a.address, b.address], method, workers=4, relayed=relayed))
    for count in range(1, 13):
        hold(server, 1)
        wait_until(lambda: sum(held(a, b)) == count)
        assert max(held(a, b)) - min(held(a, b)) <= 1


@pytest.mark.parametrize("who", ["edge", "nginx"])
def test_random_follows_weights_in_no_order(edge, backends, who):
    a, b, c = (backend.address for backend in backends("abc"))
    start = edge if who == "edge" else edge.nginx
    client = start(config([f"{a} weight=3", b, f"{c} down"], "random;")).client("http1")
    order = "".join(client.get("/").text for _ in range(400))
    assert set(order) == {"a", "b"} and 240 < order.count("a") < 360 and "aaaaa" in order


def test_sticky_cookie_has_nginxs_form_and_holds(edge, backends):
    a, b = backends("ab")
    sticky = "sticky cookie srv expires=1h domain=$arg_d httponly secure samesite=lax path=/p;"
    server = edge(config([a.address, f"{b.address} route=second"], sticky, workers=2))
    routes = {"a": hashlib.md5(a.address.encode()).hexdigest(), "b": "second"}
    for name, route in routes.items():
        assert texts(server, 8, cookie=f"x=1; srv={route}") == {name: 8}
    response = get(server, "/?d=.a.test", cookie="srv=unknown")
    assert re.sub(r"expires=[^;]+GMT", "expires=T", response.headers["Set-Cookie"]) == (
        f"srv={routes[response.text]}; expires=T; max-age=3600; domain=.a.test; httponly; secure; "
        "samesite=lax; path=/p"
    )
    assert "evil" not in get(server, "/?d=a;evil").headers["Set-Cookie"]


def test_sticky_cookie_works_on_every_version_and_in_a_condition(edge, client, backends):
    a, b = (backend.address for backend in backends("ab"))
    edge(
        f"""upstream app {{ server {a} route=a; server {b} route=b; sticky cookie srv; }}
        server {{ @listen@ location / {{ if ($args) {{ set $x 1; }} proxy_pass http://app; }} }}"""
    )
    for target in ("/", "/?if", "/"):
        response = client.get(target, headers={"Cookie": "srv=b"})
        assert (response.text, response.headers["Set-Cookie"]) == ("b", "srv=b")


def test_client_of_a_dead_server_is_bound_anew(edge, backends, free_port):
    servers = [f"127.0.0.1:{free_port()} route=dead", f"{backends('a')[0].address} route=live"]
    response = get(edge(config(servers, "sticky cookie srv;")), cookie="srv=dead")
    assert (response.text, response.headers["Set-Cookie"]) == ("a", "srv=live")


def test_draining_server_gets_only_the_routes_that_name_it(edge, backends):
    a, b = (backend.address for backend in backends("ab"))
    server = edge(config([a, f"{b} route=old drain"], "sticky route $arg_r $cookie_r;"))
    assert texts(server, 4) == texts(server, 4, target="/?r=other", cookie="r=old") == {"a": 4}
    assert texts(server, 4, target="/?r=old") == texts(server, 4, cookie="r=old") == {"b": 4}


def test_relay_is_sticky_by_route(edge, backends):
    a, b = (backend.address for backend in backends("ab"))
    server = edge(config([a, f"{b} route=127.0.0.1"], "sticky route $remote_addr;", relayed=True))
    assert texts(server, 4) == {"b": 4}


LEARN = "sticky learn create=$upstream_cookie_sid lookup=$cookie_sid zone=s:%s;"


def test_sessions_are_learnt_for_all_workers_and_outlive_a_reload(edge, backends):
    server = edge(config([each.address for each in backends("abc")], LEARN % "1m", workers=3))
    homes = {number: get(server, f"/login?{number}").text for number in range(12)}
    assert len(set(homes.values())) > 1 and server.reload()
    for number, home in homes.items():
        assert texts(server, 4, cookie=f"sid={number}") == {home: 4}


def test_flood_of_new_sessions_spares_one_in_use_which_expires_when_idle(edge, backends):
    # Twenty requests must fit in that time.
    seconds = 4 if WINDOWS else 2
    addresses = [each.address for each in backends("ab")]
    server = edge(config(addresses, LEARN % f"2k timeout={seconds}s"))
    home = get(server, "/login?user").text
    for start in (0, 20):
        assert texts(server, 4, cookie="sid=user") == {home: 4}
        for number in range(start, start + 20):
            get(server, f"/login?{number}")
    assert texts(server, 4, cookie="sid=user") == {home: 4}
    time.sleep(seconds + 0.1)
    assert len(texts(server, 4, cookie="sid=user")) == 2


@pytest.mark.parametrize("method", ["", "least_conn;"])
def test_slow_start_holds_a_recovered_server_back(edge, backends, upstream, method):
    is_up = []
    flaky = upstream(lambda request: request.respond(200 if is_up else 500, "b"))
    servers = [f"{backends('a')[0].address} slow_start=1h", f"{flaky.address} slow_start=%s"]
    text = config(servers, method + "health_check interval=20ms fails=1 passes=1;")
    server = edge(text % "1h")
    server.wait_for_log("fails its health checks")
    is_up.append(True)
    server.wait_for_log("passes its health checks again")
    assert texts(server, 40)["b"] <= 1
    assert server.reload(text % "200ms")
    wait_until(lambda: texts(server, 10)["b"] >= 5)


def test_server_in_its_slow_start_serves_when_it_is_the_only_one(edge, upstream, free_port):
    port = free_port()
    server = edge(config([f"127.0.0.1:{port} slow_start=1h"]))
    assert get(server).status == 502
    edge.nginx(f"server {{ listen 127.0.0.1:{port}; return 200 back; }}")
    assert texts(server, 4) == {"back": 4}


@pytest.mark.parametrize("relayed", [False, True], ids=["http", "stream"])
def test_srv_records_give_ports_weights_and_backups(edge, upstream, free_port, relayed):
    a, b, c = (int(upstream(reply(200, name)).address.split(":")[1]) for name in "abc")
    with contextlib.closing(NameServer(free_port())) as names:
        names.records["host.test"] = ["127.0.0.1"]
        backup, gone = (20, 0, c, "host.test"), (10, 9, 1, "gone.test")
        records = [backup, (10, 3, a, "host.test"), gone, (10, 1, b, "host.test")]
        names.services["_http._tcp.app.test"] = records
        resolver = f"resolver {names.address} valid=100ms;"
        server = edge(config(["app.test service=http resolve"], resolver, relayed=relayed))
        assert texts(server, 16) == {"a": 12, "b": 4}

        names.failure = SERVER_FAILURE
        wait_until(lambda: get(server) and "can't resolve its name" in server.stderr)
        assert server.reload() and texts(server, 16) == {"a": 12, "b": 4}

        names.failure, records[:] = 0, [backup, (10, 1, free_port(), "host.test")]
        wait_until(lambda: texts(server, 4) == {"c": 4})


@pytest.mark.parametrize(
    "server, extra, message",
    [
        ("a.test:80 service=http", "", "without a port"),
        ("a.test slow_start=1s", "ip_hash;", "round robin or least_conn"),
        ("a.test 'route=a;b'", "", "visible ASCII"),
        ("a.test", "random three;", '"two"'),
        ("a.test", "sticky cookie a=b;", "a cookie's name"),
        ("a.test", "sticky learn create=$arg_a zone=a:1m;", "both `create` and `lookup`"),
        ("a.test", "sticky route $nothing;", "unknown variable"),
    ],
    ids=range(7),
)
def test_mistake_is_refused(edge, server, extra, message):
    done = edge.run("-t", config=config([server], extra))
    assert done.returncode != 0 and message in done.stderr
