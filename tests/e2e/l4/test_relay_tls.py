"""Relays that end TLS, add it, or only read its hello. Most tests run on nginx too."""

import contextlib
import socket
import ssl
import struct

import pytest
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection
from aioquic.quic.crypto import CryptoPair

from harness import Authority, digest, generate, reply
from harness.settings import TIMEOUT

HERE = "127.0.0.1:@http_port@"
FACTS = "$ssl_preread_server_name|$ssl_preread_protocol|$ssl_preread_alpn_protocols"
CERTIFICATE = "ssl_certificate @cert@; ssl_certificate_key @key@;"
GET = b"GET / HTTP/1.0\r\n\r\n"


def context_of(ca, protocols=(), identity=None):
    context = ssl.create_default_context(cafile=ca.path)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if protocols:
        context.set_alpn_protocols(protocols)
    if identity:
        context.load_cert_chain(identity.cert, identity.key)
    return context


@pytest.fixture
def secure(endpoint, ca):
    """`secure(name)` connects with TLS, and checks the certificate for that name."""
    with contextlib.ExitStack() as stack:

        def connect(name="localhost", source="127.0.0.1", **options):
            address = ("127.0.0.1", endpoint.http_port)
            plain = socket.create_connection(address, TIMEOUT, (source, 0))
            context = context_of(ca, **options)
            return stack.enter_context(context.wrap_socket(plain, server_hostname=name))

        yield connect


def read_all(connection):
    return connection.makefile("rb").read()


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def hello_of(ca, name, protocols=(), highest=ssl.TLSVersion.TLSv1_3):
    """A real client's hello, without its record's header."""
    context, output = context_of(ca, protocols), ssl.MemoryBIO()
    context.maximum_version = highest
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), output, server_hostname=name).do_handshake()
    return output.read()[5:]


def records(message, size):
    pieces = [message[start : start + size] for start in range(0, len(message), size)]
    return b"".join(struct.pack("!BHH", 22, 0x301, len(piece)) + piece for piece in pieces)


def padded_hello(name, padding):
    """The name comes last, behind an extension of that many bytes."""
    server_name = struct.pack("!HBH", len(name) + 3, 0, len(name)) + name
    extensions = struct.pack("!HH", 21, padding) + bytes(padding)
    extensions += struct.pack("!HH", 0, len(server_name)) + server_name
    body = b"\3\3" + bytes(33) + b"\0\2\x13\1\1\0" + struct.pack("!H", len(extensions)) + extensions
    return b"\1" + len(body).to_bytes(3, "big") + body


def test_tls_is_ended_and_names_choose_the_relay(either, secure, backend, ca):
    either(
        f"""server {{ listen {HERE} ssl; {CERTIFICATE} proxy_pass {backend(echo)}; }}
        server {{ listen {HERE} ssl; server_name ~^(?<first>\\w+)\\.test$; ssl_alpn imap pop3;
            {ca.issue("mail.test").directives}
            return "$first $ssl_server_name $ssl_alpn_protocol $ssl_protocol"; }}"""
    )
    sent, connection = b"".join(generate(200_000)), secure(protocols=["any"])
    connection.sendall(sent)
    assert digest(connection.makefile("rb").read(len(sent))) == digest(sent)
    assert connection.selected_alpn_protocol() is None
    named = secure("mail.test", protocols=["pop3", "imap"])
    assert named.selected_alpn_protocol() == "imap"
    assert read_all(named) == b"mail mail.test imap TLSv1.3"
    with pytest.raises(ssl.SSLError, match="(?i)application.protocol"):
        secure("mail.test", protocols=["smtp"])


