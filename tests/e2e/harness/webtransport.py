"""WebTransport clients and upstreams, on aioquic. They all run whenever a test waits."""

import contextlib
import select
import time
from socket import MSG_DONTWAIT

from aioquic.buffer import Buffer, BufferReadError
from aioquic.h3 import events as h3_events
from aioquic.h3.connection import H3_ALPN, H3Connection, Setting
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.packet import pull_quic_header

from .quic import Relay, frame, udp_socket
from .settings import TIMEOUT

CLOSE_CAPSULE = 0x2843
SESSION_GONE, STREAM_REJECTED = 0x170D7B68, 0x3994BD84


def http3_code(code):
    """How HTTP/3 carries an application's code for a stream."""
    return 0x52E4A40FA8DB + code + code // 0x1E


class Stream:
    def __init__(self, session, stream_id):
        self.session, self.id, self._quic = session, stream_id, session.peer.quic
        self.one_way = bool(stream_id & 2)
        self.data, self.ended = bytearray(), False
        self.reply = None
        session.peer.streams[stream_id] = self

    @property
    def reset_code(self):
        return self.session.peer.resets.get(self.id)

    @property
    def stop_code(self):
        return self.session.peer.stops.get(self.id)

    @property
    def sent(self):
        return self._quic._streams[self.id].sender.highest_offset

    @property
    def unsent(self):
        return sum(map(len, self._quic._streams[self.id].sender._pending))

    def write(self, data, end=False):
        self._quic.send_stream_data(self.id, bytes(data), end)
        return self

    def reset(self, code):
        self._quic.reset_stream(self.id, http3_code(code))

    def stop(self, code):
        self._quic.stop_stream(self.id, http3_code(code))

    def read(self):
        self.session.wait(lambda: self.ended)
        return bytes(self.data)


class Session:
    """`head` is the other side's. `ending` becomes (code, reason), or "broken"."""

    def __init__(self, peer, session_id):
        self.peer, self.id, self.wait = peer, session_id, peer.network.wait
        self.head, self.ending, self.echoes = None, None, False
        self.arrivals, self.datagrams, self._capsules = [], [], b""
        self._has_ended, self.capsules = False, []

    @property
    def status(self):
        return int(self.wait(lambda: self.head)[":status"])

    def ask(self, path, headers=None):
        start = {":method": "CONNECT", ":scheme": "https", ":authority": "localhost"}
        self.send_head(start | {":path": path, ":protocol": "webtransport"} | (headers or {}))
        return self

    def send_head(self, fields, end=False):
        pairs = [(name.encode(), value.encode()) for name, value in fields.items()]
        self.peer.h3.send_headers(self.id, pairs, end)
        self._has_ended = end

    def open(self, one_way=False):
        return Stream(self, self.peer.h3.create_webtransport_stream(self.id, one_way))

    def accept(self):
        return self.wait(lambda: self.arrivals).pop(0)

    def send_datagram(self, data):
        self.peer.h3.send_datagram(self.id, data)

    def send_capsules(self, data, end=False):
        self.peer.h3.send_data(self.id, data, end)
        self._has_ended = end

    def close(self, code, reason):
        self.send_capsules(frame(CLOSE_CAPSULE, code.to_bytes(4) + reason.encode()), end=True)

    def on_capsules(self, data, ended):
        self._capsules += data
        with contextlib.suppress(BufferReadError):
            while self._capsules:
                reader = Buffer(data=self._capsules)
                kind, payload = reader.pull_uint_var(), reader.pull_bytes(reader.pull_uint_var())
                self._capsules = self._capsules[reader.tell() :]
                self.capsules.append((kind, payload))
                if kind == CLOSE_CAPSULE:
                    self.ending = self.ending or (int.from_bytes(payload[:4]), payload[4:].decode())
        if ended:
            self.ending = self.ending or (0, "")
        if ended and not self._has_ended and self.id not in self.peer.stops:
            self._has_ended = True
            self.peer.quic.send_stream_data(self.id, b"", True)

    def on_stream_data(self, stream, data, ended):
        # aioquic reports the end again if it was sent twice.
        if stream.ended:
            return
        stream.ended = ended
        if not self.echoes or stream.id & 1:
            stream.data += data
            return
        stream.reply = stream.reply or (self.open(one_way=True) if stream.one_way else stream)
        if stream.reply.stop_code is None:
            stream.reply.write(data, ended)


