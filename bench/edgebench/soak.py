"""A long mixed load, with reloads and failing upstreams. Memory and descriptors must stay flat."""

import contextlib
import itertools
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator

from . import servers
from .budgets import Budget, Figure, outcome_of, reload, status_field
from .machine import Machine
from .rows import GZIP, PROXY, Row, Setup

MINUTES = 15
PHASE_SECONDS = 10
PATHS = ("/", "/10k.bin", "/text.html", "/100k.bin", "/flaky/")
# What the flaky upstream says before it closes, in turn.
MISDEEDS = (b"", b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut")


def misbehave(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for misdeed in itertools.cycle(MISDEEDS):
            with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                connection.sendall(misdeed)


@contextlib.contextmanager
def mixed_server(machine: Machine, name: str) -> Iterator[tuple[servers.Server, int]]:
    """The server, and its QUIC port."""
    with socket.create_server(("127.0.0.1", 0)) as flaky:
        threading.Thread(target=misbehave, args=(flaky,), daemon=True).start()
        quic = servers.free_port(Row("quic", "h3", PROXY))
        site = f"""listen 127.0.0.1:{quic} quic; {GZIP} {PROXY.shared} access_log /dev/null;
            location ~ bin$ {{ root site; }}
            location /flaky/ {{ proxy_pass http://127.0.0.1:{flaky.getsockname()[1]}; }}"""
        row = Row("soak", "https", Setup(site, upstream="http1"))
        with servers.start_all(machine, [name], row) as (server,):
            yield server, quic
        flaky.shutdown(socket.SHUT_RDWR)


def start_phase(machine: Machine, protocol: str, port: int) -> "subprocess.Popen[str]":
    """It ends in the middle of its requests."""
    options = ["-c8", "-m1" if protocol == "http/1.1" else "-m4", "--rps=25", f"-D{PHASE_SECONDS}"]
    options += [f"--alpn-list={protocol}", "-H", "accept-encoding: gzip"]
    urls = [f"https://127.0.0.1:{port}{path}" for path in PATHS]
    command = [str(machine.programs["h2load"]), *options, *urls]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def soak(machine: Machine, name: str) -> list[Figure]:
    memory, descriptors, answered = [], [], 0
    with mixed_server(machine, name) as (server, quic):
        ports = {"http/1.1": server.port, "h2": server.port, "h3": quic}
        for _ in range(MINUTES * 60 // PHASE_SECONDS):
            loads = [start_phase(machine, *each) for each in ports.items()]
            for _ in range(PHASE_SECONDS - 1):
                time.sleep(1)
                reload(server)
            memory.append(status_field(server.pid, "RssAnon")[0])
            descriptors.append(len(os.listdir(f"/proc/{server.pid}/fd")))
            answered += sum(outcome_of(load)[0] for load in loads)
    third = len(memory) // 3
    memory_growth, descriptor_growth = (
        max(each[-third:]) / max(each[:third]) for each in (memory, descriptors)
    )
    return [
        Figure(f"Requests answered in {MINUTES} minutes, with a reload a second", answered),
        Figure("KiB at most", max(memory)),
        Figure("Peak memory of the last third, over the first's", memory_growth, 1.1),
        Figure("The same for descriptors", descriptor_growth, 1.1),
    ]


SOAK = Budget("soak", soak)
