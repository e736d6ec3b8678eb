"""edge.hpp, by way of tests/e2e/host/cpp_host.cpp."""

import re
import subprocess

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from harness import BUILD, SOURCE, reply

LOGGED_IN = {"cookie": "id=1"}


@pytest.fixture
def server(edge):
    return edge.program([BUILD / "tests/e2e/cpp_test_host", "127.0.0.1:@http_port@"])


def test_lambdas_answer_requests(server, upstream):
    client = server.client("http1")
    created = client.post("/api/a%20b", LOGGED_IN, b"a\0b")
    assert (created.status, created.body, created.headers["x-id"]) == (201, b"a\0b", "a b")
    assert created.headers["content-type"] == "a/b"
    assert client.post("/api/a", LOGGED_IN, b"a" * 11).status == 413
    assert client.get("/api/stream/a/b", LOGGED_IN).text == "GET"
    assert client.get("/api/stream/a/b", {"cookie": "id=2"}).status == 401
    assert client.get("/empty").body == b""
    assert client.get("/later").text == "later"
    assert client.get("/named/a").text == "/named/a"
    fetched = client.get(f"/fetch?url={upstream(reply(202, 'far')).url}")
    assert (fetched.status, fetched.text) == (202, "far")


def test_exception_gives_500_and_lets_nobody_in(server):
    client = server.client("http1")
    assert client.get("/throw").status == 500
    assert client.post("/api/a").status == 500
    server.wait_for_log(r"a callback threw an exception: thrown \(.*GET /throw,")


def test_sockets_and_events_share_a_topic(server):
    events = server.client("http1").open("GET", "/events")
    assert events.head().status == 200
    with connect(f"ws://127.0.0.1:{server.endpoint.http_port}/chat", proxy=None) as socket:
        for message in ("hello", b"\0\xff", ""):
            socket.send(message)
            assert socket.recv(10) == message
        socket.send("throw")
        with pytest.raises(ConnectionClosed, match="1011"):
            socket.recv(10)
    server.wait_for_log(r"a callback threw an exception: thrown \(.*GET /chat,")
    server.wait_for_log("an exception that is no std::exception")
    assert events.read().startswith(b"data: hello")


def test_lambdas_last_as_long_as_their_configuration(server):
    client = server.client("http1")
    assert client.post("/reload").status == 204
    server.wait_for_log("\nreloaded")
    assert client.get("/version").text == "2"
    assert "freed 2" not in server.stderr
    server.stop()
    assert re.search("freed 2.*freed 1\ncleaned up", server.stderr, re.DOTALL)


@pytest.mark.parametrize("flags", ["-std=c++17 -fno-exceptions -fno-rtti", "-std=c++20"])
def test_header_and_the_guides_code_compile_clean(flags):
    page = (SOURCE / "docs/reference/embedding.md").read_text()
    code = re.search(r"```cpp\n(.*?)```", page, re.DOTALL)[1]
    strict = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wold-style-cast -Werror".split()
    command = ["c++", *flags.split(), *strict, "-fsyntax-only", f"-I{SOURCE}/include"]
    done = subprocess.run([*command, "-xc++", "-"], input=code, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
