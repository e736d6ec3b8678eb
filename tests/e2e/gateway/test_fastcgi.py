"""FastCGI with real php-fpm, beside nginx, and with a mock for replies that PHP never gives."""

import hashlib
import json
import os
import signal

import pytest

from harness import generate, wait_until
from harness.applications import (
    SHOW_PARAMETERS,
    STDERR,
    STDOUT,
    ending,
    php_fpm,
    record,
)
from harness.config import DEFAULT_USER

pytestmark = pytest.mark.usefixtures("debian_files")

MIB = 1 << 20
SITE = r"""
root @folder@/www;
location ~ \.php(/|$) { include snippets/fastcgi-php.conf; fastcgi_pass @php@; }
"""
BARE = "location / { fastcgi_pass @php@; }"
MOVED = "<?php setcookie('a', '1'); setcookie('b', '2'); header('Location: /x');"
DIGEST = "<?php echo $_SERVER['CONTENT_LENGTH'], ' ', hash_file('sha1', 'php://input');"
# The test lets such a script go on by making the file "go" beside it.
WAIT = "for ($i = 0; $i < 3000 && !file_exists(__DIR__ . '/go'); $i++) usleep(10000);"
OK = record(STDOUT, b"Content-Type: text/plain\r\n\r\nok") + record(STDOUT) + ending()
one_version = pytest.mark.versions("http1")


def length_and_digest(pieces):
    total, length = hashlib.sha1(), 0
    for piece in pieces:
        total.update(piece)
        length += len(piece)
    return f"{length} {total.hexdigest()}"


def parameters(client, target="/app.php", headers=()):
    return json.loads(client.get(target, headers).text)


def test_path_info_and_repeated_fields(edge, client, php, write, folder):
    write("www/app.php", SHOW_PARAMETERS)
    edge(SITE, php=php)
    headers = [("x-a", "1"), ("cookie", "a=1"), ("x-a", "2"), ("cookie", "b=2"), ("host", "a.test")]
    got = parameters(client, "/app.php/a%20b/x.php?q=%26", headers)
    assert (got["SCRIPT_NAME"], got["PATH_INFO"]) == ("/app.php", "/a b/x.php")
    assert (got["SCRIPT_FILENAME"], got["QUERY_STRING"]) == (f"{folder}/www/app.php", "q=%26")
    assert (got["HTTP_HOST"], got["HTTP_X_A"], got["HTTP_COOKIE"]) == ("a.test", "1, 2", "a=1; b=2")
    assert got.get("HTTPS") == (None if client.version == "http1" else "on")


@pytest.mark.versions("http1", "h2")
def test_parameters_and_responses_are_the_same_as_on_nginx(edge, php, write, version):
    write("www/app.php", SHOW_PARAMETERS)
    write("www/moved.php", MOVED)
    write("www/gone.php", "<?php header('HTTP/1.1 410 Long Gone'); echo 'gone';")
    varying = ("_PORT", "SERVER_SOFTWARE", "REQUEST_TIME", "REQUEST_TIME_FLOAT")

    def observe(server):
        client = server.client(version)
        for target in ("/app.php", "/app.php/", "/app.php/a%20b//x.php?q=%26", "//a/../app.php?"):
            got = parameters(client, target, {"host": "a.test", "x-a": "b", "x-empty": ""})
            yield {name: value for name, value in got.items() if not name.endswith(varying)}
        for target in ("/moved.php", "/gone.php"):
            got = client.get(target)
            names = ("location", "set-cookie", "content-type", "status")
            yield got.status, got.body, [got.headers.get_all(name) for name in names]
        yield client.get("/absent.php").status

    assert list(observe(edge(SITE, php=php))) == list(observe(edge.nginx(SITE, php=php)))


def test_redirect_cookies_and_responses_without_a_body(edge, client, php, write):
    write("www/moved.php", MOVED)
    write("www/empty.php", "<?php http_response_code(204); echo 'stray';")
    write("www/sized.php", "<?php header('Content-Length: 2'); echo 'abcdef';")
    edge(SITE, php=php)
    moved = client.get("/moved.php")
    assert (moved.status, moved.headers["location"]) == (302, "/x")
    assert moved.headers.get_all("set-cookie") == ["a=1", "b=2"]
    assert client.get("/empty.php").status == 204
    assert client.head("/sized.php").headers["content-length"] == "2"
    assert client.get("/sized.php").text == "ab"
    assert len(client.connections) == 1


