"""Reloads: what changes, what stays, and that no request or connection suffers."""

import concurrent.futures
import contextlib
import itertools
import os
import re
import socket
import threading
from pathlib import Path

import pytest

from harness import STALL, VERSIONS, Aborted, Authority, reply, script, wait_until
from harness.dns import SERVER_FAILURE, NameServer
from harness.metrics import scrape
from harness.ports import is_listening
from harness.settings import WINDOWS

SECURE = [version for version in VERSIONS if version != "http1"]
SWITCH = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"


def site(body, workers=1, outside=""):
    return f"worker_processes {workers}; {outside} server {{ @listen@ {body} }}"


def echo_after_switching(request):
    request.send(SWITCH)
    while data := request.socket.recv(4096):
        request.send(data)


def open_tunnel(server):
    tunnel = server.raw()
    tunnel.send("GET /ws HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n")
    assert tunnel.read_until(b"\r\n\r\n").startswith(b"HTTP/1.1 101")
    return tunnel


def echoes(tunnel):
    return tunnel.send(b"ping\n").read_until(b"\n") == b"ping\n"


def threads(server):
    return len(os.listdir(f"/proc/{server.pid}/task"))


def test_an_old_connection_gets_the_new_rules(edge, client):
    server = edge("return 200 old;")
    assert client.get("/").text == "old"
    assert server.reload("return 200 new;")
    assert client.get("/").text == "new"
    assert len(client.connections) == 1


