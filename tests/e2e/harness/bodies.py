"""Bodies of any size, and files."""

import hashlib
import random

# A prime length, so that a buffer that is dropped, repeated or moved changes the content.
BLOCK = random.Random(0).randbytes(65521)


def generate(size):
    """Yields `size` incompressible bytes in pieces, the same on every call."""
    for number, start in enumerate(range(0, size, len(BLOCK))):
        yield (number.to_bytes(4, "little") + BLOCK[4:])[: size - start]


def to_bytes(value):
    return value if isinstance(value, (bytes, bytearray)) else str(value).encode()


def is_whole(body):
    return isinstance(body, (bytes, bytearray, str))


def pieces(body):
    """Text, bytes, or an iterable of either, as an iterable of bytes."""
    return map(to_bytes, [body] if is_whole(body) else body)


def digest(body):
    """A fingerprint, for comparing bodies that are too large to hold or print."""
    total = hashlib.sha256()
    for piece in pieces(body):
        total.update(piece)
    return total.hexdigest()


def write_file(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(pieces(content))
    return path
