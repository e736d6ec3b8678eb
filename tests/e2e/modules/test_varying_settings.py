"""Variables in limit_rate, charset, and the paths of user files, logs and certificates."""

import base64
import shutil
import socket
import ssl
import time

import pytest

from harness import wait_until


@pytest.mark.parametrize(
    "slow",
    [
        "set $limit_rate 20k;",
        "limit_rate $arg_rate;",
        "limit_rate 20k; limit_rate_after $arg_after;",
    ],
)
def test_a_rate_may_come_from_variables(edge, client, write, slow):
    write("www/a", bytes(26 << 10))
    write("www/large", bytes(1 << 20))
    edge(
        f"""root @folder@/www; limit_rate 1; location /a {{ {slow} }}
        location /large {{ set $limit_rate 0; }}
        location /free/ {{ alias @folder@/www/; limit_rate $arg_rate; }}
        location /after/ {{ alias @folder@/www/; limit_rate_after $arg_after; }}"""
    )
    began = time.monotonic()
    assert len(client.get("/a?rate=20K&after=1k").body) == 26 << 10
    assert time.monotonic() - began >= 0.1
    for target in "/large", "/free/large", "/free/large?rate=soon", "/after/large?after=2m":
        assert len(client.get(target).body) == 1 << 20


def test_a_charset_may_come_from_variables(edge, client):
    site = """location / { charset $arg_c; return 200 a; }
        location /known { charset utf-8; }"""
    edge(site)
    for each in client, edge.nginx(site).client("http1"):
        types = [each.get(f"/?c={name}").headers["content-type"] for name in ("utf-8", "")]
        assert types == ["text/plain; charset=utf-8", "text/plain"]
    assert client.get("/?c=a;b").headers["content-type"] == "text/plain"


def login(name):
    return {"authorization": "Basic " + base64.b64encode(f"{name}:right".encode()).decode()}


USERS = "auth_basic realm; auth_basic_user_file @folder@/users/$arg_site; location / { empty_gif; }"


def test_each_request_may_name_its_user_file(edge, client, write):
    write("users/a", "ann:{PLAIN}right")
    write("users/b", "bob:{PLAIN}right\n")
    edge(USERS)
    cases = [("a", "ann"), ("a", "bob"), ("b", "bob"), ("b", "ann"), ("absent", "ann")]
    for each in client, edge.nginx(USERS).client("http1"):
        seen = [each.get(f"/?site={site}", login(name)).status for site, name in cases]
        assert seen == [200, 401, 200, 401, 403]


def test_a_user_file_stays_in_its_folder_and_follows_changes(edge, write):
    write("users/a", "ann:{PLAIN}right\n")
    write("upload", "eve:{PLAIN}right\n")
    client = edge(USERS).client("http1")
    assert client.get("/?site=../upload", login("eve")).status == 403
    assert {client.get(f"/?site={n}", login("ann")).status for n in range(1100)} == {403}
    assert client.get("/?site=a", login("ann")).status == 200
    write("users/a", "bob:{PLAIN}right\n")
    wait_until(lambda: client.get("/?site=a", login("ann")).status == 401, "the change")


def test_a_password_for_one_file_does_not_count_for_the_next(edge, write):
    write("users/a", "ann:{PLAIN}right\n")
    write("users/b", "bob:{PLAIN}right\n")
    site = USERS + "location /first { try_files /absent /second?site=b; }"
    assert edge(site).client("http1").get("/first?site=a", login("ann")).status == 401


def test_each_request_may_name_its_log(edge, client, folder, write):
    names = [f"site{number}" for number in range(20)]
    for name in [*names, "logs"]:
        (folder / name).mkdir()
    server = edge(
        """log_format own $request_uri;
        server { @listen@ root @folder@/$arg_root; access_log logs/$arg_log.log own;
            return 204; }"""
    )
    client.get("/?root=absent&log=made-up")
    client.get("/?root=logs&log=../outside")
    for name in names * 2:
        client.get(f"/?root={name}&log={name}")
    server.stop()
    logs = {path.stem: path.read_text() for path in folder.rglob("*.log")}
    assert logs == {name: f"/?root={name}&log={name}\n" * 2 for name in names}
    assert "would be outside its folder" in server.stderr


