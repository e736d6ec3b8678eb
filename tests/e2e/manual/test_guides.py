"""Follows each Start and How-to page from top to bottom, as a reader would.

A test takes its page's code blocks in order, and fails if any is left at the end.
"""

import contextlib
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import types

import pytest
import websockets.sync.client
from guides import Machine, Page, is_sanitized, unit_command

from harness import BUILD, EDGE_CLI, SOURCE, STALL, applications, reply, script, wait_until
from harness.acme import MockCa, Pebble, refusal
from harness.dns import NameServer
from harness.fleet import Store
from harness.settings import TIMEOUT

DOCS = SOURCE / "docs"
SITE = "/etc/edge/conf.d/site.conf"
EDGE = "edge-cli -c /etc/edge/edge.conf"
GRPC_PEER = ["/usr/bin/python3", SOURCE / "tests/e2e/gateway/grpc_peer.py"]
FOLLOWED = set()


def follows(name):
    FOLLOWED.add(DOCS / name)
    return pytest.mark.parametrize("page", [name], indirect=True)


@pytest.fixture
def page(request):
    opened = Page(DOCS / request.param)
    yield opened
    assert not opened.blocks, "the test has not used all of the page's code blocks"


@pytest.fixture
def stack(folder):
    """For peers, which must end before the folder that has their logs is removed."""
    with contextlib.ExitStack() as made:
        yield made


@pytest.fixture
def new_machine(folder, edge, free_port, ca):
    numbers, network = itertools.count(), {}
    return lambda: Machine(folder / f"m{next(numbers)}", edge, free_port, network, ca.path)


@pytest.fixture
def machine(new_machine):
    return new_machine()


@pytest.fixture
def authority(stack, machine, free_port, ca):
    machine.authority = MockCa(machine.root / "var/lib/edge", free_port(), ca)
    return stack.enter_context(contextlib.closing(machine.authority))


def status_of(machine, url, options=""):
    return int(machine.run(f"curl -o /dev/null -w '%{{http_code}}' {options} {url}"))


def upstream_states(machine):
    return [each["state"] for each in json.loads(machine.run(f"{EDGE} status --json"))["servers"]]


def test_every_page_has_a_test():
    assert FOLLOWED == {*DOCS.glob("start/**/*.md"), *DOCS.glob("how-to/**/*.md")}


def test_the_packages_that_pages_install_are_those_that_the_tests_use():
    ours = {word for path in SOURCE.glob("scripts/packages/*") for word in path.read_text().split()}
    for path in FOLLOWED:
        for line in re.findall(r"(?m)^apt install (.*)", path.read_text()):
            assert {name for name in line.split() if not name.endswith(".deb")} <= ours, path


def test_the_packaged_config_names_the_user_that_the_service_runs_as():
    [user] = re.findall(r"(?m)^User=(.*)", (SOURCE / "cli/service/edge.service.in").read_text())
    assert f"\nuser {user};\n" in (SOURCE / "cli/service/edge.conf").read_text()


@follows("start/operators.md")
def test_an_operators_first_site(page, stack, machine, free_port, ca):
    pebble = Pebble(machine.root / "var/lib/edge", free_port, ca, machine.port(80), bad_nonces=0)
    machine.authority = stack.enter_context(contextlib.closing(pebble))
    machine.run(page("sh"))
    machine.run(page("sh"))
    machine.start_service()
    machine.run(page("sh"))
    machine.start(page("sh"), 3000)
    pebble.wait_until_ready()
    machine.trust(pebble.root)

    machine.save("/etc/edge/conf.d/example.conf", page("nginx"))
    machine.run(page("sh"))
    machine.wait_for_certificate()
    machine.check(page("sh"), page("text"))
    machine.check(page("sh"), page("text"))
    machine.check("curl --http3-only https://example.com/", "<h1>Hello</h1>")
    assert "Location: https://example.com/a?b" in machine.run("curl -I http://example.com/a?b")
    machine.check(page("sh"), "certificates\nhandler ... to http://127.0.0.1:3000 ...")


