"""One request in flight.

Nothing runs in the background: bytes move only while a test waits in one of these methods, and only
the stream that is waited on gets flow-control credit. So a stream that isn't read is a slow client.
"""

import time

from .bodies import pieces
from .message import Headers, Response, header_pairs


class Stream:
    def __init__(self, connection, method, timeout):
        self.connection = connection
        self.id = None
        self.timeout = timeout
        self.sent = 0
        # False once the server takes no more of the request's body.
        self.writable = True
        self._method = method
        self._response = Response()
        self._unread = bytearray()
        self._received = 0

    @property
    def ended(self):
        return self._response.complete or self._response.aborted

    def send(self, body):
        """Sends more of the body. Raises TimeoutError if the server stops reading."""
        for piece in pieces(body):
            if not self.writable:
                return
            self.connection.send_data(self, piece)
            self._flush()
            self.sent += len(piece)

    def finish(self, trailers=()):
        if self.writable:
            self.connection.send_end(self, header_pairs(trailers))
            self._flush()

    def cancel(self):
        """Walks away: resets the stream, or on HTTP/1 closes the connection."""
        self.connection.cancel(self)
        self.on_abort("cancelled by the client")

    def interim(self):
        """Waits for a 1xx response, or the final one, and returns the 1xx responses so far."""
        self._wait(lambda: self._response.interim or self._response.status or self.ended)
        return self._response.interim

    def head(self):
        """Waits for the final status and headers."""
        self._wait(lambda: self._response.status or self.ended)
        return self._response

    def read(self, size=None):
        """Takes `size` bytes of the body, or whatever comes next. Fewer only at the end."""
        self._wait(lambda: len(self._unread) >= (size or 1) or self.ended)
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def __iter__(self):
        return iter(self.read, b"")

    def response(self):
        """Waits for the end, clean or not. The body is what `read` hasn't taken."""
        self._wait(lambda: self.ended)
        self._response.body += self.read()
        return self._response

    def _flush(self):
        self._wait(lambda: not self.writable or not self.connection.unsent(self))

    def _wait(self, condition):
        progress, deadline = None, None
        while not condition():
            now, state = time.monotonic(), (self._received, self.connection.unsent(self))
            if state != progress:
                progress, deadline = state, now + self.timeout
            if now >= deadline:
                raise TimeoutError(f"no progress for {self.timeout} s: {self._response}")
            self.connection.pump(deadline - now, self)

    # The rest is called by connections.

    def on_head(self, status, pairs):
        if status < 200 and status != 101:
            self._response.interim.append(Response(status, Headers(pairs), complete=True))
        else:
            self._response.status, self._response.headers = status, Headers(pairs)

    def on_fields(self, pairs):
        """A field section of HTTP/2 or HTTP/3, or trailers."""
        if pairs and pairs[0][0] == b":status":
            self.on_head(int(pairs[0][1]), pairs[1:])
        else:
            self._response.trailers = Headers(pairs)

    def on_data(self, data):
        self._unread += data
        self._received += len(data)

    def on_end(self):
        response = self._response
        empty = self._method == b"HEAD" or response.status in (204, 304)
        expected = 0 if empty else int(response.headers.get("content-length", self._received))
        if response.status is None or expected != self._received:
            self.on_abort(f"ended after {self._received} bytes of {expected}")
        response.complete = not response.aborted

    def on_abort(self, reason, code=None):
        self.writable = False
        if not self.ended:
            self._response.error, self._response.error_code = reason, code
