"""A page's code blocks, and a stand-in for the machine on which a reader would use them."""

import json
import os
import re
import shlex
import subprocess
import textwrap

from harness import BUILD, EDGE_CLI, SOURCE, peer, wait_until, write_file
from harness.applications import CLEAN
from harness.servers import SANITIZER_REPORT
from harness.settings import TIMEOUT

FENCED = re.compile(r"^ *(```|~~~)(\w*)\n(.*?)^ *\1\n", re.M | re.S)

# A page's command must start with a word from one of these two lists.
RUN = {"./clicks", "./device", "./site", "(umask", "cc", "curl", "echo", "edge-cli", "grep"}
RUN |= {"gunicorn", "mkdir", "node", "redis-cli"}
NOT_RUN = {
    "apt": "It changes the system. The tests need the same packages, or else build them.",
    "kubectl": "It needs a cluster. scripts/test-interop applies the same manifests.",
    "podman": "It needs a container engine and a registry.",
    "scripts/package": "It builds for minutes. scripts/test-builds runs it.",
    "systemctl": "It changes the system. The tests run the unit's own command lines instead.",
}

SYSTEM_PATH = re.compile(r"(?<![\w/.])/(?:etc|run|srv|var)/")
ADDRESS = re.compile(r"(10\.0\.0\.\d+|127\.0\.0\.1|0\.0\.0\.0|localhost|\[::\]):(\d+)")
BARE_PORT = re.compile(r"(?<=listen )\d+(?![\d.])")
URL_WITHOUT_PORT = re.compile(r"(https?)://(?:example\.com|localhost)(?=/)")
OTHER_HOST = re.compile(
    r"(?m)^\s*(\w+_pass|server|fleet|resolver)\s+(\w+://)?(?!127\.0\.0\.1:)[\w-]+\."
)


class Page:
    """`page("sh")` takes the next code block, which must be in that language."""

    def __init__(self, path):
        text = path.read_text()
        prose = FENCED.sub("", text)
        assert not re.search(r"```|~~~|\n\n(    |\t)", prose), "a code block can't be extracted"
        self.blocks = [(kind, textwrap.dedent(code)) for _, kind, code in FENCED.findall(text)]

    def __call__(self, language):
        kind, code = self.blocks.pop(0)
        assert kind == language, f"the page's next block is not {language}:\n{code}"
        return code


def is_sanitized():
    return "libasan" in subprocess.check_output(["ldd", BUILD / "lib/libedge.so"], text=True)


def linker_options():
    """An OpenSSL from a newer Debian brings options that name its own C library."""
    found = json.loads((BUILD / "meson-info/intro-dependencies.json").read_text())
    return [flag for each in found for flag in each["link_args"] if flag.startswith("-Wl,")]


