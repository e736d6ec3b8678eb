"""QPACK's dynamic table, with instructions written by hand and from real encoders."""

import subprocess
from contextlib import closing

import pytest
from aioquic.h3.connection import ErrorCode as Code
from aioquic.h3.connection import Setting

from harness import echo
from harness import quic as q
from harness.browser import chromium
from harness.quic import Quic, frame, head, prefixed

TABLE_BYTES = 8192
SERVERS_DECODER_STREAM = 7
SITE = """
location / { return 200 "$http_x_entry"; }
location /up { proxy_pass @backend@; }
"""


class Encoder(Quic):
    """Writes its own instructions, and keeps the server's from aioquic's encoder."""

    def __init__(self, server):
        self.heard = bytearray()
        super().__init__(server.client("h3"))
        self.wait_for(lambda: self.h3.received_settings)
        self.instruct(prefixed(0x20, 5, TABLE_BYTES))

    def _dispatch(self, event):
        if getattr(event, "stream_id", None) == SERVERS_DECODER_STREAM:
            self.heard += getattr(event, "data", b"")
        else:
            super()._dispatch(event)

    def instruct(self, data):
        self.quic.send_stream_data(self.h3._local_encoder_stream_id, data)

    def insert(self, value, name=b"x-entry"):
        self.instruct(prefixed(0x40, 5, len(name)) + name + prefixed(0, 7, len(value)) + value)

    def round_trip(self):
        """Shows that the connection serves, and that the server has read what was sent before."""
        assert self.write(head()).response().status == 200


def referring(entry, lines=b"", times=1):
    """A HEADERS frame that ends with the table's entry of that number, counted from 1."""
    return frame(q.HEADERS, prefixed(0, 8, entry + 1) + b"\0" + lines + b"\x80" * times)


def request(entry, path=b"/", method=b"\xd1", **options):
    lines = method + b"\xd7\x50\x09localhost\x51" + prefixed(0, 7, len(path)) + path
    return referring(entry, lines, **options)


@pytest.fixture
def server(edge, upstream):
    return edge(SITE, backend=upstream(echo).url)


def test_an_entry_serves_many_requests_and_each_is_acknowledged(server):
    connection = Encoder(server)
    connection.insert(b"kept")
    connection.wait_for(lambda: connection.heard == b"\x03\x01")
    for _ in range(3):
        assert connection.write(request(1)).response().text == "kept"
    connection.wait_for(lambda: connection.heard == b"\x03\x01\x80\x84\x88")


def test_requests_wait_for_their_own_entries_and_hold_up_no_other(server):
    connection = Encoder(server)
    second, first = connection.write(request(2)), connection.write(request(1))
    connection.round_trip()
    connection.insert(b"one")
    assert first.response().text == "one"
    connection.round_trip()
    assert not second.ended
    connection.insert(b"two")
    assert second.response().text == "two"


def test_a_body_and_trailers_wait_behind_a_blocked_head(edge, upstream):
    backend = upstream(echo)
    connection = Encoder(edge(SITE, backend=backend.url))
    body = bytes(range(256)) * 1000
    stream = connection.write(
        request(1, b"/up", method=b"\xd4") + frame(q.DATA, body) + referring(2)
    )
    connection.round_trip()
    connection.insert(b"head")
    connection.wait_for(lambda: not connection.unsent(stream))
    connection.round_trip()
    assert not stream.ended
    connection.insert(b"trailer")
    assert stream.response().body == body


def test_a_blocked_request_that_is_cancelled_is_reported_to_the_encoder(server):
    connection = Encoder(server)
    stream = connection.write(request(1), end=False)
    connection.round_trip()
    connection.cancel(stream)
    connection.wait_for(lambda: connection.heard == b"\x03\x40")
    connection.insert(b"late")
    assert connection.write(request(1)).response().text == "late"


class Tardy(Quic):
    """Keeps its one-way streams back, as curl sometimes does."""

    def _shake_hands(self, deadline):
        for stream in self.quic._streams.values():
            stream.sender.get_frame = lambda *_: None
        super()._shake_hands(deadline)


def test_a_client_whose_own_streams_are_missing_may_not_block(server):
    connection = Tardy(server.client("h3"))
    settings = connection.wait_for(lambda: connection.h3.received_settings)
    assert settings[Setting.QPACK_MAX_TABLE_CAPACITY] == TABLE_BYTES
    assert settings[Setting.QPACK_BLOCKED_STREAMS] == 0
    assert connection.write(head()).response().status == 200
    connection.write(request(1))
    assert connection.close_code() == Code.QPACK_DECOMPRESSION_FAILED


def test_a_request_whose_entry_never_comes_times_out(edge):
    connection = Encoder(edge("client_header_timeout 1s; return 200;"))
    assert connection.write(request(1)).response().error_code == Code.H3_REQUEST_INCOMPLETE
    connection.round_trip()


