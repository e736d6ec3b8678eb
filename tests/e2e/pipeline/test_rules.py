"""Maps, variables, conditions, other methods, and the names of sites."""

import os
import socket

import pytest

from harness import echo, reply
from harness.config import DEFAULT_USER
from harness.settings import WINDOWS


def site(inside, outside=""):
    return f"{outside}\nserver {{ @listen@\n{inside}\n}}"


def test_map_finds_keys_then_regexes_then_the_default(edge, client, write):
    write("more.map", "included yes;\n")
    table = r"""map $arg_k $v {
        default "none of $arg_k"; "" empty; Key exact; \default word; include more.map;
        ~^k(?<rest>.+)$ "regex $1 $rest"; ~*^CASE caseless; }"""
    edge(site("return 200 $v;", table))

    answers = {"": "empty", "kEY": "exact", "kit": "regex it it", "case": "caseless"}
    answers |= {"default": "word", "included": "yes", "Kit": "none of Kit"}
    assert {key: client.get(f"/?k={key}").text for key in answers} == answers


@pytest.mark.versions("http1")
def test_map_is_looked_up_at_first_use_unless_volatile(edge, client):
    maps = "map $x $once { default $x; } map $x $each { volatile; default $x; }"
    rules = 'set $x 1; set $x 2; set $a $once$each; set $x 3; return 200 "$a $once$each";'
    edge(site(rules, maps))
    assert client.get("/").text == "22 23"


@pytest.mark.versions("http1")
def test_map_leaves_the_groups_around_it_alone(edge, client):
    edge(site('location ~ /(.+) { return 200 "$1 $m $1"; }', "map $args $m { ~(.) $1; }"))
    assert client.get("/path?q").text == "path q path"


@pytest.mark.versions("http1")
def test_map_of_host_names(edge, client):
    table = "map $arg_h $v { hostnames; a.test 1; *.a.test 2; .b.a.test 3; www.* 4; www.c.* 5; }"
    edge(site('return 200 "$v";', table))
    answers = {"A.test.": "1", "x.y.a.test": "2", "b.a.test": "3", "www.b.a.test": "3"}
    answers |= {"www.d.e": "4", "www.c.e": "5", "www": "", "xa.test": ""}
    assert {host: client.get(f"/?h={host}").text for host in answers} == answers


@pytest.mark.versions("http1")
def test_cycle_through_a_built_in_variable_fails_the_request(edge, client):
    server = edge(site("root /$m$m;", "map $document_root $m { default a; }"))
    assert client.get("/").status == 500
    server.wait_for_log("needs its own value")


CHAIN = "".join(f"map $m{i + 1} $m{i} {{}}" for i in range(40)) + "map $uri $m40 {}"


@pytest.mark.parametrize(
    "outside, inside, message",
    [
        ("map $a $b {} map $uri $a { x $b; }", "", "needs its own value"),
        pytest.param(CHAIN, "", "16 deep at most", id="chain"),
        ("map $uri $a { x 1; X 2; }", "", 'has the key "X" already'),
        ("map $uri $a { default 1; default 2; }", "", "a default already"),
        ("map $uri $a { x 1 y 2; }", "", "a key and a value"),
        ("map $uri $a { hostnames; a.*.b 1; }", "", "not a name such as"),
        ("map $uri a {}", "", "such as $name"),
        ("map $uri $host {}", "", "built-in variable"),
        ("", "set $uri 1;", "built-in variable"),
        ("", "set $msec 1;", "built-in variable"),
        ("", "if $a {}", "stands in ( )"),
        ("", "if ($uri=/a) {}", "blanks and all"),
        ("", "if ($uri == /a) {}", "!~*"),
        ("", "if (-z /a) {}", "-f"),
        ("", "if ($nothing) {}", "unknown variable"),
        ("", "if ($uri) { add_header A b; }", "not allowed in this"),
        ("", "location / { if ($uri) { if ($uri) {} } }", "not allowed in this"),
        ("", "location / { if ($uri) { allow all; } }", "not allowed in this"),
        ("", "location / { limit_except GET { return 403; } }", "not allowed in this"),
        ("", "server_name ~(;", "in the regex"),
        ("", "error_page 200 /a;", "from 300 to 599"),
        ("", "error_page 404 =x /a;", "from 200 to 999"),
    ],
)
def test_mistakes_are_refused(edge, outside, inside, message):
    done = edge.run("-t", config=site(inside, outside))
    assert done.returncode == 1
    assert message in done.stderr


