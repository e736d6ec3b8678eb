"""An HTTP/3 connection, on aioquic."""

import select
import socket
import ssl
import time

from aioquic.h3 import connection as h3
from aioquic.h3.events import DataReceived, HeadersReceived
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.stream import QuicStreamSender

from .http2 import pseudo_fields

# Datagrams read before acknowledgements go out.
READ_BATCH = 32
LONGEST_STREAM_HEADER = 19


def _reset_once(sender, error_code, reset=QuicStreamSender.reset):
    """aioquic fails an assertion on a STOP_SENDING that was retransmitted."""
    if sender._reset_error_code is None:
        reset(sender, error_code)


QuicStreamSender.reset = _reset_once


class CreditOnRead(QuicConnection):
    """aioquic widens every stream's window as data arrives. This widens only the one being read."""

    reading = None

    def _write_stream_limits(self, builder, space, stream):
        is_request = stream.stream_id % 4 == 0
        if stream.stream_id == self.reading or not is_request:
            super()._write_stream_limits(builder=builder, space=space, stream=stream)

    def _write_stream_frame(self, builder, space, stream, max_offset):
        """aioquic forgets a FIN with no data if the packet or the window has no room for it."""
        if builder.remaining_flight_space < LONGEST_STREAM_HEADER:
            return 0
        return super()._write_stream_frame(builder, space, stream, max_offset)


class ResponseReader(h3.H3Connection):
    """Adds what aioquic leaves out: interim responses, answers to HEAD, and GOAWAY."""

    has_goaway = False

    def _handle_control_frame(self, frame_type, frame_data):
        self.has_goaway = self.has_goaway or frame_type == h3.FrameType.GOAWAY
        super()._handle_control_frame(frame_type, frame_data)

    def _handle_request_or_push_frame(self, frame_type, frame_data, stream, stream_ended):
        found = super()._handle_request_or_push_frame(frame_type, frame_data, stream, stream_ended)
        for event in found:
            if dict(getattr(event, "headers", ())).get(b":status", b"").startswith(b"1"):
                stream.headers_recv_state = h3.HeadersState.INITIAL
        return found

    def _check_content_length(self, stream):
        """Stream.on_end checks it, knowing the method."""


class Http3Connection:
    """`options` are aioquic's. `tickets` and `tokens` collect what the server gives out."""

    def __init__(self, client, **options):
        endpoint = client.endpoint
        options = {"alpn_protocols": h3.H3_ALPN, "server_name": client.host} | options
        config = QuicConfiguration(**options)
        config.load_verify_locations(str(endpoint.ca_path))
        config.verify_mode = ssl.CERT_REQUIRED if client.verify else ssl.CERT_NONE
        if client.certificate:
            config.load_cert_chain(client.certificate.cert, client.certificate.key)
        self._address = (endpoint.address, endpoint.https_port)
        family = socket.AF_INET6 if ":" in endpoint.address else socket.AF_INET
        self.socket = socket.socket(family, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        if client.source:
            self.socket.bind((client.source, 0))
        self.socket.connect(self._address)
        self.tickets, self.tokens = [], []
        self.quic = CreditOnRead(
            configuration=config,
            session_ticket_handler=self.tickets.append,
            token_handler=self.tokens.append,
        )
        self.quic.connect(self._address, time.monotonic())
        self.h3 = ResponseReader(self.quic)
        self.closed = False
        self._streams = {}
        self._shake_hands(time.monotonic() + client.timeout)

    def _shake_hands(self, deadline):
        self._established, self._reason = False, "the handshake timed out"
        while not self._established:
            if self.closed or time.monotonic() > deadline:
                self.close(self._reason)
                raise ConnectionError(self._reason)
            self.pump(0.1)

    def is_available(self):
        self.pump(0)
        return not self.closed

    def send_head(self, stream, method, target, authority, headers, has_body):
        stream.id = self.quic.get_next_available_stream_id()
        self._streams[stream.id] = stream
        fields = pseudo_fields(method, target, authority, headers)
        self.h3.send_headers(stream.id, fields, end_stream=not has_body)
        self._transmit()

    def send_data(self, stream, data):
        self.h3.send_data(stream.id, bytes(data), end_stream=False)

    def send_end(self, stream, trailers):
        if trailers:
            self.h3.send_headers(stream.id, trailers, end_stream=True)
        else:
            self.quic.send_stream_data(stream.id, b"", end_stream=True)

    def unsent(self, stream):
        state = self.quic._streams.get(stream.id)
        if state is None:
            return 0
        return sum(map(len, state.sender._pending)) + state.sender._pending_eof

    def cancel(self, stream):
        if not stream.ended:
            self.quic.reset_stream(stream.id, h3.ErrorCode.H3_REQUEST_CANCELLED)
            self.quic.stop_stream(stream.id, h3.ErrorCode.H3_REQUEST_CANCELLED)
            self._transmit()

    def pump(self, timeout, stream=None):
        if self.closed:
            return
        self.quic.reading = stream and stream.id
        timeout = 0 if self._transmit() else timeout
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        poll.poll(max(0, min(timeout, self.quic.get_timer() - time.monotonic())) * 1000)
        refused = not self._receive()
        if self.quic.get_timer() <= time.monotonic():
            self.quic.handle_timer(time.monotonic())
        while event := self.quic.next_event():
            self._dispatch(event)
        # aioquic reports a close only after the draining period.
        if ending := self.quic._close_event:
            self.close(f"connection closed: {ending.reason_phrase}", ending.error_code)
        elif refused:
            self.close("the server's port is closed")
        else:
            self._transmit()

    def _receive(self):
        """False if the server's port has closed."""
        reachable = True
        for _ in range(READ_BATCH):
            try:
                datagram = self.socket.recv(65536, socket.MSG_DONTWAIT)
            except BlockingIOError:
                break
            except ConnectionRefusedError:
                reachable = False
                continue
            self.quic.receive_datagram(datagram, self._address, time.monotonic())
        return reachable

    def _transmit(self):
        datagrams = self.quic.datagrams_to_send(time.monotonic())
        for datagram, _ in datagrams:
            try:
                self.socket.send(datagram)
            except ConnectionRefusedError:
                break
        return bool(datagrams)

    def _dispatch(self, event):
        stream = self._streams.get(getattr(event, "stream_id", None))
        if isinstance(event, events.HandshakeCompleted):
            self._established = True
        elif stream and isinstance(event, events.StreamReset):
            stream.on_abort("the stream was reset", event.error_code)
        elif stream and isinstance(event, events.StopSendingReceived):
            stream.writable = False
        for found in self.h3.handle_event(event):
            if isinstance(found, HeadersReceived):
                self._streams[found.stream_id].on_fields(found.headers)
            elif isinstance(found, DataReceived):
                self._streams[found.stream_id].on_data(found.data)
            if getattr(found, "stream_ended", False):
                self._streams[found.stream_id].on_end()

    def close(self, reason="closed by the client", code=None):
        if not self.closed:
            self.closed, self._reason = True, reason
            self.quic.close(h3.ErrorCode.H3_NO_ERROR)
            self._transmit()
            self.socket.close()
        for stream in self._streams.values():
            stream.on_abort(reason, code)
