"""Top-ups, grants, refunds and chargebacks. They commit in MySQL first."""

import asyncio

from wallet import refusals
from wallet.books import history, payments
from wallet.online.orders import find_order, undrained_orders
from wallet.online.owners import read_from_owner, with_owner
from wallet.online.spending import receipt_from
from wallet.refusals import Code, Refusal
from wallet.transfers import (
    Kind,
    Receipt,
    Status,
    Transfer,
    bucket_in,
    bucket_of,
    chargeback_of,
    digest,
    new_transfer,
    refund_of,
)

DRAIN_POLL_S = 0.1
DRAIN_POLLS = 8


async def top_up(
    *,
    user: str,
    currency: str,
    amount: int,
    payment_id: str,
    provider: str | None = None,
    paid_amount: int | None = None,
    paid_currency: str | None = None,
) -> Receipt:
    """Credit a payment once, ever. A repeat finishes one that stopped after its claim."""
    details = {
        "payment_id": payment_id,
        "provider": provider,
        "paid_amount": paid_amount,
        "paid_currency": paid_currency,
    }
    topup = new_transfer(
        Kind.TOPUP,
        user=user,
        currency=currency,
        amount=amount,
        account=f"topups:{provider}" if provider else "topups",
        # The user's shard knows the payment too, in case the claim's shard is ever restored.
        key=payment_id,
        content=digest(user, currency, amount, details),
        details=details,
    )
    claimed = await with_owner(bucket_of(payment_id), lambda link: link.claim((payment_id, topup)))
    if claimed.content != topup.content:
        raise refusals.idempotency_mismatch("payment_id")
    return await _credit(claimed)


async def find_topup(payment_id: str) -> Transfer | None:
    claimed = await _claim_of(payment_id)
    return claimed and await read_from_owner(bucket_in(claimed.id), history.booking_of, claimed)


async def _claim_of(payment_id: str) -> Transfer | None:
    claims = await read_from_owner(bucket_of(payment_id), payments.claims_on, [payment_id])
    return claims.get(payment_id)


async def charge_back(payment_id: str, *, reason: str, actor: str) -> Receipt:
    """Take a top-up's coins back, once. What has been spent of them becomes a debt."""
    claimed = await _claim_of(payment_id)
    if claimed is None:
        raise Refusal(Code.NOT_FOUND, "There is no such top-up.", field="payment_id")
    # One that stopped after its claim is finished first, or its repeat would credit it for good.
    topup = (await _credit(claimed)).transfer
    return await _credit(chargeback_of(topup, reason=reason, actor=actor))


async def grant(*, user: str, currency: str, amount: int, reason: str, key: str) -> Receipt:
    transfer = new_transfer(
        Kind.GRANT,
        user=user,
        currency=currency,
        amount=amount,
        account="grants",
        key=key,
        content=digest(Kind.GRANT, currency, amount, reason),
        details={"reason": reason},
    )
    # MySQL cannot know yet that an undrained order has taken the key.
    if any(order.key == transfer.key for order in await undrained_orders(user)):
        raise refusals.idempotency_mismatch()
    return await _credit(transfer)


async def refund_order(
    order_id: str, *, reason: str, actor: str, only_below: int | None = None
) -> Receipt:
    """Give an order's coins back, once. A repeat is a replay, whatever its reason."""
    order = await _confirmed_order(order_id)
    if only_below is not None and order.amount >= only_below:
        detail = f"A refund of {only_below} coins or more takes the scope `large_refunds` too."
        raise Refusal(Code.FORBIDDEN, detail)
    return await _credit(refund_of(order, reason=reason, actor=actor))


async def _confirmed_order(order_id: str) -> Transfer:
    """The drain is usually a moment behind, so a fresh order gets that moment."""
    for _ in range(DRAIN_POLLS):
        order = await find_order(order_id)
        if order is None:
            raise Refusal(Code.NOT_FOUND, "There is no such order.")
        if order.status is Status.VOIDED:
            raise Refusal(Code.ORDER_VOIDED, "This order was voided, so nothing was charged.")
        if order.status is not Status.PENDING:
            return order
        await asyncio.sleep(DRAIN_POLL_S)
    raise Refusal(Code.ORDER_PENDING, "This order is not confirmed yet. Try again shortly.")


async def _credit(transfer: Transfer) -> Receipt:
    return receipt_from(
        await with_owner(bucket_of(transfer.user), lambda link: link.credit(transfer))
    )
