"""A long random run: `python -m tests.faults`. It prints the table that the docs show."""

import argparse
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from tests.faults.arena import open_arena
from tests.faults.catalogue import FAULTS
from tests.faults.rounds import play_round
from tests.stack import assert_audit_passes

PAUSES = {"pause_s": "Pause, s", "recovery_s": "Recovery, s"}
WAITS = {"staying_wait_s": "Others wait, s", "moving_wait_s": "Moving users wait, s"}


def play(plan):
    rounds = []
    with open_arena(topology=FAULTS[plan[0][0]].topology) as arena:
        for name, seconds, seed in plan:
            rounds.append(result := play_round(arena, FAULTS[name], seconds=seconds, seed=seed))
            print(
                f"{name}, {seconds} s: {result.complaints[:5] or 'ok'}", file=sys.stderr, flush=True
            )
        assert_audit_passes(arena.stack)
    return rounds


def row(name, rounds, figures):
    def spread(values):
        return f"{median(values):.1f} / {max(values):.1f}"

    counts = [
        sum(getattr(r.verdict, n) for r in rounds) for n in ("acknowledged", "lost", "voided")
    ]
    cells = [name, len(rounds), *(f"{count:,}" for count in counts)]
    cells += [spread([getattr(r, figure) for r in rounds]) for figure in figures]
    return "| " + " | ".join(map(str, cells)) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=210)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--stacks", type=int, default=1, help="run this many side by side")
    parser.add_argument("--only", default="", help="only faults with this in their name")
    topologies = sorted({fault.topology for fault in FAULTS.values()})
    parser.add_argument("--topology", choices=topologies, default="single")
    options = parser.parse_args()

    chance = random.Random(options.seed)
    names = [n for n in FAULTS if options.only in n and FAULTS[n].topology == options.topology]
    plan = [
        (names[number % len(names)], round(chance.uniform(1, 5), 1), chance.randrange(10**6))
        for number in range(options.faults)
    ]
    chance.shuffle(plan)
    print(f"Seed {options.seed}", flush=True)
    with ProcessPoolExecutor(options.stacks) as stacks:
        # A stack grows only once.
        count = len(plan) if options.topology == "growing" else options.stacks
        shares = [plan[number::count] for number in range(count)]
        rounds = [result for share in stacks.map(play, shares) for result in share]

    figures = WAITS if options.topology == "growing" else PAUSES
    print(f"| Fault | Times | Acknowledged | Lost | Voided | {' | '.join(figures.values())} |")
    print("|---" * 7 + "|")
    for name in names:
        if own := [result for result in rounds if result.fault == name]:
            print(row(name, own, figures))
    print(row("All", rounds, figures))
    slowest_s = max(r.verdict.slowest_s for r in rounds if not FAULTS[r.fault].freezes_web)
    print(f"The slowest answer from a web process that was not frozen took {slowest_s:.2f} s.")
    failed = [result for result in rounds if result.complaints]
    print(f"{len(rounds) - len(failed)} of {len(rounds)} rounds kept the promises.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
