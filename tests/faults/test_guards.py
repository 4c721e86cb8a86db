"""Proof that the checker can fail: with any one guard taken out, it finds the damage."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.faults.arena import open_arena
from tests.faults.catalogue import FAULTS
from tests.faults.rounds import play_round

SOURCE = Path(__file__).parents[2]
PACKAGES = ("giftroom", "gifts", "ops", "playback", "templates", "wallet")
# A fault may miss by chance, for example when nothing is in flight at its moment.
ATTEMPTS = 3


class Guard(NamedTuple):
    file: str
    code: str
    without_it: str
    fault: str
    damage: str


GUARDS = {
    "the second copy": Guard(
        "online/routes.py", "return list(self._copies.values())", "return []",
        "FLUSHALL with a backlog", "lost",
    ),
    "the run id": Guard(
        "cache/lua/prelude.lua", "call('HGET', gate, 'run_id') == run_id()",
        "call('HEXISTS', gate, 'run_id') == 1",
        "Redis back from an older disk", "acknowledged, but",
    ),
    "the balance check in Redis": Guard(
        "cache/lua/spend.lua", "if balance < amount then", "if false then",
        "freeze beat", "voided",
    ),
    "the key check in Redis": Guard(
        "cache/lua/spend.lua", "if use and use ~= expired_use then", "if false then",
        "debits lose their replies", "another answer",
    ),
    "the key check in MySQL": Guard(
        "books/ledger.py", "if earlier := self.used_keys.before(transfer):",
        "if not transfer.is_order and (earlier := self.used_keys.before(transfer)):",
        "staff force direct mode", "booked 2 times",
    ),
    "waiting for every member": Guard(
        "recovery/steward.py", "if len(silent) == len(self._roll.beats):",
        "if (silent := self._roll.beats) is not None:",
        "web stalled + FLUSHALL", "voided",
    ),
    "draining a silent member's journal": Guard(
        "recovery/epochs.py", "if silent:", "if False:", "web killed + direct mode forced", "lost",
    ),
    "no reload while undrained": Guard(
        "cache/lua/prelude.lua", "if (tonumber(last) or 0) > drained then", "if false then",
        "every wallet evicted with a backlog", "voided",
    ),
    "the hold of a dead letter": Guard(
        "books/wallets.py", "self.spent + self.held", "self.spent",
        "poison entries + eviction", "voided",
    ),
    "comparing only wallets at rest": Guard(
        "audit/cache.py", "if wallet.undrained or wallet != after", "if wallet != after",
        "freeze a web process", "reconciliation reported",
    ),
    "booking the streamer's side": Guard(
        "books/ledger.py", "transfer.currency] += to_account", "transfer.currency] += 0",
        "freeze beat", "a shard sums to",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", GUARDS)
def test_each_guard_is_where_the_proof_expects_it(name):
    guard = GUARDS[name]
    assert (SOURCE / "wallet" / guard.file).read_text().count(guard.code) == 1


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.exhaustive if number else pytest.mark.heavy)
        for number, name in enumerate(GUARDS)
    ],
)
def test_the_checker_catches_the_loss_of(name, tmp_path):
    guard = GUARDS[name]
    for package in PACKAGES:
        shutil.copytree(SOURCE / package, tmp_path / package)
    file = tmp_path / "wallet" / guard.file
    file.write_text(file.read_text().replace(guard.code, guard.without_it))

    with open_arena(code=tmp_path) as arena:
        rounds = (
            play_round(arena, FAULTS[guard.fault], seconds=3, seed=n) for n in range(ATTEMPTS)
        )
        assert any(guard.damage in complaint for r in rounds for complaint in r.complaints)
