"""Programs that link a library: the same host on libedge and its peers, and a game's budgets."""

import contextlib
import functools
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import gate, load, measure, servers
from .budgets import Budget, Figure
from .load import Sample
from .machine import SOURCE, BenchError, Machine, pinned
from .measure import Result, Schedule
from .rows import Row, Setup
from .servers import START_SECONDS, Server
from .tunnels import KEY, UPGRADE, expect

LIBRARIES = ["edge", "libwebsockets", "civetweb"]
PLAYERS, FRAME_SECONDS, GAME_FRAMES = 500, 1 / 60, 300
PAYLOAD = bytes(200)
SENT = b"\x82\xfe" + len(PAYLOAD).to_bytes(2) + bytes(4) + PAYLOAD
RECEIVED = b"\x82\x7e" + len(PAYLOAD).to_bytes(2) + PAYLOAD
PING, PONG = b"\x89\x00", b"\x8a\x80" + bytes(4)
TOO_SLOW = 1013


def describe_peers() -> str:
    query = ["dpkg-query", "--show", "--showformat=${source:Package}: ${Version}\n"]
    packages = ["libwebsockets-dev", "libcivetweb-dev"]
    return subprocess.check_output([*query, *packages], text=True).strip()


def program(machine: Machine, library: str) -> Path:
    if library == "edge":
        return machine.programs["edge"].parents[1] / "bench/edge_host"
    built, source = machine.folder / library, SOURCE / f"bench/hosts/{library}_host.c"
    link = f"-l{library.removeprefix('lib')}"
    subprocess.run(["cc", "-O2", "-o", built, source, link, "-pthread"], check=True)
    return built


def join(stack: contextlib.ExitStack, port: int) -> list[socket.socket]:
    head = b"GET /play HTTP/1.1\r\nHost: x\r\nSec-WebSocket-Protocol: play\r\n" + KEY + UPGRADE
    players = []
    for _ in range(PLAYERS):
        player = stack.enter_context(socket.create_connection(("127.0.0.1", port), START_SECONDS))
        player.sendall(head)
        expect(player, b"\r\n\r\n")
        players.append(player)
    return players


def broadcast(_machine: Machine, server: Server, _row: Row, seconds: float) -> Sample:
    """A request is one message's arrival at one player. Each message is checked."""

    def play(frames: int) -> int:
        for _ in range(frames):
            began = time.monotonic()
            players[0].sendall(SENT)
            # A player that waited in recv() would have the server's core pay for waking it.
            time.sleep(FRAME_SECONDS / 2)
            for player in players:
                expect(player, RECEIVED)
            time.sleep(max(0, began + FRAME_SECONDS - time.monotonic()))
        return frames * PLAYERS

    with contextlib.ExitStack() as stack:
        players = join(stack, server.port)
        time.sleep(load.WARM_UP_SECONDS)
        play(5)
        start, cpu = time.monotonic(), server.cpu_seconds()
        count = play(round(seconds / FRAME_SECONDS))
        sample = Sample(count, time.monotonic() - start, server.cpu_seconds() - cpu)
    # The next server shares this one's core, which is still closing the connections.
    time.sleep(load.WARM_UP_SECONDS)
    return sample


@dataclass(frozen=True)
class Hosted:
    name: str
    generator: Callable[[Machine, Server, Row, float], Sample]

    def run(self, machine: Machine, schedule: Schedule) -> Result:
        row = Row(self.name, "http1", Setup(""), target=1.2)
        with contextlib.ExitStack() as stack:
            running = []
            for name in LIBRARIES:
                port = servers.free_port(row)
                command = pinned(machine.server_core, program(machine, name), str(port))
                running.append(
                    stack.enter_context(servers.running(machine, name, row, command, port))
                )
            sizes = {server.name: gate.check(machine, server, row) for server in running}
            entrants = [(server, row) for server in running]
            samples = measure.rotate(machine, entrants, schedule, self.generator)
        return Result(row, dict(zip(LIBRARIES, samples)), sizes)


def follow_game(players: list[socket.socket]) -> tuple[int, int]:
    """Gives how many frames the healthy players missed, and when the first player stalled."""
    unread = dict.fromkeys(players, b"")
    missing = dict.fromkeys(players, GAME_FRAMES)
    stalled_at, deadline = 0, time.monotonic() + GAME_FRAMES * FRAME_SECONDS + START_SECONDS
    for player in players:
        player.setblocking(False)
    while any(missing.values()) and time.monotonic() < deadline:
        time.sleep(FRAME_SECONDS / 2)
        for player in missing:
            with contextlib.suppress(BlockingIOError, ConnectionError):
                data = unread[player] + player.recv(1 << 16)
                missing[player] -= data.count(RECEIVED)
                data = data.replace(RECEIVED, b"")
                unread[player] = data.replace(PING, b"")
                if PING in data:
                    player.send(PONG * data.count(PING))
        if not stalled_at and missing[players[0]] < GAME_FRAMES * 2 // 3:
            del missing[players[0]]
            stalled_at = time.monotonic_ns()
    return sum(missing.values()), stalled_at


def game(mode: str, machine: Machine, name: str) -> list[Figure]:
    host = machine.programs[name].parents[1] / "bench/game_host"
    # The game's thread and the worker need a core each, so the players share one with them.
    cores = f"{machine.load_core},{machine.server_core}"
    command = ["taskset", "--cpu-list", cores, str(host), mode]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin and process.stdout
        with contextlib.ExitStack() as stack:
            stack.callback(process.kill)
            players = join(stack, int(process.stdout.readline()))
            print(file=process.stdin, flush=True)
            missed, stalled_at = follow_game(players)
            lines = [line.split() for line in process.communicate("\n")[0].splitlines()]

    def values(kind: str) -> list[int]:
        return [int(value) for word, value in lines if word == kind]

    costs, stalls = [ns / 1000 for ns in values("publish")], values("stall")
    if not stalls or not stalled_at:
        raise BenchError("the stalled player was not reported")
    wronged = len(stalls) - 1 + values("close").count(TOO_SLOW)
    return [
        Figure("Publishes refused", len(values("refusal")), 0),
        Figure(f"Frames missed by {PLAYERS - 1} healthy players", missed, 0),
        Figure("Healthy players called stalled or closed", wronged, 0),
        Figure("Seconds until the stalled one is known", (stalls[-1] - stalled_at) / 1e9, 1),
        Figure("Median µs in `edge_publish()`", statistics.median(costs), 50),
        Figure("99th percentile", statistics.quantiles(costs, n=100)[-1]),
    ]


HOSTED = [Hosted("host-handler", load.run), Hosted("host-broadcast", broadcast)]
GAME_BUDGETS = [Budget(f"game-{way}", functools.partial(game, way)) for way in ("thread", "poll")]
