"""Prometheus metrics and stub_status."""

import re
import signal
import socket
import time

import pytest

from harness import SOURCE, STALL, echo, reply, script, wait_until
from harness.metrics import scrape
from harness.quic import Quic, head

METRICS = "location = /metrics { metrics; }"
PROTOCOLS = {"http1": "http1", "https": "http1", "h2": "http2", "h3": "http3"}


def test_requests_responses_and_bytes_are_counted(edge, client, version, upstream):
    backend = upstream(reply(200, "x" * 1000))
    server = edge(
        METRICS + "location /up { proxy_pass @up@; } location /gone { return 410 gone; }",
        up=backend.url,
    )
    for _ in range(3):
        client.post("/up", body="y" * 50)
    client.get("/gone")
    client.close()
    watcher = server.client("http1")
    wait_until(lambda: scrape(watcher)("edge_connections_open") == 1)

    response = watcher.get("/metrics")
    metrics = scrape(watcher).check()

    assert response.headers["content-type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert metrics("edge_responses_total", protocol=PROTOCOLS[version], class_="4xx") == 1
    scrapes = metrics("edge_responses_total", class_="2xx") - 3
    assert metrics("edge_requests_total") == 4 + scrapes + 1
    assert metrics("edge_requests_total", protocol=PROTOCOLS[version]) >= 4
    assert metrics("edge_request_body_bytes_total") == 150
    assert metrics("edge_requests_active") == 1
    assert metrics("edge_connections_accepted_total") == 2
    assert metrics("edge_connections_accepted_total", transport="quic") == (version == "h3")
    assert metrics("edge_site_request_duration_seconds_count") == 4 + scrapes
    assert metrics("edge_upstream_requests_total", server=backend.address) == 3
    assert metrics("edge_workers") == metrics("edge_build_info") == 1
    assert abs(metrics("edge_start_time_seconds") - time.time()) < 60


def test_response_bytes_are_those_of_bodies(edge, client):
    edge(METRICS + "location / { return 200 twelve-bytes; }")
    client.get("/")
    client.head("/")
    sent = 12

    def adds_up():
        nonlocal sent
        before, metrics = sent, scrape(client)
        sent += len(metrics.text)
        return metrics("edge_response_body_bytes_total") == before

    wait_until(adds_up)


def test_workers_are_summed(edge):
    server = edge("worker_processes 3; server { @listen@ %s }" % METRICS)
    for _ in range(30):
        server.client("http1").get("/")

    metrics = scrape(server.client("http1"))

    assert metrics("edge_requests_total") == metrics("edge_connections_open") == 31
    assert metrics("edge_workers") == 3


def test_latency_falls_in_its_bucket(edge, upstream):
    def slow(request):
        time.sleep(0.11)
        return reply(200)(request)

    server = edge(
        """upstream slow { server @up@; }
        server { @listen@ server_name a.test; location / { proxy_pass http://slow; } }
        server { @listeners@ server_name localhost; metrics; }""",
        up=upstream(slow).address,
    )
    client = server.client("http1")
    client.get("/", {"host": "a.test"})

    metrics = scrape(client)

    for name, labels in [
        ("edge_site_request_duration_seconds", {"site": "a.test"}),
        ("edge_upstream_response_duration_seconds", {"upstream": "slow"}),
    ]:
        assert metrics(f"{name}_bucket", le="0.1", **labels) == 0
        assert metrics(f"{name}_bucket", le="60", **labels) == 1
        assert metrics(f"{name}_bucket", le="+Inf", **labels) == 1
        assert 0.1 < metrics(f"{name}_sum", **labels) < 15
    assert metrics("edge_site_responses_total", site="localhost") == 0


def test_upstream_failures_and_health(edge, upstream, free_port):
    good, dead = upstream(echo).address, f"127.0.0.1:{free_port()}"
    server = edge(
        """upstream app { server @dead@ max_fails=1; server @good@; }
        upstream checked { server @dead@; server @good@; health_check interval=50ms fails=1; }
        upstream retired { server @dead@ down; server @good@; }
        server { @listen@ location / { proxy_pass http://app; } location /metrics { metrics; } }""",
        good=good,
        dead=dead,
    )
    client = server.client("http1")
    for _ in range(4):
        assert client.get("/").status == 200
    server.wait_for_log("fails its health checks")

    metrics = scrape(client).check()

    def by_server(name, group):
        return [metrics(name, upstream=group, server=address) for address in (dead, good)]

    assert by_server("edge_upstream_requests_total", "app") == [1, 4]
    assert by_server("edge_upstream_failures_total", "app") == [1, 0]
    assert by_server("edge_upstream_resting", "app") == [1, 0]
    for group in ("app", "checked", "retired"):
        assert by_server("edge_upstream_healthy", group) == [0, 1]


def test_limits_zones_and_dropped_lines(edge):
    server = edge(
        """limit_req_zone $arg_key zone=keys:32k rate=1r/m; max_connections_per_ip 1;
        server { @listen@ location /metrics { metrics; }
                 location / { limit_req zone=keys; access_log /dev/full; return 204; } }"""
    )
    client = server.client("http1")
    assert [client.get("/?key=a").status for _ in range(2)] == [204, 429]
    capacity = int(scrape(client)("edge_zone_capacity", zone="keys", kind="rate"))
    for key in range(capacity + 4):
        client.get(f"/?key={key}")
    assert server.raw().read_to_close() == b""
    lines = capacity + 6
    wait_until(lambda: scrape(client)("edge_log_dropped_lines_total", path="/dev/full") == lines)

    metrics = scrape(client).check()

    assert metrics("edge_requests_limited_total", reason="rate") == 1
    assert metrics("edge_connections_refused_total", reason="address_full") == 1
    assert metrics("edge_client_table_keys", table="connections") == 1
    assert metrics("edge_zone_keys") == capacity
    assert metrics("edge_zone_evictions_total") == 5


def test_labels_are_escaped_and_never_a_requests(edge):
    server = edge(
        r"""server { @listen@ server_name 'a"b\\c\nd'; }
        server { @listeners@ server_name *.test; metrics; }
        server { @listeners@ server_name bücher; }"""
    )
    client = server.client("http1", host="made-up.test")
    client.get("/")

    metrics = scrape(client).check()

    assert metrics.values_of("site") == {'a"b\\c\nd', "*.test", "bücher"}


def test_many_sites_are_streamed_whole(edge, client):
    sites = "".join(f"server {{ @listeners@ server_name s{n}.test; }}" for n in range(300))
    edge("server { @listen@ server_name s0.test; metrics; gzip on; gzip_types *; }" + sites)

    assert len(scrape(client).check().values_of("site")) == 300


def test_the_manual_lists_every_metric():
    source = (SOURCE / "lib/metrics/families.c").read_text()
    manual = (SOURCE / "docs/reference/metrics.md").read_text()
    listed = re.findall(r"\| `(edge_\w+)` \|", manual)
    assert set(re.findall(r'"(edge_\w+)"', source)) == set(listed)


@pytest.mark.parametrize("directive", ["metrics", "stub_status"])
def test_guards_and_methods(edge, client, directive):
    edge(f"location /open {{ {directive}; }} location /shut {{ deny all; {directive}; }}")

    assert client.get("/shut").status == 403
    assert client.post("/open", body="").status == 405
    assert (client.head("/open").status, client.head("/open").body) == (200, b"")


def test_stub_status_is_as_nginx_has_it(edge):
    config = "server { listen 127.0.0.1:@http_port@; location / { stub_status; } }"
    pages = []
    for server in (edge(config), edge.nginx(config)):
        client = server.client("http1")
        server.client("http1").get("/")
        server.raw().send(b"GET / HTTP/1.1\r\nHo")
        requests = []

        def page():
            requests.append(client.get("/").text)
            return "Reading: 1" in requests[-1] and requests[-1]

        pages.append(re.sub(r" 3 3 \d+ ", " 3 3 N ", wait_until(page)))

    assert pages[0] == pages[1]
    assert pages[0].endswith("Reading: 1 Writing: 1 Waiting: 1 \n")


def test_a_location_has_one_handler(edge):
    done = edge.run("-t", config="location / { metrics; proxy_pass http://127.0.0.1:@http_port@; }")
    assert done.returncode == 1 and "only one of" in done.stderr


def test_counts_carry_over_reloads_and_dropped_names_go(edge, upstream):
    config = """worker_processes @workers@; upstream app { server @up@; }
        server { @listen@ server_name localhost; metrics; }
        server { @listeners@ server_name a.test; location / { proxy_pass http://app; } }
        server { @listeners@ server_name @other@; }"""
    server = edge(config, workers=3, up=upstream(echo).address, other="old.test")
    for _ in range(20):
        with server.client("http1", host="a.test") as client:
            client.get("/")
    watcher = server.client("http1")

    for text, result in [(config, "success"), ("nonsense;", "failure")]:
        server.write_config(text, workers=1, other="new.test")
        server.signal(signal.SIGHUP)
        wait_until(lambda: scrape(watcher)("edge_reloads_total", result=result) == 1)
    server.client("http1", host="a.test").get("/")

    wait_until(lambda: scrape(watcher)("edge_site_responses_total", site="a.test") == 21)
    metrics = scrape(watcher).check()
    assert metrics("edge_upstream_requests_total") == 21
    assert metrics("edge_upstream_response_duration_seconds_count") == 21
    assert metrics("edge_connections_accepted_total") >= 22
    assert metrics("edge_workers") == 1
    assert metrics.values_of("site") == {"localhost", "a.test", "new.test"}


def test_connections_refused_by_a_full_worker_and_by_the_proxy_protocol(edge, free_port, upstream):
    port, backend = free_port(), upstream(STALL)
    server = edge(
        """events { worker_connections 2; }
        server { @listen@ listen 127.0.0.1:@port@ proxy_protocol;
                 set_real_ip_from 127.0.0.2;
                 location /metrics { metrics; } location /busy { proxy_pass @url@; } }""",
        url=backend.url,
        port=port,
    )
    watcher = server.client("http1")
    scrape(watcher)
    with socket.create_connection(("127.0.0.1", port), 15) as untrusted:
        assert untrusted.recv(1) == b""
    busy = [watcher.open("GET", "/busy"), server.client("http1").open("GET", "/busy")]
    wait_until(lambda: len(backend.requests) == 2)
    assert server.raw().read_to_close() == b""
    backend.stop()
    assert [stream.response().status for stream in busy] == [502, 502]

    metrics = scrape(watcher)

    assert metrics("edge_connections_refused_total", reason="proxy_protocol") == 1
    assert metrics("edge_connections_refused_total", reason="worker_full") == 1


def test_compression_refusals(edge, upstream):
    begun = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"
    backend = upstream(script(begun, STALL))
    server = edge(METRICS + "location / { gzip on; proxy_pass @up@; }", up=backend.url)
    client = server.client("http1")
    heads = [client.open("GET", "/", {"accept-encoding": "gzip"}).head() for _ in range(280)]
    refused = sum("content-encoding" not in head.headers for head in heads)

    assert scrape(client)("edge_compression_refusals_total") == refused > 0
    backend.drop_connections()


def test_steered_datagrams(edge):
    server = edge("worker_processes 4; server { @listen@ metrics; }")
    connection, watcher = Quic(server.client("h3")), server.client("http1")
    assert connection.write(head("/")).response().status == 200
    assert scrape(watcher)("edge_connections_open", transport="quic") == 1

    def is_steered_after_a_move():
        # On Windows one worker reads the socket, so its own connections are never steered.
        another = Quic(server.client("h3"))
        assert another.write(head("/")).response().status == 200
        another.move()
        assert another.write(head("/")).response().status == 200
        return scrape(watcher)("edge_quic_steered_datagrams_total")

    wait_until(is_steered_after_a_move)
