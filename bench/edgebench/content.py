"""What the servers serve, the same on every run."""

import gzip
import os
import random
import subprocess
from pathlib import Path

HELLO = b"Hello, world!"
HELLO_FILE = "/hello.txt"
GRPC_MESSAGE = b"\0" + len(HELLO).to_bytes(4, "big") + HELLO
MISSING = b"Not found"
MODIFIED = 1_700_000_000
MODIFIED_TEXT = "Tue, 14 Nov 2023 22:13:20 GMT"
MANY_FILES = 10_000


def noise(size: int, seed: int = 0) -> bytes:
    return random.Random(seed).randbytes(size)


def prose(size: int) -> bytes:
    """Markup around words of Zipf's distribution. gzip makes it about a third of its size."""
    chance = random.Random(0)
    letters = "eeeeetttaaaooiinnsshhrrdlcumwfgypb"
    words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(1000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    lines = (" ".join(chance.choices(words, weights, k=10)) for _ in range(size // 50))
    return "".join(f'<p class="line">{line}</p>\n' for line in lines).encode()[:size]


FILES = {
    "/1k.bin": noise(1 << 10),
    "/10k.bin": noise(10 << 10),
    "/100k.bin": noise(100 << 10),
    "/1m.bin": noise(1 << 20),
    "/text.html": prose(100 << 10),
    HELLO_FILE: HELLO,
    "/message.grpc": GRPC_MESSAGE,
    "/hello.php": b"<?php echo '" + HELLO + b"';",
    "/many/0.bin": noise(4 << 10),
}


def write_site(folder: Path) -> None:
    """Makes `site/` in the folder, and a certificate and a key of each kind."""
    many = {f"/many/{number}.bin": noise(4 << 10, number) for number in range(MANY_FILES)}
    packed = {"/text.html.gz": gzip.compress(FILES["/text.html"], mtime=MODIFIED)}
    (folder / "site/many").mkdir(parents=True)
    for name, data in (many | FILES | packed).items():
        path = folder / f"site{name}"
        path.write_bytes(data)
        os.utime(path, (MODIFIED, MODIFIED))
    for identity, key in (("", "ec -pkeyopt ec_paramgen_curve:P-256"), ("rsa-", "rsa:2048")):
        command = f"openssl req -x509 -newkey {key} -noenc -days 2 -subj /CN=bench"
        command += " -addext subjectAltName=IP:127.0.0.1"
        command += f" -keyout {identity}key.pem -out {identity}cert.pem"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
