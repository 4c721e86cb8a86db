"""One round: traffic, a fault in the middle of it, the recovery, and the check."""

import time
import zlib
from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.faults.checker import Verdict, check
from tests.faults.traffic import Traffic


class Round(NamedTuple):
    fault: str
    verdict: Verdict
    complaints: list
    # The longest time in which the users of one shard got no send accepted or refused.
    pause_s: float
    # The longest that a send took, repeats included: of users who stayed, and of those who moved.
    staying_wait_s: float
    moving_wait_s: float
    # From the end of the fault until all shards are cached and drained.
    recovery_s: float


def play_round(arena, fault, *, seconds, seed, longest_answer_s=2.0):
    arena.age_the_epochs()
    owners = arena.owners()
    with Traffic(arena, seed) as traffic:
        time.sleep(0.5)
        fault.inflict(arena, seconds)
        ended_at = time.monotonic()
        recovery_s = arena.wait_until_normal() - ended_at
    pause_s = _longest_pause_s(traffic, owners)
    waits_s = _longest_waits_s(traffic, owners, arena.owners())
    traffic.repeat_some()
    arena.wait_until_at_rest()
    verdict = check(arena, traffic)
    complaints = verdict.violations + ([] if fault.may_lose else verdict.losses)
    if verdict.slowest_s > longest_answer_s and not fault.freezes_web:
        complaints.append(f"a request took {verdict.slowest_s:.2f} s")
    if not any(a.status == 402 for operation in traffic.operations for a in operation.answers):
        complaints.append("no wallet ran dry, so the round shows nothing about overspending")
    return Round(fault.name, verdict, complaints, pause_s, *waits_s, recovery_s)


def _decided_sends(traffic):
    """The bucket of each, when it was first asked for, and when it was accepted or refused."""
    for send in traffic.operations:
        times = [answer.answered_at for answer in send.answers if answer.status in (201, 402)]
        if send.kind == "gift" and times:
            yield zlib.crc32(send.user.encode()) % 1024, send.answers[0].asked_at, times


def _longest_pause_s(traffic, owners):
    shards = defaultdict(list)
    for bucket, _, times in _decided_sends(traffic):
        shards[owners[bucket]] += times
    gaps = (
        later - earlier for times in shards.values() for earlier, later in pairwise(sorted(times))
    )
    return max(gaps)


def _longest_waits_s(traffic, owners_before, owners_after):
    longest = [0.0, 0.0]
    for bucket, asked_at, times in _decided_sends(traffic):
        moved = owners_before[bucket] != owners_after[bucket]
        longest[moved] = max(longest[moved], times[0] - asked_at)
    return longest
