"""The TCP and UDP proxies."""

import contextlib
import socket
import struct
import threading

import pytest

from harness import digest, generate, reply, wait_until
from harness.dns import NameServer
from harness.settings import TIMEOUT


def config(servers, upstream="", server="", listen="127.0.0.1:@http_port@", workers=1):
    lines = "".join(f"server {each};" for each in servers)
    return f"""worker_processes {workers}; stream {{ upstream app {{ {lines} {upstream} }}
        server {{ listen {listen}; proxy_pass app; {server} }} }}"""


def greets(name):
    return lambda connection: connection.sendall(name)


def read_all(connection):
    return connection.makefile("rb").read()


def greetings(raw, count, **options):
    return [raw(**options).read_to_close() for _ in range(count)]


def test_client_that_half_closes_gets_the_reply_and_then_the_end(edge, raw, backend):
    edge(config([backend(lambda connection: connection.sendall(read_all(connection)[::-1]))]))
    sent = b"".join(generate(8_000_000))
    connection = raw().send(sent)
    connection.half_close()
    assert digest(connection.read_to_close()) == digest(sent[::-1]) and not connection.was_reset


def test_tls_passes_through_untouched(edge, endpoint, upstream, ca):
    secure = upstream(reply(200, "inside"), certificate=ca.issue("localhost"))
    server = edge(config([secure.address], listen="127.0.0.1:@https_port@"))
    assert server.client("https").get("/").text == "inside"


def test_connections_are_balanced_and_a_dead_server_is_passed_over(edge, raw, backend, free_port):
    dead = f"127.0.0.1:{free_port()}"
    server = edge(config([backend(greets(b"a")), dead, backend(greets(b"b"))]))
    assert set(greetings(raw, 12)) == {b"a", b"b"}
    assert server.stderr.count(f"upstream {dead}: can't connect: Connection refused") == 1


def test_client_is_closed_when_no_server_may_be_tried(edge, raw, backend, free_port):
    servers = [f"127.0.0.1:{free_port()}", backend(greets(b"a"))]
    edge(config(servers, server="proxy_next_upstream off;"))
    assert greetings(raw, 2) == [b"", b"a"]


@pytest.mark.parametrize("method", ["ip_hash;", "hash $remote_addr consistent;"])
def test_hashing_sees_the_clients_address(edge, raw, backend, method):
    edge(config([backend(greets(name)) for name in (b"a", b"b")], method, workers=2))
    chosen = [set(greetings(raw, 3, source=f"127.0.{net}.1")) for net in range(1, 25)]
    assert all(len(each) == 1 for each in chosen) and set().union(*chosen) == {b"a", b"b"}


def test_health_check_only_connects(edge, raw, backend, free_port):
    port, heard = free_port(), []
    check = "health_check interval=50ms fails=1 passes=1;"
    server = edge(config([f"127.0.0.1:{port}", backend(greets(b"a"))], check))
    server.wait_for_log("fails its health checks")
    assert set(greetings(raw, 4)) == {b"a"} and "can't connect" not in server.stderr
    backend(lambda connection: heard.append(read_all(connection)), port=port)
    server.wait_for_log("passes its health checks again")
    assert wait_until(lambda: heard)[0] == b""


def test_idle_connection_is_closed(edge, raw, backend):
    ended = threading.Event()
    servers = [backend(lambda connection: (read_all(connection), ended.set()))]
    edge(config(servers).replace("stream {", "stream { proxy_timeout 200ms;"))
    assert raw().read_to_close() == b"" and ended.wait(TIMEOUT)


@pytest.mark.parametrize("header", ["on", "v2"], ids=["v1", "v2"])
def test_proxy_protocol_names_the_client_to_nginx(edge, free_port, header):
    port = free_port()
    server = edge(
        config([f"127.0.0.1:{port}"], server=f"proxy_protocol {header};", listen="@http_port@")
    )
    edge.nginx(
        f"""server {{ listen 127.0.0.1:{port} proxy_protocol; return 200
            "$proxy_protocol_addr $proxy_protocol_server_addr:$proxy_protocol_server_port"; }}"""
    )
    response = server.client("http1", source="127.0.0.9").get("/")
    assert response.text == f"127.0.0.9 127.0.0.1:{server.endpoint.http_port}"


