"""An HTTP/1.1 connection, plain or over TLS, on h11."""

import socket
import struct

import h11

from .tcp import TcpConnection


class Http1Connection(TcpConnection):
    def __init__(self, client):
        super().__init__(client, "http/1.1")
        self.h11 = h11.Connection(h11.CLIENT, max_incomplete_event_size=1 << 20)
        self._stream = None

    def is_available(self):
        if self.h11.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            return False
        self.pump(0)
        return not self.closed

    def send_head(self, stream, method, target, authority, headers, has_body):
        if self._stream:
            self.h11.start_next_cycle()
        self._stream = stream
        headers = [(b"Host", authority), *headers]
        if has_body and not any(name.lower() == b"content-length" for name, _ in headers):
            headers.append((b"Transfer-Encoding", b"chunked"))
        self._send(h11.Request(method=method, target=target, headers=headers))
        if not has_body:
            self.send_end(stream, [])

    def send_data(self, stream, data):
        if data:
            self._send(h11.Data(data=data))

    def send_end(self, stream, trailers):
        self._send(h11.EndOfMessage(headers=trailers))

    def unsent(self, stream):
        return len(self.output)

    def cancel(self, stream):
        # A plain close would look like a client that has only finished sending.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def _send(self, event):
        self.output += self.h11.send(event)
        self.write()

    def on_bytes(self, data):
        self.h11.receive_data(data)
        try:
            while self._dispatch(self.h11.next_event()):
                pass
        except h11.RemoteProtocolError as error:
            self.close(repr(error))

    def _dispatch(self, event):
        if isinstance(event, (h11.InformationalResponse, h11.Response)):
            self._stream.on_head(event.status_code, event.headers.raw_items())
        elif isinstance(event, h11.Data):
            self._stream.on_data(event.data)
        elif isinstance(event, h11.EndOfMessage):
            self._stream.on_fields(event.headers.raw_items())
            self._stream.on_end()
            self._stream.writable &= self.h11.their_state is not h11.MUST_CLOSE
        else:
            return False
        return True

    def on_write_error(self):
        self._stream.writable = False

    def on_close(self, reason):
        if self._stream:
            self._stream.on_abort(reason)
