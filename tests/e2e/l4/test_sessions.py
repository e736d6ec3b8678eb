"""What relays share with HTTP: variables, rules, guards and logs. Most tests run on nginx too."""

import os
import re
import socket
import time
from pathlib import Path

import pytest

from harness import digest, generate, wait_until
from harness.dns import NameServer
from harness.settings import WINDOWS

HERE = "127.0.0.1:@http_port@"
LISTEN = f"listen {HERE};"


def log(line):
    return f"log_format test '{line}'; access_log @folder@/stream.log test;"


def echo(connection):
    while data := connection.recv(65536):
        connection.sendall(data)


def answer(raw, **options):
    return raw(**options).read_to_close().decode()


def test_variables_maps_and_set(either, raw, endpoint):
    either(
        rf"""map $remote_addr $kind {{ default far; ~^127\.0\.0\.(?<last>\d+)$ near-$last; }}
        server {{ {LISTEN} set $host "$kind/$protocol";
            return "$host $remote_addr $server_addr:$server_port $bytes_sent $bytes_received"; }}"""
    )
    expected = f"near-9/TCP 127.0.0.9 127.0.0.1:{endpoint.http_port} 0 0"
    assert answer(raw, source="127.0.0.9") == expected


def test_every_variable_of_nginxs_stream_modules_is_known(either, raw):
    names = """binary_remote_addr bytes_received bytes_sent connection hostname limit_conn_status
        msec nginx_version pid protocol proxy_protocol_addr proxy_protocol_port
        proxy_protocol_server_addr proxy_protocol_server_port proxy_protocol_tlv_alpn
        realip_remote_addr realip_remote_port remote_addr remote_port server_addr server_name
        server_port session_time ssl_alpn_protocol ssl_cipher ssl_ciphers ssl_client_cert
        ssl_client_escaped_cert ssl_client_fingerprint ssl_client_i_dn ssl_client_raw_cert
        ssl_client_s_dn ssl_client_serial ssl_client_v_end ssl_client_v_remain ssl_client_v_start
        ssl_client_verify ssl_curve ssl_curves ssl_preread_alpn_protocols ssl_preread_protocol
        ssl_preread_server_name ssl_protocol ssl_server_name ssl_session_id ssl_session_reused
        status time_iso8601 time_local upstream_addr upstream_bytes_received upstream_bytes_sent
        upstream_connect_time upstream_first_byte_time upstream_session_time""".split()
    either(f'server {{ {LISTEN} return "{" ".join("$" + name for name in names)} end"; }}')
    assert raw().read_to_close().endswith(b" end")


def test_http_and_stream_have_names_of_their_own_and_inherit_nothing(edge, raw, endpoint, folder):
    server = edge(
        f"""map $uri $name {{ default web; }} log_format test $uri; deny 127.0.0.9;
        access_log @folder@/http.log test;
        server {{ listen 127.0.0.1:@https_port@; location / {{ return 200 $name; }} }}
        stream {{ map $protocol $name {{ default relay; }} {log("$name")}
            server {{ {LISTEN} return $name; }} }}"""
    )
    assert answer(raw, source="127.0.0.9") == "relay"
    web = raw(port=endpoint.https_port).send("GET /a HTTP/1.1\r\nHost: x\r\n\r\n")
    assert web.response().text == "web"
    server.stop()
    assert (folder / "http.log").read_text() == "/a\n"
    assert (folder / "stream.log").read_text() == "relay\n"


def test_address_rules_are_inherited_and_a_refusal_is_logged(either, raw, logged, endpoint):
    either(
        f"""{log("$remote_addr $status")} allow 127.0.0.8/30; deny all;
        server {{ {LISTEN} return in; }}
        server {{ listen 127.0.0.1:@https_port@; deny 127.0.0.9; return other; }}"""
    )
    assert [answer(raw, source=f"127.0.0.{last}") for last in (9, 12)] == ["in", ""]
    other = [answer(raw, source=f"127.0.0.{n}", port=endpoint.https_port) for n in (9, 12)]
    assert other == ["", "other"]
    assert logged(4) == ["127.0.0.9 200", "127.0.0.12 403", "127.0.0.9 403", "127.0.0.12 200"]


