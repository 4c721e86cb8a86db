"""One round: traffic, a fault in the middle of it, the recovery, and the check."""

import time
import zlib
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
    # From the end of the fault until both shards are cached and drained.
    recovery_s: float


def play_round(arena, fault, *, seconds, seed, longest_answer_s=2.0):
    arena.age_the_epochs()
    with Traffic(arena, seed) as traffic:
        time.sleep(0.5)
        fault.inflict(arena, seconds)
        ended_at = time.monotonic()
        recovery_s = arena.wait_until_normal() - ended_at
    pause_s = _longest_pause_s(traffic)
    traffic.repeat_some()
    arena.wait_until_at_rest()
    verdict = check(arena, traffic)
    complaints = verdict.violations + ([] if fault.may_lose else verdict.losses)
    if verdict.slowest_s > longest_answer_s and not fault.freezes_web:
        complaints.append(f"a request took {verdict.slowest_s:.2f} s")
    if not any(a.status == 402 for operation in traffic.operations for a in operation.answers):
        complaints.append("no wallet ran dry, so the round shows nothing about overspending")
    return Round(fault.name, verdict, complaints, pause_s, recovery_s)


def _longest_pause_s(traffic):
    shards = ([], [])
    for send in traffic.operations:
        if send.kind == "gift":
            decided = [answer.answered_at for answer in send.answers if answer.status in (201, 402)]
            shards[zlib.crc32(send.user.encode()) % 2].extend(decided)
    return max(later - earlier for times in shards for earlier, later in pairwise(sorted(times)))
