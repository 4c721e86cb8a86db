"""Decides when an epoch takes its next step. Every web process and worker runs one per shard."""

import logging
import time

from redis import RedisError

from wallet.books.shards import read_state
from wallet.cache.epoch import CachedEpoch
from wallet.cache.fitness import faults_of
from wallet.cache.primaries import wallet_redis
from wallet.cache.protocol import GateStatus
from wallet.models import Member, Mode, ShardState
from wallet.recovery import epochs
from wallet.recovery.members import Roll, is_still_at

logger = logging.getLogger(__name__)

REDIS_DOWN_S = 1.0
SILENT_AT_CLOSING_S = 2.0
SILENT_WITH_LAST_COPY_S = 5.0
SILENT_MEMBER_S = 5.0


class Steward:
    def __init__(self, shard: str) -> None:
        self.shard = shard
        self._roll = Roll(shard)
        self._stage = ("", "")
        self._failing_since: float | None = None
        self._healthy_since: float | None = None
        self._faults: list[str] = []
        self._revoked_at: dict[str, int] = {}

    def step(self, member: str = "") -> tuple[ShardState, GateStatus | None]:
        """The shard as it stands afterwards, and its gate if that is open."""
        state = read_state(self.shard)
        if self._stage != (state.mode, state.epoch):
            self._stage = (state.mode, state.epoch)
            self._roll = Roll(self.shard)
            self._failing_since = self._healthy_since = None
            self._revoked_at.clear()
            if state.mode == Mode.DIRECT:
                return state, None  # sends are waiting for this news, and Redis may be slow
        if state.mode == Mode.CACHED:
            if status := self._watch_cache(state, member):
                return state, status
        elif state.mode == Mode.CLOSING:
            self._await_members(state)
        elif state.journal_owed or not state.is_held_direct:
            self._await_redis(state)
        return read_state(self.shard), None

    def _watch_cache(self, state: ShardState, member: str) -> GateStatus | None:
        def close(reason: str, *, redis_failed: bool) -> None:
            epochs.begin_closing(self.shard, state.epoch, reason, redis_failed=redis_failed)

        if state.is_held_direct:
            reason = "staff forced direct mode" if state.forced_direct else "light degradation"
            close(reason, redis_failed=False)
            return None
        if state.opened_on != state.server_id:
            close("another MySQL server was promoted", redis_failed=False)
            return None
        asked_at = time.monotonic()
        try:
            status = CachedEpoch(self.shard, state.epoch).status(member)
        except RedisError as error:
            if self._failing_since is None:
                self._failing_since = asked_at
            elif time.monotonic() - self._failing_since >= REDIS_DOWN_S:
                close(f"Redis failed: {error}", redis_failed=True)
            return None
        self._failing_since = None
        seq = status.progress.seq
        if not status.is_open:
            close("Redis restarted, failed over or lost its data", redis_failed=True)
        elif seq > state.last_seq and seq > read_state(self.shard).last_seq:
            close("MySQL went back in time", redis_failed=False)
        else:
            return status
        return None

    def _await_members(self, state: ShardState) -> None:
        self._roll.call()
        silent = self._roll.silent_for(SILENT_AT_CLOSING_S)
        if silent and self._journal_is_gone(state):
            silent = self._roll.silent_for(SILENT_WITH_LAST_COPY_S)
        if len(silent) == len(self._roll.beats):
            epochs.finish_closing(self.shard, state.epoch, silent)

    def _journal_is_gone(self, state: ShardState) -> bool:
        try:
            return not CachedEpoch(self.shard, state.epoch).exists()
        except RedisError:
            return False

    def _await_redis(self, state: ShardState) -> None:
        try:
            if state.journal_owed:
                epochs.collect_owed_journal(self.shard, state.epoch)
            epochs.delete_dead_epochs(self.shard)
            CachedEpoch(self.shard, state.epoch).status()
            if not self._redis_is_fit():
                self._healthy_since = None
                return
            self._healthy_since = self._healthy_since or time.monotonic()
            if time.monotonic() - self._healthy_since >= state.probation_s:
                epochs.reopen(self.shard, state.epoch)
        except RedisError:
            self._healthy_since = None

    def _redis_is_fit(self) -> bool:
        faults = faults_of(wallet_redis(self.shard))
        if faults and faults != self._faults:
            logger.error("%s stays in direct mode. %s", self.shard, " ".join(faults))
        self._faults = faults
        return not faults

    def strike_off_dead_members(self, state: ShardState, status: GateStatus) -> None:
        """Otherwise one crashed process would slow the next closing and leave its journal owed.

        The member is first shut out in Redis, in case it is only frozen, and goes once
        everything that it could have acknowledged is drained.
        """
        cache = CachedEpoch(self.shard, state.epoch)
        for member, head in list(self._revoked_at.items()):
            if status.progress.drained >= head:
                Member.objects.using(self.shard).filter(id=member).delete()
                del self._revoked_at[member]
        self._roll.call()
        for member, beats in self._roll.silent_for(SILENT_MEMBER_S).items():
            if member in self._revoked_at or not is_still_at(self.shard, member, beats):
                continue
            cache.revoke(member)
            if (after := cache.status()).is_open:
                self._revoked_at[member] = after.progress.head
