"""The control socket, and the commands that use it."""

import json
import socket
import stat
import subprocess

import pytest

from harness import reply, wait_until
from harness.settings import peer


def status_of(service):
    return json.loads(service.must("status", "--json"))


def states(service):
    return {row["server"]: row["state"] for row in status_of(service)["servers"]}


def curl(service, *arguments):
    path = service.folder / "edge.pid.sock"
    argv = [peer("curl"), "-s", "--unix-socket", path, "-w", "%{http_code}"]
    output = subprocess.run([*argv, *arguments], capture_output=True, text=True).stdout
    return int(output[-3:]), json.loads(output[:-3])


def test_status_describes_the_server(service, upstream, free_port, endpoint):
    good, sick = upstream(reply(200, "ok", {"Cache-Control": "max-age=99"})), upstream(reply(500))
    refusing, down = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    server = service.start(
        f"""proxy_cache_path cache keys_zone=pages:1m;
        limit_req_zone $remote_addr zone=all:1m rate=99r/s;
        upstream app {{ server {refusing} max_fails=1; server {good.address} backup;
            server {down} down; }}
        upstream checked {{ server {sick.address}; health_check interval=50ms fails=1; }}
        server {{ @listen@ server_name a.test; limit_req zone=all burst=9;
            location / {{ proxy_pass http://app; proxy_cache pages; }}
            location /sick {{ proxy_pass http://checked; }} }}"""
    )
    assert [server.client("http1").get("/").text for _ in range(2)] == ["ok"] * 2
    wait_until(lambda: states(service)[sick.address] == "down")
    # In the second in which it was made, the certificate has all of its ten days.
    wait_until(lambda: status_of(service)["certificates"][0]["days_left"] < 10)

    status = status_of(service)

    assert {(row["server"], row["state"], row["reason"]) for row in status["servers"]} == {
        (good.address, "up", ""),
        (down, "down", "the configuration says so"),
        (refusing, "down", "requests to it have failed, so it rests for a while"),
        (sick.address, "down", "it fails its health checks"),
    }
    quic = {"address": f"127.0.0.1:{endpoint.https_port}", "protocol": "quic"}
    assert quic in status["listeners"]
    (certificate,) = status["certificates"]
    assert (certificate["site"], certificate["days_left"]) == ("a.test", 9)
    (cache,), (limit,) = status["caches"], status["limits"]
    assert (cache["name"], cache["entries"], cache["requests"], cache["hits"]) == ("pages", 1, 2, 1)
    assert (limit["zone"], limit["keys"], status["responses"]) == ("all", 1, 2)
    rows = [line.split(None, 6) for line in service.must("status").splitlines()]
    assert ["app", down, "down", "0", "0", "0", "the configuration says so"] in rows


def test_servers_are_drained_enabled_added_and_removed(service, upstream):
    a, b = upstream(reply(200, "a")), upstream(reply(200, "b"))
    server = service.start(
        f"""upstream app {{ server {a.address}; }}
        server {{ @listen@ location / {{ proxy_pass http://app; }} }}"""
    )
    client = server.client("http1")
    for change, backend, expected, answering in [
        ("add", b, ["up", "up"], "ab"),
        ("drain", a, ["drained", "up"], "b"),
        ("enable", a, ["up", "up"], "ab"),
        ("drain", b, ["up", "drained"], "a"),
        ("enable", b, ["up", "up"], "ab"),
        ("remove", b, ["up", None], "a"),
    ]:
        service.must("upstream", change, "app", backend.address)
        assert [states(service).get(each.address) for each in (a, b)] == expected
        assert {client.get("/").text for _ in range(4)} == set(answering)
    for arguments, reason in [
        (("enable", "app", b.address), "has no such server"),
        (("drain", "a&b", a.address), "no upstream of that name"),
        (("add", "app", "example.test"), "the address must be like"),
    ]:
        done = service.ask("upstream", *arguments)
        assert done.returncode == 1 and reason in done.stderr


