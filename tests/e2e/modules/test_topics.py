"""Topics, backlogs and stopping, for each kind of subscriber: tests/e2e/host/topics.c."""

import itertools
import re
import signal

import pytest
from websockets.frames import Opcode

from harness import host, wait_until
from harness.host import FULL, OK, STATE
from harness.websocket import connector

TOO_SLOW, SESSION_TOO_SLOW = 1013, -2
# Well below the 10 s after which a stop cuts whatever is endless.
STOPS_WITHIN = 8


class Events:
    def __init__(self, stream):
        self.stream, self._unread = stream, b""
        assert stream.head().status == 200

    def event(self):
        while b"\n\n" not in self._unread:
            if not (data := self.stream.read()):
                return None
            self._unread += data
        event, self._unread = self._unread.split(b"\n\n", 1)
        return event.decode()

    def text(self):
        return self.event().removeprefix("data: ")


@pytest.fixture
def server(edge):
    return host.start(edge)


@pytest.fixture
def publish(server):
    publisher, numbers = server.client("http1"), itertools.count()

    def publish_numbers(count, size=0, latest=0):
        first = list(itertools.islice(numbers, count))[0]
        query = f"topic=news&first={first}&count={count}&size={size}&latest={latest}"
        assert publisher.get(f"/publish?{query}").status == 200
        return first + count - 1

    return publish_numbers


@pytest.fixture
def subscribe(server, client, raw, version):
    def subscribe_one(kind, path="/subscribe"):
        if kind == "socket":
            made = connector(client, raw, version)(f"{path}?news")
        else:
            made = Events(client.open("GET", f"{path}?news"))
        assert made.text() == "ready"
        return made

    return subscribe_one


@pytest.fixture
def session(server, network):
    made = network.connect(server.endpoint.https_port).session("/subscribe?news")
    assert network.wait(lambda: made.datagrams).pop() == b"ready"
    return made


def messages_of(stream):
    data, found = bytes(stream.data), []
    while len(data) >= 4 and len(data) >= (end := 4 + int.from_bytes(data[:4])):
        found.append(data[4:end])
        data = data[end:]
    return found


def publish_until(server, pattern, publish):
    return wait_until(lambda: publish() is not None and re.search(pattern, server.stderr), pattern)


def test_each_kind_of_subscriber_gets_each_kind_of_message(server, subscribe, session):
    socket, events = subscribe("socket"), subscribe("events")

    server.client("http1").get("/kinds")

    sent = [b"one\r\n\nid: two", b"\xff\0", b"up"]
    assert [socket.frame() for _ in sent] == [*zip([Opcode.TEXT, Opcode.BINARY, Opcode.TEXT], sent)]
    assert [events.event() for _ in sent] == [
        "data: one\ndata: \ndata: id: two",
        "data: /wA=",
        "event: port\nid: 7\ndata: up",
    ]
    stream = session.accept()
    session.wait(lambda: messages_of(stream) == sent)
    assert f"too early {STATE}" in server.stderr


def test_published_and_direct_messages_keep_the_order_of_the_calls(subscribe):
    socket = subscribe("socket")
    socket.send("mix")
    assert [socket.text() for _ in range(6)] == list("123456")
    assert socket.closure() == (4000, "mixed")


@pytest.mark.parametrize("kind", ["socket", "events"])
def test_a_reader_gets_all_of_many_bursts_in_order(subscribe, publish, kind):
    subscriber, numbers = subscribe(kind), itertools.count()
    for count, size in [(1500, 10), (100, 2000), (2, 300_000)] * 2:
        publish(count, size)
        for _ in range(count):
            assert subscriber.text() == f"{next(numbers):<{size}}"


@pytest.mark.parametrize("kind, code", [("socket", TOO_SLOW), ("events", FULL)])
def test_a_subscriber_that_reads_nothing_is_closed(server, subscribe, publish, kind, code):
    stalled = subscribe(kind)
    publish_until(server, f"subscriber ended {code}", lambda: publish(10, 10_000))
    assert stalled


