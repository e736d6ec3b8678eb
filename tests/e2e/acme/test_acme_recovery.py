"""Automatic certificates' storage, retries and reloads, against a mock CA."""

import base64
import contextlib
import os
import pwd
import shutil
import signal
import ssl
import time

import pytest
from cryptography import x509

from harness import EDGE_CLI, Aborted, wait_until
from harness.acme import names_of, refusal, served_certificate
from harness.acme_site import CHALLENGE, OBTAINED, SITE, reload, store
from harness.acme_site import fixture_hold, fixture_mock, fixture_start  # noqa: F401
from harness.certificates import PEM
from harness.dns import NameServer
from harness.config import DEFAULT_USER
from harness.metrics import scrape
from harness.settings import TIMEOUT
from harness.tcp import connect


def test_challenges_are_answered_in_plain_text_while_pending(start, mock, hold):
    released = hold("challenge")
    server = start()
    wait_until(lambda: mock.payloads("challenge"))
    plain, secure = server.client("http1"), server.client("https", verify=False)

    assert plain.get(CHALLENGE + "token").text.startswith("token.")
    assert plain.get(CHALLENGE + "toke").text == plain.get(CHALLENGE).text == "hello"
    assert secure.get(CHALLENGE + "token").text == "hello"
    released.set()
    server.wait_for_log(OBTAINED)
    assert plain.get(CHALLENGE + "token").text == "hello"


@pytest.mark.parametrize("key", ["p256", "rsa"])
def test_a_stored_certificate_is_used_without_an_order(start, mock, ca, endpoint, key):
    stored = store(mock, "a.test", ca.issue("a.test", days=80, key=key))
    cipher = f"ECDHE-{'RSA' if key == 'rsa' else 'ECDSA'}-AES128-GCM-SHA256"
    server = start(more=f"ssl_protocols TLSv1.2 TLSv1.3; ssl_ciphers {cipher};")

    context = endpoint.tls_context("http/1.1")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with connect(endpoint, endpoint.https_port, TIMEOUT, context, "a.test", None) as old:
        assert old.cipher()[0] == cipher
    assert served_certificate(endpoint) == stored
    wait_until(lambda: mock.calls)
    server.stop()
    assert mock.calls == [("dir", {})]


@pytest.mark.parametrize("fault", ["expired", "cut short", "wrong key"])
def test_an_unusable_certificate_is_replaced(start, mock, ca, endpoint, hold, fault):
    own = ca.issue("a.test", days=-1 if fault == "expired" else 80)
    store(mock, "a.test", own)
    path = mock.store / "a.test.pem"
    if fault == "cut short":
        path.write_bytes(path.read_bytes()[:-60])
    if fault == "wrong key":
        path.write_bytes(own.cert.read_bytes() + ca.issue("b.test").key.read_bytes())
    released = hold("place")
    server = start()

    assert "placeholder" in served_certificate(endpoint).issuer.rfc4514_string()
    released.set()
    server.wait_for_log(OBTAINED)
    assert served_certificate(endpoint) == mock.stored() == mock.issued[0]


def test_the_certificate_with_most_names_serves_until_the_new_one(start, mock, ca, endpoint, hold):
    store(mock, "a.test", ca.issue("a.test", days=80))
    best = store(mock, "b.test", ca.issue("b.test", "c.test", days=70))
    store(mock, "expired.test", ca.issue("a.test", "b.test", "c.test", days=-1))
    released = hold("place")
    server = start("a.test b.test c.test")

    wait_until(lambda: mock.payloads("place"))
    assert served_certificate(endpoint) == best
    released.set()
    server.wait_for_log(OBTAINED)
    assert names_of(served_certificate(endpoint)) == ["a.test", "b.test", "c.test"]


def test_a_newer_file_is_noticed(start, mock, ca, endpoint):
    store(mock, "a.test", ca.issue("a.test", days=70))
    start(more="acme_check_interval 50ms;")
    newer = store(mock, "new", ca.issue("a.test", days=80))
    (mock.store / "new.pem").rename(mock.store / "a.test.pem")

    wait_until(lambda: served_certificate(endpoint) == newer)
    assert not mock.orders


