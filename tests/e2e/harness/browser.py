"""Headless Chromium."""

import base64
import contextlib
import hashlib
import os
import signal
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def key_hash(certificate):
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    written = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(written).digest()).decode()


def chromium(folder, certificate):
    """The start of a command line."""
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu"]
    command += [f"--user-data-dir={folder / 'profile'}"]
    # It reaches nothing but the server.
    command += ["--no-proxy-server", "--disable-background-networking"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    return command + [f"--ignore-certificate-errors-spki-list={key_hash(certificate)}"]


@contextlib.contextmanager
def showing(folder, certificate, url, quic_ports):
    """Keeps a page open, in real time."""
    origins = ",".join(f"127.0.0.1:{port}" for port in quic_ports)
    command = [*chromium(folder, certificate), f"--origin-to-force-quic-on={origins}", url]
    # Killed, it leaves its temporary files behind.
    env = os.environ | {"TMPDIR": str(folder)}
    options = {"env": env, "stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, **options) as browser:
        try:
            yield
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
