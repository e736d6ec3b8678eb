"""An upgrade starts the binary on disk, and drops nothing."""

import concurrent.futures
import contextlib
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from harness import STALL, VERSIONS, script, wait_until
from harness.ports import is_listening
from harness.process import children, descriptors
from harness.service import is_alive
from harness.settings import TIMEOUT, peer

HALF = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nab"
SWITCH = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"
UPGRADE = "GET /ws HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"


def switch_and_echo(request):
    request.send(SWITCH)
    while data := request.socket.recv(4096):
        request.send(data)


def open_tunnel(server, port=None):
    tunnel = server.raw(port=port).send(UPGRADE)
    assert tunnel.read_until(b"\r\n\r\n").startswith(b"HTTP/1.1 101")
    return tunnel


def echoes(tunnel):
    return tunnel.send("ping\n").read_until(b"\n") == b"ping\n"


def post_until(done, client):
    """No request is ever repeated, so each must succeed the first time."""
    count = 0
    while not done.is_set():
        assert client.post("/", body="x").text == "ok"
        count += 1
        if client.version == "h3" and client.connections[-1].h3.has_goaway:
            client.close()
    client.close()
    return count


def connect_until(done, server, port):
    count = 0
    while not done.is_set():
        with open_tunnel(server, port) as tunnel:
            assert echoes(tunnel)
        count += 1
    return count


@pytest.mark.timeout(240)
def test_fifty_upgrades_under_load_lose_nothing(service, upstream, free_port):
    sockets, relay, done = upstream(switch_and_echo), free_port(), threading.Event()
    server = service.start(
        f"""worker_processes 2;
        server {{ @listen@ location / {{ return 200 ok; }}
            location /ws {{ proxy_pass {sockets.url}; }} }}
        stream {{ server {{ listen 127.0.0.1:{relay}; proxy_pass {sockets.address}; }} }}"""
    )
    tunnels = [open_tunnel(server), open_tunnel(server, relay)]
    with concurrent.futures.ThreadPoolExecutor(len(VERSIONS) + 2) as pool:
        loads = [pool.submit(post_until, done, server.client(version)) for version in VERSIONS]
        loads += [pool.submit(connect_until, done, server, port) for port in (None, relay)]
        try:
            for _ in range(50):
                service.upgrade()
                assert all(map(echoes, tunnels))
        finally:
            done.set()
        assert all(load.result() for load in loads)
    for tunnel in tunnels:
        tunnel.close()
    wait_until(lambda: set(filter(is_alive, service.pids)) == {service.pid}, timeout=3 * TIMEOUT)
    assert "[error]" not in server.stderr and server.process.wait() == 0


def test_responses_under_way_outlast_several_upgrades(service, upstream):
    """The servers between end first, so QUIC's datagrams have to find their way past those."""
    released = threading.Event()
    slow = upstream(script(HALF, released, "cd", STALL))
    config = f"worker_processes 3; server {{ @listen@ location /slow {{ proxy_pass {slow.url}; }}"
    server = service.start(config + "location / { return 200 old; } }")
    streams = [server.client(version).open("GET", "/slow") for version in [*VERSIONS, "h3", "h3"]]
    assert {stream.head().status for stream in streams} == {200}
    service.write_config(config + "location / { return 200 new; } }")

    first, *between = (service.upgrade() for _ in range(3))
    wait_until(lambda: not any(map(is_alive, between)))

    assert {server.client(version).get("/").text for version in VERSIONS} == {"new"}
    released.set()
    assert {stream.response().text for stream in streams} == {"abcd"}
    assert is_alive(first) or server.process.wait() == 0


def test_a_request_on_an_idle_connection_is_still_answered(service):
    server = service.start("return 200 old;")
    idle = server.raw()
    assert idle.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").response().text == "old"
    service.write_config("return 200 new;")
    service.upgrade()
    last = idle.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").response()
    # A worker that finds the request and the news in one turn answers first.
    if last.text == "old" and "connection" not in last.headers:
        last = idle.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").response()
    assert (last.text, last.headers["connection"]) == ("old", "close")
    idle.close()
    assert server.process.wait(TIMEOUT) == 0


