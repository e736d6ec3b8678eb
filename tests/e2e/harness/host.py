"""Starting the C host of tests/e2e/host."""

import re

from .process import wait_until
from .settings import BUILD

OK, INVALID, STATE, CLOSED, FULL, TIMEOUT = 0, -1, -3, -5, -6, -7


def start(edge, upstream_url="http://127.0.0.1:@http_port@", **options):
    addresses = ["127.0.0.1:@http_port@", "127.0.0.1:@https_port@"]
    argv = [BUILD / "tests/e2e/scripted_host", *addresses, "@cert@", "@key@", upstream_url]
    server = edge.program(argv, **options)
    server.wait_for_log("listening")
    return server


def start_example(edge, name, *more):
    """One that serves WebTransport, on the HTTPS port."""
    argv = [BUILD / "examples" / name, "127.0.0.1:@https_port@", "@cert@", "@key@", *more]
    server = edge.program(argv, listens=[])
    server.wait_until_listening({("udp", server.endpoint.https_port)})
    return server


def wait_for_log(server, client, pattern):
    """Keeps the client talking meanwhile: on HTTP/3 a request lasts until it is acknowledged."""

    def is_logged():
        client.get("/now/")
        return re.search(pattern, server.stderr)

    return wait_until(is_logged, f"{pattern!r} on stderr")
