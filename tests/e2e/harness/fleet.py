"""A fleet's store, which is Redis or Valkey, and instances that use it."""

import contextlib
import dataclasses
import os
import signal
import socket
import subprocess

from .metrics import scrape
from .ports import is_listening
from .process import wait_until
from .settings import TIMEOUT


class StoreError(Exception):
    pass


def _read_reply(stream):
    line = stream.readline()
    kind, rest = line[:1], line[1:-2]
    if kind in (b"-", b""):
        raise StoreError(rest.decode())
    if kind == b"+":
        return rest
    if kind == b":" or rest == b"-1":
        return int(rest) if kind == b":" else None
    if kind == b"$":
        return stream.read(int(rest) + 2)[:-2]
    return [_read_reply(stream) for _ in range(int(rest))]


class Store:
    """`store("GET", "key")` runs a command. It keeps nothing on disk, so a restart empties it."""

    def __init__(self, program, folder, port, config="", args=()):
        self.port, self.url = port, f"redis://127.0.0.1:{port}"
        self._folder = folder / f"store-{port}"
        self._folder.mkdir()
        path = self._folder / "store.conf"
        path.write_text(f"bind 127.0.0.1\nport {port}\n{config}\n")
        self._argv = [program, path, *(args or ["--save", "", "--repl-diskless-sync-delay", "0"])]
        self.start()

    def start(self):
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(self._argv, cwd=self._folder, stdout=log, stderr=log)
        wait_until(lambda: is_listening("tcp", self.port), "the store")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.kill()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections stay open, and nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WNOWAIT)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def __call__(self, *words):
        words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
        with socket.create_connection(("127.0.0.1", self.port), TIMEOUT) as connection:
            parts = (b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
            connection.sendall(b"*%d\r\n" % len(words) + b"".join(parts))
            with connection.makefile("rb") as stream:
                return _read_reply(stream)

    def close(self):
        self.kill()
        print((self._folder / "log").read_text()[-2000:])


class Fleet:
    """Starts stores and instances. An instance's @own@ is a folder that no other has."""

    def __init__(self, program, edge, folder, endpoint, free_port):
        self._program, self._edge, self._folder = program, edge, folder
        self._endpoint, self._free_port = endpoint, free_port
        self._stores, self._count = contextlib.ExitStack(), 0
        (folder / "fleet.secret").write_text(os.urandom(32).hex() + "\n")
        self.secret = "fleet_secret fleet.secret;"

    def store(self, config="", args=()):
        made = Store(self._program, self._folder, self._free_port(), config, args)
        return self._stores.enter_context(contextlib.closing(made))

    def start(self, top, site, like=None, **values):
        """`like` is a stopped instance, whose folder this one takes."""
        self._count += 1
        own = like.values["own"] if like else self._folder / f"instance-{self._count}"
        own.mkdir(exist_ok=True)
        ports = {"http_port": self._free_port(), "https_port": self._free_port()}
        endpoint = dataclasses.replace(self._endpoint, **ports)
        return self._edge(config_of(top, site), endpoint=endpoint, own=own, **values)

    def join(self, count, top, site, **values):
        """Starts instances, and waits until each has reached the store."""
        instances = [self.start(top, site, **values) for _ in range(count)]
        await_connected(*instances)
        return instances

    def balance(self, instances):
        """Deals each connection to the test's own endpoint to the next instance."""
        blocks = ""
        for port in ("http_port", "https_port"):
            servers = "".join(f"server 127.0.0.1:{each.values[port]};" for each in instances)
            blocks += f"upstream {port} {{ {servers} }}"
            blocks += f"server {{ listen 127.0.0.1:@{port}@; proxy_pass {port}; }}"
        return self._edge(f"stream {{ {blocks} }}", endpoint=self._endpoint)

    def close(self):
        self._stores.close()


def config_of(top, site):
    listen = "@listeners@" if "acme on" in site else "@listen@"
    return f"""{top}
        server {{ {listen} keepalive_requests 1000000; location = /metrics {{ metrics; }}
        {site} }}"""


def metric(instance, name):
    with instance.client("http1") as client:
        return scrape(client)(name)


def await_connected(*instances, connected=True):
    for each in instances:
        wait_until(lambda: metric(each, "edge_fleet_connected") == connected, "the fleet's store")


def visit(endpoint, context, session=None, name="localhost"):
    """Makes one request over TLS, and returns its session and whether that was resumed."""
    plain = socket.create_connection((endpoint.address, endpoint.https_port), TIMEOUT)
    with context.wrap_socket(plain, server_hostname=name, session=session) as tls:
        tls.sendall(f"GET / HTTP/1.1\r\nHost: {name}\r\n\r\n".encode())
        assert tls.recv(4096).startswith(b"HTTP/1.1 200")
        return tls.session, tls.session_reused