def test_renewal_information_brings_a_renewal_forward(start, mock, ca):
    old = store(mock, "a.test", ca.issue("a.test", days=80))
    mock.window = (3600, 7200)
    server = start()
    wait_until(lambda: mock.payloads("renewal_id"))
    assert not mock.orders

    def refuse_replacement(payload):
        mock.window = (3600, 7200)
        return "replaces" in payload and refusal(409, "alreadyReplaced")

    mock.overrides["place"], mock.window = refuse_replacement, (-7200, -3600)
    server.wait_for_log(OBTAINED)

    key = old.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier).value.key_identifier
    serial = old.serial_number.to_bytes(old.serial_number.bit_length() // 8 + 1)
    name = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (key, serial))
    assert mock.payloads("renewal_id")[0] == name
    assert [payload.get("replaces") for payload in mock.payloads("place")] == [name, None]


def test_waits_double_and_the_ca_can_lengthen_them(start, mock):
    times = []

    def refuse(_):
        times.append(time.monotonic())
        limited = len(times) == 5
        return refusal(429, "rateLimited", Retry_After="3600") if limited else (500, b"", {})

    mock.overrides["place"] = refuse
    server = start()
    server.wait_for_log("trying again in 3600 s: the CA answered 429, rateLimited")

    assert all(times[n + 1] - times[n] >= 0.05 * 2**n for n in range(4))
    reload(server, acme=mock.directives, names="a.test", more="")
    assert scrape(server.client("http1"))("edge_acme_attempts_total", result="failure") == 5
    assert len(times) == 5


@pytest.mark.parametrize("step", ["finalize", "certificate"])
def test_a_finalized_order_is_not_placed_again(start, mock, endpoint, step):
    def fail_once(payload):
        del mock.overrides[step]
        if step == "finalize":
            mock._finalize(0, payload)
        return 502, b"<html>", {}

    mock.overrides[step] = fail_once
    start().wait_for_log(f"(?s)answered 502.*{OBTAINED}")

    assert len(mock.orders) == 1 and mock.issued == [served_certificate(endpoint)]


def test_a_certificate_that_cannot_be_stored_is_served_and_fetched_again(start, mock, endpoint):
    obstacle = mock.store / "a.test.pem"
    obstacle.mkdir(parents=True)
    server = start()
    server.wait_for_log("can't write.*a.test.pem")
    assert [served_certificate(endpoint)] == mock.issued

    obstacle.rmdir()
    server.wait_for_log(OBTAINED)
    assert [mock.stored()] == mock.issued


def test_nothing_is_ordered_without_storage(start, mock):
    mock.store.parent.write_text("in the way")
    server = start()
    server.wait_for_log("can't write to")
    assert not mock.calls

    mock.store.parent.unlink()
    server.wait_for_log(OBTAINED)


def test_a_broken_account_key_is_kept(start, mock):
    mock.store.mkdir(parents=True)
    (mock.store / "account.key").write_text("precious")
    start().wait_for_log("account.key\" is not a P-256 key")
    assert (mock.store / "account.key").read_text() == "precious" and not mock.calls


def test_a_later_format_is_left_alone(edge, mock):
    mock.store.mkdir(parents=True)
    (mock.store / "format").write_text("2\n")
    done = edge.run(config=SITE, acme=mock.directives, names="a.test", more="")
    assert done.returncode == 1 and "format that this version" in done.stderr


@pytest.mark.parametrize("write", range(1, 13))
def test_a_crash_at_any_write_loses_nothing(edge, start, mock, endpoint, write):
    """Two folders are made, and then five files are each synced before and after their rename."""
    killer = ["strace", "-fqo/dev/null", "-efsync", f"-einject=fsync:signal=KILL:when={write}"]
    values = {"acme": mock.directives, "names": "a.test", "more": ""}
    config = edge.run("-t", config="user root;" + SITE, **values).args[-1]
    crashed = edge.program([*killer, EDGE_CLI, "-c", config])
    crashed.process.wait(TIMEOUT)
    crashed.stop(expect=-signal.SIGKILL)

    server = start()
    wait_until(lambda: mock.issued and served_certificate(endpoint) == mock.issued[0])
    server.stop()
    assert [mock.stored()] == mock.issued and len(mock.accounts) == 1


