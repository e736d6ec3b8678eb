"""The host's HTTP client: tests/e2e/host/bodies.c fetches what each request's headers say."""

import pytest

from harness import CLOSE, STALL, echo, generated, host, reply, script

SYSTEM = -4


@pytest.fixture
def backend(upstream):
    return upstream(echo)


@pytest.fixture
def server(edge, backend):
    return host.start(edge, backend.url)


def fetcher(server):
    client = server.client("http1")

    def fetch(url, body=None, **options):
        """Gives the result, the status, the count of streamed bytes, and the body or the error."""
        headers = {f"x-{name}": str(value) for name, value in options.items()}
        response = client.request("POST", "/fetch", headers | {"x-url": url}, body or b"")
        fetch.tag = response.headers["x-tag"]
        return *map(int, response.headers["x-summary"].split()), response.body

    return fetch


@pytest.fixture
def fetch(server):
    return fetcher(server)


def test_request_and_response_are_whole_and_share_the_proxys_connection(server, fetch, upstream):
    origin = upstream(reply(302, "moved", [("X-Tag", "t"), ("Location", "/other")]))
    assert fetch(f"{origin.url}?a=%20#fragment") == (host.OK, 302, 0, b"moved")
    assert (origin.last.method, origin.last.target, fetch.tag) == ("GET", "/?a=%20", "t")
    assert (origin.last.headers["host"], origin.last.headers["x-from"]) == (origin.address, "host")
    body = b"a\0b" * 100000
    assert fetch(origin.url, body, method="PUT")[:2] == (host.OK, 302)
    assert (origin.last.method, origin.last.body) == ("PUT", body)
    assert fetch(origin.url, method="HEAD") == (host.OK, 302, 0, b"")
    assert origin.connections == 1


def test_fetch_uses_the_connection_that_the_proxy_has_pooled(server, fetch, backend):
    assert server.client("http1").get("/inspected").status == 200
    assert fetch(backend.url)[:2] == (host.OK, 200)
    assert fetch("http://Declared/a")[:2] == (host.OK, 200)
    assert (backend.last.target, backend.connections) == ("/a", 1)


def test_name_is_resolved(fetch, backend):
    assert fetch(f"http://localhost:{backend.port}/")[:2] == (host.OK, 200)


def test_closed_pooled_connection_is_replaced(fetch, backend):
    for _ in range(3):
        assert fetch(backend.url)[:2] == (host.OK, 200)
        backend.drop_connections()


def test_certificate_is_verified(fetch, upstream, ca):
    good = upstream(certificate=ca.issue("127.0.0.1"))
    result, _, _, error = fetch(good.url)
    assert result == SYSTEM and b"`trusted`" in error
    assert fetch(good.url, trusted=ca.path) == (host.OK, 200, 0, b"ok")
    assert fetch(good.url)[0] == SYSTEM, "the verified connection is not for other trust"
    assert len(good.requests) == 1
    misnamed = upstream(certificate=ca.issue("a.test"))
    assert fetch(misnamed.url, trusted=ca.path)[0] == SYSTEM
    assert not misnamed.requests


def test_systems_authorities_are_the_default(edge, upstream, ca):
    origin = upstream(certificate=ca.issue("localhost"))
    fetch = fetcher(host.start(edge, env={"SSL_CERT_FILE": str(ca.path)}))
    assert fetch(f"https://localhost:{origin.port}") == (host.OK, 200, 0, b"ok")


def test_an_empty_pin_trusts_nobody(edge, upstream, ca, write):
    origin = upstream(certificate=ca.issue("127.0.0.1"))
    fetch = fetcher(host.start(edge, env={"SSL_CERT_FILE": str(ca.path)}))
    result, _, _, error = fetch(origin.url, trusted=write("empty.pem", ""))
    assert result == host.INVALID and b"`trusted`" in error


def test_client_certificate_is_presented(edge, fetch, ca):
    checks = "ssl_client_certificate @ca@; ssl_verify_client on;"
    origin = edge(f"{checks} return 200 $ssl_client_verify;")
    url, own = f"https://127.0.0.1:{origin.endpoint.https_port}/", ca.issue("device")
    assert fetch(url, trusted=ca.path, certificate=own.cert, key=own.key)[3] == b"SUCCESS"
    assert fetch(url, trusted=ca.path)[1] != 200


def test_large_body_is_refused_unless_it_is_streamed(fetch, upstream):
    origin = upstream(generated(3 << 20, chunked=True))
    assert fetch(origin.url)[:2] == (host.FULL, 0)
    assert len(fetch(origin.url, limit=3 << 20)[3]) == 3 << 20
    assert fetch(origin.url, stream=1) == (host.OK, 200, 3 << 20, b"")


def test_failures_have_a_code_and_a_reason(fetch, upstream, free_port):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"
    assert fetch(upstream(script(head, CLOSE)).url)[:2] == (SYSTEM, 0)
    assert fetch(upstream(script(head, STALL)).url, timeout=100)[:2] == (host.TIMEOUT, 0)
    assert fetch(upstream(script(STALL)).url, cancel=1)[:2] == (host.CLOSED, 0)
    result, _, _, error = fetch(f"http://127.0.0.1:{free_port()}")
    assert result == SYSTEM and b"refused" in error


def test_post_that_may_have_arrived_is_not_repeated(fetch, upstream):
    origin = upstream(lambda got: got.close() if got.method == "POST" else got.respond())
    assert fetch(origin.url)[0] == host.OK
    assert fetch(origin.url, b"once")[0] == SYSTEM
    assert [request.method for request in origin.requests] == ["GET", "POST"]


@pytest.mark.parametrize("url", ["ftp://[::1]/", "http://a:b@[::1]/", "http://[::1]/a b", "/"])
def test_bad_url_is_refused_at_once(fetch, url):
    result, _, _, error = fetch(url)
    assert result == host.INVALID and b"`url`" in error
