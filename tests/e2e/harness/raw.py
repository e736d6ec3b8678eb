"""A bare connection, for HTTP/1 that no client library would send."""

import socket
import ssl
import struct

import h11

from .bodies import pieces
from .message import Aborted, Headers, Response
from .settings import TIMEOUT
from .tcp import READ_SIZE, connect


def reset(sock):
    """Closes with a TCP reset."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


class Raw:
    def __init__(self, endpoint, tls=False, port=None, host="localhost", source=None):
        context = endpoint.tls_context("http/1.1") if tls else None
        port = port or endpoint.port("https" if tls else "http1")
        self.socket = connect(endpoint, port, TIMEOUT, context, host, source)
        # Whether the server's close was a reset, or over TLS came without close_notify.
        self.was_reset = False
        self._unread = b""

    def send(self, data):
        for piece in pieces(data):
            self.socket.sendall(piece)
        return self

    def read(self):
        """Whatever comes next; empty once the server has closed."""
        data, self._unread = self._unread, b""
        try:
            return data or self.socket.recv(READ_SIZE)
        except (ConnectionResetError, ssl.SSLEOFError):
            self.was_reset = True
            return b""

    def read_until(self, marker):
        data = b""
        while marker not in data:
            more = self.read()
            assert more, f"closed before {marker!r}, after {data[-500:]!r}"
            data += more
        before, _, self._unread = data.partition(marker)
        return before + marker

    def read_to_close(self):
        """Everything until the server closes. Raises TimeoutError if it doesn't."""
        return b"".join(iter(self.read, b""))

    def response(self, method="GET"):
        """Parses the next response, keeping what follows it. Raises Aborted if it is cut short."""
        parser = h11.Connection(h11.CLIENT, max_incomplete_event_size=1 << 20)
        fields = [("Host", "any"), ("Upgrade", "any")]
        parser.send(h11.Request(method=method, target="/", headers=fields))
        parser.send(h11.EndOfMessage())
        response = Response()
        try:
            while not response.complete:
                self._step(parser, response)
        except h11.RemoteProtocolError as error:
            response.error = repr(error)
            raise Aborted(response) from None
        self._unread = parser.trailing_data[0]
        return response

    def _step(self, parser, response):
        event = parser.next_event()
        if event is h11.NEED_DATA:
            parser.receive_data(self.read())
        elif isinstance(event, h11.Data):
            response.body += event.data
        elif isinstance(event, h11.EndOfMessage):
            response.trailers, response.complete = Headers(event.headers.raw_items()), True
        elif event.status_code < 200 and event.status_code != 101:
            response.interim.append(Response(event.status_code, Headers(event.headers.raw_items())))
        else:
            response.status = event.status_code
            response.headers = Headers(event.headers.raw_items())
            response.complete = parser.their_state is h11.SWITCHED_PROTOCOL

    def half_close(self):
        # Past the TLS layer, which would otherwise be dropped.
        socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def reset(self):
        reset(self.socket)

    def close(self):
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
