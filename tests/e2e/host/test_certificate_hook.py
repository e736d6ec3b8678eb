"""Certificates that a C host supplies by name: tests/e2e/host/certificates.c."""

import pytest

from harness import Aborted, Authority, Client, host, reply
from harness.host import CLOSED, OK, TIMEOUT

pytestmark = pytest.mark.versions("https", "h3")


@pytest.fixture(autouse=True)
def supplies(ca, write):
    for name in ("now.b.test", "later.b.test", "now.mutual.test", "now.acme.test"):
        leaf = ca.issue(name)
        write(f"{name}.crt", leaf.cert.read_text())
        write(f"{name}.key", leaf.key.read_text())


@pytest.fixture
def server(edge):
    return host.start(edge)


@pytest.fixture
def visit(endpoint, version):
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


def test_handshake_may_outlive_its_server(server, visit):
    with pytest.raises(OSError, match="(?i)unrecognized.name|connection closed"):
        visit("kept.b.test", verify=False)
    server.stop()
    assert f"late certificate for kept.b.test: {CLOSED}" in server.stderr


def test_clients_are_verified_whoever_supplies_the_certificate(
    edge, visit, ca, folder, endpoint, version
):
    host.start(edge, env={"BUNDLE": str(ca.path)})
    stranger = Authority(folder / "other").issue("ann")
    for name, verify in [("now.mutual.test", True), ("own.mutual.test", False)]:
        assert visit(name, certificate=ca.issue("ann"), verify=verify) == "CN=ann"
        for bad in (None, stranger):
            with pytest.raises((Aborted, OSError)):
                visit(name, certificate=bad, verify=verify)
    with Client(endpoint, version, host="now.b.test", certificate=ca.issue("ann")) as client:
        assert client.get("/", {"host": "now.mutual.test"}).status == 421


def test_hook_comes_before_an_automatic_certificate(edge, visit, free_port):
    host.start(edge, env={"ACME_DIRECTORY": f"https://127.0.0.1:{free_port()}/directory"})
    assert visit("now.acme.test") == "automatic"
    # With no CA to ask, the site's own is self-signed.
    assert visit("own.acme.test", verify=False) == "automatic"
    with pytest.raises(OSError):
        visit("own.acme.test")


@pytest.mark.versions("https")
@pytest.mark.parametrize("is_trusted", [True, False])
def test_upstream_is_verified_by_a_bundle_in_memory(edge, client, upstream, ca, folder, is_trusted):
    issuer = ca if is_trusted else Authority(folder / "other")
    backend = upstream(reply(200, "in"), certificate=issuer.issue("127.0.0.1"))
    host.start(edge, backend.url, env={"BUNDLE": str(ca.path)})
    assert client.get("/verified").status == (200 if is_trusted else 502)
