"""Server-side includes, add_before_body and add_after_body, beside nginx."""

import gzip
import threading

import pytest

from harness import CLOSE, READ_BODY, Aborted, reply, script
from harness.settings import WINDOWS

ERROR = "[an error occurred while processing the directive]"
SITE = """root @folder@/www; ssi on; types { text/html html; text/plain txt; }
    location = /query { return 200 "<$args $uri $request_uri>"; }
    location = /empty { return 204; }
    location /hidden/ { internal; deny all; }
    location /paged/ { error_page 404 = /query; }
    location /replaced/ { alias @folder@/www/; sub_filter part PART; }
    location /silent/ { alias @folder@/www/; ssi_silent_errors on; ssi_value_length 8; }"""
PAGES = [
    'a<!-- b --><!-<!--# echo var="arg_a" -->|<!--#echo var="ARG_A" encoding="url"-->',
    """<!--# echo var='nothing' -->|<!--# echo var = "arg_z" default="a\\"-->" -->""",
    '<!--# echo var="arg_e" -->|<!--# echo var="uri" -->|<!--#echo var="arg_a" encoding="none"-->',
    '<!--# set var="x" value="${arg_b}z \\$ $nothing" --><!--# echo var="X" -->',
    '<!--# if expr="$arg_b" -->y<!--# endif --><!--# if expr="$arg_z" -->n<!--# endif -->',
    '<!--# if expr="$arg_b = 1" -->1<!--# elif expr="$arg_b != two" -->2'
    '<!--# elif expr="$arg_b=two" -->3<!--# elif expr="$arg_b" -->4<!--# else -->5<!--# endif -->',
    '<!--# if expr="$arg_z" --><!--# include virtual="/query" --><!--# else -->e<!--# endif -->',
    '<!--# if expr="$arg_b = /^(t)(?P<rest>.+)/" --><!--# echo var="1" -->,'
    '<!--# echo var="rest" --><!--# endif --><!--# if expr="$arg_b != /x/" -->!<!--# endif -->',
    '1<!--# include virtual="/query?b=$arg_b" -->2<!--# include file="part.html" -->3',
    '<!--# include virtual="/nested.html" wait="yes" --><!--# echo var="inner" -->',
    '<!--# include virtual="/raw.txt" --><!--# include virtual="/hidden/a%20b.txt" -->',
    '<!--# include virtual="/paged/absent" --><!--# include virtual="/replaced/part.html" -->',
    '<!--# block name="b" -->[<!--# echo var="arg_s" -->]<!--# endblock -->'
    '<!--# include virtual="/absent?s=1" stub="b" --><!--# include file="part.html" stub="b" -->',
    '<!--# block name="b" -->stub<!--# endblock --><!--# include virtual="/empty" stub="b" -->',
    'a<!--# include virtual="/query?c" set="v" -->b<!--# echo var="v" -->',
    '<!--# config timefmt="%Y %Z" --><!--# echo var="date_gmt" -->,<!--# echo var="date_local" -->',
    '<!--# exec cmd="ls" -->|<!--# echo -->|<!--# echo var="a" var="b" -->|<!--# echo a=b -->|',
    '<!--# config errmsg="oops" --><!--# else --><!--# endif --><!--# include -->'
    '<!--# include virtual="/../x" --><!--# include virtual="/query" stub="none" -->',
    '<!--# echo var="' + "a" * 300 + '" -->after',
    '<!--# include virtual="/part.html" -->.' * 40 + "x" * 100_000 + '<!--# echo var="arg_b" -->',
]


def test_pages_are_those_of_nginx(edge, client, write, monkeypatch):
    monkeypatch.setenv("TZ", "XXX-1")
    write("www/part.html", "a part")
    write("www/raw.txt", '<!--# echo var="uri" -->')
    write("www/hidden/a b.txt", "hidden")
    write("www/nested.html", '<!--#set var="inner" value="$uri"--><!--#include file="part.html"-->')
    for number, page in enumerate(PAGES):
        write(f"www/{number}.html", page)
    edge(SITE)
    theirs = edge.nginx(SITE).client("http1")
    for name in [*range(len(PAGES)), "silent/16", "silent/3"]:
        request = f"/{name}.html?a=<%22&b=two&e=", {"range": "bytes=0-1"}
        ours, expected = client.get(*request), theirs.get(*request)
        # Wine keeps two letters of a time zone's name.
        text = expected.text.replace("XXX", "XX") if WINDOWS else expected.text
        assert (ours.status, ours.text) == (expected.status, text), name
        assert not ours.headers.get("last-modified") and not ours.headers.get("etag")


def page_of(edge, write, page, site="", **values):
    write("www/index.html", page)
    return edge(SITE + site, **values)


def test_a_command_may_arrive_a_byte_at_a_time(edge, client, upstream):
    page = b'a<<!--# echo var="arg_a" -->b'
    chunks = [b"1\r\n%c\r\n" % byte for byte in page] + [b"0\r\n\r\n"]
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n"
    backend = upstream(script(READ_BODY, head, *chunks))
    edge("ssi on; location / { proxy_pass @backend@; }", backend=backend.url)
    assert client.get("/?a=1").text == "a<1b"


