"""Seeded, mutated requests and replies, through edge-cli and through nginx.

What nginx serves, edge-cli must serve with the same meaning, unless the message is of a kind in the
tables below, whose keys are words of nginx.md. All that edge-cli sends, in either direction,
has to pass a reader that takes only what can be framed in one way. EDGE_SEEDS sets how many to try.
"""

import io
import os
import re
from collections import Counter

import pytest

from harness import SOURCE
from harness.mutations import REPLIES, REQUESTS, mutate
from harness.raw import Raw
from harness.settings import WINDOWS
from harness.strict import STATUS_LINE, Ambiguous, Message, StrictUpstream
from harness.strict import read_exactly, read_message

SEEDS = range(int(os.environ.get("EDGE_SEEDS", 400 if WINDOWS else 4000)))
pytestmark = pytest.mark.timeout(60 + len(SEEDS) // 50)

# nginx would take the half-close that ends each request for the client's leaving.
CONFIG = """server {{ listen 127.0.0.1:@http_port@; location / {{ proxy_pass @backend@;
    proxy_ignore_client_abort on; proxy_set_header Via-Proxy 1; {} }} }}"""


def split(message):
    """The first line, the field lines and the body, as nginx tells them apart."""
    head, *body = re.split(rb"\n\r*\n", message.lstrip(b"\r\n"), maxsplit=1)
    start, _, fields = head.partition(b"\n")
    return start + b"\n", fields + b"\n" * bool(fields), b"".join(body)


def in_start(pattern):
    return lambda message: re.search(pattern, split(message)[0])


def in_fields(pattern):
    return lambda message: re.search(b"(?im)" + pattern, split(message)[1])


def after_chunks(message, size_line, line_end):
    """What follows the last chunk's line; None if a line or the end of a chunk is not as given."""
    rest = split(message)[2]
    if not in_fields(rb"^transfer-encoding:\s*chunked")(message):
        return b"\r\n"
    while line := re.match(rb"([0-9a-fA-F]+)[ \t]*" + size_line + line_end, rest):
        size, rest = int(line[1], 16), rest[line.end() :]
        if size == 0:
            return rest
        if not (end := re.match(line_end, rest[size:])):
            break
        rest = rest[size + end.end() :]
    return None


def after_request_chunks(message):
    quoted = rb'"([\t !#-\[\]-~\x80-\xff]|\\[\t -~\x80-\xff])*"'
    return after_chunks(message, rb"(;([\t !#-~\x80-\xff]|" + quoted + rb")*)?", rb"\r\n")


def has_bad_trailer(message):
    field = rb"[!-9;-~\x80-\xff]+:[\t -~\x80-\xff]*\r\n"
    return not re.match(rb"(" + field + rb")*\r\n", after_request_chunks(message))


def has_mixed_line_ends(message):
    head = re.match(rb"(?s).*?\n\r*\n", message.lstrip(b"\r\n"))
    return head and 0 < head[0].count(b"\r\n") < head[0].count(b"\n")


def has_odd_host(message):
    start, fields, _ = split(message)
    hosts = re.findall(rb"(?im)^host: *(.*?) *\r*$", fields) + re.findall(rb"://([^/? ]*)", start)
    plain = rb"([\w-]+\.)*[\w-]+\.?(:[1-9]\d{0,3}|:)?"
    return any(not re.fullmatch(plain, host) for host in hosts)


CONTROL = rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
FRAMING = b"|".join(
    b"".join(b"[^a-z:\\n]*%c" % letter for letter in name)
    for name in (b"contentlength", b"transferencoding")
)
# A line that is not a plain field, with the letters of a framing field's name at its start.
ODD_FRAMING = rb"^(?![\w-]+:)(" + FRAMING + rb")"
# The same in a trailer or behind a bare CR, or with a control byte in the value.
HIDDEN_FRAMING = rb"(?i)[\r\n]((?![\w-]+:)|(?=[^\n]*" + CONTROL + rb"))(" + FRAMING + rb")"

REFUSED_REQUESTS = {
    "a mix of LF and CRLF": has_mixed_line_ends,
    "a bare CR": lambda message: re.search(rb"\r(?!\n)", message),
    "no version": lambda message: not in_start(rb" HTTP/")(message),
    "`#` in its target": in_start(rb"#"),
    "a scheme other than `http` and `https`": in_start(rb" (?!(?i:https?):)[\w.+-]+://"),
    "`..` set off by backslashes": in_start(rb"\\\.\.|\.\.\\"),
    "a host that is no name or address": has_odd_host,
    "a field line without a colon": in_fields(rb"^[^:\n]*$(?=\n)"),
    "a control byte in a field": in_fields(CONTROL),
    "a name that resembles a framing field's": in_fields(ODD_FRAMING),
    "a malformed chunk line": lambda message: after_request_chunks(message) is None,
    "a malformed trailer": has_bad_trailer,
}
REFUSED_REPLIES = {
    "no valid status line": lambda m: not re.match(rb"HTTP/1\.\d+ +[1-9]\d\d( [^\r\n]*)?\r?\n", m),
    "a bare CR": lambda m: re.search(rb"\n\r\r+\n", m),
    "is chunked on HTTP/1.0": lambda m: re.match(rb"(?is)HTTP/1\.0+ .*\ntransfer-encoding:", m),
    "a name that resembles a framing field's": lambda m: re.search(HIDDEN_FRAMING, m),
    "a malformed chunk line": lambda m: after_chunks(m, rb"(;[^\r\n]*)?", rb"\r?\n") is None,
}


def converse(server, message):
    with Raw(server.endpoint) as connection:
        connection.send(message).half_close()
        return connection.read_to_close()


def read_from_nginx(file):
    """nginx sends one request on a connection, with its length, and may pass odd bytes on."""
    lines = list(iter(lambda: file.readline() or read_exactly(file, 1), b"\r\n"))
    lengths = re.findall(rb"(?m)^Content-Length: (\d+)", b"".join(lines))
    return Message(tuple(lines[0].split()[:2]), [], read_exactly(file, int(*lengths[:1])))


def first_passed_on(server, backend, message):
    """What the upstream got, if the first answer was the upstream's."""
    seen = len(backend.requests)
    answers = converse(server, message).replace(b"HTTP/1.1 100 Continue\r\n\r\n", b"")
    is_served = re.match(rb"HTTP/1.1 200 OK\r\n(.+\r\n)*X-Served", answers)
    return backend.requests[seen] if is_served else None


def assert_all_are_explained(refused, kinds):
    reasons = {m: next((name for name, has in kinds.items() if has(m)), None) for m in refused}
    print(Counter(reasons.values()))
    unexplained = [message for message, reason in reasons.items() if not reason]
    assert not unexplained, "\n".join(map(repr, unexplained[:50]))


def test_requests(edge):
    with StrictUpstream() as ours, StrictUpstream(closes=True, read=read_from_nginx) as theirs:
        server = edge(CONFIG.format(""), backend=ours.url)
        nginx = edge.nginx(CONFIG.format(""), backend=theirs.url)
        refused, changed, served = [], [], 0
        for message in dict.fromkeys(mutate(REQUESTS, seed) for seed in SEEDS):
            our = first_passed_on(server, ours, message)
            their = first_passed_on(nginx, theirs, message)
            served += bool(our and their)
            if their and not our:
                refused.append(message)
            elif their and (our.start[0], our.body) != (their.start[0], their.body):
                changed.append(message)
            elif their and our.start != their.start and not in_start(rb"(?i)/\.|/%2e|//")(message):
                changed.append(message)
        assert served > len(SEEDS) / 20
        assert all(request.values(b"via-proxy") == [b"1"] for request in ours.requests)
    assert changed == []
    assert_all_are_explained(refused, REFUSED_REQUESTS)


def test_streamed_requests_are_framed_in_one_way(edge):
    with StrictUpstream() as backend:
        server = edge(CONFIG.format("proxy_request_buffering off;"), backend=backend.url)
        # A request that is framed wrongly would take some of the next for its own.
        messages = dict.fromkeys(mutate(REQUESTS[2:], seed) + REQUESTS[0] for seed in SEEDS)
        answers = sum(converse(server, message).count(b"HTTP/1.1 ") for message in messages)
        assert len(SEEDS) / 10 < len(backend.requests) <= answers
        assert all(request.values(b"via-proxy") == [b"1"] for request in backend.requests)


def whole_response(server, number, read):
    """The status and the body, unless the proxy refused the reply or cut it."""
    with Raw(server.endpoint) as connection:
        connection.send(f"GET /{number} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
        try:
            status, body = read(connection.read_to_close())
        except EOFError:
            return None
    return None if status == b"502" else (status, body)


def read_ours(received):
    file = io.BytesIO(received)
    while (response := read_message(file, STATUS_LINE)).start[0].startswith(b"1"):
        pass
    assert file.read() == b""
    return response.start[0], response.body


def read_theirs(received):
    """nginx passes odd fields on, so this trusts it only if there is one that frames the body."""
    head, _, body = received.partition(b"\r\n\r\n")
    status = re.match(rb"HTTP/1.1 ([2-9]\d\d)", head)
    framing = re.findall(rb"(?im)^(content-length: |transfer-encoding: )0*(\w+)", head)
    if not status or len(framing) > 1:
        raise EOFError
    plain = b"\r\n".join([b"HTTP/1.1 200 OK", *map(b"".join, framing), b"", body])
    try:
        return status[1], read_message(io.BytesIO(plain), STATUS_LINE).body
    except Ambiguous:
        raise EOFError from None


def test_replies(edge):
    replies = list(dict.fromkeys(mutate(REPLIES, seed) for seed in SEEDS))

    def answer(request):
        return replies[int(request.start[1][1:])]

    with StrictUpstream(answer, closes=True) as backend:
        config = CONFIG.format("proxy_http_version 1.1; proxy_set_header Connection close;")
        server, nginx = (start(config, backend=backend.url) for start in (edge, edge.nginx))
        refused, served = [], 0
        for number, reply in enumerate(replies):
            our = whole_response(server, number, read_ours)
            their = whole_response(nginx, number, read_theirs)
            served += bool(our and our == their)
            if their and our != their:
                refused.append(reply)
        assert served > len(SEEDS) / 20
    assert_all_are_explained(refused, REFUSED_REPLIES)


def test_every_kind_is_documented():
    page = " ".join((SOURCE / "docs/reference/nginx.md").read_text().split())
    assert [words for words in REFUSED_REQUESTS | REFUSED_REPLIES if words not in page] == []
