"""Two network namespaces, joined by a slow and lossy link. It needs root.

The link is vde's wirefilter between two tap devices, since not every kernel has netem.
"""

import contextlib
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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

    def configure(self, steps: str) -> None:
        subprocess.run(self.command("ip", "-batch", "-"), input=steps.encode(), check=True)

    def bring_up(self, device: str, congestion: str) -> None:
        """`congestion` is TCP's controller."""
        # A lost ARP packet would cost a second. Without ARP, both ends need the same MAC address.
        self.configure(
            f"""link set dev lo up
            link set dev {device} address 02:00:00:00:00:01 arp off addrgenmode none
            address add {self.address}/32 dev {device}
            link set dev {device} up
            route add default dev {device} congctl {congestion}"""
        )


@contextlib.contextmanager
def namespace(address: str) -> Iterator[Namespace]:
    # A connection must not begin with what an earlier one has learned about the path.
    script = "echo 1 >/proc/sys/net/ipv4/tcp_no_metrics_save && echo made && read line"
    holding = ["unshare", "--net", "sh", "-c", script]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout or not holder.stdout.readline():
            raise BenchError("making a network namespace needs root")
        yield Namespace(holder.pid, address)


def start_wire(stack: contextlib.ExitStack, place: Namespace) -> None:
    """Makes the tap devices `far` and `near` there, and carries packets between them."""
    # A colon parts the two ends in wirefilter's option, so each end's URL has to be in a file.
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-link-"))
    for device in ("far", "near"):
        Path(folder, device).write_text(f"tap://{device}\n")
    options = [f"--vde-plug={folder}/far:{folder}/near", f"--delay={ROUND_TRIP_MS // 2}"]
    options += [f"--loss={LOSS_PERCENT}", f"--band={BITS_PER_SECOND // 8}"]
    command = place.command("wirefilter", *options, f"--chanbufsize={CAPACITY_BYTES}")
    silent = subprocess.DEVNULL
    wire = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=silent, stderr=silent)
    stack.callback(stack.enter_context(wire).kill)
    deadline = time.monotonic() + START_SECONDS
    while len(re.findall("far:|near:", Path(f"/proc/{place.pid}/net/dev").read_text())) < 2:
        if wire.poll() is not None or time.monotonic() > deadline:
            raise BenchError("wirefilter did not make its tap devices")
        time.sleep(0.01)


@contextlib.contextmanager
def lossy_link(congestion: str) -> Iterator[tuple[Namespace, Namespace]]:
    """The server's end and the client's."""
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(namespace(SERVER_ADDRESS))
        client = stack.enter_context(namespace(CLIENT_ADDRESS))
        start_wire(stack, server)
        server.configure(f"link set dev near netns {client.pid}")
        server.bring_up("far", congestion)
        client.bring_up("near", congestion)
        yield server, client
