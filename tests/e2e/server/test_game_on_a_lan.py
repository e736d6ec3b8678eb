"""The example game, played from another machine: a network namespace joined to the game's."""

import subprocess

import pytest

from harness import BUILD, wait_until, wine
from harness.browser import chromium, driving_command
from harness.settings import WINDOWS

SERVER, PLAYER = "192.0.2.1", "192.0.2.2"


def inside(pid):
    return ["nsenter", "--target", str(pid), "--user", "--net", "--preserve-credentials"]


def configure(pid, *commands):
    lines = "\n".join(commands).encode()
    subprocess.run([*inside(pid), "ip", "-batch", "-"], input=lines, check=True)


@pytest.fixture
def game(edge, tmp_path):
    argv = ["unshare", "--map-root-user", "--net", BUILD / "examples/game", "0.0.0.0:8443"]
    server = edge.program(argv, listens=[], env=wine.own_server(tmp_path) if WINDOWS else {})
    server.wait_for_log("Open https://")
    return server


@pytest.fixture
def second_machine(game):
    """The ID of a process there."""
    command = [*inside(game.pid), "unshare", "--net", "sh", "-c", "echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        configure(game.pid, f"link add name lan type veth peer name lan netns {holder.pid}")
        for pid, address in ((game.pid, SERVER), (holder.pid, PLAYER)):
            # An IPv6 address would come a moment later, and Chromium gives up a page at any change.
            configure(pid, "link set dev lan addrgenmode none")
            configure(pid, f"address add {address}/24 dev lan", "link set dev lan up")
        yield holder.pid


@pytest.mark.every_case
@pytest.mark.parametrize("link", ["WebTransport", "WebSocket"])
def test_a_player_accepts_the_certificate_and_plays(game, second_machine, folder, link):
    if link == "WebSocket":
        # No QUIC packet fits, as if a firewall dropped UDP.
        configure(second_machine, "link set dev lan mtu 1000")
    browser = [*inside(second_machine), *chromium(folder, None, SERVER)]

    with driving_command(folder, browser) as tab:
        assert "ERR_CERT_AUTHORITY_INVALID" in tab.visit(f"https://{SERVER}:8443/")
        tab.evaluate("document.getElementById('proceed-link').click()")
        assert wait_until(lambda: tab.evaluate("window.link?.textContent"), "a link", 30) == link
        notice = tab.evaluate("notice.textContent")
        assert notice.startswith("WebTransport failed") if link == "WebSocket" else not notice
        assert game.wait_for_log(f"seat 0: {link}")

        tab.evaluate("field.getContext('2d').fillRect = x => window.drawnAt = x")
        tab.evaluate("onkeydown({key: 'ArrowRight'})")
        wait_until(lambda: tab.evaluate("window.drawnAt > 360"), "the player to move")
