"""The variables about connections, TLS, limits, compression and bodies, beside nginx."""

import re
import ssl
import struct
import time
from pathlib import Path

import pytest

from harness import Client, echo, generate, wait_until
from harness.settings import WINDOWS


def logged(edge, start, folder, line, site, act, count=1, http="", **values):
    """The lines that `act(server)` leaves in a log whose format is `line`."""
    log = folder / ("ours.log" if start is edge else "theirs.log")
    config = f"log_format own '{line}'; {http} server {{ @listen@ access_log {log} own; {site} }}"
    server = start(config, **values)
    act(server)
    # A request on HTTP/3 lasts until its client acknowledges the answer, or leaves.
    if start is edge:
        server.stop()
    wait_until(lambda: log.read_text().count("\n") >= count, "the log's lines")
    return log.read_text().splitlines()


@pytest.mark.versions("https", "h2", "h3")
def test_certificate_variables_are_those_of_nginx(edge, version, ca):
    site = """ssl_verify_client on; ssl_client_certificate @ca@;
        return 200 "$ssl_client_raw_cert|$ssl_client_s_dn_legacy|$ssl_client_i_dn_legacy|
            $ssl_client_v_start|$ssl_client_v_end|$ssl_client_v_remain|$ssl_client_cert";"""
    # With whole days, the number that remain would drop between the two requests.
    ann = ca.issue("ann", days=9.5)
    ours = edge(site).client(version, certificate=ann).get("/").text
    theirs = edge.nginx(site).client("https", certificate=ann).get("/").text
    assert ours == theirs.replace("\n\t", "\t") and "/CN=ann" in ours


@pytest.mark.versions("https", "h2", "h3")
@pytest.mark.parametrize("key, scheme", [("rsa", "rsa_pss_rsae_sha256"), (None, "")])
def test_signature_schemes_are_named(edge, version, ca, key, scheme):
    server = edge("""ssl_verify_client optional; ssl_client_certificate @ca@;
        return 200 $ssl_sigalg|$ssl_client_sigalg;""")
    client = server.client(version, certificate=key and ca.issue("ann", key=key))
    assert client.get("/").text == f"ecdsa_secp256r1_sha256|{scheme}"


def test_subrequests_are_logged_where_that_is_asked_for(edge, folder, write, version):
    write("html/page.html", '<!--# include virtual="/part" --><!--# include virtual="/quiet" -->')
    site = """log_subrequest on; location /quiet { log_subrequest off; return 200 a; }
        location /page { ssi on; auth_request /auth; mirror /copy; }
        location /auth { return 204; } location /part { return 200 a; }
        location /copy { return 202; }"""
    ours, theirs = (
        sorted(logged(edge, start, folder, "$uri $status", site,
                      lambda server: server.client(client).get("/page.html"), count=4))
        for start, client in ((edge, version), (edge.nginx, "http1"))
    )
    assert ours == theirs == ["/auth 204", "/copy 202", "/page.html 200", "/part 200"]


def test_an_upstream_is_offered_the_suites_that_are_named(edge):
    # Without assembly for AES, ChaCha20 is the usual choice.
    suite = "TLS_AES_128_GCM_SHA256" if WINDOWS else "TLS_CHACHA20_POLY1305_SHA256"
    site = f"""location /cipher {{ return 200 $ssl_cipher; }} proxy_ssl_verify off;
        location /usual {{ proxy_pass https://127.0.0.1:@https_port@/cipher; }}
        location /named {{ proxy_pass https://127.0.0.1:@https_port@/cipher;
            proxy_ssl_conf_command Ciphersuites {suite}; }}"""
    for start in (edge, edge.nginx):
        client = start(site).client("http1")
        assert client.get("/usual").text != client.get("/named").text == suite


def test_offered_ciphers_and_curves_are_those_of_nginx(edge):
    def answer(server):
        context = server.endpoint.tls_context("http/1.1")
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers("ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-CHACHA20-POLY1305")
        with context.wrap_socket(server.raw(port=server.endpoint.https_port).socket,
                                 server_hostname="localhost") as tls:
            tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
            *offer, session = tls.makefile("rb").read().split(b"\r\n\r\n")[1].split()
            assert session.decode() == tls.session.id.hex()
            return offer

    site = """ssl_session_tickets off; ssl_session_cache shared:a:1m;
        return 200 "$ssl_ciphers $ssl_curves $ssl_session_id";"""
    assert answer(edge(site)) == answer(edge.nginx(site))


@pytest.mark.versions("https", "h2", "h3")
def test_each_tls_connection_has_its_offer_and_an_id(edge, client):
    server = edge('return 200 "$ssl_session_id $ssl_ciphers $ssl_curves";')
    first = client.get("/").text
    assert re.fullmatch(r"[0-9a-f]{64} .*TLS_AES_128_GCM_SHA256.* .*X25519.*", first)
    assert client.get("/").text == first != server.client(client.version).get("/").text


def test_a_connection_ages_and_is_counted(edge, client):
    edge("""return 200 "$connection_time $connections_active $connections_reading
        $connections_writing $connections_waiting";""")
    first, *counts = client.get("/").text.split()
    time.sleep(0.05)
    assert 0.04 <= float(client.get("/").text.split()[0]) - float(first) < 60
    assert counts == ["1", "0", "1", "0"]


