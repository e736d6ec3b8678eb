"""Limits hold across a fleet, and no request waits for its store."""

import threading
import time

import pytest

from harness import script, wait_until
from harness.fleet import await_connected, config_of, metric

ZONE = "limit_req_zone $arg_k zone=z:1m rate=1r/m sync;"
LIMITED = "location / { limit_req zone=z burst=9 nodelay; empty_gif; }"
RATES = "edge:1:{default}:rates:z"


def admitted(instance, key, count):
    with instance.client("http1") as client:
        statuses = [client.get(f"/?k={key}").status for _ in range(count)]
    assert set(statuses) <= {200, 429, 503}
    return statuses.count(200)


def turns_in(store):
    """How many requests the store has charged, at one a minute."""
    now, scores = int(store("TIME")[0]), store("ZRANGE", RATES, 0, -1, "WITHSCORES")[1::2]
    return sum(round((float(score) / 1e6 - now) / 60) for score in scores)


def await_exchange(store, instance, key):
    """Each exchange follows the last one's answer, so two more show that it has been learnt."""
    for suffix in "ab":
        turns = turns_in(store)
        assert admitted(instance, key + suffix, 1) == 1
        wait_until(lambda: turns_in(store) > turns, "an exchange")


def test_a_burst_is_spent_once_across_the_fleet(fleet, store):
    a, b = fleet.join(2, f"fleet {store.url}; {ZONE}", LIMITED)
    assert admitted(a, "x", 6) == 6
    wait_until(lambda: turns_in(store) == 6)
    assert admitted(b, "x", 1) == 1
    wait_until(lambda: turns_in(store) == 7)
    await_exchange(store, b, "sentinel")

    assert admitted(b, "x", 10) == 3
    assert admitted(b, "y", 20) == 10
    assert metric(a, "edge_fleet_instances") == 2


def test_fleets_and_unsynced_zones_stay_apart(fleet, store):
    (a,) = fleet.join(1, f"fleet {store.url} name=blue; {ZONE}", LIMITED)
    (b,) = fleet.join(1, f"fleet {store.url}; {ZONE}", LIMITED)
    (c,) = fleet.join(1, f"fleet {store.url}; {ZONE.replace(' sync', '')}", LIMITED)
    assert admitted(a, "x", 20) == admitted(c, "x", 20) == 10
    wait_until(lambda: store("ZCARD", RATES.replace("default", "blue")))
    assert admitted(b, "x", 1) == 1
    wait_until(lambda: turns_in(store) == 1)
    await_exchange(store, b, "sentinel")
    assert admitted(b, "x", 20) == 9


def test_every_key_of_a_flood_is_counted(fleet, store):
    (a,) = fleet.join(1, f"fleet {store.url} interval=1s; {ZONE}", LIMITED)
    raw = a.raw().send("".join(f"GET /?k={n} HTTP/1.1\r\nHost: a\r\n\r\n" for n in range(1300)))
    assert [raw.response().status for _ in range(1300)] == [200] * 1300
    wait_until(lambda: store("ZCARD", RATES) == 1300)


@pytest.mark.parametrize("ending", ["finishes", "is killed"])
def test_places_are_shared_until_their_holder(fleet, store, upstream, ending):
    released = threading.Event()
    slow = upstream(script(released, "HTTP/1.1 204 OK\r\n\r\n"))
    a, b = fleet.join(
        2,
        f"fleet {store.url}; limit_conn_zone $arg_k zone=c:1m sync;",
        f"""location / {{ limit_conn c 2; empty_gif; }}
        location /slow {{ limit_conn c 2; proxy_pass {slow.url}; }}""",
    )
    held = [a.raw().send("GET /slow?k=x HTTP/1.1\r\nHost: a\r\n\r\n") for _ in range(2)]
    wait_until(lambda: not admitted(b, "x", 1), "the other instance's places to count")
    assert admitted(b, "y", 3) == 3

    if ending == "is killed":
        a.kill()
    else:
        released.set()
        assert [raw.response().status for raw in held] == [204, 204]
    wait_until(lambda: admitted(b, "x", 1), "the places to be free", 20)
    released.set()


@pytest.mark.parametrize("fault", ["slow", "down", "flushed", "restarted"])
def test_limits_go_on_locally_while_the_store_is(fleet, store, fault):
    (a,) = fleet.join(1, f"fleet {store.url}; {ZONE}", LIMITED)
    assert admitted(a, "old", 4) == 4
    wait_until(lambda: turns_in(store) == 4)

    def check():
        assert (admitted(a, "old", 20), admitted(a, "new", 20)) == (6, 10)

    if fault == "slow":
        with store.frozen():
            # A request that waited for the store would be answered only after that wait's failure.
            assert admitted(a, "first", 1) == 1 and metric(a, "edge_fleet_failures_total") == 0
            check()
            a.wait_for_log("can't use its store.*doesn't answer")
            assert admitted(a, "later", 20) == 10
    elif fault == "down":
        store.kill()
        await_connected(a, connected=False)
        check()
        store.start()
    else:
        store("FLUSHALL") if fault == "flushed" else store.restart()
        store("SCRIPT", "FLUSH")
        check()
    wait_until(lambda: store("EXISTS", "edge:1:{default}:log"), "the instance to come back")
    await_connected(a)
    await_exchange(store, a, "after")


def test_it_starts_and_stops_while_the_store_is_silent(fleet, store):
    with store.frozen():
        a = fleet.start(f"fleet {store.url}; {ZONE}", LIMITED)
        assert admitted(a, "x", 20) == 10
        began = time.monotonic()
        a.stop()
        assert time.monotonic() - began < 5


def test_a_reload_joins_keeps_moves_and_leaves(fleet, store):
    a, other = fleet.start(ZONE, LIMITED), fleet.store()
    assert 'there is no fleet, so the zone "z" counts only on this server' in a.stderr
    assert a.reload(config_of(f"fleet {store.url}; {ZONE}", LIMITED))
    await_connected(a)
    assert admitted(a, "x", 4) == 4
    wait_until(lambda: turns_in(store) == 4)

    assert a.reload(config_of(f"fleet {other.url}; {ZONE}", LIMITED))
    wait_until(lambda: other("ZCARD", "edge:1:{default}:instances"))
    assert admitted(a, "x", 20) == 6
    wait_until(lambda: turns_in(other) == 6)

    assert a.reload(config_of(ZONE, LIMITED))
    wait_until(lambda: other("ZCARD", "edge:1:{default}:instances") == 0)
    assert "edge_fleet_connected{" not in a.client("http1").get("/metrics").text
