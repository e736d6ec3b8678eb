"""The memory that a server holds for each idle connection, WebSocket tunnel and UDP flow."""

import contextlib
import re
import socket
import ssl
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from . import servers
from .content import HELLO
from .load import h2load_options
from .machine import BenchError, Machine
from .rows import FIXED, UDP, WEBSOCKET, Row
from .servers import Server
from .tunnels import FRAME, expect, open_to, pass_frames

COUNT = 9000
# With two descriptors each, they fit one client's share of a limit of 20,000.
TUNNEL_COUNT = 6000
# The first few pay for buffers and tables that all share.
WARM_UP = 50

UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
UNVERIFIED.check_hostname, UNVERIFIED.verify_mode = False, ssl.CERT_NONE

Opener = Callable[[contextlib.ExitStack, socket.socket, Server], None]


@dataclass(frozen=True)
class Footprint:
    name: str
    row: Row
    # None for QUIC, whose connections h2load opens.
    open_one: Opener | None
    # The most that edge-cli may hold for each. None: less than either peer.
    most_bytes: int | None
    count: int = COUNT

    def is_met(self, sizes: dict[str, float]) -> bool:
        ours, *others = sizes.values()
        return ours <= (self.most_bytes or min(others))


def open_tunnel(stack: contextlib.ExitStack, upstream: socket.socket, server: Server) -> None:
    pass_frames(open_to(stack, upstream, server.port, b"/"))


def open_flow(stack: contextlib.ExitStack, upstream: socket.socket, server: Server) -> None:
    client = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    client.settimeout(servers.START_SECONDS)
    client.sendto(FRAME, ("127.0.0.1", server.port))
    upstream.sendto(*upstream.recvfrom(4096))
    expect(client, FRAME)


def open_idle(secure: bool, stack: contextlib.ExitStack, _: socket.socket, server: Server) -> None:
    client = socket.create_connection(("127.0.0.1", server.port), servers.START_SECONDS)
    client = stack.enter_context(UNVERIFIED.wrap_socket(client) if secure else client)
    client.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
    expect(client, HELLO)


def open_by_h2load(
    stack: contextlib.ExitStack, machine: Machine, server: Server, row: Row, count: int
) -> None:
    """Each connection makes one request, and then waits a minute to make its second."""
    options = [f"-c{count}", f"-n{2 * count}", "--rps=0.016", f"-r{WARM_UP}", "--rate-period=100ms"]
    command = [str(machine.programs["h2load"]), *options, *h2load_options(row), server.url(row)]
    load = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    stack.callback(load.kill)
    time.sleep(count / WARM_UP / 10 + 2)
    if load.poll() is not None:
        raise BenchError(f"{server.name} didn't keep its QUIC connections")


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
        for count in (WARM_UP, footprint.count):
            if footprint.open_one:
                for _ in range(count):
                    footprint.open_one(stack, upstream, server)
            else:
                open_by_h2load(stack, machine, server, footprint.row, count)
            readings.append(resident_bytes(server))
    return (readings[1] - readings[0]) / footprint.count


CLIENTS = COUNT + WARM_UP

IDLE = Row("", "http1", FIXED, connections=CLIENTS)
TUNNELS = Row("", "http1", WEBSOCKET, connections=CLIENTS)

FOOTPRINTS = [
    Footprint("memory-plain", IDLE, partial(open_idle, False), 256),
    Footprint("memory-tls", replace(IDLE, protocol="https"), partial(open_idle, True), 6000, 3000),
    Footprint("memory-quic", replace(IDLE, protocol="h3"), None, 30_000, 1000),
    Footprint("memory-tunnel", TUNNELS, open_tunnel, 1024, TUNNEL_COUNT),
    Footprint("memory-udp-flow", Row("", "udp", UDP, connections=CLIENTS), open_flow, 512),
]


def table(results: dict[Footprint, dict[str, float]], names: list[str]) -> str:
    lines = [f"| Row | At most | {' | '.join(names)} |", "|---" * (2 + len(names)) + "|"]
    for footprint, sizes in results.items():
        cells = [f"{sizes[name]:,.0f} B" if name in sizes else "-" for name in names]
        most = f"{footprint.most_bytes:,} B" if footprint.most_bytes else "the peers'"
        lines.append(f"| {footprint.name} | {most} | {' | '.join(cells)} |")
    return "\n".join(lines)
