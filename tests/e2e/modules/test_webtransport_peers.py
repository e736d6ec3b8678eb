"""aioquic and browsers echo streams and datagrams, through the relay and against the examples."""

import hashlib
import os
import re

import signal
import ssl
from urllib.parse import urlencode

import pytest

from harness import SOURCE, host, reply
from harness.browser import showing, showing_in_firefox
from harness.webtransport import check_echoes

RELAY = "worker_processes 4; server { @listen@ location / { webtransport_pass @url@; } }"
GREETINGS = {"relay": "hello", "echo": "hello", "relayed echo": "hello", "game": "player 0"}
PAGES = "root @pages@; location /report { proxy_pass @reports@; }"
LOSS = 0.05


@pytest.fixture
def start(edge, network):
    """Gives the server, and any aioquic upstream. Each has four workers."""

    def relay(port, loss):
        return edge(RELAY, url=f"https://127.0.0.1:{network.lossy(port, loss)}")

    def start_target(target, loss):
        if target == "relay":
            origin = network.origin()
            return relay(origin.port, loss), origin
        if target == "game":
            return host.start_example(edge, "game", "4"), None
        echo = host.start_example(edge, "echo", "4")
        return echo if target == "echo" else relay(echo.endpoint.https_port, loss), None

    return start_target


@pytest.mark.parametrize("loss", [0, LOSS])
@pytest.mark.parametrize("target", GREETINGS)
def test_aioquic_echoes(start, network, target, loss):
    server, _ = start(target, loss)
    peer = network.connect(network.lossy(server.endpoint.https_port, loss, every=200_000))
    # A client whose port has changed must speak now and then, or a server may lose it for good.
    peer.pings_at = 0 if loss else peer.pings_at

    check_echoes(peer.session("/play"), greeting=GREETINGS[target].encode())


@pytest.mark.parametrize(
    "target, loss", [("relay", 0), ("relay", LOSS), ("game", 0), ("game", LOSS), ("echo", LOSS)]
)
def test_chromium_echoes(start, edge, network, upstream, folder, target, loss):
    server, origin = start(target, loss)
    reports = upstream(reply(204))
    pages = edge(PAGES, pages=SOURCE / "tests/e2e", reports=reports.url)
    port = network.lossy(server.endpoint.https_port, loss)
    query = urlencode({"url": f"https://127.0.0.1:{port}/play", "greeting": GREETINGS[target]})
    # A lossy relay carries one connection.
    query += "" if loss else "&twice=1"
    home = pages.endpoint.url("http1", "", "127.0.0.1")

    with showing(folder, server.values["cert"], f"{home}/webtransport.html?{query}", [port]):
        assert network.wait(lambda: reports.requests, 45)[0].body.decode() == "echoed"
        if origin:
            assert origin.last.head["origin"] == home
        if origin and not loss:
            assert network.wait(lambda: origin.last.ending) == (7, "done")
        server.signal(signal.SIGTERM)
        (closing,) = network.wait(lambda: reports.requests[1:])

        assert closing.body.decode() == "closed 0 the server is stopping"
        network.wait(lambda: not server.running)


def digest_of(certificate):
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).hexdigest()


@pytest.mark.parametrize("target", ["relay", "game"])
def test_firefox_echoes(start, edge, network, upstream, folder, target):
    server, _ = start(target, 0)
    reports = upstream(reply(204))
    pages = edge(PAGES, pages=SOURCE / "tests/e2e", reports=reports.url)
    url = f"https://127.0.0.1:{server.endpoint.https_port}/play"
    query = {"url": url, "greeting": GREETINGS[target], "hash": digest_of(server.values["cert"])}
    page = pages.endpoint.url("http1", f"/webtransport.html?{urlencode(query)}", "127.0.0.1")

    with showing_in_firefox(folder, page):
        assert network.wait(lambda: reports.requests, 45)[0].body.decode() == "echoed"
        server.signal(signal.SIGTERM)
        (closing,) = network.wait(lambda: reports.requests[1:])

        assert closing.body.decode() == "closed 0 the server is stopping"
        network.wait(lambda: not server.running)


def test_the_games_page_joins_and_players_see_each_other_move(edge, network, folder):
    game = host.start_example(edge, "game")
    certificate = game.values["cert"]
    digest = digest_of(certificate)
    player = network.connect(game.endpoint.https_port).session("/play")
    assert player.accept().read() == b"player 0"

    def sees_both():
        player.send_datagram(b"key ArrowLeft")
        return player.datagrams and re.search(rb"0 at -\d+\n1 at 0$", player.datagrams[-1])

    page = f"https://127.0.0.1:{game.endpoint.https_port}/#{digest}"
    with showing(folder, certificate, page, []):
        network.wait(sees_both, 45)
        assert "seat 1: WebTransport" in game.stderr


def test_players_on_any_of_four_workers_share_the_game(edge, network):
    game = host.start_example(edge, "game", "4")
    players = [network.connect(game.endpoint.https_port).session("/play") for _ in range(12)]
    assert {player.accept().read() for player in players} == {b"player %d" % i for i in range(12)}
    assert len(os.listdir(f"/proc/{game.pid}/task")) >= 4

    for player in players[1:]:
        player.close(0, "")

    network.wait(lambda: players[0].datagrams and players[0].datagrams[-1].count(b" at ") == 1)
