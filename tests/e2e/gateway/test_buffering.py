"""Bodies that the proxy holds: where they go, what they may take, and what upstreams see."""

import os
import re
import resource
import threading
import time

import pytest

from harness import (
    BUILD,
    CLOSE,
    READ_BODY,
    digest,
    echo,
    generate,
    generated,
    reply,
    script,
    wait_until,
)
from harness.metrics import scrape
from harness.settings import WINDOWS

MIB = 1 << 20
# Far more than the sockets between the server and a client can hold.
LARGE = 24 * MIB
SITE = "location / { proxy_pass @url@; } location /metrics { metrics; }"
plain_and_multiplexed = pytest.mark.versions("http1", "h2")


@pytest.fixture
def serve(edge, upstream):
    def start(settings="", handler=None, **options):
        backend = upstream(handler)
        config = f"{settings} server {{ @listen@ {SITE} }}"
        return edge(config, url=backend.url, **options), backend

    return start


def metric(server, name, **labels):
    with server.client("http1") as client:
        return scrape(client)(f"edge_spool_{name}", **labels)


def temporary_files(server):
    """On Windows such a file has a name until it is closed."""
    pattern = r"/edge-[0-9a-f]{16}$" if WINDOWS else r" \(deleted\)$"
    return [path for path in server.descriptors().values() if re.search(pattern, path)]


def assert_all_is_given_back(server):
    wait_until(lambda: metric(server, "bytes") == metric(server, "files") == 0, "an empty spool")
    assert not temporary_files(server)


def hold(server, size, headers=(), **options):
    """An upload that is not finished, once most of it is on disk."""
    before = metric(server, "bytes", storage="disk")
    stream = server.client("http1", **options).open("PUT", "/", headers, has_body=True)
    stream.send(generate(size))
    wait_until(lambda: metric(server, "bytes", storage="disk") >= before + size - (64 << 10))
    return stream


def put(server, size, headers=(), **options):
    return server.client("http1", **options).put("/", headers, generate(size)).status


def has_upstream_finished(server):
    with server.client("http1") as client:
        metrics = scrape(client)
    return metrics("edge_upstream_requests_total") and not metrics("edge_upstream_requests_active")


def test_upload_of_unknown_length_arrives_whole_with_its_length(serve, client):
    server, backend = serve()
    for size in (0, 1, 65536, 65537, 2 * MIB + 1):
        assert client.post("/", body=generate(size)).status == 200
        assert backend.last.headers["content-length"] == str(size)
        assert "transfer-encoding" not in backend.last.headers
        assert digest(bytes(backend.last.body)) == digest(generate(size))
    assert_all_is_given_back(server)


def test_upload_reaches_an_upstream_over_tls(edge, upstream, ca):
    backend = upstream(certificate=ca.issue("127.0.0.1"))
    server = edge("proxy_ssl_trusted_certificate @ca@;" + SITE, url=backend.url)
    assert put(server, 3 * MIB) == 200
    assert digest(bytes(backend.last.body)) == digest(generate(3 * MIB))


@pytest.mark.parametrize("headers", [{}, {"content-length": 900_000}], ids=["chunked", "length"])
def test_upstream_never_hears_of_an_abandoned_upload(serve, client, headers):
    server, backend = serve()
    stream = client.open("PUT", "/", headers, has_body=True)
    stream.send(generate(500_000))
    wait_until(lambda: scrape(client)("edge_spool_files"), "a temporary file")
    stream.cancel()
    assert_all_is_given_back(server)
    assert not backend.connections


@pytest.mark.parametrize("headers", [{}, {"content-length": 3 * MIB}], ids=["chunked", "length"])
def test_upload_over_the_limit_gets_413_and_says_so_in_both_logs(serve, client, headers):
    server, backend = serve("client_max_body_size 1m; access_log stderr;")
    assert client.put("/big", headers, generate(3 * MIB)).status == 413
    wait_until(lambda: client.get("/metrics") and '" 413 ' in server.stderr, "the access line")
    assert server.stderr.count("the request's body is too large") == 1
    assert not backend.connections


def test_curl_gets_the_413_while_it_is_still_sending(serve, curl, write):
    serve("client_max_body_size 1m;")
    file = write("upload", bytes(20 * MIB))
    assert [curl("/big", "--upload-file", file).status for _ in range(8)] == [413] * 8


