"""What `-t` points out in a config that is valid, but can't work as it was meant to."""

import re

import pytest

CERTIFICATE = "ssl_certificate @cert@; ssl_certificate_key @key@;"


def warnings(edge, config):
    done = edge.run("-t", config=config)
    assert done.returncode == 0, done.stderr
    return re.findall(r"conf:(\d+):\d+: warning: (.*)", done.stderr)


@pytest.mark.parametrize("name", ["backnd", "backends", "bakcend", "Backand", "ackend"])
def test_a_host_that_is_one_typo_from_an_upstream(edge, name):
    config = "upstream backend { server 127.0.0.1:1; }\nserver { @listen@ location / { %s } }"
    [(line, message)] = warnings(edge, config % f"proxy_pass http://{name}/a;")
    assert line == "2" and 'did you mean the upstream "backend"' in message


@pytest.mark.parametrize("name", ["backend", "BACKEND", "backnd:8080", "bcknd", "localhost"])
def test_other_hosts_get_no_warning(edge, name):
    config = "upstream backend { server 127.0.0.1:1; }\nserver { @listen@ location / { %s } }"
    assert not warnings(edge, config % f"proxy_pass http://{name};")


@pytest.mark.parametrize(
    "config, lines",
    [
        (f"server {{ listen 80;\nlisten 8443; {CERTIFICATE} }}", ["2"]),
        (f"server {{ listen [::]:443 ssl;\nlisten 443; {CERTIFICATE} }}", ["2"]),
        (f"{CERTIFICATE} server {{\nlisten 443; }}", ["2"]),
        (f"server {{ listen 80; listen 443 ssl; {CERTIFICATE} }}", []),
        (f"{CERTIFICATE} server {{ listen 80; }} server {{ listen 443 ssl; }}", []),
        (
            f"""server {{ listen 8443 ssl; {CERTIFICATE} }}
            server {{ listen 8443; server_name a.test; {CERTIFICATE} }}""",
            [],
        ),
    ],
)
def test_a_certificate_on_a_listener_without_ssl(edge, config, lines):
    found = warnings(edge, config)
    assert [line for line, _ in found] == lines
    assert all('is "ssl" missing?' in message for _, message in found)


def test_a_root_or_alias_that_is_missing(edge, write):
    write("here/a", "")
    config = """root here; location /a { alias here/a; } location /b { root $host; }
        location /c { root hree; }
        location /d/ { alias /no/such/folder/; }"""
    found = warnings(edge, config)
    assert [line for line, _ in found] == ["3", "4"]
    assert all("No such file" in message for _, message in found)
    edge(config).wait_for_log(r"\[warn\] .*no file can be served from .*hree")


@pytest.mark.parametrize(
    "first, second, lines",
    [
        ("listen 8080;", "listen 8080;", ["2"]),
        ("listen 8080; server_name a.test;", "listen 8080; server_name _;", ["2"]),
        ("listen 8080;", "listen 8080 default_server; server_name _;", []),
        ("listen 8080;", "listen 8080; server_name _ a.test;", []),
        ("listen 8080; server_name a.test;", 'listen 8080; server_name "";', []),
        ("listen 8080;", "listen 8081;", []),
    ],
)
def test_a_site_with_no_name_that_is_not_the_default(edge, first, second, lines):
    found = warnings(edge, f"server {{ {first} }}\nserver {{ {second} }}")
    assert [line for line, _ in found] == lines
    assert all("needs a name" in message for _, message in found)
