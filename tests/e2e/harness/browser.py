"""Headless Chromium and Firefox."""

import base64
import contextlib
import hashlib
import itertools
import json
import os
import signal
import subprocess

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .process import wait_until


def key_hash(certificate):
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    written = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(written).digest()).decode()


def chromium(folder, certificate, address="127.0.0.1"):
    """The start of a command line. It trusts the certificate, unless that is None."""
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu"]
    command += [f"--user-data-dir={folder / 'profile'}"]
    # It reaches nothing but the server.
    command += ["--no-proxy-server", "--disable-background-networking"]
    command += [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {address}"]
    if certificate:
        command += [f"--ignore-certificate-errors-spki-list={key_hash(certificate)}"]
    return command


@contextlib.contextmanager
def showing(folder, certificate, url, quic_ports):
    """Keeps a page open, in real time."""
    origins = ",".join(f"127.0.0.1:{port}" for port in quic_ports)
    command = [*chromium(folder, certificate), f"--origin-to-force-quic-on={origins}", url]
    with _running(command, folder):
        yield


# Firefox is to reach nothing but the server: it resolves no name, and its services are off.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
    "dom.push.connection.enabled": False,
}


def showing_in_firefox(folder, url):
    profile = folder / "firefox"
    profile.mkdir()
    lines = (f"user_pref({json.dumps(pair)[1:-1]});\n" for pair in FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile, url]
    return _running(command, folder, HOME=str(folder))


@contextlib.contextmanager
def _running(command, folder, **variables):
    # Killed, it leaves its temporary files behind.
    env = os.environ | {"TMPDIR": str(folder)} | variables
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, start_new_session=True, **quiet) as browser:
        try:
            yield
        finally:
            os.killpg(browser.pid, signal.SIGKILL)


class Tab:
    """A page that is driven through Chromium's debugging pipe."""

    def __init__(self, browser):
        self._browser, self._numbers, self._unread = browser, itertools.count(1), b""
        target = self._call("Target.createTarget", {"url": "about:blank"})
        self._session = self._call("Target.attachToTarget", target | {"flatten": True})

    def _call(self, method, parameters, **more):
        number = next(self._numbers)
        command = {"id": number, "method": method, "params": parameters} | more
        self._browser.stdin.write(json.dumps(command).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                self._unread += (data := self._browser.stdout.read(1 << 16))
                assert data, "Chromium has ended"
            message, self._unread = self._unread.split(b"\0", 1)
            if (reply := json.loads(message)).get("id") == number:
                return reply.get("result", {})

    def evaluate(self, script):
        """None while the page is being replaced."""
        parameters = {"expression": script, "returnByValue": True}
        result = self._call("Runtime.evaluate", parameters, **self._session)
        assert "exceptionDetails" not in result, result
        return result.get("result", {}).get("value")

    def _leave(self, script):
        self.evaluate(f"window.isLeft = true; {script}")
        loaded = "!window.isLeft && document.readyState == 'complete'"
        wait_until(lambda: self.evaluate(loaded), "the next page", timeout=30)
        return self.evaluate("document.body.innerText")

    def visit(self, url):
        """Returns the page's text, as `submit` does."""
        return self._leave(f"location.href = {json.dumps(url)}")

    def submit(self, button, values):
        """Fills in the form of the button with that selector, and clicks it."""
        return self._leave(
            f"""{{ const button = document.querySelector({json.dumps(button)});
            for (const [name, value] of Object.entries({json.dumps(values)}))
                button.form.elements[name].value = value;
            button.click(); }}"""
        )


def driving(folder, certificate):
    return driving_command(folder, chromium(folder, certificate))


@contextlib.contextmanager
def driving_command(folder, start):
    # Chromium reads commands from descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null', "-", *start]
    options = {"env": os.environ | {"TMPDIR": str(folder)}, "start_new_session": True, "bufsize": 0}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--remote-debugging-pipe"], **options, **pipes) as browser:
        try:
            yield Tab(browser)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
