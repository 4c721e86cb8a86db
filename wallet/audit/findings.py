from collections.abc import Callable

import msgspec

# Told now and then how far a check has come.
Progress = Callable[[str], None]


class Difference(msgspec.Struct):
    shard: str
    check: str  # as docs/recovery.md names them, or `drain`
    subject: str
    expected: str
    found: str
    repaired: bool = False

    def __str__(self) -> str:
        outcome = " (repaired)" if self.repaired else ""
        return (
            f"{self.shard}: {self.check} {self.subject}: "
            f"expected {self.expected}, found {self.found}{outcome}"
        )


class Coverage(msgspec.Struct):
    """How much a run has looked at."""

    entries: int = 0
    balances: int = 0
    cached_wallets: int = 0
    busy_wallets: int = 0  # never at rest while the run lasted, so not compared

    def __str__(self) -> str:
        return (
            f"checked {self.entries:,} entries, {self.balances:,} balances and "
            f"{self.cached_wallets:,} cached wallets ({self.busy_wallets:,} more were busy)"
        )
