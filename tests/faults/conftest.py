import pytest

from tests.faults.arena import open_arena


@pytest.fixture(scope="module")
def arena():
    with open_arena() as arena:
        yield arena