def test_a_request_under_way_ends_as_it_began(edge, client, upstream):
    reloaded = threading.Event()
    backend = upstream(script(reloaded, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", STALL))
    server = edge("location / { proxy_pass @up@; add_header X-Rules old; }", up=backend.url)
    stream = client.open("GET", "/")
    wait_until(lambda: backend.requests)
    assert server.reload("return 403;")
    reloaded.set()
    response = stream.response()
    assert (response.text, response.headers["x-rules"]) == ("ok", "old")


def test_nothing_fails_while_routes_and_workers_change_under_load(edge, upstream):
    backend, sockets = upstream(), upstream(echo_after_switching)
    body = """keepalive_requests 1000000; location / { proxy_pass @up@; add_header X-Round %d; }
        location /ws { proxy_pass @ws@; }"""
    server = edge(site(body % 0, workers=3), up=backend.url, ws=sockets.url)
    tunnels = [open_tunnel(server) for _ in range(6)]
    # Under Wine each reload starts a process.
    reloads = 8 if WINDOWS else 40
    done = threading.Event()

    def load(version, reconnects):
        client, rounds = server.client(version), []
        while not done.is_set():
            response = client.get("/")
            assert response.status == 200
            rounds.append(int(response.headers["x-round"]))
            if reconnects:
                client.close()
        assert reconnects or len(client.connections) == 1
        return len(set(rounds))

    with concurrent.futures.ThreadPoolExecutor(2 * len(VERSIONS)) as pool:
        loads = [pool.submit(load, *each) for each in itertools.product(VERSIONS, (False, True))]
        try:
            for number, workers in zip(range(1, reloads + 1), itertools.cycle((1, 4, 2, 3))):
                served = len(backend.requests)
                assert server.reload(site(body % number, workers))
                assert all(map(echoes, tunnels))
                wait_until(lambda: len(backend.requests) > served + 10)
        finally:
            done.set()
        assert all(each.result() > 1 for each in loads)


def test_no_client_is_handed_to_a_worker_that_a_reload_has_retired(edge):
    """The first worker has the only socket and many idle clients, so it passes new ones on."""
    server = edge(site("return 200 a;"))
    for idle in [server.raw() for _ in range(40)]:
        assert idle.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").response().status == 200
    done = threading.Event()

    def load():
        while not done.is_set():
            address = ("127.0.0.1", server.endpoint.http_port)
            with contextlib.ExitStack() as stack:
                batch = [stack.enter_context(socket.create_connection(address, 15)) for _ in "1234"]
                for each in batch:
                    each.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert all(each.recv(4096).startswith(b"HTTP/1.1 200") for each in batch)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(load) for _ in range(3)]
        try:
            for workers in (4, 1) * (2 if WINDOWS else 40):
                assert server.reload(site("return 200 a;", workers))
        finally:
            done.set()
        for each in loads:
            each.result()


def test_a_spare_worker_ends_once_its_clients_have_left(edge, version):
    server = edge(site("return 200 a;", workers=4))
    clients = [server.client(version) for _ in range(16)]
    assert all(client.get("/").text == "a" for client in clients)
    before = threads(server)
    assert server.reload(site("return 200 b;", workers=1))
    assert all(client.get("/").text == "b" and len(client.connections) == 1 for client in clients)
    for client in clients:
        client.close()
    wait_until(lambda: threads(server) == before - 3)
    assert all(client.get("/").text == "b" for client in clients)
    assert server.reload(site("return 200 c;", workers=6))
    assert threads(server) == before + 2
    assert all(client.get("/").text == "c" for client in clients)


def test_listeners_come_and_go(edge, free_port, upstream):
    first, second, sockets = free_port(), free_port(), upstream(echo_after_switching)
    config = "server { listen 127.0.0.1:%d; location / { proxy_pass @ws@; } }"
    server = edge(config % first + "server { @listen@ }", ws=sockets.url)
    idle, tunnel = server.raw(port=first), server.raw(port=first)
    tunnel.send("GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n")
    tunnel.read_until(b"\r\n\r\n")
    assert server.reload(config % second + "server { @listen@ }")
    assert is_listening("tcp", second) and not is_listening("tcp", first)
    assert idle.read_to_close() == b"" and echoes(tunnel)
    assert server.reload(config % first)
    assert is_listening("tcp", first) and not is_listening("udp", server.endpoint.https_port)


def test_a_port_can_take_up_tls_and_widen_its_address(edge):
    server = edge("server { listen 127.0.0.1:@https_port@; return 200 plain; }")
    secure = "ssl; ssl_certificate @cert@; ssl_certificate_key @key@; return 200 secure;"
    assert server.reload(f"server {{ listen 127.0.0.1:@https_port@ {secure} }}")
    assert server.client("https").get("/").text == "secure"
    assert server.reload(f"server {{ listen @https_port@ {secure} }}")
    assert server.client("https").get("/").text == "secure"


@pytest.mark.versions(*SECURE)
def test_a_new_certificate_serves_new_connections(edge, client, ca, version):
    server = edge("return 200 ok;")
    assert client.get("/").status == 200
    renewed = ca.issue("renewed.test")
    assert server.reload(f"server {{ @listeners@ {renewed.directives} return 200 ok; }}")
    assert server.client(version, host="renewed.test").get("/").status == 200
    assert client.get("/").status == 200 and len(client.connections) == 1


@pytest.mark.versions(*SECURE)
def test_an_old_connection_cannot_dodge_a_new_demand_for_certificates(edge, client, folder):
    server = edge("return 200 secret;")
    assert client.get("/").status == 200
    (folder / "clients").mkdir()
    demand = f"ssl_client_certificate {Authority(folder / 'clients').path}; ssl_verify_client on;"
    assert server.reload(demand + "return 200 secret;")
    assert client.get("/").status == 421
    client.close()
    with pytest.raises((Aborted, OSError)):
        client.get("/")


@pytest.mark.versions("h3")
def test_a_request_outlasts_a_new_quic_host_key(edge, client, upstream, write):
    reloaded = threading.Event()
    backend = upstream(script(reloaded, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", STALL))
    server = edge("location / { proxy_pass @up@; }", up=backend.url)
    stream = client.open("GET", "/")
    wait_until(lambda: backend.requests)
    assert server.reload(f"quic_host_key {write('host.key', 'k' * 32)}; return 200 new;")
    assert server.client("h3").get("/").text == "new"
    reloaded.set()
    assert stream.response().text == "ok"


@pytest.mark.parametrize(
    "fault, message",
    [
        ("retrun 200;", "retrun"),
        ("location ~ ( { }", "server-0.conf:"),
        ("access_log /missing/access.log;", "can't write the access log"),
        ("listen 127.0.0.1:@busy@;", "can't listen on 127.0.0.1:"),
        ("} user nobody; server { listen 127.0.0.1:@fresh@;", "the user can't change"),
        ("} error_log /missing/error.log; server { listen 127.0.0.1:@fresh@;", "write the log"),
    ],
)
def test_a_failed_reload_changes_nothing(edge, free_port, fault, message):
    server = edge("location / { return 200 old; } location /metrics { metrics; }")
    client, fresh = server.client("http1"), free_port()
    assert client.get("/").text == "old"
    with socket.create_server(("127.0.0.1", free_port())) as busy:
        broken = site("listen 127.0.0.1:@fresh@; return 200 new; " + fault, workers=3)
        assert not server.reload(broken, busy=busy.getsockname()[1], fresh=fresh)
    server.wait_for_log(message)
    assert client.get("/").text == "old" and not is_listening("tcp", fresh)
    metrics = scrape(client)
    assert metrics("edge_reloads_total", result="failure") == 1 and metrics("edge_workers") == 1
    assert server.reload("return 200 new;") and client.get("/").text == "new"


def test_a_reload_that_runs_out_of_descriptors_keeps_none(edge):
    limit = "worker_rlimit_nofile 128;"
    server = edge(site("return 200 old;", outside=limit))
    assert server.reload()
    before = server.descriptors()
    assert not server.reload(site("return 200 new;", workers=200, outside=limit))
    assert server.descriptors() == before
    assert server.client("http1").get("/").text == "old"
    assert server.reload(site("return 200 new;", workers=2, outside=limit))


@pytest.mark.versions(*SECURE)
def test_an_old_connection_cannot_keep_a_dropped_authority(edge, version, folder):
    def demand(name):
        (folder / name).mkdir()
        authority = Authority(folder / name)
        return authority, f"ssl_client_certificate {authority.path}; ssl_verify_client on;"

    (trusted, before), (_, after) = demand("old"), demand("new")
    server = edge(before + "return 200 secret;")
    client = server.client(version, certificate=trusted.issue("alice"))
    assert client.get("/").status == 200
    assert server.reload() and client.get("/").status == 200
    assert server.reload(after + "return 200 secret;") and client.get("/").status == 421


def test_buckets_pools_and_health_carry_over(edge, upstream):
    good, sick = upstream(reply(200, "good")), upstream(reply(500, "sick"))
    outside = f"""limit_req_zone $remote_addr zone=z:1m rate=1r/m; upstream app {{
        server {sick.address}; server {good.address}; health_check interval=1h fails=1; }}"""
    body = "location / { proxy_pass http://app; } location /once { limit_req zone=z; return 200; }"
    server = edge(site(body, outside=outside))
    server.wait_for_log("fails its health checks")
    client = server.client("http1")
    assert (client.get("/").text, client.get("/once").status) == ("good", 200)
    pooled = good.last.connection

    assert server.reload(site(body, outside=outside.replace("fails=1", "fails=9")))
    assert client.get("/once").status == 429
    assert [client.get("/?a").text for _ in range(3)] == ["good"] * 3
    assert {each.connection for each in good.requests if each.target == "/?a"} == {pooled}

    assert server.reload(site(body, outside=outside.replace("health_check", "#") + "\n}"))
    assert {client.get("/").text for _ in range(2)} == {"good", "sick"}


def test_addresses_carry_over_when_the_name_server_is_down(edge, free_port, upstream):
    backend, names = upstream(), NameServer(free_port())
    names.records["app.test"] = ["127.0.0.1"]
    proxy = f"location / {{ proxy_pass http://app.test:{backend.port}; }}"
    server = edge(site(proxy, outside=f"resolver {names.address} ipv6=off;"))
    assert server.client("http1").get("/").status == 200
    names.failure = SERVER_FAILURE
    assert server.reload()
    server.wait_for_log("can't resolve")
    assert server.client("http1").get("/").status == 200
    names.close()


def test_udp_flows_keep_their_sockets(edge, free_port):
    config = """worker_processes %d;
        stream { server { listen 127.0.0.1:@http_port@ udp; proxy_pass 127.0.0.1:%d; } }"""
    backend, *clients = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(9))
    backend.bind(("127.0.0.1", free_port()))
    backend.settimeout(10)
    server = edge(config % (3, backend.getsockname()[1]))

    def seen_as(client):
        client.sendto(b"x", ("127.0.0.1", server.endpoint.http_port))
        return backend.recvfrom(1)[1]

    before = [seen_as(client) for client in clients]
    assert server.reload(config % (1, free_port()))
    assert [seen_as(client) for client in clients] == before
    for each in (backend, *clients):
        each.close()


def test_logs_move_and_lose_no_line(edge, folder):
    config = "access_log %s.log; return 200;"
    server = edge(config % "first")
    client = server.client("http1")
    client.get("/1")
    assert server.reload(config % "second")
    client.get("/2")
    wait_until(lambda: str(folder / "first.log") not in server.descriptors().values())
    server.stop()
    assert ["GET /1" in line for line in (folder / "first.log").open()] == [True]
    assert ["GET /2" in line for line in (folder / "second.log").open()] == [True]


def heap_of(server):
    """Stacks are left out, where signals save registers, and so is a sanitizer's vast shadow."""
    maps = Path(f"/proc/{server.pid}/maps").read_text()
    pattern = r"^(\w+)-(\w+) rw-p \S+ \S+ 0 *(?:\[heap\])?$"
    spans = [[int(end, 16) for end in span] for span in re.findall(pattern, maps, re.MULTILINE)]
    with open(f"/proc/{server.pid}/mem", "rb", 0) as memory:
        for start, end in spans:
            if end - start < 8 << 20:
                with contextlib.suppress(OSError):
                    yield os.pread(memory.fileno(), end - start, start)


@pytest.mark.parametrize(
    "config",
    [
        "server { @listen@ quic_lb server_id=01 key=@secret@; }",
        "server { @listen@ acme_external_account id @secret@; }",
        """server { @listen@ } stream { upstream all { server 127.0.0.1:@dead@ quic_id=01; }
        server { listen 127.0.0.1:@http_port@ udp; proxy_pass all; quic_lb key=@secret@; } }""",
    ],
    ids=["quic_lb", "acme", "relay"],
)
def test_a_key_in_the_config_leaves_memory_with_it(edge, free_port, config):
    first, key, last = (os.urandom(16) for _ in range(3))
    server = edge(config, secret=first.hex(), dead=free_port())

    def has_key():
        return any(key in part or key.hex().encode() in part for part in heap_of(server))

    assert server.reload(config, secret=key.hex()) and has_key()
    assert server.reload(config, secret=last.hex())
    wait_until(lambda: not has_key(), "the old key to be wiped")
    assert not server.reload(config + " mistake;", secret=key.hex())
    wait_until(lambda: not has_key(), "the refused config to be wiped")
