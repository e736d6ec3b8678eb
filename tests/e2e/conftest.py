"""The fixtures of the end-to-end tests. docs/inside/testing.md shows how they are used."""

import collections
import contextlib
import functools
import hashlib
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from harness import wine
from harness.ports import Endpoint, PortPool
from harness.servers import Launcher
from harness.service import USERS, Service
from harness.settings import WINDOWS
from harness.webtransport import Network


def pytest_addoption(parser):
    parser.addoption(
        "--one-case", action="store_true", help="run each test with one set of its parameters"
    )


def pytest_configure(config):
    if WINDOWS and not hasattr(config, "workerinput"):
        wine.prepare()


def pytest_collection_modifyitems(config, items):
    """Leaves out the tests that are for the other system."""

    def applies(item):
        if WINDOWS:
            return not wine.is_excused(item.path, item.name)
        return not item.get_closest_marker("windows")

    kept = list(filter(applies, items))
    chosen = set(one_case_of_each(kept) if config.getoption("one_case") else kept)
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


def one_case_of_each(items):
    """A hash chooses, so that every run has the same cases, and all versions get their share."""
    tests = collections.defaultdict(list)
    for item in items:
        is_kept = item.get_closest_marker("windows") or item.get_closest_marker("every_case")
        tests[item.path, item.name if is_kept else item.originalname].append(item)
    return [
        min(cases, key=lambda case: hashlib.sha256(case.name.encode()).digest())
        for cases in tests.values()
    ]


def pytest_generate_tests(metafunc):
    """A test that uses `client`, `curl` or `version` runs once for each HTTP version."""
    if "version" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("versions")
    wanted = marker.args if marker else harness.VERSIONS
    versions = [version for version in harness.VERSIONS if version in wanted]
    if not versions or not set(wanted) <= set(harness.CLIENTS):
        raise pytest.UsageError(f"{metafunc.definition.name}: {wanted} are not under test")
    metafunc.parametrize("version", versions)


@pytest.fixture(scope="session")
def ca(tmp_path_factory):
    """The authority that clients trust. `ca.issue("a.test", key="rsa")` makes a leaf."""
    return harness.Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture
def folder():
    """The test's folder, where configs go. Short enough for Unix sockets, and open to any user."""
    path = Path(tempfile.mkdtemp(prefix="edge-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def write(folder):
    """`write("www/a.txt", "text or bytes")` makes a file in the test's folder."""
    return functools.partial(harness.write_file, folder)


@pytest.fixture
def free_port():
    """`free_port()` reserves a port, for TCP and UDP alike, until the test ends."""
    with contextlib.closing(PortPool()) as pool:
        yield pool.take


@pytest.fixture
def endpoint(free_port, ca):
    """Where the test's first server listens, and where `client`, `curl` and `raw` connect."""
    return Endpoint(free_port(), free_port(), ca.path)


@pytest.fixture
def edge(folder, endpoint, free_port, ca):
    """Starts servers: `edge(config)`, `edge.nginx(config)`, `edge.program(argv)`."""
    with contextlib.closing(Launcher(folder, endpoint, free_port, ca)) as launcher:
        yield launcher


@pytest.fixture
def client(edge, endpoint, version):
    """A client of the first server. It is closed before the server is stopped."""
    with harness.Client(endpoint, version) as client:
        yield client


@pytest.fixture
def curl(endpoint, version):
    """`curl("/path", *options)` runs curl against the first server."""
    return functools.partial(harness.curl, endpoint, version)


@pytest.fixture
def raw(edge, endpoint):
    """`raw()` or `raw(tls=True)` opens a bare connection to the first server."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(harness.Raw(endpoint, **options))


@pytest.fixture
def upstream(free_port):
    """`upstream(handler)` starts a mock HTTP/1 server; see harness/upstream.py."""
    with contextlib.ExitStack() as stack:

        def start(handler=None, **options):
            options.setdefault("port", free_port())
            return stack.enter_context(harness.Upstream(handler, **options))

        yield start


@pytest.fixture
def network(edge, ca, monkeypatch):
    """WebTransport peers: `network.connect(port)` and `network.origin(handler)`.

    The test's servers take `ca` for one of the system's authorities, and so trust those origins.
    """
    monkeypatch.setenv("SSL_CERT_FILE", str(ca.path))
    with contextlib.closing(Network(ca)) as made:
        yield made


@pytest.fixture(params=USERS)
def service(request, edge, folder):
    with contextlib.closing(Service(edge, folder, USERS[request.param])) as made:
        yield made
