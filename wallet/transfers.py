"""A transfer is one movement of coins between a user's wallet and an account of the house."""

import re
import time
import zlib
from enum import StrEnum
from hashlib import blake2b
from random import getrandbits
from typing import Any

import msgspec

from wallet.refusals import Code, Refusal

BUCKETS = 1024
MAX_AMOUNT = 10**12
# Lua and JavaScript count exactly up to 2**53.
MAX_CREDITED = 9 * 10**15

HOUR_MS = 3_600_000
# An order is charged within its request's deadline, on a clock that may be a little off.
ANSWERED_WITHIN_MS = 2500
# Callers are promised 24 hours; the extra hour absorbs differences between clocks.
KEY_LIFETIME_MS = 25 * HOUR_MS

STREAMER = "streamer:"  # and their id: the account that a gift goes to

TRANSFER_ID = re.compile(r"[0-9a-f]{11}[0-3][0-9a-f]{18}")


class Kind(StrEnum):
    GIFT = "gift"
    DEBIT = "debit"
    TOPUP = "topup"
    GRANT = "grant"
    REFUND = "refund"
    ADJUST_UP = "adjust_up"
    ADJUST_DOWN = "adjust_down"
    CHARGEBACK = "chargeback"
    IMPORT = "import"


ORDER_KINDS = (Kind.GIFT, Kind.DEBIT)
# These take coins whatever the balance, and so may leave a debt.
RECLAIM_KINDS = (Kind.ADJUST_DOWN, Kind.CHARGEBACK)
OUTGOING_KINDS = (*ORDER_KINDS, *RECLAIM_KINDS)


class Status(StrEnum):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    REFUNDED = "refunded"
    VOIDED = "voided"


class Transfer(msgspec.Struct, array_like=True, gc=False):
    """Its JSON form is the journal's record, so new fields go last and have a default."""

    id: str
    kind: Kind
    user: str
    currency: str
    amount: int
    account: str
    key: str  # digest of the caller's idempotency key
    content: str  # digest of what was asked, to tell a repeat from a reused key
    at_ms: int
    room: str = ""
    details: str = "{}"  # JSON. The wallet reads only a gift's `share_bps`
    balance: int = 0  # as first answered
    journaled: bool = False  # answered from Redis, before MySQL had it
    status: Status = Status.PENDING

    @property
    def is_order(self) -> bool:
        return self.kind in ORDER_KINDS

    @property
    def change(self) -> int:
        """What it does to its wallet."""
        if self.status is Status.VOIDED:
            return 0
        return -self.amount if self.kind in OUTGOING_KINDS else self.amount

    @property
    def facts(self) -> dict[str, Any]:
        try:
            return _decode_facts(self.details)
        except msgspec.DecodeError:
            return {}  # a damaged order must not hide its neighbours

    def holds_key_at(self, at_ms: int) -> bool:
        return self.at_ms > at_ms - KEY_LIFETIME_MS or self.kind is Kind.TOPUP


class Receipt(msgspec.Struct, gc=False):
    transfer: Transfer
    replayed: bool = False

    @property
    def status(self) -> Status:
        """The status of the first answer, which a replay repeats unless the order was voided."""
        if self.transfer.status is Status.VOIDED:
            return Status.VOIDED
        return Status.PENDING if self.transfer.journaled else Status.CONFIRMED


class Totals(msgspec.Struct, array_like=True, gc=False):
    """A wallet. The totals only grow, so a late or repeated update can be merged with max()."""

    credited: int = 0
    spent: int = 0
    reclaimed: int = 0

    @property
    def balance(self) -> int:
        return self.credited - self.spent - self.reclaimed


encode_record = msgspec.json.Encoder().encode
decode_record = msgspec.json.Decoder(Transfer).decode
_decode_facts = msgspec.json.Decoder(dict[str, Any]).decode


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def bucket_of(name: str) -> int:
    return zlib.crc32(name.encode()) % BUCKETS


def new_id(user: str, at_ms: int) -> str:
    """Time first, so that ids sort by age and their index grows at its end; then the bucket."""
    return f"{at_ms:011x}{bucket_of(user):03x}{getrandbits(64):016x}"


def new_serial() -> str:
    """An id for something other than a transfer. It too sorts by age."""
    return f"{now_ms():011x}{getrandbits(76):019x}"


def bucket_in(transfer_id: str) -> int:
    return int(transfer_id[11:14], 16)


def time_in(transfer_id: str) -> int:
    """For a refund, that is when its order was sent."""
    return int(transfer_id[:11], 16)


def refund_id(order_id: str) -> str:
    """Also of a top-up's chargeback. There is one such id, so the ledger forbids a second."""
    return order_id + "r"


def digest(*parts: object) -> str:
    return blake2b(encode_record(parts), digest_size=10).hexdigest()


def new_transfer(
    kind: Kind,
    *,
    user: str,
    currency: str,
    amount: int,
    account: str,
    key: str,
    content: str,
    details: object,
    room: str = "",
) -> Transfer:
    """A payment's id and a caller's key are digested apart, so neither can block the other."""
    if amount > MAX_AMOUNT:
        raise Refusal(Code.AMOUNT_TOO_LARGE, f"The most is {MAX_AMOUNT}.", field="amount")
    at_ms = now_ms()
    transfer_id = new_id(user, at_ms)
    key_digest = digest(user, key, kind) if kind is Kind.TOPUP else digest(user, key)
    details_json = encode_record(details).decode()
    return Transfer(
        transfer_id, kind, user, currency, amount, account, key_digest, content, at_ms, room,
        details_json,
    )  # fmt: skip


def refund_of(order: Transfer, **details: object) -> Transfer:
    if "share_bps" in order.facts:
        details["share_bps"] = order.facts["share_bps"]
    return _reversal(Kind.REFUND, order, {"order": order.id, **details})


def chargeback_of(topup: Transfer, **details: object) -> Transfer:
    payment = {"topup": topup.id, "payment_id": topup.facts.get("payment_id")}
    return _reversal(Kind.CHARGEBACK, topup, payment | details)


def _reversal(kind: Kind, original: Transfer, details: object) -> Transfer:
    own_id = refund_id(original.id)
    return Transfer(
        own_id, kind, original.user, original.currency, original.amount, original.account, own_id,
        "", now_ms(), original.room, encode_record(details).decode(),
    )  # fmt: skip


def opening_balance_id(user: str, currency: str) -> str:
    """It follows from the wallet, so a wallet gets one, ever."""
    return f"{0:011x}{bucket_of(user):03x}{digest(user, currency)[:16]}"


def opening_balance(user: str, currency: str, amount: int) -> Transfer:
    own_id = opening_balance_id(user, currency)
    return Transfer(
        own_id, Kind.IMPORT, user, currency, amount, "imports", own_id, str(amount), now_ms()
    )


def adjustment(own_id: str, user: str, currency: str, change: int, **details: object) -> Transfer:
    """The caller keeps the id, so that a repeat is a replay however late it comes."""
    kind = Kind.ADJUST_UP if change > 0 else Kind.ADJUST_DOWN
    details_json = encode_record(details).decode()
    return Transfer(
        own_id, kind, user, currency, abs(change), "adjustments", own_id, "", now_ms(), "",
        details_json,
    )  # fmt: skip