def test_values_are_encoded_once_through_set_and_map(edge, client, upstream):
    backend = upstream(echo)
    inside = """location ~ ^/a/(.*) { set $s "/to/$1?was=$1&$args"; set $h "a b $1";
                                      proxy_set_header X-H $h; proxy_pass @up@$m; }"""
    edge(site(inside, "map $s $m { ~^/to(.*) /mapped$1; }"), up=backend.url)

    client.get("/a/%252e%3F&%0d?q=%2e")

    assert backend.last.target == "/mapped/%252e%3F&%0D?was=%252e%3F%26%0D&q=%2e"
    assert backend.last.headers["x-h"] == "a b %252e%3F&%0D"


@pytest.mark.versions("http1")
def test_set_changes_the_query_and_covers_a_header(edge, client, upstream):
    backend = upstream(echo)
    rules = "if ($arg_a) { set $args b=$arg_a; set $http_x_a own; } set $protocol p;"
    proxy = f"proxy_set_header X-B $http_x_a$protocol; proxy_pass {backend.url};"
    edge(f"location / {{ {rules} {proxy} }}")
    for target, expected in ("/?a=1", ("/?b=1", "ownp")), ("/?c", ("/?c", "sentp")):
        client.get(target, {"x-a": "sent"})
        assert (backend.last.target, backend.last.headers["x-b"]) == expected


CONDITIONS = {
    "($arg_v)": ("00", "0"),
    '( $arg_v = "a" )': ("a", "A"),
    '($arg_v = "")': ("", "a"),
    "($arg_v != $arg_same)": ("a", "s"),
    "($arg_v ~ ^(a|b)$)": ("b", "B"),
    '($arg_v ~* "^a{2}")': ("aA", "ab"),
    "($arg_v !~ a)": ("A", "a"),
    "($arg_v !~* a)": ("b", "A"),
    "(-f $document_root/$arg_v)": ("file", "folder"),
    "(!-f html/$arg_v)": ("../html/file", "file"),
    "(-d $document_root/$arg_v)": ("folder", "file"),
    "(-e $document_root/$arg_v)": ("folder", "none"),
    "(-x $document_root/$arg_v)": ("folder/script", "file"),
}
if WINDOWS:
    del CONDITIONS["(-x $document_root/$arg_v)"]


def test_each_kind_of_condition(edge, client, write, folder):
    write("html/file", "")
    write("html/folder/script", "")
    os.chmod(folder / "html/folder/script", 0o755)
    block = "location = /{} {{ if {} {{ return 201; }} return 202; }}"
    edge("\n".join(block.format(*item) for item in enumerate(CONDITIONS)))

    for number, (condition, values) in enumerate(CONDITIONS.items()):
        statuses = [client.get(f"/{number}?same=s&v={value}").status for value in values]
        assert statuses == [201, 202], condition


def test_rules_run_once_though_a_file_test_waits(edge, client):
    # The kernel has no such names at hand, so they are looked up on a thread.
    test = "if (!-f $document_root/$request_id-{0}) {{ set $n ${{n}}{0}; add_header X-N $n; }}"
    tests = test.format(1) + test.format(2)
    edge(f"set $n s$n; if (-e /$request_id) {{}} location / {{ {tests} return 200 $n; }}")
    response = client.get("/")
    assert (response.text, response.headers["x-n"]) == ("s12", "s12")


