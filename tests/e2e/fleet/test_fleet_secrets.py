"""Ticket keys and certificates are shared, and only under a secret."""

import contextlib
import os
import threading

import pytest

from harness import wait_until
from harness.acme import MockCa, Pebble, refusal, served_certificate
from harness.fleet import await_connected, visit
from harness.quic import Knocker

TICKETS = "edge:1:{default}:tickets"
OK = "location / { return 200 ok; }"
AUTOMATIC = f"server_name a.test; acme on; acme_storage @own@/acme; {OK}"


def resumes(context, first, second):
    return visit(second.endpoint, context, visit(first.endpoint, context)[0])[1]


def test_sessions_resume_elsewhere_through_rotations_and_a_restart(fleet, store, endpoint):
    top = f"fleet {store.url} key_rotation=1s; {fleet.secret}"
    context = endpoint.tls_context("http/1.1")
    a, b = fleet.join(2, top, OK)
    oldest, _ = visit(a.endpoint, context)
    first_keys = set(store("HKEYS", TICKETS))
    wait_until(lambda: len(set(store("HKEYS", TICKETS)) - first_keys) >= 2, "two rotations")
    assert resumes(context, a, b) and resumes(context, b, a)

    store.restart()
    wait_until(lambda: first_keys <= set(store("HKEYS", TICKETS)), "the keys to be put back")

    (new,) = fleet.join(1, top, OK)
    assert visit(new.endpoint, context, oldest)[1]


def test_keys_are_not_shared_without_the_same_secret(fleet, store, endpoint, write):
    context = endpoint.tls_context("http/1.1")
    a, b = fleet.join(2, f"fleet {store.url};", OK)
    assert resumes(context, a, a) and not resumes(context, a, b)
    assert not store("EXISTS", TICKETS)

    write("other.secret", os.urandom(32).hex())
    (c,) = fleet.join(1, f"fleet {store.url}; {fleet.secret}", OK)
    (d,) = fleet.join(1, f"fleet {store.url}; fleet_secret other.secret;", OK)
    assert resumes(context, d, d) and not resumes(context, c, d)
    assert "has keys under another secret" in d.stderr


@pytest.mark.parametrize("next_id, resets", [("01", True), ("02", False), (None, False)])
def test_only_the_heir_of_a_quic_server_id_resets_its_connections(
    fleet, edge, store, endpoint, next_id, resets
):
    def start(server_id):
        balancer = f"quic_lb server_id={server_id};" if next_id else ""
        return edge(f"fleet {store.url}; {fleet.secret} server {{ @listen@ {balancer} {OK} }}")

    first = start("01")
    client = first.client("h3")
    assert client.get("/").text == "ok"
    known = client.connections[-1].quic._peer_cid
    first.kill()
    start(next_id)
    with contextlib.closing(Knocker(endpoint)) as knocker:
        (answer,) = knocker.answers(b"\x40" + known.cid + os.urandom(40))
    assert (answer[-16:] == known.stateless_reset_token) == resets


@pytest.fixture
def mock(folder, free_port, ca):
    with contextlib.closing(MockCa(folder, free_port(), ca)) as made:
        yield made


def using(authority, ca):
    return f"acme_directory {authority.url}/dir; acme_ca_file {ca.path};"


def await_certificate(*instances):
    for each in instances:
        wait_until(lambda: list(each.values["own"].glob("acme/*/a.test.pem")), "a certificate", 30)
        each.wait_for_log("(obtained a|took the fleet's) certificate for a.test")
    return {served_certificate(each.endpoint) for each in instances}


def test_one_orders_all_answer_and_all_keep_the_certificate(fleet, store, mock, ca):
    instances, answers, started = [], [], threading.Event()

    def validate(_):
        for each in instances:
            answers.append(each.client("http1").get("/.well-known/acme-challenge/token").text)

    mock.overrides = {"place": lambda _: started.wait(30) and None, "challenge": validate}
    top = f"fleet {store.url}; {fleet.secret} {using(mock, ca)}"
    instances += fleet.join(3, top, AUTOMATIC)
    started.set()

    assert await_certificate(*instances) == set(mock.issued) and len(mock.orders) == 1
    assert len(answers) == 3 and len(set(answers)) == 1 and answers[0].startswith("token.")
    (key,) = store("KEYS", "*:secret:*")
    assert b"-----" not in store("GET", key)

    store.restart()
    assert await_certificate(fleet.start(top, AUTOMATIC)) == set(mock.issued)
    store.kill()
    instances[1].stop()
    alone = fleet.start(top, AUTOMATIC, like=instances[1])
    assert [served_certificate(alone.endpoint)] == mock.issued


def test_without_a_secret_each_orders_its_own(fleet, store, mock, ca):
    instances = fleet.join(2, f"fleet {store.url}; {using(mock, ca)}", AUTOMATIC)
    assert len(await_certificate(*instances)) == 2
    assert store("KEYS", "*:secret:*") == []


def test_a_failure_makes_the_whole_fleet_wait(fleet, store, mock, ca):
    mock.overrides["place"] = lambda _: refusal(403, "rejectedIdentifier")
    fleet.join(3, f"fleet {store.url}; {fleet.secret} {using(mock, ca)}", AUTOMATIC)

    def seconds_left():
        ends = [int.from_bytes(each[:8]) for each in store("HVALS", "edge:1:{default}:leases")]
        return max(ends, default=0) / 1e6 - int(store("TIME")[0])

    wait_until(lambda: seconds_left() > 50, "the lease to rest")
    left = seconds_left()
    wait_until(lambda: seconds_left() < left - 1, "the others to have asked for it")
    assert len(mock.payloads("place")) == 1


def test_an_instance_with_no_certificate_and_no_store_orders_alone(fleet, store, mock, ca):
    store.kill()
    top = f"fleet {store.url}; {fleet.secret} {using(mock, ca)} acme_retry_interval 300ms;"
    alone = fleet.start(top, AUTOMATIC)
    assert await_certificate(alone) == set(mock.issued)
    assert "without the fleet, whose store can't be reached" in alone.stderr
    store.start()
    await_connected(alone)
    wait_until(lambda: store("KEYS", "*:secret:*"), "the certificate to be offered")


def test_another_instance_passes_a_tls_alpn_challenge(fleet, store, folder, free_port, ca):
    """The CA connects only to an instance that can't reach it, and so can't be the one to order."""
    port, top = free_port(), f"fleet {store.url}; {fleet.secret} acme_challenge tls-alpn-01;"
    with contextlib.closing(Pebble(folder, free_port, ca, free_port(), tlsPort=port)) as pebble:
        pebble.wait_until_ready()
        stranger = ca.issue("other.test").cert
        listen = f"listen 127.0.0.1:{port} ssl;"
        distrusting = f"{top} acme_directory {pebble.url}/dir; acme_ca_file {stranger};"
        distrusting += "acme_retry_interval 500ms;"
        answering = fleet.join(1, distrusting, listen + AUTOMATIC)
        ordering = fleet.join(1, top + using(pebble, ca), AUTOMATIC)
        assert len(await_certificate(*ordering, *answering)) == 1
