"""Usage: python3 -m apidocs XML_FOLDER. Fails if Doxygen's result lacks an exported function."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def main(folder: Path) -> int:
    headers = "".join(path.read_text() for path in Path("include/edge").glob("*.h"))
    exported = set(re.findall(r"(?m)^EDGE_API\s[^;(]*?(\w+)\(", headers))
    index = ElementTree.parse(folder / "index.xml")
    found = {name.text for name in index.iterfind(".//member[@kind='function']/name")}
    missing = sorted(name for name in exported if name not in found)
    for name in missing:
        print(f"The reference lacks {name}()", file=sys.stderr)
    print(f"{len(exported) - len(missing)} of {len(exported)} functions are in the reference")
    return 1 if missing or not exported else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