@pytest.mark.versions("h3")
def test_refused_upload_is_stopped_only_after_a_pause(serve, client):
    serve("client_max_body_size 1m;")
    began = time.monotonic()
    stream = client.open("PUT", "/big", {"content-length": 3 * MIB}, has_body=True)
    assert stream.response().status == 413
    wait_until(lambda: client.get("/metrics") and not stream.writable, "STOP_SENDING")
    assert time.monotonic() - began > 0.2


def test_streamed_upload_over_the_limit_is_no_failure_of_the_upstreams(serve, client):
    server, backend = serve("client_max_body_size 1m; proxy_request_buffering off;")
    assert client.put("/", {}, generate(3 * MIB)).status == 413
    wait_until(lambda: backend.requests)
    assert not backend.last.complete
    assert scrape(server.client("http1"))("edge_upstream_failures_total") == 0


def test_streamed_upload_that_is_cut_off_for_its_size_is_logged_as_413(serve, client):
    settings = "client_max_body_size 100k; access_log stderr; proxy_request_buffering off;"
    server, _ = serve(settings, script("HTTP/1.1 200 OK\r\n\r\n", READ_BODY))
    stream = client.open("POST", "/", has_body=True)
    stream.send("start")
    assert stream.head().status == 200
    stream.send(generate(200_000))
    assert stream.response().aborted
    server.wait_for_log('"POST / HTTP/[.\\d]+" 413 ')
    assert "the request's body is too large" in server.stderr


def test_body_limit_is_that_of_the_location_that_matched(edge, client, upstream):
    edge(
        """client_max_body_size 1k;
        location /large { client_max_body_size 100k; try_files /none @app; }
        location /small { try_files /none @roomy; }
        location @app { proxy_pass @url@; }
        location @roomy { client_max_body_size 100k; proxy_pass @url@; }""",
        url=upstream().url,
    )
    for body in (lambda: bytes(50_000), lambda: generate(50_000)):
        statuses = [client.post(target, body=body()).status for target in ("/large", "/small")]
        assert statuses == [200, 413]


def test_large_upload_goes_on_to_named_locations_in_one_file(edge, client, upstream):
    files = []

    def count_files(request):
        files.append(len(temporary_files(server)))

    redirect = reply(200, "", {"X-Accel-Redirect": "@last"})
    last = upstream(script(count_files, reply()))
    server = edge(
        """location / { proxy_pass @first@; proxy_intercept_errors on; error_page 404 = @next; }
        location @next { proxy_pass @second@; } location @last { proxy_pass @third@; }""",
        first=upstream(reply(404)).url,
        second=upstream(redirect).url,
        third=last.url,
    )
    assert client.post("/", body=generate(MIB)).text == "ok"
    assert (digest(bytes(last.last.body)), files) == (digest(generate(MIB)), [1])


def test_http_1_0_collects_only_what_would_be_chunked(serve):
    server, backend = serve("proxy_http_version 1.0; proxy_request_buffering off;")
    assert (put(server, 100), backend.last.headers["content-length"]) == (200, "100")
    stream = server.client("http1").open("PUT", "/early", {"content-length": 9}, has_body=True)
    stream.send("some")
    wait_until(lambda: backend.last.target == "/early")


def test_buffer_size_and_temp_paths_say_where_bodies_go(serve, folder):
    server, _ = serve(
        "client_body_buffer_size 1m; client_body_temp_path up 1 2; proxy_temp_path down;",
        generated(LARGE),
    )
    stream = server.client("http1").open("PUT", "/", has_body=True)
    stream.send(generate(MIB))
    wait_until(lambda: metric(server, "bytes", storage="memory") == MIB)
    assert not temporary_files(server)
    stream.send("more")
    assert wait_until(lambda: temporary_files(server))[0].startswith(f"{folder}/up/")
    stream.finish()
    wait_until(lambda: has_upstream_finished(server) and len(temporary_files(server)) == 1)
    assert [os.path.dirname(path) for path in temporary_files(server)] == [f"{folder}/down"]
    assert WINDOWS or not [*(folder / "up").iterdir(), *(folder / "down").iterdir()]


