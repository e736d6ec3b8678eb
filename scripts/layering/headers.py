"""Rules about the public headers."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from .sources import includes, source_files

ALLOWED = ("stddef.h", "stdint.h")
STRICT = "-fsyntax-only -ffreestanding -Wall -Wextra -Wpedantic -Werror"
COMPILERS = (
    "gcc -x c -std=c11",
    "g++ -x c++ -std=c++17",
    "clang -x c++ -std=c++17",
    "clang -x c -std=c11 -Wpadded --target=x86_64-linux-gnu",
    "clang -x c -std=c11 -Wpadded --target=armv7-none-eabi",
    "clang -x c -std=c11 -Wpadded --target=x86_64-pc-windows-msvc",
    "clang -x c++ -std=c++17 --target=x86_64-pc-windows-msvc",
)
# Clang warns of padding only in a struct whose layout it has had to compute.
LAY_OUT_EVERY_STRUCT = ["-Xclang", "-fdump-record-layouts-complete"]


def foreign_includes(root: Path) -> Iterator[str]:
    for path in source_files(root, "include"):
        for name in includes(path):
            is_public = (path.parent / name).is_file() or (root / "include" / name).is_file()
            if name not in ALLOWED and (".." in name or not is_public):
                yield f"{path.relative_to(root)} includes {name}"


def compile_errors(root: Path) -> Iterator[str]:
    paths = source_files(root, "include")
    if not paths:
        yield "there are no public headers"
    for path in paths:
        # ISO C wants a declaration, which a header of macros alone lacks.
        program = f"#include <{path.relative_to(root / 'include')}>\nextern int anything;\n"
        for compiler in COMPILERS:
            command = [*compiler.split(), *STRICT.split(), f"-I{root / 'include'}", "-"]
            command += LAY_OUT_EVERY_STRUCT if "-Wpadded" in command else []
            done = subprocess.run(command, input=program, capture_output=True, text=True)
            if done.returncode != 0:
                yield f"{path.relative_to(root)} with {compiler}:\n{done.stderr}"
                break