def test_limit_conn_lasts_as_long_as_the_tunnel(either, raw, backend, logged):
    either(
        f"""{log("$status $limit_conn_status")} limit_conn_zone $binary_remote_addr zone=a:1m;
        server {{ {LISTEN} limit_conn a 1; proxy_pass {backend(echo)}; }}"""
    )
    first = raw().send("a")
    first.read_until(b"a")
    assert raw().read_to_close() == b""
    raw(source="127.0.0.2").send("b").read_until(b"b")
    first.socket.close()
    assert logged(2) == ["503 REJECTED", "200 PASSED"]
    raw().send("c").read_until(b"c")


@pytest.mark.parametrize("outside, inside", [("max_connections_per_ip 1;", ""), ("", "1")])
def test_connections_per_address_are_capped(edge, raw, backend, outside, inside):
    own = f"max_connections_per_ip {inside};" if inside else ""
    edge(f"{outside} stream {{ {own} server {{ {LISTEN} proxy_pass {backend(echo)}; }} }}")
    raw().send("a").read_until(b"a")
    assert raw().read_to_close() == b""
    raw(source="127.0.0.2").send("b").read_until(b"b")


def test_log_has_each_try_and_the_bytes_both_ways(either, raw, backend, logged, free_port):
    def doubles(connection):
        connection.sendall(connection.makefile("rb").read(300_000) * 2)

    dead, live = f"127.0.0.1:{free_port()}", backend(doubles)
    line = (
        "$status $bytes_received $bytes_sent|$upstream_addr|$upstream_bytes_sent|"
        "$upstream_bytes_received|$upstream_connect_time|$upstream_first_byte_time|$session_time"
    )
    either(
        f"""{log(line)} upstream app {{ server {dead}; server {live} backup; }}
        server {{ {LISTEN} proxy_half_close off; proxy_pass app; }}"""
    )
    sent = b"".join(generate(300_000))
    assert digest(raw().send(sent).read_to_close()) == digest(sent * 2)
    expected = f"200 300000 600000|{dead}, {live}|0, 300000|0, 600000|-, T|-, T|T"
    assert re.sub(r"\b\d\.\d{3}\b", "T", logged(1)[0]) == expected


def test_failures_have_nginxs_statuses(either, raw, logged, free_port):
    either(
        f"""{log("$status")} map $remote_addr $target {{ 127.0.0.1 127.0.0.1:{free_port()}; }}
        server {{ {LISTEN} proxy_pass $target; }}"""
    )
    assert [answer(raw), answer(raw, source="127.0.0.2")] == ["", ""]
    assert logged(2) == ["502", "500"]


def test_variables_choose_an_upstream_an_address_a_name_or_a_socket(
    either, raw, backend, upstream, folder, free_port
):
    a, b, c = (backend(lambda connection, name=name: connection.sendall(name)) for name in
               (b"a", b"b", b"c"))  # fmt: skip
    names = NameServer(free_port())
    names.records["app.test"] = ["127.0.0.1"]
    either(
        f"""upstream app {{ server {a}; }} resolver {names.address} ipv6=off;
        map $remote_addr $target {{ 127.0.0.1 app; 127.0.0.2 {b};
            127.0.0.3 app.test:{c.split(":")[1]};
            127.0.0.4 {upstream(path=folder / "app.sock").address}; }}
        server {{ {LISTEN} proxy_pass $target; }}"""
    )
    assert [answer(raw, source=f"127.0.0.{last}") for last in (1, 2, 3)] == ["a", "b", "c"]
    request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n"
    assert WINDOWS or raw(source="127.0.0.4").send(request).response().text == "ok"
    names.close()


def test_variables_reach_no_http_upstream_and_no_socket_that_is_not_spelt_out(
    edge, raw, upstream, folder
):
    web, local = upstream(), upstream(path=folder / "127.0.0.2")
    server = edge(
        f"""upstream web {{ server {web.address}; }}
        stream {{ map $remote_addr $target {{ 127.0.0.1 web; default unix:@folder@/$remote_addr; }}
            server {{ {LISTEN} proxy_pass $target; }} }}"""
    )
    assert [answer(raw), answer(raw, source="127.0.0.2")] == ["", ""]
    assert web.connections == local.connections == 0
    assert "no upstream's name" in server.stderr and "spell this socket out" in server.stderr


