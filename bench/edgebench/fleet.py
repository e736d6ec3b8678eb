"""What a synced limit costs an instance, and what a fleet's instances cost their store."""

import contextlib
import re
import socket
import time
from collections.abc import Iterator
from dataclasses import replace

from . import configs, gate, measure, servers
from .budgets import Budget, Figure
from .machine import BenchError, Machine, from_conda, pinned
from .measure import Ratio, Schedule
from .overheads import REPLY, Overhead
from .rows import Row, Setup
from .servers import Server

SECONDS = 5
# Each instance gets a request from each of this many clients, ten times a second.
ACTIVE_KEYS = 100
WAVE_SECONDS = 0.1
# No bucket refills or runs dry during a run, so each request is admitted and leaves a wait.
ZONE = "limit_req_zone $binary_remote_addr zone=clients:16m rate=1r/m"
LIMITED = Setup(
    f"""set_real_ip_from 127.0.0.1;
    location / {{ limit_req zone=clients burst=1000000 nodelay; {REPLY} }}"""
)
ROW = Row("fleet", "http1", LIMITED)


@contextlib.contextmanager
def valkey(machine: Machine) -> Iterator[Server]:
    program = from_conda("valkey-server", "valkey-server")
    port = servers.free_port(ROW)
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    command = pinned(machine.upstream_core, program, *options)
    with servers.running(machine, "valkey", ROW, command, port) as store:
        yield store


def count_of(store: Server, field: str) -> int:
    with socket.create_connection(("127.0.0.1", store.port), servers.START_SECONDS) as connection:
        connection.sendall(b"INFO everything\r\nQUIT\r\n")
        text = b"".join(iter(lambda: connection.recv(65536), b"")).decode()
    found = re.search(rf"(?m)^{field}[:=](\d+)", text)
    return int(found[1]) if found else 0


@contextlib.contextmanager
def instance(machine: Machine, name: str, row: Row, store: Server | None) -> Iterator[Server]:
    """Without a store, its zone isn't synced."""
    port = servers.free_port(row)
    top = f"fleet redis://127.0.0.1:{store.port}; error_log stderr info;" if store else ""
    zone = f"{ZONE} {'sync' if store else ''};"
    config = machine.folder / f"fleet-{port}.conf"
    config.write_text(top + configs.edge(row, port, 1).replace("http {", f"http {{ {zone}", 1))
    command = pinned(machine.server_core, machine.programs[name], "-c", config)
    with servers.running(machine, name, row, command, port) as server:
        deadline = time.monotonic() + servers.START_SECONDS
        while store and "joined the fleet" not in server.log.read_text():
            if time.monotonic() > deadline:
                raise BenchError(f"the fleet wasn't joined: {server.log.read_text()}")
            time.sleep(0.01)
        yield server
        if "can't use its store" in server.log.read_text():
            raise BenchError(f"the store failed: {server.log.read_text()}")


def synced_limit(clients: int, label: str) -> Overhead:
    def run(machine: Machine, name: str, schedule: Schedule) -> Ratio:
        row = replace(ROW, clients=clients)
        with contextlib.ExitStack() as stack:
            store = stack.enter_context(valkey(machine))
            entrants = []
            for each in (store, None):
                entrants.append((stack.enter_context(instance(machine, name, row, each)), row))
                gate.check(machine, *entrants[-1])
            synced, local = measure.rotate(machine, entrants, schedule)
            if not count_of(store, "cmdstat_zmscore:calls"):
                raise BenchError("no count reached the store")
        return Ratio.paired([each.cost for each in synced], [each.cost for each in local])

    meaning = f"CPU per request, with `sync` and {clients:,} clients"
    return Overhead(f"fleet-limit-{label}", meaning, 1.05, run)


def send_wave(connections: list[socket.socket]) -> None:
    request = b"GET / HTTP/1.1\r\nHost: x\r\nX-Real-IP: 10.0.%d.%d\r\n\r\n"
    for number, connection in enumerate(connections):
        connection.sendall(b"".join(request % (number, key) for key in range(ACTIVE_KEYS)))
    for connection in connections:
        received = b""
        while received.count(b"HTTP/1.1 200") < ACTIVE_KEYS:
            if not (more := connection.recv(65536)):
                raise BenchError("an instance closed its connection")
            received += more


def watch(store: Server, connections: list[socket.socket], what: str) -> list[Figure]:
    def read() -> list[float]:
        traffic = sum(count_of(store, f"total_net_{way}_bytes") for way in ("input", "output"))
        scripts = count_of(store, "cmdstat_evalsha:calls")
        return [1000 * store.cpu_seconds(), scripts, traffic / 1000]

    before, start = read(), time.monotonic()
    for wave in range(round(SECONDS / WAVE_SECONDS)):
        send_wave(connections)
        time.sleep(max(0, start + (wave + 1) * WAVE_SECONDS - time.monotonic()))
    seconds = time.monotonic() - start
    return [
        Figure(f"{what}: {unit} a second", (end - first) / seconds)
        for unit, first, end in zip(("ms of the store's CPU", "scripts", "kB"), before, read())
    ]


def store_load(count: int) -> Budget:
    def run(machine: Machine, name: str) -> list[Figure]:
        with contextlib.ExitStack() as stack:
            store = stack.enter_context(valkey(machine))
            connections = []
            for _ in range(count):
                port = stack.enter_context(instance(machine, name, ROW, store)).port
                connection = socket.create_connection(("127.0.0.1", port), servers.START_SECONDS)
                connections.append(stack.enter_context(connection))
            idle = watch(store, [], "Idle")
            busy = watch(store, connections, f"With {ACTIVE_KEYS} active keys on each")
        return idle + busy

    return Budget(f"fleet-store-{count}", run)


FLEET_ROWS: list[Overhead | Budget] = [
    synced_limit(1000, "1k"),
    synced_limit(100_000, "100k"),
    store_load(2),
    store_load(20),
]