def test_client_can_forge_no_parameter(edge, client, php, write):
    write("www/app.php", SHOW_PARAMETERS)
    own = "fastcgi_param HTTP_X_USER $arg_none if_not_empty; fastcgi_param HTTP_X_SITE ours;"
    site = SITE.replace("fastcgi_pass", own + "fastcgi_pass")
    edge("underscores_in_headers on; ignore_invalid_headers off;" + site, php=php)
    forged = ["proxy", "x_a", "x.a", "x.b", "x-user", "x_user", "x-site", "x_forwarded_for"]
    got = parameters(client, headers=[*((name, "forged") for name in forged), ("x-a", "real")])
    assert "forged" not in json.dumps(got)
    assert (got["HTTP_X_A"], got["HTTP_X_SITE"]) == ("real", "ours")
    assert parameters(client, headers={"x_a": "alone"})["HTTP_X_A"] == "alone"


@one_version
def test_only_the_script_that_was_checked_runs(edge, client, php, write):
    write("www/app.php", SHOW_PARAMETERS)
    write("www/up/x.jpg", "<?php echo 'ran';")
    unchecked = "location /raw { fastcgi_split_path_info ^/raw(.+)(/.+); fastcgi_pass @php@; }"
    edge(SITE + unchecked, php=php)
    assert client.get("/up/x.jpg/y.php").status == 404
    got = parameters(client, "/app.php/a%0ab.php")
    assert (got["SCRIPT_NAME"], got["PATH_INFO"]) == ("/app.php", "/a\nb.php")
    climbing = client.get("/raw../a/b")
    assert climbing.status == 404 and "x-powered-by" not in climbing.headers


@one_version
def test_inheritance_index_and_real_path(edge, client, php, write, folder):
    write("releases/1/own/index.php", SHOW_PARAMETERS)
    write("releases/1/index.php", SHOW_PARAMETERS)
    (folder / "www").symlink_to("releases/1")
    config = """
        root www; fastcgi_index index.php; fastcgi_param OUTER 1; include fastcgi.conf;
        location / { fastcgi_pass @php@; }
        location /own/ {
            include fastcgi_params; fastcgi_pass_request_headers off; fastcgi_pass @php@;
            fastcgi_param SCRIPT_FILENAME $realpath_root$fastcgi_script_name;
            fastcgi_param SERVER_NAME replaced; fastcgi_param CONTENT_LENGTH 99;
        }"""
    edge(config, php=php)
    outer, own = parameters(client, "/"), parameters(client, "/own/", {"x-a": "b"})
    assert (outer["OUTER"], outer["SCRIPT_FILENAME"]) == ("1", f"{folder}/www/index.php")
    assert own["SCRIPT_FILENAME"] == f"{folder.resolve()}/releases/1/own/index.php"
    assert (own["SERVER_NAME"], own["CONTENT_LENGTH"]) == ("replaced", "")
    assert not {"OUTER", "HTTP_X_A"} & set(own)


@pytest.mark.parametrize("buffering", ["on", "off"])
def test_body_is_sent_with_its_length(edge, client, php, write, buffering):
    write("www/digest.php", DIGEST)
    edge(f"fastcgi_request_buffering {buffering};" + SITE, php=php)
    for size in (0, 11, 300_000):
        body, expected = b"".join(generate(size)), length_and_digest(generate(size))
        assert client.post("/digest.php", body=body).text == expected
        assert not size or client.post("/digest.php", body=generate(size)).text == expected


@one_version
def test_100_mb_go_up_and_down(edge, client, php, write):
    write("www/digest.php", DIGEST)
    write("www/large.php", "<?php for ($i = 0; $i < 100; $i++) echo str_repeat(chr($i), 1 << 20);")
    edge("client_max_body_size 200m;" + SITE, php=php)
    answer = client.post("/digest.php", {"content-length": 100 * MIB}, generate(100 * MIB))
    assert answer.text == length_and_digest(generate(100 * MIB))
    download = client.open("GET", "/large.php")
    assert length_and_digest(download) == length_and_digest(bytes([i]) * MIB for i in range(100))
    assert download.response().complete


@one_version
def test_parameters_may_fill_several_records(edge, client, php, write):
    write("www/app.php", SHOW_PARAMETERS)
    edge("large_client_header_buffers 4 128k;" + SITE, php=php)
    got = parameters(client, headers={f"x-{name}": name * 40_000 for name in "abc"})
    assert [got[f"HTTP_X_{name.upper()}"] for name in "abc"] == [name * 40_000 for name in "abc"]
    assert client.get("/app.php", {"x-a": "a" * 70_000}).status == 431