def test_quic_reaches_the_old_server_when_both_have_one_key(service, write, upstream):
    """The new server could then make a valid reset for the old one's connection."""
    released = threading.Event()
    slow = upstream(script(released, HALF, "cd", STALL))
    write("quic.key", os.urandom(32))
    server = service.start(f"quic_host_key quic.key; location / {{ proxy_pass {slow.url}; }}")
    stream = server.client("h3").open("POST", "/", has_body=True)
    stream.send("a")
    service.upgrade()
    stream.send("b" * 200_000)
    stream.finish()
    released.set()
    assert stream.response().text == "abcd"


def test_tickets_carry_over(service, endpoint):
    service.start("return 200 ok;")
    context = endpoint.tls_context("http/1.1")

    def visit(session):
        plain = socket.create_connection((endpoint.address, endpoint.https_port), TIMEOUT)
        with context.wrap_socket(plain, server_hostname="localhost", session=session) as tls:
            tls.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert tls.recv(4096).endswith(b"ok")
            return tls.session, tls.session_reused

    session, _ = visit(None)
    for _ in range(2):
        old = service.upgrade()
        wait_until(lambda: not is_alive(old))
        assert visit(session)[1]


def replace_binary(service, script_text):
    service.binary.unlink()
    if script_text:
        service.binary.write_text(f"#!/bin/sh\n{script_text}\n")
        service.binary.chmod(0o755)