@follows("start/embedders.md")
def test_an_embedders_first_program(page, machine):
    machine.run(page("sh"))
    machine.install_library()
    machine.save("site.c", page("c"))
    first = machine.start(page("sh"), 8080)
    machine.check(page("sh"), page("text"))
    first.stop(expect=-signal.SIGTERM)

    machine.save("site.c", page("c"))
    second = machine.start(page("sh"), 8080)
    greeting = page("sh"), page("text")
    machine.check(*greeting)
    second.stop()

    # The sanitizers can't be linked statically, and the tests' OpenSSL is only a shared library.
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    has_openssl = any(each["value"] == "openssl" for each in options)
    shipping = page("sh")
    if has_openssl or is_sanitized():
        shipping = re.sub(r" --?static", "", shipping)
    machine.path("site").unlink()
    machine.start(f"{shipping}./site", 8080)
    machine.check(*greeting)


@follows("how-to/from-nginx.md")
def test_moving_from_nginx(page, machine):
    for name in ("nginx.conf", "mime.types"):
        machine.save(f"/etc/nginx/{name}", applications.debian_file(name).read_text())
    site = applications.debian_file("sites-available/default").read_text()
    machine.save("/etc/nginx/sites-enabled/default", site)
    machine.save("/var/www/html/index.html", "as before")
    machine.path("/var/log/nginx").mkdir()
    machine.check(page("sh"), page("text"))
    machine.check(page("sh"), "site ...\nlocation ...\nhandler ...")

    unit = page("ini")
    machine.run(page("sh"))
    old = machine.start_unit(unit)
    machine.check(page("sh"), page("text"))
    machine.run(unit_command(unit, "ExecReload"))

    pid_file = machine.path("/run/nginx.pid")
    try:
        machine.run(page("sh"))
        assert old.process.wait(TIMEOUT) == 0
        machine.check("curl http://localhost/", "as before")
    finally:
        # After the upgrade, the server is no child of ours.
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
        wait_until(lambda: not pid_file.exists(), "the new server to stop")


@follows("how-to/php.md")
def test_php(page, stack, machine, authority):
    machine.run(page("sh"))
    machine.path("/run/php").mkdir()
    address = machine.localize("/run/php/php-fpm.sock")
    stack.enter_context(applications.php_fpm(machine.root, address))
    machine.start_service()
    machine.save("/etc/edge/conf.d/shop.conf", page("nginx"))
    machine.save("/var/www/shop/public/index.php", page("php"))
    machine.run(page("sh"))
    machine.wait_for_certificate()
    machine.check(page("sh"), page("text"))

    for name in ("uploads/a.php", ".env", "config.php.bak"):
        machine.save(f"/var/www/shop/public/{name}", "<?php echo 6 * 7;")
    machine.check("curl https://example.com/uploads/a.php", "<?php echo 6 * 7;")
    for name in (".env", "config.php.bak"):
        assert "<?php" not in machine.run(f"curl https://example.com/{name}")

    machine.start(f"{page('sh').strip()} --listen 8080", 8080)
    machine.check("curl http://127.0.0.1:8080/a", "PHP got /a")


@follows("how-to/python-or-node.md")
def test_a_python_or_node_application(page, machine, authority):
    machine.start_service()
    machine.save("/etc/edge/conf.d/app.conf", page("nginx"))
    machine.run(page("sh"))
    machine.wait_for_certificate()
    for name, language in (("app.py", "python"), ("app.js", "js")):
        machine.save(name, page(language).replace("8000,", f"{machine.port(8000)},"))
        application = machine.start(page("sh"), 8000)
        machine.check(page("sh"), page("text"))
        forged = "curl --interface 127.0.1.7 -H 'X-Forwarded-For: 192.0.2.1' https://example.com/"
        machine.check(forged, '{"client":"127.0.1.7",...')
        application.stop(expect=0 if language == "python" else -signal.SIGTERM)

    machine.save("/srv/app/static/site.css", "p { color: red }\n" * 100)
    head = machine.run("curl --compressed -i https://example.com/static/site.css")
    assert "content-encoding: gzip" in head and "max-age=3600" in head