def test_finish_request_answers_while_the_script_goes_on(edge, client, php, write, folder):
    script = f"<?php echo 'early'; fastcgi_finish_request(); {WAIT} touch(__DIR__ . '/done');"
    write("www/app.php", script)
    edge(SITE, php=php)
    assert client.get("/app.php").text == "early"
    assert not (folder / "www/done").exists()
    write("www/go", "")
    wait_until((folder / "www/done").exists)


def test_killed_php_gives_a_visible_abort_or_502(edge, client, php, write):
    write("www/midway.php", f"<?php printf('%10d', getmypid()); flush(); {WAIT}")
    write("www/early.php", f"<?php file_put_contents(__DIR__ . '/a', getmypid() . ' '); {WAIT}")
    pid = write("www/a", "")
    write("www/app.php", "<?php echo 'well';")
    edge(SITE, php=php)
    midway = client.open("GET", "/midway.php")
    os.kill(int(midway.read(10)), signal.SIGKILL)
    assert midway.response().aborted
    early = client.open("GET", "/early.php")
    wait_until(lambda: pid.read_text().endswith(" "))
    os.kill(int(pid.read_text()), signal.SIGKILL)
    assert early.response().status == 502
    assert client.get("/app.php").text == "well"


@one_version
def test_warnings_go_to_the_error_log(edge, client, php, write):
    script = "<?php for ($i = 0; $i < 900; $i++) error_log(str_repeat('~', 100)); echo 'ok';"
    write("www/noisy.php", script)
    server = edge(SITE, php=php)
    assert client.get("/noisy.php").text == "ok"
    wait_until(lambda: server.stderr.count("~") == 90_000)


@one_version
def test_stderr_is_escaped_bounded_and_can_be_caught(edge, client, mock):
    application = mock()
    server = edge("fastcgi_catch_stderr Fatal;" + BARE, php=application.address)
    application.reply = record(STDERR, b'a"\x1b[0m\r\nforged\n') + OK
    assert client.get("/").text == "ok"
    server.wait_for_log(r'stderr: "a\\x22\\x1[bB]\[0m".*\n.*stderr: "forged"')
    application.reply = record(STDERR, b"~" * 60_000) * 10 + OK
    assert client.get("/").text == "ok"
    server.wait_for_log("the rest of its stderr is not logged")
    assert server.stderr.count("~") < 300_000
    application.reply = record(STDERR, b"PHP Fatal error") + OK
    assert client.get("/").status == 502


def test_cut_or_malformed_reply_never_ends_cleanly(edge, client, mock):
    application = mock()
    edge(BARE, php=application.address)
    head = record(STDOUT, b"A: b\r\n\r\nstart")
    bad_heads = [b"", b"HTTP/1.1 200 OK\r\n\r\n", ending(), ending(2), head[:12]]
    for output in (b"A: b\r\n", b"no head\n\n", b"Status: 99\r\n\r\n", b"Content-Length: x\n\n"):
        bad_heads.append(record(STDOUT, output) + ending())
    for application.reply in bad_heads:
        assert client.get("/").status == 502, application.reply
    short = record(STDOUT, b"Content-Length: 9\r\n\r\nshort") + ending()
    tails = [b"", ending()[:-1], ending(2), record(STDOUT, b"a", request=2) + ending()]
    for application.reply in [short, *(head + tail for tail in tails)]:
        got = client.get("/", allow_abort=True)
        assert got.aborted or got.status == 502, application.reply
    one_by_one = [record(STDOUT, bytes([byte]), 7) for byte in b"Status: 201\n\n" + b"a" * 300]
    application.reply = b"".join(one_by_one) + ending()
    whole = client.get("/")
    assert (whole.status, whole.text) == (201, "a" * 300)


@one_version
@pytest.mark.parametrize("pool, connections", [("keepalive 1;", 1), ("", 0)])
def test_connections_are_kept_if_the_upstream_asks(edge, client, php, write, pool, connections):
    write("www/digest.php", DIGEST)
    write("www/pid.php", "<?php echo getmypid();")
    site = SITE.replace("@php@", "app")
    config = f"upstream app {{ server @php@; {pool} }} server {{ @listen@ {site} }}"
    server = edge("fastcgi_keep_conn on;" + config, php=php)

    def sockets():
        return {name for name in server.descriptors().values() if name.startswith("socket:")}

    assert client.get("/absent.php").status == 404
    before, pids = sockets(), set()
    for _ in range(4):
        pids.add(client.get("/pid.php").text)
        assert client.post("/digest.php", body="abc").text == length_and_digest([b"abc"])
    assert len(sockets() - before) == connections
    assert not connections or len(pids) == 1


