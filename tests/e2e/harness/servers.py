"""Starts edge-cli, nginx or a C host, and checks how it ends."""

import contextlib
import dataclasses
import os
import re
import select
import signal
import socket
import subprocess

from . import config as configs
from . import wine
from .client import Client
from .ports import is_listening
from .process import children, descriptors, rss, wait_until
from .raw import Raw
from .settings import EDGE_CLI, TIMEOUT, WINDOWS, peer

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")
DEFAULT_NAMES = ("localhost", "127.0.0.1", "::1", "example.test", "a.test", "b.test")


class Server:
    """A running program. `stderr` is all that it has printed, on either stream."""

    def __init__(self, argv, endpoint, values, log, env, output=None):
        self.endpoint, self.values, self._log = endpoint, values, log
        self.config_path = None
        self._is_windows = any(map(wine.is_launcher, argv))
        self._clients = contextlib.ExitStack()
        self._stopped = False
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                argv,
                cwd=log.parent,
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                stdout=output or file,
                stderr=output or file,
            )
        self.pid = self.process.pid

    @property
    def stderr(self):
        return self._log.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    @property
    def serving_pid(self):
        """The same as `pid`, unless that is a root parent's."""
        return next(iter(children(self.pid)), self.pid)

    def rss(self):
        return rss(self.serving_pid)

    def descriptors(self):
        return descriptors(self.serving_pid)

    def client(self, version, **options):
        return self._clients.enter_context(Client(self.endpoint, version, **options))

    def raw(self, **options):
        return self._clients.enter_context(Raw(self.endpoint, **options))

    def signal(self, number):
        if self._is_windows:
            wine.send_signal(self.process, self.config_path, number)
        else:
            self.process.send_signal(number)

    def write_config(self, snippet, **values):
        """Replaces the config file, ready for a reload."""
        self.values |= values
        text = configs.fill(configs.with_defaults(snippet), self.values)
        self.config_path.write_text(wine.with_pid(text, self.config_path) if WINDOWS else text)

    def reload(self, snippet=None, **values):
        """Sends SIGHUP, after writing any new config, and says whether the reload succeeded."""
        if snippet is not None:
            self.write_config(snippet, **values)
        seen = self._log.stat().st_size
        self.signal(signal.SIGHUP)

        def outcome():
            with self._log.open("rb") as log:
                log.seek(seen)
                return re.search(rb"(is reloaded)|the reload failed", log.read())

        return wait_until(outcome, "the reload's outcome")[1] is not None

    def wait_for_log(self, pattern):
        return wait_until(lambda: re.search(pattern, self.stderr), f"{pattern!r} on stderr")

    def wait_until_listening(self, listeners):
        def is_ready():
            assert self.running, f"exited with {self.process.returncode}:\n{self.stderr}"
            return all(is_listening(*listener) for listener in listeners)

        wait_until(is_ready, f"listeners {listeners}")

    def wait_until_ready(self, manager):
        def has_notified():
            assert self.running, f"exited with {self.process.returncode}:\n{self.stderr}"
            return select.select([manager], [], [], 0.1)[0]

        wait_until(has_notified, "the notice that the server is ready")

    def kill(self):
        """Ends it as a crash would, with any processes that it has started."""
        for pid in [self.pid, *children(self.pid)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()
        self._stopped = True
        if self._is_windows and self.config_path:
            # Wine's server closes the ports and the files a moment later, the pid file among them.
            wait_until(lambda: not wine.pid_path(self.config_path).exists(), "Wine to clean up")

    def stop(self, expect=0):
        """Sends SIGTERM, and fails on any other exit status or on a sanitizer's report."""
        self._clients.close()
        if self._stopped:
            return
        self._stopped = True
        self.signal(signal.SIGTERM)
        try:
            status = self.process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            status = f"{self.process.wait()}, killed for ignoring SIGTERM"
        print(self.stderr[-20000:])
        assert not SANITIZER_REPORT.search(self.stderr), "a sanitizer reported an error"
        assert status == expect, f"the server's exit status is {status}"


class Launcher:
    """The `edge` fixture. Keyword arguments are further placeholders.

    A server takes the test's endpoint if no running one has it, and new ports otherwise.
    """

    def __init__(self, folder, endpoint, free_port, ca):
        self._folder, self._endpoint, self._free_port = folder, endpoint, free_port
        self._certificate = ca.issue(*DEFAULT_NAMES)
        self._servers = []

    def __call__(self, snippet, args=(), env=None, prefix=(), endpoint=None, output=None, **values):
        """Starts edge-cli, with the defaults of with_defaults(). `output` is a descriptor."""
        text = configs.with_defaults(snippet, " ".join(args))
        if WINDOWS:
            argv = [*prefix, EDGE_CLI, *args]
            return self._serve_under_wine(argv, text, env, endpoint, values, output)
        # Its ports are bound before it has logged its warnings or can take a signal.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            path = self._folder / f"notify-{len(self._servers)}"
            manager.bind(str(path))
            path.chmod(0o666)
            env = {"NOTIFY_SOCKET": str(path)} | (env or {})
            server = self._serve([*prefix, EDGE_CLI, *args], text, env, endpoint, values, output)
            server.wait_until_ready(manager)
            path.unlink()
        return server

    def nginx(self, snippet, endpoint=None, **values):
        """Starts nginx on the same kind of snippet, inside an http block."""
        name = f"nginx-{len(self._servers)}"
        text = configs.NGINX_FRAME.format(name=name, config=configs.with_server(snippet))
        argv = [peer("nginx"), "-p", self._folder, "-e", "stderr"]
        return self._serve(argv, text, None, endpoint, values)

    def nginx_stream(self, config, endpoint=None, **values):
        """Starts nginx on a config that has a stream block."""
        module = peer("nginx").resolve().parents[1] / "usr/lib/nginx/modules/ngx_stream_module.so"
        start = f"daemon off; master_process off; pid nginx-{len(self._servers)}.pid;"
        text = f"load_module {module}; {start} error_log stderr; events {{}}\n{config}"
        argv = [peer("nginx"), "-p", self._folder, "-e", "stderr"]
        return self._serve(argv, text, None, endpoint, values)

    def program(self, argv, listens=None, env=None, endpoint=None, **values):
        """Starts any program. Waits for the TCP ports in `listens`, or else in its arguments."""
        endpoint, values = self._prepare(endpoint, values)
        if listens is None:
            names = set(re.findall(r"@(\w*port)@", " ".join(map(str, argv))))
            listens = [values[name] for name in names]
        server = self._spawn(argv, endpoint, values, env)
        server.wait_until_listening({("tcp", port) for port in listens})
        return server

    def run(self, *args, config=None, env=None, **values):
        """Runs edge-cli to its end, as for `-t` or a refusal, and returns the finished process."""
        _, values = self._prepare(None, values)
        argv = [EDGE_CLI, *(configs.fill(str(arg), values) for arg in args)]
        if config is not None:
            path = self._folder / "edge.conf"
            path.write_text(configs.fill(configs.with_server(config), values))
            argv += ["-c", path]
        options = {"cwd": self._folder, "env": os.environ | (env or {}), "timeout": TIMEOUT}
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", **options)
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert done.returncode >= 0, f"killed by signal {-done.returncode}:\n{done.stderr}"
        return done

    def _prepare(self, endpoint, values):
        taken = any(
            server.running and server.endpoint == self._endpoint for server in self._servers
        )
        if taken and not endpoint:
            ports = {"http_port": self._free_port(), "https_port": self._free_port()}
            endpoint = dataclasses.replace(self._endpoint, **ports)
        endpoint = endpoint or self._endpoint
        return endpoint, configs.placeholders(endpoint, self._folder, self._certificate) | values

    def _serve_under_wine(self, argv, text, *rest):
        path = self._folder / f"server-{len(self._servers)}.conf"
        server = self._serve(argv, wine.with_pid(text, path, " ".join(map(str, argv))), *rest)

        def is_ready():
            assert server.running, f"exited with {server.process.returncode}:\n{server.stderr}"
            return wine.has_written_pid(path)

        wait_until(is_ready, "the pid file")
        return server

    def _serve(self, argv, text, env, endpoint, values, output=None):
        endpoint, values = self._prepare(endpoint, values)
        path = self._folder / f"server-{len(self._servers)}.conf"
        path.write_text(configs.fill(text, values))
        server = self._spawn([*argv, "-c", path], endpoint, values, env, output)
        server.config_path = path
        server.wait_until_listening(configs.listeners(path.read_text()))
        return server

    def _spawn(self, argv, endpoint, values, env, output=None):
        log = self._folder / f"server-{len(self._servers)}.stderr"
        argv = [configs.fill(str(arg), values) for arg in argv]
        self._servers.append(Server(argv, endpoint, values, log, env or {}, output))
        return self._servers[-1]

    def close(self):
        with contextlib.ExitStack() as stack:
            for server in self._servers:
                stack.callback(server.stop)
