"""An HTTP/2 connection over TLS, on python3-h2."""

import collections

import h2.config
import h2.connection
import h2.errors
import h2.events
import h2.exceptions

from .tcp import TcpConnection

# So wide that only a stream's own window ever stalls it.
CONNECTION_WINDOW = 1 << 30


def pseudo_fields(method, target, authority, headers):
    first = {b":method": method, b":scheme": b"https", b":authority": authority, b":path": target}
    return [*first.items(), *((name.lower(), value) for name, value in headers)]


class DrainingConnection(h2.connection.H2Connection):
    """h2 refuses every frame after GOAWAY, though open streams may finish (RFC 9113, 6.8)."""

    def _receive_goaway_frame(self, frame):
        event = h2.events.ConnectionTerminated()
        event.error_code, event.last_stream_id = frame.error_code, frame.last_stream_id
        return [], [event]


class Http2Connection(TcpConnection):
    def __init__(self, client):
        super().__init__(client, "h2")
        assert self.socket.selected_alpn_protocol() == "h2", "the server did not choose h2"
        # Fields go out as the test wrote them, and come in as the server wrote them.
        config = h2.config.H2Configuration(
            validate_outbound_headers=False,
            normalize_outbound_headers=False,
            normalize_inbound_headers=False,
        )
        self.h2 = DrainingConnection(config)
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(CONNECTION_WINDOW)
        self.goaway = None
        self._streams = {}
        self._queued = collections.defaultdict(bytearray)
        self._owed = collections.Counter()

    def is_available(self):
        self.pump(0)
        return not self.closed and self.goaway is None

    def send_head(self, stream, method, target, authority, headers, has_body):
        stream.id = self.h2.get_next_available_stream_id()
        self._streams[stream.id] = stream
        fields = pseudo_fields(method, target, authority, headers)
        self.h2.send_headers(stream.id, fields, end_stream=not has_body)
        self._flush()

    def send_data(self, stream, data):
        self._queued[stream.id] += data

    def send_end(self, stream, trailers):
        if trailers:
            self.h2.send_headers(stream.id, trailers, end_stream=True)
        else:
            self.h2.end_stream(stream.id)
        self._flush()

    def unsent(self, stream):
        return len(self._queued[stream.id]) + len(self.output)

    def cancel(self, stream):
        if not stream.ended:
            self.h2.reset_stream(stream.id, h2.errors.ErrorCodes.CANCEL)
            self._flush()

    def pump(self, timeout, stream=None):
        if stream and self._advance(stream):
            timeout = 0
        super().pump(timeout)

    def _advance(self, stream):
        """Returns the stream's credit and sends what its window allows. True if anything went."""
        if owed := self._owed.pop(stream.id, 0):
            self.h2.acknowledge_received_data(owed, stream.id)
        queued, before = self._queued[stream.id], self.unsent(stream)
        while queued and stream.writable:
            window = self.h2.local_flow_control_window(stream.id)
            size = min(window, self.h2.max_outbound_frame_size)
            if size <= 0:
                break
            self.h2.send_data(stream.id, bytes(queued[:size]))
            del queued[:size]
        self._flush()
        return self.unsent(stream) < before

    def _flush(self):
        self.output += self.h2.data_to_send()
        self.write()

    def on_bytes(self, data):
        try:
            events = self.h2.receive_data(data)
        except h2.exceptions.ProtocolError as error:
            self.close(repr(error))
            return
        for event in events:
            if isinstance(event, h2.events.ConnectionTerminated):
                self._on_goaway(event)
            elif stream := self._streams.get(getattr(event, "stream_id", None)):
                self._dispatch(stream, event)
        self._flush()

    def _dispatch(self, stream, event):
        if hasattr(event, "headers"):
            stream.on_fields(event.headers)
        elif isinstance(event, h2.events.DataReceived):
            stream.on_data(event.data)
            self._owed[stream.id] += event.flow_controlled_length
        elif isinstance(event, h2.events.StreamEnded):
            stream.on_end()
        elif isinstance(event, h2.events.StreamReset):
            stream.on_abort("the stream was reset", event.error_code)

    def _on_goaway(self, event):
        self.goaway = event.error_code
        for stream in self._streams.values():
            if stream.id > event.last_stream_id:
                stream.on_abort("refused by GOAWAY", event.error_code)

    def on_write_error(self):
        for stream in self._streams.values():
            stream.writable = False

    def on_close(self, reason):
        for stream in self._streams.values():
            stream.on_abort(reason, self.goaway)