@pytest.mark.parametrize(
    "step, answer, complaint",
    [
        ("dir", (200, b"[" * 5000, {}), "not a JSON object"),
        ("dir", (200, b" " * 300000, {}), "too large"),
        ("dir", (200, b"{}", {"Content-Length": 9}), "no whole reply"),
        ("place", (201, {"status": "pending"}, {"Location": "http://127.0.0.1/"}), "Location"),
        ("place", refusal(400, "badNonce"), "badNonce"),
        ("certificate", (200, b"nonsense", {}), "no certificate that can be read"),
    ],
    ids=["deep", "large", "short", "plain", "nonces", "nonsense"],
)
def test_a_bad_reply_fails_one_attempt(start, mock, step, answer, complaint):
    mock.overrides[step] = lambda _: answer
    server = start()
    server.wait_for_log(f"can't obtain.*{complaint}")
    mock.overrides.clear()
    server.wait_for_log(OBTAINED)


def test_a_certificate_for_another_key_is_refused(start, mock, ca):
    other = x509.load_der_x509_certificate(ca.issue("a.test").der)
    mock.overrides["certificate"] = lambda _: (200, other.public_bytes(PEM), {})
    start().wait_for_log("does not belong")
    assert not (mock.store / "a.test.pem").exists()


def test_the_ca_is_found_by_name_and_verified(edge, mock, free_port):
    with contextlib.closing(NameServer(free_port())) as dns:
        dns.records = {"ca.test": ["127.0.0.1"], "impostor.test": ["127.0.0.1"]}
        for host, outcome in [("impostor.test", "can't connect.*TLS"), ("ca.test", OBTAINED)]:
            assert not mock.calls
            acme = mock.directives.replace("//127.0.0.1", f"//{host}")
            server = edge(SITE, acme=acme, names="a.test", more=f"resolver {dns.address};")
            server.wait_for_log(outcome)
            server.stop()


def test_a_silent_ca_times_out_and_delays_no_stop(start, mock, hold):
    hold("place")
    server = start(more="acme_order_timeout 200ms;")
    server.wait_for_log("the attempt timed out")
    server.stop()

    mock.calls.clear()
    server = start()
    wait_until(lambda: mock.payloads("place"))
    server.stop()
    assert "can't obtain" not in server.stderr


def test_certificates_and_orders_carry_over_reloads(start, mock, endpoint, hold):
    released = hold("challenge")
    server = start(more="acme_email old@example.com;")
    same = {"acme": mock.directives, "names": "a.test", "more": "acme_email old@example.com;"}
    wait_until(lambda: mock.payloads("challenge"))
    placeholder = served_certificate(endpoint)

    reload(server, **same)
    assert served_certificate(endpoint) == placeholder
    assert server.client("http1").get(CHALLENGE + "token").text.startswith("token.")
    released.set()
    server.wait_for_log(OBTAINED)
    reload(server, **same)
    assert [served_certificate(endpoint)] == mock.issued
    expiry = scrape(server.client("http1"))("edge_acme_certificate_expiry_seconds", name="a.test")
    assert expiry == mock.issued[0].not_valid_after_utc.timestamp()

    reload(server, **same | {"names": "a.test b.test", "more": "acme_email new@example.com;"})
    wait_until(lambda: names_of(served_certificate(endpoint)) == ["a.test", "b.test"])
    assert list(mock.accounts.values()) == [{"contact": ["mailto:new@example.com"]}]
    assert len(mock.orders) == 2


def test_a_reload_can_add_a_certificate_and_drop_one_that_is_stuck(edge, mock, hold):
    server = edge("location /metrics { metrics; }")
    hold("place")
    reload(server, acme=mock.directives, names="stuck.test", more="")
    wait_until(lambda: mock.payloads("place"))
    mock.overrides.clear()

    reload(server, acme=mock.directives, names="a.test", more="")
    server.wait_for_log(f"{OBTAINED} for a.test")
    assert scrape(server.client("http1")).values_of("name") == {"a.test"}


