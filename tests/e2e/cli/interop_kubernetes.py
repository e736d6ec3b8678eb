"""The example's manifests on a real API server, and its command line as a plain process."""

import contextlib
import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import EDGE_CLI, reply, wait_until
from harness.applications import running
from harness.dns import NameServer
from harness.settings import TIMEOUT

EXAMPLE = Path(__file__).parents[3] / "examples/kubernetes"


@contextlib.contextmanager
def cluster(folder, write, ca, free_port):
    """Gives a function that runs kubectl. Nothing in it has a node to run on."""
    clients, peers, port = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", free_port()
    etcd = [shutil.which("etcd"), f"--data-dir={folder}/data", "--log-level=error"]
    etcd += [f"--{kind}-client-urls=http://{clients}" for kind in ("listen", "advertise")]
    etcd += [f"--listen-peer-urls=http://{peers}", "--unsafe-no-fsync"]
    pair = ca.issue("127.0.0.1")
    write("tokens", "secret,tester,1,system:masters\n")
    options = {
        "etcd-servers": f"http://{clients}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": pair.cert,
        "tls-private-key-file": pair.key,
        "token-auth-file": folder / "tokens",
        "service-account-key-file": pair.cert,
        "service-account-signing-key-file": pair.key,
        "service-account-issuer": "test",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    api = [shutil.which("kube-apiserver"), *(f"--{name}={each}" for name, each in options.items())]
    start = ["kubectl", f"--server=https://127.0.0.1:{port}", "--token=secret"]
    start += ["--insecure-skip-tls-verify", f"--cache-dir={folder}/cache", "--warnings-as-errors"]

    def kubectl(*words, check=True):
        done = subprocess.run([*start, *words], capture_output=True, text=True, timeout=60)
        assert not check or done.returncode == 0, done.stderr
        return done

    with running(etcd, [clients]), subprocess.Popen(api, stderr=subprocess.DEVNULL) as server:
        try:
            ready = ["get", "namespace", "default"]
            wait_until(lambda: kubectl(*ready, check=False).returncode == 0, timeout=120)
            yield kubectl
        finally:
            server.kill()


@pytest.mark.timeout(240)
def test_the_example(edge, folder, write, ca, free_port, upstream, endpoint):
    with cluster(folder, write, ca, free_port) as kubectl:
        kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
        lax = ["create", "deployment", "lax", "--image=a", "--dry-run=server"]
        wait_until(lambda: "PodSecurity" in kubectl(*lax, check=False).stderr)
        kubectl("apply", "--validate=strict", "-k", EXAMPLE)
        deployment, config, app = (
            json.loads(kubectl("get", name, "-o", "json").stdout)
            for name in ("deployment/edge", "configmap/edge", "service/app")
        )
    assert app["spec"]["clusterIP"] == "None"
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    write("etc/edge/edge.conf", config["data"]["edge.conf"])
    argv = [EDGE_CLI, *(word.replace("/etc/", f"{folder}/etc/") for word in container["args"])]

    backend, names, probes = upstream(reply(200, "app")), NameServer(free_port()), free_port()
    names.records["app.shop.svc.cluster.local"] = ["127.0.0.1"]
    variables = {
        "NAMESPACE": "shop",
        "APP_PORT": backend.address.rpartition(":")[2],
        "LISTEN": f"127.0.0.1:{endpoint.http_port}",
        "PROBES_LISTEN": f"127.0.0.1:{probes}",
        "SHUTDOWN_DELAY": "1h",
        "TMPDIR": str(folder),
    }
    argv += ["-g", f"resolver {names.address};"]
    server = edge.program(argv, listens=[probes, endpoint.http_port], env=variables)

    def probe(name):
        path = container[name]["httpGet"]["path"]
        return server.raw(port=probes).send(f"GET {path} HTTP/1.0\r\n\r\n").response().status

    with contextlib.closing(names):
        assert (probe("readinessProbe"), probe("livenessProbe")) == (204, 204)
        assert server.client("http1").get("/").text == "app"
        server.signal(signal.SIGTERM)
        wait_until(lambda: probe("readinessProbe") == 503)
        assert (probe("livenessProbe"), server.client("http1").get("/").text) == (204, "app")
        server.signal(signal.SIGINT)
        assert server.process.wait(TIMEOUT) == 0
    assert all(json.loads(line) for line in server.stderr.splitlines())