@pytest.mark.parametrize(
    "arguments, statuses",
    [
        (["http://a.test/a/1?x=%20&y"], "MISS HIT HIT"),
        (["http://a.test/a/*"], "MISS MISS HIT"),
        (["--tag", "b"], "HIT HIT MISS"),
        (["--soft", "*"], "EXPIRED EXPIRED EXPIRED"),
    ],
)
def test_purge(service, upstream, arguments, statuses):
    def tagged(request):
        request.respond(200, "x", {"Cache-Control": "max-age=999", "Cache-Tag": request.target[1]})

    client = service.start(
        f"""proxy_cache_path cache keys_zone=pages:1m;
        server {{ @listen@ location / {{ proxy_cache pages;
            proxy_pass {upstream(tagged).url}; add_header X-Cache $upstream_cache_status; }} }}"""
    ).client("http1")

    def fetch():
        targets = "/a/1?x=%20&y", "/a/2", "/b"
        return " ".join(client.get(each, {"host": "a.test"}).headers["x-cache"] for each in targets)

    assert fetch() == "MISS MISS MISS"
    service.must("purge", *arguments)
    assert fetch() == statuses
    assert "nothing was purged" in service.ask("purge", "/a").stderr


def test_the_socket_speaks_json_over_http_to_its_owner(service, folder):
    server = service.start("return 200 old;")
    assert stat.S_IMODE((folder / "edge.pid.sock").stat().st_mode) & 0o077 == 0
    status, body = curl(service, "http://localhost/status")
    assert (status, body["workers"]) == (200, 1)
    assert curl(service, "http://localhost/reload")[0] == 404
    assert curl(service, "-d", "", "http://localhost/purge")[0] == 400
    service.write_config('retrun "\\"\xe9;')
    status, body = curl(service, "-XPOST", "http://localhost/reload")
    assert status == 500 and "this quote is never closed" in body["message"]
    service.write_config("return 200 new;")
    assert curl(service, "-XPOST", "http://localhost/reload") == (200, {"message": ""})
    for garbage in b"", b"\r\n\r\n", b"GET\r\n\r\n", b"GET /\r\n\r\n":
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(folder / "edge.pid.sock"))
            connection.sendall(garbage)
            assert connection.recv(100).startswith(b"HTTP/1.1 400 ")
    assert server.client("http1").get("/").text == "new"


def test_commands_say_what_they_lack(edge):
    assert "pid directive" in edge.run("status", config="@listen@").stderr
    assert "none is running" in edge.run("status", config="pid a.pid; server { @listen@ }").stderr
    for arguments in ["upstream", "drain", "app"], ["purge"], ["status", "x"], ["--json"]:
        assert edge.run(*arguments).returncode == 2


def test_changes_to_upstreams_outlast_upgrades(service, upstream):
    a, b, c, d, e = (upstream(reply(200, name)) for name in "abcde")
    config = """upstream app { server %s; server %s; }
        server { @listen@ location / { proxy_pass http://app; } }"""
    config %= a.address, b.address
    server = service.start(f"upstream gone {{ server {a.address}; }} {config}")
    for change, backend in ("drain", a), ("remove", b), ("add", c), ("add", d), ("drain", d):
        service.must("upstream", change, "app", backend.address)
    service.must("upstream", "add", "gone", e.address)
    service.write_config(config)
    for _ in range(2):
        service.upgrade()
        found = states(service)
        expected = ["drained", "removed", "up", "drained", None]
        assert [found.get(each.address) for each in (a, b, c, d, e)] == expected
        client = server.client("http1")
        assert {client.get("/").text for _ in range(6)} == {"c"}
        client.close()
    service.must("upstream", "enable", "app", d.address)
    client = server.client("http1")
    assert {client.get("/").text for _ in range(6)} == {"c", "d"}


def test_a_server_that_is_stopping_is_not_called_absent(service):
    service.start("worker_shutdown_delay 60s; server { @listen@ return 200 ok; }")
    service.must("-s", "quit")
    wait_until(lambda: "it is stopping" in service.ask("status").stderr)
    service.must("-s", "stop")
