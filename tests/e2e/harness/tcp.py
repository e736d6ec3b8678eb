"""A non-blocking TCP or TLS connection, under the HTTP/1 and HTTP/2 clients."""

import select
import socket
import ssl

WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# Larger than a TLS record, so that a read leaves nothing decrypted where poll can't see it.
READ_SIZE = 256 * 1024


def connect(endpoint, port, timeout, context=None, host=None, source=None):
    sock = socket.create_connection((endpoint.address, port), timeout, source and (source, 0))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if context:
        return context.wrap_socket(sock, server_hostname=host, suppress_ragged_eofs=False)
    return sock


class TcpConnection:
    """A subclass supplies on_bytes, on_close and on_write_error."""

    def __init__(self, client, alpn):
        endpoint, context = client.endpoint, None
        if client.version != "http1":
            context = endpoint.tls_context(alpn, client.certificate, client.verify)
        port = endpoint.port(client.version)
        self.socket = connect(endpoint, port, client.timeout, context, client.host, client.source)
        self.socket.setblocking(False)
        self.closed = False
        self.output = bytearray()

    def pump(self, timeout, stream=None):
        if self.closed:
            return
        poll = select.poll()
        poll.register(self.socket, select.POLLIN | (select.POLLOUT if self.output else 0))
        poll.poll(timeout * 1000)
        self.write()
        self._read()

    def write(self):
        try:
            while self.output:
                del self.output[: self.socket.send(self.output[:READ_SIZE])]
        except WOULD_BLOCK:
            pass
        except OSError:
            self.output.clear()
            self.on_write_error()

    def _read(self):
        try:
            data = self.socket.recv(READ_SIZE)
        except WOULD_BLOCK:
            return
        except OSError as error:
            self.close(repr(error))
            return
        self.on_bytes(data)
        if not data:
            self.close("the server closed the connection")

    def close(self, reason="closed by the client"):
        self.closed = True
        self.socket.close()
        self.on_close(reason)
