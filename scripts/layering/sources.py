"""Rules about what source files include and name."""

import graphlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*")', re.DOTALL)
# What only each TLS provider's folder may name.
PROVIDERS = {
    "lib/proto/tls/wolfssl": re.compile(r"wolfssl|wolfcrypt|\bwc_(?!err_)", re.IGNORECASE),
    "lib/proto/tls/openssl": re.compile(r"<openssl/|\b(OPENSSL|OSSL|EVP)_|\bSSL_([a-z]|CTX)"),
}
READER = "lib/reader"
MODULES = "lib/modules"
NESTED = ("lib/proto", MODULES)
MOST_FILES = 40
PROJECT_FOLDERS = ("cli", "docs", "examples", "fuzz", "include", "lib", "scripts", "tests")
POSIX_HEADER = re.compile(
    r"(arpa|asm|linux|net|netinet|sys)/.*|(aio|alloca|dirent|dlfcn|endian|ev|fcntl|fnmatch|ftw"
    r"|getopt|glob|grp|iconv|ifaddrs|langinfo|libgen|malloc|mqueue|netdb|poll|pthread|pwd|regex"
    r"|resolv|sched|search|semaphore|spawn|strings|syslog|termios|unistd|utime|wordexp"
    r"|io|mswsock|process|windows|winsock2|ws2tcpip)\.h"
)


def source_files(root: Path, *folders: str) -> list[Path]:
    found = (path for folder in folders for path in (root / folder).rglob("*"))
    return sorted(path for path in found if path.suffix in (".c", ".h", ".cpp", ".re"))


def code(path: Path) -> str:
    """A file's text without its comments."""
    return COMMENT_OR_STRING.sub(lambda match: match[1] or " ", path.read_text())


def includes(path: Path) -> list[str]:
    return INCLUDE.findall(code(path))


def layer(path: Path) -> str:
    """The folder that a path relative to the root counts under: lib/base, lib/proto/h1, cli."""
    folders = path.parent.parts
    depth = 3 if "/".join(folders[:2]) in NESTED else 2 if folders[:1] == ("lib",) else 1
    return "/".join(folders[:depth])


def included_files(root: Path, path: Path) -> Iterator[Path]:
    """The project's own files that a file includes, relative to the root."""
    for name in includes(path):
        candidates = (folder / name for folder in (path.parent, root / "lib", root / "include"))
        if found := next((file.resolve() for file in candidates if file.is_file()), None):
            yield found.relative_to(root.resolve())


def include_cycles(root: Path) -> Iterator[str]:
    edges: dict[tuple[str, str], str] = {}
    graph: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for path in source_files(root, "lib"):
        source = path.relative_to(root)
        for target in included_files(root, path):
            if layer(source) != layer(target):
                edges[layer(source), layer(target)] = f"{source} includes {target}"
                graph.add(layer(target), layer(source))
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield from (edges[step] for step in zip(cycle, cycle[1:]))


def private_includes(root: Path) -> Iterator[str]:
    for path in source_files(root, "cli", "examples", READER):
        source = path.relative_to(root)
        for target in included_files(root, path):
            if layer(target) not in ("include", layer(source)):
                yield f"{source} includes {target}"


def module_includes(root: Path) -> Iterator[str]:
    """The core includes no module's header, and a module only another's exported.h."""
    for path in source_files(root, "lib"):
        source = path.relative_to(root)
        for target in included_files(root, path):
            is_foreign = target.is_relative_to(MODULES) and layer(target) != layer(source)
            if is_foreign and not (source.is_relative_to(MODULES) and target.name == "exported.h"):
                yield f"{source} includes {target}"


def crowded_folders(root: Path) -> Iterator[str]:
    found = (path for top in PROJECT_FOLDERS for path in (root / top).rglob("*") if path.is_file())
    counts = Counter(path.parent.relative_to(root) for path in found)
    for folder, count in sorted(counts.items()):
        if count > MOST_FILES and folder.name != "__pycache__":
            yield f"{folder} holds {count} files"


def provider_mentions(root: Path) -> Iterator[str]:
    for path in source_files(root, "cli", "examples", "include", "lib"):
        source = path.relative_to(root)
        for folder, names in PROVIDERS.items():
            if not source.is_relative_to(folder) and (found := names.search(code(path))):
                yield f"{source} names {found[0]}"


def posix_includes(root: Path) -> Iterator[str]:
    for path in source_files(root, "lib"):
        source = path.relative_to(root)
        for name in includes(path):
            is_ours = (path.parent / name).is_file() or (root / "lib" / name).is_file()
            if layer(source) != "lib/io" and POSIX_HEADER.fullmatch(name) and not is_ours:
                yield f"{source} includes {name}"