@pytest.mark.parametrize("times", [20, 10_000, 100_000])
def test_a_head_that_the_table_makes_too_large_gets_431(server, times):
    connection = Encoder(server)
    connection.insert(b"a" * 4000)
    assert connection.write(request(1, times=times)).response().status == 431
    assert connection.write(request(1)).response().text == "a" * 4000


def test_an_oversized_field_without_the_table_leaves_the_table_whole(server):
    connection = Encoder(server)
    connection.insert(b"kept")
    assert connection.write(head("/", ("a" * 300, "1"))).response().status == 431
    assert connection.write(request(1)).response().text == "kept"


@pytest.mark.parametrize("name, value", [(257, 1), (5000, 1), (1, 65537)])
def test_an_oversized_field_beside_an_entry_gets_431(edge, name, value):
    connection = Encoder(edge('large_client_header_buffers 4 32k; return 200 "$http_x_entry";'))
    connection.insert(b"kept")
    line = prefixed(0x20, 3, name) + b"a" * name + prefixed(0, 7, value) + b"a" * value
    assert connection.write(request(1, method=b"\xd1" + line)).response().status == 431
    assert connection.write(request(1)).response().text == "kept"


def test_an_entry_with_an_overlong_name_fails_only_the_requests_that_use_it(server):
    connection = Encoder(server)
    connection.insert(b"before")
    # The name's length and the name itself are each split between packets.
    for piece in (b"\x5f", b"\x8d", b"\x02" + b"a" * 100, b"a" * 200 + b"\x011"):
        connection.instruct(piece)
        connection.round_trip()
    connection.instruct(b"\x80\x012")
    connection.insert(b"after")
    connection.insert(b"longest", name=b"a" * 256)
    assert connection.write(request(2)).response().status == 431
    assert connection.write(request(3)).response().status == 431
    assert connection.write(request(1)).response().text == "before"
    assert connection.write(request(4)).response().text == "after"
    assert connection.write(request(5)).response().status == 200


@pytest.mark.parametrize(
    "instruction",
    [prefixed(0x20, 5, TABLE_BYTES + 1), b"\x05", b"\x41a" + prefixed(0, 7, 9000) + b"a" * 9000],
    ids=["capacity", "duplicate of nothing", "entry larger than the table"],
)
def test_a_bad_instruction_ends_the_connection(server, instruction):
    connection = Encoder(server)
    connection.instruct(instruction)
    assert connection.close_code() == Code.QPACK_ENCODER_STREAM_ERROR


def test_the_decoder_stream_may_cancel_streams(server):
    connection = Encoder(server)
    for piece in (b"\x40\x7f", b"\x81", b"\x01\x44"):
        connection.quic.send_stream_data(connection.h3._local_decoder_stream_id, piece)
        connection.round_trip()


@pytest.mark.parametrize(
    "instruction",
    [b"\x80", b"\x01", b"\x7f" + b"\xff" * 10],
    ids=["acknowledgement", "increment", "endless ID"],
)
def test_any_other_decoder_instruction_ends_the_connection(server, instruction):
    connection = Encoder(server)
    connection.quic.send_stream_data(connection.h3._local_decoder_stream_id, instruction)
    assert connection.close_code() == Code.QPACK_DECODER_STREAM_ERROR


def test_response_fields_that_are_alike_are_not_confused(edge):
    server = edge("add_header X-Echo-E $arg_v; add_header X-Ecco-E same; return 200;")
    client = server.client("h3")
    for value in ("aaae", "same", "baae", "aaae", "a" * 100 + "e", "b" * 100 + "e", "same"):
        headers = client.get(f"/?v={value}").headers
        assert (headers["x-echo-e"], headers["x-ecco-e"]) == (value, "same")


def test_chromium_sends_a_large_cookie_once_for_a_page_of_50_requests(edge, endpoint, folder):
    cookie = "c=" + "".join(f"{number:04x}" for number in range(512))
    scripts = "".join(f"<script src=/{number}.js></script>" for number in range(49))
    server = edge(
        f"""location = / {{
            default_type text/html;
            add_header Set-Cookie "{cookie}";
            return 200 "<script>n = 0</script>{scripts}<script>document.write(n + ' ran')</script>";
        }}
        location / {{
            default_type text/javascript;
            if ($http_cookie = "{cookie}") {{ return 200 "n++"; }}
        }}"""
    )
    with closing(q.Relay(endpoint.https_port, loss=0, every=1 << 30)) as relay:
        origin = f"127.0.0.1:{relay.port}"
        command = chromium(folder, server.values["cert"])
        command += ["--dump-dom", f"--origin-to-force-quic-on={origin}", f"https://{origin}/"]
        done = subprocess.run(command, capture_output=True, text=True)

    assert "49 ran" in done.stdout, done.stderr
    # Huffman's code takes a cookie of hexadecimal digits to no less than five eighths of its size.
    assert relay.counts["bytes upward"] < 49 * len(cookie) * 5 / 8 / 2
