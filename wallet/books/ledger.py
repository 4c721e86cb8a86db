"""The one writer of the ledger."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Protocol

from django.db import transaction
from msgspec.structs import astuple, replace

from wallet import metrics, refusals
from wallet.books import bulk, earnings, recent
from wallet.books.keys import UsedKeys
from wallet.books.rows import ENTRY_COLUMNS, seqs_of
from wallet.books.wallets import WalletRow, read_rows
from wallet.models import Mode, ShardState
from wallet.refusals import Code, Moving, Refusal
from wallet.transfers import (
    MAX_CREDITED,
    OUTGOING_KINDS,
    RECLAIM_KINDS,
    STREAMER,
    Kind,
    Receipt,
    Status,
    Transfer,
    bucket_of,
    now_ms,
)

logger = logging.getLogger(__name__)

Outcome = Receipt | Refusal


class WrongShard(Exception):
    """A journaled order came after its user's bucket had left the shard."""


class Limits(Protocol):
    def refusal_for(self, transfer: Transfer, /) -> Refusal | None: ...

    def count(self, transfer: Transfer, /) -> None: ...


def apply(
    state: ShardState,
    transfers: Sequence[Transfer],
    *,
    limits: Limits | None = None,
    spent_in_cache: Mapping[tuple[str, str], int] | None = None,
) -> list[Outcome]:
    """Book transfers in order, each at most once. Expects the lock from `shards.locked`.

    A journaled order has been answered already, so it is never refused: it is booked, or
    voided if it cannot be. Any other transfer is a repeat, refused or booked. `limits` may
    refuse one that is not a repeat. `spent_in_cache` lets a credit answer with a balance
    that takes undrained orders into account.
    """
    if not transfers:
        return []
    batch = _Batch(state, transfers, spent_in_cache or {})
    outcomes = [
        batch.settle(transfer) if transfer.journaled else batch.decide(transfer, limits)
        for transfer in transfers
    ]
    batch.write()
    return outcomes


