"""A long mixed load, with changing reloads. Nothing may fail, and nothing may pile up."""

import contextlib
import itertools
import os
import random
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from . import servers
from .budgets import Budget, Figure, outcome_of, reload, status_field
from .configs import KEEP_ALIVE
from .machine import BenchError, Machine
from .rows import FASTCGI, GZIP, PROXY, Row

Load: TypeAlias = "subprocess.Popen[str]"

MINUTES = 15
PHASE_SECONDS = 10
PATHS = ("/", "/10k.bin", "/text.html", "/100k.bin", "/hello.php")
UPLOADS = ("/sink",)
PROTOCOLS = ("http/1.1", "h2", "h3")
OVER_TLS = Row("soak", "https", PROXY)
# What the flaky upstream says before it closes, in turn.
MISDEEDS = (b"", b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut")


def misbehave(listener: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for misdeed in itertools.cycle(MISDEEDS):
            with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
                connection.sendall(misdeed)


@dataclass(frozen=True)
class Ports:
    """The server's own two, and its upstreams'."""

    tls: int
    quic: int
    http1: int
    http2: int
    fastcgi: int
    flaky: int


def config(ports: Ports, pick: Callable[[Sequence[str]], str]) -> str:
    """Each `pick` is a setting that a reload may change."""
    limited = pick(["", "limit_req zone=clients burst=10000 nodelay;"])
    return f"""user root; worker_processes {pick("123")};
    access_log {pick(["off", "/dev/null", "/dev/null json"])};
    proxy_cache_path soak-cache keys_zone=main:1m max_size={pick(["256k", "8m"])};
    {limited and "limit_req_zone $binary_remote_addr zone=clients:1m rate=10000r/s;"}
    upstream backend {{
        {pick(["", "least_conn;", "hash $uri consistent;"])}
        server 127.0.0.1:{ports.http1} weight={pick("123")}; keepalive {pick(["0", "2", "64"])};
    }}
    server {{
        listen 127.0.0.1:{ports.tls} ssl; listen 127.0.0.1:{ports.quic} quic;
        {pick(["", "listen unix:soak.sock;"])}
        ssl_certificate {(identity := pick(["", "rsa-"]))}cert.pem;
        ssl_certificate_key {identity}key.pem;
        root site; {limited} {pick(["", GZIP])} {KEEP_ALIVE}
        proxy_buffering {pick(["on", "off"])}; proxy_request_buffering {pick(["on", "off"])};
        location / {{ proxy_pass http://backend; }}
        location /10k.bin {{ {pick(["", "proxy_pass http://backend;"])} }}
        location /100k.bin {{
            proxy_pass http://backend; proxy_cache {pick(["main", "main", "off"])};
            proxy_cache_valid 1s; proxy_cache_lock {pick(["on", "off"])};
            proxy_cache_key {pick(["$uri", "$uri$connection"])};
        }}
        location /text.html {{ proxy_pass http://127.0.0.1:{ports.http2}; proxy_http_version 2; }}
        location /hello.php {{ include fastcgi.conf; fastcgi_pass 127.0.0.1:{ports.fastcgi}; }}
        location /flaky/ {{ proxy_pass http://127.0.0.1:{ports.flaky}; }}
    }}"""


@contextlib.contextmanager
def upstreams(machine: Machine) -> Iterator[Ports]:
    with contextlib.ExitStack() as stack:
        flaky = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(target=misbehave, args=(flaky,), daemon=True).start()
        stack.callback(flaky.shutdown, socket.SHUT_RDWR)
        setups = (PROXY, replace(PROXY, upstream="h2c"), FASTCGI)
        starting = (servers.upstream_for(machine, Row("soak", "http1", each)) for each in setups)
        http1, http2, fastcgi = (stack.enter_context(each)[0] for each in starting)
        tls, quic = servers.free_port(OVER_TLS), servers.free_port(Row("quic", "h3", PROXY))
        yield Ports(tls, quic, http1, http2, fastcgi, flaky.getsockname()[1])


def start_load(machine: Machine, ports: Ports, protocol: str, paths: Sequence[str]) -> Load:
    """It ends in the middle of its requests."""
    options = ["-c4", "-m1" if protocol == "http/1.1" else "-m4", "--rps=20", f"-D{PHASE_SECONDS}"]
    options += [f"--alpn-list={protocol}", "-H", "accept-encoding: gzip"]
    options += ["-d", str(machine.folder / "site/100k.bin")] if paths == UPLOADS else []
    port = ports.quic if protocol == "h3" else ports.tls
    urls = [f"https://127.0.0.1:{port}{path}" for path in paths]
    command = [str(machine.programs["h2load"]), *options, *urls]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def soak(machine: Machine, name: str) -> list[Figure]:
    memory, descriptors, answered, failed = [], [], 0, 0
    pick, path = random.Random(0).choice, machine.folder / "soak.conf"
    with upstreams(machine) as ports:
        path.write_text(config(ports, pick))
        command = [str(machine.programs[name]), "-c", str(path)]
        with servers.running(machine, name, OVER_TLS, command, ports.tls) as server:
            for phase in range(MINUTES * 60 // PHASE_SECONDS):
                in_turn = PROTOCOLS[phase % len(PROTOCOLS)]
                loads = [start_load(machine, ports, each, PATHS) for each in PROTOCOLS]
                loads.append(start_load(machine, ports, in_turn, UPLOADS))
                doomed = start_load(machine, ports, in_turn, ["/flaky/"])
                for _ in range(PHASE_SECONDS - 1):
                    time.sleep(1)
                    path.write_text(config(ports, pick))
                    reload(server)
                memory.append(status_field(server.pid, "RssAnon")[0])
                descriptors.append(len(os.listdir(f"/proc/{server.pid}/fd")))
                doomed.communicate()
                for good, bad in map(outcome_of, loads):
                    answered, failed = answered + good, failed + bad
    # Leaks are reported as the server exits.
    if found := re.search(r"(runtime error|\w+Sanitizer):(.*\n){1,40}", server.log.read_text()):
        raise BenchError(found[0])
    third = len(memory) // 3
    memory_growth, descriptor_growth = (
        max(each[-third:]) / max(each[:third]) for each in (memory, descriptors)
    )
    return [
        Figure(f"Requests answered in {MINUTES} minutes, with a new config each second", answered),
        Figure("Requests that failed, besides the failing upstream's", failed, 0),
        Figure("KiB at most", max(memory)),
        Figure("Peak memory of the last third, over the first's", memory_growth, 1.1),
        Figure("The same for descriptors", descriptor_growth, 1.1),
    ]


SOAK = Budget("soak", soak)
