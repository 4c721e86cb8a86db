"""The keys, scripts and replies of one epoch. `lua/prelude.lua` describes what the keys hold."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from wallet.cache.connections import Script
from wallet.cache.primaries import tag_of
from wallet.outages import Fenced
from wallet.transfers import Totals, Transfer, decode_record

pack = msgspec.msgpack.Encoder().encode


@cache
def script(name: str) -> Script:
    folder = files("wallet.cache") / "lua"
    flags, body = (folder / f"{name}.lua").read_text().split("\n", 1)
    return Script(f"{flags}\n{(folder / 'prelude.lua').read_text()}{body}")


def epochs_key(shard: str) -> str:
    """The set of a shard's epochs that have keys in Redis."""
    return f"giftroom:{{{tag_of(shard)}}}:epochs"


class EpochKeys:
    def __init__(self, shard: str, epoch: str) -> None:
        self.shard = shard
        self.epoch = epoch
        self.prefix = f"giftroom:{{{tag_of(shard)}}}:{epoch}:"
        self.gate = self.prefix + "gate"
        self.journal = self.prefix + "journal"
        self.index = self.prefix + "index"
        self.due = self.prefix + "due"

    def wallet(self, user: str) -> str:
        return f"{self.prefix}w:{user}"

    def with_wallets(self, users: Iterable[str] = ()) -> list[str]:
        return [self.gate, self.journal, self.index, self.due, *map(self.wallet, users)]

    def through_gate(self, reply: Any) -> Any:
        if reply is None:
            raise Fenced(f"Epoch {self.epoch} of {self.shard} is closed.")
        return reply


class Verdict(IntEnum):
    ACCEPTED = 0  # number: its position
    KEY_USED = 1  # number: the position of that use, 0 if it was loaded from MySQL
    KEY_FREE = 2
    LOAD = 3  # number: the nonce
    BUSY = 4
    TOO_FAST = 5  # number: milliseconds to wait
    INSUFFICIENT = 6
    BACKLOG = 7
    BARRED = 8  # number: 1 if it is frozen, 0 if its user is banned
    OVER_CAP = 9  # number: what is left


class SpendReply(msgspec.Struct, array_like=True, gc=False):
    verdict: Verdict
    number: int = 0
    balance: int = 0
    record: str | None = None


class CachedWallet(msgspec.Struct, array_like=True):
    loaded: bool
    nonce: int  # 0 for one that is not loaded and has no stub
    undrained: bool = False
    currencies: list[tuple[str, Totals]] = []
    terms_version: int = 0
    bar: str = ""

    @property
    def totals(self) -> dict[str, Totals]:
        return dict(self.currencies)


class Progress(msgspec.Struct):
    head: int  # the journal's last position
    drained: int  # the last position that MySQL is known to have
    seq: int  # the furthest that the ledger was seen to reach

    @property
    def backlog(self) -> int:
        return self.head - self.drained


class GateStatus(msgspec.Struct):
    is_open: bool
    revoked: bool
    has_replica: bool
    server_url: str
    progress: Progress


decode_spend_replies = msgspec.msgpack.Decoder(list[SpendReply]).decode
decode_wallets = msgspec.msgpack.Decoder(list[CachedWallet]).decode


def journaled_order(record: str | bytes, balance: int) -> Transfer:
    order = decode_record(record)
    order.balance = balance
    order.journaled = True
    return order