def test_only_a_conditional_return_comes_before_the_guards(edge, client, upstream):
    backend = upstream(echo)
    edge(
        """deny all;
        if ($arg_site) { return 201; }
        location / {
            if ($arg_return) { return 202; }
            if ($arg_redirect) { rewrite ^ /there redirect; }
            if ($arg_header) { add_header X-A b; }
            if ($arg_proxy) { proxy_pass @up@; }
            if ($arg_break) { break; }
            return 200 secret;
        }""",
        up=backend.url,
    )
    statuses = {"site": 201, "return": 202, "redirect": 302}
    statuses |= dict.fromkeys(["header", "proxy", "break", "none"], 403)
    assert {name: client.get(f"/?{name}=1").status for name in statuses} == statuses
    assert not backend.requests


def test_condition_keeps_its_locations_handler(edge, client, upstream, write):
    write("html/index.html", "index")
    first, second = upstream(echo), upstream(echo)
    edge(
        """location /p/ { if ($arg_a) { add_header X-A b; } if ($arg_b) { proxy_pass @second@; }
                          proxy_pass @first@/q/; }
           location /t/ { if ($arg_a) { set $x 1; } try_files /index.html =404; }""",
        first=first.url,
        second=second.url,
    )
    assert client.get("/p/x?a=1").headers["x-a"] == "b"
    assert first.last.target == "/q/x?a=1"
    assert "x-a" not in client.get("/p/x?a=1&b=1").headers
    assert second.last.target == "/p/x?a=1&b=1"
    assert client.get("/t/x?a=1").text == "index"


def test_other_methods_have_their_own_guards(edge, client, upstream):
    backend = upstream(echo)
    edge(
        """location / { limit_except get PUT { deny all; } if ($arg_a) { add_header X-A b; }
                        rewrite ^/out /open last; proxy_pass @up@; }
           location /open { limit_except GET { allow 127.0.0.1; deny all; } proxy_pass @up@; }""",
        up=backend.url,
    )
    assert [client.request(m, "/").status for m in ("GET", "HEAD", "PUT")] == [200] * 3
    assert [client.post(t, body=b"x").status for t in ("/", "/?a=1", "/out")] == [403] * 3
    assert client.post("/open", body=b"x").status == 200


@pytest.mark.versions("http1")
def test_access_log_conditions(edge, client, folder):
    outside = "log_format uri $uri; map $status $bad { ~^2 0; default 1; }"
    inside = """access_log bad.log uri if=$bad;
        location / { return 200; }
        location /bad { if ($arg_quiet) { access_log off; } return 500; }"""
    server = edge(site(inside, outside))
    for target in "/", "/bad/quiet?quiet=1", "/bad":
        client.get(target)
    server.stop()
    assert (folder / "bad.log").read_text() == "/bad\n"


def test_site_names_with_regexes_and_trailing_wildcards(edge, client):
    names = ["other", r"~^(?<user>\w{1,9})\.(a|b)\.TEST$", "www.*", "*.b.test", "~."]
    block = 'server {{ @listen@ server_name "{}"; return 200 "{} $user $2"; }}'
    edge("\n".join(block.format(name, number) for number, name in enumerate(names)))
    answers = {"Me.a.test": "1 me a", "www.a.test": "2  ", "www.b.test": "3  ", "x": "4  "}
    assert {host: client.get("/", {"host": host}).text for host in answers} == answers


def test_handshake_finds_a_site_by_regex(edge, client, ca):
    other = ca.issue("other.test").directives
    edge(f"server {{ @listeners@ {other} }} server {{ @listen@ server_name ~.; return 200 ok; }}")
    assert client.get("/").text == "ok"


def test_slashes_can_be_kept(edge, client):
    edge("merge_slashes off; location / { return 200 $uri; } location /a/b { return 403; }")
    assert client.get("/a//b//c/../.").text == "/a//b//"
    assert client.get("/a//../../..").status == 400


