"""The appliance preset, by way of tests/builds/appliance_host.c. scripts/test-builds runs these.

A build for size has other code for most of wolfSSL's algorithms, so each is tried against OpenSSL.
"""

import os
import subprocess

import pytest

from harness import generate, peer, pki
from harness.settings import BUILD, TIMEOUT
from harness.websocket import connector

pytestmark = pytest.mark.versions("https", "h2")
CONTENT = b"".join(generate(300_001))


def start(edge, cert="@cert@", key="@key@"):
    return edge.program([BUILD / "host", "127.0.0.1:@https_port@", cert, key])


@pytest.fixture
def fetch_with_key(edge, folder, write):
    """Serves a file with a new key of that kind, and has curl verify the server and fetch it."""

    def fetch(kind, *options):
        write("public/firmware", CONTENT)
        own = pki.Party("localhost", None, pki.alt_names("localhost"), key=pki.Key.of(kind))
        saved = own.save(folder)
        port = start(edge, saved.cert, saved.key).endpoint.https_port
        command = [peer("curl"), "--disable", "-sS", "--noproxy", "*", "--cacert", saved.cert]
        command += ["--resolve", f"localhost:{port}:127.0.0.1", *options]
        url = f"https://localhost:{port}/firmware"
        # A machine's own settings may keep OpenSSL from offering an algorithm.
        env = os.environ | {"OPENSSL_CONF": os.devnull}
        return subprocess.check_output([*command, url], env=env, timeout=TIMEOUT)

    return fetch


def test_files_are_served(edge, client, write):
    write("public/firmware", CONTENT)
    start(edge)
    assert client.get("/firmware").body == CONTENT


def test_a_handler_answers(edge, client):
    start(edge)
    assert client.get("/ports/7").text == "7"


def test_a_websocket_echoes(edge, client, raw, version):
    start(edge)
    socket = connector(client, raw, version)("/echo")
    socket.send("port 7 is up")
    assert socket.text() == "port 7 is up"


@pytest.mark.parametrize(
    "kind", ["p256", "p384", "p521", "ed25519", "ed448", "rsa2048", "rsa3072", "rsa4096"]
)
def test_each_kind_of_key_signs(fetch_with_key, kind):
    assert fetch_with_key(kind) == CONTENT


@pytest.mark.parametrize("group", ["X25519MLKEM768", "X25519", "P-256", "P-384", "P-521"])
def test_each_group_agrees_on_a_key(fetch_with_key, group):
    assert fetch_with_key("p256", "--curves", group) == CONTENT


@pytest.mark.parametrize(
    "options",
    [
        "--tlsv1.3 --tls13-ciphers TLS_AES_128_GCM_SHA256",
        "--tlsv1.3 --tls13-ciphers TLS_AES_256_GCM_SHA384",
        "--tlsv1.3 --tls13-ciphers TLS_CHACHA20_POLY1305_SHA256",
        "--tls-max 1.2 --ciphers ECDHE-ECDSA-AES128-GCM-SHA256",
        "--tls-max 1.2 --ciphers ECDHE-ECDSA-CHACHA20-POLY1305",
    ],
)
def test_each_cipher_carries_a_file(fetch_with_key, options):
    assert fetch_with_key("p256", *options.split()) == CONTENT
