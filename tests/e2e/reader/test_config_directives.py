"""Each directive reaches the library with nginx's meaning, or is listed, warned of or refused."""

import os
import re
import socket
import ssl

import pytest

from harness import SOURCE, STALL, echo, script
from harness.settings import WINDOWS

LISTEN = "listen 127.0.0.1:8080;"


def listed(edge):
    return [line.split("\t") for line in edge.run("--list-directives").stdout.splitlines()]


def reference_sections():
    sections = (SOURCE / "docs/reference/directives.md").read_text().split("\n## ")
    return dict(section.split("\n", 1) for section in sections)


def names_in(paragraph):
    """A name such as `*_buffers` stands for one in each of the CGI-style families."""
    names = set(re.findall(r"`(\*?\w+)`", paragraph))
    return {name.replace("*", family) for name in names for family in ("fastcgi", "uwsgi", "scgi")}


def test_reference_has_every_applied_directive_with_its_contexts(edge):
    text = "\n".join(reference_sections().values())
    rows = re.findall(r"(?m)^\| `(\w+)[^`]*` \| ([a-z, ]+) \|", text)
    documented = [(name, at.replace("any", "http, server, location")) for name, at in rows]
    for section in ("Caching", "FastCGI, uWSGI and SCGI", "gRPC"):
        shared = reference_sections()[section].split("\n\n")[-1]
        documented += [(name, "http, server, location") for name in names_in(shared)]
    applied = [(name, at) for name, effect, at in listed(edge) if effect == "applied"]
    assert sorted(documented) == sorted(applied)


@pytest.mark.parametrize(
    "section, group",
    [("Accepted with no effect", "no effect"), ("Accepted with a warning", "warning")],
)
def test_reference_has_every_accepted_directive(edge, section, group):
    paragraph = reference_sections()[section].split("\n\n")[1]
    documented = names_in(paragraph)
    assert documented == {name for name, effect, _ in listed(edge) if effect == group}


def test_no_directive_is_both_known_and_refused(edge):
    rows = listed(edge)
    refused = {name for name, effect, _ in rows if effect == "not supported"}
    known = {name for name, effect, _ in rows if effect != "not supported"}
    assert refused and not refused & known


