"""The manual's index of variables has the same names as the library's tables."""

import re

from harness import SOURCE

TABLE = re.compile(r"struct variable \w+\[\] = \{(.*?)\};", re.DOTALL)
ROW = re.compile(r'\{(?:\.name = )?"(\w+)"([^}]*)\}')


def library_variables():
    """A family, such as `http_`, is named as the index writes it: `http_NAME`."""
    for path in (SOURCE / "lib").rglob("*.c"):
        for name, rest in ROW.findall("".join(TABLE.findall(path.read_text()))):
            # The relays' table admits HTTP's variables by prefix, with rows that have only flags.
            if not (path.parent.name == "l4" and rest.startswith(", .flags")):
                yield name + "NAME" * ("VARIABLE_IS_FAMILY" in rest)


def test_the_index_lists_every_variable_once():
    page = (SOURCE / "docs/reference/variables.md").read_text()
    listed = re.findall(r"`\$(\w+)`", "".join(re.findall(r"(?m)^\| `[^|]*", page)))
    assert listed and sorted(listed) == sorted(set(library_variables()))