@one_version
def test_kept_connection_that_was_closed_costs_no_request(edge, client, mock):
    application = mock()
    application.reply = OK
    site = "server { @listen@ location / { fastcgi_keep_conn on; fastcgi_pass app; } }"
    edge("upstream app { server @php@; keepalive 1; }" + site, php=application.address)
    assert [client.get("/").text for _ in range(5)] == ["ok"] * 5


def test_health_check_only_connects(edge, mock):
    application = mock()
    site = "server { @listen@ location / { fastcgi_pass app; } }"
    upstream = "upstream app { server @php@; health_check interval=50ms; }"
    edge(upstream + site, php=application.address)
    assert wait_until(lambda: application.requests)[0] == b""


def test_accel_redirect_and_error_pages(edge, client, php, write):
    write("www/send.php", "<?php header('X-Accel-Redirect: /private/a.txt'); echo 'no';")
    write("www/private/a.txt", "secret")
    write("www/page.txt", "our page")
    for name in ("www/fail.php", "www/caught/fail.php"):
        write(name, "<?php http_response_code(404); echo 'its page';")
    config = """
        proxy_intercept_errors on; proxy_ignore_headers X-Accel-Redirect; error_page 404 /page.txt;
        proxy_hide_header X-Powered-By;
        location /private/ { internal; }
        location ^~ /caught/ {
            fastcgi_intercept_errors on; include fastcgi.conf; fastcgi_pass @php@;
        }
    """
    edge(config + SITE, php=php)
    assert client.post("/send.php", body="a").text == "secret"
    own = client.get("/fail.php")
    assert own.text == "its page" and "x-powered-by" in own.headers
    assert client.get("/caught/fail.php").text == "our page"


@one_version
def test_retries_timeouts_and_addresses_with_variables(edge, client, php, mock, write, folder):
    write("www/digest.php", DIGEST)
    write("www/slow.php", f"<?php {WAIT} touch(__DIR__ . '/done');")
    broken = mock()
    config = """
        upstream app { server @broken@; server @php@ backup; }
        server { @listen@
            root www; include fastcgi.conf; fastcgi_hide_header X-Powered-By;
            location / { fastcgi_pass $arg_to; }
            location /slow.php { fastcgi_read_timeout 50ms; fastcgi_pass @php@; }
        }"""
    edge(config, php=php, broken=broken.address)
    for address in ("app", php):
        answer = client.put(f"/digest.php?to={address}", body=generate(200_000))
        assert answer.text == length_and_digest(generate(200_000))
        assert "x-powered-by" not in answer.headers
    assert len(broken.requests) == 1
    assert client.get(f"/digest.php?to=unix:{folder}/a.sock").status == 500
    assert client.get("/slow.php").status == 504
    write("www/go", "")
    wait_until((folder / "www/done").exists)


@one_version
def test_unix_socket_from_the_default_user(edge, client, write, folder):
    write("www/digest.php", DIGEST)
    with php_fpm(folder, f"{folder}/php.sock"):
        edge(DEFAULT_USER + SITE, php=f"unix:{folder}/php.sock")
        answer = client.post("/digest.php", body=generate(MIB))
        assert answer.text == length_and_digest(generate(MIB))


def test_explain_names_the_script(edge, write, folder):
    write("www/app.php", "")
    config = f"server {{ listen 127.0.0.1:8080; {SITE} }}"
    done = edge.run("explain", "http://a.test:8080/app.php/x", config=config, php="127.0.0.1:9")
    assert f"FastCGI, to 127.0.0.1:9, for the script {folder}/www/app.php" in done.stdout


@one_version
def test_a_cached_response_varies_by_http_parameters(edge, client, php, write):
    write("www/a.php", "<?php header('Vary: X-User'); echo $_SERVER['HTTP_X_USER'], uniqid();")
    site = """root @folder@/www; php_fastcgi @php@; fastcgi_param HTTP_X_USER $cookie_user;
        fastcgi_cache main; fastcgi_cache_valid 1h;"""
    edge(f"fastcgi_cache_path off keys_zone=main:1m; server {{ @listen@ {site} }}", php=php)

    pages = [client.get("/a.php", {"cookie": f"user={who}"}).text for who in ("ann", "bob", "ann")]

    assert pages[1].startswith("bob") and pages[0] == pages[2]
