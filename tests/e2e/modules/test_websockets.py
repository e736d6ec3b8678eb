"""WebSockets that a C host serves: tests/e2e/host/sockets.c."""

import asyncio
import signal

import pytest
import websockets.asyncio.client
from websockets.frames import Opcode

from harness import host
from harness.host import CLOSED, INVALID
from harness.websocket import connector


@pytest.fixture
def server(edge):
    return host.start(edge)


@pytest.fixture
def connect(server, client, raw, version):
    return connector(client, raw, version)


def chat(connect):
    socket = connect("/chat")
    assert socket.text() == "/chat  []"
    return socket


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_real_client_talks_and_closes(server, endpoint, tls):
    url = endpoint.url("https" if tls else "http1", "/chat?name=ann", "127.0.0.1")
    options = {"ssl": endpoint.tls_context("http/1.1")} if tls else {}

    async def talk():
        connect = websockets.asyncio.client.connect
        async with connect(url.replace("http", "ws"), subprotocols=["v1", "v2"], **options) as peer:
            assert (await peer.recv(), peer.subprotocol) == ("/chat ann [v2]", "v2")
            for message in ("", "größe", b"", bytes(range(250)) * 800):
                await peer.send(message)
                assert await peer.recv() == message
            await (await peer.ping())
            await peer.close(4000, "done")
            assert peer.close_code == 4000

    asyncio.run(talk())
    server.wait_for_log(r"closed chat 4000 \[done\]")


def test_fragments_pings_pauses_and_the_hosts_close(server, client, connect):
    socket = chat(connect)
    socket.protocol.send_text(b"gr\xc3", fin=False)
    socket.protocol.send_ping(b"between")
    socket.protocol.send_continuation(b"\xb6n", fin=True)
    socket.flush()
    assert (socket.frame(), socket.text()) == ((Opcode.PONG, b"between"), "grön")
    socket.send("ping")
    assert socket.frame() == (Opcode.PING, b"are you there")
    socket.flush()
    assert socket.frame() == (Opcode.BINARY, b"are you there")
    socket.send("pause", "held")
    assert socket.text() == "pause"
    client.get("/resume")
    assert (socket.text(), socket.text()) == ("resuming", "held")
    socket.send("misuse", "close", "unheard")
    assert (socket.text(), socket.closure()) == ("bye", (4001, "as asked"))
    server.wait_for_log(r"closed chat 4001 \[as asked\]")
    assert f"misuse {INVALID} {INVALID} {INVALID}\nafter close {CLOSED}" in server.stderr
    assert f"long reason {INVALID}\n" in server.stderr


def test_bad_frames_close_with_their_code(server, connect):
    too_large = b"\x82\xff" + (200001).to_bytes(8, "big") + bytes(4)
    for frame, code in [(b"\x81\x01a", 1002), (b"\x81\x81\0\0\0\0\xff", 1007), (too_large, 1009)]:
        socket = chat(connect)
        socket.send_raw(frame)
        assert socket.closure() == (code, "")
        server.wait_for_log(f"closed chat {code}")


def test_handshakes_are_checked(client, connect, version):
    accepted = 200 if version in ("h2", "h3") else 101
    plain = client.get("/chat")
    assert plain.status == 426
    assert plain.headers.get("upgrade") == (None if client.version in ("h2", "h3") else "websocket")
    assert connect("/chat/denied").head.status == 403
    old = connect("/chat", {"sec-websocket-version": "8"}).head
    assert (old.status, old.headers["sec-websocket-version"]) == (426, "13")
    own = f"https://localhost:{client.port}"
    for origin, status in [(own, accepted), ("https://friend.test", accepted), (own + "0", 403)]:
        assert connect("/chat", {"origin": origin}).head.status == status
    plain = connect("/chat", {"origin": own.replace("https", "http")}).head
    assert plain.status == (accepted if version == "http1" else 403)
    head = connect("/chat", {"sec-websocket-protocol": "v3"}).head
    assert head.status == accepted and "sec-websocket-protocol" not in head.headers
    if accepted == 101:
        assert head.headers["sec-websocket-accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
        assert connect("/chat", {"sec-websocket-key": "c2hvcnQ="}).head.status == 400


@pytest.mark.versions("http1")
def test_refused_origin_is_explained_in_the_log(server, connect):
    assert connect("/chat", {"origin": "https://stranger.test"}).head.status == 403
    server.wait_for_log("its Origin is not in `allowed_origins`")


@pytest.mark.versions("http1", "h2")
def test_host_is_held_back_by_its_client(server, connect):
    socket = connect("/flood")
    server.wait_for_log("queued 10\n")
    for number in range(2000):
        assert socket.frame() == (Opcode.BINARY, bytes([number % 251]) * 5000)
    assert socket.closure() == (1000, "")


def test_silent_client_is_pinged_and_then_lost(server, connect):
    socket = connect("/quiet")
    server.wait_for_log("closed quiet 1006")
    if socket.head.status == 200:
        assert socket.frame() == (Opcode.PING, b"")


def test_shutdown_closes_with_going_away(server, connect):
    socket = chat(connect)
    server.signal(signal.SIGTERM)
    assert socket.closure() == (1001, "")
    server.wait_for_log("closed chat 1001")
