"""The admin's pages for support, operations and finance."""

from ops.admin import corrections, dead_letters, finance, overview, reconciliations, staff, wallets

__all__ = [
    "corrections",
    "dead_letters",
    "finance",
    "overview",
    "reconciliations",
    "staff",
    "wallets",
]
