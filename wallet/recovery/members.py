"""Web processes register with a shard, since each holds the second copy of its orders."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.conf import settings
from django.db import connections

from wallet.books import bulk, history
from wallet.books.dead_letters import book_or_set_aside
from wallet.books.shards import locked, read_state
from wallet.models import Member, Mode, ShardState
from wallet.outages import Fenced
from wallet.recovery import epochs
from wallet.recovery.drain import BATCH
from wallet.transfers import Transfer

# One look at the heartbeats counts for at most this, so that time in which the observer was
# itself frozen or cut off from MySQL is not held against anyone.
_MAX_STEP_S = 0.5


def join(shard: str, epoch: str) -> str:
    with locked(shard) as state:
        if (state.mode, state.epoch) != (Mode.CACHED, epoch):
            raise Fenced(f"Epoch {epoch} of {shard} takes no more members.")
        known = len(settings.SHARDS)
        return Member.objects.using(shard).create(id=secrets.token_hex(8), shards_known=known).id


def beat(shard: str, member: str) -> bool:
    """False if the member is no longer registered."""
    with connections[shard].cursor() as cursor:
        cursor.execute("UPDATE wallet_member SET beats = beats + 1 WHERE id = %s", [member])
        return bool(cursor.rowcount)


def is_still_at(shard: str, member: str, beats: int) -> bool:
    """The lock waits for a heartbeat that is waiting for MySQL's standby."""
    sql = "SELECT 1 FROM wallet_member WHERE id = %s AND beats = %s FOR UPDATE"
    return bool(bulk.select(shard, sql, member, beats))


def sign_off(shard: str, epoch: str, member: str, copies: Sequence[Transfer]) -> None:
    """Book a member's copies, and only then strike it off. It must have stopped answering."""

    @contextmanager
    def lock() -> Iterator[ShardState]:
        with locked(shard) as state:
            if state.mode == Mode.CACHED and state.epoch != epoch:
                raise Fenced(f"{shard} has moved on from epoch {epoch}.")
            beat(shard, member)
            yield state

    for start in range(0, len(copies), BATCH):
        beat(shard, member)
        if unbooked := history.unbooked(shard, copies[start : start + BATCH]):
            if (current := read_state(shard).epoch) != epoch:
                # Booking them behind the back of a newer epoch would leave its balances too high.
                reason = "a web process came back with orders of an earlier epoch"
                epochs.begin_closing(shard, current, reason, redis_failed=False)
            book_or_set_aside(lock, unbooked)
    Member.objects.using(shard).filter(id=member).delete()


class Roll:
    """Watches the members' heartbeats by this process's own clock."""

    def __init__(self, shard: str) -> None:
        self.shard = shard
        self.beats: dict[str, int] = {}
        self._silence_s: dict[str, float] = {}
        self._called_at = 0.0

    def call(self) -> None:
        beats = dict(bulk.select(self.shard, "SELECT id, beats FROM wallet_member"))
        now = time.monotonic()
        step_s = min(now - self._called_at, _MAX_STEP_S)
        self._silence_s = {
            member: self._silence_s[member] + step_s if self.beats.get(member) == count else 0.0
            for member, count in beats.items()
        }
        self.beats, self._called_at = beats, now

    def silent_for(self, seconds: float) -> dict[str, int]:
        return {m: count for m, count in self.beats.items() if self._silence_s[m] >= seconds}
