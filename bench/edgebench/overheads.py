"""What edge-cli pays for a rate limit, wrong passwords, an access log, and more of anything."""

import base64
import contextlib
import itertools
import multiprocessing
import os
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.synchronize import Event

from . import gate, load, measure, servers
from .content import HELLO
from .machine import BenchError, Machine, pinned
from .measure import Ratio, Schedule
from .rows import FIXED, PROXY, SITES, Row, Setup, prefixes

CLIENTS = 100_000
FLOODERS = 1000
STALLED = 3000
# Each flooder guesses as fast as its address may, so the queue of checks stays full.
GUESSES_PER_SECOND = 5
PROBES = 1000
PROBE_PAUSE_SECONDS = 0.001
# bcrypt at cost 11.
USERS = "ann:$2y$11$abcdefghijklmnopqrstuuViuGI07N4McP9Kl.tD6XMEzyuvcY8LG\n"
GUESS = b"GET /in HTTP/1.1\r\nHost: x\r\nAuthorization: Basic %s\r\n\r\n"
REPLY = f'return 200 "{HELLO.decode()}";'


@dataclass(frozen=True)
class Overhead:
    """A ratio of edge-cli with a feature to edge-cli without, and the most that it may be."""

    name: str
    meaning: str
    most: float
    run: Callable[[Machine, str, Schedule], Ratio]


def against_plain_location(machine: Machine, name: str, row: Row, schedule: Schedule) -> Ratio:
    """The CPU per request of the row, over that of the same server's /b."""
    with servers.start_all(machine, [name], row) as (server,):
        entrants = [(server, row), (server, replace(row, path="/b"))]
        for entrant in entrants:
            gate.check(machine, *entrant)
        featured, plain = measure.rotate(machine, entrants, schedule)
    return Ratio.paired([each.cost for each in featured], [each.cost for each in plain])


def rate_limit(machine: Machine, name: str, schedule: Schedule) -> Ratio:
    # No bucket refills or runs dry during the run, so the zone holds every client.
    setup = Setup(
        f"""set_real_ip_from 127.0.0.1; location /b {{ {REPLY} }}
        location /a {{ limit_req rate=1r/m burst=1000000 nodelay; {REPLY} }}"""
    )
    limited = Row("limited", "http1", setup, "/a", clients=CLIENTS)
    return against_plain_location(machine, name, limited, schedule)


def access_log(machine: Machine, name: str, schedule: Schedule) -> Ratio:
    setup = Setup(f"location /b {{ {REPLY} }} location /a {{ access_log access.log; {REPLY} }}")
    log = machine.folder / "access.log"
    try:
        ratio = against_plain_location(machine, name, Row("logged", "http1", setup, "/a"), schedule)
        if not log.stat().st_size:
            raise BenchError("nothing was logged")
        return ratio
    finally:
        log.unlink(missing_ok=True)


def flood(port: int, biting: Event) -> None:
    """Guesses until it is ended, and sets the event once the server has run out of room."""
    # It may share its core with the probe, which must not have to wait for it.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    sources = (f"127.1.{number // 250}.{number % 250 + 1}" for number in range(FLOODERS))
    sockets = [socket.create_connection(("127.0.0.1", port), None, (each, 0)) for each in sources]
    waiting: set[socket.socket] = set()
    start = time.monotonic()
    for guess, sock in enumerate(itertools.cycle(sockets)):
        time.sleep(max(0, start + guess / (FLOODERS * GUESSES_PER_SECOND) - time.monotonic()))
        with contextlib.suppress(BlockingIOError):
            if sock in waiting and b" 503 " in sock.recv(4096, socket.MSG_DONTWAIT):
                biting.set()
            sock.sendall(GUESS % base64.b64encode(b"ann:%d" % guess))
            waiting.add(sock)


@contextlib.contextmanager
def flooding(port: int) -> Iterator[None]:
    biting = multiprocessing.Event()
    flooder = multiprocessing.Process(target=flood, args=(port, biting))
    flooder.start()
    try:
        if not biting.wait(servers.START_SECONDS):
            raise BenchError("the flood never filled the queue of checks")
        yield
        if not flooder.is_alive():
            raise BenchError("the flood ended early")
    finally:
        flooder.terminate()
        flooder.join()


def probe_p99(port: int) -> float:
    times = []
    with socket.create_connection(("127.0.0.1", port), servers.START_SECONDS) as sock:
        for _ in range(PROBES):
            time.sleep(PROBE_PAUSE_SECONDS)
            start = time.perf_counter()
            sock.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            answer = sock.recv(4096)
            times.append(time.perf_counter() - start)
            if not answer.endswith(HELLO):
                raise BenchError(f"a probe got {answer[:60]!r}")
    return statistics.quantiles(times, n=100)[-1]