@pytest.mark.versions("https", "h3")
def test_client_certificates_still_apply(start, ca, version):
    server = start(more=f"ssl_client_certificate {ca.path}; ssl_verify_client on;")
    server.wait_for_log(OBTAINED)

    assert server.client(version, host="a.test", certificate=ca.issue("me")).get("/").status == 200
    with pytest.raises((OSError, Aborted)):
        server.client(version, host="a.test").get("/")


def test_storage_is_handed_to_the_user(edge, start, mock, folder):
    first = start()
    first.wait_for_log(OBTAINED)
    first.stop()
    outside = folder / "outside"
    outside.write_text("root's")
    (mock.store / "soft.pem").symlink_to(outside)
    (mock.store / "hard.pem").hardlink_to(outside)

    server = start("a.test b.test", top="user nobody;")
    server.wait_for_log(OBTAINED)
    server.stop()

    owner = pwd.getpwnam("nobody").pw_uid if os.getuid() == 0 else os.getuid()
    for path in (mock.store.parent, mock.store, mock.store / "account.key"):
        assert path.stat().st_uid == owner
    assert outside.stat().st_uid == os.getuid()
    if os.getuid() == 0:
        shutil.rmtree(mock.store.parent)
        (folder / "elsewhere").mkdir()
        mock.store.parent.symlink_to(folder / "elsewhere")
        os.lchown(mock.store.parent, owner, -1)
        done = edge.run(config="user nobody;" + SITE, acme=mock.directives, names="a", more="")
        assert done.returncode == 1 and "no symbolic link" in done.stderr
        assert (folder / "elsewhere").stat().st_uid == 0


def test_roots_storage_goes_on_working_for_the_default_user(start, mock, folder, endpoint):
    """It is behind one of root's links, in a folder that is closed to others."""
    (folder / "closed/acme").mkdir(parents=True)
    (folder / "closed").chmod(0o700)
    mock.store.parent.symlink_to(folder / "closed/acme")
    first = start()
    first.wait_for_log(OBTAINED)
    first.stop()

    server = start(top=DEFAULT_USER)
    assert served_certificate(endpoint) == mock.issued[0]
    assert server.reload(DEFAULT_USER + SITE, names="a.test b.test", more="")
    server.wait_for_log(OBTAINED)
    assert mock.stored() == mock.issued[1] and len(mock.accounts) == 1


def test_a_reload_can_bring_the_first_automatic_certificate(start, mock):
    server = start(top=DEFAULT_USER, config="server { @listen@ }")
    assert server.reload(DEFAULT_USER + SITE, more="")
    server.wait_for_log(OBTAINED)
    assert [mock.stored()] == mock.issued


@pytest.mark.parametrize(
    "names, more, complaint",
    [
        ("*.a.test", "", "a wildcard needs DNS-01"),
        ("a.*", "acme_dns_program p;", "takes DNS names"),
        ("127.0.0.1", "acme_dns_program p;", "can't prove an address"),
        ("a.test", "acme_challenge dns-01;", "a way to publish"),
        ("a.test", "acme_dns_update 127.0.0.1 key !;", "secret in base64"),
        ("_", "", "takes DNS names"),
        (" ".join(f"n{n}.test" for n in range(101)), "", "100 names at most"),
        ("a.test", "acme_directory http://127.0.0.1/;", "not an https URL"),
        ("a.test", "acme_email 'a\"@b';", "not an email address"),
        ("a.test", "acme_external_account id +/+/;", "base64url"),
        ("a.test", "acme_ca_file /dev/null;", "not PEM"),
        ("a.test", "ssl_certificate a.pem;", "not both"),
        ("a.test", "} server { @listeners@ server_name a.test b; acme on;", "stored as"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_settings_are_refused(edge, mock, names, more, complaint):
    config = SITE.replace("@more@", more)
    done = edge.run("-t", config=config, acme=mock.directives, names=names)
    assert done.returncode == 1 and complaint in done.stderr


def test_a_check_warns_about_port_80_and_touches_nothing(edge, mock):
    done = edge.run("-t", config=SITE, acme=mock.directives, names="a.test", more="")
    assert done.returncode == 0 and "port 80" in done.stderr
    assert not mock.calls and not mock.store.parent.exists()
