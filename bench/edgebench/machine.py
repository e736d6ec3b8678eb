"""The programs, the cores and the folder of a run."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A row can't be measured, or its figures would mean nothing."""


@dataclass(frozen=True)
class Machine:
    folder: Path
    # By name: edge, other (a second build), nginx, haproxy, h2o, caddy, varnish, php, h2load, curl.
    programs: dict[str, Path]
    server_core: int
    load_core: int
    upstream_core: int


def peers(purpose: str) -> Path:
    return Path(subprocess.check_output([SOURCE / "scripts/peers", purpose], text=True).strip())


def from_conda(package: str, program: str) -> Path:
    install = f"source scripts/checks/conda.sh; use_conda_packages {package}"
    finding = ["bash", "-c", f"{install} && command -v {program}"]
    return Path(subprocess.check_output(finding, cwd=SOURCE, text=True).splitlines()[-1])


def prepare(folder: Path, builds: dict[str, Path], servers: list[str]) -> Machine:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise BenchError("the benchmark needs two cores: one for the server, one for the load")
    subprocess.run([SOURCE / "scripts/setup", "bench"], check=True)
    programs = {name: build.resolve() / "cli/edge-cli" for name, build in builds.items()}
    programs |= {name: peers("bench") / name for name in ("nginx", "haproxy", "h2load")}
    (folder / "ngx_stream_module.so").symlink_to(peers("bench") / "ngx_stream_module.so")
    programs |= {"h2o": peers("h2o") / "h2o"} if "h2o" in servers else {}
    programs |= {"caddy": from_conda("caddy", "caddy")} if "caddy" in servers else {}
    programs["varnish"] = Path("/usr/sbin/varnishd")
    programs["php"] = max(Path("/usr/sbin").glob("php-fpm*"))
    (folder / "fastcgi.conf").symlink_to(peers("bench").parent / "etc/nginx/fastcgi.conf")
    programs["curl"] = peers("test") / "curl"
    # Counted from the end, since the first core takes most interrupts.
    server, load, upstream = cores[-1], cores[-2], cores[max(0, len(cores) - 3)]
    os.sched_setaffinity(0, cores[:-1])
    return Machine(folder, programs, server, load, upstream)


def pinned(core: int, *command: str | Path) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def describe(machine: Machine, servers: list[str]) -> list[str]:
    """The hardware and the versions, to go with the figures."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "CPU")
    found = [f"{model}, {os.cpu_count()} cores, Linux {os.uname().release}"]
    for name in servers:
        command = [
            str(machine.programs[name]),
            {"nginx": "-v", "haproxy": "-v", "varnish": "-V"}.get(name, "--version"),
        ]
        version = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
        found.append(f"{name}: {version.splitlines()[0].split(' - ')[0]}")
    return found
