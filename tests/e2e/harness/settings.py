"""What is under test, and where the programs are."""

import functools
import os
import subprocess
from pathlib import Path

# The HTTP versions that tests run on, out of "http1", "https", "h2" and "h3".
VERSIONS = ("http1", "https", "h2", "h3")

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("EDGE_BUILD", SOURCE / "build")).resolve()
EDGE_CLI = BUILD / "cli" / "edge-cli"
# The build is for Windows, so its programs run under Wine. The clients are Linux's in any case.
WINDOWS = EDGE_CLI.with_suffix(".exe").exists()

# Seconds that any wait may go without progress: ample for a sanitized build on a busy machine.
TIMEOUT = 15


@functools.cache
def peer(name):
    """The path of a program from scripts/peers: curl, gtlsclient, nginx or python3."""
    found = subprocess.run([SOURCE / "scripts/peers", "test"], stdout=subprocess.PIPE, check=True)
    return Path(found.stdout.decode().strip()) / name
