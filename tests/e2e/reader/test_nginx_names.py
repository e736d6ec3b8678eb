"""Each name in nginx's HTTP and stream modules works here, or the reference says it is refused."""

import re
from pathlib import Path

from harness import SOURCE

OUT_OF_SCOPE = ("http_dav", "http_image_filter", "http_memcached", "http_mp4", "http_perl",
                "http_xslt_filter")
# An upstream's directives are one set, for both blocks.
CONTEXTS = {
    "http": {"main", "http", "server", "location", "upstream"},
    "stream": {"main", "stream", "stream server", "upstream"},
}


def nginx_names():
    """Two sets of (block, name): those that count towards the share, and those that don't."""
    counted, excluded = set(), set()
    for part in Path(__file__).with_name("nginx_names.txt").read_text().split("\n\n")[1:]:
        module, *names = part.split()
        for name in names:
            is_excluded = module in OUT_OF_SCOPE or name == "charset_map"
            (excluded if is_excluded else counted).add((module.split("_")[0], name))
    return counted, excluded


def check(edge, block, directive):
    return edge.run("-t", config=f"{block} {{ server {{ listen 127.0.0.1:8080; {directive}; }} }}")


def effects(edge, names):
    """What the reader does with each: from its table, or for a variable, by using it."""
    rows = [line.split("\t") for line in edge.run("--list-directives").stdout.splitlines()]

    def effect(block, name):
        if name.startswith("$"):
            use = f"return {'200' * (block == 'http')} {name}{'alpn' * name.endswith('_')}"
            return "not supported" if check(edge, block, use).returncode else "applied"
        found = (does for known, does, at in rows
                 if known == name and CONTEXTS[block] & set(at.split(", ")))
        return next(found, "not supported")

    return {key: effect(*key) for key in names}


def refused_section():
    page = (SOURCE / "docs/reference/directives.md").read_text()
    return page.split("\n## Refused\n")[1].split("\n## ")[0]


def test_the_reference_lists_just_the_refused_names(edge):
    counted, excluded = nginx_names()
    refused = {key for key, does in effects(edge, counted).items() if does == "not supported"}
    rows = re.findall(r"(?m)^\|.*", refused_section())
    assert set(re.findall(r"`(\$?\w+)`", "".join(rows))) == {name for _, name in refused | excluded}
    for block, name in refused | excluded:
        if not name.startswith("$"):
            done = check(edge, block, f"{name} on")
            assert done.returncode == 1 and "unknown directive" not in done.stderr, name


def test_nearly_all_of_nginxs_names_work(edge):
    """A name that both blocks have counts once, and must work in both. A warning is a failure."""
    found = effects(edge, nginx_names()[0])
    names = {name for _, name in found}
    lacking = {name for (_, name), does in found.items() if does not in ("applied", "no effect")}
    working = len(names) - len(lacking)
    assert f"{working} of the {len(names)}" in refused_section(), sorted(lacking)
    assert working / len(names) >= 0.95, sorted(lacking)
