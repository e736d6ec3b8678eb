"""Real Postgres and Redis clients and servers, through TLS and address rules."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import wait_until
from harness.settings import TIMEOUT

CERTIFICATE = "ssl_certificate @cert@; ssl_certificate_key @key@;"
RULES = "allow 127.0.0.1; deny all;"


def run(*argv, **options):
    argv = [str(arg) for arg in argv]
    return subprocess.run(argv, capture_output=True, text=True, timeout=3 * TIMEOUT, **options)


def test_redis_through_tls_with_a_client_certificate(edge, endpoint, free_port, ca):
    port, alice = free_port(), ca.issue("alice")
    edge(
        f"""stream {{ {CERTIFICATE} ssl_client_certificate @ca@; ssl_verify_client on;
        server {{ listen 127.0.0.1:@http_port@ ssl; {RULES} proxy_pass 127.0.0.1:{port}; }}
        server {{ listen 127.0.0.1:@https_port@ ssl; deny 127.0.0.0/8;
            proxy_pass 127.0.0.1:{port}; }} }}"""
    )
    edge.program(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], [port])

    def redis(*words, at=endpoint.http_port, identity=("--cert", alice.cert, "--key", alice.key)):
        tls = ("--tls", "--cacert", ca.path, *identity)
        return run("redis-cli", "-p", at, *tls, *words, input="x" * 1_000_000).stdout.strip()

    assert redis("-x", "set", "large") == "OK" and redis("get", "large") == "x" * 1_000_000
    assert redis("ping", identity=()) == "" and redis("ping", at=endpoint.https_port) == ""


def test_postgres_keeps_its_own_tls_behind_address_rules(edge, endpoint, free_port, ca, folder):
    programs = max(Path("/usr/lib/postgresql").iterdir(), key=lambda path: int(path.name)) / "bin"
    port, data, certificate = free_port(), folder / "data", ca.issue("localhost")
    edge(
        f"""stream {{
        server {{ listen 127.0.0.1:@http_port@; {RULES} proxy_pass 127.0.0.1:{port}; }}
        server {{ listen 127.0.0.1:@https_port@; deny 127.0.0.0/8; proxy_pass 127.0.0.1:{port}; }}
        server {{ listen 127.0.0.1:@inner@ ssl; {CERTIFICATE} {RULES}
            proxy_pass 127.0.0.1:{port}; }}
        server {{ listen 127.0.0.1:@outer@; proxy_pass 127.0.0.1:@inner@; proxy_ssl on;
            proxy_ssl_name localhost; proxy_ssl_trusted_certificate @ca@; }} }}""",
        inner=free_port(),
        outer=(outer := free_port()),
    )
    # Postgres refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    data.mkdir()
    if user:
        shutil.chown(data, **user)
    made = run(programs / "initdb", "-D", data, "-U", "test", "--no-sync", cwd=data, **user)
    assert made.returncode == 0, made.stderr
    for source, name in ((certificate.cert, "server.crt"), (certificate.key, "server.key")):
        Path(shutil.copy(source, data / name)).chmod(0o600)
        if user:
            shutil.chown(data / name, **user)

    def query(at, mode):
        options = f"host=localhost hostaddr=127.0.0.1 port={at} user=test dbname=postgres"
        options += f" sslmode={mode} sslrootcert={ca.path}"
        text = "select ssl, length(repeat('x', 9)) from pg_stat_ssl where pid = pg_backend_pid()"
        return run(programs / "psql", "-XAt", options, "-c", text).stdout.strip()

    argv = [programs / "postgres", "-D", data, "-p", str(port), "-h", "127.0.0.1", "-k", "", "-l"]
    with subprocess.Popen(argv, cwd=data, **user) as postgres:
        try:
            wait_until(lambda: query(port, "disable"), "Postgres to start")
            assert query(endpoint.http_port, "verify-full") == "t|9"
            assert query(endpoint.https_port, "verify-full") == ""
            assert query(outer, "disable") == "f|9"
        finally:
            postgres.send_signal(signal.SIGINT)
