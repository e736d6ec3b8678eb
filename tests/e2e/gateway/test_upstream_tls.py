"""TLS towards upstreams."""

import socket
import ssl
import subprocess
import threading

import pytest

from harness import CLOSE, READ_BODY, Authority, digest, echo, generate, pki, reply, script
from harness import wait_until

TRUST = "proxy_ssl_trusted_certificate @ca@;"
LAX = "proxy_ssl_verify off;"


def proxy(settings=""):
    return f"location / {{ proxy_pass @backend@; {settings} }}"


def record_names(backend):
    names = []
    backend.tls.sni_callback = lambda _socket, name, _context: names.append(name)
    return names


def test_bodies_go_both_ways_on_one_connection(edge, client, upstream, ca):
    backend = upstream(
        script(READ_BODY, lambda request: request.respond(200, request.body)),
        certificate=ca.issue("127.0.0.1"),
    )
    edge(proxy(TRUST), backend=backend.url)
    for size in (10, 3_000_000):
        assert digest(client.put("/", body=generate(size)).body) == digest(generate(size))
    assert backend.connections == 1


@pytest.mark.parametrize(
    "shown, settings, status, sni",
    [
        ("127.0.0.1", TRUST, 200, None),
        ("127.0.0.9", TRUST, 502, None),
        ("a.test", TRUST, 502, None),
        ("127.0.0.1", "", 502, None),
        ("a.test", LAX, 200, None),
        ("a.test", TRUST + "proxy_ssl_verify off;", 200, None),
        ("127.0.0.1", "proxy_ssl_verify on;", 502, None),
        ("a.test", TRUST + "proxy_ssl_name a.test;", 200, "a.test"),
        ("a.test", TRUST + "proxy_ssl_name b.test;", 502, "b.test"),
        ("a.test", TRUST + "proxy_ssl_name a.test; proxy_ssl_server_name off;", 200, None),
        ("a.test", TRUST + "proxy_ssl_name b.test; proxy_ssl_server_name off;", 502, None),
        ("*.a.test", TRUST + "proxy_ssl_name x.a.test;", 200, "x.a.test"),
        ("backend", TRUST + "proxy_ssl_name backend;", 200, "backend"),
        ("other", TRUST + "proxy_ssl_name backend;", 502, "backend"),
        ("localhost", TRUST + "proxy_ssl_name $http_host;", 200, "localhost"),
    ],
)
def test_certificate_is_checked_against_the_name(edge, upstream, ca, shown, settings, status, sni):
    backend = upstream(certificate=ca.issue(shown))
    names = record_names(backend)
    server = edge(proxy(settings), backend=backend.url)
    assert server.client("http1").get("/").status == status
    assert set(names) == {sni} and len(backend.requests) == (status == 200)


def test_foreign_authority_fails_and_the_next_server_is_tried(edge, upstream, ca, tmp_path):
    foreign = upstream(certificate=Authority(tmp_path, "Other").issue("localhost"))
    good = upstream(certificate=ca.issue("localhost"))
    server = edge(
        f"""upstream app {{ server {foreign.address}; server {good.address};
                           {TRUST} proxy_ssl_name localhost; }}
        server {{ @listen@ location / {{ proxy_pass https://app; }} }}"""
    )
    assert server.client("http1").post("/", body="x").status == 200
    assert not foreign.requests
    server.wait_for_log(f"upstream {foreign.address}: can't connect: TLS: ")


def test_connections_are_not_shared_across_identities(edge, upstream, ca):
    backend = upstream(certificate=ca.issue("a.test"))
    client = edge(
        f"""location /lax {{ proxy_pass @backend@; proxy_ssl_name b.test; {LAX} }}
        location /strict {{ proxy_pass @backend@; proxy_ssl_name b.test; {TRUST} }}
        location /named {{ proxy_pass @backend@; proxy_ssl_name $arg_name; {TRUST} }}""",
        backend=backend.url,
    ).client("http1")
    targets = ["/lax", "/strict", "/named?name=a.test", "/named?name=b.test"]
    assert [client.get(target).status for target in targets] == [200, 502, 200, 502]


def test_plaintext_in_place_of_a_handshake_is_never_relayed(edge, client, free_port):
    with socket.create_server(("127.0.0.1", free_port())) as listener:

        def answer_at_once():
            with listener.accept()[0] as connection:
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nevil")
                connection.recv(1)

        threading.Thread(target=answer_at_once, daemon=True).start()
        edge(proxy(), backend=f"https://127.0.0.1:{listener.getsockname()[1]}")
        assert client.get("/").status == 502


