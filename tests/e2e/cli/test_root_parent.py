"""Started as root, edge-cli keeps a parent that opens things for a process that serves.

An ordinary user gets one process. Each test then expects the same outcomes, apart from who is who.
"""

import os
import pwd
import re
import signal
import socket
import stat
import threading
from pathlib import Path

import pytest

from harness import BUILD, EDGE_CLI, STALL, reply, script, wait_until
from harness.config import DEFAULT_USER
from harness.metrics import scrape
from harness.ports import is_listening
from harness.process import descriptors, status_field

IS_ROOT = os.geteuid() == 0
SERVING_ID = pwd.getpwnam("nobody").pw_uid if IS_ROOT else os.geteuid()
OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def site(body, outside=""):
    return f"{DEFAULT_USER} pid edge.pid; {outside} server {{ @listen@ {body} }}"


def private(folder, name="private"):
    """A folder that is closed to the user who serves, if that is another."""
    (folder / name).mkdir(mode=0o700)
    return folder / name


def user_of(pid):
    return set(map(int, status_field(pid, "Uid").split()))


@pytest.fixture
def start(edge, folder):
    """Starts a server, and gives it `command(action)`."""

    def start_one(config, **options):
        server = edge(config, **options)
        wait_until((folder / "edge.pid").exists)
        server.command = lambda action: edge.run("-s", action, "-c", server.config_path)
        return server

    return start_one


def test_with_no_user_root_serves_as_nobody(start, write, folder):
    write("html/public", "public")
    write("html/secret", "secret").chmod(0o600)
    server = start(site("", outside="worker_processes 2;"))
    client = server.client("http1")
    assert client.get("/public").text == "public"
    assert client.get("/secret").status == (403 if IS_ROOT else 200)
    for thread in Path(f"/proc/{server.serving_pid}/task").iterdir():
        assert user_of(thread.name) == {SERVING_ID}
        assert "0" not in status_field(thread.name, "Groups").split()
    assert (server.serving_pid != server.pid) == IS_ROOT
    assert user_of(server.pid) == {os.geteuid()}
    assert wait_until((folder / "edge.pid").read_text) == f"{server.pid}\n"


def test_user_root_keeps_one_process(edge, write):
    write("html/secret", "secret").chmod(0o600)
    server = edge("user root; server { @listen@ }")
    assert server.client("http1").get("/secret").text == "secret"
    assert server.serving_pid == server.pid


def network_sockets(pid):
    tables = "".join(Path(f"/proc/net/{name}").read_text() for name in ("tcp", "udp"))
    inodes = re.findall(r"socket:\[(\d+)\]", " ".join(descriptors(pid).values()))
    return [inode for inode in inodes if f" {inode} " in tables]


def test_the_parent_holds_no_socket_of_the_network(start, free_port):
    server = start(site("return 200 ok;"))
    server.write_config(site("listen 127.0.0.1:@more@; return 200 ok;"), more=free_port())
    assert server.command("reload").returncode == 0
    assert server.client("http1").get("/").text == "ok"
    assert len(network_sockets(server.serving_pid)) == 5
    assert len(network_sockets(server.pid)) == (0 if IS_ROOT else 5)


@pytest.mark.versions("https", "h2", "h3")
def test_a_renewed_certificate_that_only_root_can_read_is_loaded(start, ca, folder, version):
    """The layout is certbot's: links in one closed folder lead to files in another."""
    live, archive = private(folder, "live"), private(folder, "archive")

    def renew(name):
        issued = ca.issue(name)
        for kind, path in ("fullchain", issued.cert), ("privkey", issued.key):
            (archive / f"{kind}-{name}").write_bytes(Path(path).read_bytes())
            (archive / f"{kind}-{name}").chmod(0o600)
            (live / kind).unlink(missing_ok=True)
            (live / kind).symlink_to(f"../archive/{kind}-{name}")

    renew("old.test")
    server = start("""user www-data; pid edge.pid; server { @listeners@ return 200 ok;
        ssl_certificate live/fullchain; ssl_certificate_key live/privkey; }""")
    assert server.client(version, host="old.test").get("/").text == "ok"
    renew("new.test")
    assert server.command("reload").returncode == 0
    assert server.client(version, host="new.test").get("/").text == "ok"


def test_a_reload_reads_includes_and_the_environment_as_the_start_did(start, write, folder):
    private(folder)
    write("private/a.conf", "location /a { return 200 ${env:WORD}; }")
    server = start(site("include private/*.conf; include none/*.conf;"), env={"WORD": "hello"})
    write("private/b.conf", "\ufefflocation /b {\r\n include private/body; }")
    write("private/body", "return 200 ${env:WORD}-b;")
    done = server.command("reload")
    assert (done.returncode, done.stderr) == (0, "")
    client = server.client("http1")
    assert [client.get(path).text for path in ("/a", "/b")] == ["hello", "hello-b"]


def port_that_needs_root(free_port):
    for port in range(1023, 600, -1) if IS_ROOT else ():
        if not is_listening("tcp", port) and not is_listening("udp", port):
            return port
    return free_port()


