"""Sessions that a C host serves: tests/e2e/host/sessions.c, and the echo example."""

import re
import signal

import pytest

from harness import host
from harness.webtransport import STREAM_REJECTED, http3_code, offer_until_held_back

MIB = 1 << 20


@pytest.fixture
def server(edge):
    return host.start(edge)


@pytest.fixture
def peer(server, network):
    return network.connect(server.endpoint.https_port)


@pytest.fixture
def session(peer):
    made = peer.session("/session/a?name=ada")
    assert made.status == 200
    return made


@pytest.fixture
def says(server, network):
    return lambda pattern: network.wait(lambda: re.search(pattern, server.stderr))


def test_the_host_accepts_or_refuses_from_another_thread(server, peer, says):
    asked = [{"x-refuse": "451"}, {"x-refuse": "200"}, {"origin": "https://a.test"}, {}]

    statuses = [peer.session("/session/a?name=ada", headers).status for headers in asked]

    assert statuses == [451, 405, 403, 200]
    assert says(r"opened /session/a \[ada\] \[4\]") and server.stderr.count("opened") == 1


def test_an_origin_that_a_hook_has_set_is_checked(peer):
    assert peer.session("/named").status == 403


def test_a_hook_can_still_replace_the_answer(server, peer, says):
    assert peer.session("/vetoed").status == 405

    assert says('"CONNECT /vetoed HTTP/3.0" 405')
    assert "opened" not in server.stderr and "session closed" not in server.stderr


def test_streams_are_refused_if_nothing_would_read_them(peer):
    stream = peer.session("/deaf").open().write(b"anyone?")

    assert peer.network.wait(lambda: stream.stop_code) == STREAM_REJECTED


def test_the_host_hears_of_resets_and_stops(session, says):
    stream = session.open().write(b"start")
    session.wait(lambda: stream.data)

    stream.stop(4_000_000_000)
    assert says(f"stopped 4000000000 {host.CLOSED}")
    session.peer.quic.reset_stream(stream.id, 0x10C)

    assert says("reset -1\nstream ended 1")


def test_the_host_resets_and_stops(session, says):
    stream = session.open().write(b"abort")

    session.wait(lambda: stream.reset_code and stream.stop_code)

    assert (stream.reset_code, stream.stop_code) == (http3_code(11), http3_code(12))
    assert says(f"wrote {host.STATE}\nstream ended 1")


def test_the_clients_one_way_stream_cannot_be_written(session, says):
    session.open(one_way=True).write(b"x", end=True)

    assert says(f"wrote {host.STATE}\nstream ended 2")


def test_the_host_closes_after_what_it_has_written(session, says):
    session.send_datagram(b"close")

    assert session.wait(lambda: session.ending) == (0xFFFFFFFF, "as asked")
    assert session.accept().read() == b"bye"
    assert says(f"misuse {host.INVALID} {host.INVALID}\nafter close {host.CLOSED} {host.CLOSED}")
    assert says(r"session closed 4294967295 \[as asked\]")


@pytest.mark.parametrize(
    "cause, told", [("close", r"9 \[bored\]"), ("loss", r"-1 \[\]"), ("stop", r"0 \[the server is")]
)
def test_streams_end_before_their_session(server, session, says, cause, told):
    stream = session.open().write(b"unfinished")
    session.wait(lambda: stream.data)

    {
        "close": lambda: session.close(9, "bored"),
        "loss": session.peer.close,
        "stop": lambda: server.signal(signal.SIGTERM),
    }[cause]()

    assert says(f"stream ended 1\nsession closed {told}")
    assert server.stderr.count("session closed") == 1


def test_a_registered_session_can_retain_a_stream_past_its_end(peer, says):
    session = peer.session("/registered")
    assert session.open().write(b"echo", end=True).read() == b"echo"
    assert says("stream kept 1")

    session.close(0, "")

    assert says(f"kept stream {host.CLOSED}")


def test_the_hosts_streams_wait_for_the_clients_limit(session, says):
    session.send_datagram(b"many")

    assert says("opened 1024 streams")
    assert {session.accept().read() for _ in range(1024)} == {b"one"}


def test_the_largest_datagram_arrives(session):
    session.send_datagram(b"largest")

    (datagram,) = session.wait(lambda: session.datagrams)

    assert len(datagram) >= 1155


def test_another_thread_writes_with_lent_bytes(peer, says):
    session = peer.session("/session/flood")

    received = session.accept().read()

    assert received == b"".join(bytes([i % 251]) * 5000 for i in range(400))
    assert says(f"flood ended {host.OK}") and b"tick" in session.datagrams


def test_a_retained_stream_outlives_its_client(peer, says):
    peer.quic.stalled = True
    stream = peer.session("/session/flood").accept()
    peer.network.wait(lambda: len(stream.data) > MIB - 100)

    peer.close()

    assert says(f"flood ended {host.CLOSED}")


@pytest.mark.parametrize("one_way", [False, True])
def test_a_paused_stream_holds_its_client_back(edge, network, one_way):
    echo = host.start_example(edge, "echo")
    session = network.connect(echo.endpoint.https_port).session()
    assert session.accept().read() == b"hello"
    session.peer.quic.stalled = True
    stream = session.open(one_way)

    offered = offer_until_held_back(stream)

    assert stream.sent < 3.5 * MIB
    session.peer.quic.stalled = False
    stream.write(b"", end=True)
    assert len((session.accept() if one_way else stream).read()) == offered
