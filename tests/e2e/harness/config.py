"""Config snippets: their placeholders, their missing outer blocks, and what they listen on."""

import os
import re

from .settings import VERSIONS, WINDOWS

# In a config, each of these keeps with_defaults() from changing a default.
DEFAULT_STOP = "# The default worker_shutdown_timeout is under test.\n"
DEFAULT_USER = "# The default user is under test.\n"

NGINX_FRAME = """daemon off; master_process off; pid {name}.pid; error_log stderr; events {{}}
http {{
    access_log off; http2 on; client_body_temp_path nginx-temp;
    proxy_temp_path nginx-temp; fastcgi_temp_path nginx-temp; scgi_temp_path nginx-temp;
    uwsgi_temp_path nginx-temp;
{config}
}}
"""


def placeholders(endpoint, folder, certificate):
    plain, secure = (f"127.0.0.1:{port}" for port in (endpoint.http_port, endpoint.https_port))
    listeners = f"listen {plain}; listen {secure} ssl;"
    if "h3" in VERSIONS:
        listeners += f" listen {secure} quic;"
    return {
        "listen": f"{listeners} {certificate.directives}",
        "listeners": listeners,
        "http_port": endpoint.http_port,
        "https_port": endpoint.https_port,
        "folder": folder,
        "cert": certificate.cert,
        "key": certificate.key,
        "ca": endpoint.ca_path,
    }


def fill(text, values):
    """Replaces each @name@. nginx's syntax already has a use for $ and for braces."""
    return re.sub(r"@(\w+)@", lambda match: str(values[match[1]]), text)


def with_server(snippet):
    """A snippet without a server block is the inside of one."""
    if re.search(r"(?<![\w$])server\s*\{", snippet):
        return snippet
    return f"server {{ @listen@\n{snippet}\n}}\n"


def with_defaults(snippet, elsewhere=""):
    """With one worker, no access log, a bounded stop and our own user, unless they are named.

    Root thus gets what an ordinary user does: one process, which can read the test's files.
    """
    text = with_server(snippet)
    defaults = {"worker_processes": 1, "access_log": "off", "worker_shutdown_timeout": "10s"}
    for name, value in defaults.items():
        if name not in text + elsewhere:
            text += f"\n{name} {value};\n"
    names_user = DEFAULT_USER in text or re.search(r"(?m)(^|[;}])\s*user\s", f"{text};{elsewhere}")
    if os.geteuid() == 0 and not names_user and not WINDOWS:
        text += "\nuser root;\n"
    return text


def listeners(config):
    """The ("tcp" | "udp", port) or ("unix", path) of each listen directive."""
    found = set()
    for address, options in re.findall(r"(?:^|[;{])\s*listen\s+([^\s;]+)([^;]*)", config, re.M):
        if address.startswith("unix:"):
            found.add(("unix", address.removeprefix("unix:")))
        elif port := re.search(r"(?:^|:)(\d+)$", address):
            found.add(("udp" if {"quic", "udp"} & set(options.split()) else "tcp", int(port[1])))
    return found
