"""A real browser loads the demo page."""

import base64
import hashlib
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import SOURCE

DEMO = SOURCE / "examples/demo"


def key_hash(certificate):
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    written = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(written).digest()).decode()


@pytest.mark.parametrize("name", ["HTTP/2", "HTTP/3"])
def test_chromium_loads_the_demo_page(edge, endpoint, folder, name):
    config = (DEMO / "edge.conf").read_text()
    for written, placeholder in {
        ":8080": ":@http_port@",
        ":8443": ":@https_port@",
        "demo.pem": "@cert@",
        "demo.key": "@key@",
        "root site": f"root {DEMO / 'site'}",
    }.items():
        config = config.replace(written, placeholder)
    server = edge(config)
    origin = f"127.0.0.1:{endpoint.https_port}"
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
    command += [f"--user-data-dir={folder / 'profile'}", "--virtual-time-budget=10000"]
    # It reaches nothing but the server.
    command += ["--no-proxy-server", "--disable-background-networking"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    command += [f"--ignore-certificate-errors-spki-list={key_hash(server.values['cert'])}"]
    command += [f"--origin-to-force-quic-on={origin}" if name == "HTTP/3" else "--disable-quic"]
    done = subprocess.run([*command, f"https://{origin}/"], capture_output=True, text=True)

    assert f'<span id="version">{name}</span>' in done.stdout, done.stderr
    assert f'<a href="https://{origin}/">' in done.stdout
