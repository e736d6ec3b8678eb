"""User-space instructions for each request, which callgrind counts alike on a busy machine."""

import re
import subprocess
from pathlib import Path

from . import configs, report, servers
from .load import h2load_options, header_options
from .machine import SOURCE, BenchError, Machine
from .rows import Row

# Each connection makes this many requests in the short run, and five times as many in the long.
REQUESTS_EACH = 20
BULK_BYTES = 100 << 10


def can_count(row: Row) -> bool:
    """h2load makes an exact number of requests, but all for one URL and on kept connections."""
    is_http = row.protocol != "udp" and row.setup.upstream != "websocket"
    return is_http and not row.choices and "Connection: close" not in row.headers


def recording(name: str, row: Row) -> Path:
    return SOURCE / f"bench/results/{row.name}-{name}.callgrind"


def send(machine: Machine, server: servers.Server, row: Row, requests: int) -> None:
    is_http1 = row.protocol in ("http1", "https")
    options = ["--h1", *header_options(row)] if is_http1 else h2load_options(row)
    options += [f"-c{row.connections}", f"-m{row.streams}", f"-n{requests}", "-N60"]
    options += [f"--data={machine.folder}/site{row.upload}"] if row.upload else []
    command = [str(machine.programs["h2load"]), *options, server.url(row)]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    if not re.search(rf"status codes:.* {requests} {row.status // 100}xx", output):
        raise BenchError(f"requests to {server.name} failed under callgrind:\n{output}")


def count(machine: Machine, name: str, row: Row, upstream_port: int, requests: int) -> int:
    port = servers.free_port(row)
    config, path = machine.folder / f"counted-{port}.conf", recording(name, row)
    config.write_text(configs.edge(row, port, upstream_port))
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    command = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={path}"]
    command += [str(machine.programs[name]), "-c", str(config)]
    with servers.running(machine, name, row, command, port) as server:
        send(machine, server, row, requests)
    found = re.search(r"(?m)^summary: (\d+)", path.read_text())
    if not found:
        raise BenchError("callgrind counted nothing")
    return int(found[1])


def per_request(machine: Machine, name: str, row: Row) -> float:
    """Subtracting a short run from a long one leaves out the start and the handshakes."""
    each = 1 if len(row.expected_body) >= BULK_BYTES or row.upload else REQUESTS_EACH
    few = each * row.connections * row.streams
    with servers.upstream_for(machine, row) as (port, _):
        short, long = (count(machine, name, row, port, requests) for requests in (few, 5 * few))
    return (long - short) / (4 * few)


def table(machine: Machine, names: list[str], rows: list[Row]) -> str:
    lines = [["Row", *names]]
    for row in rows:
        lines.append([row.name, *(f"{per_request(machine, name, row):,.0f}" for name in names)])
    return f"{report.table(lines)}\n\nFor callgrind_annotate: {recording(names[0], rows[-1])}"