ON_A_SOCKET = "listen unix:@folder@/a.sock; return 200 ok;"
FAILURES = {
    "missing": (lambda service, _: replace_binary(service, None), "No such file"),
    "exits": (lambda service, _: replace_binary(service, "exit 7"), "exit status 7"),
    "crashes": (lambda service, _: replace_binary(service, "kill -9 $$"), "signal 9"),
    "config": (lambda service, _: service.write_config("retrun 200;"), '"retrun"'),
    "user": (lambda service, _: service.write_config("user daemon; server { @listen@ }"), "user"),
    "port": (
        lambda service, port: service.write_config(f"{ON_A_SOCKET} listen 127.0.0.1:{port};"),
        "Address already in use",
    ),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_upgrade_changes_nothing_and_says_why(service, folder, failure):
    config = ON_A_SOCKET
    server = service.start(config)
    target, before = service.binary.readlink(), len(descriptors(server.pid))
    spoil, reason = FAILURES[failure]
    with socket.create_server(("127.0.0.1", 0)) as other:
        spoil(service, other.getsockname()[1])
        done = service.ask("-s", "upgrade")
    assert (done.returncode, service.pid) == (1, server.pid)
    assert reason in done.stderr and "the upgrade failed: nothing has changed" in done.stderr
    assert "the upgrade failed, and nothing has changed" in server.stderr
    assert (folder / "a.sock").exists()
    wait_until(lambda: len(descriptors(server.pid)) == before)
    assert {server.client(version).get("/").text for version in VERSIONS} == {"ok"}

    service.binary.unlink(missing_ok=True)
    service.binary.symlink_to(target)
    service.write_config(config)
    service.upgrade()


def test_listeners_follow_the_new_config(service, folder, free_port):
    gone, added, widened = free_port(), free_port(), free_port()
    same = ON_A_SOCKET
    server = service.start(f"listen 127.0.0.1:{gone}; listen 127.0.0.1:{widened}; {same}")
    service.write_config(f"listen 127.0.0.1:{added}; listen {widened}; {same}")
    service.upgrade()
    assert server.process.wait(TIMEOUT) == 0
    assert [is_listening("tcp", port) for port in (gone, added, widened)] == [False, True, True]
    with socket.socket(socket.AF_UNIX) as local:
        local.connect(str(folder / "a.sock"))
        local.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert local.recv(4096).endswith(b"ok")
    service.must("-s", "reload")
    service.must("-s", "quit")
    wait_until(lambda: not any(folder.glob("*.sock")) and not (folder / "edge.pid").exists())


def test_the_cache_keeps_its_folder(service, folder, upstream):
    backend = upstream(lambda request: request.respond(200, "x", {"Cache-Control": "max-age=999"}))
    server = service.start(
        f"""proxy_cache_path cache keys_zone=pages:1m; server {{ @listen@ location / {{
            proxy_pass {backend.url}; proxy_cache pages;
            add_header X-Cache $upstream_cache_status; }} }}"""
    )
    for count, target in enumerate(["/a", "/b"], 1):
        assert server.client("http1").get(target).headers["x-cache"] == "MISS"
        wait_until(lambda: len(list(folder.glob("cache/*/*/*-*-*.edge"))) == count)
        service.upgrade()
        assert server.client("http1").get(target).headers["x-cache"] == "HIT"
    assert "[warn]" not in server.stderr and "[error]" not in server.stderr


def test_stopping_the_new_server_stops_the_old(service, upstream):
    server = service.start(f"location /ws {{ proxy_pass {upstream(switch_and_echo).url}; }}")
    tunnel = open_tunnel(server)
    server.signal(signal.SIGUSR2)
    wait_until(lambda: service.pid != server.pid)
    service.pids.add(service.pid)
    assert echoes(tunnel)
    service.must("-s", "quit")
    assert server.process.wait(3 * TIMEOUT) == 0


def test_systemd_is_told_of_the_new_process_which_keeps_its_sockets(service, folder, endpoint):
    """A unit's sockets come as descriptors 3 and up, which Python here stands in for."""
    launcher = f"""import os, socket, sys
passed = socket.create_server(("127.0.0.1", {endpoint.http_port}))
os.set_inheritable(os.dup2(passed.fileno(), 3), True)
os.environ.update(LISTEN_FDS="1", LISTEN_PID=str(os.getpid()))
os.execvp(sys.argv[1], sys.argv[1:])"""
    config = "server { listen 127.0.0.1:@http_port@; return 200 ok; }"
    server = service.start(config, ["/usr/bin/python3", "-c", launcher])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify-0"))
        manager.settimeout(TIMEOUT)
        # The first process is still connected to the socket that heard of its start.
        service.upgrade()
        for _ in range(2):
            service.upgrade()
            assert manager.recv(100).startswith(f"MAINPID={service.pid}\n".encode())
        for text in "server { listen unix:@folder@/a.sock; }", config:
            service.write_config(text)
            service.must("-s", "reload")
        assert server.client("http1").get("/").text == "ok"


@pytest.mark.parametrize("ending, status", [(signal.SIGTERM, 0), (None, 1)])
def test_a_containers_first_process_stays_and_passes_signals_on(service, ending, status):
    rights = [] if os.geteuid() == 0 else ["--map-current-user"]
    container = ["unshare", *rights, "--pid", "--fork", "--kill-child"]
    server = service.start("return 200 old;", container)
    (first,) = children(server.pid)
    for _ in range(3):
        service.must("-s", "upgrade")
    service.write_config("retrun 200;")
    assert service.ask("-s", "upgrade").returncode == 1
    wait_until(lambda: len(list(filter(is_alive, children(first)))) == 1)
    service.write_config("return 200 new;")
    os.kill(first, signal.SIGHUP)
    wait_until(lambda: server.client("http1").get("/").text == "new")
    if ending:
        os.kill(first, ending)
    else:
        os.kill(next(filter(is_alive, children(first))), signal.SIGKILL)
    server.process.wait(TIMEOUT)
    server.stop(status)


def test_the_new_process_has_none_of_the_old_ones_files(service):
    server = service.start("access_log old.log; return 200 ok;")
    service.write_config("return 200 ok;")
    service.upgrade()
    assert server.process.wait(TIMEOUT) == 0

    def held():
        pids = [service.pid, *children(service.pid)]
        return [name for pid in pids for name in descriptors(pid).values()]

    counts = []
    for _ in range(3):
        old = service.upgrade()
        wait_until(lambda: not is_alive(old))
        assert not any("old.log" in name for name in held())
        counts.append(len(held()))
    # The new process may not yet have closed what it used to take over.
    wait_until(lambda: len(held()) <= counts[0], f"no more than {counts[0]} descriptors")


def test_the_new_servers_warnings_are_printed(service):
    service.start("return 200 ok;")
    path = service.server.config_path
    path.write_text(path.read_text().replace("pid edge.pid;", "pid other.pid;"))
    argv = [peer("curl"), "-s", "-XPOST", "--unix-socket", service.folder / "edge.pid.sock"]
    answer = subprocess.run([*argv, "http://localhost/upgrade"], capture_output=True, text=True)
    service.pids.add(service.pid)
    service.write_config("return 200 ok;")
    assert "the pid file will move only at the next start" in answer.stdout


def test_a_program_that_the_server_runs_inherits_no_descriptor(service):
    service.start("return 200 ok;")
    service.upgrade()
    for pid in service.pid, *children(service.pid):
        for info in Path(f"/proc/{pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                flags = int(info.read_text().partition("flags:")[2].split()[0], 8)
                assert int(info.name) <= 2 or flags & os.O_CLOEXEC, info
