"""What a container needs: a stop that fails readiness first, and workers that follow the quota."""

import os
import signal

import pytest

from harness import VERSIONS, wait_until
from harness.metrics import scrape
from harness.settings import TIMEOUT

SITE = "server { @listen@ return 200 $server_stopping; }"


def test_a_delayed_stop_still_takes_new_clients_until_a_second_signal(service):
    server = service.start(f"worker_processes 2; worker_shutdown_delay 1h; {SITE}")
    assert server.client("http1").get("/").text == "0"
    server.signal(signal.SIGTERM)
    wait_until(lambda: server.client("http1").get("/").text == "1")
    assert {server.client(version).get("/").text for version in VERSIONS} == {"1"}
    server.signal(signal.SIGINT)
    assert server.process.wait(TIMEOUT) == 0


def test_the_delay_ends_by_itself(edge):
    server = edge(f"worker_shutdown_delay 100ms; {SITE}")
    server.signal(signal.SIGTERM)
    assert server.process.wait(TIMEOUT) == 0


@pytest.mark.parametrize("quota, most", [(50_000, 1), (100_001, 2), (None, None)])
def test_workers_follow_the_control_groups_quota(edge, folder, write, quota, most):
    """The server sees a folder of the test's in place of the control groups, in both layouts."""
    write("groups/cpu.max", f"{quota or 'max'} 100000\n")
    write("groups/cpu/cpu.cfs_quota_us", f"{quota or -1}\n")
    write("groups/cpu/cpu.cfs_period_us", "100000\n")
    rights = [] if os.geteuid() == 0 else ["--map-root-user"]
    mount = f'mount --bind {folder}/groups /sys/fs/cgroup && exec "$@"'
    server = edge(
        "worker_processes auto; user root; server { @listen@ location /metrics { metrics; } }",
        prefix=["unshare", *rights, "--mount", "sh", "-c", mount, "sh"],
    )
    cores = len(os.sched_getaffinity(0))
    assert scrape(server.client("http1"))("edge_workers") == min(most or cores, cores)
