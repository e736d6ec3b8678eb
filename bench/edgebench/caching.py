"""The cache's hit ratio beside LRU's, and what a million entries cost."""

import contextlib
import http.client
import os
import random
import re
import shutil
import time
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace

from . import configs, load, measure, servers
from .budgets import Budget, Figure
from .content import HELLO, MANY_FILES
from .footprint import resident_bytes
from .machine import BenchError, Machine, pinned
from .rows import CACHE, CACHE_TRACE, Row
from .servers import Server

TRACE_REQUESTS = 100_000
# A trial run can ask for fewer.
ENTRIES = int(os.environ.get("EDGE_BENCH_ENTRIES", 1_000_000))
HOT_ENTRIES = 5000
# How much more a hit may cost before that is more than noise.
TOLERANCE = 1.05
METRICS = "location = /metrics { metrics; }"


@contextlib.contextmanager
def connected(server: Server) -> Iterator[http.client.HTTPConnection]:
    connection = http.client.HTTPConnection("127.0.0.1", server.port, servers.START_SECONDS)
    with contextlib.closing(connection):
        yield connection


def is_hit(connection: http.client.HTTPConnection, path: str) -> bool:
    connection.request("GET", path)
    response = connection.getresponse()
    if not response.read() or response.status != 200:
        raise BenchError(f"{path} got a {response.status}")
    return "; hit" in response.getheader("Cache-Status", "")


def entries_of(server: Server) -> int:
    with connected(server) as connection:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    return sum(map(int, re.findall(r"^edge_cache_entries\S* (\d+)", text, re.M)))


def misses_of_lru(trace: list[int], capacity: int) -> int:
    held: OrderedDict[int, None] = OrderedDict()
    misses = 0
    for key in trace:
        misses += key not in held
        held[key] = None
        held.move_to_end(key)
        if len(held) > capacity:
            held.popitem(last=False)
    return misses


def hit_ratio(machine: Machine, name: str) -> list[Figure]:
    """With no folder, every miss of the memory tier shows. LRU gets room for as many entries."""
    chance = random.Random(0)
    trace = [int((MANY_FILES + 1) ** chance.random()) - 1 for _ in range(TRACE_REQUESTS)]
    row = replace(CACHE_TRACE, setup=replace(CACHE_TRACE.setup, edge=METRICS, cache_folder=False))
    with servers.start_all(machine, [name], row) as (server,), connected(server) as connection:
        misses = sum(not is_hit(connection, row.path % key) for key in trace)
        lru = misses_of_lru(trace, entries_of(server))
    meaning = "Misses in a hundred requests, against LRU's"
    return [Figure(meaning, 100 * misses / len(trace), 100 * lru / len(trace))]


def fill(machine: Machine, server: Server, row: Row, entries: int) -> None:
    with connected(server) as connection:
        for number in range(row.choices):
            is_hit(connection, row.path % number)
    while (held := entries_of(server)) < entries:
        seconds = min(2, max(0.05, (entries - held) / 50_000))
        load.run(machine, server, replace(row, order="counted", choices=1), seconds)


def wait_until_loaded(server: Server, entries: int) -> None:
    deadline = time.monotonic() + 300
    while entries_of(server) < entries:
        if time.monotonic() > deadline:
            raise BenchError("the cache has lost entries over a restart")
        time.sleep(0.1)


def restart(machine: Machine, name: str, row: Row, port: int, entries: int) -> list[Figure]:
    command = pinned(machine.server_core, machine.programs[name], "-c", f"{name}-{port}.conf")
    start = time.monotonic()
    with servers.running(machine, name, row, command, port) as server:
        with connected(server) as connection:
            if not is_hit(connection, row.first_path):
                raise BenchError("an entry didn't outlive the restart")
        answered = time.monotonic() - start
        wait_until_loaded(server, entries)
        loaded, resident = time.monotonic() - start, resident_bytes(server)
    with servers.start(machine, name, row, machine.server_core, 1) as empty:
        entries_of(empty)
        each = (resident - resident_bytes(empty)) / entries
    return [
        Figure("Bytes of memory for each entry", each, 128),
        Figure("Seconds from the start to the first hit", answered, 1),
        Figure("Seconds until the whole index is loaded", loaded),
    ]


def many_entries(machine: Machine, name: str) -> list[Figure]:
    setup = replace(CACHE, edge=METRICS)
    row = Row("cache-million", "http1", setup, "/?%d", HOT_ENTRIES, body=HELLO)
    upstream_row = Row("upstream", "http1", configs.UPSTREAM)
    with contextlib.ExitStack() as stack:
        upstream = servers.start(machine, "nginx", upstream_row, machine.upstream_core, 1)
        port = stack.enter_context(upstream).port
        large, small = (
            stack.enter_context(servers.start(machine, name, row, machine.server_core, port))
            for _ in range(2)
        )
        fill(machine, large, row, ENTRIES)
        fill(machine, small, row, ENTRIES // 10)
        entrants = [(large, row), (small, row)]
        samples = measure.rotate(machine, entrants, measure.Schedule(9, 0.35))
        ratio = measure.Ratio.paired(*([sample.cost for sample in each] for each in samples))
        entries = entries_of(large)
    # The last fills may not have reached the disk.
    figures = restart(machine, name, row, large.port, entries - row.connections)
    for server in (large, small):
        shutil.rmtree(machine.folder / f"cache-{server.port}")
    cost = Figure("Cost of a hit, against that with a tenth of them", ratio.median, TOLERANCE)
    return [Figure("Entries", entries), cost, *figures]


CACHE_BUDGETS = [Budget("cache-hit-ratio", hit_ratio), Budget("cache-million", many_entries)]
