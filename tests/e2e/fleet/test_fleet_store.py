"""Reaching the store: its settings, TLS, failovers, a cluster's redirects, and wrong answers."""

import contextlib
import socket
import threading

import pytest

from harness import wait_until
from harness.fleet import StoreError, await_connected, metric

INSTANCES = "edge:1:{default}:instances"
OK = "location / { return 200 ok; }"


def await_heartbeat(store):
    """Waits until the instance writes to this very store."""
    def is_primary():
        return store("ROLE")[0] == b"master"

    wait_until(is_primary, "the store to be a primary", 30)
    store("DEL", INSTANCES)
    wait_until(lambda: store("ZCARD", INSTANCES), "the instance's heartbeat")


def replica_of(fleet, primary):
    replica = fleet.store(f"replicaof 127.0.0.1 {primary.port}")
    wait_until(lambda: replica("ROLE")[3] == b"connected", "the replica")
    return replica


@pytest.mark.parametrize(
    "config, message",
    [
        ("fleet 127.0.0.1:6379;", "redis://HOST:PORT"),
        ("fleet http://127.0.0.1;", "must be like redis://HOST:PORT"),
        ("fleet redis://127.0.0.1:0;", "must be like redis://HOST:PORT"),
        ("fleet redis://127.0.0.1/x;", "must be like redis://HOST:PORT"),
        ("fleet redis://u:hunter2@127.0.0.1;", "password goes in a file"),
        ("fleet redis://u@127.0.0.1;", "needs a password file"),
        ("fleet redis://127.0.0.1 'name=a}b';", "a fleet's name has up to 64"),
        ("fleet redis://127.0.0.1 interval=2s;", "interval_ms"),
        ("fleet redis://127.0.0.1 rediss://127.0.0.1;", "every URL starts with rediss://"),
        ("fleet redis://127.0.0.1; fleet_ca_file @ca@;", "every URL starts with rediss://"),
        ("fleet rediss://127.0.0.1; fleet_certificate @cert@;", "go together"),
        ("fleet redis://127.0.0.1; fleet_secret short;", "must have 32 random bytes"),
        ("fleet redis://127.0.0.1; fleet_password_file short;", "no password in its first line"),
        ("fleet_secret @key@;", "needs its store's URL"),
        ("limit_conn_zone $uri zone=a:1m synk;", "zone= or sync"),
    ],
)
def test_bad_settings_are_explained(edge, write, config, message):
    write("short", "\n1234")
    done = edge.run("-t", config=f"{config} server {{ @listen@ }}")
    assert done.returncode == 1 and message in done.stderr, done.stderr
    assert "hunter2" not in done.stderr.split("\n")[0]


def test_tls_a_client_certificate_a_password_and_a_database(fleet, free_port, ca, write):
    own, client, port = ca.issue("127.0.0.1"), ca.issue("instance.test"), free_port()
    store = fleet.store(
        f"""tls-port {port}
        tls-cert-file {own.cert}
        tls-key-file {own.key}
        tls-ca-cert-file {ca.path}
        user edge on >right ~edge:1:* +evalsha +script|load +select +role +asking +time \
+@hash +@sortedset +get +set +pexpire +pexpireat"""
    )
    password = write("password", "wrong\n")
    top = f"""fleet rediss://edge@127.0.0.1:{port}/3; fleet_password_file password; {fleet.secret}
        fleet_certificate {client.cert}; fleet_certificate_key {client.key};"""
    distrusting = fleet.start(f"{top} fleet_ca_file {client.cert};", OK)
    distrusting.wait_for_log("can't use its store.*TLS.*fleet_ca_file")
    instance = fleet.start(f"{top} fleet_ca_file {ca.path};", OK)
    instance.wait_for_log("can't use its store.*WRONGPASS")

    password.write_text("right\n")
    assert instance.reload()

    await_connected(instance)
    assert b"db3:" in store("INFO", "keyspace") and store("DBSIZE") == 0


