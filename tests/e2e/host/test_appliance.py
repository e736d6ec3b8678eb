"""examples/appliance.c, as its operator and its user meet it."""

import hashlib
import re
import ssl
import stat
import subprocess

import pytest

from harness import BUILD, SOURCE, browser, reply, wait_until
from harness.settings import WINDOWS

STORED = "tls/.self-signed/certificate-and-key.pem"


@pytest.fixture
def boot(edge, endpoint, folder, write, upstream, monkeypatch):
    monkeypatch.chdir(folder)
    daemon = upstream(reply(200, "the daemon is well"))
    port = endpoint.https_port

    def start(config=""):
        path = write("etc/web.conf", f"listen 127.0.0.1:{port} ssl; {config}")
        argv = [BUILD / "examples/appliance", path, daemon.url]
        server = edge.program(argv, listens=[port], endpoint=endpoint)
        said = re.search(r"password (\S+), certificate (\w+)", server.stderr)
        server.password, server.hash = said.groups()
        return server

    return start


def served_hash(server):
    pem = ssl.get_server_certificate(("127.0.0.1", server.endpoint.https_port))
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()


def test_example_fits_a_page():
    assert len((SOURCE / "examples/appliance.c").read_text().splitlines()) < 150


def test_chromium_logs_in_switches_a_port_and_uploads_firmware(boot, folder):
    server = boot()
    url = f"https://127.0.0.1:{server.endpoint.https_port}"
    with browser.driving(folder, folder / STORED) as tab:
        assert "401" in tab.visit(f"{url}/api/ports/1")
        tab.visit(url)
        assert "403" in tab.submit("#login", {"password": "wrong"})
        tab.visit(url)
        tab.submit("#login", {"password": server.password})
        assert tab.evaluate("document.cookie") == ""

        wait_until(lambda: tab.evaluate("events.readyState == EventSource.OPEN"), "the events")
        tab.evaluate("up.click()")
        wait_until(lambda: '{"port": 1, "up": true}' in tab.evaluate("log.innerText"), "an event")

        tab.evaluate(
            """const chosen = new DataTransfer();
            chosen.items.add(new File(["image\\r\\n".repeat(1000000)], "new.bin"));
            document.querySelector("[name=image]").files = chosen.files"""
        )
        assert "ready to install" in tab.submit("#upload", {})
        tab.visit(url)
        assert "400" in tab.submit("#upload", {}), "no file was chosen"
        assert '"up": true' in tab.visit(f"{url}/api/ports/1")
        assert '"up": false' in tab.visit(f"{url}/api/ports/2")
        assert tab.visit(f"{url}/api/daemon/") == "the daemon is well"
    assert (folder / "firmware.bin").read_bytes() == b"image\r\n" * 1000000
    assert not (folder / "firmware.part").exists()


def test_certificate_of_the_first_boot_is_kept_and_verifies(boot, folder):
    first = boot()
    assert served_hash(first) == first.hash
    assert WINDOWS or stat.S_IMODE((folder / STORED).stat().st_mode) == 0o600
    for name in ("localhost", "127.0.0.1"):
        url = f"https://{name}:{first.endpoint.https_port}/"
        subprocess.run(["curl", "-sSf", "-o", "/dev/null", "--cacert", STORED, url], check=True)
    first.stop()
    assert served_hash(boot()) == first.hash


def test_operator_replaces_the_certificate_and_closes_the_site(boot, write, ca):
    own = ca.issue("localhost")
    write("etc/own.pem", own.cert.read_text() + own.key.read_text())
    server = boot("ssl_certificate own.pem; ssl_certificate_key own.pem; deny 127.0.0.2;")
    assert server.client("h2").get("/").status == 200
    assert server.client("h2", source="127.0.0.2").get("/").status == 403
    for path in ("/api/daemon/", "/api/events", "/api/ports/1"):
        assert server.client("h2").get(path, {"cookie": "id="}).status == 401
