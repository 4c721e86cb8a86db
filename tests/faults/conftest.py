import pytest

from tests.faults.arena import open_arena


@pytest.fixture(scope="module")
def arena():
    with open_arena() as arena:
        yield arena


@pytest.fixture
def back_to_normal(arena):
    arena.age_the_epochs()
    yield
    for proxy in arena.proxies.values():
        proxy.mend()
    arena.wait_until_at_rest()
