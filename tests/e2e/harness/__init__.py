"""What end-to-end tests import. The fixtures are in conftest.py."""

from .bodies import digest, generate, write_file
from .certificates import Authority
from .client import CLIENTS, Client
from .curl import curl
from .message import Aborted, Headers, Response
from .process import descriptors, rss, wait_until
from .raw import Raw
from .settings import BUILD, EDGE_CLI, SOURCE, VERSIONS, peer
from .upstream import CLOSE, READ_BODY, RESET, STALL, Upstream, echo, generated, reply, script

__all__ = [
    "Aborted",
    "Authority",
    "BUILD",
    "CLIENTS",
    "CLOSE",
    "Client",
    "EDGE_CLI",
    "Headers",
    "READ_BODY",
    "RESET",
    "Raw",
    "Response",
    "SOURCE",
    "STALL",
    "Upstream",
    "VERSIONS",
    "curl",
    "descriptors",
    "digest",
    "echo",
    "generate",
    "generated",
    "peer",
    "reply",
    "rss",
    "script",
    "wait_until",
    "write_file",
]
