"""Orders that a mock CA delays, fails or never finishes."""

import itertools
import shutil
from pathlib import Path

import pytest

from harness import wait_until
from harness.acme import names_of, refusal, served_certificate, stamp
from harness.acme_site import CHALLENGE, OBTAINED, SITE
from harness.acme_site import fixture_hold, fixture_mock, fixture_start  # noqa: F401

UNAVAILABLE = (503, b"<html>", {})
FIRST_RELEASE = Path(__file__).parent / "acme_storage_0.1.0"


def problem(kind, detail, name=None, **more):
    about = {"identifier": {"type": "dns", "value": name}} if name else {}
    return {"type": f"urn:ietf:params:acme:error:{kind}", "detail": detail} | about | more


def stall_validation(mock, **first_order):
    """The first order's challenge stays in processing, and later orders go through."""

    def accept(_):
        if len(mock.orders) == 1:
            mock.orders[0] |= {"challenge": {"status": "processing"}} | first_order
            return 200, {}, {}

    mock.overrides["challenge"] = accept


def serves_token(server):
    with server.client("http1") as client:
        return client.get(CHALLENGE + "token").text.startswith("token.")


@pytest.mark.parametrize("step", ["order", "authorization", "challenge", "certificate"])
def test_a_passing_error_does_not_fail_the_attempt(start, mock, step):
    answers = iter([UNAVAILABLE, refusal(500, "serverInternal")])
    mock.overrides[step] = lambda _: next(answers, None)
    server = start()
    server.wait_for_log(OBTAINED)
    assert "can't obtain" not in server.stderr
    assert len(mock.orders) == len(mock.issued) == 1


def test_tokens_outlast_a_failed_attempt_and_a_restart(edge, mock):
    stall_validation(mock)
    mock.overrides["order"] = lambda _: refusal(503, "serverInternal", Retry_After="3600")
    values = {"acme": mock.directives, "names": "a.test", "more": ""}
    server = edge(SITE, **values)
    server.wait_for_log("trying again in 3600 s: the CA answered 503")
    assert serves_token(server)
    server.kill()

    mock.calls.clear()
    assert serves_token(edge(SITE, **values)) and not mock.calls


def test_one_sites_order_does_not_withdraw_anothers_tokens(start, mock):
    stall_validation(mock)
    mock.overrides["order"] = lambda _: len(mock.orders) == 1 and (503, b"", {"Retry-After": 900})
    server = start(more="} server { @listeners@ server_name b.test; acme on;")
    server.wait_for_log(f"{OBTAINED} for b.test")
    assert serves_token(server)


@pytest.mark.parametrize(
    "state",
    [{"members": {"expires": stamp(-60)}}, {"authorization": "expired"}, {"status": "invalid"}],
    ids=["by its date", "by its authorization", "by its status"],
)
def test_an_expired_order_is_replaced(start, mock, state):
    stall_validation(mock, **state)
    start().wait_for_log(f"(?s)can't obtain[^\n]*expired.*{OBTAINED}")
    assert len(mock.orders) == 2 and len(mock.issued) == 1


@pytest.mark.parametrize("status", ["pending", "processing"])
def test_a_stuck_order_is_replaced(start, mock, status):
    stall_validation(mock, status=status)
    # In that time the first order must be placed, and the second must finish.
    server = start(more="acme_order_timeout 1s;", config=SITE.replace("50ms", "10ms"))
    server.wait_for_log(f"(?s)replacing the order for a.test.*{OBTAINED}")
    assert len(mock.issued) == 1


@pytest.mark.parametrize("step", ["order", "authorization", "finalize"])
def test_an_order_that_keeps_failing_is_replaced(start, mock, step):
    mock.overrides[step] = lambda _: len(mock.orders) == 1 and refusal(500, "serverInternal")
    server = start(config=SITE.replace("50ms", "5ms"))
    server.wait_for_log(f"(?s)replacing the order for a.test[^\n]*500.*{OBTAINED}")
    assert server.stderr.count("can't obtain") == 3
    assert len(mock.orders) == 2 and len(mock.issued) == 1


