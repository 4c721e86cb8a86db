"""The admin's pages for support, operations and finance."""

from ops.admin import (
    contests,
    corrections,
    dead_letters,
    earnings,
    finance,
    imports,
    overview,
    reconciliations,
    restrictions,
    staff,
    wallets,
)

__all__ = [
    "contests",
    "corrections",
    "dead_letters",
    "earnings",
    "finance",
    "imports",
    "overview",
    "reconciliations",
    "restrictions",
    "staff",
    "wallets",
]