@pytest.mark.parametrize(
    "text, message",
    [
        ("server { listen 9; }", 'needs "proxy_pass"'),
        ("server { proxy_pass a:1; }", "no address to listen on"),
        ("server { listen 9; proxy_pass nowhere; }", "no upstream's name"),
        ("server { listen 127.0.0.1; proxy_pass a:1; }", "needs a port"),
        ("server { listen 80; proxy_pass a:1; }", "has a site or a relay already"),
        ("server { listen 9 udp; proxy_pass a:1; proxy_protocol on; }", "over UDP"),
        ("server { listen 9 udp; proxy_pass a:1; quic_lb; }", "needs a QUIC ID"),
        (
            "upstream u { server a:1; hash $uri; } server { listen 9; proxy_pass u; }",
            "unknown variable $uri",
        ),
        ("proxy_timeout soon; server { listen 9; proxy_pass a:1; }", "soon"),
        ("max_flows 1; max_flows 2; server { listen 9; proxy_pass a:1; }", "duplicate"),
    ],
    ids=range(10),
)
def test_bad_relay_is_refused_once(edge, text, message):
    done = edge.run("-t", config=f"stream {{ {text} }} server {{ listen 80; }}")
    assert done.returncode != 0 and message in done.stderr and done.stderr.count("^") == 1


UDP = "127.0.0.1:@http_port@ udp"


def ask(client, question=b"?"):
    client.send(question)
    return client.recv(65535)


def echoes(data, _client):
    return [data]


def test_datagrams_keep_their_bounds_and_come_back_from_the_address_asked(edge, backend, datagrams):
    edge(config([backend(echoes, udp=True)], listen="@http_port@ udp"))
    client = datagrams("127.0.0.7")
    for size in (0, 1, 1200, 60000):
        assert ask(client, b"".join(generate(size))) == b"".join(generate(size))

    segment_option = 103
    client.sendmsg([b"aabbc"], [(socket.IPPROTO_UDP, segment_option, struct.pack("H", 2))])
    assert [client.recv(9) for _ in range(3)] == [b"aa", b"bb", b"c"]


def test_each_client_keeps_one_flow_to_one_server(edge, backend, datagrams):
    def names(name):
        return backend(lambda data, flow: [b"%s %d %s" % (name, flow[1], data)] * 2, udp=True)

    edge(config([names(b"a"), names(b"b")], listen=UDP, workers=2))
    clients = [datagrams() for _ in range(40)]
    seen = [set() for _ in clients]
    for _ in range(3):
        for number, client in enumerate(clients):
            client.send(b"%d" % number)
        for answers, client in zip(seen, clients):
            answers |= {client.recv(99), client.recv(99)}
    parts = [answer.split() for (answer,) in seen]
    assert [int(number) for _, _, number in parts] == list(range(40))
    assert {name for name, _, _ in parts} == {b"a", b"b"} and len({p[1] for p in parts}) == 40


def test_flows_are_capped_across_workers_and_expire(edge, backend, datagrams):
    settings = "max_flows 5; proxy_timeout 1s;"
    server = edge(config([backend(echoes, udp=True)], server=settings, listen=UDP, workers=4))
    server.wait_for_log("listening on udp")
    idle = len(server.descriptors())
    admitted = [datagrams() for _ in range(5)]
    assert [ask(client) for client in admitted] == [b"?"] * 5
    for _ in range(50):
        datagrams().send(b"flood")
    server.wait_for_log("as many flows as it may")
    assert ask(admitted[0]) == b"?" and len(server.descriptors()) <= idle + 5
    wait_until(lambda: len(server.descriptors()) == idle)
    assert ask(datagrams()) == b"?"


def test_longest_idle_flow_makes_way_but_a_flood_spares_those_in_use(edge, backend, datagrams):
    def names_port(_data, client):
        return [b"%d" % client[1]]

    server = edge(config([backend(names_port, udp=True)], server="max_flows 3;", listen=UDP))
    in_use, idle = datagrams(), datagrams()
    flows = [ask(client) for client in (in_use, in_use, idle)]
    assert all(ask(datagrams()) for _ in range(20))
    assert ask(in_use) == flows[0] and ask(idle)
    assert server.stderr.count("closing the longest idle") == 1


