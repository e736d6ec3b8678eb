"""Reloads, and the death of one application process, while other requests are under way."""

import concurrent.futures
import contextlib
import itertools
import struct
import threading
from pathlib import Path

import pytest

from harness import Client, echo, wait_until
from harness.applications import running
from harness.ports import Endpoint

pytestmark = pytest.mark.usefixtures("debian_files")
CALL = {"content-type": "application/grpc"}


@contextlib.contextmanager
def load(server, versions, target, headers=(), frame=bytes):
    """Has clients POST numbered bodies, which must all come back. Yields a wait for progress."""
    done, numbers, answered = threading.Event(), itertools.count(), []

    def post(version):
        with Client(server.endpoint, version) as client:
            while not done.is_set():
                body = frame(b"%d" % next(numbers))
                response = client.post(target, headers, body)
                assert (response.status, response.body) == (200, body)
                answered.append(body)

    def wait_for_progress():
        goal = len(answered) + 20
        wait_until(lambda: len(answered) >= goal or any(each.done() for each in clients))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(post, version) for version in versions]
        try:
            yield wait_for_progress
        finally:
            done.set()
        for each in clients:
            each.result()


def reload_often(server, config, wait_for_progress):
    for number in range(10):
        wait_for_progress()
        assert server.reload(f"{config} add_header X-Config {number};")
    wait_for_progress()


def test_php(edge, php, write):
    write("www/echo.php", "<?php readfile('php://input');")
    write("www/die.php", "<?php echo 'half'; flush(); exec('kill -9 ' . getmypid());")
    config = "root @folder@/www; php_fastcgi @php@;"
    server = edge(config, php=php)

    with load(server, ["http1", "h2", "h3"], "/echo.php") as wait_for_progress:
        reload_often(server, config, wait_for_progress)
        dying = server.client("h2").get("/die.php", allow_abort=True)
        assert dying.aborted or dying.status == 502
        wait_for_progress()


@pytest.mark.parametrize("number", [2, 3])
def test_multiplexed_upstreams(edge, upstream, free_port, ca, number):
    where = Endpoint(free_port(), free_port(), ca.path)
    inner = "keepalive_requests 25; location / { proxy_pass @backend@; }"
    edge(inner, endpoint=where, backend=upstream(echo).url)
    config = f"""proxy_http_version {number}; proxy_ssl_trusted_certificate @ca@;
        location / {{ proxy_pass https://127.0.0.1:{where.https_port}; }}"""
    server = edge(config)

    with load(server, ["http1", "h2", "h3"], "/") as wait_for_progress:
        reload_often(server, config, wait_for_progress)


def test_grpc(edge, free_port):
    def frame(payload):
        return struct.pack(">BI", 0, len(payload)) + payload

    address, config = f"127.0.0.1:{free_port()}", "location / { grpc_pass @app@; }"
    peer = ["/usr/bin/python3", Path(__file__).with_name("grpc_peer.py"), "serve", address]
    server = edge(config, app=address)

    with running(peer, [address]), load(server, ["h2", "h3"], "/Test/Echo", CALL, frame) as wait:
        reload_often(server, config, wait)