@pytest.mark.parametrize("notifies", [True, False])
def test_body_without_a_length_is_whole_only_with_close_notify(
    edge, client, upstream, ca, notifies
):
    seen = threading.Event()
    end = (lambda request: request.socket.unwrap()) if notifies else CLOSE
    handler = script("HTTP/1.1 200 OK\r\n\r\nab", seen, end, CLOSE)
    edge(proxy(LAX), backend=upstream(handler, certificate=ca.issue("a.test")).url)
    stream = client.open("GET", "/")
    assert stream.read(2) == b"ab"
    seen.set()
    assert stream.response().complete == notifies


@pytest.mark.parametrize("key", ["p256", "ed25519", "rsa", None])
def test_client_certificate_is_shown_to_requests_and_health_checks(edge, upstream, ca, key):
    backend = upstream(certificate=ca.issue("127.0.0.1"))
    backend.tls.verify_mode = ssl.CERT_REQUIRED
    backend.tls.load_verify_locations(ca.path)
    leaf = ca.issue("proxy.test", key=key or "p256")
    identity = f"proxy_ssl_certificate {leaf.cert}; proxy_ssl_certificate_key {leaf.key};"
    server = edge(
        f"""upstream app {{ server {backend.address}; {TRUST} {identity if key else ""}
                           health_check uri=/up interval=50ms fails=1; }}
        server {{ @listen@ location / {{ proxy_pass https://app; }} }}"""
    )
    if key:
        wait_until(lambda: any(request.target == "/up" for request in backend.requests))
    else:
        server.wait_for_log("fails its health checks")
    assert server.client("http1").get("/").status == (200 if key else 502)


def test_key_that_is_not_the_certificates_fails_the_check(edge, ca):
    cert, key = ca.issue("a.test").cert, ca.issue("b.test").key
    settings = f"proxy_ssl_certificate {cert}; proxy_ssl_certificate_key {key};"
    done = edge.run("-t", config=proxy(settings), backend="https://127.0.0.1:1")
    assert done.returncode != 0 and key.name in done.stderr


@pytest.mark.parametrize("reuse", ["on", "off"])
def test_new_connections_resume_the_session(edge, upstream, ca, reuse):
    def tell(request):
        reply(200, str(request.socket.session_reused), {"Connection": "close"})(request)

    backend = upstream(tell, certificate=ca.issue("127.0.0.1"))
    server = edge(proxy(f"{TRUST} proxy_ssl_session_reuse {reuse};"), backend=backend.url)
    client = server.client("http1")
    assert [client.get("/").text for _ in range(3)] == ["False"] + [str(reuse == "on")] * 2


@pytest.mark.parametrize("settings, status", [("", 200), ("proxy_ssl_protocols TLSv1.3;", 502)])
def test_tls_1_2_is_spoken_unless_it_is_left_out(edge, upstream, ca, settings, status):
    backend = upstream(echo, certificate=ca.issue("127.0.0.1"))
    backend.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    server = edge(proxy(TRUST + settings), backend=backend.url)
    assert server.client("http1").get("/").status == status


def test_names_that_clients_choose_share_one_limit_on_idle_connections(edge, upstream, ca):
    backend = upstream(certificate=ca.issue("a.test"))
    client = edge(
        f"""upstream app {{ server {backend.address}; keepalive 3; }}
        server {{ @listen@ location / {{ proxy_pass https://app; proxy_ssl_name $host; }}
            {LAX} }}"""
    ).client("http1")
    for number in [*range(10), 7, 9, 8]:
        assert client.get("/", {"host": f"{number}.test"}).status == 200
    assert [request.connection for request in backend.requests] == [*range(10), 7, 9, 8]
    wait_until(lambda: backend.open_connections == 3)


@pytest.mark.parametrize("shown, status", [("::1", 200), ("::2", 502)])
def test_ipv6_address_is_checked_and_not_sent(edge, upstream, ca, shown, status):
    backend = upstream(host="::1", certificate=ca.issue(shown))
    names = record_names(backend)
    assert edge(proxy(TRUST), backend=backend.url).client("http1").get("/").status == status
    assert set(names) == {None}


def test_the_log_names_the_cause_and_both_cures(edge, client, upstream, ca, folder):
    device = upstream(certificate=pki.Party("127.0.0.1").save(folder))
    other = upstream(certificate=ca.issue("a.test"))
    server = edge(
        f"""location /device {{ proxy_pass {device.url}; }}
        location /other {{ proxy_pass {other.url}; {TRUST} }}"""
    )
    assert client.get("/device").status == client.get("/other").status == 502
    server.wait_for_log("self-signed and not trusted.*proxy_ssl_trusted_certificate.*verify off")
    server.wait_for_log("another name or address.*proxy_ssl_name.*verify off")


