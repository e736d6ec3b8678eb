"""Directory listings and random_index, beside nginx."""

import json
import os
import xml.etree.ElementTree
from urllib.parse import quote

import pytest

from harness import EDGE_CLI
from harness.settings import WINDOWS

NAMES = [
    "<script>&\"'.txt",
    "javascript:alert(1)",
    "a b?c#d%e+f",
    "é" * 40,
    "é" * 60,
    "n" * 50,
    "n" * 51,
    "Zebra",
    ".hidden",
]
TOP = "<top>"
if WINDOWS:
    # Its names can hold none of < > " : and ?.
    TOP, NAMES[:3] = "&top;", ["&'.txt", "a b#d%e+f"]
HOME = f"/{quote(TOP)}/"
SIZES = [0, 9999, 10000, 1048575, 1572864, 5 << 30]


@pytest.fixture
def tree(write, folder):
    top = folder / "www" / TOP
    for name in NAMES:
        write(f"www/{TOP}/{name}", "text")
    for size in SIZES:
        os.truncate(write(f"www/{TOP}/{size}", ""), size)
    for name in "sub", "d" * 49, "d" * 50, "d" * 51:
        (top / name).mkdir()
    (top / "link").symlink_to("sub")
    if not WINDOWS:
        (top / "broken").symlink_to("nowhere")
        os.mkfifo(top / "pipe")
    return top


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "charset utf-8; autoindex_exact_size off; autoindex_localtime on;",
        "autoindex_format json;",
        "autoindex_format jsonp;",
        "autoindex_format xml;",
    ],
)
def test_listings_are_those_of_nginx(edge, version, tree, settings, monkeypatch):
    monkeypatch.setenv("TZ", "XXX-5:30")
    site = f"root @folder@/www; autoindex on; {settings}"

    def answers(client):
        for method, target in [
            ("GET", HOME),
            ("GET", f"{HOME}?callback=a.b_1"),
            ("GET", f"{HOME}?callback=a(1)"),
            ("GET", f"{HOME}sub/"),
            ("HEAD", "/"),
            ("POST", "/"),
            ("GET", "/absent/"),
        ]:
            response = client.request(method, target)
            is_listing = response.status == 200
            yield response.status, is_listing and (response.headers["content-type"], response.body)

    assert list(answers(edge(site).client(version))) == list(
        answers(edge.nginx(site).client("http1"))
    )


def test_an_index_file_and_an_inner_off_win(edge, client, write):
    write("www/a/index.html", "index")
    write("www/b/file", "")
    edge("root @folder@/www; autoindex on; location /b/ { autoindex off; }")
    assert (client.get("/a/").text, client.get("/b/").status) == ("index", 403)


def test_any_name_leaves_json_and_xml_readable(edge, write, folder):
    write("www/a\x01\n\\b", "")
    open(os.fsencode(folder) + b"/www/\xff", "w").close()
    site = """location /j/ { alias @folder@/www/; autoindex on; autoindex_format json; }
        location /x/ { alias @folder@/www/; autoindex on; autoindex_format xml; }"""
    client = edge(site).client("http1")
    assert json.loads(client.get("/j/").body)[0]["name"] == "a\x01\n\\b"
    assert len(xml.etree.ElementTree.fromstring(client.get("/x/").body)) == 2


def test_a_link_that_is_refused_is_not_listed_through(edge, tree):
    client = edge("root @folder@/www; autoindex on; disable_symlinks on;").client("http1")
    assert client.get(f"{HOME}link/").status == 403
    assert b"sub/" in client.get(HOME).body


def test_a_huge_folder_is_held_within_the_budget_while_others_are_served(edge, write, folder):
    first = write("www/huge/0", "")
    for number in range(1, 100_000):
        # Links are much quicker to make than files, but one file can have only so many.
        if number % 50_000:
            os.link(first, f"{folder}/www/huge/{number}")
        else:
            first = write(f"www/huge/{number}", "")
    write("www/small", "small")
    server = edge(
        "spool_memory_limit 16m; server { @listen@ root @folder@/www; autoindex on; }"
    )
    unread = server.client("h2").open("GET", "/huge/")
    assert server.client("http1").get("/small").text == "small"
    assert unread.head().status == 200
    assert server.client("http1").get("/huge/").status == 503
    assert server.client("http1", source="127.0.0.2").get("/").status == 200
    assert unread.response().body.count(b"<a href") == 100_001


def test_random_index_serves_each_file_and_nothing_else(edge, client, write):
    for name in "a", "b", ".hidden", "sub/c":
        write(f"www/{name}", name)
    site = "root @folder@/www; location / { random_index on; }"
    edge(site)
    for each in client, edge.nginx(site).client("http1"):
        assert {each.get("/").text for _ in range(40)} == {"a", "b"}


def test_explain_names_the_directory(edge, write):
    write("www/a", "")
    site = "server { listen 127.0.0.1:80; root @folder@/www; autoindex on; }"
    steps = edge.run("explain", "http://127.0.0.1/", config=site).stdout
    assert "a listing of" in steps and "static files" not in steps


def test_serve_lists_only_when_asked_to_browse(edge, write):
    write("www/é.txt", "")
    command = [EDGE_CLI, "serve", "www", "--listen", "@http_port@"]
    assert edge.program(command).client("http1").get("/").status == 403
    assert ">é.txt<" in edge.program([*command, "--browse"]).client("http1").get("/").text
    assert "--browse goes with serve" in edge.run("proxy", "http://a", "--browse").stderr
