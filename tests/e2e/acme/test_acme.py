"""Automatic certificates from Pebble, with real HTTP-01 validation and a share of bad nonces."""

import concurrent.futures
import contextlib
import ssl
import threading

import pytest

from harness import VERSIONS, Client, reply, wait_until
from harness.acme import Pebble, names_of, served_certificate
from harness.metrics import scrape
from harness.settings import WINDOWS

SITE = """@acme@ acme_retry_interval 100ms;
server { @listeners@ server_name @names@; acme on; acme_email ops@example.com; @more@
         location / { return 200 hello; } location /metrics { metrics; } }"""
OBTAINED = "obtained a certificate for a.test"


@pytest.fixture
def pebble(folder, free_port, ca, endpoint):
    with contextlib.ExitStack() as stack:

        def start(http_port=endpoint.http_port, **settings):
            started = Pebble(folder, free_port, ca, http_port, **settings)
            stack.callback(started.close)
            started.wait_until_ready()
            return started

        yield start


def start(edge, authority, names="a.test", more="", config=SITE):
    return edge(config, acme=authority.directives, names=names, more=more)


def test_a_certificate_is_obtained_stored_and_served(edge, endpoint, pebble):
    authority = pebble()
    server = start(edge, authority, "b.test A.test. b.test", "deny all; return 403 no;")
    server.wait_for_log(OBTAINED)

    for version in set(VERSIONS) - {"http1"}:
        with Client(authority.trusted_by(endpoint), version, host="b.test") as client:
            assert client.get("/").text == "no"
    assert served_certificate(endpoint) == authority.stored()
    assert names_of(authority.stored()) == ["a.test", "b.test"]
    assert "can't obtain" not in server.stderr
    if WINDOWS:
        return  # It has lists of rights, not modes.
    modes = {path.name: path.stat().st_mode & 0o777 for path in authority.store.iterdir()}
    assert modes == dict.fromkeys(["account.key", "a.test.pem", "format", "lock"], 0o600)
    assert authority.store.stat().st_mode == authority.store.parent.stat().st_mode == 0o40700


def test_a_relay_gets_its_certificate_by_way_of_any_http_site(edge, endpoint, pebble):
    authority = pebble()
    config = """server { listen 127.0.0.1:@http_port@; return 404; }
        stream { @acme@ acme_retry_interval 100ms;
        server { listen 127.0.0.1:@https_port@ ssl; server_name a.test; acme on; return a; } }"""
    start(edge, authority, config=config).wait_for_log(OBTAINED)
    assert served_certificate(endpoint) == authority.stored()


def test_a_renewal_under_load_fails_no_request(edge, endpoint, pebble):
    authority = pebble(certificateValidityPeriod=14)
    server = start(edge, authority, config="worker_processes 2; keepalive_requests 1000000;" + SITE)
    server.wait_for_log(OBTAINED)
    done, rounds = threading.Event(), []

    def load(version):
        trusting = authority.trusted_by(endpoint)
        with Client(trusting, version, host="a.test") as lasting:
            while not done.is_set():
                with Client(trusting, version, host="a.test") as fresh:
                    assert fresh.get("/").text == lasting.get("/").text == "hello"
                rounds.append(version)
            return len(lasting.connections)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        loads = pool.map(load, VERSIONS)
        try:
            wait_until(lambda: len(rounds) > 10)
            before = served_certificate(endpoint)
            wait_until(lambda: served_certificate(endpoint) != before, "a renewal")
            rounds.clear()
            wait_until(lambda: set(rounds) == set(VERSIONS))
        finally:
            done.set()
            assert list(loads) == [1] * len(VERSIONS)

    metrics = scrape(server.client("http1")).check()
    assert metrics("edge_acme_attempts_total", result="success") >= 2
    assert metrics("edge_reloads_total") == 0
    assert "GET /draft-ietf-acme-ari" in authority.log


def test_an_order_is_taken_up_after_a_kill_during_validation(
    edge, endpoint, pebble, upstream, free_port
):
    restarted = threading.Event()

    def gate(request):
        def answer():
            with Client(endpoint, "http1") as client:
                text = client.get(request.target).text
            return text != "hello" and text

        restarted.wait()
        return reply(200, wait_until(answer))(request)

    port = free_port()
    validator = upstream(gate, port=port)
    authority = pebble(http_port=port)
    first = start(edge, authority)
    wait_until(lambda: validator.requests)
    key = (authority.store / "account.key").read_bytes()
    first.kill()

    second = start(edge, authority)
    restarted.set()
    second.wait_for_log(OBTAINED)

    assert served_certificate(endpoint) == authority.stored()
    assert (authority.store / "account.key").read_bytes() == key
    assert authority.log.count("Added order") == authority.log.count("Issued certificate") == 1


def test_a_failed_validation_is_explained_and_the_placeholder_serves(
    edge, endpoint, pebble, free_port
):
    authority = pebble(http_port=free_port())
    server = start(edge, authority)
    server.wait_for_log("can't obtain a certificate for a.test.*connection.*refused")

    assert served_certificate(endpoint).issuer.rfc4514_string() == "CN=libedge placeholder"
    assert names_of(served_certificate(endpoint)) == ["a.test"]
    for version in VERSIONS:
        assert server.client(version, host="a.test", verify=False).get("/").text == "hello"
    with pytest.raises(ssl.SSLCertVerificationError):
        server.client("https", host="a.test").get("/")


def test_an_external_account(edge, pebble):
    key = "zWNDZM6eQGHWpSRTPal5eIUYFTu7EajVIoguysqZ9wG44nMEtx3MUAsUDkMTQ12W"
    authority = pebble(externalAccountBindingRequired=True, externalAccountMACKeys={"kid": key})
    long_name = "a" * 60 + ".too-long-for-a-common-name.test"
    for binding, outcome in [
        ("", "the CA needs an external account"),
        (f"acme_external_account kid {key[::-1]};", "can't obtain.*unauthorized"),
        (f"acme_external_account kid {key};", "obtained a certificate"),
    ]:
        server = start(edge, authority, long_name, binding)
        server.wait_for_log(outcome)
        server.stop()

    assert names_of(authority.stored(long_name)) == [long_name]


def test_a_storage_under_a_root_is_not_served(edge, pebble, write):
    authority = pebble()
    write("other/a.test.pem", "a page")
    server = start(edge, authority, more="location /files/ { alias ./; }")
    server.wait_for_log(OBTAINED)

    client = server.client("http1")
    for name in ("account.key", "a.test.pem"):
        assert (authority.store / name).exists()
        assert client.get(f"/files/acme/{authority.store.name}/{name}").status == 404
    assert client.get("/files/other/a.test.pem").text == "a page"
