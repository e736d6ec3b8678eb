"""Running a build for Windows under Wine: its launchers, its signals, and the tests left out."""

import fnmatch
import functools
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from .process import wait_until
from .settings import BUILD, EDGE_CLI, SOURCE, TIMEOUT, WINDOWS

WINE = SOURCE / "scripts/wine"
EXCUSES = SOURCE / "tests/not-on-windows.txt"
# With Wine's old provider of cryptography, seeding the stack protector would load every font, and
# double the time of a start. Wine's store of CAs needs that provider; a unit test reads the store.
LAUNCHER = """#!/bin/sh
export WINEDLLOVERRIDES=rsaenh= SSL_CERT_FILE="${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}"
exec %s "$@"
"""
PID_DIRECTIVE = re.compile(r"""(?:^|[;}\s])pid\s+"?([^\s;"]+)""")
ACTIONS = {signal.SIGHUP: "reload", signal.SIGUSR1: "reopen"}
STOPS = (signal.SIGTERM, signal.SIGQUIT, signal.SIGINT)


def prepare():
    """Starts Wine, and puts a script beside each program, under the name that it has on Linux."""
    subprocess.run([WINE, "--start"], check=True)
    for folder in ("cli", "examples", "tests/e2e"):
        for program in (BUILD / folder).glob("*.exe"):
            launcher, draft = program.with_suffix(""), program.with_suffix(".draft")
            draft.write_text(LAUNCHER % shlex.join([str(WINE), str(program)]))
            draft.chmod(0o755)
            draft.replace(launcher)


def own_server(cache):
    """The environment for a program in another network namespace.

    Wine's server makes the sockets, so that program needs its own, and with it its own prefix.
    """
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "libedge/wine"
    prefix = cache / "libedge/wine"
    prefix.mkdir(parents=True)
    wait_until((shared / "user.reg").exists, "Wine to save a new registry", 45)
    for name in ("system.reg", "user.reg", ".update-timestamp"):
        shutil.copy(shared / name, prefix)
    for name in ("dosdevices", "drive_c"):
        (prefix / name).symlink_to(shared / name)
    return {"XDG_CACHE_HOME": str(cache)}


def is_launcher(program):
    return WINDOWS and os.path.exists(f"{program}.exe")


@functools.cache
def excused_patterns():
    lines = EXCUSES.read_text().splitlines()
    return [line.replace("[", "[[]") for line in lines if ".py" in line and line[0] != "#"]


def is_excused(path, name):
    """A line names a file, a test with all its parameters, or one of those. It may have stars."""
    names = (path.name, f"{path.name}::{name.partition('[')[0]}", f"{path.name}::{name}")
    patterns = (pattern for pattern in excused_patterns() if pattern.startswith(path.name))
    return any(fnmatch.filter(names, pattern) for pattern in patterns)


def with_pid(text, config_path, elsewhere=""):
    """The pid file is how a server says that it is ready, and how -s finds it."""
    if PID_DIRECTIVE.search(f"{text};{elsewhere}"):
        return text
    return f"{text}\npid {config_path.with_suffix('.pid')};\n"


@functools.cache
def pid_path(config_path):
    """As at the start, since a reload doesn't move it."""
    return config_path.parent / PID_DIRECTIVE.search(config_path.read_text())[1]


def has_written_pid(config_path):
    return pid_path(config_path).exists() and pid_path(config_path).read_text().endswith("\n")


def send_signal(process, config_path, number):
    """Wine turns SIGINT into Ctrl-C. What Windows has no signal for goes through -s."""
    if number not in ACTIONS:
        process.send_signal(signal.SIGINT if number in STOPS else number)
        return
    # The server's own config may be broken on purpose.
    finder = config_path.with_suffix(".finder")
    finder.write_text(f"pid {pid_path(config_path)};\n")
    argv = [EDGE_CLI, "-c", finder, "-s", ACTIONS[number]]
    subprocess.run(argv, stdin=subprocess.DEVNULL, timeout=TIMEOUT, check=False)
