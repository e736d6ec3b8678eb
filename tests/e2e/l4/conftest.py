"""Servers and clients for the TCP and UDP proxies."""

import contextlib
import socket
import socketserver
import threading

import pytest

from harness import wait_until
from harness.settings import TIMEOUT


class TcpServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    block_on_close = False


@pytest.fixture
def backend(free_port):
    """`backend(function)` serves TCP connections with it, or with `udp` answers each datagram."""
    with contextlib.ExitStack() as stack:

        def start(function, udp=False, port=None):
            def handle(request, client, _server):
                if udp:
                    for answer in function(request[0], client):
                        request[1].sendto(answer, client)
                else:
                    with contextlib.suppress(ConnectionError):
                        function(request)

            kind = socketserver.UDPServer if udp else TcpServer
            server = stack.enter_context(kind(("127.0.0.1", port or free_port()), handle))
            server.max_packet_size = 65535
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            return "127.0.0.1:%d" % server.server_address[1]

        yield start


@pytest.fixture
def datagrams(endpoint):
    """`datagrams()` makes a client's socket."""
    with contextlib.ExitStack() as stack:

        def connect(host="127.0.0.1", source="127.0.0.1"):
            client = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            client.settimeout(TIMEOUT)
            client.bind((source, 0))
            client.connect((host, endpoint.http_port))
            return client

        yield connect


@pytest.fixture(params=["edge", "nginx"])
def either(request, edge):
    """Starts the inside of a stream block. A test that uses it must pass on nginx as well."""
    start = edge if request.param == "edge" else edge.nginx_stream
    return lambda text, after="", **values: start(f"stream {{ {text} }} {after}", **values)


@pytest.fixture
def logged(folder):
    """`logged(count)` waits for that many lines in @folder@/stream.log, and returns them."""

    def read(count):
        def lines():
            found = (folder / "stream.log").read_text().splitlines()
            return len(found) >= count and found

        return wait_until(lines, f"{count} lines in the log")

    return read
