"""Importing a million balances by command."""

import os
import random
import subprocess
import sys
import time
import uuid

from benchmarks.rig import running_rig


def write_balances(path, rows, seed):
    choices = random.Random(seed)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.write("Balances;;\r\nUser ID;Name;Balance\r\n")
        for _ in range(rows):
            user = uuid.UUID(int=choices.getrandbits(128))
            file.write(f"{user};小明;{choices.randint(1, 10**6)}\r\n")


def _seconds_and_mb(rig, *arguments):
    start, command = time.monotonic(), [sys.executable, "-m", "giftroom", *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=rig.stack.process_environment(), **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - start, usage.ru_maxrss / 1024


def measure(report, scaled):
    few, many = scaled(10_000), scaled(1_000_000)
    with (
        running_rig(users=0, rooms=0) as rig,
        report.table("moving-in", "Job", "Seconds", "Peak MB") as row,
    ):
        small, large, out = (rig.stack.folder / f"{name}.csv" for name in ("small", "large", "out"))
        write_balances(small, few, 1)
        write_balances(large, many, 2)
        for name, command in {
            f"Import of {few:,} rows": ("import_balances", small),
            f"Import of {many:,} rows": ("import_balances", large),
            "The same again, which credits nothing": ("import_balances", large),
            "Export of all balances": ("export_balances", out),
        }.items():
            row(name, *_seconds_and_mb(rig, *command))
        assert rig.confirmed() == few + many
        rig.run("audit")
