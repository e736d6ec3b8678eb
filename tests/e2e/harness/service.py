"""An edge-cli that is steered and upgraded through its pid file."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from .config import DEFAULT_STOP, DEFAULT_USER
from .process import wait_until
from .servers import SANITIZER_REPORT
from .settings import EDGE_CLI, TIMEOUT

# One process, or a root parent and its child.
USERS = {"alone": "", "parent": DEFAULT_USER}
THROUGH_THE_LINK = ("sh", "-c", 'shift; exec "$PWD/edge-cli" "$@"', "sh")


def is_alive(pid):
    """A process that nobody has waited for counts as ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Service:
    """`server` is the first process. Its program is the link `binary`, which a test can replace."""

    def __init__(self, edge, folder, user):
        self._edge, self.folder, self._start = edge, folder, f"{DEFAULT_STOP}{user} pid edge.pid;"
        self.binary, self.pids, self.server = folder / "edge-cli", set(), None
        self.binary.symlink_to(EDGE_CLI)

    def start(self, config, prefix=(), **options):
        prefix = (*prefix, *THROUGH_THE_LINK)
        self.server = self._edge(self._whole(config), prefix=prefix, **options)
        return self.server

    def _whole(self, config):
        whole = config if "server {" in config else f"server {{ @listen@ {config} }}"
        return f"{self._start} {whole}"

    def write_config(self, config):
        self.server.write_config(self._whole(config))

    @property
    def pid(self):
        return int((self.folder / "edge.pid").read_text())

    def ask(self, *arguments, prefix=()):
        argv = [*prefix, EDGE_CLI, "-c", self.server.config_path, *arguments]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=3 * TIMEOUT)
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        return done

    def must(self, *arguments):
        done = self.ask(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def upgrade(self):
        """Returns the old process's ID."""
        old = self.pid
        self.must("-s", "upgrade")
        self.pids |= {old, self.pid}
        assert self.pid != old
        return old

    def close(self):
        if self.pids and (self.folder / "edge.pid").exists():
            self.must("-s", "stop")
        try:
            wait_until(lambda: not any(map(is_alive, self.pids)), "the servers' ends", 3 * TIMEOUT)
        except TimeoutError:
            for pid in filter(is_alive, self.pids):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            raise