def password_flood(machine: Machine, name: str, schedule: Schedule) -> Ratio:
    (machine.folder / "users").write_text(USERS)
    guarded = f"location /in {{ auth_basic in; auth_basic_user_file users; {REPLY} }}"
    row = Row("flood", "http1", Setup(f"{guarded} {FIXED.shared}"))
    quiet, flooded = [], []
    # A server for each round, since the checks that a flood has queued outlast it.
    for _ in range(schedule.rounds):
        with servers.start_all(machine, [name], row) as (server,):
            quiet.append(probe_p99(server.port))
            with flooding(server.port):
                flooded.append(probe_p99(server.port))
    return Ratio.paired(flooded, quiet)


def stalled_clients(machine: Machine, name: str, schedule: Schedule) -> Ratio:
    quiet, crowded = [], []
    with servers.start_all(machine, [name], PLAIN) as (server,):
        gate.check(machine, server, PLAIN)
        for _ in range(schedule.rounds):
            quiet.append(load.run(machine, server, PLAIN, schedule.seconds).cost)
            with contextlib.ExitStack() as stack:
                for _ in range(STALLED):
                    client = socket.create_connection(("127.0.0.1", server.port))
                    stack.enter_context(client).sendall(b"GET / HTTP/1.1\r\nHost: x\r\n")
                crowded.append(load.run(machine, server, PLAIN, schedule.seconds).cost)
    return Ratio.paired(crowded, quiet)


def tenfold(what: str, few: Row, many: Row) -> Overhead:
    def run(machine: Machine, name: str, schedule: Schedule) -> Ratio:
        with contextlib.ExitStack() as stack:
            entrants = []
            for row in (many, few):
                (server,) = stack.enter_context(servers.start_all(machine, [name], row))
                gate.check(machine, server, row)
                entrants.append((server, row))
            large, small = measure.rotate(machine, entrants, schedule)
        return Ratio.paired([each.cost for each in large], [each.cost for each in small])

    return Overhead(f"tenfold-{what.split()[-1]}", f"CPU per request, with {what}", 1.10, run)


def above_floor(machine: Machine, name: str, schedule: Schedule) -> Ratio:
    port = servers.free_port(PLAIN)
    program = machine.programs[name].parents[1] / "bench/floor"
    command = pinned(machine.server_core, program, str(port))
    with (
        servers.start_all(machine, [name], PLAIN) as (server,),
        servers.running(machine, "floor", PLAIN, command, port) as floor,
    ):
        entrants = [(server, PLAIN), (floor, PLAIN)]
        for entrant in entrants:
            gate.check(machine, *entrant)
        ours, least = measure.rotate(machine, entrants, schedule)
    return Ratio.paired([each.cost for each in ours], [each.cost for each in least])


def with_sites(count: int) -> Row:
    return Row("", "http1", replace(SITES, named_sites=count), headers=("Host: site777.test",))


def with_locations(count: int) -> Row:
    return Row("", "http1", prefixes(count), "/%d/", choices=count)


def with_servers(count: int) -> Row:
    return Row("", "http1", replace(PROXY, upstream_servers=count))


PLAIN = Row("", "http1", FIXED)

OVERHEADS = [
    Overhead("floor", "CPU per request, over a server that parses nothing", 1.08, above_floor),
    tenfold("640, not 64, connections", PLAIN, replace(PLAIN, connections=640)),
    tenfold("10,000, not 1,000, sites", with_sites(1000), with_sites(10_000)),
    tenfold("10,000, not 1,000, locations", with_locations(1000), with_locations(10_000)),
    tenfold("1,000, not 100, upstream servers", with_servers(100), with_servers(1000)),
    Overhead("guard-limit-req", "CPU per request, with 100,000 clients", 1.05, rate_limit),
    Overhead(
        "guard-password-flood", "p99 of other requests, under 1,000 guessers", 2, password_flood
    ),
    Overhead("guard-stalled", "CPU per request, beside 3,000 stalled heads", 1.10, stalled_clients),
    Overhead("access-log", "CPU per request, logging to a file", 1.10, access_log),
]


def table(ratios: dict[Overhead, Ratio]) -> str:
    lines = ["| Row | Measure | Ratio | At most |", "|---|---|---|---|"]
    lines += [f"| {r.name} | {r.meaning} | {ratio} | {r.most:.2f} |" for r, ratio in ratios.items()]
    return "\n".join(lines)
