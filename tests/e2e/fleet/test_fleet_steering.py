"""Purges and drains reach every instance, also one that has been cut off or stopped."""

import signal

import pytest

from harness import reply, wait_until
from harness.fleet import await_connected, metric

LOG = "edge:1:{default}:log"
CACHE = "map $request_method $purge { PURGE 1; } proxy_cache_path @own@/cache keys_zone=pages:1m;"
CACHED = """location / { proxy_pass @backend@; proxy_cache pages; proxy_cache_purge $purge;
    add_header X-Cache $upstream_cache_status; }"""
HOST = {"Host": "a.test"}


@pytest.fixture
def backend(upstream):
    return upstream(reply(200, "ok", {"Cache-Control": "max-age=999", "Cache-Tag": "red"})).url


class Link:
    """A user of the store, whose instances can be cut off while the others go on."""

    def __init__(self, store, write):
        self._store = store
        write("password", "pw\n")
        self.line = f"fleet redis://far@127.0.0.1:{store.port}; fleet_password_file password;"
        self.mend()

    def mend(self):
        self._store("ACL", "SETUSER", "far", "on", ">pw", "~edge:*", "+@all")

    def cut(self, instance):
        self._store("ACL", "DELUSER", "far")
        await_connected(instance, connected=False)


@pytest.fixture
def link(store, write):
    return Link(store, write)


def look(instance, *targets):
    with instance.client("http1") as client:
        return [client.get(target, HOST).headers["x-cache"] for target in targets]


def purge(instance, target, headers=None, status=204):
    with instance.client("http1") as client:
        assert client.request("PURGE", target, HOST | (headers or {})).status == status


def await_purges(instance, count):
    wait_until(lambda: metric(instance, "edge_cache_purges_total") == count, f"{count} purges")


def await_log(store, length):
    wait_until(lambda: store("HGET", LOG, "last") == b"%d" % length, "the log")


def flood(instance, count):
    raw = instance.raw()
    for start in range(0, count, 500):
        requests = (f"PURGE /{start}/{n} HTTP/1.1\r\nHost: a.test\r\n\r\n" for n in range(500))
        raw.send("".join(requests))
        for _ in range(500):
            raw.read_until(b"\r\n\r\n")


def test_each_kind_of_purge_reaches_the_others(fleet, store, backend):
    a, b = fleet.join(2, f"fleet {store.url}; {CACHE}", CACHED, backend=backend)
    targets = ["/a", "/dir/1", "/z"]
    look(b, *targets)
    for count, (target, headers, expected) in enumerate(
        [
            ("/a", {}, ["MISS", "HIT", "HIT"]),
            ("/dir/*", {}, ["HIT", "MISS", "HIT"]),
            ("/z", {"Soft-Purge": "1"}, ["HIT", "HIT", "EXPIRED"]),
            ("/", {"Cache-Tag": "red"}, ["MISS"] * 3),
        ]
    ):
        wait_until(lambda: look(b, *targets) == ["HIT"] * 3)
        purge(a, target, headers)
        await_purges(b, count + 1)
        assert look(b, *targets) == expected
    assert metric(a, "edge_cache_purges_total") == 4


@pytest.mark.parametrize("store_loses_it", [False, True])
def test_an_instance_that_was_cut_off_catches_up(fleet, store, link, backend, store_loses_it):
    a, witness = fleet.join(2, f"fleet {store.url}; {CACHE}", CACHED, backend=backend)
    (far,) = fleet.join(1, link.line + CACHE, CACHED, backend=backend)
    for each in (far, witness):
        look(each, "/near", "/far", "/kept")
    link.cut(far)
    purge(a, "/near")
    purge(far, "/far", status=202)
    a.stop()
    await_purges(witness, 1)
    if store_loses_it:
        store("FLUSHALL")
        await_log(store, 1)
    assert look(far, "/near") == ["HIT"] and look(witness, "/near", "/far") == ["MISS", "HIT"]

    link.mend()

    await_purges(far, 2)
    await_purges(witness, 2)
    assert look(far, "/near", "/kept") == ["MISS", "HIT"]
    assert look(witness, "/near", "/far", "/kept") == ["HIT", "MISS", "HIT"]


def test_an_instance_that_missed_more_than_the_log_holds_empties_its_cache(
    fleet, store, link, backend
):
    in_memory = CACHE.replace("@own@/cache", "off")
    (a,) = fleet.join(1, f"fleet {store.url}; {in_memory}", CACHED, backend=backend)
    (far,) = fleet.join(1, link.line + in_memory, CACHED, backend=backend)
    look(far, "/page")
    link.cut(far)
    flood(a, 16500)
    wait_until(lambda: int(store("HGET", LOG, "first")) > 1, "the log to turn over", 30)
    assert store("HLEN", LOG) < 2 * 16384 + 10

    link.mend()

    far.wait_for_log("no longer known, so it empties its caches")
    wait_until(lambda: metric(far, "edge_cache_purges_total"))
    assert look(far, "/page") == ["MISS"]
    assert "empties its caches" not in a.stderr


def test_a_restart_gets_the_purges_that_it_missed_and_no_others(fleet, store, backend):
    top = f"fleet {store.url}; {CACHE}"
    a, b = fleet.join(2, top, CACHED, backend=backend)
    purge(a, "/*")
    await_purges(b, 1)
    look(b, "/gone", "/kept")
    wait_until(lambda: len(list(b.values["own"].glob("cache/*/*/*-*-*-*-*.edge"))) == 2)
    b.stop()
    purge(a, "/gone")
    await_log(store, 2)

    b = fleet.start(top, CACHED, like=b, backend=backend)

    await_purges(b, 1)
    assert look(b, "/gone", "/kept") == ["MISS", "HIT"]