def test_tcp_tells_its_state(edge, client):
    edge('return 200 "$tcpinfo_rtt,$tcpinfo_rttvar,$tcpinfo_snd_cwnd,$tcpinfo_rcv_space";')
    is_unknown = client.version == "h3" or WINDOWS
    assert re.fullmatch(",,," if is_unknown else r"\d+(,\d+){3}", client.get("/").text)


def test_tlvs_are_read_as_in_nginx(edge):
    def tlv(kind, value):
        return struct.pack("!BH", kind, len(value)) + value

    inner = b"\1" + struct.pack("!I", 7) + tlv(0x21, b"TLSv1.3") + tlv(0x22, b"ann")
    block = bytes([192, 0, 2, 1, 192, 0, 2, 2, 0, 1, 0, 2])
    block += tlv(1, b"h2") + tlv(2, b"a.test") + tlv(0xE0, b"own") + tlv(0x20, inner)
    header = b"\r\n\r\n\0\r\nQUIT\n\x21\x11" + struct.pack("!H", len(block)) + block
    names = "alpn authority 0xe0 0x02 netns ssl_verify ssl_version ssl_cn ssl_0x22 ssl_cipher"
    text = ",".join(f"$proxy_protocol_tlv_{name}" for name in names.split())
    site = f"""server {{ listen 127.0.0.1:@http_port@ proxy_protocol; set_real_ip_from 127.0.0.1;
        return 200 {text}; }}"""
    for server in edge(site), edge.nginx(site):
        connection = server.raw()
        connection.send(header + b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
        assert connection.response().text == "h2,a.test,own,a.test,,7,TLSv1.3,ann,ann,"


def test_limit_statuses_are_those_of_nginx(edge, folder):
    zones = "".join(f"limit_req_zone $host zone={name}:1m rate=1r/m;" for name in "abc")
    zones += "limit_req_zone $host zone=d:1m rate=2r/s; limit_conn_zone $host zone=e:1m;"
    site = """location /a { limit_req zone=a; empty_gif; }
        location /b { limit_req zone=b; limit_req_dry_run on; empty_gif; }
        location /c { limit_req zone=c burst=1; limit_req_dry_run on; empty_gif; }
        location /d { limit_req zone=d burst=1; empty_gif; }
        location /e { limit_conn e 1; empty_gif; }"""

    def act(server):
        client = server.client("http1")
        for name in "aabbccddef":
            client.get("/" + name)

    line = "$limit_req_status $limit_conn_status"
    ours = logged(edge, edge, folder, line, site, act, 10, zones)
    assert ours == logged(edge, edge.nginx, folder, line, site, act, 10, zones)
    assert len(set(ours)) == 7


def test_the_ratio_of_compression_and_a_trailer_are_logged(edge, version, folder, write):
    write("www/a.html", "text " * 2000)
    sizes = []

    def act(server):
        for headers in {"accept-encoding": "gzip"}, {}:
            sizes.append(len(server.client(version).get("/a.html", headers).body))

    site = "root @folder@/www; gzip on; add_trailer X-Sum 5;"
    lines = logged(edge, edge, folder, "$gzip_ratio $sent_trailer_x_sum", site, act, 2)
    assert sorted(lines) == ["- 5", f"{10000 / sizes[0] + 1e-9:.2f} 5"]


def test_small_bodies_are_variables_as_in_nginx(edge, version, folder, upstream):
    site = """client_body_buffer_size 8k; location /own { return 200; }
        location / { proxy_pass @backend@; proxy_set_header X-Body $request_body; }"""

    def lines(start, version):
        backend = upstream(echo)

        def act(server):
            client = server.client(version)
            for body, whole in [(b'a="b"', None), (iter([b"c", b"d"]), b"cd"), (b"e" * 20000, None),
                                (iter([b"f" * 9000] * 3), b"f" * 27000)]:
                assert client.post("/", body=body).body == (whole or body)
            client.post("/own", body=b"unread")

        found = logged(edge, start, folder, "$request_body", site, act, 5, backend=backend.url)
        return sorted(found), [request.headers.get("x-body") for request in backend.requests]

    assert lines(edge, version) == lines(edge.nginx, "http1")


@pytest.mark.parametrize("mode", ["on", "clean"])
def test_a_body_is_saved_in_a_named_file(edge, version, folder, upstream, mode):
    body = b"".join(generate(200_000))
    site = f"""client_body_in_file_only {mode}; client_body_temp_path @folder@/bodies;
        location / {{ proxy_pass @backend@; proxy_set_header X-File $request_body_file; }}"""

    def answer(request):
        path = Path(request.headers["x-file"])
        assert path.parent == folder / "bodies"
        assert path.read_bytes() == b"".join(request.chunks()) == body
        request.respond(200, str(path))

    for start, each in (edge, version), (edge.nginx, "http1"):
        with Client(start(site, backend=upstream(answer).url).endpoint, each) as client:
            path = Path(client.post("/", body=body).text)
        wait_until(lambda: path.exists() == (mode == "on"), "the file to stay or go")


def test_an_abandoned_body_leaves_no_file(edge, client, folder, upstream):
    site = """client_body_in_file_only on; client_body_temp_path bodies;
        location / { proxy_pass @backend@; }"""
    edge(site, backend=upstream().url)
    stream = client.open("POST", "/", has_body=True)
    stream.send(bytes(100_000))
    wait_until(lambda: any((folder / "bodies").iterdir()), "the file")
    stream.cancel()
    wait_until(lambda: not any((folder / "bodies").iterdir()), "the file to go")
