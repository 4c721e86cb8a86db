from wallet.books import terms
from wallet.models import OutboxItem
from wallet.online.link import link_to
from wallet.online.threads import on_shard
from wallet.recovery import outbox
from wallet.transfers import bucket_of


async def set_frozen(user: str, *, frozen: bool) -> None:
    """A frozen wallet is still credited, but spends nothing. Returns once that holds."""
    link = link_to(bucket_of(user))
    await on_shard(link.shard, terms.set_frozen, user, frozen)
    await link.attempt(lambda _: on_shard(link.shard, outbox.deliver_now, [OutboxItem(user=user)]))
