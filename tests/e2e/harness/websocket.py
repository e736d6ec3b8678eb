"""A WebSocket client for every HTTP version, which reads only when it is asked to."""

from websockets.client import ClientProtocol
from websockets.frames import Close, Opcode
from websockets.protocol import OPEN
from websockets.uri import parse_uri

VERSION = {"sec-websocket-version": "13"}
UPGRADE = VERSION | {"connection": "upgrade", "upgrade": "websocket"}
KEY = {"sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ=="}


class Socket:
    """The websockets package's protocol, over a bare connection or a stream."""

    def __init__(self, head, send, read):
        self.head, self.send_raw, self._read = head, send, read
        self.protocol = ClientProtocol(parse_uri("ws://localhost/"), state=OPEN, max_size=None)
        self._frames, self.bytes_read = [], 0

    def flush(self):
        self.send_raw(b"".join(self.protocol.data_to_send()))

    def send(self, *texts):
        for text in texts:
            self.protocol.send_text(text.encode())
        self.flush()

    def frame(self):
        while not self._frames:
            data = self._read()
            if not data:
                return None
            self.bytes_read += len(data)
            self.protocol.receive_data(data)
            self._frames += self.protocol.events_received()
        frame = self._frames.pop(0)
        return frame.opcode, bytes(frame.data)

    def text(self):
        opcode, data = self.frame()
        assert opcode == Opcode.TEXT
        return data.decode()

    def closure(self):
        """Expects a Close, answers it, and expects the end."""
        opcode, data = self.frame()
        assert opcode == Opcode.CLOSE
        self.flush()
        assert self.frame() is None
        close = Close.parse(data)
        return close.code, close.reason


def connector(client, raw, version):
    def on_a_stream(target, headers=()):
        fields = {":protocol": "websocket"} | VERSION | dict(headers)
        stream = client.open("CONNECT", target, fields, has_body=True)
        return Socket(stream.head(), stream.send, stream.read)

    def by_upgrade(target, headers=()):
        fields = {"host": f"localhost:{client.port}"} | UPGRADE | KEY | dict(headers)
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        connection = raw(tls=version == "https").send(f"GET {target} HTTP/1.1\r\n{lines}\r\n")
        return Socket(connection.response(), connection.send, connection.read)

    return on_a_stream if version in ("h2", "h3") else by_upgrade
