"""Every relative link in the project's Markdown files leads to a file, and to a heading in it."""

import collections
import re
from urllib.parse import unquote

import pytest
from guides import FENCED

from harness import SOURCE

# Build folders and fetched libraries have Markdown files that are not ours.
FOLDERS = [
    path
    for path in SOURCE.iterdir()
    if path.is_dir() and not path.name.startswith(("build", "subprojects", "."))
]
PAGES = sorted([*SOURCE.glob("*.md"), *(page for each in FOLDERS for page in each.rglob("*.md"))])


def anchors(text):
    """The names that GitHub gives the headings, and those that the page gives itself."""
    prose = FENCED.sub("", text)
    found, seen = set(re.findall(r'<a (?:id|name)="([^"]+)"', prose)), collections.Counter()
    for heading in re.findall(r"(?m)^#+ +(.*?) *$", prose):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        name = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{name}-{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return found


def links(text):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", text))
    return re.findall(r"\]\(([^)\s]*)", prose) + re.findall(r"(?m)^\[[^]]+\]: +(\S+)", prose)


def broken_links(page):
    def leads_somewhere(link):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target.read_text()))

    relative = [link for link in links(page.read_text()) if not re.match(r"\w+:", link)]
    return [link for link in relative if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(SOURCE)))
@pytest.mark.every_case
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(folder, write):
    write("b.md", "# The `edge_run()` call\n\n```sh\n# A comment\n```\n")
    write("a.md", "[1](b.md#the-edge_run-call) [2](b.md#a-comment) [3](c.md) [4](#none) `[5](d)`")
    assert broken_links(folder / "a.md") == ["b.md#a-comment", "c.md", "#none"]


def test_the_readme_lists_every_page_of_the_manual():
    listed = {SOURCE / link.partition("#")[0] for link in links((SOURCE / "README.md").read_text())}
    assert set((SOURCE / "docs").rglob("*.md")) - listed == set()
