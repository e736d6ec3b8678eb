"""uWSGI, with TLS and without, and SCGI, all with a real uWSGI server."""

import contextlib
import hashlib
import json
from pathlib import Path

import pytest

from harness import generate
from harness.applications import read_uwsgi, uwsgi
from harness.ports import PortPool

pytestmark = pytest.mark.usefixtures("debian_files")

TRUST = "uwsgi_ssl_trusted_certificate @ca@;"
SITES = {
    "uwsgi": "location / { include uwsgi_params; uwsgi_pass @plain@; }",
    "suwsgi": "location / { include uwsgi_params; uwsgi_pass suwsgi://@secure@; " + TRUST + " }",
    "scgi": "location / { include scgi_params; scgi_pass @scgi@; }",
}
each_protocol = pytest.mark.parametrize("protocol", SITES)


@pytest.fixture(scope="module")
def addresses(ca):
    leaf = ca.issue("127.0.0.1")
    with contextlib.closing(PortPool()) as ports:
        plain, secure, scgi = (f"127.0.0.1:{ports.take()}" for _ in range(3))
        sockets = {"socket": plain, "suwsgi-socket": f"{secure},{leaf.cert},{leaf.key}"}
        application = Path(__file__).with_name("wsgi_probe.py")
        with uwsgi(application, sockets | {"scgi-socket": scgi}, "--master", "--processes=3"):
            yield {"plain": plain, "secure": secure, "scgi": scgi}


@each_protocol
def test_requests_and_responses_pass(edge, client, addresses, protocol):
    edge(SITES[protocol], **addresses)
    headers = [("x-a", "1"), ("x-a", "2"), ("proxy", "forged")]
    got = json.loads(client.post("/a%20b?q=%26", headers, generate(200_000)).text)
    assert got["digest"] == hashlib.sha1(b"".join(generate(200_000))).hexdigest()
    assert (got["CONTENT_LENGTH"], got["QUERY_STRING"]) == ("200000", "q=%26")
    assert got["HTTP_X_A"] == "1, 2" and not {"HTTP_PROXY", "HTTP_TRANSFER_ENCODING"} & set(got)
    moved = client.get("/moved")
    assert (moved.status, moved.headers.get_all("set-cookie")) == (303, ["a=1", "b=2"])
    assert client.get("/stream").body == b"".join(bytes([n]) * 10_000 for n in range(30))
    assert client.head("/").status == 200


@each_protocol
@pytest.mark.versions("http1")
def test_application_that_dies_midway_gives_an_abort(edge, client, addresses, protocol):
    edge(SITES[protocol], **addresses)
    got = client.get("/die", allow_abort=True)
    assert got.aborted or got.status == 502
    assert client.get("/").status == 200


@each_protocol
def test_parameters_are_the_same_as_on_nginx(edge, addresses, protocol):
    def observe(server):
        answer = server.client("http1").get("/a%20b//c?q=%26", {"host": "a.test", "x-a": "b"})
        told = json.loads(answer.text)
        return {name: value for name, value in told.items() if "PORT" not in name}

    site = SITES[protocol]
    assert observe(edge(site, **addresses)) == observe(edge.nginx(site, **addresses))


@pytest.mark.versions("http1")
def test_certificate_is_checked_whatever_the_proxy_is_told(edge, client, addresses):
    config = """
        include uwsgi_params; proxy_ssl_verify off;
        location / { uwsgi_pass suwsgi://@secure@; uwsgi_ssl_name other.test; @trust@ }
        location /lax { uwsgi_pass $arg_to; uwsgi_ssl_verify off; }"""
    server = edge(config.replace("@trust@", TRUST), **addresses)
    assert client.get("/").status == 502
    server.wait_for_log("uwsgi_ssl_name")
    assert client.get(f"/lax?to=suwsgi://{addresses['secure']}").status == 200
    assert client.get(f"/lax?to=uwsgi://{addresses['plain']}").status == 200


def test_a_string_ends_the_packet_as_in_nginx(edge, mock):
    application = mock(read=read_uwsgi)
    application.reply = b"HTTP/1.1 200 OK\r\n\r\n"
    for start in (edge, edge.nginx):
        server = start(f"location / {{ uwsgi_pass {application.address}; uwsgi_string end; }}")
        assert server.client("http1").get("/").status == 200
        packet = application.requests[-1]
        assert packet[:4 + int.from_bytes(packet[1:3], "little")].endswith(b"end")


@pytest.mark.versions("http1")
def test_modifiers_limits_and_bad_replies(edge, client, mock):
    application = mock(read=read_uwsgi)
    location = "location / { uwsgi_pass @app@; uwsgi_modifier1 9; uwsgi_modifier2 7; }"
    edge("large_client_header_buffers 4 64k;" + location, app=application.address)
    for application.reply in (b"", b"HTTP/1.1 200 OK\r\nA: b\r\n", b"HTTP/1.1 two\r\n\r\n"):
        assert client.get("/").status == 502
    application.reply = b"Location: /x\n\n"
    assert client.get("/").status == 302
    assert (application.requests[-1][0], application.requests[-1][3]) == (9, 7)
    assert client.get("/", {"x-a": "a" * 40_000, "x-b": "b" * 40_000}).status == 431
