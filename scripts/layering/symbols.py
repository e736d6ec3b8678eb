"""Rules about the symbols in compiled code."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .sources import layer

CORES = ("base", "http", "regex", "proto")
# With the affixes that fortification and large-file or 64-bit-time builds add.
IO_SYMBOL = re.compile(
    r"(__)?(ev_\w+|epoll_\w+|kevent|p?poll|p?select|syscall|ioctl|fcntl"
    r"|socket|socketpair|bind|listen|accept4?|connect|shutdown|[gs]etsockopt|get(sock|peer)name"
    r"|get(addr|name)info|gethostby\w+|(send|recv)(to|from|m?msg|file)?|splice"
    r"|open(at)?|close|p?(read|write)v?"
    r"|time|clock|clock_\w+|gettimeofday|timespec_get|timer(fd)?_\w+|(nano|u|thrd_)?sleep"
    r")(64)?(_chk|_2)?"
)
WRITABLE_SECTION = re.compile(r"\*COM\*|\.(?!data\.rel\.ro(\.|$))[st]?(data|bss)(\..*)?")
# OpenSSL's library context and the choice of intel-ipsec-mb's functions are made once for the whole
# process, and never change afterwards.
WRITTEN_ONCE = {Path("lib/proto/tls/openssl/library.c"), Path("lib/proto/tls/wolfssl/ipsec_mb.c")}
SYMBOL_LINE = re.compile(r"^[0-9a-f]+ (.{7}) (\S+)\t[0-9a-f]+ +(?:.* )?(\S+)$", re.MULTILINE)


class Symbol(NamedTuple):
    flags: str
    section: str
    name: str

    @property
    def is_defined(self) -> bool:
        return self.section != "*UND*"

    @property
    def is_global(self) -> bool:
        return self.is_defined and not self.flags.startswith("l")


# The symbols of each object, by its source's path from the root.
Objects = dict[Path, list[Symbol]]


def read_symbols(path: Path) -> list[Symbol]:
    """Uses objdump, since nm would show an object's link-time bytecode instead of its code."""
    table = "--dynamic-syms" if path.suffix == ".so" else "--syms"
    listing = subprocess.check_output(["objdump", table, path], text=True)
    return [Symbol(*found) for found in SYMBOL_LINE.findall(listing)]


def library_objects(root: Path, build: Path) -> Objects:
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if entry["output"].startswith("lib/"):
            top = build.resolve() if source.is_relative_to(build.resolve()) else root.resolve()
            objects[source.relative_to(top)] = read_symbols(build / entry["output"])
    if not objects:
        raise SystemExit(f"{build} holds no objects of lib/")
    return objects


def io_in_cores(objects: Objects) -> Iterator[str]:
    backend = (symbols for source, symbols in objects.items() if layer(source) == "lib/io")
    ours = {symbol.name for symbols in backend for symbol in symbols if symbol.is_global}
    for source, symbols in objects.items():
        used = (symbol.name for symbol in symbols if not symbol.is_defined)
        for name in used if source.parts[1] in CORES else ():
            if IO_SYMBOL.fullmatch(name) or name in ours:
                yield f"{source} refers to {name}"


def writable_globals(objects: Objects) -> Iterator[str]:
    for source, symbols in objects.items():
        for symbol in symbols if source not in WRITTEN_ONCE else ():
            if WRITABLE_SECTION.fullmatch(symbol.section) and symbol.name != symbol.section:
                yield f"{source} has the writable {symbol.name}"


def foreign_exports(library: Path) -> Iterator[str]:
    exported = [symbol.name for symbol in read_symbols(library) if symbol.is_global]
    if not exported:
        yield f"{library} exports nothing"
    yield from (f"{library} exports {name}" for name in exported if not name.startswith("edge_"))
