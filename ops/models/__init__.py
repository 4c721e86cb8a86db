"""Tables of the control database."""

from ops.models.controller import ControllerSettings
from ops.models.corrections import Correction, RefundPart
from ops.models.imports import BalanceImport, ImportChunk
from ops.models.pages import Page
from ops.models.reports import Finding, Reconciliation, Turnover, TurnoverMark

__all__ = [
    "BalanceImport",
    "ControllerSettings",
    "Correction",
    "Finding",
    "ImportChunk",
    "Page",
    "Reconciliation",
    "RefundPart",
    "Turnover",
    "TurnoverMark",
]
