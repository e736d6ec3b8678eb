"""Many passwords at once: right ones wait their turn, and wrong ones are limited."""

import collections
import statistics
import time

import pytest

from harness import wait_until
from harness.users import AUTH, QUICK_HASH, SLOW_HASH, basic

INSIDE, OUTSIDE = "127.0.0.2", "127.0.0.3"
BUSY_SITE = f"""worker_processes 3; http2_max_concurrent_streams 2000; set_real_ip_from 127.0.0.1;
    server {{ @listen@ location / {{ {AUTH} return 200; }} location /open {{ return 200; }} }}"""


def statuses(streams):
    return collections.Counter(stream.response().status for stream in streams)


@pytest.mark.parametrize("count, typos", [(300, 0), (100, 14)])
def test_a_crowd_behind_one_address_all_get_in(edge, write, count, typos):
    write("users", "".join(f"user{n}:{QUICK_HASH}\n" for n in range(count)))
    server = edge(BUSY_SITE)
    clients = [server.client(version) for version in ("h2", "h2", "h2", "h3")]
    wrong = [clients[0].open("GET", "/", basic(f"user{n}", "typo")) for n in range(typos)]
    right = [clients[n % 4].open("GET", "/", basic(f"user{n}")) for n in range(count)]
    assert statuses(right) == {200: count}
    assert set(statuses(wrong)) <= {401, 429}


@pytest.mark.parametrize("names", ["ann", "guess{}"])
def test_a_guesser_does_not_shut_out_a_neighbour(edge, write, names):
    write("users", f"ann:{QUICK_HASH}\nbob:{QUICK_HASH}\n")
    client = edge(BUSY_SITE).client("h2")
    start = time.monotonic()
    counts = statuses([client.open("GET", "/", basic(names.format(n), n)) for n in range(100)])
    assert set(counts) == {401, 429} and counts[401] <= 11 + 5 * (time.monotonic() - start)
    assert client.get("/", basic("bob")).status == 200


def test_a_long_queue_from_one_address_is_overtaken_and_bounded(edge, write):
    write("users", "".join(f"user{n}:{SLOW_HASH}\n" for n in range(1100)))
    client = edge(BUSY_SITE).client("h2")
    assert client.get("/open").status == 200
    streams = [client.open("GET", "/", basic(f"user{n}")) for n in range(1100)]
    assert streams[-1].response().status == 503
    # In order of arrival, this would wait for minutes.
    assert client.get("/", basic("user0") | {"x-real-ip": "192.0.2.1"}).status == 200
    client.close()


def test_an_ipv6_network_shares_one_allowance(edge, write):
    write("users", f"ann:{QUICK_HASH}\n")
    client = edge(BUSY_SITE).client("h2")

    def guess(number, address):
        return client.open("GET", "/", basic("ann", number) | {"x-real-ip": address})

    assert 429 in statuses([guess(n, f"2001:db8::{n}") for n in range(60)])
    assert statuses([guess(0, "2001:db8:0:1::1")]) == {401: 1}


def test_a_user_who_is_removed_while_waiting_is_refused(edge, write):
    others = "".join(f"user{n}:{SLOW_HASH}\n" for n in range(500))
    write("users", f"{others}ann:{SLOW_HASH}\nprobe:{{PLAIN}}secret\n")
    client = edge(BUSY_SITE).client("h2")
    probe = basic("probe") | {"x-real-ip": "192.0.2.1"}
    assert client.get("/", probe).status == 200
    ahead = [client.open("GET", "/", basic(f"user{n}")) for n in range(500)]
    ann = client.open("GET", "/", basic("ann"))
    assert client.get("/", probe).status == 200

    write("users", others)
    wait_until(lambda: client.get("/", probe).status != 200)
    for stream in ahead:
        stream.cancel()
    assert ann.response().status == 401


def test_uncached_checks_are_limited_for_each_client_and_cached_ones_are_free(edge, write):
    write("users", f"ann:{QUICK_HASH}\n")
    server = edge(f"worker_processes 4; server {{ @listen@ location / {{ {AUTH} return 200; }} }}")

    def get(headers, source=OUTSIDE):
        return server.client("http1", source=source).get("/", headers).status

    start = time.monotonic()
    assert get(basic("ann")) == 200
    counts = collections.Counter(get(basic("ann", number)) for number in range(40))
    assert set(counts) == {401, 429}
    assert 10 <= counts[401] <= 11 + 5 * (time.monotonic() - start)
    assert {get(basic("ann")) for _ in range(20)} == {200}
    assert get(basic("ann", "wrong"), INSIDE) == 401


def test_requests_with_one_password_share_one_check(edge, write):
    write("users", f"ann:{SLOW_HASH}\n")
    client = edge(f"location / {{ {AUTH} return 200; }}").client("h2")
    streams = [client.open("GET", "/", basic("ann")) for _ in range(40)]
    streams.pop(0).cancel()
    assert {stream.response().status for stream in streams} == {200}


def test_a_full_queue_of_checks_gives_503_and_holds_nobody_else_up(edge, write):
    write("users", f"ann:{SLOW_HASH.replace('$11$', '$12$')}\n")
    server = edge(
        f"""set_real_ip_from 127.0.0.1; http2_max_concurrent_streams 500;
        location / {{ {AUTH} return 200; }} location /open {{ return 200; }}"""
    )
    client = server.client("h2")
    assert client.get("/open").status == 200
    streams = [
        client.open("GET", "/", basic("ann", n) | {"x-real-ip": f"10.0.0.{n}"}) for n in range(200)
    ]
    assert streams[-1].response().status == 503
    assert client.get("/open").status == 200
    for stream in streams[:-1]:
        stream.cancel()


def test_an_unknown_user_costs_a_whole_check(edge, write):
    write("users", f"ann:{SLOW_HASH}\n")
    server = edge(f"location / {{ {AUTH} return 200; }}")
    client = server.client("http1")

    def cpu_ticks(headers):
        def used():
            with open(f"/proc/{server.pid}/stat") as stat:
                return sum(map(int, stat.read().split()[13:15]))

        before = used()
        assert client.get("/", headers).status == 401
        return used() - before

    known = statistics.median(cpu_ticks(basic("ann", "wrong")) for _ in range(3))
    unknown = statistics.median(cpu_ticks(basic("nobody")) for _ in range(3))
    assert unknown > known / 3 > 0
