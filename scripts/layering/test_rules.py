"""Each rule passes code that keeps it, and names code that breaks it."""

import subprocess
from pathlib import Path

import pytest

from . import headers, sources, symbols


def tree(root: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


def compiled(root: Path, files: dict[str, str]) -> symbols.Objects:
    flags = ["-c", "-O2", "-fPIC", "-fdata-sections", "-flto", "-ffat-lto-objects"]
    for name in files:
        subprocess.run(["gcc", *flags, name, "-o", f"{name}.o"], cwd=tree(root, files), check=True)
    return {Path(name): symbols.read_symbols(root / f"{name}.o") for name in files}


def test_cycle_between_protocol_folders_is_found(tmp_path: Path) -> None:
    tree(tmp_path, {"lib/proto/a/a.h": '#include "proto/b/b.h"', "lib/proto/b/b.h": ""})
    assert not list(sources.include_cycles(tmp_path))
    tree(tmp_path, {"lib/proto/b/b.c": '#include "base/c.h"', "lib/base/c.h": ""})
    tree(tmp_path, {"lib/base/c.c": '#include "../proto/a/a.h"'})
    assert len(list(sources.include_cycles(tmp_path))) == 3


@pytest.mark.parametrize("host", ["cli/main.c", "examples/hello.c", "lib/reader/pool.c"])
@pytest.mark.parametrize("name", ["base/text.h", "../lib/base/text.h"])
def test_host_that_includes_a_private_header_is_found(tmp_path: Path, host: str, name: str) -> None:
    tree(tmp_path, {"lib/base/text.h": "", "include/edge/e.h": "", host: "#include <edge/e.h>"})
    assert not list(sources.private_includes(tmp_path))
    tree(tmp_path, {host: f'#include "{name}"'})
    assert list(sources.private_includes(tmp_path)) == [f"{host} includes lib/base/text.h"]


@pytest.mark.parametrize(
    "source, header, allowed",
    [
        ("lib/modules/a/a.c", "private.h", True),
        ("lib/modules/b/b.c", "exported.h", True),
        ("lib/modules/b/b.c", "private.h", False),
        ("lib/pipeline/c.c", "exported.h", False),
    ],
)
def test_include_of_a_module_is_found(
    tmp_path: Path, source: str, header: str, allowed: bool
) -> None:
    tree(tmp_path, {f"lib/modules/a/{header}": "", source: f'#include "modules/a/{header}"'})
    expected = [] if allowed else [f"{source} includes lib/modules/a/{header}"]
    assert list(sources.module_includes(tmp_path)) == expected


def test_crowded_folder_is_found(tmp_path: Path) -> None:
    tree(tmp_path, {f"lib/a/{number}.c": "" for number in range(40)})
    assert not list(sources.crowded_folders(tmp_path))
    tree(tmp_path, {"lib/a/meson.build": ""})
    assert list(sources.crowded_folders(tmp_path)) == ["lib/a holds 41 files"]


@pytest.mark.parametrize("folder", ["lib/proto/tls", "lib/proto/quic", "lib/modules/acme"])
def test_wolfssl_outside_its_folder_is_found(tmp_path: Path, folder: str) -> None:
    tree(tmp_path, {"lib/proto/tls/wolfssl/a.c": "WOLFSSL *s;", "lib/io/a.c": "/* wolfSSL */"})
    assert not list(sources.provider_mentions(tmp_path))
    tree(tmp_path, {f"{folder}/a.c": "wc_InitRng(&rng);"})
    assert list(sources.provider_mentions(tmp_path)) == [f"{folder}/a.c names wc_"]
    tree(tmp_path, {f"{folder}/a.c": '#include "proto/tls/wolfssl/private.h"'})
    assert list(sources.provider_mentions(tmp_path)) == [f"{folder}/a.c names wolfssl"]


def test_openssl_outside_its_folder_is_found(tmp_path: Path) -> None:
    tree(tmp_path, {"lib/proto/tls/openssl/a.c": "SSL_new(c);", "lib/io/a.c": '"SSL_CERT_FILE"'})
    assert not list(sources.provider_mentions(tmp_path))
    tree(tmp_path, {"lib/io/a.c": "#if OPENSSL_VERSION_MAJOR > 3"})
    assert list(sources.provider_mentions(tmp_path)) == ["lib/io/a.c names OPENSSL_"]


def test_posix_header_outside_io_is_found(tmp_path: Path) -> None:
    tree(tmp_path, {"lib/io/a.c": "#include <unistd.h>", "lib/http/a.c": "#include <string.h>"})
    assert not list(sources.posix_includes(tmp_path))
    tree(tmp_path, {"lib/http/a.c": "#include <sys/uio.h>"})
    assert list(sources.posix_includes(tmp_path)) == ["lib/http/a.c includes sys/uio.h"]


@pytest.mark.parametrize("name", ["socket", "clock_gettime", "ev_run", "__recv_chk", "backend"])
def test_core_that_does_io_is_found(tmp_path: Path, name: str) -> None:
    call = f"int {name}(void); int use(void) {{ return {name}(); }}"
    files = {"lib/io/a.c": "int backend(void) { return 0; }", "lib/server/a.c": call}
    objects = compiled(tmp_path, files | {"lib/proto/h1/a.c": call})
    assert list(symbols.io_in_cores(objects)) == [f"lib/proto/h1/a.c refers to {name}"]


@pytest.mark.parametrize("kind", ["int n", "static int n = 1", "_Thread_local int n", "char *n"])
def test_writable_global_is_found(tmp_path: Path, kind: str) -> None:
    files = {
        "lib/base/a.c": f"{kind}; void *use(void) {{ return &n; }}",
        "lib/base/b.c": 'const char *const names[] = {"a"}; const int limit = 1;',
    }
    found = list(symbols.writable_globals(compiled(tmp_path, files)))
    assert found == ["lib/base/a.c has the writable n"]


@pytest.mark.parametrize("library", ["a.a", "a.so"])
def test_foreign_export_is_found(tmp_path: Path, library: str) -> None:
    compiled(tmp_path, {"a.c": "static int own; int *edge_a(void) { return &own; } int other;"})
    subprocess.run("ar rc a.a a.c.o && gcc -shared a.c.o -o a.so", shell=True, cwd=tmp_path)
    path = tmp_path / library
    assert list(symbols.foreign_exports(path)) == [f"{path} exports other"]


def test_public_header_with_another_include_is_found(tmp_path: Path) -> None:
    tree(tmp_path, {"include/edge/a.h": '#include <stdint.h>\n#include "b.h"'})
    tree(tmp_path, {"include/edge/b.h": "#include <edge/a.h>\n#include <stdio.h>"})
    assert list(headers.foreign_includes(tmp_path)) == ["include/edge/b.h includes stdio.h"]


@pytest.mark.parametrize(
    ("text", "compiler"),
    [
        ("size_t size(void);", "c11"),
        ("int add(int class);", "c++17"),
        ("struct a { int count; void *user; };", "x86_64"),
        ("struct a { void *user; long long count; };", "armv7"),
    ],
)
def test_public_header_that_does_not_compile_is_found(
    tmp_path: Path, text: str, compiler: str
) -> None:
    good = "#include <stdint.h>\nstruct b { uint32_t size, count; void *user; };"
    tree(tmp_path, {"include/a.h": text, "include/b.h": good})
    (found,) = headers.compile_errors(tmp_path)
    assert found.startswith("include/a.h") and compiler in found.splitlines()[0]