def test_relayed_clients_that_never_spoke_make_way(edge, raw, upstream):
    backend = upstream()
    edge("events { worker_connections 3; }" + config([backend.address]))
    request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
    talker = raw().send(request)
    assert talker.response().text == "ok"
    silent = [raw() for _ in range(2)]
    wait_until(lambda: backend.connections == 3)
    assert raw().send(request).response().text == "ok"
    assert silent[0].read_to_close() == b"" and talker.send(request).response().text == "ok"


def test_flow_to_a_closed_port_moves_to_the_next_server(edge, backend, datagrams, free_port):
    dead = f"127.0.0.1:{free_port()}"
    server = edge(config([dead, backend(echoes, udp=True)], listen=UDP))
    client = datagrams()
    client.send(b"lost")
    server.wait_for_log(f"upstream {dead}: Connection refused")
    assert ask(client) == b"?"


def change_port(connection):
    with connection.socket as old:
        connection.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        connection.socket.connect(old.getpeername())


@pytest.mark.parametrize("key", ["", "key=" + "0f" * 16], ids=["plaintext", "encrypted"])
def test_quic_client_keeps_its_server_as_its_port_changes(edge, free_port, key):
    ports = {"0a": free_port(), "0b": free_port()}
    servers = [f"127.0.0.1:{port} quic_id={name}" for name, port in ports.items()]
    balancer = edge(config(servers, server=f"quic_lb {key};", listen="127.0.0.1:@https_port@ udp"))
    for name, port in ports.items():
        edge(
            f"""server {{ listen 127.0.0.1:{port} quic; quic_lb server_id={name} {key};
                ssl_certificate @cert@; ssl_certificate_key @key@; return 200 {name}; }}"""
        )
    seen = []
    for _ in range(4):
        client = balancer.client("h3")
        answers = {client.get("/").text}
        for _ in range(5):
            change_port(client.connections[0])
            answers.add(client.get("/").text)
        assert len(answers) == len(client.connections) == 1
        seen += answers
    assert set(seen) == set(ports)


@pytest.mark.parametrize(
    "outer, inner, greeting",
    [
        ("proxy_next_upstream off;", "proxy_next_upstream on;", b"a"),
        ("proxy_next_upstream off;", "proxy_next_upstream_tries 2;", b""),
        ("proxy_next_upstream_tries 1;", "proxy_next_upstream on;", b""),
        ("proxy_timeout 5s; proxy_next_upstream off;", "", b""),
        ("proxy_timeout 5s; proxy_next_upstream on;", "", b"a"),
    ],
)
def test_moving_on_and_its_tries_are_inherited_apart(
    edge, raw, backend, free_port, outer, inner, greeting
):
    servers = [f"127.0.0.1:{free_port()}", backend(greets(b"a"))]
    edge(config(servers, server=inner).replace("stream {", "stream {" + outer))
    assert greetings(raw, 1) == [greeting]


def test_inner_resolver_replaces_the_stream_blocks(edge, raw, backend, free_port):
    port = backend(greets(b"a")).partition(":")[2]
    with (
        contextlib.closing(NameServer(free_port())) as outer,
        contextlib.closing(NameServer(free_port())) as inner,
    ):
        inner.records["app.test"] = ["127.0.0.1"]
        text = config([f"app.test:{port}"], f"resolver {inner.address};")
        edge(text.replace("stream {", f"stream {{ resolver {outer.address};"))
        assert greetings(raw, 1) == [b"a"] and not outer.queries


def test_connection_that_a_stop_cuts_does_not_look_finished(edge, raw, backend):
    servers = [backend(lambda connection: (connection.sendall(b"part"), read_all(connection)))]
    server = edge("worker_shutdown_timeout 50ms;" + config(servers))
    connection = raw()
    connection.read_until(b"part")
    server.stop()
    assert connection.read_to_close() == b"" and connection.was_reset


def test_server_may_be_a_unix_socket(edge, upstream, folder):
    server = edge(config([upstream(reply(200, "inside"), path=folder / "app.sock").address]))
    assert server.client("http1").get("/").text == "inside"
