"""What the cache's tests share: a config, and an origin that numbers its responses."""

import itertools
import threading

from harness import wait_until
from harness.metrics import scrape

FRESH = {"Cache-Control": "max-age=1000"}
# Stale as soon as it is stored. It needs an origin that states no lifetime.
BRIEFLY = "proxy_cache_valid 200 1ms;"


def config(directives="", zone="", path="@folder@/store", http=""):
    return f"""
        proxy_cache_path {path} keys_zone=main:1m {zone};
        map $request_method $is_purge {{ PURGE 1; default 0; }}
        {http}
        server {{
            @listen@
            add_header X-Cache $upstream_cache_status always;
            location = /metrics {{ metrics; }}
            location / {{
                proxy_pass @backend@;
                proxy_cache main;
                proxy_cache_purge $is_purge;
                {directives}
            }}
        }}"""


class Origin:
    """Answers with `status`, `headers` and `body`, which is the request's number unless it is set.

    While `gate` is cleared, requests wait for it.
    """

    def __init__(self, headers=FRESH, status=200, body=None):
        self.headers, self.status, self.body = headers, status, body
        self.gate = threading.Event()
        self.gate.set()
        self._numbers = itertools.count(1)

    def __call__(self, request):
        request.read_body()
        body = str(next(self._numbers)) if self.body is None else self.body
        status, headers = self.status, self.headers
        request.wait(self.gate)
        request.respond(status, body, headers)


def seen(response):
    """What the cache did, and which of the origin's responses it was."""
    return f"{response.headers.get('x-cache', '-')} {response.text}"


def until_status(client, target, status, headers=None):
    def attempt():
        response = client.get(target, headers or {})
        return response if response.headers["x-cache"] == status else None

    return wait_until(attempt, f"{status} for {target}")


def metric(client, name, **labels):
    return scrape(client)(f"edge_cache_{name}", **labels)


def stored_files(folder):
    """The finished entries' files. An unfinished one has a shorter name."""
    return [path for path in folder.glob("store/edge-cache/*/*.edge") if path.name.count("-") == 4]


def wait_for_files(folder, count):
    wait_until(lambda: len(stored_files(folder)) == count, f"{count} files in the cache")
    return stored_files(folder)


def serve_ranges(body, headers):
    """A handler that answers a single range, as a file server does."""

    def handler(request):
        content, fields = body(), dict(headers())
        if "range" not in request.headers:
            return request.respond(200, content, fields)
        first, last = request.headers["range"].removeprefix("bytes=").split("-")
        first, last = int(first), min(int(last or len(content)), len(content) - 1)
        if first >= len(content):
            return request.respond(416, "", {"Content-Range": f"bytes */{len(content)}"})
        fields["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
        return request.respond(206, content[first : last + 1], fields)

    return handler
