"""sub_filter and gunzip, beside nginx."""

import gzip
import random
import threading

import pytest

from harness import READ_BODY, Aborted, reply, script

HTML = {"Content-Type": "text/html"}
HEADERS = ["content-encoding", "content-length", "accept-ranges", "last-modified", "vary"]
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def summary(response):
    is_weak = response.headers.get("etag", "")[:2]
    return response.status, response.body, is_weak, [response.headers.get(n) for n in HEADERS]


def test_substitutions_are_those_of_nginx(edge, client, write):
    chance = random.Random(1)
    site = "root @folder@/www; types { text/html html; text/css css; }"
    paths = []
    for number in range(24):
        words = {"".join(chance.choices("abc", k=chance.randint(1, 5))) for _ in range(3)}
        rules = "".join(f"sub_filter {word} '<{word}>';" for word in sorted(words))
        once = chance.choice(["on", "off"])
        site += f"location /{number}/ {{ {rules} sub_filter_once {once}; }}"
        write(f"www/{number}/a.html", "".join(chance.choices("abcAB", k=40_000)))
        paths.append(f"/{number}/a.html")
    site += """sub_filter $arg_from [$uri]; sub_filter b ""; sub_filter_last_modified on;
        location /css/ { sub_filter_types text/css; }"""
    for name in "a.html", "a.css", "css/a.css", "css/a.html":
        write(f"www/{name}", "one Two two b")
        paths += [f"/{name}?from=tWO", f"/{name}"]
    edge(site)
    theirs = edge.nginx(site).client("http1")
    for path in paths:
        assert summary(client.get(path)) == summary(theirs.get(path)), path
    for method, headers in ("HEAD", {}), ("GET", {"range": "bytes=1-2"}):
        request = method, "/0/a.html", headers
        assert summary(client.request(*request)) == summary(theirs.request(*request))
    assert client.get("/a.css", {"range": "bytes=1-2"}).text == "ne"


def test_a_match_spans_reads_and_only_its_start_is_held_back(edge, client, upstream):
    more = threading.Event()
    rest = chunk(b"d") + chunk(b"le nee") + chunk(b"")
    backend = upstream(script(READ_BODY, CHUNKED + chunk(b"first nee"), more, rest))
    edge("location / { proxy_pass @backend@; sub_filter needle pin; }", backend=backend.url)
    stream = client.open("GET", "/")
    assert stream.read() == b"first "
    more.set()
    assert stream.response().body.endswith(b"pin nee")


def test_a_long_near_miss_at_every_byte_is_no_burden(edge, write):
    # A search that started afresh at each byte would need 30 billion steps.
    write("www/a.html", "a" * 4_000_000 + "b")
    server = edge("root @folder@/www; sub_filter $arg_text !;")
    assert server.client("http1").get(f"/a.html?text={'a' * 8000}b").body == b"a" * 3_992_000 + b"!"


def test_compression_never_reuses_a_body_that_was_made_for_another(edge, client, write):
    write("www/a.html", "Dear NAME, " + "and so on " * 20)
    edge("root @folder@/www; gzip on; sub_filter NAME $arg_name;")
    for name in "Ann", "Bob":
        body = client.get(f"/a.html?name={name}", {"accept-encoding": "gzip"}).body
        assert gzip.decompress(body).startswith(f"Dear {name},".encode())


def test_decoding_is_as_in_nginx(edge, client, write, upstream):
    text = random.Random(1).randbytes(50_000).hex().encode()
    write("www/a.html.gz", gzip.compress(text) + gzip.compress(b"second member"))
    coded = HTML | {"Content-Encoding": "gzip", "ETag": '"a"'}
    backend = upstream(reply(200, gzip.compress(b"an old name"), coded))
    site = """root @folder@/www; gunzip on; gzip_static always; gzip_vary on;
        location /up { proxy_pass @backend@; sub_filter old new; }"""
    edge(site, backend=backend.url)
    theirs = edge.nginx(site, backend=backend.url).client("http1")
    for request in [
        ("GET", "/a.html", {}),
        ("HEAD", "/a.html", {}),
        ("GET", "/a.html", {"range": "bytes=0-9"}),
        ("GET", "/a.html", {"accept-encoding": "gzip"}),
        ("GET", "/a.html", {"accept-encoding": "gzip;q=0, br"}),
        ("GET", "/a.html", {"accept-encoding": "gzip", "via": "1.1 proxy"}),
        ("GET", "/up", {}),
    ]:
        assert summary(client.request(*request)) == summary(theirs.request(*request)), request
    assert client.get("/up").text == "an new name"


@pytest.mark.parametrize("damage", [lambda good: good[:-3], lambda good: good[:-5] + b"wrong"])
def test_damaged_gzip_never_looks_whole(edge, client, upstream, damage):
    backend = upstream(reply(200, damage(gzip.compress(b"text")), {"Content-Encoding": "gzip"}))
    server = edge("location / { proxy_pass @backend@; gunzip on; }", backend=backend.url)
    with pytest.raises(Aborted):
        client.get("/")
    server.wait_for_log("can't decode the gzip response")


def test_a_gzip_bomb_is_decoded_only_as_it_is_read(edge, write):
    write("www/a.gz", gzip.compress(bytes(16 << 20)) * 64)
    server = edge("root @folder@/www; gunzip on; gzip_static always;")
    before = server.rss()
    assert server.client("http1").open("GET", "/a").read()
    assert server.client("http1").get("/absent").status == 404
    assert server.rss() - before < 16 << 20


def test_explain_lists_the_filters(edge):
    site = "server { listen 127.0.0.1:80; gunzip on; sub_filter a b; }"
    steps = edge.run("explain", "http://127.0.0.1/", config=site).stdout
    assert steps.index("gzip is decoded") < steps.index("texts in the body are replaced")