def test_unusable_temp_path_gives_way_to_the_default(serve, folder):
    (folder / "spare").mkdir()
    (folder / "spare").chmod(0o777)
    environment = {"TMPDIR": str(folder / "spare")}
    server, _ = serve("client_body_temp_path missing/parent/body;", env=environment)
    server.wait_for_log("can't make temporary files in .*missing/parent/body")
    stream = hold(server, MIB)
    assert temporary_files(server)[0].startswith(f"{folder}/spare/")
    stream.finish()
    assert stream.response().status == 200


@pytest.mark.parametrize("chunked", [False, True], ids=["length", "chunked"])
def test_upstream_finishes_before_a_slow_client_does(serve, client, version, chunked):
    size = LARGE if version != "h3" else 12 * MIB
    server, _ = serve(handler=generated(size, chunked))
    stream = client.open("GET", "/")
    assert stream.head().status == 200
    wait_until(lambda: has_upstream_finished(server), "the upstream to finish")
    assert digest(stream) == digest(generate(size)) and stream.response().complete
    assert_all_is_given_back(server)


@plain_and_multiplexed
def test_response_that_breaks_off_after_being_read_ahead_is_aborted(serve, client):
    head = f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{LARGE:x}\r\n"
    server, _ = serve(handler=script(head, generate(LARGE), "\r\n", CLOSE))
    stream = client.open("GET", "/")
    stream.head()
    server.wait_for_log("incomplete response")
    response = stream.response()
    assert response.aborted and len(response.body) > LARGE - MIB


def test_disk_is_given_back_as_the_client_reads(serve):
    server, _ = serve(handler=generated(LARGE))
    stream = server.client("h2").open("GET", "/")
    stream.head()
    wait_until(lambda: has_upstream_finished(server))
    assert metric(server, "bytes", storage="disk") > LARGE * 0.8
    body = stream.read(LARGE // 2)
    wait_until(lambda: metric(server, "bytes", storage="disk") < LARGE * 0.6)
    assert metric(server, "files") == 1
    assert digest(body + stream.response().body) == digest(generate(LARGE))


def test_event_that_follows_a_backlog_is_passed_on_at_once(serve):
    go = threading.Event()
    events = script("HTTP/1.1 200 OK\r\n\r\n", generate(LARGE), go, "next", threading.Event())
    server, _ = serve(handler=events)
    stream = server.client("http1").open("GET", "/")
    wait_until(lambda: metric(server, "bytes", storage="disk") > LARGE / 2)
    assert digest(stream.read(LARGE)) == digest(generate(LARGE))
    assert_all_is_given_back(server)
    go.set()
    assert stream.read(4) == b"next"


@pytest.mark.parametrize(
    "settings, says, is_read_ahead",
    [
        ("proxy_buffering off;", "", False),
        ("proxy_max_temp_file_size 0;", "", False),
        ("", "no", False),
        ("proxy_buffering off;", "yes", True),
        ("proxy_ignore_headers X-Accel-Buffering;", "no", True),
    ],
)
def test_reading_ahead_can_be_turned_off_and_on(serve, settings, says, is_read_ahead):
    headers = {"X-Accel-Buffering": says} if says else {}
    log = "log_format taken 'taken $upstream_response_length'; access_log stderr taken;"
    patience = "" if is_read_ahead else "send_timeout 400ms;"
    server, _ = serve(patience + log + settings, reply(200, bytes(LARGE), headers))
    server.client("http1").open("GET", "/")
    if is_read_ahead:
        wait_until(lambda: has_upstream_finished(server))
    else:
        assert int(server.wait_for_log(r"taken (\d+)")[1]) < LARGE / 2


def limit_file_size(server, size):
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (size, size))


@plain_and_multiplexed
@pytest.mark.parametrize(
    "settings, reason",
    [("proxy_max_temp_file_size 1m;", None), ("spool_disk_limit 4m;", "share"), ("", "disk")],
)
def test_response_without_room_goes_at_its_clients_pace(serve, client, settings, reason):
    server, _ = serve(settings, generated(LARGE))
    if reason == "disk":
        limit_file_size(server, MIB)
    stream = client.open("GET", "/")
    stream.head()
    wait_until(lambda: metric(server, "bytes", storage="disk") > 900_000)
    if reason:
        server.wait_for_log("the response goes at its client's pace")
        assert metric(server, "refusals_total", reason=reason) == 1
    assert metric(server, "bytes") < 1.3 * MIB and not has_upstream_finished(server)
    assert digest(stream) == digest(generate(LARGE)) and stream.response().complete
    assert_all_is_given_back(server)


