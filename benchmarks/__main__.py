"""Runs the benchmarks, and writes their tables and plots into docs/benchmarks.md."""

import argparse

from benchmarks import ledger, moving_in, playback, scaling, sending, stream, viewers
from benchmarks.report import Report

PARTS = {
    "sending": sending.measure,
    "untuned": sending.measure_untuned,
    "viewers": viewers.measure,
    "ledger": ledger.measure,
    "moving-in": moving_in.measure,
    "topologies": scaling.topologies,
    "shards": scaling.many_shards,
    "move": scaling.move,
    "stream": stream.measure,
    "client": playback.measure,
    "storm": playback.measure_long_storm,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"all, or some of: {', '.join(PARTS)}")
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help="shrink sizes and times, as in 0.1; such a run is only printed",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    report = Report(publishes=options.scale == 1)
    for name in options.parts or PARTS:
        PARTS[name](report, lambda size: max(1, round(size * options.scale)))


if __name__ == "__main__":
    main()
