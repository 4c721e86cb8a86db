"""Charging a wallet, and reading what is left."""

import logging

from wallet.books.direct import Spend
from wallet.books.ledger import Outcome
from wallet.online.owners import on_route
from wallet.outages import is_outage
from wallet.refusals import Refusal
from wallet.transfers import Kind, Receipt, bucket_of, digest, new_transfer

logger = logging.getLogger(__name__)


async def spend(request: Spend) -> Receipt:
    """Charge an order once, however often its key is repeated."""
    order = request.order
    try:
        outcome = await on_route(bucket_of(order.user), lambda route: route.spend(request))
    except Exception as error:
        if not is_outage(error):
            logger.error("An order failed: %r", error, extra={"order": order.id})
        raise
    receipt = receipt_from(outcome)
    # Meeting its own order is no replay: an earlier attempt lost the reply.
    receipt.replayed = receipt.transfer.id != order.id
    return receipt


async def debit(*, user: str, currency: str, amount: int, reason: str, key: str) -> Receipt:
    order = new_transfer(
        Kind.DEBIT,
        user=user,
        currency=currency,
        amount=amount,
        account="sales",
        key=key,
        content=digest(Kind.DEBIT, currency, amount, reason),
        details={"reason": reason},
    )
    return await spend(Spend(order))


async def balances(user: str) -> dict[str, int]:
    totals = await on_route(bucket_of(user), lambda route: route.totals(user))
    return {currency: totals[currency].balance for currency in sorted(totals)}


def receipt_from(outcome: Outcome) -> Receipt:
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome
