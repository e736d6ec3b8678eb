import contextlib

import pytest

from harness.fleet import Fleet


@pytest.fixture
def store_program():
    return "redis-server"


@pytest.fixture
def fleet(store_program, edge, folder, endpoint, free_port):
    with contextlib.closing(Fleet(store_program, edge, folder, endpoint, free_port)) as made:
        yield made


@pytest.fixture
def store(fleet):
    return fleet.store()
