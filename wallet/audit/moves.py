"""Checks across shards: each bucket has one owner, and wallets arrived as they left."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from django.conf import settings

from wallet.audit.chunks import chunks_of
from wallet.audit.findings import Difference
from wallet.books.shards import states_at_one_moment
from wallet.models import Arrival, Opening, Wallet
from wallet.transfers import BUCKETS, bucket_of

CHUNK = 2000


def check_moves() -> Iterator[Difference]:
    yield from _check_owners()
    arrivals = [
        (shard, arrival)
        for shard in settings.SHARDS
        for arrival in Arrival.objects.using(shard).filter(is_complete=True)
    ]
    fingerprints = cache(_fingerprints)
    for shard, arrival in arrivals:
        left = fingerprints(arrival.source, Wallet)
        came = fingerprints(shard, Opening)
        for bucket in arrival.buckets:
            if left[bucket] != came[bucket]:
                expected = f"the wallets that left {arrival.source}"
                yield Difference(shard, "move", f"bucket {bucket}", expected, "others")


def _check_owners() -> Iterator[Difference]:
    states = states_at_one_moment()
    owners: list[list[str]] = [[] for _ in range(BUCKETS)]
    for state in states:
        for bucket in state.buckets:
            owners[bucket].append(state.name)
    leaving = {bucket for state in states for bucket in state.leaving}
    wrong = Counter(
        " and ".join(names) or "none"
        for bucket, names in enumerate(owners)
        if len(names) != 1 and (names or bucket not in leaving)
    )
    for found, count in wrong.items():
        yield Difference("all shards", "move", f"{count} buckets", "one owner", found)


def _fingerprints(shard: str, model: type[Wallet | Opening]) -> Counter[int]:
    sums: Counter[int] = Counter()
    for chunk in chunks_of(model.objects.using(shard).all(), "user", CHUNK):
        for row in chunk.values_list("user", "currency", "credited", "spent", "reclaimed"):
            sums[bucket_of(row[0])] += hash(str(row))
    return sums
