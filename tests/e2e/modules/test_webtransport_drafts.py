"""Clients of the later drafts: their settings, their name for the protocol, and flow control."""

import pytest
from aioquic.buffer import encode_uint_var

from harness import host
from harness.quic import frame
from harness.webtransport import check_echoes

MAX_SESSIONS, ENABLED_15, ENABLED_17 = 0x14E9CD29, 0x2C7CF000, 0x20B8933B
FIRST_DATA, FIRST_ONE_WAY, FIRST_TWO_WAY = 0x2B61, 0x2B64, 0x2B65
MAX_DATA, MAX_TWO_WAY, MAX_ONE_WAY = 0x190B4D3D, 0x190B4D3F, 0x190B4D40
DATA_BLOCKED, TWO_WAY_BLOCKED, ONE_WAY_BLOCKED = 0x190B4D41, 0x190B4D43, 0x190B4D44
MAX_STREAM_DATA = 0x190B4D3E
NEW_NAME = "webtransport-h3"


@pytest.fixture(params=["host", "relay"])
def open_session(request, edge, network):
    if request.param == "host":
        server = host.start_example(edge, "echo")
    else:
        server = edge("location / { webtransport_pass @url@; }", url=network.origin().url)

    def open_with(settings, protocol=NEW_NAME):
        peer = network.connect(server.endpoint.https_port, settings)
        session = peer.session("/play", {":protocol": protocol})
        assert session.status == 200
        return session

    return open_with


def allow(session, kind, limit):
    session.send_capsules(frame(kind, encode_uint_var(limit)))


def wait_for_capsule(session, kind, value):
    session.wait(lambda: (kind, encode_uint_var(value)) in session.capsules)


@pytest.mark.parametrize(
    "setting, protocol",
    [(MAX_SESSIONS, "webtransport"), (ENABLED_15, NEW_NAME), (ENABLED_17, NEW_NAME)],
)
def test_a_client_without_flow_control_has_no_limits(open_session, setting, protocol):
    session = open_session({setting: 1}, protocol)
    allow(session, MAX_DATA, 1)
    check_echoes(session)
    offered = session.peer.h3.received_settings
    assert all(offered[each] for each in (setting, FIRST_DATA, FIRST_ONE_WAY, FIRST_TWO_WAY))
    assert {kind for kind, _ in session.capsules} == {MAX_DATA, MAX_TWO_WAY, MAX_ONE_WAY}


def test_the_server_raises_its_limits_and_keeps_to_the_clients(open_session):
    session = open_session({ENABLED_17: 1, FIRST_DATA: 1005})
    for kind in (MAX_DATA, MAX_TWO_WAY, MAX_ONE_WAY):
        wait_for_capsule(session, kind, 1 << 60)
    wait_for_capsule(session, TWO_WAY_BLOCKED, 0)
    assert not session.arrivals
    allow(session, MAX_TWO_WAY, 1)
    assert session.accept().read() == b"hello"

    stream = session.open().write(bytes(3000), end=True)
    for limit, more in ((1005, 2005), (2005, 3006)):
        wait_for_capsule(session, DATA_BLOCKED, limit)
        assert session.wait(lambda: len(stream.data) >= limit - 5) and len(stream.data) == limit - 5
        allow(session, MAX_DATA, more)
    assert stream.read() == bytes(3000)

    session.open(one_way=True).write(b"x", end=True)
    wait_for_capsule(session, ONE_WAY_BLOCKED, 0)
    allow(session, MAX_ONE_WAY, 1)
    assert session.accept().read() == b"x"


@pytest.mark.parametrize(
    "capsules",
    [
        frame(MAX_DATA, b"\x20") + frame(MAX_DATA, b"\x10"),
        frame(MAX_ONE_WAY, encode_uint_var((1 << 60) + 1)),
        frame(MAX_DATA, b""),
        frame(MAX_DATA, b"\x20\x20"),
        frame(MAX_STREAM_DATA, b"\0\0"),
    ],
    ids=["lowered", "too high", "empty", "too long", "for HTTP/2"],
)
def test_a_bad_capsule_breaks_the_session(open_session, capsules):
    session = open_session({MAX_SESSIONS: 2}, "webtransport")
    session.send_capsules(capsules)
    assert session.wait(lambda: session.ending) == "broken"
