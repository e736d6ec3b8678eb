"""gRPC with grpcio at both ends, beside nginx, and from the harness's HTTP/2 and HTTP/3 clients."""

import contextlib
import json
import struct
import subprocess
from pathlib import Path

import pytest

from harness import frames, rss, wait_until
from harness.applications import CLEAN, running
from harness.h2_upstream import CANCEL, INTERNAL_ERROR, Http2Upstream
from harness.ports import PortPool

PEER = ["/usr/bin/python3", Path(__file__).with_name("grpc_peer.py")]
SITE = "http2 on; client_max_body_size 0; location / { grpc_pass @app@; %s }"
CALL = {"content-type": "application/grpc", "te": "trailers"}
FOUR_KINDS = {
    "unary": "cba",
    "first": "ann",
    "last": "00ff",
    "count": ["0", "1", "2"],
    "total": 5 << 20,
    "conversation": ["a", "b", "c"],
    "error": ["NOT_FOUND", "no such thing: 100%"],
}
pytestmark = pytest.mark.versions("h2", "h3")


def serving(address, *files):
    return running([*PEER, "serve", address, *files], [address.removeprefix("unix:")])


@pytest.fixture(scope="module")
def app():
    with contextlib.closing(PortPool()) as ports, serving(address := f"127.0.0.1:{ports.take()}"):
        yield address


@pytest.fixture
def mock(free_port):
    with Http2Upstream(free_port(), lambda stream: None) as made:
        yield made


def run(scenario, server, secure=False):
    where = server.endpoint
    target = [f"127.0.0.1:{where.http_port}"]
    target = [f"127.0.0.1:{where.https_port}", where.ca_path] if secure else target
    return json.loads(subprocess.check_output([*PEER, scenario, *target], env=CLEAN, timeout=100))


def message(payload):
    return struct.pack(">BI", 0, len(payload)) + payload


def call(client, method, payload=b""):
    return client.post(f"/Test/{method}", CALL, iter([message(payload)]))


@pytest.mark.parametrize("secure", [False, True])
def test_four_kinds_of_call_as_through_nginx(edge, app, secure):
    for start in (edge, edge.nginx):
        assert run("four_kinds", start(SITE % "", app=app), secure) == FOUR_KINDS


def test_tls_to_the_server_is_verified(edge, ca, free_port):
    certificate, address = ca.issue("app.test"), f"127.0.0.1:{free_port()}"
    trust = "grpc_ssl_trusted_certificate @ca@;"
    with serving(address, certificate.cert, certificate.key):
        server = edge(SITE % f"{trust} grpc_ssl_name app.test;", app=f"grpcs://{address}")
        assert run("four_kinds", server) == FOUR_KINDS

        assert server.reload(SITE % trust)

        assert call(server.client("h2"), "Unary").headers["grpc-status"] == "14"
        server.wait_for_log("grpc_ssl_name")


def test_sockets_upstreams_and_variables(edge, client, app, folder):
    with serving(f"unix:{folder}/app.sock"):
        config = """upstream named { server unix:@folder@/app.sock; }
            server { @listen@ set $app grpc://$http_x_app;
                location / { grpc_pass $app; }
                location /Test/Count { grpc_pass unix:@folder@/app.sock; } }"""
        edge(config)

        for name in (app, "named"):
            got = client.post("/Test/Unary", CALL | {"x-app": name}, message(b"ab"))
            assert got.body == message(b"ba")
        assert call(client, "Count", b"1").body == message(b"0")


def test_a_conversation_outlasts_the_body_timeout_and_a_reload(edge, client, app):
    server = edge("client_body_timeout 300ms;" + SITE % "", app=app)
    stream = client.open("POST", "/Test/Echo", CALL, has_body=True)
    stream.send(message(b"one"))
    assert stream.read(8) == message(b"one")

    # A call that never begins shows when that timeout has passed.
    silent = client.open("POST", "/Test/Total", CALL, has_body=True)
    assert silent.response().headers["grpc-status"] == "4"
    assert server.reload()

    stream.send(message(b"two"))
    stream.finish()
    got = stream.response()
    assert (got.body, got.trailers["grpc-status"]) == (message(b"two"), "0")


def test_a_server_that_is_answering_may_pause_its_reading(edge, client, mock):
    mock.handler = lambda stream: stream.fields([("grpc-status", "0")], end=True)
    edge(SITE % "grpc_send_timeout 200ms; grpc_read_timeout 5s;", app=mock.address)
    stream = client.open("POST", "/A/B", CALL, has_body=True)
    (far,) = wait_until(lambda: stream.connection.pump(0.01) or mock.streams)
    far.head()
    stream.head()
    stream.send(bytes(70_000))
    stream.finish()
    wait_until(lambda: stream.connection.pump(0.01) or len(far.body) == 65_535)

    # A call that the server neither reads nor answers shows when that timeout has passed.
    assert call(client, "Unread", bytes(70_000)).headers["grpc-status"] == "14"
    far.widen(1 << 20)

    assert stream.response().trailers["grpc-status"] == "0"
    assert len(far.body) == 70_000


def test_a_status_without_a_message_is_one_frame(edge, app):
    with frames.Frames(edge(SITE % "", app=app).endpoint) as peer:
        stream = peer.open("/Test/Fail", CALL, method="POST", end=False)
        peer.data(stream, message(b""), end=True)

        got = peer.response(stream)

        assert got.headers["grpc-status"] == "5" and "content-length" not in got.headers
        assert (peer.counts[frames.HEADERS], peer.counts[frames.DATA]) == (1, 0)


