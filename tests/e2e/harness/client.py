"""One client interface for every HTTP version."""

import functools

from .bodies import is_whole, to_bytes
from .http1 import Http1Connection
from .http2 import Http2Connection
from .http3 import Http3Connection
from .message import Aborted, header_pairs
from .settings import TIMEOUT
from .stream import Stream

CLIENTS = {
    "http1": Http1Connection,
    "https": Http1Connection,
    "h2": Http2Connection,
    "h3": Http3Connection,
}


class Client:
    """Connects on first use and reuses connections; `connections` lists all that it has made.

    `host` is the name for SNI and the default authority, `source` the loopback address to connect
    from, and `certificate` the client's own. They apply to connections made afterwards.
    """

    def __init__(
        self, endpoint, version, host="localhost", source=None, certificate=None, verify=True
    ):
        self.endpoint, self.version, self.host, self.source = endpoint, version, host, source
        self.certificate, self.verify = certificate, verify
        self.scheme = "http" if version == "http1" else "https"
        self.port = endpoint.port(version)
        self.timeout = TIMEOUT
        self.connections = []

    def open(self, method, target, headers=(), has_body=False):
        """Sends a request's head. With `has_body`, go on with the stream's send and finish.

        The target goes out exactly as given. A Host field becomes the authority on every version.
        """
        pairs = header_pairs(headers)
        hosts = [value for name, value in pairs if name.lower() == b"host"]
        others = [(name, value) for name, value in pairs if name.lower() != b"host"]
        (authority,) = hosts or [to_bytes(f"{self.host}:{self.port}")]
        method, connection = to_bytes(method), self._connection()
        stream = Stream(connection, method, self.timeout)
        connection.send_head(stream, method, to_bytes(target), authority, others, has_body)
        return stream

    def request(self, method, target, headers=(), body=None, trailers=(), allow_abort=False):
        """A whole exchange. Raises Aborted if the response is broken off, unless that's allowed.

        A body of text or bytes gets a Content-Length. An iterable is streamed, with no length but
        the one in `headers`.
        """
        pairs = header_pairs(headers)
        if is_whole(body) and not any(name.lower() == b"content-length" for name, _ in pairs):
            pairs.append(("Content-Length", len(to_bytes(body))))
        stream = self.open(method, target, pairs, has_body=body is not None)
        if body is not None:
            stream.send(body)
            stream.finish(trailers)
        response = stream.response()
        if response.aborted and not allow_abort:
            raise Aborted(response)
        return response

    get = functools.partialmethod(request, "GET")
    head = functools.partialmethod(request, "HEAD")
    post = functools.partialmethod(request, "POST")
    put = functools.partialmethod(request, "PUT")

    def _connection(self):
        for connection in self.connections:
            if not connection.closed and connection.is_available():
                return connection
        self.connections.append(CLIENTS[self.version](self))
        return self.connections[-1]

    def close(self):
        """Closes every connection. The next request makes a new one."""
        for connection in self.connections:
            connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