@pytest.mark.parametrize(
    "directive, culprit, message",
    [
        ("client_max_body_size 10mb;", "10mb", "a size such as"),
        ("client_max_body_size 1.5m;", "1.5m", "a size such as"),
        ("client_max_body_size 9999999999999g;", "999", "a size such as"),
        ("send_timeout 5min;", "5min", "a time such as"),
        ("send_timeout 1s1m;", "1s1m", "a time such as"),
        ("send_timeout -1;", "-1", "a time such as"),
        ("send_timeout 0s;", "0s", "above zero"),
        ("max_headers 1,000;", "1,000", "whole number"),
        ("absolute_redirect yes;", "yes", "on or off"),
        ("sendfile yes;", "yes", "on or off"),
        ("listen 127.0.0.1:1 sll;", "sll", "default_server"),
        ("listen 127.0.0.1:1 backlog=x;", "backlog", "whole number"),
        ("server_name a.test, b.test;", "a.test", "blanks between"),
        ("location == /a {}", "==", "=, ^~, ~ or ~*"),
        ("location ~ {}", "~", "a path must follow"),
        ("location / { root a; alias b; }", "alias", "not both"),
        ("return /there;", "/there", "a whole URL"),
        ("rewrite a b final;", "final", "last, break, redirect or permanent"),
        ("rewrite a /$nothing;", "$nothing", "unknown variable"),
        ("try_files $uri @absent;", "@absent", "no location"),
        ("types { text/html; }", "text", "is like"),
        ("types { a/b c d/e f; }", "d/e", '";" missing'),
        ("precompressed br lzma;", "lzma", "unknown coding"),
        ("open_file_cache inactive=1s;", "inactive", "needs max=N"),
        ("disable_symlinks on off;", "off", "from=PATH"),
        ("ssl_protocols TLSv1.4;", "TLSv1.4", "TLSv1.3"),
        ("ssl_protocols TLSv1;", "TLSv1", "needs TLSv1.2 or TLSv1.3"),
        ("memcached_pass a;", "memcached", "no memcached module"),
        ("location / { fastcgi_pass php; }", "php", "needs a port"),
        ("location / { scgi_pass unix:/$host; }", "unix", "can't use variables"),
        ("fastcgi_split_path_info ^(.+)$;", "^", "needs two groups"),
        ("uwsgi_param a b always;", "always", "if_not_empty"),
        ("uwsgi_modifier1 256;", "256", "from 1 to 255"),
        ("error_log /none/error.log;", "/none", "can't write the log"),
        ("expires soon;", "soon", "not an expiry"),
        ("expires modified max;", "max", "not an expiry"),
        ("charset 'a b';", "a b", "not a charset"),
        ("proxy_redirect on;", "on", "its replacement"),
        ("proxy_cookie_path ~( /;", "(", "in the regex"),
        ("proxy_cookie_flags a safe;", "a safe", "flags are secure"),
        ("proxy_hide_header a:;", "a:", "not a header name"),
        ("proxy_ignore_headers Vary Date;", "Date", "X-Accel-Redirect"),
        ("proxy_method CONNECT;", "CONNECT", "not a method"),
        ("location / { proxy_pass http://unix:/$host:; }", "http", "can't use variables"),
        ("gzip_static always; brotli_static on;", "always", "another precompressed"),
        ("autoindex_format yaml;", "yaml", "json, jsonp or xml"),
        ("sub_filter '' a;", "''", "a text to look for"),
        ("valid_referers a*b;", "a*b", "is not a name"),
        ("listen 127.0.0.1:1 setfib=1;", "setfib", "not supported"),
        ("ssl_client_certificate $host.pem;", "$host", "not supported"),
    ],
)
def test_wrong_or_unsupported_argument_is_pointed_at(edge, directive, culprit, message):
    done = edge.run("-t", config=f"server {{ {LISTEN}\n{directive} }}")
    assert done.returncode == 1
    place = f"edge.conf:2:{directive.index(culprit) + 1}: "
    assert re.search(re.escape(place) + ".*" + re.escape(message), done.stderr), done.stderr


def test_tuning_is_listed_once_and_absent_features_warn(edge):
    done = edge.run(
        "-t",
        config=f"""daemon off; events {{ use epoll; }}
        http {{ tcp_nopush on; proxy_http_version 1.1; rewrite_log on; ssl_stapling on;
            ssl_protocols TLSv1.1 TLSv1.2;
            server {{ {LISTEN[:-1]} reuseport; tcp_nopush off; server_name a
                      internal; }} }}""",
    )
    assert done.returncode == 0
    notes = re.findall(r'note: "(.*)" has no effect', done.stderr)
    assert notes == ["daemon", "use", "tcp_nopush", "listen reuseport"]
    warnings = re.findall(r'warning: "?([\w.]+)', done.stderr)
    assert warnings == ["ssl_stapling", "TLSv1.1", "internal"]


@pytest.mark.parametrize(
    "directive, as_it_is, other",
    [
        ("ssl_early_data", "off", "on"),
        ("ssl_stapling", "off", "on"),
    ],
)
def test_what_a_peer_would_notice_is_never_a_mere_note(edge, directive, as_it_is, other):
    assert "is ignored" not in edge.run("-t", config=f"{directive} {as_it_is};").stderr
    done = edge.run("-t", config=f"{directive} {other};")
    assert re.search("warning: .* is ignored", done.stderr)