CERTIFICATES = """server { @listeners@ return 200 $ssl_server_name;
    ssl_certificate certificates/$ssl_server_name.crt;
    ssl_certificate_key certificates/$ssl_server_name.key; }"""


def install(leaf, stem):
    stem.parent.mkdir(exist_ok=True)
    shutil.copy(leaf.cert, f"{stem}.crt")
    shutil.copy(leaf.key, f"{stem}.key")


def handshake(server, name, context=None):
    context = context or ssl._create_unverified_context()
    with socket.create_connection(("127.0.0.1", server.endpoint.https_port)) as plain:
        with context.wrap_socket(plain, server_hostname=name) as tls:
            return tls.getpeercert(binary_form=True), tls.cipher()[0], tls.version()


@pytest.mark.versions("https", "h2", "h3")
def test_each_handshake_may_name_its_certificate(edge, version, folder, ca):
    for name in "a.test", "b.test":
        install(ca.issue(name), folder / "certificates" / name)
    for server, each in (edge(CERTIFICATES), version), (edge.nginx(CERTIFICATES), "https"):
        for name in "a.test", "b.test", "a.test":
            assert server.client(each, host=name).get("/").text == name
        with pytest.raises(ssl.SSLError):
            handshake(server, "absent.test")


def test_a_certificate_stays_in_its_folder_and_follows_changes(edge, folder, ca):
    install(ca.issue("a.test"), folder / "certificates" / "a.test")
    install(ca.issue("b.test"), folder / "outside")
    (folder / "certificates" / "x").mkdir()
    relative, bare = edge(CERTIFICATES), edge(CERTIFICATES.replace("certificates/", ""))
    for server, name in (relative, b"x/../../outside"), (bare, bytes(folder / "outside")):
        with pytest.raises(ssl.SSLError):
            handshake(server, name)
        server.wait_for_log("outside their folder")
    first = handshake(relative, "A.Test")
    install(ca.issue("a.test", "b.test"), folder / "certificates" / "a.test")
    wait_until(lambda: handshake(relative, "a.test") != first, "the new certificate")


def test_a_map_may_give_a_whole_path_or_the_pem_itself(edge, ca):
    leaf = ca.issue("a.test")
    server = edge(
        f"""map $ssl_server_name $chain {{ default {leaf.cert}; }}
        map $ssl_server_name $key {{ default "data:{open(leaf.key).read()}"; }}
        server {{ @listeners@ ssl_certificate $chain; ssl_certificate_key $key;
            ssl_certificate_cache max=1 valid=1h; return 200 a; }}"""
    )
    assert server.client("https", host="a.test").get("/").text == "a"


@pytest.mark.parametrize(
    "commands",
    [
        "Ciphersuites TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_CCM_SHA256",
        "Ciphersuites TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384; "
        "ssl_conf_command Options ServerPreference,KTLS",
        "MaxProtocol TLSv1.2; ssl_conf_command CipherString ECDHE-ECDSA-CHACHA20-POLY1305",
    ],
)
def test_conf_commands_choose_what_they_do_in_nginx(edge, commands):
    site = f"""server {{ listen 127.0.0.1:@https_port@ ssl; ssl_certificate @cert@;
        ssl_certificate_key @key@; ssl_conf_command {commands}; }}"""
    assert handshake(edge(site), "a.test") == handshake(edge.nginx(site), "a.test")


def test_other_conf_commands_are_refused_by_name(edge):
    for command, name in ("SignatureAlgorithms a", "SignatureAlgorithms"), ("Options Bugs", "Bugs"):
        done = edge.run("-t", config=f"ssl_conf_command {command};")
        assert done.returncode == 1 and f'"{name}" is not supported' in done.stderr
