"""Configs for h2o and Caddy, on the rows that they can do. Both read JSON."""

import json
import os
import pwd

from .content import HELLO, HELLO_FILE
from .rows import BULK_PROXY, ECDSA, FIXED, MANY, PRECOMPRESSED, PROXY, RSA, STATIC, Row

# The targets are set against the other peers, so these get a column of their own.
RIVALS = ("h2o", "caddy")

REPLIES = (FIXED, ECDSA, RSA)
FOLDERS = (STATIC, MANY, PRECOMPRESSED)
PROXIES = (PROXY, BULK_PROXY)


def can_serve(name: str, row: Row) -> bool:
    # Debian's h2o has no HTTP/3.
    speaks = name != "h2o" or row.protocol != "h3"
    return speaks and row.setup in (*REPLIES, *FOLDERS, *PROXIES)


def h2o_handler(row: Row, upstream_port: int) -> dict[str, object]:
    if row.setup in REPLIES:
        # Its only other way to give a fixed response is a script, which costs more.
        return {"file.file": f"site{HELLO_FILE}", "file.etag": "OFF"}
    if row.setup in FOLDERS:
        return {"file.dir": "site", "file.send-compressed": "ON" if row.coding else "OFF"}
    url = f"http://127.0.0.1:{upstream_port}/"
    return {"proxy.reverse.url": url, "proxy.timeout.keepalive": 60_000}


def h2o(row: Row, port: int, upstream_port: int) -> str:
    listen: dict[str, object] = {"host": "127.0.0.1", "port": port}
    if row.protocol != "http1":
        listen["ssl"] = {
            "certificate-file": f"{row.setup.identity}cert.pem",
            "key-file": f"{row.setup.identity}key.pem",
            "ocsp-update-interval": 0,
            # It would otherwise sign in another process, whose time would not be counted.
            "neverbleed": "OFF",
        }
    config = {
        "user": pwd.getpwuid(os.getuid()).pw_name,
        "num-threads": 1,
        "max-connections": 4096,
        "http1-request-timeout": 60,
        "http2-idle-timeout": 60,
        "ssl-session-resumption": {"mode": "all" if row.setup.resumes else "off"},
        "listen": listen,
        "hosts": {"default": {"paths": {"/": h2o_handler(row, upstream_port)}}},
    }
    return json.dumps(config)


def caddy_handler(row: Row, upstream_port: int) -> dict[str, object]:
    if row.setup in REPLIES:
        return {"handler": "static_response", "body": HELLO.decode()}
    if row.setup in FOLDERS:
        codings: dict[str, object] = {row.coding: {}} if row.coding else {}
        return {"handler": "file_server", "root": "site", "precompressed": codings}
    pool = {"max_idle_conns_per_host": 256}
    return {
        "handler": "reverse_proxy",
        "upstreams": [{"dial": f"127.0.0.1:{upstream_port}"}],
        "transport": {"protocol": "http", "compression": False, "keep_alive": pool},
    }


def caddy(row: Row, port: int, upstream_port: int) -> str:
    server: dict[str, object] = {
        "listen": [f"127.0.0.1:{port}"],
        "protocols": {"h2": ["h1", "h2"], "h3": ["h3"]}.get(row.protocol, ["h1"]),
        "automatic_https": {"disable": True},
        "routes": [{"handle": [caddy_handler(row, upstream_port)]}],
    }
    if row.protocol != "http1":
        server["tls_connection_policies"] = [{"curves": ["x25519"], "default_sni": "127.0.0.1"}]
    identity = row.setup.identity
    tls: dict[str, object] = {
        "certificates": {
            "load_files": [{"certificate": f"{identity}cert.pem", "key": f"{identity}key.pem"}]
        },
        "disable_ocsp_stapling": True,
    }
    tls |= {} if row.setup.resumes else {"session_tickets": {"disabled": True}}
    config = {
        "admin": {"disabled": True, "config": {"persist": False}},
        "logging": {"logs": {"default": {"level": "ERROR"}}},
        "apps": {"http": {"servers": {"bench": server}}, "tls": tls},
    }
    return json.dumps(config)