class Connection(QuicConnection):
    """aioquic gives credit as data arrives. While this is stalled it gives streams none."""

    stalled = False

    def _write_stream_limits(self, builder, space, stream):
        if not self.stalled:
            super()._write_stream_limits(builder=builder, space=space, stream=stream)


class Http3(H3Connection):
    """With `settings`, those take the place of aioquic's own for WebTransport."""

    def __init__(self, quic, offers_webtransport, settings):
        self._replacements = settings
        super().__init__(quic, enable_webtransport=offers_webtransport)

    def _get_local_settings(self):
        own = super()._get_local_settings()
        if self._replacements:
            del own[Setting.ENABLE_WEBTRANSPORT]
        return own | self._replacements


class Peer:
    """One side of one connection."""

    def __init__(self, network, socket, quic, on_request=None):
        self.pings_at = float("inf")
        self.network, self.socket, self.quic, self._on_request = network, socket, quic, on_request
        self.h3, self.control, self.established = None, b"", False
        self.sessions, self.streams, self.resets, self.stops = {}, {}, {}, {}
        self.offers_webtransport, self.settings = True, {}
        network.peers.append(self)

    def reserve(self):
        """A session whose CONNECT is yet to be sent."""
        stream_id = self.quic.get_next_available_stream_id()
        self.quic.send_stream_data(stream_id, b"")
        return self._session(stream_id)

    def session(self, path="/", headers=None):
        return self.reserve().ask(path, headers)

    def get(self, path):
        request = self.reserve()
        start = {":method": "GET", ":scheme": "https", ":authority": "localhost", ":path": path}
        request.send_head(start, end=True)
        return request.status

    def _session(self, session_id):
        return self.sessions.setdefault(session_id, Session(self, session_id))

    def advance(self):
        now = time.monotonic()
        if (self.quic.get_timer() or now + 1) <= now:
            self.quic.handle_timer(now)
        if now >= self.pings_at:
            self.pings_at = now + 0.5
            self.quic.send_ping(0)
        while event := self.quic.next_event():
            self._on_quic(event)
        for session in self.sessions.values() if self.quic._close_event else ():
            session.ending = session.ending or "broken"
        for datagram, address in self.quic.datagrams_to_send(time.monotonic()):
            self.socket.sendto(datagram, address)

    def _on_quic(self, event):
        is_data = isinstance(event, events.StreamDataReceived)
        if isinstance(event, events.ProtocolNegotiated):
            self.h3 = Http3(self.quic, self.offers_webtransport, self.settings)
        elif isinstance(event, events.HandshakeCompleted):
            self.established = True
        elif isinstance(event, events.StopSendingReceived):
            self.stops[event.stream_id] = event.error_code
        elif isinstance(event, events.StreamReset):
            self.resets[event.stream_id] = event.error_code
            if session := self.sessions.get(event.stream_id):
                session.ending = session.ending or "broken"
        elif is_data and (stream := self.streams.get(event.stream_id)):
            stream.session.on_stream_data(stream, event.data, event.end_stream)
        elif self.h3:
            self.control += event.data if is_data and event.stream_id == 3 else b""
            for found in self.h3.handle_event(event):
                self._on_http3(found)

    def _on_http3(self, event):
        session = self._session(getattr(event, "session_id", event.stream_id))
        if isinstance(event, h3_events.WebTransportStreamDataReceived):
            session.arrivals.append(Stream(session, event.stream_id))
            session.on_stream_data(session.arrivals[-1], event.data, event.stream_ended)
        elif isinstance(event, h3_events.DatagramReceived):
            (session.send_datagram if session.echoes else session.datagrams.append)(event.data)
        elif isinstance(event, h3_events.DataReceived):
            session.on_capsules(event.data, event.stream_ended)
        elif isinstance(event, h3_events.HeadersReceived):
            session.head = {name.decode(): value.decode() for name, value in event.headers}
            if self._on_request:
                self._on_request(session)

    def close(self):
        self.quic.close(0x100)
        self.advance()


def accept(session):
    session.send_head({":status": "200"})


def echo(session):
    """Also calls the client, on a two-way stream that says hello."""
    accept(session)
    session.echoes = True
    session.open().write(b"hello", end=True)


def refuse(status, **fields):
    return lambda session: session.send_head({":status": str(status), **fields}, end=True)


