"""UDP load: clients that each keep one datagram in flight, and the upstream that echoes it."""

import contextlib
import select
import socket
import time
from collections.abc import Iterator

from .content import noise
from .machine import BenchError

PAYLOAD = noise(1200)
PATIENCE_SECONDS = 2


def round_trips(port: int, upstream: socket.socket, clients: list[socket.socket]) -> Iterator[int]:
    """Yields after each wave, in which every client's datagram has come back unchanged."""
    for client in clients:
        client.connect(("127.0.0.1", port))
    with select.epoll() as poller:
        sockets = {each.fileno(): each for each in (upstream, *clients)}
        for descriptor in sockets:
            poller.register(descriptor, select.EPOLLIN)
        while True:
            for client in clients:
                client.send(PAYLOAD)
            waiting = len(clients)
            while waiting:
                if not (events := poller.poll(PATIENCE_SECONDS)):
                    raise BenchError("a datagram was lost")
                for descriptor, _ in events:
                    waiting -= answer(sockets[descriptor], upstream)
            yield len(clients)


def answer(ready: socket.socket, upstream: socket.socket) -> int:
    """Returns how many round trips this has ended."""
    if ready is not upstream:
        if ready.recv(2 * len(PAYLOAD)) != PAYLOAD:
            raise BenchError("a datagram came back changed")
        return 1
    with contextlib.suppress(BlockingIOError):
        while True:
            upstream.sendto(*upstream.recvfrom(2 * len(PAYLOAD)))
    return 0


def count_for(waves: Iterator[int], seconds: float) -> int:
    total, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        total += next(waves)
    return total