@pytest.mark.parametrize("reason", ["share", "disk"])
def test_upload_without_room_gets_503(serve, client, reason):
    server, backend = serve("spool_disk_limit 1m;" if reason == "share" else "")
    if reason == "disk":
        limit_file_size(server, 500_000)
    assert client.put("/", body=generate(2 * MIB)).status == 503
    server.wait_for_log("can't buffer the request's body")
    assert metric(server, "refusals_total") == 1 and not backend.connections
    assert_all_is_given_back(server)
    assert client.put("/", body=generate(400_000)).status == 200


def test_upload_that_cannot_fit_is_refused_before_it_is_asked_for(serve, client):
    serve("spool_disk_limit 1m;")
    headers = {"content-length": 2 * MIB, "expect": "100-continue"}
    response = client.open("PUT", "/", headers, has_body=True).head()
    assert (response.status, response.interim) == (503, [])


def test_default_disk_budget_grows_with_the_body_limit(serve):
    usual, unlimited = (serve(f"client_max_body_size {size};")[0] for size in ("1m", "0"))
    limits = [metric(server, "limit_bytes", storage="disk") for server in (usual, unlimited)]
    assert limits[1] / limits[0] == pytest.approx(2, rel=0.2)


def test_one_client_cannot_use_up_the_disk(serve):
    server, _ = serve("spool_disk_limit 16m;")
    assert put(server, 13 * MIB) == 200
    assert_all_is_given_back(server)
    first = hold(server, 7 * MIB)
    assert (put(server, 3 * MIB), put(server, 3 * MIB, source="127.0.0.2")) == (503, 200)
    assert put(server, 10_000) == 200
    first.finish()
    assert first.response().status == 200


def test_clients_behind_a_trusted_proxy_have_shares_of_their_own(serve):
    server, _ = serve("spool_file_limit 6; set_real_ip_from 127.0.0.1;")
    for _ in range(3):
        hold(server, 200_000, {"x-real-ip": "192.0.2.1"})
    assert put(server, MIB, {"x-real-ip": "192.0.2.1"}) == 503
    hold(server, 200_000, {"x-real-ip": "192.0.2.2"})
    for _ in range(2):
        hold(server, 200_000)
    assert (put(server, MIB), metric(server, "refusals_total", reason="budget")) == (503, 1)


def test_budget_outlives_a_reload(serve):
    server, _ = serve("spool_file_limit 9;")
    held = hold(server, MIB)
    assert server.reload(f"spool_file_limit 1; worker_processes 2; server {{ @listen@ {SITE} }}")
    assert (metric(server, "files"), metric(server, "limit_files")) == (1, 1)
    assert put(server, MIB, source="127.0.0.2") == 503
    held.finish()
    assert held.response().status == 200
    assert_all_is_given_back(server)
    assert put(server, MIB) == 200


@pytest.mark.parametrize("operation", ["write", "read"])
def test_stalled_disk_delays_only_the_bodies_on_it(serve, folder, operation):
    gate = folder / "gate"
    gate.touch()
    environment = {
        "LD_PRELOAD": str(BUILD / "tests/e2e/stalled_disk.so"),
        "STALL_GATE": str(gate),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    try:
        server, _ = serve(f"client_body_temp_path cold-{operation};", echo, env=environment)
        streams = [server.client("http1").open("PUT", "/", has_body=True) for _ in range(2)]
        for stream in streams:
            stream.send(generate(400_000))
            stream.finish()
        wait_until(lambda: server.stderr.count(f"the disk is asked to {operation}") == 2)
        streams[0].cancel()
        assert server.client("http1").put("/", body="small").text == "small"
    finally:
        gate.unlink()
    assert digest(streams[1].response().body) == digest(generate(400_000))
    assert_all_is_given_back(server)
