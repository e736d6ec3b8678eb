"""Workers that a reload adds have no sockets of their own, and still take their share."""

import contextlib
import os
import resource
import select
import socket

from harness.metrics import scrape
from harness.process import status_field
from harness.settings import WINDOWS

REQUEST = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"


def site(workers, connections):
    return f"""worker_processes {workers}; worker_connections {connections};
        server {{ @listen@ location / {{ return 200 ok; }} location /metrics {{ metrics; }} }}"""


def test_every_slot_of_every_worker_can_be_filled(edge):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = edge(site(1, 200))
    assert server.reload(site(4, 200))
    connections = [server.raw().send(REQUEST) for _ in range(760)]
    assert {each.response().text for each in connections} == {"ok"}
    assert {each.send(REQUEST).response().text for each in connections} == {"ok"}
    assert scrape(server.client("http1"))("edge_connections_open", transport="tcp") == 761


def test_quic_clients_are_spread_over_the_workers(edge):
    """The first worker alone has no room for them all."""
    server = edge(site(1, 20))
    early = server.client("h3")
    assert early.get("/").text == "ok"
    assert server.reload(site(4, 20))
    clients = [early, *(server.client("h3") for _ in range(28))]
    assert {client.get("/").text for client in clients} == {"ok"}
    assert server.reload(site(2, 20))
    assert {client.get("/").text for client in clients} == {"ok"}
    assert {len(client.connections) for client in clients} == {1}


def wake_counts(server):
    threads = os.listdir(f"/proc/{server.pid}/task")
    return {each: int(status_field(each, "voluntary_ctxt_switches")) for each in threads}


def test_udp_flows_are_spread_and_stay_where_they_are(edge, free_port):
    config = """worker_processes %d;
        stream { server { listen 127.0.0.1:@http_port@ udp; proxy_pass 127.0.0.1:@backend@; } }"""
    with contextlib.ExitStack() as stack:
        made = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(81))
        backend, *clients = map(stack.enter_context, made)
        for each in backend, *clients:
            each.settimeout(10)
        backend.bind(("127.0.0.1", free_port()))
        server = edge(config % 1, backend=backend.getsockname()[1])

        def seen_as(client):
            client.sendto(b"ping", ("127.0.0.1", server.endpoint.http_port))
            _, flow = backend.recvfrom(4)
            backend.sendto(b"pong", flow)
            # Wine refuses a datagram while another worker is still sending on the same socket.
            if WINDOWS and not select.select([client], [], [], 2)[0]:
                backend.sendto(b"pong", flow)
            assert client.recv(4) == b"pong"
            return flow

        early = [seen_as(client) for client in clients[:10]]
        assert server.reload(config % 4)
        before = wake_counts(server)
        flows = [seen_as(client) for client in clients]
        assert flows[:10] == early
        assert sum(count > before[each] + 2 for each, count in wake_counts(server).items()) == 4
        for workers in 7, 2, 1:
            assert server.reload(config % workers)
            assert [seen_as(client) for client in clients] == flows
