"""Three instances behind a balancer, on Valkey. scripts/test-interop installs it and runs this."""

import contextlib
import time

import pytest

from harness import reply, wait_until
from harness.acme import Pebble, served_certificate
from harness.fleet import await_connected, metric, visit

RATE = 100
TOP = f"""limit_req_zone $server_name zone=all:1m rate={RATE}r/s sync;
    limit_conn_zone $server_name zone=open:1m sync;
    map $request_method $purge {{ PURGE 1; }} proxy_cache_path off keys_zone=pages:1m;"""
SITE = """server_name a.test; acme on; acme_storage @own@/acme; limit_conn open 50;
    limit_req_log_level info;
    location / { return 200 ok; }
    location /limited { limit_req zone=all burst=20 nodelay; limit_req_status 429; empty_gif; }
    location /page { proxy_pass @backend@; proxy_cache pages; proxy_cache_purge $purge;
        add_header X-Cache $upstream_cache_status; }"""
HOST = {"Host": "a.test"}


@pytest.fixture
def store_program():
    return "valkey-server"


def admitted_rate(connections, seconds):
    """Offers each connection twice the rate, in batches so that a busy machine still can."""
    request = "GET /limited HTTP/1.1\r\nHost: a.test\r\n\r\n"
    start, sent, admitted = time.monotonic(), 0, 0
    while (elapsed := time.monotonic() - start) < seconds:
        count = int(elapsed * 2 * RATE) + 1 - sent
        sent += count
        for raw in connections:
            raw.send(request * count)
        statuses = [raw.response().status for raw in connections for _ in range(count)]
        assert set(statuses) <= {200, 429}
        admitted += statuses.count(200)
        time.sleep(0.005)
    return admitted / elapsed


@pytest.mark.timeout(120)
def test_three_instances_act_as_one(fleet, store, folder, free_port, ca, endpoint, upstream):
    assert b"valkey_version" in store("INFO", "server")
    backend = upstream(reply(200, "page", {"Cache-Control": "max-age=999"}))
    with contextlib.closing(Pebble(folder, free_port, ca, endpoint.http_port)) as pebble:
        pebble.wait_until_ready()
        top = f"""fleet {store.url}; {fleet.secret} {TOP}
            acme_directory {pebble.url}/dir; acme_ca_file {ca.path};"""
        # The balancer needs the instances' ports, and no order may begin before it listens.
        with store.frozen():
            instances = [fleet.start(top, SITE, backend=backend.url) for _ in range(3)]
            balancer = fleet.balance(instances)
        for each in instances:
            wait_until(lambda: metric(each, "edge_acme_certificate_expiry_seconds"), timeout=45)
        assert len({served_certificate(each.endpoint) for each in instances}) == 1
        assert sum(metric(each, "edge_acme_attempts_total") for each in instances) == 1
        assert pebble.log.count("Issued certificate") == 1
        context = pebble.trusted_by(endpoint).tls_context("http/1.1")
    clients = [balancer.client("http1") for _ in instances]
    assert {client.get("/").text for client in clients} == {"ok"}
    connections = [balancer.raw() for _ in instances]

    def check_sessions():
        session, _ = visit(endpoint, context, name="a.test")
        for _ in instances:
            session, was_resumed = visit(endpoint, context, session, "a.test")
            assert was_resumed

    def look():
        return {client.get("/page", HOST).headers["x-cache"] for client in clients}

    def check_purging():
        wait_until(lambda: look() == {"HIT"})
        counts = [metric(each, "edge_cache_purges_total") for each in instances]
        began = time.monotonic()
        assert clients[0].request("PURGE", "/page", HOST).status == 204
        for each, count in zip(instances, counts):
            wait_until(lambda: metric(each, "edge_cache_purges_total") > count)
        print(f"a purge took {time.monotonic() - began:.2f} s")
        assert time.monotonic() - began < 1
        assert look() == {"MISS"}

    def check_all():
        check_sessions()
        check_purging()
        admitted_rate(connections, 1)
        rate = admitted_rate(connections, 8)
        print(f"{rate:.1f} requests a second were admitted")
        assert rate == pytest.approx(RATE, rel=0.1)

    check_all()
    store.kill()
    assert admitted_rate(connections, 1) > RATE
    assert look() == {"HIT"}
    check_sessions()
    store.start()
    admitted_rate(connections, 1)
    await_connected(*instances)
    check_all()
