"""Compares what the clients were told with what MySQL holds. It imports nothing of the product."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.client import query
from tests.faults.traffic import NO_ANSWER

NAME_IN_DETAILS = {"gift": "combo_id", "topup": "payment_id", "refund": "order"}


class Entry(NamedTuple):
    id: str
    kind: str
    user: str
    amount: int
    voided: bool
    details: str

    @property
    def change(self):
        return 0 if self.voided else -self.amount if self.kind == "gift" else self.amount

    @property
    def name(self):
        return json.loads(self.details).get(NAME_IN_DETAILS[self.kind])


@dataclass
class Verdict:
    acknowledged: int = 0
    lost: int = 0
    voided: int = 0
    slowest_s: float = 0.0
    # Allowed only when several parts fail together.
    losses: list = field(default_factory=list)
    # Never allowed.
    violations: list = field(default_factory=list)


def check(arena, traffic):
    verdict = Verdict()
    columns = ", ".join(f"`{name}`" for name in Entry._fields)
    rows = arena.on_shards(
        f"SELECT {columns} FROM wallet_entry WHERE user IN %s AND seq > 0 ORDER BY seq",
        traffic.users,
    )
    # Users move only to later shards, so each has their entries in order.
    entries = [Entry(*row) for row in rows]
    _check_operations(verdict, traffic.operations, entries)
    _check_wallets(verdict, arena, traffic.users, entries)
    _check_shards(verdict, arena)
    _check_answers(verdict, traffic.operations)
    return verdict


def _check_operations(verdict, operations, entries):
    by_id = {entry.id: entry for entry in entries}
    booked = defaultdict(list)
    for entry in entries:
        if not entry.voided:
            booked[entry.kind, entry.name].append(entry)
    for name, charges in booked.items():
        if len(charges) > 1:
            verdict.violations.append(f"booked {len(charges)} times: {name}")
    for name in booked.keys() - {(operation.kind, operation.name) for operation in operations}:
        verdict.violations.append(f"booked, but never asked for: {name}")
    for operation in operations:
        if operation.acknowledgements:
            _check_acknowledged(verdict, operation, by_id)
            continue
        # An attempt that got no answer may still be inside a frozen process when its repeat
        # is refused, and a refusal leaves the key free.
        all_answered = all(answer.status != NO_ANSWER for answer in operation.answers)
        if operation.kind == "gift" and all_answered and booked.get(("gift", operation.name)):
            verdict.violations.append(f"refused, but charged: {operation.name}")


def _check_acknowledged(verdict, operation, by_id):
    first, *repeats = operation.acknowledgements
    if any(repeat != first for repeat in repeats):
        verdict.losses.append(f"a repeat got another answer: {operation.name}")
    entry = by_id.get(first["id"])
    if operation.kind != "gift":
        if entry is None or entry.change != operation.amount:
            verdict.violations.append(f"a credit was lost: {operation.name}")
        return
    verdict.acknowledged += 1
    if entry is None:
        verdict.lost += 1
        verdict.losses.append(f"acknowledged, but lost: {operation.name}")
    elif entry.voided:
        verdict.voided += 1
        verdict.losses.append(f"acknowledged, but voided: {operation.name}")
    elif (entry.user, entry.amount) != (operation.user, operation.amount):
        verdict.violations.append(f"charged wrongly: {operation.name}")


def _check_wallets(verdict, arena, users, entries):
    balances = Counter()
    for entry in entries:
        balances[entry.user] += entry.change
        if balances[entry.user] < 0:
            verdict.violations.append(f"overspent: {entry.user} at {entry.id}")
    wallets = "SELECT user, credited - spent - reclaimed - held FROM wallet_wallet WHERE user IN %s"
    stored = dict(arena.on_shards(wallets, users))
    for user in users:
        shown = arena.platform.get(f"users/{user}/wallet").json().get("balances", {}).get("diamond")
        if not balances[user] == stored.get(user) == shown:
            verdict.violations.append(
                f"balances differ: {user} has {balances[user]} by the ledger, "
                f"{stored.get(user)} in the wallet and {shown} in the API"
            )


def _check_shards(verdict, arena):
    for total, holes in arena.on_shards(
        "SELECT (SELECT SUM(credited - spent - reclaimed) FROM wallet_wallet)"
        " + (SELECT SUM(balance) FROM wallet_account),"
        " (SELECT MAX(seq) - COUNT(*) FROM wallet_entry WHERE seq > 0)"
    ):
        if total or holes:
            verdict.violations.append(f"a shard sums to {total} and has {holes} holes")
    for finding in query(
        arena.control_url, "SELECT check_name, subject, expected, found FROM ops_finding"
    ):
        verdict.losses.append(f"reconciliation reported a difference: {finding}")
    query(arena.control_url, "DELETE FROM ops_finding")


def _check_answers(verdict, operations):
    for operation in operations:
        if not NO_ANSWER < operation.answers[-1].status < 500:
            verdict.violations.append(f"never settled: {operation.name}")
        for status, body, asked_at, answered_at in operation.answers:
            if status >= 500 and body.get("code") not in ("unavailable", "outcome_unknown"):
                verdict.violations.append(f"answered {status} {body}: {operation.name}")
            verdict.slowest_s = max(verdict.slowest_s, answered_at - asked_at)
