"""The memory that a server holds for each idle WebSocket tunnel, and for each UDP flow."""

import contextlib
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import servers
from .machine import BenchError, Machine
from .rows import PROXY, UDP, Row, Setup
from .servers import Server

# With two descriptors each, at both ends, they fit a limit of 20,000.
COUNT = 9000
# The first few pay for buffers and tables that all share.
WARM_UP = 50
UPGRADE = b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
# RFC 6455's example of a key, and the answer to it.
KEY = b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
ACCEPT = b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
FRAME = b"\x81\x02hi"

Opener = Callable[[contextlib.ExitStack, socket.socket, Server], None]


@dataclass(frozen=True)
class Footprint:
    name: str
    row: Row
    open_one: Opener
    # The most that edge-cli may hold for each.
    most_bytes: int


def expect(sock: socket.socket, ending: bytes) -> None:
    received = b""
    while not received.endswith(ending):
        if not (more := sock.recv(4096)):
            raise BenchError(f"a tunnel was closed after {received[:60]!r}")
        received += more


def open_tunnel_to(
    stack: contextlib.ExitStack, upstream: socket.socket, port: int, path: bytes
) -> tuple[socket.socket, socket.socket]:
    """Returns the client's end and the upstream's."""
    address = ("127.0.0.1", port)
    client = stack.enter_context(socket.create_connection(address, servers.START_SECONDS))
    client.sendall(b"GET " + path + b" HTTP/1.1\r\nHost: x\r\n" + KEY + UPGRADE)
    accepted = stack.enter_context(upstream.accept()[0])
    accepted.settimeout(servers.START_SECONDS)
    expect(accepted, b"\r\n\r\n")
    accepted.sendall(b"HTTP/1.1 101 Switching Protocols\r\n" + ACCEPT + UPGRADE)
    expect(client, b"\r\n\r\n")
    return client, accepted


def passes_frames(client: socket.socket, accepted: socket.socket) -> None:
    for sender, receiver in ((client, accepted), (accepted, client)):
        sender.sendall(FRAME)
        expect(receiver, FRAME)


def open_tunnel(stack: contextlib.ExitStack, upstream: socket.socket, server: Server) -> None:
    passes_frames(*open_tunnel_to(stack, upstream, server.port, b"/"))


def open_flow(stack: contextlib.ExitStack, upstream: socket.socket, server: Server) -> None:
    client = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    client.settimeout(servers.START_SECONDS)
    client.sendto(FRAME, ("127.0.0.1", server.port))
    upstream.sendto(*upstream.recvfrom(4096))
    expect(client, FRAME)


def resident_bytes(server: Server) -> int:
    status = Path(f"/proc/{server.pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^Rss(?:Anon|Shmem):\s+(\d+)", status, re.M)))


def measure(machine: Machine, name: str, footprint: Footprint) -> float:
    """The growth of the server's resident memory, for each."""
    udp = footprint.row.protocol == "udp"
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(servers.bound_socket(udp))
        if not udp:
            upstream.listen()
        port = upstream.getsockname()[1]
        server = stack.enter_context(
            servers.start(machine, name, footprint.row, machine.server_core, port)
        )
        readings = []
        for count in (WARM_UP, COUNT):
            for _ in range(count):
                footprint.open_one(stack, upstream, server)
            readings.append(resident_bytes(server))
    return (readings[1] - readings[0]) / COUNT


WEBSOCKET = Setup(
    PROXY.shared,
    nginx="""proxy_http_version 1.1; proxy_buffer_size 4k;
    proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;""",
    haproxy=PROXY.haproxy,
    upstream="http1",
)
CLIENTS = COUNT + WARM_UP

FOOTPRINTS = [
    Footprint("memory-tunnel", Row("", "http1", WEBSOCKET, connections=CLIENTS), open_tunnel, 1024),
    Footprint("memory-udp-flow", Row("", "udp", UDP, connections=CLIENTS), open_flow, 512),
]


def table(results: dict[Footprint, dict[str, float]], names: list[str]) -> str:
    lines = [f"| Row | At most | {' | '.join(names)} |", "|---" * (2 + len(names)) + "|"]
    for footprint, sizes in results.items():
        cells = [f"{sizes[name]:,.0f} B" if name in sizes else "-" for name in names]
        lines.append(f"| {footprint.name} | {footprint.most_bytes:,} B | {' | '.join(cells)} |")
    return "\n".join(lines)