def test_certificate_is_chosen_by_a_variable(either, secure, ca, folder):
    for name in ("a.test", "b.test"):
        issued = ca.issue(name)
        (folder / f"{name}.pem").write_bytes(issued.cert.read_bytes() + issued.key.read_bytes())
    either(
        f"""map $ssl_server_name $file {{ default a.test; b.test b.test; }}
        server {{ listen {HERE} ssl; return "$file $ssl_curves";
            ssl_certificate @folder@/$file$ssl_preread_protocol.pem;
            ssl_certificate_key @folder@/$file.pem; }}"""
    )
    for name in ("a.test", "b.test"):
        file, curves = read_all(secure(name)).decode().split()
        assert file == name and "X25519" in curves


def is_turned_away(connect):
    try:
        return read_all(connect()) == b""
    except (ssl.SSLError, ConnectionError):
        return True


def test_client_certificates_are_checked_for_the_named_relay(either, secure, ca, folder):
    either(
        f"""{CERTIFICATE} server {{ listen {HERE} ssl; ssl_reject_handshake on; return no; }}
        server {{ listen {HERE} ssl; server_name localhost; ssl_client_certificate @ca@;
            ssl_verify_client on; return "$ssl_client_verify $ssl_client_s_dn"; }}"""
    )
    assert read_all(secure(identity=ca.issue("alice"))) == b"SUCCESS CN=alice"
    stranger = Authority(folder / "other").issue("alice")
    assert is_turned_away(secure) and is_turned_away(lambda: secure(identity=stranger))
    assert is_turned_away(lambda: secure("127.0.0.1", identity=ca.issue("alice")))


def test_guards_of_the_default_relay_and_of_the_named_one_both_hold(edge, secure):
    edge(
        f"""stream {{ {CERTIFICATE} server {{ listen {HERE} ssl; deny 127.0.0.2; return first; }}
        server {{ listen {HERE}; server_name localhost; deny 127.0.0.3; return named; }} }}"""
    )
    assert read_all(secure()) == b"named"
    assert is_turned_away(lambda: secure(source="127.0.0.2"))
    assert is_turned_away(lambda: secure(source="127.0.0.3"))


def test_silent_and_plain_clients_of_a_tls_listener_are_closed(either, raw):
    either(f"server {{ listen {HERE} ssl; {CERTIFICATE} ssl_handshake_timeout 200ms; return a; }}")
    assert raw().read_to_close() == b"" and b"a" not in raw().send(GET).read_to_close()


def test_tls_is_added_behind_a_proxy_header_and_is_resumed(either, edge, raw, free_port, ca):
    port = free_port()
    either(
        f"""server {{ listen {HERE}; proxy_pass 127.0.0.1:{port}; proxy_protocol on; proxy_ssl on;
            proxy_ssl_verify on; proxy_ssl_trusted_certificate @ca@; proxy_ssl_server_name on;
            proxy_ssl_name localhost; }}"""
    )
    edge.nginx(
        f"""server {{ listen 127.0.0.1:{port} ssl proxy_protocol; {CERTIFICATE}
            return 200 "$proxy_protocol_addr $ssl_server_name $ssl_session_reused"; }}"""
    )
    texts = [raw(source="127.0.0.9").send(GET).response().text for _ in range(2)]
    assert texts == ["127.0.0.9 localhost .", "127.0.0.9 localhost r"]


def test_server_with_the_wrong_certificate_is_passed_over(edge, raw, upstream, ca):
    wrong = upstream(reply(200, "wrong"), certificate=ca.issue("other.test"))
    right = upstream(reply(200, "right"), certificate=ca.issue("127.0.0.1"))
    server = edge(
        f"""proxy_ssl_verify off;
        stream {{ upstream app {{ server {wrong.address}; server {right.address} backup; }}
            server {{ listen {HERE}; proxy_pass app; proxy_ssl on;
                proxy_ssl_trusted_certificate @ca@; }} }}"""
    )
    assert raw().send("GET / HTTP/1.1\r\nHost: x\r\n\r\n").response().text == "right"
    assert f"upstream {wrong.address}: can't connect: TLS" in server.stderr


