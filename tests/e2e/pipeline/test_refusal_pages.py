"""The error pages for 494 to 497, beside nginx."""

import pytest

from harness import Authority

PAGES = """error_page 494 /why/large; error_page 495 /why/bad; error_page 496 =403 /why/none;
    location /why/ { internal; return 200 "$uri $request_uri"; }
    location / { return 200 secret; }"""


def plain_request(server):
    connection = server.raw(port=server.endpoint.https_port)
    connection.send(b"GET /a?b HTTP/1.1\r\nHost: a.test\r\n\r\n")
    return connection.response()


def test_plain_http_on_a_tls_port_is_told_so(edge):
    response = plain_request(edge("return 200 secret;"))
    assert response.status == 400 and "HTTPS port" in response.text


@pytest.mark.parametrize(
    "page", ["497 =301 https://$host$request_uri", "497 /why/plain", "497 =200 @plain"]
)
def test_plain_http_gets_its_page(edge, page):
    site = f"error_page {page}; location @plain {{ return 200 $scheme; }} {PAGES}"
    ours, theirs = plain_request(edge(site)), plain_request(edge.nginx(site))
    assert ours.status == theirs.status
    assert ours.headers.get("location", ours.text) == theirs.headers.get("location", theirs.text)


def test_a_large_head_gets_its_page(edge, client):
    site = "large_client_header_buffers 2 1k; " + PAGES
    edge(site)
    clients = [client, edge.nginx(site).client("http1")]
    for response in (each.get("/a", {"cookie": "a" * 2500}) for each in clients):
        assert (response.status, response.text) == (400, "/why/large /a")


@pytest.mark.versions("https", "h2", "h3")
@pytest.mark.parametrize("mode", ["on", "optional"])
def test_certificates_are_judged_after_the_handshake(edge, version, folder, ca, mode):
    site = f"ssl_verify_client {mode}; ssl_client_certificate @ca@; {PAGES}"
    (folder / "other").mkdir()
    identities = [None, Authority(folder / "other").issue("stranger"), ca.issue("friend")]

    def answers(server, version):
        responses = [server.client(version, certificate=each).get("/a") for each in identities]
        return [(response.status, response.text) for response in responses]

    ours = answers(edge(site), version)
    assert ours == answers(edge.nginx(site), "https")
    assert ours[1:] == [(400, "/why/bad /a"), (200, "secret")]


def test_a_page_for_one_refusal_does_not_admit_the_other(edge):
    site = """ssl_verify_client on; ssl_client_certificate @ca@; error_page 495 /bad;
        return 200 secret;"""
    response = edge(site).client("https").get("/")
    assert response.status == 400 and "no certificate" in response.text
