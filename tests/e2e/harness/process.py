"""Waiting for a condition, and what the kernel knows of a process."""

import os
import re
import time
from pathlib import Path

from .settings import TIMEOUT


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.01)
    return value


def rss(pid, field="RssAnon"):
    """Resident bytes. By default without mapped files, which grow as code first runs."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE)[1]) * 1024


def descriptors(pid):
    """What each open descriptor refers to: {3: "socket:[123]", 4: "/a/file"}."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            found[int(link.name)] = os.readlink(link)
        except FileNotFoundError:
            continue
    return found
