"""The fixture that starts a cache in front of a mock origin."""

import pytest
from caching import Origin, config


@pytest.fixture
def cached(edge, upstream):
    """`cached(handler, directives)` gives the mock, which has the running cache as `server`."""

    def start(handler=None, directives="", **options):
        backend = upstream(handler or Origin())
        backend.server = edge(config(directives, **options), backend=backend.url)
        return backend

    return start
