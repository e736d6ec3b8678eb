"""Figures that have a limit of their own: what reloads cost clients, and a server its host."""

import contextlib
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import servers, tunnels
from .machine import BenchError, Machine, pinned
from .rows import PROXY, Row, Setup

RELOAD_SECONDS = 20
RELOAD_INTERVAL = 0.2
RELOADS = 1000
FRAMES = 5000
STARTS = 21
IDLE_SECONDS = 5


@dataclass(frozen=True)
class Figure:
    meaning: str
    value: float
    most: float | None = None

    @property
    def is_good(self) -> bool:
        return self.most is None or self.value <= self.most


@dataclass(frozen=True)
class Budget:
    name: str
    run: Callable[[Machine, str], list[Figure]]


def status_field(pid: int, field: str) -> list[int]:
    """For each thread."""
    texts = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return [int(found) for text in texts for found in re.findall(rf"{field}:\s+(\d+)", text)]


def reload(server: servers.Server) -> None:
    with server.log.open() as log:
        log.seek(0, os.SEEK_END)
        os.kill(server.pid, signal.SIGHUP)
        deadline, said = time.monotonic() + servers.START_SECONDS, ""
        while "is reloaded" not in (said := said + log.read()):
            if time.monotonic() > deadline:
                raise BenchError(f"a reload failed: {said[-300:]}")
            time.sleep(0.001)


def start_h2load(machine: Machine, protocol: str, port: int) -> "subprocess.Popen[str]":
    options = ["-c16", "-m1" if protocol == "http/1.1" else "-m4", f"-D{RELOAD_SECONDS}"]
    options += [f"--alpn-list={protocol}", f"https://127.0.0.1:{port}/"]
    command = pinned(machine.load_core, machine.programs["h2load"], *options)
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def outcome_of(load: "subprocess.Popen[str]") -> tuple[int, int]:
    """How many requests succeeded, and how many didn't."""
    output = load.communicate()[0]
    found = re.search(r"(\d+) succeeded, (\d+) failed, (\d+) errored, (\d+) timeout", output)
    if not found or found[1] == "0":
        raise BenchError(f"h2load got nothing through:\n{output}")
    return int(found[1]), sum(map(int, found.groups()[1:]))


def reload_under_load(machine: Machine, name: str) -> list[Figure]:
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(servers.bound_socket(udp=False))
        upstream.listen()
        relayed = f"location /ws {{ proxy_pass http://127.0.0.1:{upstream.getsockname()[1]}; }}"
        plain = servers.free_port(Row("plain", "http1", PROXY))
        quic = servers.free_port(Row("quic", "h3", PROXY))
        listeners = f"listen 127.0.0.1:{plain}; listen 127.0.0.1:{quic} quic;"
        row = Row("reload", "https", Setup(PROXY.shared, relayed + listeners, upstream="http1"))
        (server,) = stack.enter_context(servers.start_all(machine, [name], row))
        tunnel = tunnels.open_to(stack, upstream, plain, b"/ws")
        ports = {"http/1.1": server.port, "h2": server.port, "h3": quic}
        loads = [stack.enter_context(start_h2load(machine, *each)) for each in ports.items()]
        start, reloads = time.monotonic(), 0
        while time.monotonic() < start + RELOAD_SECONDS:
            reload(server)
            tunnels.pass_frames(tunnel)
            reloads += 1
            time.sleep(max(0, start + reloads * RELOAD_INTERVAL - time.monotonic()))
        good, bad = zip(*map(outcome_of, loads))

        before = status_field(server.pid, "RssAnon")[0]
        for _ in range(RELOADS):
            reload(server)
        growth = status_field(server.pid, "RssAnon")[0] - before
        tunnels.pass_frames(tunnel)
    return [
        Figure(f"Requests on three HTTP versions during {reloads} reloads", sum(good)),
        Figure("Those that failed", sum(bad), 0),
        Figure(f"KiB of growth over {RELOADS:,} more reloads", growth, 256),
    ]


@dataclass(frozen=True)
class Host:
    process: "subprocess.Popen[str]"
    port: int
    start_microseconds: int


@contextlib.contextmanager
def frame_host(machine: Machine, name: str, frames: int) -> Iterator[Host]:
    program = machine.programs[name].parents[1] / "bench/frame_host"
    command = pinned(machine.server_core, program, "cert.pem", "key.pem", str(frames))
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=machine.folder, stdin=pipe, stdout=pipe, text=True) as host:
        assert host.stdout
        port, microseconds = map(int, host.stdout.readline().split())
        if port <= 0:
            raise BenchError("the host did not start")
        yield Host(host, port, microseconds)


def frames_under_load(machine: Machine, name: str) -> list[Figure]:
    with frame_host(machine, name, FRAMES) as host, contextlib.ExitStack() as stack:
        for options in (["-H", f"Connection: {each}"] for each in ("keep-alive", "close")):
            url = f"https://127.0.0.1:{host.port}/"
            command = pinned(machine.load_core, "wrk", "-t1", "-c32", "-d60", *options, url)
            wrk = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(wrk.terminate)
        times = [int(each) for each in host.process.communicate("\n")[0].split()]
    handshakes = times.pop()
    if handshakes < FRAMES // 10:
        raise BenchError(f"the load made only {handshakes} handshakes")
    return [
        Figure("Full P-256 handshakes in each `edge_poll()`", handshakes / FRAMES),
        Figure("Median ms in it, with a budget of 1 ms", statistics.median(times) / 1000),
        Figure("99th percentile", statistics.quantiles(times, n=100)[-1] / 1000, 2),
    ]


def at_rest(machine: Machine, name: str) -> list[Figure]:
    starts = []
    for _ in range(STARTS):
        with frame_host(machine, name, 0) as host:
            starts.append(host.start_microseconds / 1000)
    with frame_host(machine, name, 0) as host:
        time.sleep(0.2)
        before = sum(status_field(host.process.pid, "ctxt_switches"))
        time.sleep(IDLE_SECONDS)
        wakes = sum(status_field(host.process.pid, "ctxt_switches")) - before
        own, resident = (status_field(host.process.pid, key)[0] for key in ("RssAnon", "VmRSS"))
    return [
        Figure("Median ms from `edge_server_new()` to listening", statistics.median(starts), 5),
        Figure(f"Wake-ups in {IDLE_SECONDS} idle seconds", wakes, 0),
        Figure("KiB of the idle process's own memory", own, 3000),
        Figure("With the code that is mapped, the C library's included", resident),
    ]


BUDGETS = [
    Budget("reload", reload_under_load),
    Budget("host-frames", frames_under_load),
    Budget("host-idle", at_rest),
]


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.2f}"


def table(results: dict[Budget, list[Figure]]) -> str:
    lines = ["| Row | Measure | Figure | At most |", "|---|---|---|---|"]
    lines += [
        f"| {row.name} | {figure.meaning} | {number(figure.value)} | {number(figure.most)} |"
        for row, figures in results.items()
        for figure in figures
    ]
    return "\n".join(lines)
