"""edge-cli as a service: its pid file, its user, a service manager, and stopping."""

import os
import pwd
import re
import resource
import signal
import socket
import sys
import threading
from pathlib import Path

import pytest

from harness import EDGE_CLI, STALL, digest, generate, script, wait_until
from harness.ports import is_listening
from harness.settings import WINDOWS

WITH_PID = "pid edge.pid; server { @listen@ %s }"
# Takes the place of systemd: binds a TCP and a UDP port, and runs the program with them.
ACTIVATOR = """
import os, socket, sys
tcp = socket.create_server(("127.0.0.1", int(sys.argv[1])))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", int(sys.argv[2])))
assert (tcp.fileno(), udp.fileno()) == (3, 4)
tcp.set_inheritable(True), udp.set_inheritable(True)
os.environ.update(LISTEN_FDS="2", LISTEN_PID=str(os.getpid()))
os.execv(sys.argv[3], sys.argv[3:])
"""


def written_pid(folder):
    path = folder / "edge.pid"
    return int(wait_until(lambda: path.exists() and path.read_text()))


def has_its_pid_written(server, folder):
    """Wine gives a process a number of its own, which only the commands can confirm."""
    return written_pid(folder) == server.pid or WINDOWS


def command(edge, server, action):
    written_pid(server.config_path.parent)
    return edge.run("-s", action, "-c", server.config_path)


def test_commands_reach_the_server_through_its_pid_file(edge, folder):
    server = edge(WITH_PID % "access_log a.log; return 200 old;")
    assert has_its_pid_written(server, folder)
    assert server.client("http1").get("/").text == "old"
    (folder / "a.log").rename(folder / "b.log")
    assert command(edge, server, "reopen").returncode == 0
    wait_until((folder / "a.log").exists)

    server.write_config(WITH_PID % "return 200 new;")
    assert command(edge, server, "reload").returncode == 0
    assert server.client("http1").get("/").text == "new"

    server.write_config(WITH_PID % "retrun 200;")
    refused = command(edge, server, "reload")
    assert refused.returncode == 1 and "retrun" in refused.stderr
    assert command(edge, server, "quit").returncode == 0
    assert server.process.wait(10) == 0 and not (folder / "edge.pid").exists()


def test_a_stale_pid_file_gets_nobody_signalled(edge, write):
    write("edge.pid", f"{os.getpid()}\n")
    done = edge.run("-s", "stop", config=WITH_PID % "")
    assert done.returncode == 1 and "none is running" in done.stderr
    assert "pid directive" in edge.run("-s", "stop", config="").stderr
    assert edge.run("-s", "restart").returncode == 2


def test_a_second_server_cannot_take_the_pid_file(edge, folder):
    """Closing any descriptor of a file drops a process's ordinary locks on it."""
    server = edge(WITH_PID % "root .; open_file_cache off;")
    assert written_pid(folder) == int(server.client("http1").get("/edge.pid").text)
    done = edge.run(config=WITH_PID % "")
    assert done.returncode == 1 and "a running server has it" in done.stderr
    assert has_its_pid_written(server, folder)
    assert command(edge, server, "reload").returncode == 0
    assert command(edge, server, "quit").returncode == 0 and server.process.wait(10) == 0


def test_the_pid_file_appears_only_once_the_ports_are_bound(edge, write, folder, endpoint):
    """The key is a named pipe, which holds the start up for as long as we like."""
    os.mkfifo(folder / "key")
    write("edge.pid", "1\n")
    certificate = "ssl_certificate @cert@; ssl_certificate_key key;"
    edge.run("-v", config=f"pid edge.pid; server {{ @listeners@ {certificate} }}")
    server = edge.program([EDGE_CLI, "-c", "edge.conf"], listens=[])
    with open(folder / "key", "wb") as key:
        assert not (folder / "edge.pid").exists()
        key.write(Path(server.values["key"]).read_bytes())
    assert written_pid(folder) == server.pid and is_listening("tcp", endpoint.http_port)


def test_the_reload_command_works_with_a_long_path_and_only_for_the_owner(edge, folder):
    deep = folder / ("d" * 120)
    deep.mkdir()
    server = edge(f"pid {deep}/edge.pid; server {{ @listen@ }}")
    written_pid(deep)
    assert WINDOWS or (deep / "edge.pid.sock").stat().st_mode & 0o077 == 0
    done = edge.run("-s", "reload", "-c", server.config_path)
    assert (done.returncode, done.stderr) == (0, "") and "is reloaded" in server.stderr


def test_anybody_may_connect_to_a_unix_listener(edge, folder):
    strict = ["sh", "-c", 'umask 077 && exec "$@"', "sh"]
    server = edge("server { listen unix:@folder@/a.sock; }", prefix=strict)
    server.wait_for_log("listening on")
    assert (folder / "a.sock").stat().st_mode & 0o777 == 0o666


