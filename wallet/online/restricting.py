"""Freezes, bans and caps. A restricted wallet is still credited."""

from wallet.books import terms
from wallet.books.terms import Allowance, Caps, Terms
from wallet.models import OutboxItem
from wallet.online.link import Link
from wallet.online.owners import with_owner
from wallet.online.threads import on_shard
from wallet.recovery import outbox
from wallet.transfers import bucket_of


async def set_frozen(user: str, *, frozen: bool) -> None:
    await _change(user, frozen=frozen)


async def set_limits(user: str, *, banned: bool, caps: Caps) -> None:
    await _change(user, banned=banned, caps=caps)


async def _change(user: str, **changes: object) -> None:
    """Returns once the change holds for the user's next order."""

    async def change(link: Link) -> None:
        await on_shard(link.shard, terms.change_terms, user, changes)
        await link.attempt(lambda _: on_shard(link.shard, outbox.deliver_now, items))

    items = [OutboxItem(user=user)]
    await with_owner(bucket_of(user), change)


def read_limits(shard: str, user: str) -> tuple[Terms, list[Allowance]]:
    found = terms.read_terms(shard, [user])
    return found[user], terms.read_allowances(shard, found)[user]
