"""HTTP/2 frame by frame, for what no client library would send."""

import collections
import contextlib
import ssl
import struct

import hpack

from .message import Headers, Response, header_pairs
from .settings import TIMEOUT
from .tcp import READ_SIZE, connect

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS = range(5)
PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(6, 10)
END_STREAM, ACK, END_HEADERS = 1, 1, 4
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE = 3, 4
FULL_FRAME = 16384


def frame(kind, flags=0, stream=0, payload=b""):
    """An integer payload is four bytes, as in RST_STREAM and WINDOW_UPDATE."""
    payload = struct.pack(">I", payload) if isinstance(payload, int) else payload
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


class Frames:
    """Gives no credit by itself. `window` is each stream's first.

    The connection's window is ample, or without `widens` the 65,535 bytes that it starts with.
    """

    def __init__(self, endpoint, tls=True, window=1 << 30, host="localhost", widens=True):
        context = endpoint.tls_context("h2") if tls else None
        port = endpoint.port("h2" if tls else "http1")
        self.socket = connect(endpoint, port, TIMEOUT, context, host, None)
        self.responses = collections.defaultdict(Response)
        self.credit = collections.defaultdict(lambda: 65535)
        self.counts = collections.Counter()
        self.resets, self.settings = {}, {}
        self.goaway = self.last_stream = None
        self.closed = False
        self.encoder, self._decoder = hpack.Encoder(), hpack.Decoder(1 << 20)
        self._next_id, self._unread, self._block = 1, bytearray(), b""
        settings = frame(SETTINGS, payload=struct.pack(">HI", INITIAL_WINDOW_SIZE, window))
        self.send(PREFACE + settings + frame(WINDOW_UPDATE, payload=1 << 30) * widens)

    def send(self, data):
        """False once the server has closed."""
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            self.socket.sendall(data)
            return True
        return False

    def new_id(self):
        self._next_id += 2
        return self._next_id - 2

    def block(self, path="/", fields=(), method="GET", scheme="https", authority="localhost"):
        """An encoded head. A pseudo-header that is None is left out."""
        pseudo = {":method": method, ":scheme": scheme, ":authority": authority, ":path": path}
        pairs = [pair for pair in pseudo.items() if pair[1] is not None]
        return self.encoder.encode(header_pairs(pairs) + header_pairs(fields), huffman=False)

    def head(self, stream, block, end=True):
        """The frames of a head or of trailers."""
        parts = [block[start : start + FULL_FRAME] for start in range(0, len(block), FULL_FRAME)]
        kinds = [(HEADERS, END_STREAM * end)] + [(CONTINUATION, 0)] * (len(parts) - 1)
        return b"".join(
            frame(kind, flags | END_HEADERS * (number == len(parts)), stream, part)
            for number, ((kind, flags), part) in enumerate(zip(kinds, parts), 1)
        )

    def open(self, *args, end=True, **options):
        stream = self.new_id()
        self.send(self.head(stream, self.block(*args, **options), end))
        return stream

    def data(self, stream, payload, end=False):
        self.credit[stream] -= len(payload)
        self.send(frame(DATA, END_STREAM * end, stream, payload))

    def response(self, stream):
        """Waits until it is complete or aborted."""
        response = self.responses[stream]
        self.wait(lambda: response.complete or response.aborted)
        return response

    def get(self, *args, **options):
        return self.response(self.open(*args, **options))

    def ping(self):
        """Returns once the server has seen all that was sent."""
        before = self.counts[PING]
        self.send(frame(PING, payload=bytes(8)))
        self.wait(lambda: self.counts[PING] > before)

    def wait_for_close(self):
        """Returns GOAWAY's error code."""
        self.wait(lambda: self.closed)
        return self.goaway

    def wait(self, condition):
        while not condition():
            assert not self.closed, f"closed, with GOAWAY code {self.goaway}"
            self._read()

    def _read(self):
        try:
            data = self.socket.recv(READ_SIZE)
        except (ConnectionError, ssl.SSLError):
            data = b""
        self.closed = not data
        self._unread += data
        while len(self._unread) >= (end := 9 + int.from_bytes(self._unread[:3], "big")):
            self._on_frame(*struct.unpack(">BBI", self._unread[3:9]), bytes(self._unread[9:end]))
            del self._unread[:end]

    def _on_frame(self, kind, flags, stream, payload):
        self.counts[kind] += 1
        response, number = self.responses[stream], int.from_bytes(payload[:4], "big")
        if kind == DATA:
            response.body += payload
        elif kind in (HEADERS, CONTINUATION):
            self._on_block(response, payload, flags & END_HEADERS)
        elif kind == RST_STREAM:
            self.resets[stream] = number
            if not response.complete:
                response.error, response.error_code = "the stream was reset", number
        elif kind == SETTINGS and not flags & ACK:
            self.settings |= dict(struct.iter_unpack(">HI", payload))
        elif kind == WINDOW_UPDATE:
            self.credit[stream] += number
        elif kind == GOAWAY:
            self.last_stream, self.goaway = struct.unpack(">II", payload[:8])
        if kind in (DATA, HEADERS) and flags & END_STREAM:
            response.complete = True

    def _on_block(self, response, part, is_last):
        self._block += part
        if is_last:
            (_, status), *fields = self._decoder.decode(self._block, raw=True)
            response.status, response.headers, self._block = int(status), Headers(fields), b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
