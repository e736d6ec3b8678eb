"""Whether the memory that a burst of connections and requests took goes back to the system."""

import re
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import servers
from .budgets import Budget, Figure
from .footprint import resident_bytes
from .machine import BenchError, Machine, pinned
from .rows import STATIC, Row

CALM_SECONDS = 3
IDLE_SECONDS = 2
# What may stay of the burst's growth. The heap's pages are partly used, and libev's table stays.
MOST_KEPT_PERCENT = 10


def ask(machine: Machine, server: servers.Server, row: Row, requests: int) -> int:
    """Returns the most resident memory that the server had meanwhile."""
    protocol = "http/1.1" if row.protocol == "https" else row.protocol
    options = [f"-c{row.connections}", f"-m{row.streams}", f"-n{requests}"]
    options += [f"--alpn-list={protocol}"]
    command = pinned(machine.load_core, machine.programs["h2load"], *options, server.url(row))
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
        while load.poll() is None:
            peak = max(peak, resident_bytes(server))
            time.sleep(0.01)
        output = load.communicate()[0]
    if not re.search(rf"\b{requests} succeeded", output):
        raise BenchError(f"some requests of the burst failed:\n{output}")
    return peak


def worker_switches(pid: int) -> int:
    """Leaves out edge-cli's first thread, which looks for changed certificates twice a second."""
    threads = (path for path in Path(f"/proc/{pid}/task").iterdir() if path.name != str(pid))
    texts = ((path / "status").read_text() for path in threads)
    return sum(int(found) for text in texts for found in re.findall(r"switches:\s+(\d+)", text))


def burst(row: Row, machine: Machine, name: str) -> list[Figure]:
    with servers.start_all(machine, [name], row) as (server,):
        ask(machine, server, replace(row, connections=1, streams=1), 10)
        before = resident_bytes(server)
        peak = ask(machine, server, row, 4 * row.connections * row.streams)
        time.sleep(CALM_SECONDS)
        after = resident_bytes(server)
        switches = worker_switches(server.pid)
        time.sleep(IDLE_SECONDS)
        wakes = worker_switches(server.pid) - switches
    kept = 100 * (after - before) / max(peak - before, 1)
    return [
        Figure("KiB resident before the burst", before // 1024),
        Figure("At its peak", peak // 1024),
        Figure(f"{CALM_SECONDS} seconds after it", after // 1024),
        Figure("Percentage of the growth that is kept", kept, MOST_KEPT_PERCENT),
        Figure(f"The worker's wake-ups in the next {IDLE_SECONDS} seconds", wakes, 0),
    ]


BURSTS = [
    Budget(row.name, partial(burst, row))
    for row in (
        Row("memory-burst-tls", "https", STATIC, "/10k.bin", connections=3000),
        Row("memory-burst-h2", "h2", STATIC, "/10k.bin", connections=500, streams=20),
    )
]
