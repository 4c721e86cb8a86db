"""Which shard holds whom, and the lock that every money transaction takes."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error, connections, transaction
from django.db.models import BooleanField

from wallet.books import bulk
from wallet.models import Mode, ShardState
from wallet.outages import Fenced, Outage
from wallet.refusals import Moving
from wallet.transfers import BUCKETS, bucket_of

# MySQL hangs up on a client that holds the lock and then says nothing for this long.
FROZEN_CLIENT_S = 2

_owners: dict[int, str] = {}
_held: dict[str, frozenset[int]] = {}
_map_lock = threading.Lock()
_FIELDS = [field.attname for field in ShardState._meta.fields]
_FLAGS = [f.attname for f in ShardState._meta.fields if isinstance(f, BooleanField)]
_SELECT = f"SELECT {', '.join(_FIELDS)}, @@server_id FROM wallet_shardstate WHERE id = 1"  # noqa: S608


def read_state(shard: str) -> ShardState:
    return _fetch(shard, _SELECT)


def _fetch(shard: str, sql: str) -> ShardState:
    """By hand, since every process reads it many times a second."""
    rows = bulk.select(shard, sql)
    if not rows:
        raise Outage(f"{shard} is not set up. Run `giftroom migrate`.")
    *values, server_id = rows[0]
    row = dict(zip(_FIELDS, values, strict=True))
    if row["name"] != shard:
        raise Outage(
            f"The database of {shard} belongs to {row['name']}. Check GIFTROOM_SHARD_URLS."
        )
    _note_held(shard, _buckets_in(row["buckets"]))
    row |= {name: bool(row[name]) for name in _FLAGS}
    row |= {name: list(_buckets_in(row[name])) for name in ("buckets", "leaving")}
    state = ShardState.from_db(shard, _FIELDS, list(row.values()))
    state.server_id = server_id
    return state


@lru_cache(maxsize=2 * BUCKETS)
def _buckets_in(text: str) -> frozenset[int]:
    return frozenset(json.loads(text))


def _note_held(shard: str, buckets: frozenset[int]) -> None:
    """States are read in any order, so a shard that lets a bucket go restores the others' word."""
    if _held.get(shard) is not buckets:
        with _map_lock:
            _held.pop(shard, None)
            _held[shard] = buckets
            _owners.update({bucket: name for name, held in _held.items() for bucket in held})


def is_known_to_hold(shard: str, bucket: int) -> bool:
    return bucket in _held.get(shard, ())


def expect_owner(shard: str, bucket: int) -> None:
    """Asked after a read, it shows that what was read was not left behind by a move."""
    if bucket not in read_state(shard).buckets:
        raise Moving


def note_amendments(state: ShardState, names: Iterable[str]) -> None:
    """For a change that makes no entry, which a move would miss. Expects the lock."""
    leaving = [(name,) for name in names if bucket_of(name) in state.leaving]
    bulk.insert(state.name, "wallet_amendment", ("name",), leaving)


def known_shard_of(bucket: int) -> str:
    """Where it was last seen. Never touches a database, so the event loop may call it."""
    try:
        return _owners[bucket]
    except KeyError:
        raise Outage(f"No reachable shard owns bucket {bucket}.") from None


def states_at_one_moment() -> list[ShardState]:
    """Of every shard, with no bucket changing hands between the first and the last."""
    versions = None
    while True:
        states = [read_state(shard) for shard in settings.SHARDS]
        if versions == (versions := [state.map_version for state in states]):
            return states


def unseen_shards() -> list[str]:
    """Those that have never answered this process, and so may own any unknown bucket."""
    return sorted({*settings.SHARDS} - {*_held})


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
    """Spread the buckets over a new installation's shards. One added later starts with none."""
    new = [shard for shard in settings.SHARDS if not ShardState.objects.using(shard).exists()]
    existing = [read_state(shard) for shard in settings.SHARDS if shard not in new]
    owned = {bucket for state in existing for bucket in (*state.buckets, *state.leaving)}
    free = [bucket for bucket in range(BUCKETS) if bucket not in owned]
    if free and (not new or any(state.last_seq for state in existing)):
        raise ImproperlyConfigured(
            f"{len(free)} buckets belong to no shard in GIFTROOM_SHARD_URLS. "
            "A shard is missing from the list, or its database must be restored."
        )
    for index, shard in enumerate(new):
        ShardState.objects.using(shard).create(name=shard, buckets=free[index :: len(new)])