def _configuration(**options):
    return QuicConfiguration(alpn_protocols=H3_ALPN, max_datagram_frame_size=65536, **options)


class Origin:
    """An upstream server. `handler` gets each request, as a session."""

    def __init__(self, network, handler, certificate, offers_webtransport=True):
        self.handler, self.sessions, self.socket = handler, [], udp_socket()
        self.port = self.socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"https://{self.address}"
        self._network, self._peers, self._offers = network, {}, offers_webtransport
        self._config = _configuration(is_client=False)
        self._config.load_cert_chain(certificate.cert, certificate.key)

    @property
    def last(self):
        return self._network.wait(lambda: self.sessions)[-1]

    def _on_request(self, session):
        self.sessions.append(session)
        self.handler(session)

    def receive(self, datagram, sender):
        if sender not in self._peers:
            called = pull_quic_header(Buffer(data=datagram), 8).destination_cid
            quic = Connection(configuration=self._config, original_destination_connection_id=called)
            self._peers[sender] = Peer(self._network, self.socket, quic, self._on_request)
            self._peers[sender].offers_webtransport = self._offers
        self._peers[sender].quic.receive_datagram(datagram, sender, time.monotonic())

    def vanish(self):
        """As after a crash."""
        del self._network.receivers[self.socket]
        for peer in self._peers.values():
            self._network.peers.remove(peer)
        self.socket.close()


class Network:
    def __init__(self, ca):
        self._ca, self.peers, self.receivers, self._relays = ca, [], {}, []

    def lossy(self, port, loss, every=1 << 40):
        """The port to use in place of `port`. A test that asks for loss must have had some."""
        if loss:
            self._relays.append(Relay(port, loss, every))
        return self._relays[-1].port if loss else port

    def origin(self, handler=echo, certificate=None, **options):
        made = Origin(self, handler, certificate or self._ca.issue("127.0.0.1"), **options)
        self.receivers[made.socket] = made.receive
        return made

    def connect(self, port, settings=None):
        config = _configuration(server_name="localhost", cafile=str(self._ca.path))
        peer = Peer(self, udp_socket(), Connection(configuration=config))
        peer.settings = settings or {}
        self.receivers[peer.socket] = lambda datagram, sender: peer.quic.receive_datagram(
            datagram, sender, time.monotonic()
        )
        peer.quic.connect(("127.0.0.1", port), time.monotonic())
        self.wait(lambda: peer.established)
        return peer

    def pump(self):
        for peer in self.peers:
            peer.advance()
        for socket in select.select(list(self.receivers), [], [], 0.002)[0]:
            with contextlib.suppress(BlockingIOError):
                for _ in range(32):
                    self.receivers[socket](*socket.recvfrom(65536, MSG_DONTWAIT))

    def wait(self, condition, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited {timeout} s"
            self.pump()
        return value

    def close(self):
        for peer in self.peers:
            peer.close()
        for closable in (*self.receivers, *self._relays):
            closable.close()
        assert all(relay.counts["dropped"] for relay in self._relays)


def check_echoes(session, size=200_000, greeting=b"hello"):
    """Against `echo`, or a host that does as that does."""
    payload = bytes(range(251)) * (size // 251)
    assert session.status == 200
    assert session.accept().read() == greeting
    assert session.open().write(payload, end=True).read() == payload
    session.open(one_way=True).write(payload, end=True)
    assert session.accept().read() == payload
    for message in (b"", b"ping", payload[:1000]):
        session.wait(lambda: session.send_datagram(message) or message in session.datagrams)


def offer_until_held_back(stream, most=1 << 30, piece=1 << 20):
    """Tries to send a gigabyte, until it has had no credit for a while. Says how much it wrote."""
    offered, sent, since = 0, 0, time.monotonic()
    state = stream.session.peer.quic._streams[stream.id]

    def is_held_back():
        nonlocal offered, sent, since
        if stream.unsent < piece and offered < most:
            offered += piece
            stream.write(bytes(piece))
        if stream.sent != sent or stream.sent < state.max_stream_data_remote:
            sent, since = stream.sent, time.monotonic()
        # A reader's first window is one piece, so a pause before that is only a slow machine.
        return sent >= piece and time.monotonic() - since > 0.3

    stream.session.wait(is_held_back, 30)
    return offered
