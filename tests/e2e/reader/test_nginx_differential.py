"""The configs in configs/, on edge-cli and on nginx: the same responses, the same sent upstream.

A line "#> METHOD URL | Name: value | ..." in one is a request. The upstream answers with the status
in `Answer`, and with a header for each `Answer-NAME`. Each function in DEPARTURES evens out one
difference, and its docstring is the words of docs/reference/nginx.md that own up to it.
"""

import gzip
import re
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path

import pytest

from harness import SOURCE, Aborted
from harness.users import sha_hash

CONFIGS = sorted((Path(__file__).parent / "configs").glob("*.conf"))
FILES = "index.html 404.html 50x.html sw.js assets/app.css uploads/a.png".split()
FILES += [".well-known/acme-challenge/token"]
TYPES = """types { text/html html; text/css css; application/javascript js; image/png png; }
"""


@dataclass
class Message:
    """A response and its status, or a request and its line."""

    start: object
    headers: dict
    body: bytes


@dataclass
class Outcome:
    response: Message
    upstream: list


def message(start, headers, body):
    names = {name.lower() for name, _ in headers}
    return Message(start, {name: headers.get_all(name) for name in names}, bytes(body))


def own_name(ours, theirs):
    """`Server` is `edge`"""
    for response, name in (ours.response, "edge"), (theirs.response, "nginx"):
        for index, value in enumerate(response.headers.get("server", [])):
            value = re.sub(f"^{name}", "NAME", value)
            response.headers["server"][index] = re.sub("^NAME/.+", "NAME/VERSION", value)


def built_in_pages(ours, theirs):
    """the built-in error pages are shorter"""
    if b"<center>nginx" in theirs.response.body and b"<!doctype html>" in ours.response.body:
        for response in ours.response, theirs.response:
            response.body = b"a built-in page"
            response.headers.pop("content-length", None)


def kept_connections(ours, theirs):
    """Upstreams get HTTP/1.1 on pooled connections"""
    for our, their in zip(ours.upstream, theirs.upstream):
        if "connection" not in our.headers:
            their.headers.pop("connection", None)


def forwarded_headers(ours, theirs):
    """`X-Forwarded-For`, `X-Forwarded-Proto`, `X-Forwarded-Host` and `X-Real-IP` are sent"""
    for our, their in zip(ours.upstream, theirs.upstream):
        for name in "x-forwarded-for", "x-forwarded-proto", "x-forwarded-host", "x-real-ip":
            if name not in their.headers:
                our.headers.pop(name)


def advertised_http3(ours, theirs):
    """A site with a QUIC listener sends `Alt-Svc` itself"""
    if ours.response.headers.get("alt-svc", [""])[0].startswith("h3="):
        del ours.response.headers["alt-svc"]


def own_framing(ours, theirs):
    """ignores hop-by-hop names and `Content-Length`"""
    if theirs.response.start == 204:
        theirs.response.headers.pop("content-length", None)


def ranges_are_offered(ours, theirs):
    """A 206 has `Accept-Ranges` too"""
    if ours.response.start == 206:
        ours.response.headers.pop("accept-ranges")


def methods_are_listed(ours, theirs):
    """a 405 for a file has `Allow`"""
    if ours.response.start == 405:
        ours.response.headers.pop("allow")


DEPARTURES = [own_name, built_in_pages, kept_connections, forwarded_headers]
DEPARTURES += [advertised_http3, own_framing, ranges_are_offered, methods_are_listed]


def answer(request):
    headers = [(name[7:], value) for name, value in request.headers if name.startswith("Answer-")]
    request.read_body()
    headers += [("Content-Type", "text/x-answer"), ("Server", "application")]
    request.respond(int(request.headers.get("answer", 200)), "from the upstream", headers)


def settle(response, server):
    """Takes out what differs from one run to the next, and HTTP/1's framing."""
    headers = response.headers
    ports = f":({server.endpoint.http_port}|{server.endpoint.https_port})"
    for name, values in headers.items():
        headers[name] = [re.sub(ports, ":PORT", value) for value in values]
    if "date" in headers:
        now = parsedate_to_datetime(headers.pop("date")[0])
        if "expires" in headers and 2000 < now.year:
            expires = parsedate_to_datetime(headers["expires"][0])
            if 1970 < expires.year < 2037:
                headers["expires"] = round((expires - now).total_seconds() / 60)
    if headers.get("content-encoding") == ["gzip"]:
        response.body = gzip.decompress(response.body)
        headers.pop("content-length", None)
    for name in "connection", "transfer-encoding":
        headers.pop(name, None)
    return response


def observe(server, backend, line):
    start, *fields = line.split(" | ")
    method, scheme, host, target = re.fullmatch(r"(\w+) (\w+)://([^/]+)(.*)", start).groups()
    headers = {"host": host} | dict(field.split(": ", 1) for field in fields)
    body = b"a body" if method in ("POST", "PUT") else None
    seen = len(backend.requests)
    client = server.client("https" if scheme == "https" else "http1")
    try:
        response = client.request(method, target, headers, body)
    except Aborted as broken:
        response = broken.response
    sent = [message(f"{r.method} {r.target}", r.headers, r.body) for r in backend.requests[seen:]]
    return Outcome(settle(message(response.status, response.headers, response.body), server), sent)


def differences(ours, theirs):
    if len(ours.upstream) != len(theirs.upstream):
        yield f"upstream got {ours.upstream}, but from nginx {theirs.upstream}"
    for our, their in [(ours.response, theirs.response), *zip(ours.upstream, theirs.upstream)]:
        parts = [{"start": m.start, "body": m.body} | m.headers for m in (our, their)]
        for name in parts[0].keys() | parts[1].keys():
            if parts[0].get(name) != parts[1].get(name):
                yield f"{our.start}: {name} is {parts[0].get(name)}, not {parts[1].get(name)}"


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_config_serves_as_on_nginx(edge, upstream, write, free_port, path):
    for name in FILES:
        write(f"site/{name}", f"{name}\n" * 30)
    write("users", f"ann:{sha_hash('secret')}\n")
    backend, config = upstream(answer), TYPES + path.read_text()
    values = {"app": backend.address, "closed": free_port()}
    servers = [start(config, **values) for start in (edge, edge.nginx)]
    lines = re.findall(r"(?m)^#> (.*)", config)

    found = []
    for line in lines:
        outcomes = [observe(server, backend, line) for server in servers]
        for even_out in DEPARTURES:
            even_out(*outcomes)
        found += [f"{line}\n    {difference}" for difference in differences(*outcomes)]
    assert lines
    assert not found, "\n".join(found)


def test_every_departure_is_documented():
    page = " ".join((SOURCE / "docs/reference/nginx.md").read_text().split())
    assert [f.__doc__ for f in DEPARTURES if f.__doc__ not in page] == []
    assert len(CONFIGS) >= 12
