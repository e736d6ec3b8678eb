"""What `listen` says about its ports and sockets."""

import ctypes
import os
import socket

import pytest

from harness import wait_until

PIDFD_GETFD = 438


def get(host, port):
    with socket.create_connection((host, port), timeout=10) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\nHost: b.test\r\n\r\n")
        return connection.makefile("rb").read().partition(b"\r\n\r\n")[2].decode()


def accepted_socket(server, client):
    """A duplicate of the server's end of a connection, or None if it has not accepted it yet."""
    process = os.pidfd_open(server.serving_pid)
    try:
        for name in os.listdir(f"/proc/{server.serving_pid}/fd"):
            copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(name), 0)
            if copy < 0:
                continue
            try:
                with socket.fromfd(copy, socket.AF_INET, socket.SOCK_STREAM) as found:
                    if found.getpeername() == client.getsockname():
                        return found.dup()
            except OSError:
                pass
            finally:
                os.close(copy)
    finally:
        os.close(process)


def options_of_a_connection(server):
    with socket.create_connection(("127.0.0.1", server.endpoint.http_port)) as client:
        with wait_until(lambda: accepted_socket(server, client), "the accepted socket") as end:
            general = socket.SO_KEEPALIVE, socket.SO_SNDBUF, socket.SO_RCVBUF
            of_tcp = socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT
            return [end.getsockopt(socket.SOL_SOCKET, name) for name in general] + [
                end.getsockopt(socket.IPPROTO_TCP, name) for name in of_tcp
            ]


@pytest.mark.parametrize("keepalive", ["on", "30m::10", "70:7:3", ":9"])
def test_connections_get_the_socket_options_that_nginx_gives_them(edge, keepalive):
    site = f"""server {{
        listen 127.0.0.1:@http_port@ so_keepalive={keepalive} sndbuf=20k rcvbuf=24k; }}"""
    ours = options_of_a_connection(edge(site))
    assert ours[0] and ours == options_of_a_connection(edge.nginx(site))


def test_a_reload_turns_keepalive_off(edge):
    server = edge("server { listen 127.0.0.1:@http_port@ so_keepalive=on; }")
    assert server.reload("server { listen 127.0.0.1:@http_port@; }")
    assert not options_of_a_connection(server)[0]


def test_dual_stack_listener_gives_ipv4_clients_all_of_its_sites(edge, endpoint):
    edge(
        """server { listen [::]:@http_port@ ipv6only=off; return 200 a; }
        server { listen [::]:@http_port@; server_name b.test; return 200 $remote_addr; }"""
    )
    hosts = ["127.0.0.1", "::1"]
    assert [get(host, endpoint.http_port) for host in hosts] == hosts


def test_dual_stack_holds_for_tls_and_quic(edge, client):
    edge(
        """server {
        listen [::]:@http_port@ ipv6only=off; listen [::]:@https_port@ ssl ipv6only=off;
        listen [::]:@https_port@ quic ipv6only=off;
        ssl_certificate @cert@; ssl_certificate_key @key@; return 200 $remote_addr; }"""
    )
    assert client.get("/").text == "127.0.0.1"


def test_each_port_of_a_range_is_served(edge, free_port):
    # The ports after a reserved one may be another test's, but not on this address.
    first = free_port()
    edge(f"server {{ listen 127.0.77.1:{first}-{first + 2}; return 200 $server_port; }}")
    ports = range(first, first + 3)
    assert [int(get("127.0.77.1", port)) for port in ports] == list(ports)


@pytest.mark.parametrize(
    "listen, message",
    [
        ("127.0.0.1:9-8", "from 1 to 65535"),
        ("127.0.0.1:65535-65536", "from 1 to 65535"),
        ("80 so_keepalive=::", "IDLE:INTERVAL:PROBES"),
        ("80 so_keepalive=1:2:3:4", "IDLE:INTERVAL:PROBES"),
        ("80 so_keepalive=maybe", "a time such as"),
        ("80 rcvbuf=big", "a size such as"),
    ],
)
def test_mistakes_are_named(edge, listen, message):
    done = edge.run("-t", config=f"server {{ listen {listen}; }}")
    assert done.returncode == 1 and message in done.stderr


def test_a_trusted_proxy_may_be_named_by_its_host(edge, client):
    site = "set_real_ip_from localhost; location / { return 200 $remote_addr; }"
    for each in client, edge(site) and edge.nginx(site).client(client.version):
        assert each.get("/", {"x-real-ip": "192.0.2.7"}).text == "192.0.2.7"
