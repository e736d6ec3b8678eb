"""curl, held to one HTTP version."""

import subprocess

from .settings import peer

# The option that asks for a version, and curl's name for it.
VERSION_OPTIONS = {
    "http1": ("--http1.1", b"1.1"),
    "https": ("--http1.1", b"1.1"),
    "h2": ("--http2", b"2"),
    "h3": ("--http3-only", b"3"),
}


def curl(endpoint, version, target, *options, host="localhost", check=True, **run_options):
    """Returns the finished process, with the body in `stdout` and the HTTP status in `status`."""
    option, name = VERSION_OPTIONS[version]
    command = [peer("curl"), "--disable", "--silent", "--show-error", "--noproxy", "*", option]
    command += ["--path-as-is", "--globoff", "--cacert", endpoint.ca_path]
    command += ["--resolve", f"{host}:{endpoint.port(version)}:{endpoint.address}"]
    command += ["--write-out", "%{stderr}\n%{http_version} %{response_code}"]
    command += [*map(str, options), endpoint.url(version, target, host)]
    done = subprocess.run(command, capture_output=True, **run_options)
    if check:
        assert done.returncode == 0, done.stderr.decode()
        assert done.stderr.split()[-2] == name, "curl fell back to another HTTP version"
    done.status = int(done.stderr.split()[-1])
    return done
