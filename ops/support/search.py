"""One box for a user id, an order id or a payment id. The same text may be more than one."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from gifts.inputs import is_id, is_key
from ops.reach import OutOfReach, ask_owner, owner_of, reaching
from wallet.books import history, payments
from wallet.books.terms import read_terms
from wallet.books.wallets import read_rows
from wallet.online.orders import find_order
from wallet.transfers import TRANSFER_ID, Transfer, bucket_in, bucket_of


class Matches(msgspec.Struct):
    user: str | None = None
    transfers: list[Transfer] = []
    down: set[str] = set()


async def search(text: str) -> Matches:
    matches = Matches()

    async def try_as(find: Callable[[str], Awaitable[str | Transfer | None]]) -> None:
        try:
            found = await find(text)
        except OutOfReach as outage:
            matches.down.update(outage.names)
            return
        if isinstance(found, Transfer):
            matches.transfers.append(found)
        elif found:
            matches.user = found

    await asyncio.gather(*map(try_as, (_find_user, find_transfer, _find_payment)))
    return matches


async def _find_user(text: str) -> str | None:
    def is_known(shard: str) -> bool:
        return bool(read_rows(shard, [text]) or read_terms(shard, [text]))

    if not is_id(text):
        return None
    return text if await ask_owner(bucket_of(text), is_known) else None


async def find_transfer(text: str) -> Transfer | None:
    own_id = text.lower()
    if not TRANSFER_ID.fullmatch(own_id.removesuffix("r")):
        return None
    if booked := await ask_owner(bucket_in(own_id), lambda shard: history.find(shard, own_id)):
        return booked
    async with reaching(owner_of(bucket_in(own_id))):
        return await find_order(own_id)


async def _find_payment(text: str) -> Transfer | None:
    if not is_key(text):
        return None
    claims = await ask_owner(bucket_of(text), lambda s: payments.claims_on(s, [text]))
    if claimed := claims.get(text):
        # One that stopped after its claim is shown as pending: the platform must post it again.
        booked = await ask_owner(bucket_in(claimed.id), lambda s: history.booking_of(s, claimed))
        return booked or claimed
    return None
