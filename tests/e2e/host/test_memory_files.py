"""Files that a C host gives as bytes: tests/e2e/host/files.c."""

import gzip

import pytest

from harness import host

LARGE = bytes(number % 251 for number in range(300000))


@pytest.fixture(autouse=True)
def server(edge):
    return host.start(edge)


def test_files_have_ranges_validators_and_codings(client):
    whole = client.get("/files/deep/large.txt")
    assert (whole.body, whole.headers["accept-ranges"]) == (LARGE, "bytes")
    etag = whole.headers["etag"]
    part = client.get("/deep/large.txt", {"range": "bytes=1000-", "if-range": etag})
    assert (part.status, part.body) == (206, LARGE[1000:])
    assert client.get("/deep/large.txt", {"if-none-match": etag}).status == 304
    for _ in range(2):
        packed = client.get("/files/deep/large.txt", {"accept-encoding": "gzip"})
        assert gzip.decompress(packed.body) == LARGE
    plain, small = (client.get("/files/app.js", {"accept-encoding": c}) for c in ("identity", "br"))
    assert (plain.text, small.text, small.headers["content-encoding"]) == ("plain", "small", "br")
    assert plain.headers["etag"].split("-")[0] != small.headers["etag"].split("-")[0]


@pytest.mark.versions("http1")
def test_paths_behave_as_in_a_directory(client):
    front = client.get("/files/")
    assert (front.text, front.headers["content-type"]) == ("<h1>Front</h1>", "text/html")
    assert front.headers["last-modified"] == "Fri, 02 Jan 1970 00:00:00 GMT"
    assert client.get("/deep/missing").text == front.text
    assert client.get("/files/deep").headers["location"] == "/files/deep/"
    empty = client.get("/files/empty.txt")
    assert (empty.status, empty.body) == (200, b"")
    assert client.get("/files/deep/").status == 403
    for target in ("/files/missing", "/files/app.js/", "/files/../secret", "/files/%2e%2e/secret"):
        assert client.get(target).status == 404
