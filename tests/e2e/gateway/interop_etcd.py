"""etcdctl and etcd, which use Go's gRPC. scripts/test-interop installs them and runs this."""

import contextlib
import shutil
import subprocess

import pytest

from harness.applications import running


@pytest.mark.parametrize("secure", [False, True])
def test_put_get_and_watch(edge, free_port, folder, secure):
    clients, peers = (f"127.0.0.1:{free_port()}" for _ in range(2))
    etcd = [shutil.which("etcd"), f"--data-dir={folder}/data", "--log-level=error"]
    etcd += [f"--{kind}-client-urls=http://{clients}" for kind in ("listen", "advertise")]
    etcd += [f"--{kind}-peer-urls=http://{peers}" for kind in ("listen", "initial-advertise")]
    etcd += [f"--initial-cluster=default=http://{peers}"]
    server = edge("http2 on; location / { grpc_pass @etcd@; }", etcd=clients)
    where = server.endpoint
    etcdctl = ["etcdctl", f"--endpoints=http://127.0.0.1:{where.http_port}"]
    if secure:
        etcdctl[1:] = [f"--endpoints=https://127.0.0.1:{where.https_port}"]
        etcdctl += [f"--cacert={where.ca_path}"]

    def run(*words, **options):
        return subprocess.check_output([*etcdctl, *words], text=True, timeout=30, **options)

    with contextlib.ExitStack() as stack:
        stack.enter_context(running(etcd, [clients]))
        assert run("put", "key", "one") == "OK\n"
        assert run("get", "key") == "key\none\n"
        run("put", "large", input="x" * 1_000_000)
        assert run("get", "large", "--print-value-only") == "x" * 1_000_000 + "\n"

        command = [*etcdctl, "watch", "key", "--rev=1"]
        watch = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(watch.kill)
        assert [watch.stdout.readline() for _ in range(3)] == ["PUT\n", "key\n", "one\n"]
        assert server.reload()
        run("put", "key", "two")
        assert [watch.stdout.readline() for _ in range(3)] == ["PUT\n", "key\n", "two\n"]
