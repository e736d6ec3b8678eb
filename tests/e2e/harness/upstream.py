"""A mock HTTP/1 upstream that records what it receives.

A handler is a function of a Request, called on the connection's thread once the head has arrived.
When it returns, the rest of the body is read and the connection waits for another request.
"""

import contextlib
import http.client
import select
import socket
import ssl
import threading

import h11

from .bodies import generate, is_whole, pieces, to_bytes
from .message import Headers, header_pairs
from .process import wait_until
from .raw import reset
from .tcp import READ_SIZE

# Bytes of a request that are kept, so that huge uploads can be streamed through.
RECORD_LIMIT = 64 << 20


class Hangup(Exception):
    """Ends a connection's thread."""


class Request:
    """`raw` is the bytes as they came, `connection` counts from 0, `complete` is of the body."""

    def __init__(self, sock, connection, unread, stopping):
        self.socket, self.connection, self._stopping = sock, connection, stopping
        self.raw, self.body, self.trailers = bytearray(), bytearray(), Headers()
        self.complete = self.closed = False
        self.sent = 0
        self._parser = h11.Connection(h11.SERVER, max_incomplete_event_size=1 << 20)
        if unread:
            self._feed(unread)
        head = self._next_event()
        self.method, self.target = head.method.decode(), head.target.decode()
        self.version, self.headers = head.http_version.decode(), Headers(head.headers.raw_items())

    def _feed(self, data):
        self.raw += data[: RECORD_LIMIT - len(self.raw)]
        self._parser.receive_data(data)

    def _next_event(self):
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            data = self.socket.recv(READ_SIZE)
            if not data:
                raise Hangup
            self._feed(data)
        return event

    @property
    def unread(self):
        """What has arrived beyond the end of this request."""
        return self._parser.trailing_data[0]

    def chunks(self):
        """Yields the body as it arrives."""
        while not self.complete:
            event = self._next_event()
            if isinstance(event, h11.Data):
                self.body += event.data[: RECORD_LIMIT - len(self.body)]
                yield bytes(event.data)
            else:
                del self.raw[len(self.raw) - len(self.unread) :]
                self.trailers, self.complete = Headers(event.headers.raw_items()), True

    def read_body(self):
        for _ in self.chunks():
            pass
        return bytes(self.body)

    def send(self, data):
        for piece in pieces(data):
            self.socket.sendall(piece)
            self.sent += len(piece)

    def respond(self, status=200, body=b"", headers=()):
        """An iterable body is chunked, unless `headers` gives its length."""
        fields = header_pairs(headers)
        framed = status in (204, 304) or "content-length" in Headers(fields)
        chunked = not framed and not is_whole(body)
        if chunked:
            fields.append((b"Transfer-Encoding", b"chunked"))
        elif not framed:
            fields.append((b"Content-Length", b"%d" % len(to_bytes(body))))
        line = f"HTTP/1.1 {status} {http.client.responses.get(status, 'Unknown')}\r\n".encode()
        self.send(line + b"".join(b"%s: %s\r\n" % field for field in fields) + b"\r\n")
        if self.method == "HEAD" or status in (204, 304):
            return
        for piece in filter(None, pieces(body)):
            self.send(b"%x\r\n%s\r\n" % (len(piece), piece) if chunked else piece)
        self.send(b"0\r\n\r\n" if chunked else b"")

    def wait(self, event):
        """Pauses until the test sets a threading.Event."""
        while not event.wait(0.02):
            if self._stopping.is_set():
                raise Hangup

    def stall(self):
        """Neither reads nor writes until the other side closes."""
        poll = select.poll()
        poll.register(self.socket, select.POLLRDHUP)
        poll.poll()
        raise Hangup

    def close(self):
        raise Hangup

    def reset(self):
        reset(self.socket)
        raise Hangup


READ_BODY, STALL, CLOSE, RESET = Request.read_body, Request.stall, Request.close, Request.reset


def script(*steps):
    """Each step is bytes to send, a threading.Event to wait for, or a handler such as CLOSE."""

    def handler(request):
        for step in steps:
            if isinstance(step, threading.Event):
                request.wait(step)
            elif callable(step):
                step(request)
            else:
                request.send(step)

    return handler


def reply(status=200, body="ok", headers=()):
    """Reads the whole request, then answers."""
    return script(READ_BODY, lambda request: request.respond(status, body, headers))


def generated(size, chunked=False):
    """Answers with `generate(size)`."""
    headers = {} if chunked else {"Content-Length": size}
    return script(READ_BODY, lambda request: request.respond(200, generate(size), headers))


def echo(request):
    """Sends the body back as it arrives."""
    request.respond(200, request.chunks())


class Upstream:
    """Listens on `host` and `port`, or on the Unix socket `path`; with `certificate`, over TLS.

    A handler that raises, or a request that isn't valid HTTP, fails the test.
    """

    def __init__(self, handler, port, host="127.0.0.1", path=None, certificate=None):
        self.handler, self.port = handler or reply(), port
        self.requests, self.connections, self.errors = [], 0, []
        self.tls = None
        if certificate:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(certificate.cert, certificate.key)
        if path:
            family, where, self.address = socket.AF_UNIX, str(path), f"unix:{path}"
        elif ":" in host:
            family, where, self.address = socket.AF_INET6, (host, port), f"[{host}]:{port}"
        else:
            family, where, self.address = socket.AF_INET, (host, port), f"{host}:{port}"
        self.url = f"{'https' if self.tls else 'http'}://{self.address}"
        self._listener = socket.create_server(where, family=family, backlog=1024)
        self._open, self._stopping = set(), threading.Event()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    @property
    def open_connections(self):
        return len(self._open)

    @property
    def last(self):
        """The latest request, waiting for one if none has come."""
        return wait_until(lambda: self.requests, "a request at the upstream")[-1]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                sock, _ = self._listener.accept()
                if sock.family != socket.AF_UNIX:
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self.tls:
                    sock = self.tls.wrap_socket(sock, True, do_handshake_on_connect=False)
                self._open.add(sock)
                self.connections += 1
                arguments = (sock, self.connections - 1)
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, sock, number):
        request, unread = None, b""
        try:
            while True:
                request = Request(sock, number, unread, self._stopping)
                self.requests.append(request)
                self.handler(request)
                request.read_body()
                unread = request.unread
        except (Hangup, OSError):
            pass
        except Exception as error:
            self.errors.append(error)
        sock.close()
        self._open.discard(sock)
        if request:
            request.closed = True

    def drop_connections(self):
        for sock in list(self._open):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def stop(self):
        """Stops listening and drops every connection, as a backend that dies does."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.drop_connections()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        if self.errors:
            raise self.errors[0]