def test_a_reload_binds_low_ports_and_sockets_in_closed_folders(start, free_port, folder):
    port, path = port_that_needs_root(free_port), private(folder) / "a.sock"
    server = start(site("return 200 ok;"))
    more = f"listen 127.0.0.1:{port}; listen 127.0.0.1:{port} quic; listen unix:{path};"
    for _ in range(2):
        server.write_config(site(more + "return 200 ok;", outside="worker_processes 2;"))
        assert server.command("reload").returncode == 0
        assert server.raw(port=port).send("GET / HTTP/1.0\r\n\r\n").response().text == "ok"
        assert is_listening("udp", port) and stat.S_IMODE(path.stat().st_mode) == 0o666
    server.write_config(site("return 200 ok;"))
    assert server.command("reload").returncode == 0
    assert not is_listening("tcp", port) and not path.exists()
    wait_until(lambda: not is_listening("udp", port))
    server.write_config(site(more))
    assert server.command("reload").returncode == 0
    server.stop()
    assert not path.exists()


def test_a_reload_can_widen_an_address(start):
    config = DEFAULT_USER + "pid edge.pid; server { listen %s; return 200 ok; }"
    server = start(config % "127.0.0.1:@http_port@")
    assert server.reload(config % "@http_port@")
    assert server.client("http1").get("/").text == "ok"


@pytest.mark.parametrize("user", [DEFAULT_USER, "user root;"], ids=["default", "root"])
@pytest.mark.parametrize(
    "fault, message",
    [
        ("retrun 200;", r'conf:\d+:\d+: unknown directive "retrun"'),
        ("ssl_client_certificate gone.pem; ssl_verify_client on;", "can't read .*gone.pem"),
        ("access_log /missing/access.log;", "can't write the access log"),
        ("listen 127.0.0.1:@busy@;", "can't listen on 127.0.0.1:.*in use"),
        ("} worker_rlimit_nofile 99; worker_processes 200; server { @listen@", "Too many open"),
    ],
)
def test_the_reload_command_prints_why_it_failed(start, free_port, folder, user, fault, message):
    config = user + "pid edge.pid; server { @listen@ location /metrics { metrics; } %s }"
    server = start(config % "")
    with socket.create_server(("127.0.0.1", free_port())) as busy:
        broken = config % ("listen unix:@folder@/new.sock; " + fault)
        server.write_config(broken, busy=busy.getsockname()[1])
        done = server.command("reload")
    assert done.returncode == 1 and re.search(message, done.stderr), done.stderr
    assert re.search(message, server.stderr) and "the reload failed" in server.stderr
    assert scrape(server.client("http1"))("edge_reloads_total", result="failure") == 1
    assert not (folder / "new.sock").exists()
    server.write_config(config % "ssl_stapling on; return 200 new;")
    done = server.command("reload")
    assert done.returncode == 0 and "warning: " in done.stderr
    assert server.client("http1").get("/").text == "new"


def test_logs_in_a_closed_folder_are_rotated(start, folder, free_port):
    logs = private(folder)
    body = """access_log private/access.log; location / { proxy_pass http://127.0.0.1:@dead@; }
        location /own { error_log private/own.log; }"""
    server = start(site(body, outside="error_log private/error.log;"), dead=free_port())
    client = server.client("http1")
    paths = [logs / name for name in ("access.log", "error.log", "own.log")]
    for action in "reopen", "reload":
        for path in paths:
            path.rename(path.with_suffix("." + action))
        assert server.command(action).returncode == 0
        wait_until(lambda: {*map(str, paths)} <= {*server.descriptors().values()})
        assert [client.get(f"{start}/{action}").status for start in ("", "/own")] == [502, 404]
        wait_until(lambda: all(action in path.read_text() for path in paths))
    assert "can't reopen" not in (logs / "error.log").read_text()

    moved = logs.rename(folder / "moved")
    server.signal(signal.SIGUSR1)
    wait_until(lambda: "can't reopen the access log" in (moved / "error.log").read_text())


def test_the_users_links_get_it_nothing_of_roots(start, folder, write):
    """Our own user file and log folder are swapped for links, which are then the serving user's."""
    secret = private(folder) / "users"
    secret.write_text("ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=\n")
    write("app/users", secret.read_text())
    (folder / "app/logs").mkdir()
    server = start(site("auth_basic a; auth_basic_user_file app/users; access_log app/logs/a.log;"))

    def plant(name, target):
        (folder / "app" / name).rename(folder / "app" / f"{name}.old")
        (folder / "app" / name).symlink_to(target)
        os.lchown(folder / "app" / name, SERVING_ID, -1)

    plant("users", secret)
    done = server.command("reload")
    assert (done.returncode, "Permission denied" in done.stderr) == (IS_ROOT, IS_ROOT)
    plant("users", write("open/users", secret.read_text()))
    assert server.command("reload").returncode == 0

    plant("logs", secret.parent)
    assert server.command("reload").returncode == IS_ROOT
    assert (secret.parent / "a.log").exists() != IS_ROOT