def test_a_validation_that_failed_during_a_restart_earns_its_wait(start, mock):
    stall_validation(mock)
    config = SITE.replace("50ms", "1h")
    server = start(config=config)
    wait_until(lambda: mock.payloads("challenge"))
    server.kill()
    failed = {"status": "invalid", "error": problem("connection", "refused")}
    mock.orders[0] = {"status": "invalid", "authorization": "invalid", "challenge": failed}

    server = start(config=config)
    server.wait_for_log("in 3600 s: the order failed, a.test: connection: refused")
    assert len(mock.orders) == 1 and not serves_token(server)


def test_a_pending_challenges_error_is_logged_once(start, mock):
    error = problem("dns", "no address", subproblems=[problem("dns", "AAAA timed out")])
    stall_validation(mock, challenge={"status": "processing", "error": error})
    server = start()
    server.wait_for_log("the CA objects to a.test, dns: AAAA timed out")
    wait_until(lambda: len(mock.payloads("authorization")) > 2)
    assert server.stderr.count("still trying to validate a.test, a.test: dns: no address") == 1
    assert serves_token(server)


def test_every_subproblem_is_logged(start, mock):
    names = [f"n{number}.test" for number in range(20)]
    parts = [problem("caa", "forbidden\n" + "x" * 100, name) for name in names]
    whole = problem("rejectedIdentifier", "see below", subproblems=parts, instance="https://ca/x")
    mock.overrides["place"] = lambda _: (400, whole, {})
    server = start(" ".join(names))
    server.wait_for_log("can't obtain.*rejectedIdentifier: see below; see https://ca/x")
    assert all(f"the CA objects to {name}, caa: forbidden?x" in server.stderr for name in names)


def test_a_troubled_ca_issues_one_certificate_and_finds_every_token(start, mock, endpoint):
    """Every third request gets a 503, the first order sticks, and the window is a month away."""
    mock.window = (30 * 86400, 32 * 86400)
    turns, servers, looks = itertools.count(1), [], []

    def trouble(_):
        return next(turns) % 3 == 0 and UNAVAILABLE

    def accept(_):
        mock.orders[-1]["challenge"] = {"status": "processing"}
        return 200, {}, {}

    def poll(payload):
        looks.append(serves_token(wait_until(lambda: servers)[0]))
        if len(mock.orders) > 1 and mock.orders[-1]["status"] == "pending":
            mock.orders[-1]["status"] = "ready"
        return trouble(payload)

    mock.overrides = dict.fromkeys(["place", "authorization", "certificate", "info"], trouble)
    mock.overrides |= {"challenge": accept, "order": poll}
    servers.append(start(more="acme_order_timeout 1s;", config=SITE.replace("50ms", "10ms")))
    servers[0].wait_for_log("with the CA's renewal window, the certificate for a.test is due on")

    assert mock.issued == [served_certificate(endpoint)] == [mock.stored()]
    assert len(mock.orders) > 1 and looks and all(looks)


def test_a_storage_of_the_first_release_opens_whole(start, mock, endpoint):
    """It has an account, a certificate until 2126 for a.test, and an open order for b.test."""
    shutil.copytree(FIRST_RELEASE, mock.store, ignore=shutil.ignore_patterns("README"))
    order = mock.store / "b.test.order"
    order.write_text(f"{mock.url}/order/0\n" + order.read_text().partition("\n")[2])
    order_key = order.read_text().split("\n", 2)[2]
    mock.orders.append({"status": "pending"})

    server = start(more="} server { @listeners@ server_name b.test; acme on;")
    server.wait_for_log(f"{OBTAINED} for b.test")

    for name in ("account.key", "a.test.pem", "format"):
        assert (mock.store / name).read_bytes() == (FIRST_RELEASE / name).read_bytes()
    assert served_certificate(endpoint) == mock.stored()
    assert names_of(served_certificate(endpoint, "b.test")) == ["b.test"]
    assert (mock.store / "b.test.pem").read_text().endswith(order_key)
    assert not mock.payloads("place")
