"""What each user may spend. It commits here first, and reaches Redis through the outbox."""

from collections import defaultdict
from collections.abc import Collection

from wallet.books import bulk
from wallet.books.shards import locked
from wallet.models import Mode, OutboxItem, Restriction
from wallet.transfers import Terms, now_ms

_OF_USERS = (
    "SELECT `user`, version, frozen FROM wallet_restriction FORCE INDEX (PRIMARY) "
    "WHERE `user` IN %s"
)


def read_terms(shard: str, users: Collection[str]) -> dict[str, Terms]:
    """A user without a row has the default terms."""
    terms: dict[str, Terms] = defaultdict(Terms)
    for user, version, frozen in bulk.select(shard, _OF_USERS, tuple(users)):
        terms[user] = Terms(version, bool(frozen))
    return terms


def set_frozen(shard: str, user: str, frozen: bool) -> None:
    with locked(shard) as state:
        restriction, _ = Restriction.objects.using(shard).get_or_create(user=user)
        restriction.frozen = frozen
        # From the clock, so that it outranks what Redis kept from before a restore.
        restriction.version = max(restriction.version + 1, now_ms())
        restriction.save()
        if state.mode == Mode.CACHED:
            OutboxItem.objects.using(shard).create(user=user)