@pytest.mark.parametrize("place", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_the_system_s_authorities_are_trusted_unless_others_are_named(
    edge, upstream, ca, write, folder, place
):
    write("empty/none", "")
    write("store/ca.pem", ca.path.read_bytes())
    subprocess.run(["openssl", "rehash", folder / "store"], check=True)
    nothing = {"SSL_CERT_FILE": str(folder / "empty/none"), "SSL_CERT_DIR": str(folder / "empty")}
    store = str(folder / ("store" if place == "SSL_CERT_DIR" else "store/ca.pem"))
    write("other", pki.root("Other").pem)
    config = proxy() + "location /b { proxy_pass @backend@; proxy_ssl_trusted_certificate other; }"
    url = upstream(certificate=ca.issue("127.0.0.1")).url

    done = edge.run("-t", config=config, backend=url, env=nothing)
    assert done.returncode and "has no CA certificates" in done.stderr
    client = edge(config, backend=url, env=nothing | {place: store}).client("http1")
    assert (client.get("/").status, client.get("/b").status) == (200, 502)


@pytest.mark.parametrize(
    "common, names, asked, status",
    [
        ("printer", [], "printer", 200),
        ("Printer.example.test", [], "printer.example.test", 200),
        ("127.0.0.1", [], "127.0.0.1", 200),
        ("printer", [], "scanner", 502),
        ("printer", ["scanner"], "printer", 502),
        ("127.0.0.1", ["127.0.0.2"], "127.0.0.1", 502),
        ("*.0.0.1", [], "127.0.0.1", 502),
    ],
)
def test_a_device_s_common_name_counts_if_it_has_no_other(
    edge, upstream, folder, common, names, asked, status
):
    own = pki.Party(common, None, names and pki.alt_names(*names)).save(folder)
    settings = f"proxy_ssl_trusted_certificate {own.cert}; proxy_ssl_name {asked};"
    server = edge(proxy(settings), backend=upstream(certificate=own).url)
    assert server.client("http1").get("/").status == status


def test_a_common_name_does_not_escape_a_ca_s_constraints(edge, upstream, folder):
    root = pki.root("Root", pki.name_constraints(["example.test"]))
    settings = f"proxy_ssl_trusted_certificate {root.save(folder).cert}; proxy_ssl_name printer;"
    backend = upstream(certificate=root.issue("printer").save(folder))
    server = edge(proxy(settings), backend=backend.url)
    assert server.client("http1").get("/").status == 502


def test_a_new_revocation_list_ends_pooling_and_resumption(edge, upstream, write, folder):
    root = pki.root("Root")
    leaf = root.issue("Leaf", pki.alt_names("127.0.0.1"))
    write("crl", root.revoke())
    settings = f"proxy_ssl_trusted_certificate {root.save(folder).cert}; proxy_ssl_crl crl;"
    server = edge(proxy(settings), backend=upstream(certificate=leaf.save(folder)).url)
    assert server.client("http1").get("/").status == 200
    write("crl", root.revoke([leaf]))
    assert server.reload() and server.client("http1").get("/").status == 502
    server.wait_for_log("has been revoked")


def test_an_encrypted_key_for_upstreams_is_opened(edge, upstream, ca, write):
    backend = upstream(certificate=ca.issue("127.0.0.1"))
    backend.tls.verify_mode = ssl.CERT_REQUIRED
    backend.tls.load_verify_locations(ca.path)
    own = ca.issue("proxy.test")
    command = ["openssl", "pkey", "-in", own.key, "-aes256", "-passout", "pass:secret"]
    write("key", subprocess.check_output(command))
    write("passwords", "secret\n")
    settings = f"""{TRUST} proxy_ssl_certificate {own.cert}; proxy_ssl_certificate_key key;
        proxy_ssl_password_file passwords;"""
    assert edge(proxy(settings), backend=backend.url).client("http1").get("/").status == 200


def test_locations_that_differ_in_sending_the_name_share_no_connection(edge, client, upstream, ca):
    backend = upstream(certificate=ca.issue("a.test"))
    names = record_names(backend)
    outer = TRUST + "proxy_ssl_name a.test; proxy_ssl_server_name off;"
    named = "location /named { proxy_pass @backend@; proxy_ssl_server_name on; }"
    edge(outer + proxy() + named, backend=backend.url)
    assert [client.get(path).status for path in ("/", "/named", "/")] == [200] * 3
    assert set(names) == {None, "a.test"} and backend.connections == 2
