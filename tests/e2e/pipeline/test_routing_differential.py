"""Random paths through random tables of locations and rewrites, to edge-cli and to nginx.

The tables stay clear of the departures that nginx.md lists, or `observe` evens them out.
EDGE_SEEDS=N tries more of them.
"""

import itertools
import os
import random
import re
from urllib.parse import unquote

import pytest

SITES, REQUESTS_PER_SITE = 30, 25
FOLDERS, FILES = ["a", "b", "ab"], ["x.txt", "y.png", "index.html"]
SEGMENTS = FOLDERS * 4 + FILES + ["A", "Y.PNG", "%61", "c%20d", "none", ".", "..", ""]
# Each has one group, which holds whole segments and no leading slash.
REGEXES = [r"^/a/(.*)$", r"^/(b|ab)/", r"/([^/]+\.png)$", r"/([^/]+\.txt)$"]
REGEXES += [r"/b/(.+)", r"^/(\w+)$"]


class Table:
    """The inside of one server block."""

    def __init__(self, chance):
        self.chance, self.numbers = chance, itertools.count()

    def maybe(self, share, text):
        return text if self.chance.random() < share else ""

    def path(self, start="/"):
        names = self.chance.choices(FOLDERS, k=self.chance.randint(1, 2))
        return start + "/".join(names) + self.maybe(0.6, "/")

    def rewrites(self, share, flags):
        rules = ""
        while self.chance.random() < share:
            path = self.path().rstrip("/") + self.chance.choice(["/$1", "/$1", "/", "/x.txt"])
            query = self.chance.choice(["", "", "?", "?k=$1", "?k=v?"])
            start = self.maybe(0.05, "http://b.test")
            flag = self.chance.choice(flags)
            rules += f"rewrite {self.chance.choice(REGEXES)} {start}{path}{query} {flag}; "
        return rules

    def handler(self, kind, text):
        fallback = self.chance.choice(["=410", "@named", self.path(), "/x.txt?f=$args"])
        try_files = f"try_files $uri {self.maybe(0.5, '$uri/')} {fallback};"
        choices = ['return 200 "$uri|$args";', "return 302 /to$request_uri;", "proxy_pass @up@;"]
        choices += ["root html/a;", "", try_files, f"{try_files} proxy_pass @up@;"]
        if kind == "regex":
            choices.append("proxy_pass @up@/r$request_uri;")
            # Otherwise the alias loses a final slash, and nginx looks for an index in a sibling.
            choices += [] if text.endswith("/") else ["alias html/b/$1;"]
        elif text.endswith("/"):
            choices += ["proxy_pass @up@/p/;", "proxy_pass @up@/;", "alias html/b/;"]
        return self.chance.choice(choices)

    def location(self, kind, match, text, depth):
        handler = self.handler(kind, text)
        inside = f"add_header X-Location {next(self.numbers)} always; {handler}"
        if "alias" in handler:
            return f"location {match} {{ {inside} }}\n"
        flags = ["", "last", "last", "break", "break", "redirect", "permanent"]
        inside = self.rewrites(0.3, flags) + self.maybe(0.1, "internal; ") + inside
        if kind == "prefix" and depth < 2 and self.chance.random() < 0.4:
            inside += "\n" + self.locations(text, depth + 1)
        return f"location {match} {{ {inside} }}\n"

    def locations(self, start, depth):
        matches = {}
        for _ in range(self.chance.randint(1, 3 if depth else 8)):
            kind = self.chance.choice(["prefix", "prefix", "exact", "regex"])
            text = self.chance.choice(REGEXES) if kind == "regex" else self.path(start)
            signs = {"prefix": ["", "", "^~"], "exact": ["="], "regex": ["~", "~*"]}[kind]
            matches[kind, text] = f"{self.chance.choice(signs)} {text}"
        return "".join(self.location(k, match, text, depth) for (k, text), match in matches.items())

    def __str__(self):
        rules = self.rewrites(0.3, ["", "last", "redirect"])
        named = 'location @named { return 200 "named $uri|$args"; }'
        return f"absolute_redirect off; {rules}\n{self.locations('/', 0)}{named}"