def test_proxy_protocol_names_the_client_for_rules_and_for_the_server(either, raw, backend):
    either(
        f"""server {{ listen {HERE} proxy_protocol; set_real_ip_from 127.0.0.1; deny 192.0.2.66;
            proxy_protocol on; proxy_pass {backend(echo)}; }}"""
    )
    header = "PROXY TCP4 {} 192.0.2.1 4000 80\r\nhello"
    heard = raw().send(header.format("192.0.2.7")).read_until(b"hello")
    assert re.fullmatch(rb"PROXY TCP4 192\.0\.2\.7 127\.0\.0\.1 4000 \d+\r\nhello", heard)
    assert raw().send(header.format("192.0.2.66")).read_to_close() == b""
    assert raw().send("no header, but a line\r\n").read_to_close() == b""


def test_proxy_protocol_is_refused_from_strangers_and_when_late(edge, raw):
    edge(
        f"""stream {{ server {{ listen {HERE} proxy_protocol; set_real_ip_from 127.0.0.1;
            proxy_protocol_timeout 200ms; return "$remote_addr $realip_remote_addr"; }} }}"""
    )
    header = "PROXY TCP4 192.0.2.7 192.0.2.1 4000 80\r\n"
    assert raw().send(header).read_to_close() == b"192.0.2.7 127.0.0.1"
    assert raw(source="127.0.0.2").send(header).read_to_close() == b""
    assert raw().read_to_close() == b""


def test_proxy_bind_sets_the_source_and_off_undoes_it(either, raw, backend, endpoint):
    names = backend(lambda connection: connection.sendall(connection.getpeername()[0].encode()))
    either(
        f"""proxy_bind $remote_addr; proxy_socket_keepalive on;
        server {{ {LISTEN} proxy_pass {names}; }}
        server {{ listen 127.0.0.1:@https_port@; proxy_bind off; proxy_pass {names}; }}"""
    )
    assert answer(raw, source="127.0.0.5") == "127.0.0.5"
    assert answer(raw, source="127.0.0.5", port=endpoint.https_port) == "127.0.0.1"


def test_transparent_bind_works_just_when_the_process_starts_with_the_privilege(edge, raw, backend):
    net_raw = 1 << 13
    status = Path("/proc/self/status").read_text()
    is_able = int(re.search(r"CapEff:\s*(\w+)", status)[1], 16) & net_raw
    names = backend(lambda connection: connection.sendall(connection.getpeername()[0].encode()))
    server = edge(
        f"""{"user nobody;" if is_able and os.geteuid() == 0 else ""} stream {{
        server {{ {LISTEN} proxy_bind $remote_addr transparent; proxy_pass {names}; }} }}"""
    )
    assert answer(raw, source="127.0.0.5") == ("127.0.0.5" if is_able else "")
    kept = re.search(r"CapPrm:\s*(\w+)", Path(f"/proc/{server.serving_pid}/status").read_text())
    assert int(kept[1], 16) == net_raw if is_able else "not permitted" in server.stderr


@pytest.mark.parametrize("direction", ["upload", "download"])
def test_rate_holds_bytes_back_and_is_no_idleness(edge, raw, backend, direction):
    edge(
        f"""stream {{ map $protocol $rate {{ TCP 200k; }}
        server {{ {LISTEN} proxy_{direction}_rate $rate; proxy_pass {backend(echo)}; }} }}"""
    )
    sent, start = b"".join(generate(300 * 1024)), time.monotonic()
    connection = raw().send(sent)
    connection.half_close()
    assert digest(connection.read_to_close()) == digest(sent)
    assert time.monotonic() - start > 0.45


def test_half_close_off_ends_both_directions(either, raw, backend):
    def answers_late(connection):
        connection.makefile("rb").read()
        connection.sendall(b"late")

    either(f"server {{ {LISTEN} proxy_half_close off; proxy_pass {backend(answers_late)}; }}")
    connection = raw().send("a")
    connection.half_close()
    assert connection.read_to_close() == b""


def test_text_reaches_a_client_that_is_still_sending(edge, raw):
    edge(f"stream {{ server {{ {LISTEN} return bye; }} }}")
    connection = raw().send(b"x" * 1_000_000)
    assert connection.read_to_close() == b"bye" and not connection.was_reset


def test_error_log_of_a_relay_gets_its_failures(edge, raw, folder, free_port):
    dead = f"127.0.0.1:{free_port()}"
    server = edge(f"stream {{ server {{ {LISTEN} error_log own.log; proxy_pass {dead}; }} }}")
    assert answer(raw) == ""
    wait_until(lambda: "can't connect" in (folder / "own.log").read_text())
    assert "can't connect" not in server.stderr