class Machine:
    """Its system folders are under `root`, and all of its addresses are ports on loopback.

    `network` has the ports that stand for other machines, and `authority` is its ACME CA.
    """

    def __init__(self, root, edge, free_port, network, trusted):
        self.root, self.home, self.authority = root, root / "home", None
        self._edge, self._free_port, self._network, self._ports = edge, free_port, network, {}
        for name in ("home", "etc/edge/conf.d", "run/edge", "var/lib/edge", "var/log/edge"):
            (root / name).mkdir(parents=True)
        self._wrap("edge-cli", EDGE_CLI)
        self.trust(trusted)
        self._environment = CLEAN | {
            "PATH": f"{root}/bin:{CLEAN['PATH']}",
            "HOME": str(self.home),
            "PKG_CONFIG_PATH": f"{root}/pkgconfig",
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
        }

    def _wrap(self, name, *argv):
        script = f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n'
        write_file(self.root, f"bin/{name}", script)
        (self.root / "bin" / name).chmod(0o755)

    def trust(self, path):
        """Makes curl trust a CA. Whatever host a URL names, curl connects to loopback."""
        options = ["--disable", "--no-progress-meter", "--connect-to", "::127.0.0.1:"]
        self._wrap("curl", peer("curl"), *options, "--max-time", TIMEOUT, "--cacert", path)

    def install_library(self):
        """Has pkg-config find the build under test, and cc compile in the way that it needs."""
        text = (BUILD / "meson-private/libedge.pc").read_text()
        text = re.sub(r"(?m)^libdir=.*", f"libdir={BUILD}/lib", text)
        text = re.sub(r"(?m)^includedir=.*", f"includedir={SOURCE}/include", text)
        write_file(self.root, "pkgconfig/libedge.pc", text)
        self._environment["LIBRARY_PATH"] = f"{BUILD}/lib"
        options = [f"-Wl,-rpath,{BUILD}/lib", *linker_options()]
        options += ["-fsanitize=address,undefined"] * is_sanitized()
        self._wrap("cc", "/usr/bin/cc", "-Wall", "-Werror", *options)

    def port(self, number, host=""):
        """The port that stands for this machine's port `number`, or for that of `host`."""
        ports = self._network if host.startswith("10.") else self._ports
        key = (host if ports is self._network else "", int(number))
        if key not in ports:
            ports[key] = self._free_port()
        return ports[key]

    def localize(self, text):
        def address(match):
            host = {"[::]": "[::1]", "localhost": "localhost"}.get(match[1], "127.0.0.1")
            return f"{host}:{self.port(match[2], match[1])}"

        def url(match):
            return f"{match[0]}:{self.port(443 if match[1] == 'https' else 80)}"

        text = ADDRESS.sub(address, text)
        text = BARE_PORT.sub(lambda match: f"127.0.0.1:{self.port(match[0])}", text)
        text = URL_WITHOUT_PORT.sub(url, text).replace("10.0.1.0/24", "127.0.1.0/24")
        return SYSTEM_PATH.sub(lambda match: f"{self.root}{match[0]}", text)

    def path(self, name):
        return self.home / self.localize(name)

    def save(self, name, text):
        text = self.localize(text)
        assert not OTHER_HOST.search(text), "the test can't stand in for a host that this names"
        if re.search(r"\bacme\s+on\b", text):
            assert self.authority, "without a CA of the test's, this would go to a real one"
            text += self.authority.directives
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def save_certificate(self, stem, certificate):
        self.save(f"{stem}.pem", certificate.cert.read_text())
        self.save(f"{stem}.key", certificate.key.read_text())

    def _commands(self, block):
        lines = [line for line in block.splitlines() if line.split()[0] not in NOT_RUN]
        for line in lines:
            assert line.split()[0] in RUN, f"add this command to RUN or to NOT_RUN: {line}"
        return [self.localize(line) for line in lines]

    def _execute(self, command, status):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.home,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert not SANITIZER_REPORT.search(done.stdout), done.stdout
        assert done.returncode == status, f"status {done.returncode}: {command}\n{done.stdout}"
        return done.stdout

    def run(self, block, status=0):
        """Runs each line, and returns all that they print."""
        return "".join(self._execute(command, status) for command in self._commands(block))

    def start(self, block, port):
        """The same for a block whose last line starts a server, which is returned."""
        *first, last = self._commands(block)
        for command in first:
            self._execute(command, 0)
        variables = [f"{name}={value}" for name, value in self._environment.items()]
        argv = ["env", "-i", "-C", self.home, *variables, "sh", "-c", f"exec {last}"]
        return self._edge.program(argv, listens=[self.port(port)])

    def start_unit(self, unit):
        """Does what systemd would, and waits until the server takes commands."""
        server = self.start(unit_command(unit, "ExecStart"), 80)
        for name in ("*.pid", "*.pid.sock"):
            wait_until(lambda name=name: any(self.root.glob(f"run/**/{name}")), name)
        return server

    def start_service(self):
        """Starts the packaged service, with the packaged config."""
        self.save("/etc/edge/edge.conf", (SOURCE / "cli/service/edge.conf").read_text())
        unit = (SOURCE / "cli/service/edge.service.in").read_text()
        return self.start_unit(unit.replace("@bindir@", "/usr/bin").replace("@sysconfdir@", "/etc"))

    @property
    def log(self):
        return self.path("/var/log/edge/error.log").read_text()

    def shows(self, block, output):
        """Whether the block's lines are in `output`, in order. Three dots match any text."""
        lines = iter(output.splitlines())
        for wanted in self.localize(block).splitlines():
            pattern = ".*".join(map(re.escape, wanted.split("...")))
            if not any(re.fullmatch(pattern, line) for line in lines):
                return False
        return True

    def check(self, commands, expected, status=0):
        output = self.run(commands, status)
        assert self.shows(expected, output), f"the page has\n{expected}but the output is\n{output}"

    def wait_for_log(self, block):
        try:
            wait_until(lambda: self.shows(block, self.log), f"the log to show {block!r}")
        except TimeoutError:
            print(self.log)
            raise

    def wait_for_certificate(self):
        self.wait_for_log("... obtained a certificate for example.com...")


def unit_command(unit, name):
    return re.search(rf"(?m)^{name}=/usr/bin/(.*)", unit)[1]
