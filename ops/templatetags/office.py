"""How the admin's pages write figures, times and states."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from gifts.trail import Action
from wallet import days
from wallet.transfers import Kind, Status, Transfer

register = template.Library()
register.filter(days.local_time)

MINUS = "\N{MINUS SIGN}"
ARROW = "\N{RIGHTWARDS ARROW}"

_WORDS: dict[str, object] = {
    Kind.GIFT: _("Gift"),
    Kind.DEBIT: _("Purchase"),
    Kind.TOPUP: _("Top-up"),
    Kind.GRANT: _("Grant"),
    Kind.REFUND: _("Refund"),
    Kind.ADJUST_UP: _("Added by staff"),
    Kind.ADJUST_DOWN: _("Taken away by staff"),
    Kind.CHARGEBACK: _("Chargeback"),
    Kind.IMPORT: _("Imported balance"),
    Status.PENDING: _("Pending"),
    Status.CONFIRMED: _("Confirmed"),
    Status.REFUNDED: _("Refunded"),
    Status.VOIDED: _("Voided"),
    "running": _("In progress"),
    "counting": _("Being counted"),
    "finished": _("Finished"),
    "cached": _("Through Redis"),
    "closing": _("Changing mode"),
    "direct": _("Direct to MySQL"),
}
_TONES = {
    "good": ("confirmed", "done", "clean", "cached", "normal", "delivered", "finished"),
    "warn": (
        "pending",
        "waiting",
        "running",
        "queued",
        "checking",
        "counting",
        "repaired",
        "closing",
        "direct",
        "light",
    ),
    "bad": ("voided", "failed", "differences", "incomplete", "heavy"),
}


@register.filter
def word(code: str) -> object:
    return _WORDS.get(code, code)


@register.filter
def status_badge(code: str, text: object = None) -> str:
    tone = next((tone for tone, codes in _TONES.items() if code in codes), "")
    return format_html('<span class="badge {}">{}</span>', tone, text or word(code))


@register.filter
def entry_badge(entry: Transfer) -> str:
    is_charged_back = (entry.kind, entry.status) == (Kind.TOPUP, Status.REFUNDED)
    return status_badge(entry.status, _("Charged back") if is_charged_back else None)


@register.filter
def number(value: float | Decimal | None) -> str:
    if value is None:
        return "?"
    if isinstance(value, float):
        value = round(value, 1) if 0 < value < 10 else round(value)
    text = f"{value.normalize():,f}" if isinstance(value, Decimal) else f"{value:,}"
    return text.replace("-", MINUS)


@register.filter
def signed(value: int) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


@register.filter
def amounts(by_currency: Mapping[str, int]) -> str:
    return ", ".join(f"{signed(amount)} {name}" for name, amount in by_currency.items()) or "0"


@register.filter
def action_name(action: str) -> str:
    return str(Action(action).label)


@register.filter
def facts(details: Mapping[str, Any]) -> str:
    changes = details.get("changes") or {}
    changed = {
        name: f"{pair[0]} {ARROW} {pair[1]}" if pair else "…" for name, pair in changes.items()
    }
    rest = {
        name: amounts(value) if name == "amounts" else value
        for name, value in details.items()
        if name != "changes"
    }
    return format_html_join("", '<div class="fact">{}: {}</div>', (changed | rest).items())