def test_three_tls_sites_share_a_port(either, secure, upstream, ca):
    names = ["a.test", "b.test", "www.c.test"]
    a, b, c = (upstream(reply(200, name), certificate=ca.issue(name)).address for name in names)
    either(
        f"""upstream a {{ server {a}; }}
        map $ssl_preread_server_name $site {{ hostnames; a.test a; b.test {b}; *.c.test {c}; }}
        server {{ listen {HERE}; ssl_preread on; proxy_pass $site; }}"""
    )
    for name in names:
        connection = secure(name)
        connection.sendall(b"GET / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        lines = connection.makefile("rb")
        assert b"\r\n" in iter(lines.readline, b"") and lines.read(len(name)) == name.encode()


def test_preread_variables(either, raw, ca):
    either(
        f"""server {{ listen {HERE}; ssl_preread on; preread_timeout 300ms; return "{FACTS}"; }}
        server {{ listen {HERE}; server_name *.named.test; return named; }}"""
    )
    cases = {
        records(hello_of(ca, "A.test", ["h2", "http/1.1"]), 9999): "a.test|TLSv1.3|h2,http/1.1",
        records(hello_of(ca, "b.test", highest=ssl.TLSVersion.TLSv1_2), 7): "b.test|TLSv1.2|",
        records(hello_of(ca, "127.0.0.1"), 1): "|TLSv1.3|",
        records(hello_of(ca, "x.named.test"), 9999): "named",
        b"\x80\x2e\x01\x03\x01": "|TLSv1|",
        b"SSH-2.0-OpenSSH\r\n": "||",
        b"\x16\x03\x01": "",
    }
    assert {sent: raw().send(sent).read().decode().lower() for sent in cases} == {
        sent: facts.lower() for sent, facts in cases.items()
    }


def test_hello_of_any_size_or_split_reaches_its_server_unchanged(edge, raw, backend):
    edge(
        f"""stream {{ map $ssl_preread_server_name $to {{ a.test {backend(echo)}; }}
        server {{ listen {HERE}; ssl_preread on; proxy_pass $to; }} }}"""
    )
    large = records(padded_hello(b"a.test", 65000), 16384) + b"early data"
    assert raw().send(large).read_until(b"early data") == large
    small, connection = records(padded_hello(b"a.test", 10), 3) + b"end", raw()
    for byte in small:
        connection.send(bytes([byte]))
    assert connection.read_until(b"end") == small


def test_hello_beyond_the_buffer_is_refused(either, raw, logged):
    either(
        f"""log_format test $status; access_log @folder@/stream.log test;
        server {{ listen {HERE}; ssl_preread on; preread_buffer_size 1k; return in; }}"""
    )
    assert raw().send(records(padded_hello(b"a.test", 2000), 16384)).read() == b""
    assert logged(1) == ["400"]


def test_pass_hands_connections_to_http_and_to_other_relays(either, secure, raw, free_port, ca):
    web, plain, inner = (f"127.0.0.1:{free_port()}" for _ in range(3))
    folders = "".join(f"{kind}_temp_path t;" for kind in "proxy fastcgi scgi uwsgi".split())
    either(
        f"""map $ssl_preread_server_name $to {{ localhost {web}; inner.test {inner}; "" {plain};
            default {HERE}; }}
        server {{ listen {HERE}; ssl_preread on; pass $to; }}
        server {{ listen {inner} ssl; {ca.issue("inner.test").directives} pass {plain}; }}""",
        f"""http {{ access_log off; client_body_temp_path t; {folders}
            server {{ listen {web} ssl; listen {plain}; {CERTIFICATE}
                return 200 "$scheme $remote_addr 127.0.0.1:$server_port"; }} }}""",
    )
    for name, port in (("localhost", web), ("inner.test", plain)):
        connection = secure(name, source="127.0.0.9")
        connection.sendall(GET)
        assert read_all(connection).endswith(f"https 127.0.0.9 {port}".encode())
    assert raw().send(GET).response().text == f"http 127.0.0.1 {plain}"
    assert is_turned_away(lambda: secure("circle.test"))


def quic_datagrams(name, version):
    configuration = QuicConfiguration(
        alpn_protocols=["h3", "x" * 250, *(f"{n}" * 200 for n in range(7))],
        server_name=name,
        supported_versions=[version],
    )
    connection = QuicConnection(configuration=configuration)
    connection.connect(("127.0.0.1", 1), now=0)
    return [data for data, _ in connection.datagrams_to_send(now=0)]


@pytest.mark.parametrize("number", [1, 0x6B3343CF], ids=["v1", "v2"])
def test_quic_hello_is_read_from_packets_in_any_order(edge, backend, datagrams, number):
    echoes = backend(lambda data, _flow: [data], udp=True)
    edge(
        f"""stream {{ server {{ listen {HERE} udp; ssl_preread on; return "{FACTS}"; }}
        server {{ listen {HERE} udp; server_name a.test; proxy_pass {echoes}; }} }}"""
    )
    packets, client = quic_datagrams("a.test", number)[::-1], datagrams()
    assert len(packets) > 1
    for packet in packets:
        client.send(packet)
    assert [client.recv(2000) for _ in packets] == packets
    other = datagrams()
    for packet in quic_datagrams("b.test", number):
        other.send(packet)
    assert other.recv(4000).startswith(b"b.test|TLSv1.3|h3,xxx")
    other.send(b"not QUIC")
    assert other.recv(99) == b"||"


def test_quic_hello_may_be_cut_into_shuffled_frames(edge, datagrams):
    edge(f'stream {{ server {{ listen {HERE} udp; ssl_preread on; return "{FACTS}"; }} }}')
    hello, keys = padded_hello(b"a.test", 900), CryptoPair()
    frames = [
        struct.pack("!BHB", 6, 0x4000 | start, len(piece := hello[start : start + 60])) + piece
        for start in range(0, len(hello), 50)
    ]
    payload = b"\1\0".join(frames[1::2] + frames[::2])
    keys.setup_initial(b"12345678", is_client=True, version=1)
    header = b"\xc1\0\0\0\1\x0812345678\0\0" + struct.pack("!HH", 0x4000 | len(payload) + 18, 300)
    client = datagrams()
    client.send(keys.encrypt_packet(header, payload, 300))
    assert client.recv(99) == b"a.test|TLSv1.2|"


def test_http3_sites_share_a_port(edge, free_port, ca):
    ports = {"a.test": free_port(), "b.test": free_port()}
    lines = "".join(f"{name} 127.0.0.1:{port};" for name, port in ports.items())
    front = edge(
        f"""stream {{ map $ssl_preread_server_name $to {{ {lines} }}
        server {{ listen 127.0.0.1:@https_port@ udp; ssl_preread on; proxy_pass $to; }} }}"""
    )
    for name, port in ports.items():
        site = f"listen 127.0.0.1:{port} quic; {ca.issue(name).directives} return 200 {name};"
        edge(f"server {{ {site} }}")
    assert [front.client("h3", host=name).get("/").text for name in ports] == list(ports)


@pytest.mark.parametrize(
    "outer, inner, warns",
    [
        ("", f"listen 9; {CERTIFICATE}", True),
        (CERTIFICATE, "listen 9; ssl_client_certificate @ca@; ssl_verify_client on;", True),
        ("", f"listen 9; listen 10 ssl; {CERTIFICATE}", False),
        (CERTIFICATE, "listen 9; ssl_verify_client off;", False),
    ],
    ids=range(4),
)
def test_relay_whose_listener_lacks_ssl_gets_a_warning(edge, outer, inner, warns):
    done = edge.run("-t", config=f"stream {{ {outer} server {{ {inner} return a; }} }}")
    assert done.returncode == 0 and ('is "ssl" missing?' in done.stderr) == warns
