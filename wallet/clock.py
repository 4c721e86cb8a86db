"""Runs tasks by the worker's own clock, so that a dead broker stops none of them."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

from celery import bootsteps
from django.conf import settings
from django.db import close_old_connections, connections

from wallet import activity
from wallet.outages import OutageLog

logger = logging.getLogger(__name__)

# A connection is pinged before its first use after this long. Before every task would cost more
# than most tasks do.
CHECK_EVERY_S = 3
# For all of a worker's quiet shards together, so that many cost no more than a few.
LOOKS_PER_S = 16
# With more busy shards than this, each is visited less often and gets larger batches.
SHARDS_AT_FULL_PACE = 8
MOST_SLOWED = 8

# Tasks, each with the seconds between its runs.
Schedule = Sequence[tuple[Any, float]]


class WorkerClock(bootsteps.StartStopStep):
    """A thread for each schedule and shard: a sick shard holds up no other, no chore the drain.

    A shard's task takes the shard's name. A task returns True if it has more to do at once.
    While a shard is quiet only its watch runs, which must tell `activity` what it sees.
    """

    shard_watch: Schedule = ()
    shard_schedules: Sequence[Schedule] = ()
    system_schedules: Sequence[Schedule] = ()

    def start(self, parent: Any) -> None:
        self.stopping = threading.Event()
        schedules = (self.shard_watch, *self.shard_schedules)
        per_shard = [(s, shard) for s in schedules for shard in settings.WORKER_SHARDS]
        for args in (*per_shard, *((schedule,) for schedule in self.system_schedules)):
            threading.Thread(target=self._run, args=args, daemon=True).start()

    def stop(self, parent: Any) -> None:
        self.stopping.set()

    def _run(self, schedule: Schedule, *shard: str) -> None:
        due, ran_at, check_at = [0.0] * len(schedule), [0.0] * len(schedule), 0.0
        logs = [OutageLog(logger, ": ".join((*shard, task.name))) for task, _ in schedule]
        while not self.stopping.wait(max(0, min(due) - time.monotonic())):
            turn = due.index(min(due))
            task, every_s = schedule[turn]
            ran_at[turn] = time.monotonic()
            due[turn] = ran_at[turn] + every_s * (_slowdown() if shard else 1)
            with logs[turn]:
                if logs[turn].failure or time.monotonic() >= check_at:
                    check_at = time.monotonic() + CHECK_EVERY_S
                    close_old_connections()
                if task(*shard):
                    due[turn] = time.monotonic()
            if logs[turn].failure:
                activity.stir(*shard)
            elif shard and min(due) > time.monotonic() and activity.is_quiet(*shard):
                self._rest(schedule, *shard, done_up_to=min(ran_at))

    def _rest(self, schedule: Schedule, shard: str, *, done_up_to: float) -> None:
        if schedule is self.shard_watch:
            activity.wait_while_quiet(shard, len(settings.WORKER_SHARDS) / LOOKS_PER_S)
        elif done_up_to > activity.stirred_at(shard):
            connections.close_all()
            activity.wait_while_quiet(shard, activity.LONGEST_REST_S)


def _slowdown() -> float:
    busy = sum(not activity.is_quiet(shard) for shard in settings.WORKER_SHARDS)
    return min(max(busy / SHARDS_AT_FULL_PACE, 1), MOST_SLOWED)
