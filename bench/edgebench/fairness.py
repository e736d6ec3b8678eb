"""Latency at a held rate, and what established clients keep under a storm of new ones."""

import contextlib
import ssl
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from statistics import mean, median
from typing import NamedTuple

from . import gate, report, servers
from .machine import BenchError, Machine, pinned
from .measure import Schedule
from .rows import FIXED, PROXY, STATIC, Row, Setup
from .servers import Server

HELD_SHARE = 0.6
# Of 15 rounds between equals, one loses this many about once in 60 runs.
LOST_SHARE = 0.8
KEPT_AT_LEAST = 0.7
ESTABLISHED = 64
STORMERS = 256
REQUEST = b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"


class Outcome(NamedTuple):
    rate: float
    p50: float
    p99: float


@dataclass(frozen=True)
class Standing:
    cells: dict[str, str]  # By server.
    against: str
    is_good: bool


@dataclass(frozen=True)
class Contest:
    name: str
    run: Callable[[Machine, list[str], Schedule], Standing]


def start_load(
    machine: Machine, port: int, connections: int, seconds: float, request: bytes, mode: str
) -> "subprocess.Popen[str]":
    file = machine.folder / f"request-{len(request)}"
    file.write_bytes(request)
    program = machine.programs["edge"].parents[1] / "bench/http_load"
    arguments = map(str, (port, connections, seconds, file, mode))
    command = pinned(machine.load_core, program, *arguments)
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def outcome_of(load: "subprocess.Popen[str]") -> Outcome:
    output = load.communicate()[0]
    if load.returncode != 0:
        raise BenchError("a request failed under load")
    return Outcome(*(float(word) for word in output.split()))


def in_rotation(
    running: list[Server], rounds: int, turn: Callable[[Server], Outcome]
) -> dict[str, list[Outcome]]:
    outcomes: dict[str, list[Outcome]] = {server.name: [] for server in running}
    for number in range(rounds):
        for step in range(len(running)):
            server = running[(number + step) % len(running)]
            outcomes[server.name].append(turn(server))
    return outcomes


def held_rate(row: Row, machine: Machine, names: list[str], schedule: Schedule) -> Standing:
    names = [name for name in names if servers.can_serve(name, row)]
    request = REQUEST.replace(b"/", row.path.encode(), 1)

    def turn(mode: str, server: Server) -> Outcome:
        arguments = (server.port, row.connections, schedule.seconds / 3, request, mode)
        return outcome_of(start_load(machine, *arguments))

    with servers.start_all(machine, names, row) as running:
        for server in running:
            gate.check(machine, server, row)
        full = in_rotation(running, 2, partial(turn, "full"))
        rate = HELD_SHARE * min(each[-1].rate for each in full.values())
        held = in_rotation(running, 3 * schedule.rounds, partial(turn, str(rate)))
    rival = "haproxy" if "haproxy" in names[1:] else names[1]
    # A stall of the machine multiplies a p99, so rounds are counted and not divided.
    lost = [ours.p99 > theirs.p99 for ours, theirs in zip(held[names[0]], held[rival])]
    cells = {
        name: f"{median(o.p50 for o in each):,.0f} and {median(o.p99 for o in each):,.0f} µs"
        for name, each in held.items()
    }
    against = f"at {rate:,.0f}/s, {rival}'s p99 is lower in {sum(lost)} of {len(lost)} rounds"
    return Standing(cells, against, mean(lost) < LOST_SHARE)


def client_hello() -> bytes:
    """It costs a server the key exchange and the signature each time, and the sender nothing."""
    context, output = ssl.create_default_context(), ssl.MemoryBIO()
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), output, server_hostname="x").do_handshake()
    return output.read()


def with_port(port: int) -> Setup:
    """The established clients speak plain HTTP, on a port of their own."""
    address = f"127.0.0.1:{port}"
    return Setup(f"listen {address}; {FIXED.shared}", haproxy=f"bind {address}\n{FIXED.haproxy}")


def storm(secure: bool, machine: Machine, names: list[str], schedule: Schedule) -> Standing:
    spare = [servers.bound_socket(udp=False) for _ in names]
    plain_ports = {name: int(each.getsockname()[1]) for name, each in zip(names, spare)}
    opening = client_hello() if secure else REQUEST
    storms: dict[str, list[float]] = {name: [] for name in names}
    busy: dict[str, list[float]] = {name: [] for name in names}

    def established(server: Server) -> Outcome:
        arguments = (plain_ports[server.name], ESTABLISHED, schedule.seconds, REQUEST)
        return outcome_of(start_load(machine, *arguments, "full"))

    def turn(server: Server) -> Outcome:
        quiet = established(server)
        arguments = (server.port, STORMERS, schedule.seconds + 0.2, opening, "storm")
        with start_load(machine, *arguments) as stormers:
            start, spent = time.monotonic(), server.cpu_seconds()
            stormy = established(server)
            busy[server.name].append((server.cpu_seconds() - spent) / (time.monotonic() - start))
            storms[server.name].append(outcome_of(stormers).rate)
        return stormy._replace(rate=stormy.rate / quiet.rate)

    with contextlib.ExitStack() as stack:
        running = []
        for name, reserved in zip(names, spare):
            reserved.close()
            row = Row("storm", "https" if secure else "http1", with_port(plain_ports[name]))
            running += stack.enter_context(servers.start_all(machine, [name], row))
        outcomes = in_rotation(running, schedule.rounds, turn)
    kept = {name: median(each.rate for each in outcomes[name]) for name in names}
    cells = {
        name: f"{kept[name]:.0%} beside {median(storms[name]):,.0f}/s, "
        f"{median(busy[name]):.0%} busy"
        for name in names
    }
    is_good = kept[names[0]] >= max(KEPT_AT_LEAST, *kept.values())
    # Or a server would win by leaving the storm unserved.
    ours, *others = (median(storms[name]) for name in names)
    is_good = is_good and ours >= min(others) / 2
    return Standing(cells, f"at least {KEPT_AT_LEAST:.0%}, and the most", is_good)


def held_rows(name: str, setup: Setup, path: str = "/") -> list[Contest]:
    row = Row(name, "http1", setup, path)
    return [
        Contest(f"held-{name}-{count}", partial(held_rate, replace(row, connections=count)))
        for count in (8, 64, 256)
    ]


CONTESTS = [
    *held_rows("fixed", FIXED),
    *held_rows("file-10k", STATIC, "/10k.bin"),
    *held_rows("proxy", PROXY),
    Contest("storm-connections", partial(storm, False)),
    Contest("storm-handshakes", partial(storm, True)),
]


def table(standings: dict[Contest, Standing], names: list[str]) -> str:
    lines = [["Row", "Verdict", *names, "Against"]]
    for contest, standing in standings.items():
        verdict = "met" if standing.is_good else "BEHIND"
        cells = [standing.cells.get(name, "-") for name in names]
        lines.append([contest.name, verdict, *cells, standing.against])
    return report.table(lines)
