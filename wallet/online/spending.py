"""Charging a wallet, and reading what is left."""

from wallet.books.direct import Spend
from wallet.books.ledger import Outcome
from wallet.online.link import link_to
from wallet.refusals import Refusal
from wallet.transfers import Kind, Receipt, bucket_of, digest, new_transfer


async def spend(request: Spend) -> Receipt:
    """Charge an order once, however often its key is repeated."""
    order = request.order
    link = link_to(bucket_of(order.user))
    receipt = receipt_from(await link.attempt(lambda route: route.spend(request)))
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
    totals = await link_to(bucket_of(user)).attempt(lambda route: route.totals(user))
    return {currency: totals[currency].balance for currency in sorted(totals)}


def receipt_from(outcome: Outcome) -> Receipt:
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome
