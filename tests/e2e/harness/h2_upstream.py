"""A mock HTTP/2 upstream that answers frame by frame, for what no real server would send.

A handler is a function of a Stream, called on the connection's thread once its request has ended.
"""

import contextlib
import socket
import struct
import threading

import hpack

from . import frames
from .frames import frame
from .message import Headers, header_pairs

NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL = 0, 1, 2, 7, 8


class Stream:
    """`connection` counts from 0. `reset` is the code of the proxy's RST_STREAM, or None."""

    def __init__(self, sock, encoder, connection, number, headers):
        self.socket, self._encoder, self.connection, self.id = sock, encoder, connection, number
        self.headers, self.body, self.reset = headers, b"", None

    def send(self, kind, flags=0, payload=b""):
        self.socket.sendall(frame(kind, flags, self.id, payload))

    def fields(self, pairs, end=False):
        block = self._encoder.encode(header_pairs(pairs))
        self.send(frames.HEADERS, frames.END_HEADERS | frames.END_STREAM * end, block)

    def head(self, status=200, headers=(), end=False):
        self.fields([(":status", status), *header_pairs(headers)], end)

    def data(self, payload, end=False):
        self.send(frames.DATA, frames.END_STREAM * end, payload)

    def respond(self, body=b"ok"):
        self.head()
        self.data(body, end=True)

    def abort(self, code):
        self.send(frames.RST_STREAM, payload=code)

    def widen(self, count):
        """Opens both the stream's window and the connection's."""
        self.send(frames.WINDOW_UPDATE, payload=count)
        self.socket.sendall(frame(frames.WINDOW_UPDATE, payload=count))

    def go_away(self, last):
        self.socket.sendall(frame(frames.GOAWAY, payload=struct.pack(">II", last, NO_ERROR)))

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)


class Http2Upstream:
    """`stream_limit` goes into its SETTINGS. Uploads must fit the first windows."""

    def __init__(self, port, handler, stream_limit=100):
        self.address, self.handler, self.stream_limit = f"127.0.0.1:{port}", handler, stream_limit
        self.streams, self.sockets, self.open_connections = [], [], set()
        self._listener = socket.create_server(("127.0.0.1", port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self.sockets.append(self._listener.accept()[0])
                number = len(self.sockets) - 1
                self.open_connections.add(number)
                threading.Thread(target=self._serve, args=[number], daemon=True).start()

    def _serve(self, connection):
        sock = self.sockets[connection]
        with contextlib.suppress(OSError), sock.makefile("rb") as file:
            assert file.read(len(frames.PREFACE)) in (frames.PREFACE, b"")
            limit = struct.pack(">HI", frames.MAX_CONCURRENT_STREAMS, self.stream_limit)
            sock.sendall(frame(frames.SETTINGS, payload=limit))
            self._read_frames(file, connection)
        self.open_connections.discard(connection)

    def _read_frames(self, file, connection):
        sock, streams = self.sockets[connection], {}
        encoder, decoder = hpack.Encoder(), hpack.Decoder()
        while len(header := file.read(9)) == 9:
            kind, flags, number = struct.unpack(">BBI", header[3:])
            payload = file.read(int.from_bytes(header[:3], "big"))
            if kind == frames.HEADERS:
                headers = Headers(decoder.decode(payload, raw=True))
                streams[number] = Stream(sock, encoder, connection, number, headers)
                self.streams.append(streams[number])
            elif kind == frames.DATA:
                streams[number].body += payload
            elif kind == frames.RST_STREAM:
                streams[number].reset = int.from_bytes(payload, "big")
            elif kind == frames.SETTINGS and not flags & frames.ACK:
                sock.sendall(frame(frames.SETTINGS, frames.ACK))
            if kind in (frames.HEADERS, frames.DATA) and flags & frames.END_STREAM:
                self.handler(streams[number])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for sock in [self._listener, *self.sockets]:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            sock.close()
