"""The cache in front of php-fpm and uWSGI."""

import contextlib

import pytest
from caching import seen

from harness import applications
from harness.ports import PortPool

pytestmark = pytest.mark.versions("http1")

PAGE = '<?php echo $_SERVER["REQUEST_METHOD"], " ", uniqid();'
APPLICATION = """import uuid
def application(environ, start_response):
    start_response("200 OK", [])
    return [f"{environ['REQUEST_METHOD']} {uuid.uuid4()}".encode()]
"""
PASSES = {
    "fastcgi": "include fastcgi.conf; fastcgi_pass @fastcgi@;",
    "uwsgi": "include uwsgi_params; uwsgi_pass @uwsgi@;",
    "scgi": "include scgi_params; scgi_pass @scgi@;",
}


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    folder = tmp_path_factory.mktemp("applications")
    (folder / "application.py").write_text(APPLICATION)
    with contextlib.closing(PortPool()) as ports:
        found = {name: f"127.0.0.1:{ports.take()}" for name in PASSES}
        sockets = {"socket": found["uwsgi"], "scgi-socket": found["scgi"]}
        with applications.php_fpm(folder, found["fastcgi"]):
            with applications.uwsgi(folder / "application.py", sockets):
                yield found


@pytest.fixture
def start(edge, addresses, write):
    for name in ("fastcgi.conf", "uwsgi_params", "scgi_params"):
        write(name, applications.debian_file(name).read_text())
    write("www/index.php", PAGE)
    write("www/file.txt", "a file")

    def start_site(family, locations):
        text = f"""{family}_cache_path off keys_zone=main:1m;
            server {{
                @listen@ root www; add_header X-Cache $upstream_cache_status;
                {family}_cache main; {family}_cache_valid 1m;
                {locations}
            }}"""
        edge(text, **addresses)

    return start_site


@pytest.mark.parametrize("family", PASSES)
def test_each_prefix_caches_its_own_gateway_and_no_other(start, client, family):
    other = "scgi" if family == "uwsgi" else "uwsgi"
    start(family, f"location / {{ {PASSES[family]} }} location /other {{ {PASSES[other]} }}")
    assert client.head("/index.php").headers["x-cache"] == "MISS"
    first, second = client.get("/index.php"), client.get("/index.php")
    assert seen(first) == seen(second) and seen(first).startswith("HIT GET ")
    assert seen(client.get("/other")) != seen(client.get("/other"))


def test_a_php_site_has_its_pages_cached_and_not_its_files(start, client):
    start("fastcgi", "php_fastcgi @fastcgi@; location = /index.php { deny 127.0.0.9; }")
    for target in ("/", "/pretty/url", "/index.php/more"):
        page = client.get(target).text
        assert page.startswith("GET ") and seen(client.get(target)) == f"HIT {page}"
    assert seen(client.get("/file.txt")) == "- a file"
    assert client.get("/file.txt", {"Range": "bytes=0-0"}).text == "a"


@pytest.mark.parametrize(
    "handler", ["php_fastcgi @fastcgi@;", f"location / {{ {PASSES['fastcgi']} }}"]
)
def test_a_hit_lacks_what_its_location_hides(start, client, write, handler):
    write("www/index.php", '<?php header("X-Secret: s"); header("X-Public: p");')
    start("fastcgi", f"fastcgi_hide_header X-Secret; {handler}")
    for status in ("MISS", "HIT"):
        headers = client.get("/index.php").headers
        found = [headers.get(name) for name in ("x-cache", "x-secret", "x-public")]
        assert found == [status, None, "p"]


def test_a_fill_does_not_take_a_request_past_the_guards_of_the_front_controller(start, client):
    start("fastcgi", "php_fastcgi @fastcgi@; location = /index.php { deny all; }")
    assert client.get("/pretty/url").status == 403