def test_root_changes_no_mode_by_a_name_that_the_user_could_swap_for_a_link(start, folder):
    safe, exposed = private(folder) / "a.sock", private(folder, "app") / "a.sock"
    os.chown(exposed.parent, SERVING_ID, -1)
    env = {
        "LD_PRELOAD": str(BUILD / "tests/e2e/no_proc.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    start(site(f"listen unix:{safe}; listen unix:{exposed};"), env=env)
    assert stat.S_IMODE(safe.stat().st_mode) == 0o666
    assert (stat.S_IMODE(exposed.stat().st_mode) == 0o666) != IS_ROOT


def terminal_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[4])


def test_the_serving_process_cannot_type_into_roots_terminal(start):
    keyboard, terminal = os.openpty()
    try:
        in_terminal = ["setsid", "sh", "-c", 'exec "$@" <"$0"', os.ttyname(terminal)]
        server = start(site("return 200 ok;"), prefix=in_terminal)
        assert terminal_of(server.pid)
        assert (terminal_of(server.serving_pid) == 0) == IS_ROOT
        os.write(keyboard, b"\x03")
        wait_until(lambda: not server.running)
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.fixture
def busy(start, upstream):
    """A server with a request under way, which ends after `server.release()`."""
    released = threading.Event()
    backend = upstream(script(released, OK, STALL))
    server = start(site("location / { proxy_pass @up@; }"), up=backend.url)
    server.stream, server.release = server.client("http1").open("GET", "/"), released.set
    wait_until(lambda: backend.requests)
    yield server
    released.set()


def test_a_signal_to_both_processes_is_one_request_to_stop(busy, folder):
    for pid in {busy.pid, busy.serving_pid}:
        os.kill(pid, signal.SIGINT)
    wait_until(lambda: not is_listening("tcp", busy.endpoint.http_port))
    done = busy.command("reload")
    assert done.returncode == 1 and "stopping" in done.stderr
    busy.release()
    assert busy.stream.response().text == "ok"
    assert busy.process.wait(10) == 0 and not list(folder.glob("edge.pid*"))


def test_the_stop_command_cuts_requests_short(busy):
    assert busy.command("quit").returncode == 0
    wait_until(lambda: not is_listening("tcp", busy.endpoint.http_port))
    assert busy.command("stop").returncode == 0
    assert busy.process.wait(10) == 0 and busy.stream.response().aborted


def test_a_crash_ends_the_service_with_its_signal(start, folder):
    server = start(site(""))
    os.kill(server.serving_pid, signal.SIGKILL)
    server.process.wait(10)
    server.stop(expect=-signal.SIGKILL)
    assert ("has died of signal 9" in server.stderr) == IS_ROOT
    assert start(site("return 204;")).client("http1").get("/").status == 204


def has_ended(pid):
    try:
        return status_field(pid, "State").startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_without_its_parent_the_server_finishes_its_requests_and_ends(busy):
    serving = busy.serving_pid
    os.kill(busy.pid, signal.SIGKILL)
    wait_until(lambda: not is_listening("tcp", busy.endpoint.http_port))
    busy.release()
    assert busy.stream.response().aborted != IS_ROOT
    wait_until(lambda: has_ended(serving))
    busy.stop(expect=-signal.SIGKILL)


def test_the_readmes_commands_work_from_a_closed_folder(edge, folder, write, upstream):
    private(folder)
    write("private/public/index.html", "page").chmod(0o600)
    files = edge.program([EDGE_CLI, "serve", "private/public", "--listen", "@http_port@"])
    assert files.client("http1").get("/").text == "page"
    proxy = edge.program([EDGE_CLI, "proxy", upstream(reply()).url, "--listen", "@http_port@"])
    assert proxy.client("http1").get("/").text == "ok"
    assert user_of(proxy.serving_pid) == {SERVING_ID}


def test_a_root_that_the_user_cannot_reach_is_pointed_out(edge, start, folder, write):
    private(folder)
    write("private/www/a", "a")
    config = site("root private/www;")
    checked = edge.run("-t", config=config)
    assert checked.returncode == 0 and ("has no access" in checked.stderr) == IS_ROOT
    assert ("has no access" in start(config).stderr) == IS_ROOT


def test_a_reload_gives_the_user_a_new_temporary_folder(start, folder, free_port):
    server = start(site(""))
    proxy = "location / { proxy_pass http://127.0.0.1:@dead@; }"
    assert server.reload(site("client_body_temp_path bodies;" + proxy), dead=free_port())
    assert (folder / "bodies").stat().st_uid == SERVING_ID
    assert "temporary files" not in server.stderr


def test_trusted_authorities_may_be_in_a_closed_folder(start, folder, ca, upstream):
    bundle = private(folder) / "authorities.pem"
    bundle.write_bytes(ca.path.read_bytes())
    backend = upstream(reply(), certificate=ca.issue("localhost", "127.0.0.1"))
    config = site(f"location / {{ proxy_pass https://{backend.address}; }}")
    server = start(config, env={"SSL_CERT_FILE": str(bundle), "SSL_CERT_DIR": str(folder / "no")})
    assert server.reload() and server.client("http1").get("/").text == "ok"
