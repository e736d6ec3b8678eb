"""Header lists and responses, the same on every HTTP version."""

from dataclasses import dataclass, field

from .bodies import to_bytes


class Aborted(Exception):
    """The server broke off a response that was expected whole."""

    def __init__(self, response):
        super().__init__(f"{response.error}; status {response.status}, {len(response.body)} bytes")
        self.response = response


def header_pairs(headers):
    """A dict or a list of pairs, as a list of pairs of bytes."""
    pairs = headers.items() if isinstance(headers, dict) else headers
    return [(to_bytes(name), to_bytes(value)) for name, value in pairs]


class Headers:
    """Fields in their order. Lookups ignore case; bytes are read as Latin-1."""

    def __init__(self, pairs=()):
        self.pairs = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in pairs]

    def get_all(self, name):
        return [value for key, value in self.pairs if key.lower() == name.lower()]

    def get(self, name, default=None):
        """The one value of a field. A repeated field is a failure here: use get_all."""
        values = self.get_all(name)
        assert len(values) <= 1, f"{name} is repeated: {values}"
        return values[0] if values else default

    def __getitem__(self, name):
        assert name in self, f"no {name} in {self}"
        return self.get(name)

    def __contains__(self, name):
        return bool(self.get_all(name))

    def __iter__(self):
        return iter(self.pairs)

    def __repr__(self):
        return repr(self.pairs)


@dataclass
class Response:
    status: int | None = None
    headers: Headers = field(default_factory=Headers)
    body: bytes = field(default=b"", repr=False)
    trailers: Headers = field(default_factory=Headers)
    interim: list = field(default_factory=list)
    complete: bool = False
    # Why it was broken off, and the peer's HTTP/2 or HTTP/3 code if it gave one.
    error: str | None = None
    error_code: int | None = None

    @property
    def aborted(self):
        return self.error is not None

    @property
    def text(self):
        return self.body.decode()