def test_site_without_listen_has_nginxs_port(edge):
    done = edge.run("-t", config="server { server_name a; } server { server_name a; }")
    port = 80 if os.geteuid() == 0 and not WINDOWS else 8000
    assert f"0.0.0.0:{port} has the name" in done.stderr


SAME_AS_NGINX = {
    "locations": (
        """location = /a { return 200 exact; }   location /a { return 200 prefix; }
        location ^~ /b { return 200 firm; }      location ~ x$ { return 200 regex; }
        location ~*y$ { return 200 caseless; }   location /i { return 200 in; internal; }
        location /n { location /n/m { return 200 nested; } try_files /none @named; }
        location @named { return 200 named; }    location /r { rewrite ^ /i last; }""",
        "/a /ab /ax /bx /aY /aX /i /r /n /n/m",
    ),
    "returns": (
        """location /a { return https://a.test/$arg_a; } location /b { return 308 /there; }
        location /c { return 403 text; }         location /d { return 204; }
        location /e { absolute_redirect off; return 301 /there; }
        location /f { rewrite ^ /g? permanent; } location /g { rewrite ^ /h redirect; }""",
        "/a?a=1 /b /c /d /e /f?q /g?q",
    ),
    "files": (
        """index none.html; index own.html;
        location /alias/ { alias html/dir/; }    location /root { root html/dir; }
        location /types/ { alias html/; types { a/b bin; } default_type c/d; }
        location /bare/ { alias html/; types {} }
        location /link { disable_symlinks on; }  location /try { try_files $uri /a.bin =404; }""",
        "/ /a.bin /dir /alias/root /root /types/a.bin /types/own.html /bare/own.html /link /try",
    ),
    "headers": (
        """add_header X-A a; add_header X-B $uri always;
        location /a { return 200 a; } location /b { return 404 b; }
        location /c { add_header X-A c; return 200 c; }""",
        "/a /b /c",
    ),
}


@pytest.mark.parametrize("name", SAME_AS_NGINX)
def test_answers_are_nginxs(edge, write, folder, name):
    config, targets = SAME_AS_NGINX[name]
    for path in ("own.html", "a.bin", "dir/root"):
        write(f"html/{path}", path)
    (folder / "html/link").symlink_to("a.bin")

    def answers(server):
        client = server.client("http1")
        for target in targets.split():
            response = client.get(target)
            headers = response.headers
            location = headers.get("location", "").replace(str(server.endpoint.http_port), "PORT")
            is_page = response.status >= 300 and "<" in response.text
            content = None if is_page else (response.text, headers.get("content-type"))
            yield target, response.status, content, location, headers.get("x-a"), headers.get("x-b")

    config = "types { text/html html; }" + config
    assert list(answers(edge(config))) == list(answers(edge.nginx(config)))


def test_wildcards_have_any_depth_and_the_default_site_is_chosen(edge):
    client = edge(
        """server { listen 127.0.0.1:@http_port@ backlog=9; server_name *.a.test; return 200 a; }
        server { listen 127.0.0.1:@http_port@ default_server; return 200 default; }"""
    ).client("http1")
    texts = [client.get("/", {"host": host}).text for host in ("x.y.a.test", "b.test")]
    assert texts == ["a", "default"]


@pytest.mark.parametrize(
    "directive, text",
    [
        ("gzip_static on", "gz"),
        ("gzip_static on; brotli_static on", "br"),
        ("precompressed br gzip", "br"),
        ("precompressed off", "plain"),
    ],
)
def test_precompressed_files_are_chosen(edge, write, directive, text):
    for name, content in {"a": "plain", "a.gz": "gz", "a.br": "br"}.items():
        write(f"html/{name}", content)
    client = edge(f"precompressed br; location / {{ {directive}; }}").client("http1")
    assert client.get("/a", {"accept-encoding": "gzip, br"}).text == text