def test_a_client_cancels(edge, app):
    assert run("cancellation", edge(SITE % "", app=app)) == "yes"


def test_cancelling_reaches_the_server(edge, client, mock):
    mock.handler = lambda stream: stream.head(headers={"content-type": "application/grpc"})
    edge(SITE % "grpc_set_header x-a $scheme;", app=mock.address)
    client.open("POST", "/A/Kept", CALL).head()
    stream = client.open("POST", "/A/Cancelled", CALL)
    stream.head()

    stream.cancel()

    wait_until(lambda: stream.connection.pump(0.01) or mock.streams[1].reset == CANCEL)
    sent = mock.streams[0].headers
    assert (sent[":authority"], sent["te"], sent["x-a"]) == (mock.address, "trailers", "https")
    assert mock.streams[0].reset is None


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("code, status", [(CANCEL, "1"), (INTERNAL_ERROR, "14")])
def test_the_server_resets(edge, client, mock, code, status, has_begun):
    edge(SITE % "", app=mock.address)
    stream = client.open("POST", "/A/B", CALL)
    (far,) = wait_until(lambda: stream.connection.pump(0.01) or mock.streams)
    if has_begun:
        far.head()
        stream.head()

    far.abort(code)

    got = stream.response()
    assert (got.trailers if has_begun else got.headers)["grpc-status"] == status


def test_a_killed_server_fails_the_call_with_a_status(edge, free_port):
    with serving(address := f"127.0.0.1:{free_port()}"):
        outcome = run("death", edge(SITE % "", app=address))

    assert outcome == [["UNAVAILABLE", "Bad Gateway"], ["last words"]]


def test_our_refusals_are_statuses_and_are_logged_as_what_they_were(edge, app, free_port, write):
    write("users", "ann:{PLAIN}x\n")
    write("page", "sorry")
    config = """log_format s $status; access_log @folder@/log s;
        server { @listen@ http2 on; root @folder@;
            location /Denied/ { deny all; grpc_pass @app@; }
            location /Secret/ { auth_basic x; auth_basic_user_file users; grpc_pass @app@; }
            location /Down/ { grpc_pass @down@; }
            location /Small/ { client_max_body_size 1k; grpc_pass @app@; }
            location /Paged/ { error_page 502 /page; grpc_pass @down@; }
            location /Nowhere/ { return 404; } }"""
    log = write("log", "")
    server = edge(config, app=app, down=f"127.0.0.1:{free_port()}")

    assert run("refusals", server) == [
        *("PERMISSION_DENIED", "UNAUTHENTICATED", "UNAVAILABLE", "RESOURCE_EXHAUSTED"),
        *("UNAVAILABLE", "UNIMPLEMENTED"),
    ]
    wait_until(lambda: log.read_text().split() == ["403", "401", "502", "413", "502", "404"])
    assert server.client("h2").get("/Denied/").status == 403


def test_a_status_that_the_config_gives_is_kept(edge, client, free_port):
    page = "location = /own { add_header grpc-status 10; return 204; }"
    edge(page + SITE % "error_page 502 = /own;", app=f"127.0.0.1:{free_port()}")

    assert call(client, "Unary").headers["grpc-status"] == "10"


def test_health_checks_follow_the_health_service(edge, free_port):
    checked = "upstream app { server @app@; health_check type=grpc interval=20ms fails=1 %s; }"
    site = "server { @listen@ location / { grpc_pass app; } location ~ Set { grpc_pass @app@; } }"
    with serving(address := f"127.0.0.1:{free_port()}"):
        server = edge(checked % "" + site, app=address)
        client = server.client("h2")

        call(client, "SetHealth", b"2")
        server.wait_for_log("fails its health checks: it is not serving")
        assert call(client, "Unary").headers["grpc-status"] == "14"

        call(client, "SetHealth", b"1")
        server.wait_for_log("passes its health checks again")
        assert call(client, "Unary").trailers["grpc-status"] == "0"

        assert server.reload(checked % "grpc_service=other" + site)
        server.wait_for_log("fails its health checks: grpc-status 5")
        assert server.reload(checked % "grpc_service=other grpc_status=5" + site)
        wait_until(lambda: server.stderr.count("passes its health checks again") == 2)


@pytest.mark.timeout(150)
def test_memory_stays_flat_over_a_gigabyte(edge, app):
    server = edge(SITE % "", app=app, env={"ASAN_OPTIONS": "quarantine_size_mb=1"})
    run("four_kinds", server)
    before = rss(server.pid, "VmHWM")

    assert run("gigabyte", server) == 512 << 20

    assert rss(server.pid, "VmHWM") - before < 16 << 20


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("grpc_pass 127.0.0.1;", "needs a port"),
        ("grpc_pass grpc://127.0.0.1:1/path;", "is not an address such as grpc://"),
        ("grpc_pass http://127.0.0.1:1;", "is not an address such as grpc://"),
        ("grpc_pass 127.0.0.1:1; proxy_pass http://127.0.0.1:1;", "grpc_pass"),
    ],
)
def test_mistakes_are_named(edge, line, complaint):
    done = edge.run("-t", config=f"location / {{ {line} }}")

    assert done.returncode == 1 and complaint in done.stderr


def test_explain(edge):
    done = edge.run("explain", "http://localhost:@http_port@/A/B", config=SITE % "", app="[::1]:1")

    assert "gRPC, to [::1]:1" in done.stdout
