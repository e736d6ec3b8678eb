"""One round of load on one server: wrk for HTTP/1, h2load for HTTP/2 and HTTP/3; or echoes.

Requests and CPU time are counted over the same span, which starts after connections are set up.
"""

import contextlib
import os
import pty
import re
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import datagrams, tunnels
from .configs import CIPHER, GROUP
from .machine import BenchError, Machine, pinned
from .rows import Row
from .servers import Server

# Time for every handshake of a row, and for congestion windows to open.
WARM_UP_SECONDS = 0.15
# A generator ends itself this long after it should have been stopped.
GRACE_SECONDS = 10


@dataclass(frozen=True)
class Sample:
    requests: float
    seconds: float
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds

    @property
    def cost(self) -> float:
        """Microseconds of the server's CPU per request."""
        return 1e6 * self.cpu_seconds / self.requests

    @property
    def utilisation(self) -> float:
        return self.cpu_seconds / self.seconds


def run(machine: Machine, server: Server, row: Row, seconds: float) -> Sample:
    generator = run_h2load if row.protocol in ("h2", "h3") else run_wrk
    sample = (run_echoes if server.echo else generator)(machine, server, row, seconds)
    if sample.requests == 0:
        raise BenchError(f"{server.name} answered nothing in a round")
    return sample


def header_options(row: Row) -> list[str]:
    return [part for header in row.headers for part in ("-H", header)]


def h2load_options(row: Row) -> list[str]:
    tls = [f"--alpn-list={row.protocol}", f"--groups={GROUP}", f"--tls13-ciphers={CIPHER}"]
    return [*tls, *header_options(row)]


def run_wrk(machine: Machine, server: Server, row: Row, seconds: float) -> Sample:
    counter = machine.folder / "counter"
    counter.write_bytes(bytes(8))

    def read() -> tuple[float, float, float]:
        return struct.unpack("d", counter.read_bytes())[0], time.monotonic(), server.cpu_seconds()

    options = ["-t1", f"-c{row.connections}", f"-d{int(seconds) + GRACE_SECONDS}"]
    options += [*header_options(row), "-s", str(Path(__file__).with_name("count.lua"))]
    options += [server.url(row), "--", str(counter), row.path, str(row.choices), str(row.clients)]
    options += [row.order]
    options += [str(machine.folder / f"site{row.upload}")] if row.upload else []
    command = pinned(machine.load_core, "wrk", *options)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        while read()[0] <= row.connections and wrk.poll() is None:
            time.sleep(0.01)
        time.sleep(WARM_UP_SECONDS)
        before = read()
        time.sleep(seconds)
        after = read()
        wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]

    result = re.search(r"^result (\d+) (\d+) 0$", output, re.MULTILINE)
    if not result or result[2] != (result[1] if row.status >= 400 else "0"):
        raise BenchError(f"requests to {server.name} failed under load:\n{output}")
    return Sample(*(end - start for start, end in zip(before, after)))


def run_h2load(machine: Machine, server: Server, row: Row, seconds: float) -> Sample:
    options = [f"-c{row.connections}", f"-m{row.streams}", f"-D{seconds * 1000:.0f}ms"]
    options += [f"--warm-up-time={WARM_UP_SECONDS * 1000:.0f}ms", *h2load_options(row)]
    options += [f"--data={machine.folder}/site{row.upload}"] if row.upload else []
    command = pinned(machine.load_core, machine.programs["h2load"], *options, server.url(row))
    # On a terminal h2load prints each line at once, and two of them mark the measured span.
    reader, writer = pty.openpty()
    marks, output = [], ""
    with subprocess.Popen(command, stdout=writer, stderr=writer), open(reader) as lines:
        os.close(writer)
        try:
            for line in lines:
                if line.startswith("Main benchmark duration is"):
                    marks.append((time.monotonic(), server.cpu_seconds()))
                output += line
        except OSError:
            pass  # A terminal ends with EIO.

    result = re.search(r"(\d+) succeeded, 0 failed, 0 errored, 0 timeout", output)
    if not result or len(marks) != 2:
        raise BenchError(f"requests to {server.name} failed under load:\n{output}")
    return Sample(int(result[1]), *(end - start for start, end in zip(*marks)))


def open_echoes(stack: contextlib.ExitStack, server: Server, row: Row) -> Iterator[int]:
    assert server.echo
    each = range(row.connections)
    if row.protocol == "udp":
        clients = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in each]
        return datagrams.round_trips(server.port, server.echo, clients)
    opened = [tunnels.open_to(stack, server.echo, server.port, b"/") for _ in each]
    return tunnels.round_trips(opened)


def run_echoes(_machine: Machine, server: Server, row: Row, seconds: float) -> Sample:
    """A request is a datagram or a WebSocket message, there and back."""
    with contextlib.ExitStack() as stack:
        waves = open_echoes(stack, server, row)
        datagrams.count_for(waves, WARM_UP_SECONDS)
        start, cpu = time.monotonic(), server.cpu_seconds()
        count = datagrams.count_for(waves, seconds)
        sample = Sample(count, time.monotonic() - start, server.cpu_seconds() - cpu)
    return sample