def test_a_stop_delivers_every_byte(edge, client, write):
    write("big", generate(6_000_000))
    server = edge("worker_processes 2; server { @listen@ root @folder@; }")
    stream = client.open("GET", "/big")
    assert stream.head().status == 200
    server.signal(signal.SIGQUIT)
    wait_until(lambda: not is_listening("tcp", server.endpoint.http_port))
    assert digest(stream.response().body) == digest(b"".join(generate(6_000_000)))
    client.close()
    assert server.process.wait(10) == 0


@pytest.mark.parametrize("how", ["twice", "stop", "limit"])
def test_a_stuck_request_does_not_hold_a_stop_for_ever(edge, upstream, how):
    backend = upstream(script(threading.Event(), STALL))
    limit = f"worker_shutdown_timeout {'50ms' if how == 'limit' else '1h'};"
    server = edge(limit + WITH_PID % "location / { proxy_pass @up@; }", up=backend.url)
    stream = server.client("http1").open("GET", "/")
    wait_until(lambda: backend.requests)
    if how == "stop":
        assert command(edge, server, "stop").returncode == 0
    else:
        server.signal(signal.SIGTERM)
    if how == "twice":
        wait_until(lambda: not is_listening("tcp", server.endpoint.http_port))
        assert server.running
        server.signal(signal.SIGTERM)
    assert server.process.wait(10) == 0 and stream.response().aborted


def test_every_thread_gives_up_root(edge, folder):
    folder.chmod(0o755)
    config = """user nobody; worker_processes %d; access_log a.log;
        server { listen 127.0.0.1:@http_port@; return 200; }"""
    server = edge(config % 2)
    assert server.client("http1").get("/").status == 200
    assert server.reload(config % 3)
    is_root = os.geteuid() == 0
    expected = pwd.getpwnam("nobody").pw_uid if is_root else os.geteuid()
    for status in Path(f"/proc/{server.serving_pid}/task").glob("*/status"):
        text = status.read_text()
        assert re.search(r"^Uid:(.*)", text, re.M)[1].split() == [str(expected)] * 4
        assert "0" not in re.search(r"^Groups:(.*)", text, re.M)[1].split()
    assert ("isn't root" in server.stderr) != is_root and "reopen" not in server.stderr
    assert not server.reload(config.replace("nobody", "daemon") % 3)
    server.wait_for_log("the user can't change")


def test_an_unknown_user_is_an_error_at_its_line(edge):
    done = edge.run("-t", config="\nuser no-such-user; server { @listen@ }")
    assert done.returncode == 1 and re.search(r'conf:2:.*no user "no-such-user"', done.stderr)


def test_a_service_manager_gives_sockets_and_hears_how_things_stand(edge, folder, endpoint):
    config = folder / "edge.conf"
    argv = [sys.executable, "-c", ACTIVATOR, "@http_port@", "@https_port@", EDGE_CLI, "-c", config]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        manager.settimeout(10)
        edge.run("-t", config="worker_processes 2; server { @listen@ return 200 ok; }")
        server = edge.program(argv, listens=[], env={"NOTIFY_SOCKET": str(folder / "notify")})
        assert manager.recv(100).startswith(b"READY=1\n")
        server.signal(signal.SIGHUP)
        assert re.fullmatch(rb"RELOADING=1\nMONOTONIC_USEC=\d+\n", manager.recv(100))
        assert manager.recv(100).startswith(b"READY=1\n")
        assert [server.client(version).get("/").text for version in ("http1", "h3")] == ["ok"] * 2
        server.stop()
        assert manager.recv(100).startswith(b"STOPPING=1\n")
    assert "[warn]" not in server.stderr and "[error]" not in server.stderr


def is_asleep(server):
    threads = Path(f"/proc/{server.pid}/task").glob("*/status")
    return all("State:\tS" in status.read_text() for status in threads)


def test_out_of_descriptors_the_server_waits_and_recovers(edge):
    server = edge("return 200 ok;")
    client = server.client("http1")
    assert client.get("/").text == "ok"
    soft, hard = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (3, hard))
    waiting = server.raw().send("GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    server.wait_for_log("can't accept on")
    wait_until(lambda: is_asleep(server), "every thread to sleep, as one that spins never does")
    assert not server.reload() and client.get("/").text == "ok"
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (soft, hard))
    assert waiting.response().text == "ok"


@pytest.mark.parametrize("directive", ["access_log", "error_log"])
def test_root_follows_no_link_that_another_user_could_have_made(edge, folder, directive):
    logs, target = folder / "logs", folder / "target"
    logs.mkdir()
    logs.chmod(0o777)
    (logs / "a.log").symlink_to(target)
    config = f"{directive} logs/a.log; server {{ @listen@ return 204; }}"
    if os.geteuid() == 0:
        for mode, owner in (0o777, 0), (0o755, pwd.getpwnam("nobody").pw_uid):
            logs.chmod(mode)
            os.chown(logs, owner, 0)
            done = edge.run(config=config)
            assert done.returncode == 1 and "a link in a folder" in done.stderr
            assert not target.exists()
        os.chown(logs, 0, 0)
    edge(config)
    assert target.exists()
