"""Which shard holds whom, and the lock that every money transaction takes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connections, transaction
from django.db.models import BooleanField

from wallet.books import bulk
from wallet.models import Mode, ShardState
from wallet.outages import Fenced, Outage
from wallet.transfers import BUCKETS, bucket_of

# MySQL hangs up on a client that holds the lock and then says nothing for this long.
FROZEN_CLIENT_S = 2

_owners: dict[int, str] = {}
_FIELDS = [field.attname for field in ShardState._meta.fields]
_FLAGS = [f.attname for f in ShardState._meta.fields if isinstance(f, BooleanField)]
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM wallet_shardstate WHERE id = 1"  # noqa: S608
_bucket_lists: dict[str, tuple[str, list[int]]] = {}


def read_state(shard: str) -> ShardState:
    return _fetch(shard, _SELECT)


def _fetch(shard: str, sql: str) -> ShardState:
    """By hand, since every process reads it many times a second."""
    rows = bulk.select(shard, sql)
    if not rows:
        raise Outage(f"{shard} is not set up. Run `giftroom migrate`.")
    row = dict(zip(_FIELDS, rows[0], strict=True))
    if row["name"] != shard:
        raise Outage(
            f"The database of {shard} belongs to {row['name']}. Check GIFTROOM_SHARD_URLS."
        )
    row |= {name: bool(row[name]) for name in _FLAGS} | {
        "buckets": _buckets_in(shard, row["buckets"])
    }
    return ShardState.from_db(shard, _FIELDS, list(row.values()))


def _buckets_in(shard: str, text: str) -> list[int]:
    known = _bucket_lists.get(shard)
    if not known or known[0] != text:
        known = text, json.loads(text)
        _owners.update(dict.fromkeys(known[1], shard))
        _bucket_lists[shard] = known
    return list(known[1])


def known_shard_of(bucket: int) -> str:
    """Never touches a database, so the event loop may call it."""
    try:
        return _owners[bucket]
    except KeyError:
        raise Outage(f"No reachable shard owns bucket {bucket}.") from None


def unseen_shards() -> list[str]:
    """Those that have never answered this process, and so may own any unknown bucket."""
    return sorted({*settings.SHARDS} - {*_owners.values()})


def shard_of_user(user: str) -> str:
    bucket = bucket_of(user)
    for shard in settings.SHARDS:
        if bucket not in _owners:
            with suppress(Error):
                read_state(shard)
    return known_shard_of(bucket)


@contextmanager
def locked(shard: str) -> Iterator[ShardState]:
    """A transaction that holds the shard's lock. The caller saves what it changes in the state."""
    connection = connections[shard]
    with connection.cursor() as cursor:
        cursor.execute("SET SESSION wait_timeout = %s", [FROZEN_CLIENT_S])
    try:
        with transaction.atomic(using=shard):
            yield _fetch(shard, f"{_SELECT} FOR UPDATE")
    finally:
        if connection.connection is not None:
            with suppress(Error), connection.cursor() as cursor:
                cursor.execute("SET SESSION wait_timeout = DEFAULT")


def expect_not_restored(state: ShardState, seq_in_cache: int) -> None:
    """New entries would hide that the ledger is behind, before a steward has ended the epoch."""
    if state.mode == Mode.CACHED and seq_in_cache > state.last_seq:
        raise Fenced(f"The ledger of {state.name} went back in time.")


@contextmanager
def snapshot(shard: str) -> Iterator[None]:
    """A transaction in which every read sees the shard as it was at the first."""
    with connections[shard].cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    with transaction.atomic(using=shard):
        yield


def assign_buckets() -> None:
    """Spread the buckets over a new installation's shards. A shard added later gets none."""
    new = [shard for shard in settings.SHARDS if not ShardState.objects.using(shard).exists()]
    existing = [read_state(shard) for shard in settings.SHARDS if shard not in new]
    owned = {bucket for state in existing for bucket in state.buckets}
    free = [bucket for bucket in range(BUCKETS) if bucket not in owned]
    if free and (not new or any(state.last_seq for state in existing)):
        raise ImproperlyConfigured(
            f"{len(free)} buckets belong to no shard in GIFTROOM_SHARD_URLS. "
            "A shard is missing from the list, or its database must be restored."
        )
    for index, shard in enumerate(new):
        ShardState.objects.using(shard).create(name=shard, buckets=free[index :: len(new)])
