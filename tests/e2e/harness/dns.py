"""A mock name server on loopback."""

import contextlib
import ipaddress
import socket
import struct
import threading

TYPES = {4: 1, 6: 28}
SRV = 33
NO_SUCH_NAME, SERVER_FAILURE = 3, 2


def encode_name(name):
    labels = [label.encode() for label in name.split(".") if label]
    return b"".join(bytes([len(label)]) + label for label in labels) + b"\0"


class NameServer:
    """`records` maps a name to its addresses, and `services` to (priority, weight, port, target).

    With `failure`, every answer has that error code, or those for the IP version `failing` alone.
    """

    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"
        self.records, self.queries, self.ttl = {}, [], 1
        self.services = {}
        self.failure, self.failing, self.silent = 0, None, False
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with contextlib.suppress(OSError):
            while (received := self._socket.recvfrom(512))[0]:
                answer = self._answer(received[0])
                if not self.silent:
                    self._socket.sendto(answer, received[1])

    def _answer(self, query):
        labels, end = [], 12
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode().lower())
            end += 1 + length
        name, (kind,) = ".".join(labels), struct.unpack_from("!H", query, end + 1)
        self.queries.append(name)
        failure = self.failure if TYPES.get(self.failing, kind) == kind else 0
        known = [] if failure else map(ipaddress.ip_address, self.records.get(name, []))
        answers = [
            struct.pack("!HHHIH", 0xC00C, kind, 1, self.ttl, len(ip.packed)) + ip.packed
            for ip in known
            if TYPES[ip.version] == kind
        ]
        for *numbers, target in self.services.get(name, []) if kind == SRV and not failure else []:
            data = struct.pack("!3H", *numbers) + encode_name(target)
            answers.append(struct.pack("!HHHIH", 0xC00C, kind, 1, self.ttl, len(data)) + data)
        code = failure or (0 if name in self.records | self.services else NO_SUCH_NAME)
        head = query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(answers), 0, 0)
        return head + query[12 : end + 5] + b"".join(answers)

    def close(self):
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
