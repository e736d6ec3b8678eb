"""valid_referers, secure_link and auth_delay, beside nginx."""

import base64
import hashlib
import time

import pytest

REFERERS = [
    None,
    "",
    "hidden",
    "ftp://a.test/",
    "http://a",
    "http://a.test",
    "HTTPS://A.Test:8443/page",
    "http://a.test.evil/",
    "http://evil/a.test",
    "http://deep.down.b.test/",
    "http://b.test/",
    "http://c.test/",
    "http://www.c.test/",
    "http://shop.example/",
    "http://d.test/gallery/1",
    "http://d.test:81/gallery/",
    "http://d.test/other",
    "http://d.test",
    "https://www.Search.example/?q",
    "http://n7.test/",
    "http://" + "a" * 300 + ".b.test/",
]


@pytest.mark.parametrize(
    "valid",
    [
        "none server_names",
        r"blocked *.b.test .c.test shop.* d.test/gallery/; valid_referers ~\.search\.",
    ],
)
def test_referers_are_judged_as_in_nginx(edge, client, valid):
    site = rf"""server_name a.test ~^n\d\.test$; valid_referers {valid};
        location / {{ return 200 [$invalid_referer]; }}
        location /own {{ valid_referers b.test; return 200 [$invalid_referer]; }}"""

    def verdicts(client):
        return {
            (path, referer): client.get(path, {} if referer is None else {"referer": referer}).text
            for path in ("/", "/own")
            for referer in REFERERS
        }

    edge(site)
    ours = verdicts(client)
    assert ours == verdicts(edge.nginx(site).client("http1"))
    assert set(ours.values()) == {"[]", "[1]"}


def signature(text):
    return base64.urlsafe_b64encode(hashlib.md5(text.encode()).digest()).decode()


def test_secure_links_are_judged_as_in_nginx(edge, client):
    site = """secure_link_md5 "$secure_link_expires$uri$remote_addr secret";
        location /s/ { secure_link $arg_h,$arg_e; return 200 $secure_link/$secure_link_expires; }
        location /ever/ { secure_link $arg_h; return 200 [$secure_link]; }
        location /p/ { secure_link_secret word; if ($secure_link = "") { return 403 no; }
            rewrite ^ /inner/$secure_link; }
        location /inner/ { internal; return 200 "$uri $secure_link"; }"""
    soon = int(time.time()) + 600
    good = signature(f"{soon}/s/a b127.0.0.1 secret")
    word = hashlib.md5(b"dir/fileword").hexdigest()
    expected = {
        f"/s/a%20b?h={good}&e={soon}": f"1/{soon}",
        f"/s/a%20b?h={good.rstrip('=')}&e={soon}": f"1/{soon}",
        f"/s/a%20b?h={good}&e={soon + 1}": f"/{soon + 1}",
        f"/s/a%20b?h={good[:20]}&e={soon}": f"/{soon}",
        f"/s/other?h={good}&e={soon}": f"/{soon}",
        f"/s/a?h={signature('5/s/a127.0.0.1 secret')}&e=5": "0/5",
        f"/s/a?h={signature('/s/a127.0.0.1 secret')}&e=": "/",
        f"/s/a?h={signature('0/s/a127.0.0.1 secret')}&e=0": "/",
        f"/ever/a?h={signature('/ever/a127.0.0.1 secret')}": "[1]",
        "/ever/a": "[]",
        f"/p/{word}/dir/file": "/inner/dir/file dir/file",
        f"/p/{word.upper()}/dir/file": "/inner/dir/file dir/file",
        f"/p/{word}/dir/other": "no",
        f"/p/{word}0/dir/file": "no",
        "/p/": "no",
    }
    edge(site)
    for each in client, edge.nginx(site).client("http1"):
        assert {target: each.get(target).text for target in expected} == expected


def test_a_link_that_names_its_own_verdict_is_just_invalid(edge):
    site = "secure_link $secure_link; secure_link_md5 $secure_link; return 200 [$secure_link];"
    assert edge(site).client("http1").get("/").text == "[]"


def test_the_two_kinds_of_secure_link_do_not_mix(edge):
    done = edge.run("-t", config="location / { secure_link a; secure_link_secret b; }")
    assert done.returncode == 1 and "not both" in done.stderr


@pytest.mark.parametrize("path", ["/basic", "/any", "/asked", "/paged"])
def test_a_401_is_delayed_as_in_nginx(edge, client, write, path):
    write("users", "ann:{PLAIN}right\n")
    site = """auth_delay 100ms; auth_basic_user_file @folder@/users;
        location /basic { auth_basic realm; }
        location /any { auth_basic realm; satisfy any; deny all; }
        location /asked { auth_request /refuse; }
        location /paged { auth_basic realm; error_page 401 /page; }
        location /page { auth_delay 0; return 200 page; }
        location /refuse { return 401; }"""
    edge(site)
    for each in client, edge.nginx(site).client("http1"):
        began = time.monotonic()
        assert each.get(path).status == 401
        assert time.monotonic() - began >= 0.09


def test_only_a_401_waits(edge, client, write):
    write("users", "ann:{PLAIN}right\n")
    site = """auth_delay 1h; auth_basic_user_file @folder@/users; auth_basic realm;
        location /denied { deny all; } location / { empty_gif; }"""
    server = edge(site)
    waiting = server.raw()
    waiting.send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    right = {"authorization": "Basic " + base64.b64encode(b"ann:right").decode()}
    assert [client.get(path, right).status for path in ("/", "/denied")] == [200, 403]


def test_explain_tells_of_the_delay(edge):
    site = "server { listen 127.0.0.1:80; auth_delay 2s; auth_request /a; }"
    assert "delayed by 2000 ms" in edge.run("explain", "http://127.0.0.1/", config=site).stdout