class TableWithRules(Table):
    """With conditions and error pages too."""

    def condition(self):
        tests = ["$arg_q", "$arg_q != 1", "$v = a", "$uri ~* png$", "$uri !~ ^/a"]
        tests += [f"{self.maybe(0.5, '!')}-{kind} $request_filename" for kind in "fde"]
        return self.chance.choice(tests)

    def error_page(self):
        statuses = " ".join(self.chance.sample(["301", "403", "404", "410"], 2))
        change = self.chance.choice(["", "", "=", "=200", "=503"])
        target = self.chance.choice(["@named", "/x.txt?e=$v", self.path(), "http://b.test/e"])
        return f"error_page {statuses} {change} {target}; "

    def rewrites(self, share, flags):
        in_location = "break" in flags
        rules = self.maybe(0.4, self.error_page()) + self.maybe(0.3, "set $v a; ")
        rules += self.maybe(0.3, "recursive_error_pages on; ")
        while self.chance.random() < (0.5 if in_location else 0.3):
            actions = ["return 410;", 'return 200 "if $v";', "set $v ${v}b;", "set $args n=$v;"]
            actions += [super().rewrites(0.6, flags)] * 2
            if in_location:
                actions += ["break;", "add_header X-Location if always;", self.error_page()]
            rules += f"if ({self.condition()}) {{ {self.chance.choice(actions)} }} "
        return rules + super().rewrites(share, flags)

    def location(self, kind, match, text, depth):
        # nginx forgets a location's try_files once one of its conditions has held.
        while re.search(r"if \(.*try_files", block := super().location(kind, match, text, depth)):
            pass
        return block

    def __str__(self):
        return 'uninitialized_variable_warn off; set $v "";' + super().__str__()


def random_target(chance):
    path = "/" + "/".join(chance.choices(SEGMENTS, k=chance.randint(1, 4)))
    return path + chance.choice(["", "", "/"]) + chance.choice(["", "", "?q=1", "?q=%31&r"])


def normalised(target):
    path, mark, query = target.partition("?")
    path = re.sub(r"/(\.?/)+", "/", re.sub(r"/\.\.?$", r"\g<0>/", unquote(path)))
    while (shorter := re.sub(r"/[^/]+/\.\./", "/", path, count=1)) != path:
        path = shorter
    return path + mark + query


def observe(client, host, target):
    response = client.get(target, {"host": host})
    body = response.text if response.status == 200 else None
    if "x-upstream" in response.headers and re.search(r"^//|/\.", target):
        body = normalised(body)
    # nginx decodes a redirect's URI, and sends even a space as it is.
    location = unquote(response.headers.get("location", ""))
    # When it gives up on a loop, it still sends the Location of a redirect that it had dropped.
    location = location if response.status != 500 else ""
    # Its page for a bad request comes from no site.
    where = response.headers.get("x-location") if response.status != 400 else None
    return response.status, where, location, body


@pytest.mark.parametrize("seed", range(int(os.environ.get("EDGE_SEEDS", 3))))
@pytest.mark.parametrize("kind", [Table, TableWithRules])
def test_random_tables_route_as_in_nginx(edge, upstream, write, kind, seed):
    chance = random.Random(seed)
    for depth in range(4):
        for folders in itertools.product(FOLDERS, repeat=depth):
            for name in chance.sample(FILES, 2):
                path = "/".join(["html", *folders, name])
                write(path, path)
    backend = upstream(lambda request: request.respond(200, request.target, {"X-Upstream": "1"}))
    tables = {f"s{number}.test": str(kind(chance)) for number in range(SITES)}
    config = "".join(
        f"server {{ listen 127.0.0.1:@http_port@; server_name {host}; {table} }}\n"
        for host, table in tables.items()
    )
    ours, theirs = (start(config, up=backend.url).client("http1") for start in (edge, edge.nginx))

    differences, statuses = [], set()
    for host, table in tables.items():
        for target in (random_target(chance) for _ in range(REQUESTS_PER_SITE)):
            got, expected = observe(ours, host, target), observe(theirs, host, target)
            statuses.add(expected[0])
            if got != expected:
                differences.append(f"{table}\n{target}: {got}, but nginx {expected}")
    assert not differences, f"{len(differences)} differ, such as\n{min(differences, key=len)}"
    assert statuses >= {200, 301, 302, 404}
