"""php_fastcgi and `edge-cli php`, with real php-fpm."""

import json
import re
from urllib.parse import quote

import pytest

from harness import EDGE_CLI
from harness.applications import SHOW_PARAMETERS

SITE = "root www; php_fastcgi @php@;"
one_version = pytest.mark.versions("http1")


@pytest.fixture(autouse=True)
def site(write):
    for name in ("index", "app", "blog/index", "admin/tool", "uploads/a", "odd.php/inner"):
        write(f"www/{name}.php", SHOW_PARAMETERS)
    for name in ("style.css", "docs/index.html", "bare/a.txt", ".well-known/a.txt"):
        write(f"www/{name}", "static")
    for name in (".env", ".git/a.php", "a.php.bak", "a.inc", "a.PHP", "uploads/x.jpg"):
        write(f"www/{name}", "<?php echo 'secret';")


def route(client, target, method="GET"):
    got = json.loads(client.request(method, target).text)
    assert got["SCRIPT_FILENAME"] == got["DOCUMENT_ROOT"] + got["SCRIPT_NAME"]
    assert got["REQUEST_URI"] == target and got["REQUEST_METHOD"] == method
    assert got["QUERY_STRING"] == target.partition("?")[2]
    return got["SCRIPT_NAME"], got.get("PATH_INFO")


def test_scripts_files_and_the_front_controller(edge, client, php):
    edge(SITE, php=php)
    assert route(client, "/app.php/a%20b/x.php?q=%26") == ("/app.php", "/a b/x.php")
    assert route(client, "/odd.php/inner.php/") == ("/odd.php/inner.php", "/")
    assert route(client, "/blog/") == ("/blog/index.php", None)
    for target in ("/", "/posts/1?a=b", "/bare/", "/style.css/x", "/.env"):
        assert route(client, target) == route(client, target, "DELETE") == ("/index.php", None)
    for target in ("/style.css", "/docs/", "/.well-known/a.txt"):
        assert client.get(target).text == "static"
    assert client.get("/blog").headers["location"].endswith("/blog/")


@one_version
def test_no_source_is_shown_and_only_scripts_that_exist_run(edge, client, php):
    edge(SITE, php=php)
    for target in ("/absent.php", "/uploads/x.jpg/y.php", "/.git/a.php", "/a.php.bak", "/a.inc"):
        assert client.get(target).status == 404, target
    assert client.get("/a.PHP").status == 404
    assert route(client, "/app.php/a%0ab.php") == ("/app.php", "/a\nb.php")


@one_version
def test_copies_of_a_script_are_hidden_and_similar_names_are_not(edge, client, php, write):
    copies = ["#a.php#", "a.php~", "a.php.~2~", "a.php.save.1", "a.php_bak", "a.php.2024-05-01"]
    copies += ["a.php.BACKUP", "a.php-old.orig", "a.php copy", "a.php7", "a.inc.bak", "a.phtml~"]
    others = ["a.php.js", "a.php.html", "a.php.png", "php", "a.bak", "2024", "a.php.1/2", "old"]
    for name in copies + others:
        write(f"www/files/{name}", "text")
    edge(SITE, php=php)
    hidden = [name for name in copies + others if client.get(quote(f"/files/{name}")).status != 200]
    assert hidden == copies


@one_version
def test_the_log_says_why_a_script_gets_404(edge, client, php):
    locations = "location /bare/ { php_fastcgi @php@; } location /quiet/ { log_not_found off; }"
    server = edge(SITE + locations, php=php)
    for target in ("/quiet/a.php", "/bare/page", "/absent.php/more", "/a.php.bak"):
        assert client.get(target).status == 404
    server.stop()
    assert re.findall(r'\[error\] ".*www/(.*?)" (.*?) \(', server.stderr) == [
        ("bare/index.php", "is not found"),
        ("absent.php", "is not found"),
        ("a.php.bak", "is PHP source, and is hidden"),
    ]


@one_version
def test_nested_locations_inherit_it_and_their_guards_hold(edge, client, php):
    locations = """
        location = /app.php { deny all; }
        location = /blog/index.php { internal; }
        location /admin/ { add_header X-Admin 1; fastcgi_param SERVER_NAME own; }
        location /uploads/ { php_fastcgi off; }"""
    edge(SITE + locations, php=php)
    assert client.get("/app.php").status == client.get("/app.php/x").status == 403
    assert client.get("/blog/index.php/x").status == 404
    tool = client.get("/admin/tool.php")
    assert (tool.headers["x-admin"], json.loads(tool.text)["SERVER_NAME"]) == ("1", "own")
    assert client.get("/uploads/a.php").text == SHOW_PARAMETERS


@one_version
def test_front_controller_of_a_location(edge, client, php):
    config = """root www;
        location /blog/ { php_fastcgi @php@; }
        location /shop/ { php_fastcgi @php@ front_controller=/app.php; }"""
    edge(config, php=php)
    assert route(client, "/blog/2020/hello") == ("/blog/index.php", None)
    assert route(client, "/shop/cart") == ("/app.php", None)


def test_uploads_accel_redirects_and_error_pages(edge, client, php, write):
    write("www/size.php", "<?php echo strlen(file_get_contents('php://input')), $_POST['a'];")
    write("www/send.php", "<?php header('X-Accel-Redirect: /style.css');")
    write("www/fail.php", "<?php http_response_code(500);")
    edge(SITE + "fastcgi_intercept_errors on; error_page 500 /bare/a.txt;", php=php)
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert client.post("/size.php/x", form, iter(["a=", "b"])).text == "3b"
    assert client.get("/send.php").text == client.get("/fail.php").text == "static"


@one_version
def test_command_serves_a_folder(edge, client, php):
    edge.program([EDGE_CLI, "php", "www", php, "--listen", "@http_port@"])
    assert route(client, "/posts/1") == ("/index.php", None)
    assert client.get("/style.css").text == "static"


def test_command_needs_an_address(edge):
    assert "php needs a directory and php-fpm's address" in edge.run("php", "www").stderr


def test_explain_follows_the_front_controller(edge, folder):
    config = f"server {{ listen 127.0.0.1:8080; {SITE} }}"
    done = edge.run("explain", "http://a.test:8080/posts/1", config=config, php="127.0.0.1:9")
    assert f"for the script {folder}/www/index.php" in done.stdout