def test_request_and_connection_variables(edge, client, version, upstream):
    names = """content_length content_type request_filename request_port is_request_port proxy_port
        connection connection_requests hostname pid server_addr http2 http3 ssl_alpn_protocol
        upstream_cache_status upstream_cookie_b""".split()
    backend = upstream(reply(200, "", {"Set-Cookie": "b=2; Path=/"}))
    header = "|".join(f"${name}" for name in names)
    server = edge(f"root /r; add_header X-V {header}; location / {{ proxy_pass {backend.url}; }}")

    headers = {"content-type": "a/b", "host": "a.test:81"}
    first, second = (client.post("/%61", headers, b"abc").headers["x-v"] for _ in range(2))

    values = dict(zip(names, second.split("|")))
    assert int(values.pop("connection")) == int(first.split("|")[6])
    protocols = {"http1": "", "https": "http/1.1"}
    assert values.pop("ssl_alpn_protocol") == protocols.get(version, version)
    # Wine gives a process a number of its own.
    pid = server.config_path.with_suffix(".pid").read_text().strip() if WINDOWS else server.pid
    assert list(values.values()) == [
        *("3", "a/b", "/r/a", "81", ":", backend.url.rpartition(":")[2]),
        *("2", socket.gethostname(), str(pid), "127.0.0.1"),
        *("h2" * (version == "h2"), "h3" * (version == "h3"), "", "2"),
    ]


def test_lengths_are_those_on_the_wire(edge, folder, upstream):
    outside = 'log_format sizes "$request_length $bytes_sent $upstream_response_length";'
    inside = "access_log sizes.log sizes; location / { proxy_pass @up@; }"
    server = edge(site(inside, outside), up=upstream(reply(200, "hello")).url)
    request = b"PUT / HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi"
    connection = server.raw()
    connection.send(request)
    response = connection.read_to_close()
    server.stop()
    assert (folder / "sizes.log").read_text() == f"{len(request)} {len(response)} 5\n"


def test_server_address_of_a_wildcard_listener(edge, client, version):
    listeners = "listen @http_port@; listen @https_port@ ssl;"
    listeners += "listen @https_port@ quic;" * (version == "h3")
    tls = "ssl_certificate @cert@; ssl_certificate_key @key@;"
    location = "location / { allow 127.0.0.1; deny all; return 200 $server_addr; }"
    edge(f"server {{ {listeners} {tls} {location} }}")
    assert client.get("/").text == "127.0.0.1"


def test_file_test_stays_inside_a_root_that_has_variables(edge, client, write):
    write("html/in/a", "")
    write("html/out", "")
    edge(
        """location ~ ^/f(.*) {
            alias html/in/$1; if (-f $request_filename) { return 200; } return 410; }
        location /r {
            root html/in/$arg_d; if (-f $document_root/out) { return 200; } return 410; }"""
    )
    statuses = [client.get(target).status for target in ("/fa", "/f../out", "/r?d=..")]
    assert statuses == [200, 410, 410]


def test_decoded_text_adds_no_argument_to_a_query_in_a_variable(edge, client, upstream):
    backend = upstream(echo)
    edge("location / { set $to /p?q=$uri; rewrite ^ $to break; proxy_pass @up@; }", up=backend.url)
    assert client.get("/a%26admin=1").status == 200
    assert backend.last.target == "/p?q=/a%26admin%3D1"


@pytest.mark.parametrize("rule", ["if ($args ~ no) {}", "if ($args !~ no) {}", "rewrite no /;"])
def test_regex_that_fails_empties_the_numbered_groups(edge, rule):
    config = f'location ~ /(?<name>.+) {{ {rule} return 200 "$1|$name"; }}'
    answers = [start(config).client("http1").get("/a").text for start in (edge, edge.nginx)]
    assert answers == ["|a", "|a"]


def test_file_that_cannot_be_read_still_exists(edge, write):
    write("flag", "").chmod(0)
    tests = "".join(f"if (-{each} flag) {{ set $held ${{held}}{each}; }}" for each in "fdex")
    client = edge(f'{DEFAULT_USER} set $held ""; {tests} return 200 $held;').client("http1")
    assert [client.get("/").text for _ in range(2)] == ["fe", "fe"]