def test_a_drain_reaches_the_cut_off_the_new_and_a_flushed_store(
    fleet, edge, store, link, upstream
):
    one, two = upstream(reply(200, "1")), upstream(reply(200, "2"))
    group = f"pid @own@/pid; upstream app {{ server {one.address}; server {two.address}; }}"
    site = "location / { proxy_pass http://app; }"
    (a,) = fleet.join(1, f"fleet {store.url}; {group}", site)
    (far,) = fleet.join(1, link.line + group, site)

    def steer(instance, change, server):
        done = edge.run("-c", instance.config_path, "upstream", change, "app", server.address)
        assert done.returncode == (1 if instance is far else 0), done.stderr

    def await_answers(expected, *instances):
        for each in instances:
            client = each.client("http1")
            wait_until(lambda: {client.get("/").text for _ in range(6)} == set(expected))

    steer(a, "drain", one)
    await_answers("2", a, far)
    link.cut(far)
    # The later change wins, though the earlier one reaches the store last.
    steer(far, "drain", one)
    steer(a, "enable", one)
    steer(far, "drain", two)
    link.mend()
    await_answers("1", a, far)

    store("FLUSHALL")
    await_answers("1", *fleet.join(1, f"fleet {store.url}; {group}", site))


def test_an_upgrade_stays_in_the_fleet(fleet, service, store, backend, folder):
    top = f"fleet {store.url}; {fleet.secret} {CACHE}"
    (a,) = fleet.join(1, top, CACHED, backend=backend)
    config = f"{top} server {{ @listen@ location = /metrics {{ metrics; }} {CACHED} }}"
    b = service.start(config, backend=backend, own=folder)
    await_connected(b)
    look(a, "/1")
    look(b, "/2", "/kept")
    wait_until(lambda: len(list(folder.glob("cache/*/*/*-*-*-*-*.edge"))) == 2)

    service.must("purge", "http://a.test/1")
    service.upgrade()
    purge(a, "/2")

    await_purges(a, 2)
    assert look(a, "/1") == ["MISS"]
    wait_until(lambda: look(b, "/2") == ["MISS"])
    assert look(b, "/kept") == ["HIT"]
    wait_until(lambda: metric(a, "edge_fleet_instances") == 2)


STEERED = f"pid @own@/pid; upstream app {{ server 127.0.0.1:1; server 127.0.0.1:2; }} {CACHE}"
CHANGES = [("purge", "http://a.test/old*"), ("upstream", "drain", "app", "127.0.0.1:2")]


def test_a_command_succeeds_once_the_store_has_its_change(fleet, edge, store, backend):
    (a,) = fleet.join(1, f"fleet {store.url}; {STEERED}", CACHED, backend=backend)
    for change in CHANGES:
        assert edge.run("-c", a.config_path, *change).returncode == 0
    assert store("HGET", LOG, "last") == b"1" and store("ZCARD", "edge:1:{default}:drains") == 1


def test_changes_that_never_reach_the_store_are_reported_and_named(fleet, edge, store, backend):
    top = f"fleet {store.url}; {STEERED}".replace("@own@/cache", "off")
    (a,) = fleet.join(1, top, CACHED, backend=backend)
    with store.frozen():
        for change in CHANGES:
            done = edge.run("-c", a.config_path, *change)
            assert done.returncode == 1 and "has not reached the fleet" in done.stderr
        a.stop()
    assert 'did not get the purge of the URL prefix "a.test/old" in the cache "pages"' in a.stderr
    assert "did not get the drain of the server 127.0.0.1:2 app" in a.stderr


def test_purges_that_a_stopped_instance_could_not_send_go_out_when_it_is_back(
    fleet, store, link, backend
):
    (near,) = fleet.join(1, f"fleet {store.url}; {CACHE}", CACHED, backend=backend)
    (far,) = fleet.join(1, link.line + CACHE, CACHED, backend=backend)
    look(near, "/first", "/second", "/kept")
    link.cut(far)
    for target in ("/first", "/second"):
        purge(far, target, status=202)
        far.stop()
        assert "gets 1 of this server's purges only when it runs again" in far.stderr
        assert "did not get" not in far.stderr
        far = fleet.start(link.line + CACHE, CACHED, like=far, backend=backend)
        far.wait_for_log("can't use its store")

    link.mend()

    await_purges(near, 2)
    assert look(near, "/first", "/second", "/kept") == ["MISS", "MISS", "HIT"]
    assert not list(far.values["own"].glob("cache/*/unsent"))


def test_a_damaged_file_of_unsent_purges_purges_everything(fleet, store, backend):
    top = f"fleet {store.url}; {CACHE}"
    a, b = fleet.join(2, top, CACHED, backend=backend)
    look(a, "/page")
    b.stop()
    (b.values["own"] / "cache/edge-cache/unsent").write_bytes(b"\0\0\0\x20cut short")

    fleet.start(top, CACHED, like=b, backend=backend)

    await_purges(a, 1)
    assert look(a, "/page") == ["MISS"]


def test_a_stopping_instance_keeps_trying_to_send_its_purges(fleet, store, link, backend):
    (far,) = fleet.join(1, link.line + CACHE, CACHED, backend=backend)
    link.cut(far)
    purge(far, "/page", status=202)
    far.signal(signal.SIGTERM)
    far.wait_for_log("waiting for the fleet's store")
    link.mend()
    assert far.process.wait(15) == 0
    assert store("HGET", LOG, "last") == b"1" and "did not get" not in far.stderr
