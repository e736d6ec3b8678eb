"""Usage: python3 -m layering BUILD, from the top of the source tree."""

import sys
from pathlib import Path

from . import headers, sources, symbols


def main(build: Path) -> int:
    root = Path.cwd()
    objects = symbols.library_objects(root, build)
    rules = {
        "folders of lib/ include each other one way": sources.include_cycles(root),
        "hosts see only include/": sources.private_includes(root),
        "modules are included only by modules, through exported.h": sources.module_includes(root),
        "no folder holds over 40 files": sources.crowded_folders(root),
        "a TLS library is named only in its own folder": sources.provider_mentions(root),
        "only lib/io/ includes POSIX headers": sources.posix_includes(root),
        "the cores use no socket, clock or event loop": symbols.io_in_cores(objects),
        "the library has no writable globals": symbols.writable_globals(objects),
        "the static library exports only edge_*": symbols.foreign_exports(build / "lib/libedge.a"),
        "the shared library exports only edge_*": symbols.foreign_exports(build / "lib/libedge.so"),
        "public headers include only stddef.h and stdint.h": headers.foreign_includes(root),
        "public headers compile alone, without padding": headers.compile_errors(root),
    }
    failed = 0
    for rule, found in rules.items():
        violations = list(found)
        print("FAIL" if violations else "ok  ", rule)
        for violation in violations:
            print("    ", violation)
        failed += bool(violations)
    print(f"{len(rules) - failed} passed, {failed} failed")
    return int(failed > 0)


sys.exit(main(Path(sys.argv[1])))