class _Batch:
    def __init__(
        self,
        state: ShardState,
        transfers: Sequence[Transfer],
        spent_in_cache: Mapping[tuple[str, str], int],
    ) -> None:
        users = {transfer.user for transfer in transfers}
        if not set(state.buckets).issuperset(bucket_of(t.user) for t in transfers if t.journaled):
            raise WrongShard(f"{state.name} does not own every user of this batch.")
        self.state = state
        self.served = state.served
        self.spent_in_cache = spent_in_cache
        self.booked_ms = max(now_ms(), state.last_booked_ms)
        self.used_keys = UsedKeys(state.name, transfers)
        self.known_orders = set(seqs_of(state.name, _refunded_ids(transfers)))
        self.wallets = {(row.user, row.currency): row for row in read_rows(state.name, users)}
        self.changed_wallets: dict[tuple[str, str], WalletRow] = {}
        self.account_changes: Counter[tuple[str, str]] = Counter()
        self.earnings = earnings.new_sums()
        self.entries: list[tuple[Any, ...]] = []
        self.journaled: list[Transfer] = []
        self.outbox: list[tuple[str, str, bool]] = []  # user, key, reload

    def settle(self, order: Transfer) -> Receipt:
        earlier = self.used_keys.before(order)
        if earlier and earlier.id == order.id:
            return Receipt(earlier, replayed=True)
        wallet = self._wallet_of(order)
        # A grant that raced this order for its key must not turn it into a free gift.
        charged_before = earlier and earlier.is_order and earlier.status is not Status.VOIDED
        # `reclaimed` is left out: a chargeback that came after the answer voids nothing.
        covered = wallet.spent + wallet.held + order.amount <= wallet.credited
        if charged_before or not covered or order.status is Status.VOIDED:
            order = replace(order, status=Status.VOIDED)
            self.outbox.append((order.user, "", True))
        else:
            order = replace(order, status=Status.CONFIRMED)
            self._move(order, wallet)
        self.journaled.append(order)
        return self._record(order, wallet)

    def decide(self, transfer: Transfer, limits: Limits | None) -> Outcome:
        if bucket_of(transfer.user) not in self.served:
            return Moving()
        if earlier := self.used_keys.before(transfer):
            return repeat_of(earlier, transfer)
        # An old order may have stayed on an earlier shard, and with it the proof of its refund.
        if transfer.kind is Kind.REFUND and transfer.id[:-1] not in self.known_orders:
            return Refusal(Code.NOT_FOUND, "There is no such order.")
        wallet = self._wallet_of(transfer)
        if refusal := (limits and limits.refusal_for(transfer)) or _refusal_by(wallet, transfer):
            return refusal
        if limits:
            limits.count(transfer)
        self._move(transfer, wallet)
        totals = wallet.totals
        totals.spent = max(totals.spent, self.spent_in_cache.get((wallet.user, wallet.currency), 0))
        if not transfer.is_order:
            key = transfer.key if transfer.kind is Kind.GRANT else ""
            self.outbox.append((transfer.user, key, False))
        booked = replace(transfer, status=Status.CONFIRMED, balance=totals.balance)
        return self._record(booked, wallet)

    def write(self) -> None:
        if not self.entries:
            return
        state = self.state
        bulk.insert(state.name, "wallet_entry", ENTRY_COLUMNS, self.entries)
        bulk.insert(
            state.name,
            "wallet_wallet",
            WalletRow.__struct_fields__,
            map(astuple, self.changed_wallets.values()),
            or_update="credited = VALUES(credited), spent = VALUES(spent), "
            "reclaimed = VALUES(reclaimed)",
        )
        add_to_accounts(state.name, self.account_changes)
        earnings.add(state.name, self.earnings)
        if state.mode == Mode.CACHED:
            bulk.insert(state.name, "wallet_outboxitem", ("user", "key", "reload"), self.outbox)
        if len(self.journaled) == len(self.entries) >= recent.FEWEST_IN_A_RUN:
            run = recent.Run(state.name, state.last_seq, self.booked_ms, self.journaled)
            transaction.on_commit(partial(recent.remember, run), using=state.name)
        state.last_seq += len(self.entries)
        state.last_booked_ms = self.booked_ms
        state.save(update_fields=["last_seq", "last_booked_ms"])

    def _wallet_of(self, transfer: Transfer) -> WalletRow:
        name = (transfer.user, transfer.currency)
        return self.wallets.get(name) or self.wallets.setdefault(name, WalletRow(*name))

    def _move(self, transfer: Transfer, wallet: WalletRow) -> None:
        if transfer.is_order:
            wallet.spent += transfer.amount
        elif transfer.kind in RECLAIM_KINDS:
            wallet.reclaimed += transfer.amount
        else:
            wallet.credited += transfer.amount
        to_account = transfer.amount if transfer.kind in OUTGOING_KINDS else -transfer.amount
        self.account_changes[transfer.account, transfer.currency] += to_account
        self.changed_wallets[wallet.user, wallet.currency] = wallet
        if transfer.account.startswith(STREAMER):
            earnings.count(self.earnings, transfer, self.booked_ms)

    def _record(self, transfer: Transfer, wallet: WalletRow) -> Receipt:
        voided = transfer.status is Status.VOIDED
        if voided:
            shard = self.state.name
            transaction.on_commit(partial(_report_void, shard, transfer.id), using=shard)
        seq = self.state.last_seq + len(self.entries) + 1
        fields = astuple(transfer)[:-1]
        self.entries.append((*fields, voided, seq, wallet.booked_balance, self.booked_ms))
        self.used_keys.add(transfer)
        self.known_orders.add(transfer.id)
        return Receipt(transfer)


def _refunded_ids(transfers: Sequence[Transfer]) -> tuple[str, ...]:
    return tuple(transfer.id[:-1] for transfer in transfers if transfer.kind is Kind.REFUND)


def add_to_accounts(shard: str, changes: Mapping[tuple[str, str], int]) -> None:
    """By name and currency. Expects the shard's lock."""
    bulk.insert(
        shard,
        "wallet_account",
        ("name", "currency", "balance"),
        [(*account, change) for account, change in changes.items()],
        or_update="balance = balance + VALUES(balance)",
    )


def _report_void(shard: str, order_id: str) -> None:
    metrics.voided_orders.labels(shard).inc()
    logger.warning("An order is voided", extra={"shard": shard, "order": order_id})


def repeat_of(earlier: Transfer, transfer: Transfer) -> Outcome:
    if earlier.content != transfer.content:
        return refusals.idempotency_mismatch()
    return Receipt(earlier, replayed=True)


def _refusal_by(wallet: WalletRow, transfer: Transfer) -> Refusal | None:
    if transfer.is_order:
        if wallet.totals.balance < transfer.amount:
            return refusals.insufficient_balance(wallet.totals.balance, transfer.amount)
        return None
    total = wallet.reclaimed if transfer.kind in RECLAIM_KINDS else wallet.credited
    if total + transfer.amount > MAX_CREDITED:
        detail = f"A wallet can take in, or have taken back, at most {MAX_CREDITED} in all."
        return Refusal(Code.AMOUNT_TOO_LARGE, detail, field="amount")
    return None
