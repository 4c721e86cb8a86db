"""A short seeded set. `python -m tests.faults` plays every fault, many times."""

import pytest

from tests.client import query
from tests.faults.catalogue import FAULTS
from tests.faults.rounds import play_round
from tests.stack import assert_audit_passes

pytestmark = pytest.mark.heavy

SHORT_SET = [
    "kill -9 a web process",
    "freeze the worker",
    "freeze the wallet Redis",
    "kill -9 the bus Redis",
    "kill -9 MySQL",
    "FLUSHALL with a backlog",
    "Redis back from an older disk",
    "Redis out of memory",
    "debits lose their replies",
    "poison entries + eviction",
    "web killed + FLUSHALL",
]


@pytest.mark.parametrize("name", SHORT_SET)
def test_the_promises_hold(arena, name):
    # Here only a hang counts. The long run holds every answer to two seconds.
    result = play_round(arena, FAULTS[name], seconds=3.5, seed=1, longest_answer_s=2.9)

    assert result.complaints == []
    assert result.verdict.acknowledged > 20


def test_beat_reconciled_all_the_while_and_the_audit_passes(arena):
    [(runs,)] = query(
        arena.control_url, "SELECT COUNT(*) FROM ops_reconciliation WHERE cached_wallets"
    )

    assert runs > 0
    assert_audit_passes(arena.stack)