def test_it_follows_a_primary_that_steps_down_and_one_that_dies(fleet, store):
    second, third = replica_of(fleet, store), fleet.store()
    fleet.join(1, f"fleet {store.url} {third.url};", OK)
    second("REPLICAOF", "NO", "ONE")
    store("REPLICAOF", "127.0.0.1", second.port)
    await_heartbeat(second)

    second.kill()
    await_heartbeat(third)


def test_it_asks_a_sentinel_for_the_primary(fleet, store):
    replica = replica_of(fleet, store)
    watching = f"sentinel monitor main 127.0.0.1 {store.port} 1"
    sentinel = fleet.store(watching, ["--sentinel"])
    lost = fleet.start(f"fleet {sentinel.url} sentinel=other;", OK)
    fleet.join(1, f"fleet {sentinel.url} sentinel=main;", OK)
    lost.wait_for_log("the Sentinel knows no primary of that name")

    def fails_over():
        with contextlib.suppress(StoreError):
            return sentinel("SENTINEL", "FAILOVER", "main")

    wait_until(fails_over, "the Sentinel to know the replica", 30)
    primary = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
    wait_until(lambda: int(sentinel(*primary)[1]) == replica.port, "the failover", 30)
    store.kill()
    await_heartbeat(replica)


def test_it_follows_a_clusters_redirects(fleet, free_port):
    buses = [free_port(), free_port()]
    source, target = (fleet.store(f"cluster-enabled yes\ncluster-port {bus}") for bus in buses)
    source("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
    source("CLUSTER", "MEET", "127.0.0.1", target.port, buses[1])
    for node in (source, target):
        wait_until(lambda: b"cluster_state:ok" in node("CLUSTER", "INFO"), "the cluster", 30)
        wait_until(lambda: node("CLUSTER", "NODES").count(b"master") == 2, "both nodes", 30)
    (instance,) = fleet.join(1, f"fleet {target.url};", OK)
    await_heartbeat(source)

    slot = source("CLUSTER", "KEYSLOT", INSTANCES)
    target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
    keys = source("CLUSTER", "GETKEYSINSLOT", slot, 100)
    source("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
    wait_until(lambda: b"cmdstat_zadd" in target("INFO", "commandstats"), "a poll after ASK")
    for node in (target, source):
        node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID"))

    await_heartbeat(target)
    assert metric(instance, "edge_fleet_failures_total") == 0


def bulk(data):
    return b"$%d\r\n%s\r\n" % (len(data), data)


def test_wrong_answers_fail_no_request(fleet):
    """Each connection has its script loaded, and then gets the next of these."""
    head = b"".join(n.to_bytes(8) for n in (9, 9, 0, 1, 1, 0, 0, 0, 1, 9))
    answers = [
        b"HTTP/1.1 400 Bad Request\r\n\r\n",
        b"-OOM no room\r\n",
        b"*1\r\n:1\r\n",
        b"$2147483647\r\n" + b"x" * (17 << 20),
        bulk(b"short"),
        bulk(b"\xff" * 80),
        bulk(head + b"a purge that is cut"),
        bulk(head) + b"+unasked\r\n",
        b"-MOVED 1 nonsense\r\n",
    ]

    def serve(listener):
        for answer in answers:
            with listener.accept()[0] as connection, contextlib.suppress(OSError):
                received = b""
                while not received.endswith(b"\n\r\n"):
                    received += connection.recv(65536)
                connection.sendall(bulk(b"a" * 40))
                connection.recv(65536)
                connection.sendall(answer)
                connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, args=[listener], daemon=True)
        thread.start()
        url = f"redis://127.0.0.1:{listener.getsockname()[1]} "
        instance = fleet.start(f"fleet {url * len(answers)};", OK)
        client = instance.client("http1")
        wait_until(lambda: client.get("/").text == "ok" and not thread.is_alive())
        wait_until(lambda: metric(instance, "edge_fleet_failures_total") >= len(answers))
        assert "joined the fleet" not in instance.stderr
