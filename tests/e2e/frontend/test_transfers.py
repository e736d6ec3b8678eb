"""Very large and very slow transfers, through edge-cli and through a C host."""

import json
import os
import shlex
import subprocess
import zlib

import pytest

from harness import BUILD, SOURCE, STALL, generate, generated, peer, wait_until

GIGABYTE = 1 << 30
# With fewer, the heap's own slack would be a large part of the figure for each.
TRANSFERS = 60
CONFIG = """root www; client_max_body_size 0; proxy_max_temp_file_size 2m;
location /api/ { proxy_pass @backend@; }
location /streamed/ { proxy_pass @backend@; proxy_request_buffering off; }"""


@pytest.fixture(params=["edge-cli", "host"])
def gateway(request, edge, write):
    """Starts a server with files in www/ and `backend` under /api/."""
    write("www/index.html", "welcome")

    def start(backend):
        # ASan would otherwise keep all freed memory, and hide what the server holds.
        env = {"ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"}
        if request.param == "edge-cli":
            return edge(CONFIG, backend=backend.url, env=env)
        addresses = ["127.0.0.1:@http_port@", "127.0.0.1:@https_port@"]
        arguments = [*addresses, "@cert@", "@key@", "www", backend.url]
        return edge.program([BUILD / "examples/gateway", *arguments], env=env)

    return start


def checksum(pieces):
    size = value = 0
    for piece in pieces:
        size, value = size + len(piece), zlib.crc32(piece, value)
    return f"{size} {value}"


@pytest.fixture(scope="session")
def gigabyte_checksum():
    return checksum(generate(GIGABYTE))


def start_curl(endpoint, version, *options):
    command = [peer("curl"), "-qsS", "--http1.1", "--noproxy", "*", "--cacert", endpoint.ca_path]
    command += [*options, endpoint.url(version, "/api/big", "127.0.0.1")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@pytest.mark.versions("http1", "https")
@pytest.mark.timeout(240)
def test_curl_gets_a_file_and_moves_a_gigabyte_each_way(
    gateway, curl, upstream, endpoint, version, gigabyte_checksum
):
    def backend(request):
        if request.method == "GET":
            generated(GIGABYTE)(request)
        else:
            request.respond(200, checksum(request.chunks()))

    server = gateway(upstream(backend))
    assert curl("/").stdout == b"welcome"
    before = server.rss()

    with start_curl(endpoint, version) as download:
        assert checksum(iter(lambda: download.stdout.read(1 << 20), b"")) == gigabyte_checksum
    with start_curl(endpoint, version, "--upload-file", "-") as upload:
        upload.stdin.writelines(generate(GIGABYTE))
        assert upload.communicate()[0].decode() == gigabyte_checksum
    assert (download.returncode, upload.returncode) == (0, 0)
    assert server.rss() - before < 8 << 20


def wait_until_still(progress):
    readings = []

    def is_still():
        readings.append(progress())
        return len(readings) > 20 and readings[-20] == readings[-1]

    wait_until(is_still, "the transfers to block")


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize(
    "gateway, direction",
    [("edge-cli", "download"), ("edge-cli", "upload"), ("host", "download")],
    indirect=["gateway"],
)
def test_slow_transfer_holds_under_256_kb(gateway, raw, upstream, tls, direction):
    backend = upstream(generated(GIGABYTE) if direction == "download" else STALL)
    server = gateway(backend)
    uploaded = [0]

    def push(connection):
        connection.socket.setblocking(False)
        try:
            while True:
                uploaded[0] += connection.socket.send(bytes(1 << 16))
        except OSError as error:
            assert isinstance(error, BlockingIOError) or "did not complete" in str(error)

    def start_transfers(count):
        method, length = ("GET", 0) if direction == "download" else ("PUT", GIGABYTE)
        target = "/streamed/" if length else "/api/"
        head = f"{method} {target} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n"
        connections = [raw(tls=tls).send(head) for _ in range(count)]

        def progress():
            for connection in connections if length else []:
                push(connection)
            return len(backend.requests), uploaded[0], sum(r.sent for r in backend.requests)

        wait_until_still(progress)

    start_transfers(4)
    before = server.rss()
    start_transfers(TRANSFERS)
    assert len(backend.requests) == 4 + TRANSFERS
    assert (server.rss() - before) / TRANSFERS < 256_000
    backend.stop()


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_unfinished_buffered_upload_holds_under_256_kb(gateway, raw, upstream, tls):
    backend = upstream()
    server = gateway(backend)

    def start_transfers(count):
        for _ in range(count):
            head = "PUT /api/ HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000\r\n\r\n"
            raw(tls=tls).send(head).send(generate(2_000_000))
        wait_until_still(server.rss)

    start_transfers(4)
    before = server.rss()
    start_transfers(TRANSFERS)
    assert (server.rss() - before) / TRANSFERS < 256_000
    assert not backend.connections


def test_sample_program_builds_with_pkg_config_and_serves(
    edge, folder, write, upstream, raw, free_port
):
    backend = upstream()
    write("public/index.html", "hello")
    source = (SOURCE / "examples/hello.c").read_text()
    moved = source.replace("127.0.0.1:3000", backend.address)
    port = free_port()
    write("hello.c", moved.replace("127.0.0.1:8080", f"127.0.0.1:{port}"))
    install = ["meson", "install", "--no-rebuild", "--quiet"]
    subprocess.run([*install, "-C", BUILD, "--destdir", folder / "root"], check=True)
    (description,) = (folder / "root").rglob("libedge.pc")
    libraries = description.parent.parent
    search = {
        "PKG_CONFIG_PATH": str(description.parent),
        "PKG_CONFIG_SYSROOT_DIR": f"{folder}/root",
    }
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "libedge"], text=True, env=os.environ | search
    )
    sanitized = "libasan" in subprocess.check_output(["ldd", libraries / "libedge.so"], text=True)
    command = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "hello.c", "-o", "hello"]
    command += ["-fsanitize=address,undefined"] * sanitized
    # An OpenSSL from a newer Debian brings linker options that name its own C library.
    found = json.loads((BUILD / "meson-info/intro-dependencies.json").read_text())
    command += [flag for each in found for flag in each["link_args"] if flag.startswith("-Wl,")]
    subprocess.run([*command, *shlex.split(flags)], cwd=folder, check=True)

    server = edge.program([folder / "hello"], [port], env={"LD_LIBRARY_PATH": str(libraries)})
    connection = raw(port=port)
    assert connection.send("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n").response().text == "hello"
    assert connection.send("GET /api/x HTTP/1.1\r\nHost: a.test\r\n\r\n").response().text == "ok"
    assert (backend.last.target, backend.last.headers["host"]) == ("/api/x", "a.test")
    server.stop(expect=-15)
