"""Checks, before any timing, that a server does the work that the row asks for."""

import gzip
import re
import subprocess

from .configs import CIPHER, GROUP
from .load import h2load_options, header_options
from .machine import BenchError, Machine
from .rows import Row
from .servers import Server

# The option that asks curl for a protocol, and curl's name for it.
PROTOCOLS = {
    "http1": ("--http1.1", "1.1"),
    "https": ("--http1.1", "1.1"),
    "h2": ("--http2", "2"),
    "h3": ("--http3-only", "3"),
}
HANDSHAKE = re.compile(r"SSL connection using (\S+ / \S+ / \S+)")


def quic_handshake(machine: Machine, server: Server, row: Row) -> str:
    """Asks h2load, since curl doesn't say what QUIC negotiated."""
    command = [
        str(machine.programs["h2load"]),
        "-n1",
        "-N10",
        *h2load_options(row),
        server.url(row),
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return " / ".join(re.findall(r"^(?:TLS Protocol|Cipher|Server Temp Key): (\S+)", output, re.M))


def check(machine: Machine, server: Server, row: Row) -> int:
    """Returns the size of the body as sent."""
    if server.echo:
        return 0  # Its generator checks every message.
    option, version = PROTOCOLS[row.protocol]
    command = [str(machine.programs["curl"]), "--disable", "--silent", "--verbose", option]
    command += ["--noproxy", "*", "--max-time", "10", "--curves", GROUP]
    command += ["--cacert", f"{row.setup.identity}cert.pem"]
    command += header_options(row)
    command += ["--data-binary", f"@site{row.upload}"] if row.upload else []
    summary = "%{stderr}\n%{http_version}|%{response_code}|%header{content-encoding}"
    command += ["--write-out", summary, server.url(row)]
    done = subprocess.run(command, cwd=machine.folder, capture_output=True, check=False)
    log = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise BenchError(f"curl failed on {server.name}:\n{log[-500:]}")

    found = [*log.splitlines()[-1].split("|"), *HANDSHAKE.findall(log)]
    if row.protocol == "h3":
        found[3:] = [quic_handshake(machine, server, row)]
    wanted = [version, str(row.status), row.coding]
    wanted += [] if row.protocol == "http1" else [f"TLSv1.3 / {CIPHER} / {GROUP}"]
    if str(found).lower() != str(wanted).lower():
        raise BenchError(f"{server.name} answered with {found}, not {wanted}")
    if (gzip.decompress(done.stdout) if row.coding else done.stdout) != row.expected_body:
        raise BenchError(f"{server.name} sent the wrong body: {done.stdout[:60]!r}")
    return len(done.stdout)
