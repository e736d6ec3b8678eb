"""Multipart uploads, and hooks that read the body: tests/e2e/host/bodies.c."""

import zlib

import pytest

from harness import echo, generate, host

TYPE = {"content-type": 'multipart/form-data; boundary="b"'}
END = b"--b--\r\n"


def part(parameters, content=b"x", more=""):
    head = f"--b\r\nContent-Disposition: form-data; {parameters}\r\n{more}\r\n"
    return head.encode() + content + b"\r\n"


def line(name, filename, kind, content):
    return f"{name}|{filename}|{kind}|{len(content)}|{zlib.adler32(content)}\n"


@pytest.fixture
def backend(upstream):
    return upstream(echo)


@pytest.fixture(autouse=True)
def server(edge, backend):
    return host.start(edge, backend.url, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})


def test_curl_uploads_a_large_file_in_little_memory(server, curl, folder):
    image = b"".join(generate(30 << 20)) + b"\r\n--\r\n\r"
    (folder / "a b.bin").write_bytes(image)
    assert curl("/parts", "-F", "warm=up").status == 200
    before = server.rss()
    done = curl("/parts", "-F", "note=héllo", "-F", f"paused=@{folder}/a b.bin;type=a/b")
    expected = line("note", "-", "text/plain", "héllo".encode())
    assert done.stdout.decode() == expected + line("paused", "a b.bin", "a/b", image)
    assert server.rss() - before < 15 << 20


def test_a_file_comes_in_large_pieces_whatever_its_bytes(server, client):
    image = b"\r\x00\r\n\r\n--a" * 10000
    response = client.post("/parts", TYPE, part("name=a", image) + END)
    assert response.text == line("a", "-", "text/plain", image)
    assert int(response.headers["x-pieces"]) < 1000


def test_parts_may_arrive_a_byte_at_a_time(client):
    tricky = b"\r\n-\r\r\n--\r\n--a"
    body = b"preamble\r\n" + part("name=a", tricky) + part('name="b"', b"") + END + b"epilogue"
    response = client.post("/parts", TYPE, [bytes([byte]) for byte in body])
    assert response.text == line("a", "-", "text/plain", tricky) + line("b", "-", "text/plain", b"")


@pytest.mark.versions("http1")
@pytest.mark.parametrize(
    "written, seen",
    [
        ('"../../etc/passwd"', "passwd"),
        (r'"C:\Users\ann\a.txt"', "a.txt"),
        ('".."', ""),
        ('""', ""),
        (r'"say \"hi\"; ok.txt"', 'say "hi"; ok.txt'),
        ("é.txt; filename*=utf-8''%C3%A9.txt", "é.txt"),
    ],
)
def test_file_name_has_no_folders(client, written, seen):
    response = client.post("/parts", TYPE, part(f"name=f; filename={written}") + END)
    assert response.text == line("f", seen, "text/plain", b"x")


FAULTS = {
    "cut short": (400, part("name=a")),
    "no name": (400, part('filename="a"') + END),
    "two names": (400, part("name=a; name=b") + END),
    "open quote": (400, part('name="a') + END),
    "boundary inside": (400, part("name=a", b"\r\n--bb") + END),
    "encoded": (400, part("name=a", more="Content-Transfer-Encoding: base64\r\n") + END),
    "long head": (400, part("name=" + "a" * 5000) + END),
    "too many": (413, part("name=a") * 6 + END),
    "refused by the host": (403, part("name=refused") + END),
}


@pytest.mark.parametrize("status, body", FAULTS.values(), ids=FAULTS)
def test_faulty_upload_is_never_taken_as_whole(server, client, status, body):
    assert client.post("/parts", TYPE, part("name=first") + body).status == status
    host.wait_for_log(server, client, "upload ended")
    assert "whole upload" not in server.stderr


@pytest.mark.parametrize("kind", ["a/b", "multipart/form-data", "multipart/mixed; boundary=b"])
def test_other_type_of_body_gets_415(client, kind):
    assert client.post("/parts", {"content-type": kind}, END).status == 415


def test_client_that_leaves_ends_the_upload(server, client):
    stream = client.open("POST", "/parts", TYPE, has_body=True)
    stream.send(part("name=a") + part("name=b", b"x" * 200000))
    host.wait_for_log(server, client, "first part is in")
    stream.cancel()
    host.wait_for_log(server, client, f"upload ended {host.CLOSED}")
    assert "whole upload" not in server.stderr


def test_whole_multipart_body_is_a_form(client):
    file = part('name="field"; filename="a"', b"a file")
    assert client.post("/field", TYPE, file + part("name=field", b"a+\r\n") + END).text == "a+\r\n"
    assert client.post("/field", TYPE, part("name=field", b"a\0b") + END).text == "-"
    assert client.post("/field", TYPE, part("name=field") + part("name=cut")).text == "-"


@pytest.mark.parametrize("is_streamed", [False, True])
def test_hooks_read_the_body_and_the_upstream_still_gets_it(client, backend, is_streamed):
    body = b"abcdefgh" * 25000
    assert client.post("/inspected", body=[body] if is_streamed else body).status == 200
    assert backend.last.body == body
    assert backend.last.headers["x-first"] == backend.last.headers["x-second"] == "200000"


def test_hook_refuses_by_the_body_and_by_its_size(client, backend):
    assert client.post("/inspected", body="a forbidden word").status == 403
    assert client.post("/inspected", body=b"a" * 200001).status == 413
    assert client.post("/inspected", body=[b"a" * 300001]).status == 413
    assert not backend.requests
    assert client.get("/inspected").status == 200
    assert backend.last.headers["x-first"] == "0"
