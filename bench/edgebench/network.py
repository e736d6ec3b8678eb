"""The time to load a page, and to fetch a large file, over a slow and lossy link.

Each server has a link of its own, and all are asked side by side, each time on a new connection.
"""

import contextlib
import math
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from . import links, report, servers
from .content import noise
from .links import Namespace
from .load import h2load_options
from .machine import BenchError, Machine
from .measure import FEWEST_ROUNDS, outliers
from .rows import PROXY, STATIC, Protocol, Row

# Sizes by path. The page has 1.3 MB, in files of 2 to 100 KB.
PAGE = {f"/page/{number}.bin": 2_000 * round(50 ** (number * 7 % 50 / 49)) for number in range(50)}
DOWNLOAD = {"/page/large.bin": 20_000_000}
# HAProxy has no files, so it stands before an nginx on its own side of the link.
# Its limit on the window is raised, so that BBR is not held back on this link.
HAPROXY = replace(PROXY, haproxy_quic="quic-cc-algo bbr(4m)")
UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6}

# By server, the seconds that each transfer took. If none was finished in time, one infinity.
Timings = dict[str, list[float]]


@dataclass(frozen=True)
class Transfer:
    name: str
    protocol: Protocol
    is_page: bool
    # TCP's controller is the system's choice. With CUBIC no server sends the large file in time.
    congestion: str = "bbr"

    @property
    def files(self) -> dict[str, int]:
        return PAGE if self.is_page else DOWNLOAD

    @property
    def seconds(self) -> int:
        """Transfers begin for this long. One that takes this long by itself is given up."""
        return 12 if self.is_page else 16

    def row(self, server: str) -> Row:
        return Row(self.name, self.protocol, HAPROXY if server == "haproxy" else STATIC)

    def run(self, machine: Machine, names: list[str]) -> Timings:
        (machine.folder / "site/page").mkdir(exist_ok=True)
        for path, size in self.files.items():
            Path(f"{machine.folder}/site{path}").write_bytes(noise(size))
        able = [name for name in names if servers.can_serve(name, self.row(name))]
        with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(able)) as pool:
            commands = [self.prepare(stack, machine, name) for name in able]
            times = list(pool.map(self.repeat, able, commands))
        return dict(zip(able, times))

    def prepare(self, stack: contextlib.ExitStack, machine: Machine, name: str) -> list[str]:
        """Starts the server behind a link, and returns the command of one transfer."""
        far, near = stack.enter_context(links.lossy_link(self.congestion))
        row, core, upstream_port = self.row(name), machine.server_core, 1
        if row.setup.upstream:
            beside = Namespace(far.pid, "127.0.0.1")
            origin = servers.start(machine, *servers.origin_for(row), core, 1, beside)
            upstream_port = stack.enter_context(origin).port
        server = stack.enter_context(servers.start(machine, name, row, core, upstream_port, far))
        options = [f"-n{len(self.files)}", f"-m{len(self.files)}", f"-T{self.seconds}"]
        urls = [f"https://{far.address}:{server.port}{path}" for path in self.files]
        return near.command(str(machine.programs["h2load"]), *options, *h2load_options(row), *urls)

    def repeat(self, name: str, command: list[str]) -> list[float]:
        times, end = [], time.monotonic() + self.seconds
        while time.monotonic() < end:
            times.append(self.time_once(name, command))
        return times

    def time_once(self, name: str, command: list[str]) -> float:
        """From the client's first packet to the last byte, so with the handshake."""
        output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        took = re.search(r"finished in ([\d.]+)(\w+)", output)
        seconds = float(took[1]) * UNITS[took[2]] if took else 0
        is_whole = f"({sum(self.files.values())}) data" in output
        if is_whole and f"status codes: {len(self.files)} 2xx" in output:
            return seconds
        if seconds < self.seconds:
            raise BenchError(f"a transfer from {name} failed:\n{output}")
        return math.inf


TRANSFERS = [
    Transfer("lossy-h2-page", "h2", is_page=True),
    Transfer("lossy-h2-20m", "h2", is_page=False),
    Transfer("lossy-h3-page", "h3", is_page=True),
    Transfer("lossy-h3-20m", "h3", is_page=False),
]


def bounds(times: list[float]) -> tuple[float, float]:
    """The median's 95% confidence interval, or the whole range if there are too few for that."""
    dropped = outliers(len(times)) if len(times) >= FEWEST_ROUNDS else 0
    return sorted(times)[dropped], sorted(times)[-1 - dropped]


def is_behind(timings: Timings) -> bool:
    ours, *others = map(bounds, timings.values())
    return any(ours[0] > theirs[1] for theirs in others)


def cell(transfer: Transfer, times: list[float]) -> str:
    if math.isinf(median := statistics.median(times)):
        return f"over {transfer.seconds}"
    low, high = bounds(times)
    return f"{median:.2f} ({low:.2f} to {high:.2f}, of {len(times)})"


def table(results: dict[Transfer, Timings], names: list[str]) -> str:
    lines = [["Row", "Verdict", *names]]
    for transfer, timings in results.items():
        cells = (cell(transfer, timings[name]) if name in timings else "-" for name in names)
        lines.append([transfer.name, "BEHIND" if is_behind(timings) else "not behind", *cells])
    link = f"{links.BITS_PER_SECOND // 10**6} Mbit/s, a round trip of {links.ROUND_TRIP_MS} ms"
    legend = f"Median seconds, with {link} and {links.LOSS_PERCENT}% loss each way."
    legend += f" TCP uses {TRANSFERS[0].congestion.upper()} for every server."
    legend += " BEHIND means that our whole interval is above a peer's."
    return f"{report.table(lines)}\n\n{legend}"
