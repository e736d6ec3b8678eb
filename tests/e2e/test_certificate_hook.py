"""Certificates that a C host supplies by name: tests/e2e/host/certificates.c."""

import pytest

from harness import Client, host
from harness.host import CLOSED, OK, TIMEOUT

pytestmark = pytest.mark.versions("https", "h3")


@pytest.fixture
def server(edge, ca, write):
    for name in ("now.b.test", "later.b.test"):
        leaf = ca.issue(name)
        write(f"{name}.crt", leaf.cert.read_text())
        write(f"{name}.key", leaf.key.read_text())
    return host.start(edge)


@pytest.fixture
def visit(server, endpoint, version):
    def get(name, **options):
        with Client(endpoint, version, host=name, **options) as client:
            return client.get("/").text

    return get


def test_certificate_is_supplied_at_once_or_later_and_kept(server, visit):
    names = ["now.b.test", "now.b.test", "later.b.test", "later.b.test", "now.b.test", "b.test"]
    assert [visit(name) for name in names] == names
    assert "Not Found" in visit("localhost")
    asked = [line.split()[-1] for line in server.stderr.splitlines() if line.startswith("asked")]
    assert asked == ["now.b.test", "later.b.test", "now.b.test", "b.test"]
    assert f"handshake later.b.test ended {OK}, then {CLOSED}" in server.stderr


def test_handshake_fails_when_refused_or_unanswered(server, visit):
    for name, result in [("refused.b.test", OK), ("missing.b.test", TIMEOUT)]:
        with pytest.raises(OSError, match="(?i)unrecognized.name|connection closed"):
            visit(name, verify=False)
        server.wait_for_log(f"handshake {name} ended {result}")
    assert "unusable: " in server.stderr