def test_open_tunnel_is_logged_by_the_config_that_it_began_with(edge, raw, backend, logged):
    text = f"stream {{ {log('%s $bytes_sent')} server {{ {LISTEN} proxy_pass {backend(echo)}; }} }}"
    server = edge(text % "old")
    connection = raw().send("a")
    connection.read_until(b"a")
    assert server.reload(text % "new")
    connection.send("b").read_until(b"b")
    connection.socket.close()
    assert logged(1) == ["old 2"]


def test_explain_follows_names_rules_and_variables(edge):
    done = edge.run(
        "explain",
        "tcp://DB.test:5432",
        config="""stream { map $ssl_preread_server_name $to { db.test 10.0.0.1:5432; }
            server { listen 5432; ssl_preread on; return none; }
            server { listen 5432; server_name db.test; deny 127.0.0.1; proxy_pass $to; } }""",
    )
    steps = [line.split("  (")[0].split(None, 1) for line in done.stdout.splitlines()]
    assert steps == [
        ["site", "the relay on 0.0.0.0:5432"],
        ["site", "the relay db.test on 0.0.0.0:5432"],
        ["guard", "IP rules, which deny this client"],
        ["handler", 'relay to "10.0.0.1:5432"'],
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("server { listen 9; return $http_host; }", "unknown variable $http_host"),
        ("server { listen 9; return $web; }", "unknown variable $web"),
        ("server { listen 9; limit_conn web 1; return a; }", 'no zone "web"'),
        ("server { listen 9; access_log a.log combined; return a; }", "unknown log format"),
        ("server { listen 9; return a; proxy_pass a:1; }", "not both"),
        ("server { listen 9 udp ssl; return a; }", "neither TLS nor"),
        ("server { listen 9 ssl; return a; }", "needs a certificate"),
        ("server { listen 9 proxy_protocol; return a; }", "set_real_ip_from"),
        ("server { listen 9; return a; } server { listen 9; return b; }", "a relay already"),
        ("server { listen 9 udp; proxy_ssl on; proxy_pass a:1; }", "TLS can't be added"),
        ("server { listen 9; proxy_bind there; proxy_pass a:1; }", "not an IP address"),
        ("server { listen 9; proxy_upload_rate 1kb; proxy_pass a:1; }", "not a rate"),
        ("server { listen 9; auth_basic on; return a; }", "not allowed here"),
    ],
    ids=range(13),
)
def test_mistake_is_refused_once(edge, text, message):
    http = "map $uri $web {} limit_conn_zone $uri zone=web:1m; server { listen 80; }"
    done = edge.run("-t", config=f"{http} stream {{ {text} }}")
    assert done.returncode != 0 and message in done.stderr and done.stderr.count("^") == 1


UDP = f"listen {HERE} udp;"


def ask(client, question=b"?"):
    client.send(question)
    return client.recv(65535)


def names_flow(data, flow):
    return [b"%s:%d" % (flow[0].encode(), flow[1])]


def test_udp_meets_rules_and_can_return(either, datagrams, logged):
    either(
        f"""{log("$protocol $status $bytes_received $bytes_sent")}
        server {{ listen @http_port@ udp; deny 127.0.0.2; return "$remote_addr $server_addr"; }}"""
    )
    datagrams(source="127.0.0.2").send(b"no")
    assert ask(datagrams("127.0.0.7"), b"yes") == b"127.0.0.1 127.0.0.7"
    assert logged(2) == ["UDP 403 2 0", "UDP 200 3 19"]


def test_flow_ends_with_its_expected_responses(either, backend, datagrams, logged):
    twice = backend(lambda data, _flow: [data] * 2, udp=True)
    either(
        f"""{log("$status $bytes_received $bytes_sent $upstream_addr")}
        server {{ {UDP} proxy_responses 2; proxy_pass {twice}; }}"""
    )
    client = datagrams()
    assert ask(client, b"abc") == client.recv(9) == b"abc"
    assert logged(1) == [f"200 3 6 {twice}"]