@follows("how-to/grpc.md")
def test_grpc(page, stack, machine, ca):
    for host in ("10.0.0.1", "10.0.0.2"):
        address = machine.localize(f"{host}:50051")
        stack.enter_context(applications.running([*GRPC_PEER, "serve", address], [address]))
    machine.start_service()
    machine.save_certificate("/etc/edge/grpc", ca.issue("127.0.0.1"))
    machine.save("/etc/edge/conf.d/grpc.conf", page("nginx"))
    machine.run(page("sh"))

    client = [*GRPC_PEER, "four_kinds", machine.localize("127.0.0.1:443"), ca.path]
    seen = json.loads(subprocess.check_output(client, env=applications.CLEAN))
    assert (seen["unary"], seen["conversation"]) == ("cba", ["a", "b", "c"])
    servers = json.loads(machine.run(f"{EDGE} status --json"))["servers"]
    assert [each["requests"] > 0 for each in servers] == [True, True]

    machine.check(page("sh"), "  services ...10.0.0.1:50051 ... drained ...")
    machine.run(page("sh"))
    assert upstream_states(machine) == ["up", "up"]


@follows("how-to/caching.md")
def test_caching(page, machine, authority, upstream):
    application = upstream(reply(200, "news"), port=machine.port(3000))
    machine.start_service()
    machine.save("/etc/edge/conf.d/cached.conf", page("nginx"))
    machine.run(page("sh"))
    machine.wait_for_certificate()
    first, second = page("sh").splitlines()
    miss, hit = page("text").splitlines()
    machine.check(first, miss)
    # On a busy machine, the second request can come while the response is still being stored.
    wait_until(lambda: machine.shows(hit, machine.run(second)), "a hit")
    assert len(application.requests) == 1
    assert "fwd=bypass" in machine.run("curl -I -b session=1 https://example.com/news")
    machine.run(page("sh"))
    machine.check(first, miss)
    assert "[error]" not in machine.log
    assert any(machine.path("/var/lib/edge/cache").rglob("state"))


@follows("how-to/database-port.md")
def test_a_database_port(page, stack, machine, ca, upstream):
    store = Store("redis-server", machine.root, machine.port(6379))
    stack.enter_context(contextlib.closing(store))
    machine.start_service()
    machine.save_certificate("/etc/edge/redis", ca.issue("localhost"))
    machine.save_certificate("alice", ca.issue("alice"))
    machine.save("/etc/edge/ca.pem", ca.path.read_text())
    machine.save("/etc/edge/conf.d/databases.conf", page("nginx"))
    machine.run(page("sh"))
    ping = page("sh")
    machine.check(ping, page("text"))
    assert "PONG" not in machine.run(re.sub(r" --(cert|key) \S+", "", ping), status=1)

    # A relay reads nothing, so any server can stand for PostgreSQL.
    database = upstream(reply(200, "rows"), port=machine.port(5432, "10.0.0.1"))
    machine.check("curl --interface 127.0.1.7 http://127.0.0.1:5432/", "rows")
    with socket.create_connection(("127.0.0.1", machine.port(5432)), TIMEOUT) as stranger:
        with contextlib.suppress(ConnectionResetError):
            assert stranger.recv(1) == b""
    assert len(database.requests) == 1
    log = machine.path("/var/log/edge/databases.log")
    wait_until(lambda: "127.0.1.7" in log.read_text(), "the client's line")