@pytest.mark.parametrize(
    "directives, text",
    [("off", "newer"), ("max=10 inactive=1h; open_file_cache_valid 1h30m", "old")],
)
def test_file_cache_is_set(edge, write, folder, directives, text):
    write("html/a", "old")
    client = edge(f"open_file_cache {directives};").client("http1")
    assert client.get("/a").text == "old"
    write("b", "newer")
    (folder / "b").rename(folder / "html/a")
    assert client.get("/a").text == text


def test_size_limits_are_set(edge):
    server = edge(
        """client_max_body_size 1K; large_client_header_buffers 2 1k; max_headers 5;
        location / { return 204; }"""
    )

    def status(headers=(), body=None):
        return server.client("http1").request("POST", "/", headers, body).status

    assert (status(body=b"a" * 1024), status(body=b"a" * 1025)) == (204, 413)
    assert (status({"a": "a" * 900}), status({"a": "a" * 1100})) == (204, 431)
    assert status({name: "a" for name in "abcdef"}) == 431


@pytest.mark.parametrize(
    "directive, count", [("keepalive_requests 2;", 2), ("keepalive_timeout 0;", 1), ("", 1000)]
)
def test_connection_closes_after_its_last_request(edge, directive, count):
    connection = edge(f"{directive} return 204;").raw()
    closing = []
    for _ in range(count):
        connection.send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        closing.append(connection.response().headers.get("connection") == "close")
    assert closing == [False] * (count - 1) + [True]


def test_upstream_gets_its_own_name_as_host_and_the_set_headers(edge, upstream):
    backend = upstream(echo)
    server = edge(
        """upstream app { server @backend@; keepalive 4; keepalive_timeout 5s; }
        server { @listen@ underscores_in_headers on;
            location /a/ { proxy_pass http://app/b/; proxy_set_header X-Path $uri; } }""",
        backend=backend.url.removeprefix("http://"),
    )
    server.client("http1").get("/a/c", {"a_b": "kept"})
    assert backend.last.target == "/b/c"
    seen = [backend.last.headers[name] for name in ("host", "x-path", "a_b")]
    assert seen == ["app", "/a/c", "kept"]


def test_proxy_timeout_is_set(edge, upstream):
    backend = upstream(script(STALL))
    server = edge("location / { proxy_pass @url@; proxy_read_timeout 50ms; }", url=backend.url)
    assert server.client("http1").get("/").status == 504


def test_tls_settings_are_set(edge, ca):
    server = edge(
        """ssl_protocols TLSv1.2; ssl_ciphers ECDHE-ECDSA-CHACHA20-POLY1305; ssl_ecdh_curve auto;
        ssl_session_timeout 2m; http3 off;"""
    )
    context = ssl.create_default_context(cafile=ca.path)
    address = ("127.0.0.1", server.endpoint.https_port)
    with context.wrap_socket(socket.create_connection(address), server_hostname="a.test") as tls:
        assert tls.cipher()[:2] == ("ECDHE-ECDSA-CHACHA20-POLY1305", "TLSv1.2")
        assert tls.session.ticket_lifetime_hint == 120


@pytest.mark.parametrize("prefers, cipher", [("on", "AES128"), ("off", "AES256")])
def test_older_tls_spellings_and_the_order_of_ciphers(edge, ca, prefers, cipher):
    other = ca.issue("other.test")
    server = edge(
        f"""server {{ listen 127.0.0.1:@https_port@ http2; ssl on;
        ssl_certificate @cert@; ssl_certificate_key @key@; {other.directives}
        ssl_protocols TLSv1.2; ssl_protocols TLSv1.3; ssl_prefer_server_ciphers {prefers}; }}"""
    )
    assert server.client("h2").get("/").status == 404
    context = ssl.create_default_context(cafile=ca.path)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-ECDSA-AES128-GCM-SHA256")
    address = ("127.0.0.1", server.endpoint.https_port)
    with context.wrap_socket(socket.create_connection(address), server_hostname="a.test") as tls:
        assert cipher in tls.cipher()[0]
