"""The examples that answer requests themselves, and the code in the embedding guide."""

import base64
import re
import signal
import subprocess

import pytest
import websockets.sync.client

from harness import BUILD, SOURCE, host, reply

ADDRESS = "127.0.0.1:@http_port@"


def start(edge, name, *arguments):
    return edge.program([BUILD / "examples" / name, ADDRESS, *arguments])


def login(password):
    return {"authorization": b"Basic " + base64.b64encode(b"admin:" + password)}


def test_admin_page_comes_from_memory_behind_a_password(edge, upstream):
    client = start(edge, "admin", upstream(reply(200, "all well")).url).client("http1")
    for target, text in [("/", "<h1>Router"), ("/whoami", "admin"), ("/api/status", "all well")]:
        assert client.get(target, login(b"wrong")).status == 401
        assert text in client.get(target, login(b"change me")).text
    assert client.get("/users", login(b"change me")).status == 404


def test_matchmaker_sends_each_room_to_its_server(edge, upstream):
    games = [upstream(reply(200, name)) for name in ("first", "second")]
    server = start(edge, "matchmaker", *(game.address for game in games))
    client = server.client("http1")
    assert [client.get(f"/rooms/{room}/a").text for room in (1, 0)] == ["second", "first"]
    assert games[1].last.headers["x-room"] == "1"
    assert client.get("/rooms/2/a").status == 404
    server.wait_for_log(r"room 1: 200 after [\d.]+ s\nroom 0: 200 .*\nroom 2: 404")


def watch_for(player, pattern):
    assert any(re.search(pattern, player.recv(15)) for _ in range(900))


def test_game_shows_players_each_other_on_one_thread(edge, endpoint):
    server = host.start_example(edge, "game")
    assert "WebSocket" in server.client("https").get("/").text
    url = endpoint.url("https", "/play", "127.0.0.1").replace("http", "ws")
    options = {"ssl": endpoint.tls_context("http/1.1"), "max_queue": 10000}
    with websockets.sync.client.connect(url, **options) as first:
        with websockets.sync.client.connect(url, **options) as second:
            second.send("ArrowLeft")
            watch_for(first, r"0 at 0\n1 at -\d+$")
        watch_for(first, r"0 at 0$")
        with open(f"/proc/{server.pid}/status") as status:
            assert "Threads:\t1\n" in status.read()
        server.signal(signal.SIGTERM)
        list(first)
        assert first.close_code == 1001
    assert server.process.wait(15) == 0


def test_cpp_host_answers_from_its_main_thread(edge):
    server = start(edge, "cpp_host")
    client = server.client("http1")
    assert client.post("/", body="tea for two").text == "3 words\n"
    assert client.get("/quit").status == 200
    assert server.process.wait(15) == 0


REFERENCE = SOURCE / "docs/reference"
GUIDES = "".join((REFERENCE / name).read_text() for name in ("embedding.md", "games.md"))
GUIDE = re.findall(r"```c\n(.*?)```", GUIDES, re.DOTALL)


@pytest.mark.parametrize("code", GUIDE, ids=range(len(GUIDE)))
def test_code_in_the_guide_compiles(code):
    strict = ["-std=c11", "-Wall", "-Werror", "-fsyntax-only", "-include", "edge/edge.h"]
    command = ["cc", *strict, "-I", SOURCE / "include", "-xc", "-"]
    done = subprocess.run(command, input=code, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
