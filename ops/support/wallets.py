"""What support sees of one wallet, and restricting it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import msgspec

from gifts import trail
from gifts.inputs import DEFAULT_CURRENCY
from gifts.trail import Action
from ops.reach import OutOfReach, ask_owner, owner_of, reaching, within_reach
from wallet import days
from wallet.books import feed, history, lines
from wallet.books.keys import set_aside_for
from wallet.books.lines import Line
from wallet.books.shards import snapshot
from wallet.books.terms import Allowance, Caps, Terms
from wallet.books.wallets import read_rows
from wallet.online import restricting, spending
from wallet.online.orders import undrained_orders
from wallet.transfers import Transfer, bucket_of

PAGE = 50
# Long enough to outlast a change of mode.
WRITE_PATIENCE_S = 5.0


class Balance(NamedTuple):
    currency: str
    live: int | None
    pending: int
    booked: int | None


class WalletView(msgspec.Struct):
    """What is None could not be read."""

    shard: str
    live: dict[str, int] | None = None
    booked: dict[str, int] | None = None
    terms: Terms | None = None
    allowances: list[Allowance] = []
    pending: list[Transfer] = []
    statement: list[Line] = []
    older_from_seq: int | None = None

    @property
    def balances(self) -> list[Balance]:
        currencies = sorted({*(self.live or ()), *(self.booked or ())}) or [DEFAULT_CURRENCY]
        return [
            Balance(
                currency,
                None if self.live is None else self.live.get(currency, 0),
                sum(order.change for order in self.pending if order.currency == currency),
                None if self.booked is None else self.booked.get(currency, 0),
            )
            for currency in currencies
        ]


async def view_wallet(user: str, *, up_to_seq: int | None, up_to_day: date | None) -> WalletView:
    """Redis is asked first: an order that is drained in between is then seen twice, not never."""
    view = WalletView(owner_of(bucket_of(user)))
    with suppress(OutOfReach):
        async with reaching(view.shard):
            asked = spending.balances(user), undrained_orders(user)
            view.live, view.pending = await asyncio.gather(*asked)
    with suppress(OutOfReach):
        return await ask_owner(
            bucket_of(user), lambda shard: _with_books(shard, view, user, up_to_seq, up_to_day)
        )
    return view


def _with_books(
    shard: str, view: WalletView, user: str, up_to_seq: int | None, up_to_day: date | None
) -> WalletView:
    if up_to_seq is None:
        up_to_seq = (
            lines.last_seq_of(shard, user, days.end_ms(up_to_day)) if up_to_day else feed.LATEST
        )
    reported = {order.id: order for order in (*view.pending, *set_aside_for(shard, [user]))}
    with snapshot(shard):
        terms, allowances = restricting.read_limits(shard, user)
        statement = lines.lines_of(shard, user, up_to_seq=up_to_seq, limit=PAGE + 1)
        return WalletView(
            shard,
            view.live,
            booked={row.currency: row.booked_balance for row in read_rows(shard, [user])},
            terms=terms,
            allowances=allowances,
            pending=history.unbooked(shard, list(reported.values())),
            statement=statement[:PAGE],
            older_from_seq=statement[PAGE].seq if statement[PAGE:] else None,
        )


def set_frozen(user: str, *, frozen: bool, actor: str, reason: str) -> None:
    with trail.recorded(
        actor, Action.FREEZE if frozen else Action.UNFREEZE, f"user:{user}", reason
    ):
        _restrict(user, lambda: restricting.set_frozen(user, frozen=frozen))


def set_limits(user: str, *, banned: bool, caps: Caps, actor: str, reason: str) -> None:
    with trail.recorded(
        actor,
        Action.SET_LIMITS,
        f"user:{user}",
        reason,
        banned=banned,
        **{p.value: c for p, c in caps.items()},
    ):
        _restrict(user, lambda: restricting.set_limits(user, banned=banned, caps=caps))


def _restrict(user: str, change: Callable[[], Awaitable[None]]) -> None:
    within_reach(owner_of(bucket_of(user)), change, WRITE_PATIENCE_S)
