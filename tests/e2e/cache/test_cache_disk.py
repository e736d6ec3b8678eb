"""The cache's folder: restarts, kills, limits, damage, and a disk that is full or slow."""

import os
import random
import shutil
import socket
import threading
import time

import pytest
from caching import FRESH, Origin, config, metric, seen, stored_files, until_status, wait_for_files

from harness import BUILD, digest, script, wait_until
from harness.bodies import BLOCK
from harness.config import DEFAULT_USER
from harness.settings import WINDOWS

pytestmark = pytest.mark.versions("http1")
HOST = {"Host": "a.test"}
SMALL, LARGE = 3000, 900_000


def body_of(target):
    """Each target has bytes of its own, as many as its last part says."""
    size = int(target.rpartition("/")[2])
    return ((target.encode() + BLOCK) * (size // len(BLOCK) + 1))[:size]


def by_target(request):
    request.respond(200, body_of(request.target), FRESH | {"Cache-Tag": request.target[:2]})


def fetch(server, *targets):
    """Returns the statuses, having checked each body."""
    client, statuses = server.client("http1"), []
    for target in targets:
        response = client.get(target, HOST)
        assert (response.status, response.body == body_of(target)) == (200, True), target
        statuses.append(response.headers["x-cache"])
    return statuses


def restart(edge, backend, kills=False, **options):
    backend.server.kill() if kills else backend.server.stop()
    backend.server = edge(config(**options), backend=backend.url)
    return backend.server


@pytest.mark.parametrize("user", ["", DEFAULT_USER])
def test_entries_outlive_reloads_and_restarts(edge, cached, folder, user):
    backend = cached(by_target, http=user)
    targets = ["/a/0", f"/a/{SMALL}", f"/a/{LARGE}"]
    assert fetch(backend.server, *targets) == ["MISS"] * 3
    wait_for_files(folder, 3)
    assert backend.server.reload(config("add_header X-New 1;", "max_size=9m", http=user))
    hit = backend.server.client("http1").get("/a/0", HOST)
    assert hit.headers["x-new"] == "1" and hit.headers["cache-status"].startswith("edge; hit")
    assert fetch(restart(edge, backend, http=user), *targets) == ["HIT"] * 3
    assert len(backend.requests) == 3


def test_a_cache_in_memory_outlives_a_reload_and_takes_its_new_limits(cached, client):
    backend = cached(by_target, path="off")
    targets = [f"/{n}/{SMALL}" for n in range(20)]
    fetch(backend.server, *targets)
    assert backend.server.reload(config(path="off", http="worker_processes 3;"))
    assert fetch(backend.server, *targets) == ["HIT"] * 20
    assert backend.server.reload(config(path="off", zone="memory=20k"))
    assert 0 < metric(client, "bytes", storage="memory") <= 20 << 10


def test_fills_go_on_through_a_reload_that_retires_their_workers(cached):
    more = threading.Event()
    head = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=100\r\nContent-Length: 2\r\n\r\n"
    lock = "proxy_cache_lock on; proxy_cache_lock_age 1m;"
    backend = cached(script(head + b"a", more, b"b"), lock, http="worker_processes 4;")
    server, readers = backend.server, []
    for number in range(8):
        first, second = (server.client("http1").open("GET", f"/{number}") for _ in range(2))
        assert first.read(1) == second.read(1) == b"a"
        (first if first.head().headers["x-cache"] == "MISS" else second).cancel()
        readers.append(second if first.ended else first)
    assert server.reload(config(lock, http="worker_processes 1;"))
    more.set()
    assert [reader.response().text for reader in readers] == ["b"] * 8
    assert len(backend.requests) == 8


@pytest.mark.parametrize("body", ["small", "x" * LARGE], ids=["small", "large"])
def test_variants_and_a_revalidated_head_outlive_a_restart(edge, cached, client, folder, body):
    origin = Origin({"Cache-Control": "no-cache", "ETag": '"a"', "Vary": "X-A"}, body=body)
    backend = cached(origin, "proxy_cache_revalidate on;")
    for variant in "12":
        client.get("/", {"X-A": variant})
    wait_for_files(folder, 2)
    origin.status, origin.headers = 304, FRESH | {"X-New": "1"}
    assert client.get("/", {"X-A": "1"}).headers["x-cache"] == "REVALIDATED"
    client = restart(edge, backend, directives="proxy_cache_revalidate on;").client("http1")
    hit = client.get("/", {"X-A": "1"})
    assert (seen(hit) == f"HIT {body}", hit.headers["x-new"]) == (True, "1")
    assert client.get("/", {"X-A": "2"}).headers["x-cache"] == "REVALIDATED"


@pytest.mark.parametrize("is_swept", [False, True])
def test_a_purge_outlives_a_kill(edge, cached, client, folder, is_swept):
    backend = cached(by_target)
    targets = [f"/{name}/{SMALL}" for name in "abcd"]
    fetch(backend.server, *targets)
    wait_for_files(folder, 4)
    client.request("PURGE", "/a*", HOST)
    client.request("PURGE", "/", {"Cache-Tag": "/b"})
    client.request("PURGE", targets[2], HOST | {"Soft-Purge": "1"})
    if is_swept:
        state = folder / "store/edge-cache/state"
        wait_until(lambda: b"a.test" not in state.read_bytes(), "the purges to be carried out")
    assert fetch(restart(edge, backend, kills=True), *targets) == ["MISS", "MISS", "EXPIRED", "HIT"]


@pytest.mark.timeout(180)
def test_two_hundred_kills_in_mid_fill_give_no_wrong_or_cut_hit(edge, upstream, endpoint, folder):
    chance, stop_at, reached = random.Random(19), {}, threading.Event()

    def handler(request):
        body, length = body_of(request.target), stop_at.pop(request.target, None)
        if length is None:
            return by_target(request)
        request.send(b"HTTP/1.1 200 OK\r\nCache-Control: max-age=1000\r\n")
        if length % 2:
            request.send(b"Content-Length: %d\r\n\r\n" % len(body) + body[:length])
        else:
            request.send(b"Transfer-Encoding: chunked\r\n\r\n%x\r\n" % len(body) + body[:length])
            request.send(b"\r\n0\r\n\r\n" if length == len(body) else b"")
        reached.set()
        request.stall()

    backend, statuses, target = upstream(handler), [], None
    text = config(zone="max_size=20m").replace("@listen@", "listen 127.0.0.1:@http_port@;")
    # A start is slow under Wine.
    for number in range(30 if WINDOWS else 200):
        server = edge(text, backend=backend.url)
        statuses += fetch(server, target) if target else []
        size = chance.choice([SMALL, LARGE]) + number % 2
        target = f"/{number}/{size}"
        # A third of the kills come as the whole body is being written and renamed.
        stop_at[target] = size if number % 3 == 0 else chance.randrange(size)
        reached.clear()
        with socket.create_connection(("127.0.0.1", endpoint.http_port)) as connection:
            connection.sendall(b"GET %s HTTP/1.1\r\nHost: a.test\r\n\r\n" % target.encode())
            assert reached.wait(10)
            if number == 0:
                wait_for_files(folder, 1)
            time.sleep(chance.random() / 500)
            server.kill()
    assert set(statuses) == {"HIT", "MISS"}
    fetch(edge(text, backend=backend.url), target)
    wait_until(
        lambda: set(folder.glob("store/edge-cache/*/*")) == set(stored_files(folder)),
        "the unfinished files to go",
    )


def flip(offset):
    def damage(path, _):
        with path.open("r+b") as file:
            file.seek(offset, os.SEEK_SET if offset >= 0 else os.SEEK_END)
            byte = file.read(1)[0]
            file.seek(-1, os.SEEK_CUR)
            file.write(bytes([byte ^ 1]))

    return damage


DAMAGE = [
    *map(flip, (0, 2000, -60, -200, -35, -28, -20, -12, -4)),
    lambda path, _: os.truncate(path, 0),
    lambda path, _: os.truncate(path, path.stat().st_size - 1),
    lambda path, _: path.write_bytes(path.read_bytes() + b"\0"),
    lambda path, _: path.write_bytes(path.read_bytes()[100:]),
    lambda path, _: path.write_bytes(bytes(path.stat().st_size)),
    lambda path, other: shutil.copyfile(other, path),
    lambda path, _: (path.unlink(), path.mkdir()),
    lambda path, _: (path.unlink(), os.mkfifo(path)),
    lambda path, _: path.unlink(),
]


@pytest.mark.parametrize("size, restarts", [(SMALL, True), (LARGE, True), (LARGE, False)])
def test_a_damaged_file_is_a_miss(edge, cached, folder, size, restarts):
    backend = cached(by_target)
    targets = [f"/{number}/{size}" for number in range(len(DAMAGE) + 1)]
    fetch(backend.server, *targets)
    intact, *files = wait_for_files(folder, len(targets))
    # Time stamps are coarse, and the damage must come after the server's last write.
    newest = max(path.stat().st_ctime_ns for path in files + [intact])
    wait_until(lambda: time.time_ns() > newest + 20_000_000, "the clock to move on")
    for damage, path in zip(DAMAGE, files):
        damage(path, intact)
    server = restart(edge, backend) if restarts else backend.server
    assert sorted(fetch(server, *targets)) == ["HIT"] + ["MISS"] * len(DAMAGE)
    assert fetch(server, *targets) == ["HIT"] * len(targets)
    server.wait_for_log("it is damaged")


@pytest.mark.parametrize("state", [b"libedge cache 2\n" + bytes(40), b"", None])
def test_an_unknown_format_is_discarded_and_foreign_files_stay(edge, cached, folder, write, state):
    backend = cached(by_target)
    fetch(backend.server, f"/a/{SMALL}")
    (old,) = wait_for_files(folder, 1)
    backend.server.stop()
    names = ["store/notes", "store/0/1f/" + "0" * 32, "store/edge-cache/a.edge"]
    names += [f"{old.parent}/{name}" for name in ("notes.edge", old.name + ".bak", "a.edge")]
    foreign = [write(name, "not ours") for name in names]
    path = folder / "store/edge-cache/state"
    path.unlink() if state is None else path.write_bytes(state)
    assert fetch(restart(edge, backend), f"/a/{SMALL}") == ["MISS"]
    wait_until(lambda: not old.exists(), "the old file to go")
    assert all(each.read_text() == "not ours" for each in foreign)


def test_deleting_the_folder_empties_the_cache_and_it_goes_on(edge, cached, client, folder):
    backend = cached(by_target)
    fetch(backend.server, f"/a/{SMALL}")
    wait_for_files(folder, 1)
    (folder / "store").rename(folder / "deleted")
    until_status(client, f"/a/{SMALL}", "MISS", HOST)
    wait_for_files(folder, 1)
    assert fetch(restart(edge, backend), f"/a/{SMALL}") == ["HIT"]


def used_bytes(folder):
    total = 0
    for path in folder.glob("store/edge-cache/*/*.edge"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            pass
    return total


def test_the_size_is_kept_to_under_concurrent_fills(cached, client, folder):
    end = threading.Event()

    def handler(request):
        body = body_of(request.target)
        request.send(b"HTTP/1.1 200 OK\r\nCache-Control: max-age=100\r\n")
        request.send(b"Content-Length: %d\r\n\r\n" % len(body) + body[:-1])
        request.wait(end)
        request.send(body[-1:])

    backend = cached(handler, zone="max_size=4m", http="worker_processes 2;")
    for round_ in range(2):
        end.clear()
        targets = [f"/{round_}{number}/{LARGE}" for number in range(12)]
        streams = [backend.server.client("http1").open("GET", target) for target in targets]
        starts = [stream.read(LARGE - 1) for stream in streams]
        wait_until(lambda: used_bytes(folder) > 2 << 20, "the fills to reach the disk")
        assert used_bytes(folder) <= 4 << 20
        end.set()
        bodies = [start + stream.response().body for start, stream in zip(starts, streams)]
        assert bodies == list(map(body_of, targets))
        wait_for_files(folder, 4)
    assert used_bytes(folder) <= metric(client, "bytes", storage="disk") <= 4 << 20


def test_min_free_is_left_on_the_file_system(cached, folder):
    backend = cached(by_target, zone="min_free=1000000g")
    assert fetch(backend.server, f"/a/{LARGE}", f"/a/{SMALL}") == ["MISS"] * 2
    backend.server.wait_for_log("min_free")
    assert used_bytes(folder) == 0


def test_an_inactive_entry_is_removed(cached, folder):
    backend = cached(by_target, zone="inactive=1s")
    fetch(backend.server, f"/a/{SMALL}")
    wait_for_files(folder, 1)
    wait_for_files(folder, 0)
    assert fetch(backend.server, f"/a/{SMALL}") == ["MISS"]


def preloading(library, **values):
    options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(BUILD / f"tests/e2e/{library}.so"), "ASAN_OPTIONS": options} | values


def test_a_full_disk_gives_whole_responses_and_no_cut_hit(edge, upstream, folder, write):
    backend = upstream(by_target)
    env = preloading("full_disk", FULL_GATE=str(folder / "full"))
    backend.server = server = edge(config(), backend=backend.url, env=env)
    kept = [f"/k/{SMALL}", f"/p/{SMALL}"]
    fetch(server, *kept)
    wait_for_files(folder, 2)
    for room in (0, 1000, 400_000, LARGE + 10):
        write("full", bytes(room))
        assert fetch(server, f"/{room}/{LARGE}", f"/{room}/{3 * LARGE}") == ["MISS"] * 2
        wait_until(lambda: len(list(folder.glob("store/*/*/*.edge"))) == 2, "the drafts to go")
        assert fetch(server, f"/{room}/{3 * LARGE}", *kept) == ["MISS", "HIT", "HIT"]
    write("full", "")
    assert fetch(server, f"/m/{SMALL}", f"/m/{SMALL}") == ["MISS", "HIT"]
    server.wait_for_log("No space left on device")
    # A purge that can't be saved must still hold after a kill.
    assert server.client("http1").request("PURGE", "/", {"Cache-Tag": "/p"}).status == 204
    assert fetch(restart(edge, backend, kills=True), kept[1], f"/0/{LARGE}") == ["MISS"] * 2


def test_a_reader_that_fell_behind_a_refused_body_gets_its_ranges(edge, upstream):
    size, start = 24 << 20, threading.Event()
    body = body_of(f"/a/{size}")
    head = b"HTTP/1.1 200 OK\r\nCache-Control: max-age=99\r\nContent-Length: %d\r\n\r\n" % size
    backend = upstream(script(head, start, body))
    server = edge(config("proxy_cache_lock on;", "min_free=999999g"), backend=backend.url)
    ranges = {"Range": "bytes=0-9999999,15000000-15999999"}
    slow, fast = [server.client("http1").open("GET", "/", each) for each in (ranges, {})]
    assert (slow.head().status, fast.head().status) == (206, 200)
    start.set()
    assert digest(fast) == digest([body])
    parts = slow.response().body
    assert parts.count(b"\r\n\r\n" + body[:10_000_000] + b"\r\n--") == 1
    assert parts.count(b"\r\n\r\n" + body[15_000_000:16_000_000] + b"\r\n--") == 1
    assert len(backend.requests) == 1


@pytest.mark.parametrize("operation", ["open", "read", "write"])
def test_a_stalled_disk_does_not_block_the_worker(edge, upstream, folder, write, operation):
    backend = upstream(by_target)
    env = preloading("stalled_disk", STALL_GATE=str(folder / "gate"))
    text = config(path=f"@folder@/cold-{operation}")
    server = edge(text, backend=backend.url, env=env)
    fetch(server, f"/a/{SMALL}")
    server.stop()
    server = edge(text, backend=backend.url, env=env)
    fetch(server, f"/hot/{SMALL}")
    asked = server.stderr.count("the disk is asked")
    gate = write("gate", "")
    target = f"/b/{LARGE}" if operation == "write" else f"/a/{SMALL}"
    stalled = server.client("http1").open("GET", target, HOST)
    wait_until(lambda: server.stderr.count("the disk is asked") > asked, "the disk to stall")
    assert fetch(server, f"/hot/{SMALL}") == ["HIT"]
    gate.unlink()
    assert stalled.response().body == body_of(target)


def test_entries_are_served_and_invalidated_while_the_index_loads(edge, cached, folder):
    backend = cached(lambda r: by_target(r) if r.method == "GET" else r.respond(204))
    targets = [f"/{number}/{SMALL}" for number in range(8)]
    fetch(backend.server, *targets)
    volume = wait_for_files(folder, len(targets))[0].name.split("-")[0]
    backend.server.stop()
    # Names are all that loading reads, so links to one file make an index that takes a while.
    filler = folder / "filler"
    filler.touch()
    for number in range(30_000):
        key = (number % 255 + 1) << 56 | number
        subfolder = folder / f"store/edge-cache/{key >> 56:02x}"
        if number < 255:
            subfolder.mkdir(exist_ok=True)
        os.link(filler, f"{subfolder}/{volume}-{key:x}-0-1-1.edge")
    text = config().replace("main:1m", "main:10m")
    server = edge(text, backend=backend.url)
    client = server.client("http1")
    assert [client.put(target, HOST).status for target in targets[:4]] == [204] * 4
    assert fetch(server, *targets) == ["MISS"] * 4 + ["HIT"] * 4
    wait_until(lambda: metric(client, "entries") == 30_008, "the whole index")


def test_a_second_server_leaves_the_folder_alone(edge, cached, folder):
    backend = cached(by_target)
    fetch(backend.server, f"/a/{SMALL}")
    files = wait_for_files(folder, 1)
    second = edge(config(), backend=backend.url)
    second.wait_for_log("has only memory.*another server has that folder")
    assert fetch(second, f"/b/{SMALL}", f"/b/{SMALL}") == ["MISS", "HIT"]
    assert stored_files(folder) == files


def test_a_purge_holds_when_a_reload_gets_the_folder_at_last(edge, cached, folder):
    backend = cached(by_target)
    fetch(backend.server, f"/a/{SMALL}")
    wait_for_files(folder, 1)
    second = edge(config(), backend=backend.url)
    assert second.client("http1").request("PURGE", f"/a/{SMALL}", HOST).status == 204
    backend.server.stop()
    assert second.reload()
    assert fetch(second, f"/a/{SMALL}", f"/a/{SMALL}") == ["MISS", "HIT"]


@pytest.mark.parametrize("path, zone", [("off", "memory=2m"), ("@folder@/store", "max_size=2m")])
def test_a_large_response_takes_the_place_of_hot_ones_only_when_asked_for_twice(cached, path, zone):
    backend = cached(by_target, path=path, zone=zone)
    hot = [f"/hot{number}/50000" for number in range(30)]
    fetch(backend.server, *hot, *hot, *(f"/scan{number}/50000" for number in range(20)))
    fetch(backend.server, *(f"/scan{number}/{LARGE}" for number in range(3)))
    assert fetch(backend.server, *hot) == ["HIT"] * 30
    assert fetch(backend.server, *[f"/large/{LARGE}"] * 3) == ["MISS", "MISS", "HIT"]


def test_a_scan_does_not_flush_the_hot_entries(cached, client):
    backend = cached(by_target, path="off", zone="memory=200k")
    hot = [f"/hot{number}/{SMALL}" for number in range(10)]
    fetch(backend.server, *hot, *hot)
    fetch(backend.server, *(f"/scan{number}/{SMALL}" for number in range(200)))
    assert fetch(backend.server, *hot) == ["HIT"] * 10
    assert metric(client, "evictions_total") > 100
    until_status(client, f"/scan0/{SMALL}", "MISS", HOST)
