"""TLS-ALPN-01, DNS-01, profiles and addresses, against Pebble and Knot."""

import base64
import contextlib
import ipaddress
import socket
import ssl
import subprocess

import pytest
from cryptography import x509

from harness import BUILD, wait_until
from harness.acme import MockCa, Pebble, names_of, served_certificate
from harness.applications import running
from harness.settings import TIMEOUT

pytestmark = pytest.mark.timeout(120)
SECRET = base64.b64encode(b"thirty-two bytes for a test's key").decode()
ONLY_TLS = "listen 127.0.0.1:@https_port@ ssl;"
ZONE = "@ 60 SOA ns hostmaster 1 60 60 60 1\n@ 60 NS ns\nns A 127.0.0.1\n"
KNOT = """server:
    listen: 127.0.0.1@{port}
    rundir: {folder}
database:
    storage: {folder}
key:
  - id: edge
    algorithm: hmac-sha256
    secret: {secret}
acl:
  - id: updates
    key: edge
    action: update
    update-type: TXT
zone:
  - domain: a.test
    file: {folder}/zone
    acl: updates
"""


@pytest.fixture
def pebble(folder, free_port, ca, endpoint):
    with contextlib.ExitStack() as stack:

        def start(**settings):
            settings = {"tlsPort": endpoint.https_port, "bad_nonces": 0} | settings
            started = Pebble(folder, free_port, ca, endpoint.http_port, **settings)
            stack.callback(started.close)
            started.wait_until_ready()
            return started

        yield start


class Knot:
    """The primary server of a.test."""

    def __init__(self, folder, port):
        self.address, self.config = f"127.0.0.1:{port}", folder / "knot.conf"
        self.config.write_text(KNOT.format(folder=folder, port=port, secret=SECRET))
        (folder / "zone").write_text(ZONE)

    def records(self):
        argv = ["/usr/sbin/knotc", "-c", self.config, "zone-read", "a.test"]
        return subprocess.run(argv, capture_output=True, text=True).stdout


@pytest.fixture
def knot(folder, free_port):
    (folder / "knot").mkdir()
    made = Knot(folder / "knot", free_port())
    with running(["/usr/sbin/knotd", "-c", made.config], [made.address]):
        wait_until(lambda: "SOA" in made.records())
        yield made


def start(edge, authority, site):
    return edge(f"{authority.directives} server {{ acme on; return 200 ok; {site} }}")


def await_certificate(server):
    wait_until(lambda: "obtain" in server.stderr, "the attempt's end", timeout=60)
    assert "obtained a certificate" in server.stderr and "[error]" not in server.stderr


def test_a_host_with_no_plain_listener_uses_tls_alpn(edge, pebble, ca, endpoint):
    authority = pebble()
    guarded = f"ssl_client_certificate {ca.path}; ssl_verify_client optional;"
    server = start(edge, authority, f"{ONLY_TLS} server_name a.test b.test; {guarded}")
    await_certificate(server)
    assert names_of(served_certificate(endpoint)) == ["a.test", "b.test"]
    assert served_certificate(endpoint) == authority.stored()
    assert "no TLS listener is on port 443" in server.stderr


def test_a_validation_carries_no_request(edge, pebble, endpoint, free_port):
    """The CA connects to a port that never answers, so the challenge stays open."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        authority = pebble(tlsPort=silent.getsockname()[1])
        start(edge, authority, "@listeners@ server_name a.test; acme_challenge tls-alpn-01;")
        silent.settimeout(TIMEOUT)
        with silent.accept()[0]:
            context = endpoint.tls_context("acme-tls/1", verify=False)
            plain = socket.create_connection(("127.0.0.1", endpoint.https_port), TIMEOUT)
            with context.wrap_socket(plain, server_hostname="a.test") as tls:
                assert tls.selected_alpn_protocol() == "acme-tls/1"
                with contextlib.suppress(ConnectionError, ssl.SSLError):
                    tls.sendall(b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n")
                    assert tls.recv(100) == b""
            plain = socket.create_connection(("127.0.0.1", endpoint.https_port), TIMEOUT)
            with pytest.raises(ssl.SSLError):
                context.wrap_socket(plain, server_hostname="b.test")
            assert "placeholder" in served_certificate(endpoint).subject.rfc4514_string()


@pytest.mark.parametrize("listeners", ["@listeners@", ONLY_TLS])
def test_a_certificate_for_an_address(edge, pebble, endpoint, listeners):
    authority = pebble()
    site = f"{listeners} server_name 127.0.0.1 a.test;"
    await_certificate(start(edge, authority, site))
    leaf = served_certificate(endpoint, "127.0.0.1")
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert names.get_values_for_type(x509.IPAddress) == [ipaddress.ip_address("127.0.0.1")]
    assert leaf == authority.stored("127.0.0.1")


def test_a_profile_is_ordered_only_if_the_ca_lists_it(edge, folder, free_port, ca):
    """This uses the mock, since Debian's Pebble is older than profiles."""
    with contextlib.closing(MockCa(folder, free_port(), ca)) as mock:
        mock.meta = {"profiles": {"brief": "Six days"}}
        server = start(edge, mock, "@listeners@ server_name a.test; acme_profile gold;")
        server.wait_for_log('the CA offers no profile "gold"')
        server.stop()
        await_certificate(start(edge, mock, "@listeners@ server_name a.test; acme_profile brief;"))
        assert [order["profile"] for order in mock.payloads("place")] == ["brief"]