@follows("how-to/containers.md")
def test_containers(page, stack, machine, edge, free_port, upstream):
    machine.run(page("sh"))
    config = page("nginx")
    assert config == (SOURCE / "examples/kubernetes/edge.conf").read_text()
    machine.run(page("sh"))

    names = stack.enter_context(contextlib.closing(NameServer(free_port())))
    names.records["app.shop.svc.cluster.local"] = ["127.0.0.1"]
    upstream(reply(200, "app"), port=machine.port(3000))
    path = machine.path("edge.conf")
    path.write_text(f"resolver {names.address};\n{config}")
    variables = {
        "NAMESPACE": "shop",
        "APP_PORT": str(machine.port(3000)),
        "LISTEN": machine.localize("127.0.0.1:8080"),
        "PROBES_LISTEN": machine.localize("127.0.0.1:8081"),
        "SHUTDOWN_DELAY": "1h",
        "TMPDIR": str(machine.home),
    }
    ports = [machine.port(8080), machine.port(8081)]
    server = edge.program([EDGE_CLI, "-c", path, "--watch"], listens=ports, env=variables)
    assert status_of(machine, "http://127.0.0.1:8081/ready") == 204
    server.signal(signal.SIGTERM)
    wait_until(lambda: status_of(machine, "http://127.0.0.1:8081/ready") == 503)
    machine.check("curl http://127.0.0.1:8080/", "app")


@follows("how-to/fleet.md")
def test_a_fleet(page, stack, machine, new_machine, authority, upstream):
    store = Store("redis-server", machine.root, machine.port(6379, "10.0.0.5"), "requirepass tea")
    stack.enter_context(contextlib.closing(store))
    for host in ("10.0.0.1", "10.0.0.2"):
        upstream(reply(200, f"from {host}"), port=machine.port(3000, host))
    machine.run(page("sh"))
    other = new_machine()
    other.save("/etc/edge/fleet.secret", machine.path("/etc/edge/fleet.secret").read_text())
    config, reload = page("nginx"), page("sh")

    def join(each):
        each.start_service()
        each.save("/etc/edge/store.password", "tea\n")
        each.save("/etc/edge/conf.d/shop.conf", config)
        each.run(reload)

    join(machine)
    machine.wait_for_certificate()
    # The same CA, but a storage of its own.
    directives = authority.directives.replace(str(machine.root), str(other.root))
    other.authority = types.SimpleNamespace(directives=directives)
    join(other)
    other.wait_for_log(page("text"))
    other.wait_for_log(page("text"))
    assert len(authority.issued) == 1

    machine.run(page("sh"))
    wait_until(lambda: upstream_states(other) == ["drained", "up"], "the drain to spread")
    other.check("curl https://example.com/", "from 10.0.0.2")


@follows("how-to/appliance.md")
def test_an_appliance(page, machine):
    machine.install_library()
    machine.save("device.c", page("c"))
    first = machine.start(page("sh"), 8443)
    request = page("sh")
    machine.check(request, page("text"))
    assert "Thermostat" in machine.run(request.replace("api/status", ""))
    first.stop()
    assert re.fullmatch(r"The certificate's SHA-256 is \w{64}\n", first.stderr)
    assert machine.start("./device", 8443).stderr == first.stderr


@follows("how-to/game.md")
def test_a_game(page, machine):
    machine.install_library()
    machine.save("clicks.c", page("c"))
    game = machine.start(page("sh"), 8080)
    assert "WebSocket" in machine.run("curl http://localhost:8080/")
    url = machine.localize("ws://127.0.0.1:8080/play")
    with (
        websockets.sync.client.connect(url, max_queue=10000) as first,
        websockets.sync.client.connect(url, max_queue=10000) as second,
    ):
        assert first.recv(TIMEOUT) == "clicks: 0"
        second.send("click")
        wait_until(lambda: first.recv(TIMEOUT) == "clicks: 1", "the click to be seen")
        game.signal(signal.SIGTERM)
        list(first)
        assert first.close_code == 1001
    assert game.process.wait(TIMEOUT) == 0


