"""What two workers share while they serve plain requests, from valgrind's traces."""

import contextlib
import re
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from . import configs, servers
from .budgets import Budget, Figure
from .content import HELLO
from .machine import BenchError, Machine
from .rows import FIXED, Row
from .tunnels import expect

ROW = Row("sharing", "http1", FIXED)
# The kernel then gives all of them to one worker once in 2,000,000,000 runs.
CONNECTIONS = 32
WAVES = 20
CACHE_LINE = 64
# Around each of a request's three system calls, glibc sets and clears a flag of the thread's own.
# Any lock would add two.
CANCELLATION = 6
TRACED = re.compile(r"SCHED\[(\d+)\]: +acquired|^ ([LSM]) ([0-9a-f]+),(\d+)", re.M)


def ask(clients: list[socket.socket], waves: int) -> None:
    for client in clients * waves:
        client.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        expect(client, HELLO)


@contextlib.contextmanager
def traced(machine: Machine, name: str, *options: str) -> Iterator[Callable[[int], None]]:
    """Two warm workers under valgrind. Gives a call that makes waves of requests."""
    port = servers.free_port(ROW)
    config = configs.edge(ROW, port, 1).replace("worker_processes 1", "worker_processes 2")
    (machine.folder / "sharing.conf").write_text(config)
    command = ["valgrind", "--log-file=trace", *options, str(machine.programs[name])]
    with contextlib.ExitStack() as stack:
        running = servers.running(machine, name, ROW, [*command, "-c", "sharing.conf"], port)
        stack.enter_context(running)
        opening = (socket.create_connection(("127.0.0.1", port), 60) for _ in range(CONNECTIONS))
        clients = [stack.enter_context(each) for each in opening]
        ask(clients, 2)
        yield partial(ask, clients)


def shared_lines(trace: str) -> int:
    """Those that one thread writes and another reads or writes."""
    users: dict[int, set[str]] = defaultdict(set)
    written, thread = set(), ""
    for switch, kind, address, size in (found.groups() for found in TRACED.finditer(trace)):
        thread = switch or thread
        if switch or not thread:
            continue
        for byte in (int(address, 16), int(address, 16) + int(size) - 1):
            users[byte // CACHE_LINE].add(thread)
            if kind != "L":
                written.add(byte // CACHE_LINE)
    if len(set().union(*users.values())) < 2:
        raise BenchError("only one worker was traced")
    return sum(len(users[line]) > 1 for line in written)


def trace_memory(machine: Machine, name: str) -> str:
    options = ["--tool=lackey", "--trace-mem=yes", "--trace-sched=yes"]
    with traced(machine, name, *options) as serve, (machine.folder / "trace").open() as trace:
        trace.seek(0, 2)
        serve(WAVES)
        return trace.read()


def count_atomics(machine: Machine, name: str, waves: int) -> int:
    with traced(machine, name, "--tool=callgrind", "--collect-bus=yes") as serve:
        serve(waves)
    found = re.search(r"Collected : \d+ (\d+)", (machine.folder / "trace").read_text())
    if not found:
        raise BenchError("callgrind counted nothing")
    return int(found[1])


def sharing(machine: Machine, name: str) -> list[Figure]:
    more = count_atomics(machine, name, 50 * WAVES) - count_atomics(machine, name, 0)
    each = more / (50 * WAVES * CONNECTIONS)
    lines = shared_lines(trace_memory(machine, name))
    return [
        Figure("Atomic instructions for each request", round(each, 1), CANCELLATION),
        Figure("Cache lines that one worker writes and the other uses", lines, 0),
    ]


SHARING = Budget("sharing", sharing)
