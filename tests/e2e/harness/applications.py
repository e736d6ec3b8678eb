"""Real php-fpm and uWSGI servers, and a mock that speaks their protocols badly."""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

from .process import wait_until
from .settings import TIMEOUT, peer

# These programs are the system's, and must not see the settings of the tests' own Python.
CLEAN = {"PATH": "/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}

PHP_POOL = """[global]
error_log = {folder}/php-fpm.log
[test]
listen = {address}
listen.mode = 0666
pm = static
pm.max_children = 3
php_admin_value[post_max_size] = 0
php_admin_value[log_errors] = on
php_admin_value[display_errors] = off
"""

# The script that answers with its parameters.
SHOW_PARAMETERS = "<?php echo json_encode($_SERVER);"

END_REQUEST, STDIN, STDOUT, STDERR = 3, 5, 6, 7


def debian_file(name):
    """A file of Debian's /etc/nginx."""
    return Path(peer("nginx")).parent.parent / "etc/nginx" / name


def accepts(address):
    host, _, port = address.rpartition(":")
    with socket.socket(socket.AF_INET if host else socket.AF_UNIX) as probe:
        return probe.connect_ex((host, int(port)) if host else address) == 0


@contextlib.contextmanager
def running(argv, addresses):
    """Runs a server in a process group of its own, and in the end kills that group."""
    with subprocess.Popen(argv, env=CLEAN, stdin=subprocess.DEVNULL, process_group=0) as process:
        try:
            wait_until(lambda: all(map(accepts, addresses)), f"{argv[0]} to listen", timeout=30)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def php_fpm(folder, address, *extensions):
    """Listens on "host:port" or a socket's path."""
    config = folder / "php-fpm.conf"
    config.write_text(PHP_POOL.format(folder=folder, address=address))
    program = max(Path("/usr/sbin").glob("php-fpm*"))
    options = ["--nodaemonize", "--allow-to-run-as-root", "-n", "--fpm-config", config]
    options += [f"-dextension={name}" for name in extensions]
    return running([program, *options], [address])


def uwsgi(application, sockets, *options):
    """`sockets` has an address, and perhaps more after a comma, for options such as "socket"."""
    argv = ["uwsgi", "--plugin=python3", f"--wsgi-file={application}", "--need-app", *options]
    argv += ["--buffer-size=65535", *(f"--{kind}={value}" for kind, value in sockets.items())]
    return running(argv, [value.split(",")[0] for value in sockets.values()])


def record(kind, content=b"", padding=0, request=1):
    header = struct.pack(">BBHHBx", 1, kind, request, len(content), padding)
    return header + content + bytes(padding)


def ending(status=0):
    return record(END_REQUEST, bytes([0, 0, 0, 0, status, 0, 0, 0]))


def read_fastcgi(file):
    received = b""
    while not received.endswith(record(STDIN)) and (header := file.read(8)):
        received += header + file.read(int.from_bytes(header[4:6], "big") + header[6])
    return received


def read_uwsgi(file):
    header = file.read(4)
    return header + file.read(int.from_bytes(header[1:3], "little"))


class MockApplication:
    """Reads each connection's first request with `read`, sends `reply`, and closes."""

    def __init__(self, port, read=read_fastcgi):
        self.address, self.reply, self.requests = f"127.0.0.1:{port}", b"", []
        self._read, self._listener = read, socket.create_server(("127.0.0.1", port))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while True:
            try:
                sock, _ = self._listener.accept()
            except OSError:
                return
            sock.settimeout(TIMEOUT)
            with contextlib.suppress(OSError), sock, sock.makefile("rb") as file:
                self.requests.append(self._read(file))
                sock.sendall(self.reply)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
