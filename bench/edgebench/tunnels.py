"""WebSocket load: tunnels through a server, with both of their ends in this process."""

import contextlib
import socket
from collections.abc import Iterator

from .machine import BenchError
from .servers import START_SECONDS

UPGRADE = b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
# RFC 6455's example of a key, and the answer to it.
KEY = b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
ACCEPT = b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
FRAME = b"\x81\x02hi"

# The client's end and the upstream's.
Tunnel = tuple[socket.socket, socket.socket]


def expect(sock: socket.socket, ending: bytes) -> None:
    received = b""
    while not received.endswith(ending):
        if not (more := sock.recv(4096)):
            raise BenchError(f"a connection was closed after {received[:60]!r}")
        received += more


def open_to(stack: contextlib.ExitStack, upstream: socket.socket, port: int, path: bytes) -> Tunnel:
    client = stack.enter_context(socket.create_connection(("127.0.0.1", port), START_SECONDS))
    client.sendall(b"GET " + path + b" HTTP/1.1\r\nHost: x\r\n" + KEY + UPGRADE)
    accepted = stack.enter_context(upstream.accept()[0])
    accepted.settimeout(START_SECONDS)
    expect(accepted, b"\r\n\r\n")
    accepted.sendall(b"HTTP/1.1 101 Switching Protocols\r\n" + ACCEPT + UPGRADE)
    expect(client, b"\r\n\r\n")
    return client, accepted


def pass_frames(*tunnels: Tunnel) -> None:
    """One each way, on all of them at once."""
    for sender, receiver in ((0, 1), (1, 0)):
        for ends in tunnels:
            ends[sender].sendall(FRAME)
        for ends in tunnels:
            expect(ends[receiver], FRAME)


def round_trips(tunnels: list[Tunnel]) -> Iterator[int]:
    while True:
        pass_frames(*tunnels)
        yield len(tunnels)