def test_includes_run_side_by_side_and_keep_their_order(edge, client, write, upstream):
    second_has_come = threading.Event()

    def answer(request):
        if request.target == "/up/1":
            request.wait(second_has_come)
        second_has_come.set()
        request.respond(200, request.target + request.headers.get("accept-encoding", ""))

    page = '<!--# include virtual="/up/1" -->,<!--# include virtual="/up/2" -->'
    site = "gzip on; location /up/ { proxy_pass @backend@; }"
    page_of(edge, write, page, site, backend=upstream(answer).url)
    assert gzip.decompress(client.get("/", {"accept-encoding": "gzip"}).body) == b"/up/1,/up/2"


def test_an_include_that_is_cut_short_cuts_the_page(edge, client, write, upstream):
    backend = upstream(script(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", CLOSE))
    site = "location /up { proxy_pass @backend@; }"
    page_of(edge, write, '<!--# include virtual="/up" -->', site, backend=backend.url)
    with pytest.raises(Aborted):
        client.get("/")


def test_depth_and_number_are_limited(edge, write):
    write("www/wide.html", 'x' + '<!--# include virtual="/wide.html" -->' * 8)
    client = page_of(edge, write, 'x<!--# include virtual="/" -->').client("http1")
    assert client.get("/").text == "x" * 17 + ERROR
    assert client.get("/wide.html").text.count("x") == 1001


def test_a_variable_cannot_add_a_query_or_climb(edge, write):
    page = '<!--# set var="p" value="$uri" --><!--# include virtual="/show$p$arg_a" -->'
    site = 'location /show/ { return 200 "$uri|$args"; }'
    write("www/a?b.html", page)
    client = edge(SITE + site).client("http1")
    assert client.get("/a%3Fb.html").text == "/show/a?b.html|"
    assert client.get("/a%3Fb.html?a=/%2e%2e/%2e%2e/hidden/").text == ERROR


def test_ifs_nest_and_a_faulty_one_shows_nothing(edge, write):
    page = """<!--#if expr="$arg_a"--><!--#if expr="$arg_b"-->ab<!--#else-->a<!--#endif-->
        <!--#else--><!--#if expr="$arg_b"-->b<!--#endif--><!--#endif-->
        <!--#if expr="$arg_a = /(/"-->secret<!--#endif-->"""
    client = page_of(edge, write, page, "ssi_silent_errors on;").client("http1")
    seen = [client.get(f"/?{query}").text.strip() for query in ("a=1&b=1", "a=1", "b=1", "")]
    assert seen == ["ab", "a", "b", ""]


@pytest.mark.parametrize(
    "page",
    [
        '<!--#if exp="$arg_z"-->secret<!--#endif-->',
        "<!--#if expr=$arg_z -->secret<!--#else-->secret<!--#endif-->",
        f'<!--#if expr="$arg_z = {"x" * 300}"-->secret<!--#endif-->',
        f'<!--#if expr="$arg_z = {"x" * 5000}"-->secret<!--#endif-->',
        '<!--#if expr="$arg_z != /(/"-->denied<!--#else-->secret<!--#endif-->',
        '<!--#if expr="$uri"--><!--#elif exp="$arg_z"-->secret<!--#endif-->',
        '<!--#if expr="$arg_z"--><!--#if--><!--#endif-->secret<!--#endif-->',
    ],
    ids=["parameter", "quotes", "length", "command-length", "else", "elif", "nested"],
)
def test_no_mistake_in_an_if_shows_what_it_guards(edge, write, page):
    server = page_of(edge, write, f"[{page}]", "ssi_silent_errors on;")
    assert server.client("http1").get("/").text == "[]"


def test_additions_are_those_of_nginx(edge, client, write, upstream):
    for name in "a.html", "a.txt", "head.html":
        write(f"www/{name}", f"[{name}]")
    site = """root @folder@/www; types { text/html html; text/plain txt; }
        add_before_body /head.html; add_after_body /up;
        location /up { proxy_pass @backend@; }
        location /text/ { alias @folder@/www/; addition_types text/plain; add_before_body ""; }"""
    backend = upstream(reply(200, "[up]")).url
    edge(site, backend=backend)
    theirs = edge.nginx(site, backend=backend).client("http1")
    for path in "/a.html", "/a.txt", "/text/a.txt":
        assert client.get(path).text == theirs.get(path).text
    assert client.get("/a.html", {"range": "bytes=0-1"}).text == "[head.html][a.html][up]"
    assert "[up]" not in client.get("/absent").text


def test_explain_lists_the_filters(edge):
    site = "server { listen 127.0.0.1:80; ssi on; add_after_body /a; }"
    steps = edge.run("explain", "http://127.0.0.1/", config=site).stdout
    assert steps.index("other bodies are added") < steps.index("SSI commands")