@pytest.mark.parametrize("kind", ["socket", "events"])
def test_a_slow_subscriber_skips_to_the_latest(server, subscribe, publish, kind):
    subscriber = subscribe(kind)
    last = [publish(1, 20_000, latest=1) for _ in range(300)][-1]

    seen = []
    while last not in seen:
        seen.append(int(subscriber.text()))

    # Left to itself, the kernel would take megabytes of them.
    assert seen == sorted(set(seen)) and len(seen) < 50
    assert "subscriber ended" not in server.stderr


def test_a_ping_shows_a_stall_before_any_buffer_is_full(server, subscribe, publish):
    stalled = subscribe("socket", "/watched")
    publish(1)
    stall = server.wait_for_log(r"stall 0 after (\d+) ms")
    assert stalled and 500 <= int(stall[1]) <= 625


def test_a_stalled_event_stream_has_the_kernels_share_in_its_backlog(server, subscribe, publish):
    stalled = subscribe("events")
    pattern = r"stall 0 after \d+ ms with (\d+) bytes"
    stall = publish_until(server, pattern, lambda: publish(1, 5000, latest=1))
    assert stalled and 5500 < int(stall[1]) < 300_000


def test_the_host_has_the_last_word_at_a_stop(server, subscribe):
    socket, events = subscribe("socket"), subscribe("events")
    server.signal(signal.SIGTERM)
    assert (socket.text(), socket.closure()) == ("goodbye", (1001, ""))
    assert (events.text(), events.event()) == ("goodbye", None)
    assert events.stream.response().complete
    wait_until(lambda: not server.running, "the end", STOPS_WITHIN)
    assert f"subscriber ended {OK}" in server.stderr


@pytest.mark.parametrize("kind", ["socket", "events"])
def test_a_stalled_subscriber_does_not_hold_a_stop(server, subscribe, publish, kind):
    stalled = subscribe(kind)
    for _ in range(100):
        publish(1, 100_000, latest=1)
    server.signal(signal.SIGTERM)
    assert stalled and wait_until(lambda: not server.running, "the end", STOPS_WITHIN)


@pytest.mark.versions("h2")
def test_a_client_that_blocks_its_whole_connection_does_not_hold_a_stop(server, subscribe, publish):
    stalled = subscribe("events")
    connection = stalled.stream.connection
    connection.h2.increment_flow_control_window(1 << 30, stalled.stream.id)
    connection._flush()
    publish_until(server, "stall 0", lambda: publish(1, 100_000, latest=1))
    server.signal(signal.SIGTERM)
    assert stalled and wait_until(lambda: not server.running, "the end", STOPS_WITHIN)


def test_a_session_gets_the_latest_as_a_datagram_if_it_fits(session, publish):
    publish(1, latest=1)
    assert session.wait(lambda: session.datagrams) == [b"0"]
    publish(1, 5000, latest=1)
    publish(500, 10)
    stream = session.accept()
    session.wait(lambda: [int(text) for text in messages_of(stream)] == [*range(1, 502)])


def test_a_silent_session_is_reported_and_then_closed(server, session, publish):
    publish_until(server, "stall 0", lambda: publish(1, latest=1))
    publish_until(server, f"subscriber ended {SESSION_TOO_SLOW}", lambda: publish(10, 10_000))


def test_a_session_gets_its_last_message_before_the_close(server, session):
    server.signal(signal.SIGTERM)
    assert session.wait(lambda: session.ending) == (0, "the server is stopping")
    assert messages_of(session.accept()) == [b"goodbye"]


@pytest.mark.parametrize("topic", ["", "a" * 256])
def test_a_bad_name_is_refused(server, topic):
    response = server.client("http1").get(f"/publish?topic={topic}&count=1")
    assert (response.status, response.text) == (400, "a topic's name has 1 to 255 bytes")
