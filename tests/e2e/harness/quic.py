"""QUIC below the level of requests: frames written by hand, single datagrams, and a bad network."""

import collections
import random
import select
import socket
import threading
import time

from aioquic.buffer import encode_uint_var as varint
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection

from .bodies import to_bytes
from .http3 import Http3Connection
from .process import wait_until
from .settings import TIMEOUT
from .stream import Stream

DATA, HEADERS, SETTINGS, GOAWAY, UNKNOWN = 0, 1, 4, 7, 0x21


def frame(kind, payload=b""):
    return varint(kind) + varint(len(payload)) + payload


def prefixed(flags, bits, number):
    limit = (1 << bits) - 1
    if number < limit:
        return bytes([flags | number])
    written, number = [flags | limit], number - limit
    while number >= 128:
        written.append(number % 128 + 128)
        number //= 128
    return bytes([*written, number])


def section(pairs):
    """A HEADERS frame of QPACK literals, which are checked by nobody on the way."""
    lines = b"\0\0"
    for name, value in ((to_bytes(name), to_bytes(value)) for name, value in pairs):
        lines += prefixed(0x20, 3, len(name)) + name + prefixed(0, 7, len(value)) + value
    return frame(HEADERS, lines)


def head(path="/", *fields, method="GET", scheme="https"):
    start = {":method": method, ":scheme": scheme, ":authority": "localhost", ":path": path}
    return section([*start.items(), *fields])


def udp_socket(address="127.0.0.1"):
    made = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    made.bind((address, 0))
    return made


class Quic(Http3Connection):
    """Becomes the connection that `client` makes its next requests on."""

    def __init__(self, client, **options):
        self.control = bytearray()
        super().__init__(client, **options)
        client.connections.insert(0, self)

    def _dispatch(self, event):
        if getattr(event, "stream_id", None) == 3:
            self.control += getattr(event, "data", b"")
        super()._dispatch(event)

    def write(self, data, end=True):
        """Opens a request's stream with these bytes."""
        stream = Stream(self, b"GET", TIMEOUT)
        stream.id = self.quic.get_next_available_stream_id()
        self._streams[stream.id] = stream
        self.quic.send_stream_data(stream.id, data, end)
        return stream

    def wait_for(self, condition):
        return wait_until(lambda: self.pump(0) or condition())

    def close_code(self):
        """Waits for the server to close the connection."""
        return self.wait_for(lambda: self.quic._close_event).error_code

    def move(self, source="127.0.0.1"):
        """Goes on from another port, as after a NAT has rebound."""
        with self.socket:
            self.socket = udp_socket(source)
        self.socket.connect(self._address)


class Knocker:
    """Sends single datagrams to the server's QUIC port."""

    def __init__(self, endpoint):
        self._address = (endpoint.address, endpoint.https_port)
        self.socket = udp_socket()
        self.socket.connect(self._address)
        self.socket.settimeout(TIMEOUT)

    def initial(self, **options):
        """A new client's first datagram."""
        config = QuicConfiguration(alpn_protocols=["h3"], server_name="localhost", **options)
        connection = QuicConnection(configuration=config)
        connection.connect(self._address, time.monotonic())
        return connection.datagrams_to_send(time.monotonic())[0][0]

    def ask(self, datagram):
        self.socket.send(datagram)
        return self.socket.recv(65536)

    def answers(self, *datagrams):
        """All that one worker says before it answers a last datagram, of an unknown version."""
        marker = random.randbytes(8)
        for datagram in datagrams:
            self.socket.send(datagram)
        found = []

        def is_answered():
            self.socket.send(unknown_version(marker))
            while select.select([self.socket], [], [], 0.05)[0]:
                if marker in (answer := self.socket.recv(65536)):
                    return True
                found.append(answer)

        wait_until(is_answered)
        return found

    def close(self):
        self.socket.close()


def unknown_version(source_id=b"12345678", size=1200):
    return (b"\xc0\x1a\x2a\x3a\x4a\x08abcdefgh\x08" + source_id).ljust(size, b"\0")


def is_retry(datagram):
    return datagram[0] & 0xB0 == 0xB0 and datagram[1:5] == b"\0\0\0\1"


class Relay:
    """Stands before a UDP port. It drops and reorders, and changes its own port at each `every`.

    The old port hears the server until that has settled on the new one, which counts as a move. A
    client that only downloads would otherwise fall silent, and the server never learn of the port.
    """

    SETTLED_DATAGRAMS = 20

    def __init__(self, port, loss, every):
        self._server, self._loss, self._every = ("127.0.0.1", port), loss, every
        self._front, self._back = udp_socket(), udp_socket()
        self._old, self._heard, self._last_upward = [], 0, b""
        self.port = self._front.getsockname()[1]
        self.counts = collections.Counter()
        self._random, self._held, self._client = random.Random(0), {}, None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        while not self._stopping.is_set():
            sides = [self._front, self._back, *self._old]
            ready = select.select(sides, [], [], 0.0002 if self._held else 0.05)[0]
            for side in ready:
                self._drain(side)
            for upward in () if ready else list(self._held):
                self._send(upward, self._held.pop(upward))
            self._move()

    def _move(self):
        if self._old and self._heard >= self.SETTLED_DATAGRAMS:
            self._old.pop().close()
            self.counts["moves"] += 1
        elif not self._old and self.counts["bytes"] > (self.counts["moves"] + 1) * self._every:
            self._old, self._back, self._heard = [self._back], udp_socket(), 0

    def _drain(self, side):
        upward = side is self._front
        for _ in range(64):
            try:
                datagram, sender = side.recvfrom(65536, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            self._client = sender if upward else self._client
            self._last_upward = datagram if upward else self._last_upward
            # Small ones both ways come from a server that is still waiting to validate the port.
            self._heard += side is self._back and max(len(datagram), len(self._last_upward)) > 1000
            self._forward(upward, datagram)

    def _forward(self, upward, datagram):
        luck = self._random.random()
        self.counts["bytes"] += len(datagram)
        self.counts["bytes upward"] += len(datagram) * upward
        if luck < self._loss:
            self.counts["dropped"] += 1
        elif luck < 2 * self._loss and upward not in self._held:
            self._held[upward] = datagram
        else:
            self._send(upward, datagram)
            if upward in self._held:
                self.counts["reordered"] += 1
                self._send(upward, self._held.pop(upward))

    def _send(self, upward, datagram):
        side, target = (self._back, self._server) if upward else (self._front, self._client)
        side.sendto(datagram, target)

    def close(self):
        self._stopping.set()
        self._thread.join()
        for side in (self._front, self._back, *self._old):
            side.close()
