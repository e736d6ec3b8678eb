"""Free ports, and whether something listens on one."""

import random
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

# Below the kernel's ephemeral range, so that no outgoing connection takes a reserved port.
PORTS = range(12000, 32000)
TCP_LISTEN = "0A"


@dataclass(frozen=True)
class Endpoint:
    """A server as its clients see it. QUIC is on the number of the HTTPS port."""

    http_port: int
    https_port: int
    ca_path: Path
    address: str = "127.0.0.1"

    def port(self, version):
        return self.http_port if version == "http1" else self.https_port

    def url(self, version, target="/", host="localhost"):
        return f"{'http' if version == 'http1' else 'https'}://{host}:{self.port(version)}{target}"

    def tls_context(self, alpn, certificate=None, verify=True):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.ca_path)
        context.set_alpn_protocols([alpn])
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if certificate:
            context.load_cert_chain(certificate.cert, certificate.key)
        return context


class PortPool:
    """Reserves a port by holding an abstract socket named for it, which every test run sees."""

    def __init__(self):
        self._claims = []
        self._random = random.SystemRandom()

    def take(self):
        for port in self._random.sample(PORTS, 200):
            claim = socket.socket(socket.AF_UNIX)
            self._claims.append(claim)
            try:
                claim.bind(f"\0libedge-test-port-{port}")
                for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                    with socket.socket(socket.AF_INET, kind) as probe:
                        probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
        raise RuntimeError("found no free port")

    def close(self):
        for claim in self._claims:
            claim.close()


def is_listening(protocol, where):
    """Asks the kernel's tables, since a trial connection would show in logs and counters."""
    if protocol == "unix":
        return Path(where).is_socket()
    for table in Path("/proc/net").glob(f"{protocol}*"):
        if table.name in (protocol, protocol + "6") and _has_port(table, protocol, where):
            return True
    return False


def _has_port(table, protocol, port):
    with table.open() as rows:
        for row in rows:
            _, local, _, state, *_ = row.split()
            if local.endswith(f":{port:04X}") and (protocol == "udp" or state == TCP_LISTEN):
                return True
    return False
