"""Two network namespaces, joined by a slow and lossy link. It needs root.

The link is vde's wirefilter between two tap devices, since not every kernel has netem.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass

from .machine import BenchError

SERVER_ADDRESS, CLIENT_ADDRESS = "192.0.2.1", "192.0.2.2"
START_SECONDS = 10
ROUND_TRIP_MS = 50
LOSS_PERCENT = 1
BITS_PER_SECOND = 50_000_000
# What is on its way in one direction, and a queue of one round trip's worth.
CAPACITY_BYTES = BITS_PER_SECOND // 8 * ROUND_TRIP_MS // 1000 * 3 // 2


@dataclass(frozen=True)
class Namespace:
    # A process that lives there.
    pid: int
    address: str

    def command(self, *words: str) -> list[str]:
        return ["nsenter", "--target", str(self.pid), "--net", *words]

    def has_carrier(self) -> bool:
        return b"state UP" in subprocess.check_output(self.command("ip", "link", "show", "wan"))


@contextlib.contextmanager
def namespace(address: str, congestion: str) -> Iterator[Namespace]:
    """`congestion` is TCP's controller there."""
    # A connection must not begin with what an earlier one has learned about the path.
    script = "echo 1 >/proc/sys/net/ipv4/tcp_no_metrics_save && echo made && read line"
    holding = ["unshare", "--net", "sh", "-c", script]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout or not holder.stdout.readline():
            raise BenchError("making a network namespace needs root")
        made = Namespace(holder.pid, address)
        # A lost ARP packet would cost a second. Without ARP, both ends need the same MAC address.
        steps = f"""link set dev lo up
            tuntap add dev wan mode tap
            link set dev wan address 02:00:00:00:00:01 arp off addrgenmode none
            address add {address}/32 dev wan
            link set dev wan up
            route add default dev wan congctl {congestion}"""
        done = subprocess.run(made.command("ip", "-batch", "-"), input=steps.encode(), check=False)
        if done.returncode:
            raise BenchError(f"a tap device whose TCP uses {congestion} could not be made")
        yield made


@contextlib.contextmanager
def lossy_link(congestion: str) -> Iterator[tuple[Namespace, Namespace]]:
    """The server's end and the client's."""
    wire = ["wirefilter", f"--delay={ROUND_TRIP_MS // 2}", f"--loss={LOSS_PERCENT}"]
    wire += [f"--band={BITS_PER_SECOND // 8}", f"--chanbufsize={CAPACITY_BYTES}"]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(namespace(SERVER_ADDRESS, congestion))
        client = stack.enter_context(namespace(CLIENT_ADDRESS, congestion))
        left, right = (end.command("vde_plug", "tap://wan") for end in (server, client))
        command = ["dpipe", *left, "=", *wire, "=", *right]
        # dpipe puts itself and the three programs in a process group of their own.
        pipeline = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        )
        stack.callback(os.killpg, pipeline.pid, signal.SIGKILL)
        deadline = time.monotonic() + START_SECONDS
        while not (server.has_carrier() and client.has_carrier()):
            if time.monotonic() > deadline:
                raise BenchError("the link did not come up")
            time.sleep(0.01)
        yield server, client