def test_knot_and_pebble_issue_a_wildcard(edge, pebble, knot, endpoint):
    authority = pebble(name_server=knot.address)
    updates = f"acme_dns_update {knot.address} Edge. {SECRET}; acme_dns_delay 10ms;"
    server = start(edge, authority, f"{ONLY_TLS} server_name .a.test x.y.a.test; {updates}")
    await_certificate(server)
    assert names_of(served_certificate(endpoint)) == ["*.a.test", "a.test", "x.y.a.test"]
    assert served_certificate(endpoint) == authority.stored("_.a.test")
    assert "TXT" not in knot.records() and "[warn]" not in server.stderr
    server.stop()
    server = start(edge, authority, f"{ONLY_TLS} server_name *.a.test a.test x.y.a.test; {updates}")
    assert served_certificate(endpoint) == authority.stored("_.a.test")


@pytest.mark.parametrize(
    "name, key, reason",
    [
        ("a.test", "edge AAAA", "refuses to update _acme-challenge.a.test."),
        ("b.test", f"edge {SECRET}", "refuses to update _acme-challenge.b.test."),
        ("a.test", None, "Connection refused"),
    ],
)
def test_a_failed_update_says_why(edge, pebble, knot, free_port, name, key, reason):
    updates = f"{knot.address} {key}" if key else f"127.0.0.1:{free_port()} edge {SECRET}"
    server = start(edge, pebble(), f"{ONLY_TLS} server_name {name}; acme_dns_update {updates};")
    server.wait_for_log(rf"\[error\].*{reason}")


def test_a_program_publishes_the_records(edge, pebble, knot, write, folder, endpoint):
    write(
        "publish",
        f"""#!/bin/sh
        echo "$1 $2" >>{folder}/calls
        control() {{ /usr/sbin/knotc -c {knot.config} -- "$@" >/dev/null; }}
        control zone-begin a.test
        [ $1 = present ] && control zone-set a.test "$2" 60 TXT "$3"
        [ $1 = cleanup ] && control zone-unset a.test "$2" TXT "$3"
        control zone-commit a.test""",
    )
    (folder / "publish").chmod(0o755)
    site = f"{ONLY_TLS} server_name *.a.test; acme_dns_program publish; acme_dns_delay 0;"
    await_certificate(start(edge, pebble(name_server=knot.address), site))
    assert names_of(served_certificate(endpoint, "w.a.test")) == ["*.a.test"]
    calls = (folder / "calls").read_text().splitlines()
    assert calls == [f"{verb} _acme-challenge.a.test." for verb in ("present", "cleanup")]


@pytest.mark.parametrize(
    "text, reason",
    [(None, "No such file"), ("exit 3", "status 3"), ("[ $1 = cleanup ] || sleep 999", "in time")],
)
def test_a_program_that_fails_says_why(edge, pebble, write, folder, text, reason):
    if text:
        write("publish", f"#!/bin/sh\n{text}\n")
        (folder / "publish").chmod(0o755)
    site = f"{ONLY_TLS} server_name a.test; acme_dns_program publish; acme_dns_delay 0;"
    start(edge, pebble(), site + "acme_order_timeout 5s;").wait_for_log(rf"\[error\].*{reason}")


def test_a_hosts_callback_publishes_the_records(edge, pebble, knot, folder, endpoint):
    authority = pebble(name_server=knot.address)
    (folder / "site.conf").write_text(
        f"""{authority.directives} server {{ listen 127.0.0.1:{endpoint.https_port} ssl;
            server_name *.a.test; acme on; }}"""
    )
    argv = [BUILD / "tests/e2e/dns_host", folder / "site.conf", knot.config]
    await_certificate(edge.program(argv, [endpoint.https_port]))
    assert names_of(served_certificate(endpoint, "w.a.test")) == ["*.a.test"]
    assert "TXT" not in knot.records()