@pytest.mark.parametrize("responses, status", [(0, "200"), (1, "502")])
def test_silent_server_fails_only_if_it_should_answer(
    either, backend, datagrams, logged, responses, status
):
    heard = []
    silent = backend(lambda data, _flow: heard.append(data) or [], udp=True)
    either(
        f"""{log("$status")} server {{ {UDP} proxy_responses {responses}; proxy_timeout 200ms;
            proxy_pass {silent}; }}"""
    )
    datagrams().send(b"note")
    assert logged(1) == [status] and wait_until(lambda: heard) == [b"note"]


def test_proxy_requests_starts_a_new_flow_and_the_old_one_still_answers(either, backend, datagrams):
    server = backend(names_flow, udp=True)
    either(f"server {{ {UDP} proxy_requests 2; proxy_bind 127.0.0.6; proxy_pass {server}; }}")
    client = datagrams()
    for _ in range(6):
        client.send(b"?")
    flows = [client.recv(99) for _ in range(6)]
    assert [flows.count(flow) for flow in flows] == [2] * 6 and flows[0].startswith(b"127.0.0.6:")


def test_limit_conn_counts_flows(either, backend, datagrams, logged):
    either(
        f"""{log("$status")} limit_conn_zone $remote_addr zone=a:1m;
        server {{ {UDP} limit_conn a 1; proxy_pass {backend(names_flow, udp=True)}; }}"""
    )
    first = datagrams()
    flow = ask(first)
    datagrams().send(b"refused")
    assert logged(1) == ["503"] and ask(first) == flow


def test_sessions_that_a_stop_cuts_are_logged(edge, raw, backend, datagrams, logged):
    udp = backend(names_flow, udp=True)
    backend(echo, port=int(udp.split(":")[1]))
    server = edge(
        f"""worker_shutdown_timeout 50ms; stream {{ {log("$protocol $bytes_received")}
        server {{ {LISTEN} {UDP} ssl_preread on; proxy_pass {udp}; }} }}"""
    )
    raw().send("abc").read_until(b"abc")
    unfinished = raw().send(b"\x16")
    ask(datagrams())
    server.stop()
    assert unfinished.read_to_close() == b"" and sorted(logged(3)) == ["TCP 1", "TCP 3", "UDP 1"]


def test_first_datagrams_wait_for_a_name_and_keep_their_order(edge, backend, datagrams, free_port):
    names = NameServer(free_port())
    names.records["udp.test"] = ["127.0.0.1"]
    port = backend(lambda data, _flow: [data], udp=True).split(":")[1]
    edge(
        f"""stream {{ resolver {names.address};
            server {{ {UDP} proxy_pass $protocol.test:{port}; }} }}"""
    )
    client, segment_option = datagrams(), 103
    client.sendmsg([b"abc"], [(socket.IPPROTO_UDP, segment_option, b"\1\0")])
    assert [client.recv(9) for _ in range(3)] == [b"a", b"b", b"c"]
    names.close()


def test_udp_over_the_rate_is_dropped_upward_and_delayed_downward(edge, backend, datagrams, logged):
    def answers(data, _flow):
        if data == b"more":
            yield b"x" * 1400
            time.sleep(0.05)
            yield b"last"

    edge(
        f"""stream {{ {log("$bytes_received")} server {{ {UDP} proxy_timeout 1s;
            proxy_upload_rate 1000; proxy_download_rate 1000;
            proxy_pass {backend(answers, udp=True)}; }} }}"""
    )
    client, start = datagrams(), time.monotonic()
    for datagram in (b"more", b"x" * 9000, b"dropped"):
        client.send(datagram)
    assert [len(client.recv(2000)) for _ in range(2)] == [1400, 4]
    assert time.monotonic() - start > 0.35 and logged(1) == ["9004"]


@pytest.mark.parametrize("first, second", [(5, 1), (1, 5), (1, 0), (0, 1)])
def test_passed_connection_meets_the_caps_of_both_listeners(
    edge, raw, backend, free_port, first, second
):
    inner = f"127.0.0.1:{free_port()}"
    edge(
        f"""stream {{ server {{ {LISTEN} max_connections_per_ip {first}; pass {inner}; }}
        server {{ listen {inner}; max_connections_per_ip {second}; proxy_pass {backend(echo)}; }}
        }}"""
    )
    raw().send("a").read_until(b"a")
    assert raw().read_to_close() == b""
    raw(source="127.0.0.2").send("b").read_until(b"b")
