"""Importing a million balances by command: `python -m benchmarks.moving_in`."""

import argparse
import os
import random
import subprocess
import sys
import time
import uuid

from benchmarks.rig import running_rig, show


def write_balances(path, rows, seed):
    choices = random.Random(seed)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.write("Balances;;\r\nUser ID;Name;Balance\r\n")
        for _ in range(rows):
            user = uuid.UUID(int=choices.getrandbits(128))
            file.write(f"{user};小明;{choices.randint(1, 10**6)}\r\n")


def measure(rig, name, *arguments):
    start, command = time.monotonic(), [sys.executable, "-m", "giftroom", *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=rig.stack.process_environment(), **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    show(name, f"{time.monotonic() - start:.0f} s", f"{usage.ru_maxrss // 1024} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows

    with running_rig(users=0, rooms=0, workers=2) as rig:
        small, large = rig.stack.folder / "small.csv", rig.stack.folder / "large.csv"
        write_balances(small, rows // 100, 1)
        write_balances(large, rows, 2)
        measure(rig, f"Import of {rows // 100:,} rows", "import_balances", small)
        measure(rig, f"Import of {rows:,} rows", "import_balances", large)
        measure(rig, "The same again, which credits nothing", "import_balances", large)
        assert rig.confirmed() == rows + rows // 100
        measure(rig, "Export of all balances", "export_balances", rig.stack.folder / "out.csv")
        rig.audit()


if __name__ == "__main__":
    main()
