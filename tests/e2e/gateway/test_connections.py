"""How connections to upstreams are made and kept: logins, source addresses, ages and rates."""

import base64
import struct
import subprocess
import time

import pytest

from harness import generated, reply, wait_until

PROXY = "location / { proxy_pass @backend@; %s }"
one_version = pytest.mark.versions("http1")


def login_server(scheme="NTLM"):
    """Takes a login in two steps on one connection, and then knows that connection's user."""
    steps = {}

    def handle(request):
        token, step = request.headers.get("authorization", ""), steps.get(request.socket)
        challenge = {"WWW-Authenticate": scheme}
        if token == f"{scheme} hello":
            steps[request.socket] = "greeted"
            challenge = {"WWW-Authenticate": f"{scheme} challenge"}
        elif token and step == "greeted":
            step = steps[request.socket] = f"user {token.split()[1]}"
        if step and step.startswith("user"):
            return reply(200, step)(request)
        return reply(401, "", challenge)(request)

    return handle


def log_in(client, name, scheme="NTLM", headers={}):
    assert client.get("/", {"authorization": f"{scheme} hello"} | headers).status == 401
    return client.get("/", {"authorization": f"{scheme} {name}"} | headers).text


@pytest.mark.parametrize("scheme", ["NTLM", "Negotiate"])
def test_a_login_stays_with_its_client_and_its_server(edge, client, upstream, version, scheme):
    backends = [upstream(login_server(scheme)) for _ in range(2)]
    servers = "".join(f"server {backend.address};" for backend in backends)
    config = f"upstream app {{ {servers} }} server {{ @listen@ {PROXY % ''} }}"
    server = edge(config, backend="http://app")

    assert log_in(client, "ann", scheme) == "user ann"

    other = server.client(version)
    assert [other.get("/").status for _ in range(4)] == [401] * 4
    assert log_in(other, "bob", scheme) == "user bob"
    assert [client.get("/").text for _ in range(3)] == ["user ann"] * 3
    client.close()
    other.close()
    wait_until(lambda: not any(backend.open_connections for backend in backends))


@one_version
def test_a_login_stays_with_a_server_on_a_unix_socket(edge, client, upstream, folder):
    backends = [upstream(login_server(), path=folder / f"{name}.sock") for name in "ab"]
    servers = "".join(f"server {backend.address};" for backend in backends)
    edge(f"upstream app {{ {servers} }} server {{ @listen@ {PROXY % ''} }}", backend="http://app")

    assert log_in(client, "ann") == "user ann"
    assert [client.get("/").text for _ in range(3)] == ["user ann"] * 3


@one_version
def test_users_behind_a_trusted_proxy_do_not_share_a_login(edge, client, upstream):
    edge("set_real_ip_from 127.0.0.1;" + PROXY % "", backend=upstream(login_server()).url)

    assert log_in(client, "ann", headers={"x-real-ip": "192.0.2.1"}) == "user ann"

    assert client.get("/", {"x-real-ip": "192.0.2.2"}).status == 401
    assert client.get("/", {"x-real-ip": "192.0.2.1"}).text == "user ann"


@one_version
def test_a_login_never_goes_on_a_shared_connection(edge, client, upstream):
    edge(PROXY % "proxy_http_version 2;", backend=upstream(login_server()).url)

    assert log_in(client, "ann") == "user ann"
    assert client.get("/").text == "user ann"


def test_curl_logs_in_with_ntlm(edge, upstream):
    greeted = set()
    challenge = b"NTLMSSP\0" + struct.pack("<IHHII", 2, 0, 0, 0, 0x8201) + bytes(24)

    def handle(request):
        kind = base64.b64decode(request.headers["authorization"].split()[1])[8]
        if kind == 3 and request.socket in greeted:
            return reply(200, "welcome")(request)
        greeted.add(request.socket)
        header = f"NTLM {base64.b64encode(challenge).decode()}"
        return reply(401, "", {"WWW-Authenticate": header})(request)

    server = edge(PROXY % "", backend=upstream(handle).url)

    url = f"http://127.0.0.1:{server.endpoint.http_port}/"
    command = ["/usr/bin/curl", "-s", "--noproxy", "*", "--ntlm", "-u", "ann:secret", url]
    assert subprocess.check_output(command, timeout=15) == b"welcome"


@one_version
def test_the_source_address_is_chosen_and_not_mixed_up(edge, client, upstream):
    backend = upstream(lambda request: request.respond(200, request.socket.getpeername()[0]))
    config = "proxy_bind $arg_from; location /off { proxy_bind off; proxy_pass @backend@; }"
    edge(config + PROXY % "proxy_socket_keepalive on;", backend=backend.url)

    sources = ["127.0.0.2", "127.0.0.3", "127.0.0.2"]
    assert [client.get(f"/?from={source}").text for source in sources] == sources
    assert backend.connections == 2
    assert client.get("/off?from=127.0.0.2").text == client.get("/").text == "127.0.0.1"
    assert client.get("/?from=nonsense").status == 500


@one_version
def test_keepalive_time_retires_a_connection(edge, client, upstream):
    backend = upstream()
    app = f"upstream app {{ server {backend.address}; keepalive_time 100ms; }}"
    edge(f"{app} server {{ @listen@ {PROXY % ''} }}", backend="http://app")

    wait_until(lambda: client.get("/").status == 200 and backend.connections == 3)

    assert len(backend.requests) > 3


def test_a_configured_body_replaces_the_clients_as_in_nginx(edge, upstream, version):
    backend = upstream()
    for start in (edge, edge.nginx):
        client = start(PROXY % "proxy_set_body a=$arg_a;", backend=backend.url).client(version)

        for body in (None, "theirs"):
            assert client.request("POST" if body else "GET", "/?a=1", body=body).status == 200
            assert (backend.last.body, backend.last.headers["content-length"]) == (b"a=1", "3")


@one_version
def test_a_response_is_read_no_faster_than_its_rate(edge, client, upstream):
    edge(PROXY % "proxy_limit_rate $arg_rate;", backend=upstream(generated(160 << 10)).url)
    began = time.monotonic()

    assert len(client.get("/?rate=100k").body) == 160 << 10

    assert time.monotonic() - began > 0.45
    assert len(client.get("/").body) == 160 << 10


@one_version
@pytest.mark.parametrize("chunked", [False, True])
def test_bytes_are_counted_as_they_went(edge, client, upstream, folder, chunked):
    backend = upstream(generated(100_000, chunked))
    log = "log_format b '$upstream_bytes_sent $upstream_bytes_received'; access_log @folder@/log b;"
    edge(f"{log} server {{ @listen@ {PROXY % ''} }}", backend=backend.url)

    client.post("/", body="x" * 5000)

    counts = wait_until((folder / "log").read_text).split()
    wait_until(lambda: counts == [str(len(backend.last.raw)), str(backend.last.sent)])
