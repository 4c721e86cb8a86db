"""Records what the platform pays a streamer.

The shards are only read, and the record is one row. So a crash leaves all of a payout or none.
"""

from math import floor
from typing import NamedTuple

from django.db import DEFAULT_DB_ALIAS, transaction

from gifts import earnings, trail
from gifts.earnings import Standing
from gifts.models import Payout, Revision
from gifts.trail import Action
from wallet import refusals
from wallet.online.threads import threads_of
from wallet.refusals import Code, Refusal
from wallet.transfers import digest, new_serial


class Paid(NamedTuple):
    payout: Payout
    replayed: bool


async def pay_out(
    streamer: str, *, currency: str, amount: int | None, reference: str, key: str, actor: str
) -> Paid:
    """Without an amount, all the whole coins that are available. A key pays once, ever."""
    payout = Payout(
        id=new_serial(),
        streamer=streamer,
        key=key,
        content=digest(currency, amount, reference),
        currency=currency,
        reference=reference,
        actor=actor,
    )
    control = threads_of(DEFAULT_DB_ALIAS)
    if repeat := await control.run(_repeat_of, payout):
        return repeat
    standing = (await earnings.standings_of(streamer))[currency]
    return await control.run(_record, payout, amount, standing)


def _repeat_of(payout: Payout) -> Paid | None:
    earlier = Payout.objects.filter(streamer=payout.streamer, key=payout.key).first()
    if earlier and earlier.content != payout.content:
        raise refusals.idempotency_mismatch()
    return Paid(earlier, replayed=True) if earlier else None


@transaction.atomic
def _record(payout: Payout, amount: int | None, standing: Standing) -> Paid:
    """A refund that was booked since `standing` was read carries forward, like any later one."""
    Revision.lock()
    if repeat := _repeat_of(payout):
        return repeat
    standing.paid = earnings.paid_to(payout.streamer).get(payout.currency, 0)
    payout.amount = floor(standing.available) if amount is None else amount
    if not 0 < payout.amount <= standing.available:
        detail = f"{standing.available} can be paid out, in whole coins."
        raise Refusal(Code.INSUFFICIENT_BALANCE, detail, field="amount")
    payout.save(force_insert=True)
    facts = {"payout": payout.id, "amounts": {payout.currency: payout.amount}}
    trail.record(
        payout.actor, Action.PAY_OUT, f"streamer:{payout.streamer}", payout.reference, **facts
    )
    return Paid(payout, replayed=False)
