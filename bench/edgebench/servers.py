"""Starts a server for one row, on one core, and reads its CPU time."""

import contextlib
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from . import configs, rivals
from .links import Namespace
from .machine import BenchError, Machine, pinned
from .rows import Row

START_SECONDS = 10
STOP_SECONDS = 15


@dataclass(frozen=True)
class Server:
    name: str
    pid: int
    port: int
    log: Path
    # A UDP or WebSocket row's upstream, which its load generator serves.
    echo: socket.socket | None = None

    def url(self, row: Row) -> str:
        scheme = "http" if row.protocol == "http1" else "https"
        return f"{scheme}://127.0.0.1:{self.port}{row.first_path}"

    def cpu_seconds(self) -> float:
        """User and kernel time of all its threads, on the clock of clock_getcpuclockid."""
        return time.clock_gettime(~self.pid << 3 | 2)


def can_serve(name: str, row: Row) -> bool:
    if name in rivals.RIVALS:
        return rivals.can_serve(name, row)
    if name == "varnish":
        return bool(row.setup.cache_memory) and row.protocol == "http1"
    return name != "haproxy" or row.setup.haproxy is not None


def is_udp(row: Row) -> bool:
    return row.protocol in ("h3", "udp")


def bound_socket(udp: bool) -> socket.socket:
    bound = socket.socket(type=socket.SOCK_DGRAM if udp else socket.SOCK_STREAM)
    bound.bind(("127.0.0.1", 0))
    bound.settimeout(START_SECONDS)
    return bound


def free_port(row: Row) -> int:
    with bound_socket(is_udp(row)) as probe:
        return int(probe.getsockname()[1])


def is_listening(row: Row, port: int, pid: int) -> bool:
    table, state = ("udp", "07") if is_udp(row) else ("tcp", "0A")
    return f":{port:04X} 00000000:0000 {state}" in Path(f"/proc/{pid}/net/{table}").read_text()


def start(
    machine: Machine,
    name: str,
    row: Row,
    core: int,
    upstream_port: int,
    namespace: Namespace | None = None,
) -> contextlib.AbstractContextManager[Server]:
    """In a namespace, the server listens on the address that the namespace gives."""
    port = free_port(row)
    config = machine.folder / f"{name}-{port}.conf"
    write, options = {
        "nginx": (configs.nginx, ["-e", "stderr", "-p", str(machine.folder), "-c"]),
        "haproxy": (configs.haproxy, ["-db", "-f"]),
        "h2o": (rivals.h2o, ["-c"]),
        "caddy": (rivals.caddy, ["run", "--config"]),
        "php": (configs.php_fpm, ["--nodaemonize", "--allow-to-run-as-root", "-n", "-y"]),
        "varnish": (configs.varnish, configs.varnish_options(row, port, machine.folder)),
    }.get(name, (configs.edge, ["-c"]))
    text = write(row, port, upstream_port)
    command = pinned(core, machine.programs[name], *options, config)
    if namespace:
        text = re.sub(rf'127\.0\.0\.1(?=(:|", "port": ){port}\b)', namespace.address, text)
        command = namespace.command(*command)
    config.write_text(text)
    return running(machine, name, row, command, port)


def varnish_child(log: Path) -> int:
    """The process that serves. Its parent only manages."""
    deadline = time.monotonic() + START_SECONDS
    while not (found := re.search(r"Child \((\d+)\) said Child starts", log.read_text())):
        if time.monotonic() > deadline:
            raise BenchError(f"varnish did not start: {log.read_text().strip()}")
        time.sleep(0.01)
    return int(found[1])


@contextlib.contextmanager
def running(
    machine: Machine, name: str, row: Row, command: list[str], port: int
) -> Iterator[Server]:
    log = machine.folder / f"{name}-{port}.log"
    env = os.environ | dict.fromkeys(("PWD", "XDG_DATA_HOME"), str(machine.folder))
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=machine.folder, env=env, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while process.poll() is not None or not is_listening(row, port, process.pid):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"{name} did not start: {log.read_text().strip()}")
            time.sleep(0.01)
        yield Server(name, varnish_child(log) if name == "varnish" else process.pid, port, log)
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        process.kill()
        process.wait()


def origin_for(row: Row) -> tuple[str, Row]:
    """The program that is a row's upstream, and what it serves."""
    if row.setup.upstream == "fastcgi":
        return "php", row
    if row.setup.upstream == "h2c":
        return "nginx", Row("upstream", "http1", configs.H2_ORIGIN)
    return "nginx", Row(
        "upstream", "https" if row.setup.upstream == "https" else "http1", configs.UPSTREAM
    )


@contextlib.contextmanager
def upstream_for(machine: Machine, row: Row) -> Iterator[tuple[int, socket.socket | None]]:
    """The port of a row's upstream, and its socket if the load generator is to serve it."""
    if row.setup.upstream in ("udp", "websocket"):
        with bound_socket(udp=row.setup.upstream == "udp") as echo:
            if row.setup.upstream == "udp":
                echo.setblocking(False)
            else:
                echo.listen()
            yield echo.getsockname()[1], echo
    elif row.setup.upstream:
        with start(machine, *origin_for(row), machine.upstream_core, 1) as upstream:
            yield upstream.port, None
    else:
        yield 1, None


@contextlib.contextmanager
def start_all(machine: Machine, names: list[str], row: Row) -> Iterator[list[Server]]:
    """The named servers, on the server's core, and on another their upstream if they need one."""
    with contextlib.ExitStack() as stack:
        port, echo = stack.enter_context(upstream_for(machine, row))
        starting = (start(machine, name, row, machine.server_core, port) for name in names)
        yield [replace(stack.enter_context(each), echo=echo) for each in starting]
