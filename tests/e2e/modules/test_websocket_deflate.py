"""permessage-deflate, against the websockets package, Chromium and frames made here."""

import asyncio
import os
import zlib

import pytest
import websockets.asyncio.client
from websockets.extensions.permessage_deflate import PerMessageDeflate

from harness import host, wait_until
from harness.browser import driving
from harness.websocket import connector

OFFER = {"sec-websocket-extensions": "permessage-deflate; client_max_window_bits"}
AGREED = "permessage-deflate; server_no_context_takeover; client_no_context_takeover"


@pytest.fixture
def server(edge):
    return host.start(edge)


@pytest.fixture
def connect(server, client, raw, version):
    return connector(client, raw, version)


def deflating(connect):
    socket = connect("/subscribe?news", OFFER)
    assert socket.head.headers["sec-websocket-extensions"] == AGREED
    socket.protocol.extensions = [PerMessageDeflate(True, True, 15, 15)]
    assert socket.text() == "ready"
    return socket


def compressed(data):
    compressor = zlib.compressobj(wbits=-15)
    return (compressor.compress(data) + compressor.flush(zlib.Z_SYNC_FLUSH))[:-4]


def frame(first, payload):
    length = [0x80 | len(payload)] if len(payload) < 126 else [0xFE, *len(payload).to_bytes(2)]
    return bytes([first, *length, 0, 0, 0, 0]) + payload


def test_real_client_echoes_messages_of_every_size(server, endpoint):
    url = endpoint.url("http1", "/subscribe?news", "127.0.0.1").replace("http", "ws")

    async def talk():
        async with websockets.asyncio.client.connect(url) as peer:
            assert peer.response.headers["sec-websocket-extensions"] == AGREED
            assert await peer.recv() == "ready"
            for message in ("", "größe" * 9000, b"", bytes(200_000), os.urandom(70_000), "a" * 64):
                await peer.send(message)
                assert await peer.recv() == message
            await peer.send(["in ", "three " * 50, "pieces"])
            assert await peer.recv() == f"in {'three ' * 50}pieces"

    asyncio.run(talk())


def test_chromium_echoes(server, endpoint, folder):
    with driving(folder, server.values["cert"]) as tab:
        tab.visit(endpoint.url("http1", "/now/", "127.0.0.1"))
        tab.evaluate(
            """const socket = new WebSocket(`ws://${location.host}/subscribe?news`);
            const text = 'größe '.repeat(5000), heard = [];
            socket.onopen = () => (socket.send(text), socket.send(text));
            socket.onmessage = event => heard.push(event.data === text);"""
        )
        wait_until(lambda: tab.evaluate("heard.length") == 3)
        assert tab.evaluate("[socket.extensions, ...heard]") == [AGREED, False, True, True]


def test_only_those_who_asked_get_compressed_messages(server, connect):
    assert "sec-websocket-extensions" not in connect("/chat", OFFER).head.headers
    plain, small = connect("/subscribe?news"), deflating(connect)
    assert plain.text() == "ready"

    server.client("http1").get("/publish?topic=news&count=1&size=5000")
    assert plain.text() == small.text() == f"{0:<5000}"
    assert small.bytes_read < 200 < 5000 < plain.bytes_read
    small.send("x" * 5000)
    assert small.text() == "x" * 5000 and small.bytes_read < 400


@pytest.mark.versions("http1")
@pytest.mark.parametrize(
    "offer, answer",
    [
        ('x; a=",permessage-deflate,"', None),
        ("permessage-deflate; server_max_window_bits=10", None),
        ("permessage-deflate; unknown", None),
        ("permessage-deflate; client_max_window_bits=16", None),
        ("permessage-deflate; server_no_context_takeover; server_no_context_takeover", None),
        ("permessage-deflate; server_max_window_bits, permessage-deflate", AGREED),
        ('permessage-deflate;server_max_window_bits="15"', f"{AGREED}; server_max_window_bits=15"),
    ],
)
def test_offers(connect, offer, answer):
    head = connect("/subscribe?news", {"sec-websocket-extensions": offer}).head
    assert (head.status, head.headers.get("sec-websocket-extensions")) == (101, answer)


@pytest.mark.versions("http1")
def test_the_rfcs_ways_to_say_hello(connect):
    socket = deflating(connect)
    for form in ("f248cdc9c90700", "000500faff48656c6c6f00", "f348cdc9c9070000"):
        socket.send_raw(frame(0xC1, bytes.fromhex(form)))
        assert socket.text() == "Hello"


@pytest.mark.versions("http1")
@pytest.mark.parametrize(
    "frames, code",
    [
        (frame(0xC2, compressed(bytes(200_001))), 1009),
        (frame(0xC2, compressed(bytes(20_000_000))), 1009),
        (frame(0xC1, compressed(b"\xff")), 1007),
        (frame(0xC2, b"\xff\xff"), 1002),
        (frame(0xC2, compressed(bytes(range(256)) * 9)[:-20]), 1002),
        (frame(0xC9, b""), 1002),
        (frame(0x41, b"") + frame(0xC0, b"\0"), 1002),
    ],
    ids=["one too many", "bomb", "not UTF-8", "garbage", "cut short", "ping", "continuation"],
)
def test_bad_messages_close_the_socket(connect, frames, code):
    socket = deflating(connect)
    socket.send_raw(frames)
    assert socket.closure() == (code, "")
