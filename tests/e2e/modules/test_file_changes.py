"""A file is served as it is now, whatever the open-file cache holds, and the check is cheap."""

import gzip
import mmap
import os
import re
import signal
import time

import pytest

from harness import reply, wait_until

OLD, NEW = "Sun, 06 Nov 1994 08:49:37 GMT", "Mon, 07 Nov 1994 08:49:37 GMT"
# With this, a lookup always goes to a thread, as on a system without RESOLVE_CACHED.
THROUGH_THREADS = "disable_symlinks if_not_owner;"


def wait_until_settled(path):
    """The cache compares time stamps only for a file that was a second old when it was opened."""
    wait_until(lambda: time.time() > path.stat().st_ctime + 1.05)


def text_or_status(response):
    return response.text if response.status == 200 else response.status


@pytest.mark.parametrize("config", ["", THROUGH_THREADS], ids=["on the worker", "on threads"])
def test_the_next_request_sees_each_change(edge, client, write, folder, config):
    write("one/a", "first release")
    write("two/a", "the second release")
    (folder / "html").symlink_to("one")
    edge(config)

    def swap_root():
        (folder / "next").symlink_to("two")
        (folder / "next").rename(folder / "html")

    for change, expected in [
        (lambda: None, "first release"),
        (lambda: write("one/a", "longer than the first release"), "longer than the first release"),
        (lambda: write("one/a", "short"), "short"),
        (lambda: write("one/b", "moved").rename(folder / "one/a"), "moved"),
        (lambda: (folder / "one/a").unlink(), 404),
        (lambda: write("one/a", "back"), "back"),
        (swap_root, "the second release"),
    ]:
        change()
        assert [text_or_status(client.get("/a")) for _ in range(2)] == [expected] * 2


def test_changes_show_in_files_that_have_long_been_cached(edge, write, folder):
    """The descriptor limit has the last of them held in memory."""
    names = [f"{number}.html" for number in range(30)]
    paths = [write(f"html/{name}", "a" * 100) for name in names]
    server = edge("gzip on;", prefix=["prlimit", "--nofile=100:100"])
    client = server.client("http1")
    wait_until_settled(paths[-1])

    def bodies():
        plain = {client.get(f"/{name}").body for name in names}
        packed = [client.get(f"/{name}", {"accept-encoding": "gzip"}).body for name in names]
        return plain | set(map(gzip.decompress, packed))

    assert bodies() == bodies() == {b"a" * 100}
    for path in paths:
        before = path.stat()
        path.write_text("b" * 100)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bodies() == {b"b" * 100}


def test_a_precompressed_file_counts_as_soon_as_it_comes_or_goes(edge, client, write):
    write("html/a", "plain")
    edge("gzip_static on;")
    assert client.get("/a", {"accept-encoding": "gzip"}).text == "plain"
    packed = write("html/a.gz", "packed")
    assert client.get("/a", {"accept-encoding": "gzip"}).text == "packed"
    packed.unlink()
    assert client.get("/a", {"accept-encoding": "gzip"}).text == "plain"


def test_a_file_that_the_upstream_has_just_made_is_found(edge, client, upstream, write):
    def make_thumbnail(request):
        write("html/thumbnail", "made")
        reply(200, "", {"x-accel-redirect": "/thumbnail"})(request)

    config = "location / { try_files $uri @maker; } location @maker { proxy_pass @up@; }"
    backend = upstream(make_thumbnail)
    edge(config, up=backend.url)
    assert client.get("/thumbnail").text == "made" and len(backend.requests) == 1


@pytest.mark.parametrize("config", ["", THROUGH_THREADS], ids=["on the worker", "on threads"])
def test_requests_that_arrive_together_share_one_check_and_read(edge, write, folder, config):
    write("site/popular", "text")
    (folder / "html").symlink_to("site")
    trace = folder / "trace"
    # LeakSanitizer can't work in a process that is being traced.
    strace = ["strace", "-Df", "-e", "trace=openat,openat2,pread64,preadv2", "-o", trace]
    server = edge(config, prefix=strace, env={"ASAN_OPTIONS": "detect_leaks=0"})
    request = "GET /popular HTTP/1.1\r\nHost: a\r\n\r\n"
    connections = [server.raw() for _ in range(20)]
    assert {each.send(request).response().text for each in connections} == {"text"}

    def lookups():
        return len(re.findall(r'popular"', trace.read_text()))

    os.kill(server.pid, signal.SIGSTOP)
    wait_until(lambda: "stopped by SIGSTOP" in trace.read_text())
    before = lookups()
    write("site/popular", "other text")
    for each in connections:
        each.send(request)
    os.kill(server.pid, signal.SIGCONT)
    assert {each.response().text for each in connections} == {"other text"}
    server.stop()
    assert 1 <= lookups() - before <= 3
    assert config or 1 <= trace.read_text().count('"other text"') <= 3


def test_a_write_through_a_mapping_is_seen_by_the_next_request(edge, write, client):
    """Only the first such write changes the file's dates, so no copy may be trusted by them."""
    path = write("html/state", "00 is the state")
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        edge("open_file_cache_valid 1h;")
        for number in range(20):
            mapped[:2] = b"%02d" % number
            assert client.get("/state").text == f"{number:02} is the state"
            assert client.get("/state", {"range": "bytes=1-5"}).text == f"{number % 10} is "


@pytest.mark.parametrize(
    "directive, statuses",
    [("", [304, 200]), ("exact", [304, 200]), ("before", [304, 304]), ("off", [200, 200])],
)
def test_a_rollback_to_an_older_file_is_not_taken_for_no_change(edge, write, directive, statuses):
    os.utime(write("html/a", "older"), (784111777, 784111777))
    config = directive and f"if_modified_since {directive};"
    for server in edge(config), edge.nginx(config):
        client = server.client("http1")
        answers = [client.get("/a", {"if-modified-since": date}) for date in (OLD, NEW)]
        assert [answer.status for answer in answers] == statuses


def test_an_empty_validator_removes_the_responses_own(edge, client, write, upstream):
    write("html/a", "text")
    backend = upstream(reply(200, "ok", {"etag": '"x"', "last-modified": OLD}))
    config = """add_header ETag ""; add_header Last-Modified $arg_none; add_header Content-Type "";
        location /up { proxy_pass @up@; }"""
    edge(config, up=backend.url)
    for target in "/a", "/up":
        response = client.get(target)
        assert response.status == 200
        assert "etag" not in response.headers and "last-modified" not in response.headers
    assert client.get("/a").headers["content-type"] == "text/plain"
