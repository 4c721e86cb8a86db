"""The last batches that this process drained.

Several readers follow the feed in the worker, and each would otherwise fetch from MySQL
what has just been written there.
"""

import threading
from collections import deque
from typing import NamedTuple

from wallet.transfers import Transfer

MOST_ENTRIES = 40_000
# A smaller batch is as cheap to fetch as to check.
FEWEST_IN_A_RUN = 20


class Run(NamedTuple):
    """One transaction's entries. Readers share them, so none may change one."""

    shard: str
    after_seq: int
    booked_ms: int
    entries: list[Transfer]

    @property
    def last_seq(self) -> int:
        return self.after_seq + len(self.entries)


_runs: deque[Run] = deque()
_lock = threading.Lock()


def remember(run: Run) -> None:
    with _lock:
        _runs.append(run)
        excess = sum(len(each.entries) for each in _runs) - MOST_ENTRIES
        while excess > 0:
            excess -= len(_runs.popleft().entries)


def runs_within(shard: str, seq: int, last_seq: int) -> list[Run]:
    """The ledger may have been restored since, so the caller must check them against it."""
    with _lock:
        found = [
            r for r in _runs if r.shard == shard and r.last_seq > seq and r.after_seq < last_seq
        ]
    return sorted(found, key=lambda run: run.after_seq)
