"""Changed certificates are taken up by themselves, and with --watch so is a changed config."""

import shutil
import socket
import ssl

from harness import wait_until
from harness.settings import TIMEOUT

SITE = """server { listen 127.0.0.1:@https_port@ ssl; listen 127.0.0.1:@https_port@ quic;
    ssl_certificate site.pem; ssl_certificate_key site.key; return 200 %s; }"""


def served(endpoint):
    with socket.create_connection(("127.0.0.1", endpoint.https_port), TIMEOUT) as plain:
        with ssl._create_unverified_context().wrap_socket(plain) as tls:
            return tls.getpeercert(binary_form=True)


def test_a_certificate_is_taken_up_once_its_key_matches(service, folder, ca, endpoint):
    first, second, third = (ca.issue("localhost", f"{name}.test") for name in "abc")
    shutil.copy(first.cert, folder / "site.pem")
    shutil.copy(first.key, folder / "site.key")
    (folder / "site.key").chmod(0o600)
    server = service.start(SITE % "old")
    service.write_config(SITE % "edited")

    shutil.copyfile(second.cert, folder / "site.pem")
    server.wait_for_log("a changed certificate or key isn't used yet")
    assert served(endpoint) == first.der
    shutil.copyfile(second.key, folder / "site.key")
    wait_until(lambda: served(endpoint) == second.der)
    assert [server.client(version).get("/").text for version in ("https", "h3")] == ["old"] * 2

    service.must("-s", "reload")
    for name, target in ("site.pem", third.cert), ("site.key", third.key):
        (folder / "link").symlink_to(target)
        (folder / "link").rename(folder / name)
    wait_until(lambda: served(endpoint) == third.der)
    assert server.client("h3").get("/").text == "edited"


def test_watch_follows_edits_new_includes_and_swapped_links(service, folder, write):
    write("one/site.conf", "location / { return 200 one; }")
    write("two/site.conf", "location / { return 200 two; }")
    (folder / "current").symlink_to("one")
    server = service.start("include current/*.conf;", args=["--watch"])
    client = server.client("http1")

    (folder / "link").symlink_to("two")
    (folder / "link").rename(folder / "current")
    wait_until(lambda: client.get("/").text == "two")

    write("two/more.conf", "include broken.inc;")
    write("broken.inc", "location /more { retrun 200 more; }")
    server.wait_for_log('"retrun"')
    assert client.get("/more").text == "two"
    write("broken.inc", "location /more { return 200 more; }")
    wait_until(lambda: client.get("/more").text == "more")

    service.write_config("return 200 three;")
    wait_until(lambda: client.get("/").text == "three")
    server.stop()
    assert server.stderr.count("is reloaded") == 3


def test_watch_waits_for_an_include_that_is_missing(service, write):
    server = service.start("return 200 old;", args=["--watch"])
    service.write_config("include late.conf;")
    server.wait_for_log("the reload failed")
    write("late.conf", "return 200 new;")
    wait_until(lambda: server.client("http1").get("/").text == "new")


def test_a_certificate_is_tried_again_after_a_failure_elsewhere(service, folder, ca, endpoint):
    first, second = (ca.issue("localhost", f"{name}.test") for name in "ab")
    shutil.copy(first.cert, folder / "site.pem")
    shutil.copy(first.key, folder / "site.key")
    (folder / "quic.key").write_bytes(bytes(range(32)))
    server = service.start(SITE % "ok; quic_host_key quic.key")

    (folder / "quic.key").rename(folder / "away")
    shutil.copyfile(second.cert, folder / "site.pem")
    shutil.copyfile(second.key, folder / "site.key")
    server.wait_for_log("quic.key")
    assert served(endpoint) == first.der
    (folder / "away").rename(folder / "quic.key")
    wait_until(lambda: served(endpoint) == second.der, timeout=3 * TIMEOUT)