TROUBLED_SITE = """
limit_req_zone $binary_remote_addr zone=clients:1m rate=1r/m;
server {
    listen 80; listen 443 ssl; server_name example.com; acme on;
    root /var/www/site;
    location /down { proxy_pass http://127.0.0.1:3000; }
    location /socket { proxy_pass http://unix:/run/app.sock; }
    location /loop { try_files $uri /loop/index.html; }
    location /old-php { php_fastcgi unix:/run/php/php7.4-fpm.sock; }
    location /script { fastcgi_pass unix:/run/php/php-fpm.sock; include fastcgi.conf; }
    location /private { proxy_pass https://10.0.0.1:8443; }
    location /slow { proxy_pass http://10.0.0.2:3000; proxy_read_timeout 100ms; }
    location /limited { limit_req zone=clients; }
    location /denied { deny all; }
}
server { listen 10.0.0.1:8443 ssl; ssl_certificate site.pem; ssl_certificate_key site.key; }
"""


def provoke_failed_starts(page, machine):
    machine.save("/etc/edge/edge.conf", (SOURCE / "cli/service/edge.conf").read_text())
    with socket.create_server(("127.0.0.1", machine.port(80))):
        machine.check(EDGE, page("text"), status=1)
    machine.start_service()
    machine.check(EDGE, page("text"), status=1)


def provoke_failed_reloads(page, machine, ca):
    machine.save(SITE, "server {\n    listen 80;\n    proxy_pas http://127.0.0.1:3000;\n}\n")
    machine.run(f"{EDGE} -s reload", status=1)
    machine.wait_for_log(page("text"))

    machine.save_certificate("/etc/edge/site", ca.issue("a.test"))
    machine.save("/etc/edge/site.key", ca.issue("b.test").key.read_text())
    files = "ssl_certificate /etc/edge/site.pem; ssl_certificate_key /etc/edge/site.key;"
    machine.save(SITE, f"server {{ listen 443 ssl; {files} }}")
    machine.run(f"{EDGE} -s reload", status=1)
    machine.wait_for_log(page("text"))

    named = "server { listen 80; server_name example.com; }\n"
    machine.save(SITE, named * 2 + "server { listen 80; }")
    machine.check(f"{EDGE} -t", page("text"))


@follows("how-to/troubleshooting.md")
def test_troubleshooting(page, stack, machine, authority, ca, upstream):
    first_aid = page("sh")
    provoke_failed_starts(page, machine)
    machine.run(first_aid)
    provoke_failed_reloads(page, machine, ca)

    authority.overrides["place"] = lambda _: refusal(400, "rejectedIdentifier")
    upstream(script(STALL), port=machine.port(3000, "10.0.0.2"))
    closed = stack.enter_context(socket.socket(socket.AF_UNIX))
    closed.bind(machine.localize("/run/app.sock"))
    machine.save("/var/www/site/report.pdf", "")
    for name in ("/run/app.sock", "/var/www/site/report.pdf"):
        machine.path(name).chmod(0)
    machine.save_certificate("/etc/edge/site", ca.issue("a.test"))
    machine.path("/run/php").mkdir()
    address = machine.localize("/run/php/php-fpm.sock")
    stack.enter_context(applications.php_fpm(machine.root, address))
    machine.save("/var/www/site/old-php/index.php", "")
    machine.save("/etc/edge/fastcgi.conf", applications.debian_file("fastcgi.conf").read_text())
    machine.save(SITE, TROUBLED_SITE)
    machine.run(f"{EDGE} -s reload")
    machine.wait_for_log(page("text"))

    def provoke(path, status, options=""):
        assert status_of(machine, f"http://example.com{path}", options) == status
        machine.wait_for_log(page("text"))

    provoke("/loop", 500)
    for path in ("/down", "/socket", "/old-php/", "/private"):
        provoke(path, 502)
    provoke("/slow", 504)
    provoke("/images/logo.png", 404)
    provoke("/script.php", 404)
    provoke("/.env", 404)
    for path in ("/report.pdf", "/denied", "/"):
        provoke(path, 403)
    provoke("/down", 413, "-X POST -H 'Content-Length: 100000000'")
    assert status_of(machine, "http://example.com/limited") == 404
    provoke("/limited", 429)
    machine.check("curl http://localhost:443/", page("text"))
