"""The daily report, and the exports."""

from datetime import date, timedelta

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from gifts import trail
from gifts.admin.base import actor_of, require, show
from gifts.trail import Action
from ops.admin.pages import DayField, DaysForm, page
from ops.reach import OutOfReach, ask_shards
from ops.reports import daily
from ops.reports import exports as tables
from ops.reports.daily import Day, Sort
from ops.reports.spreadsheet import csv_response
from ops.reports.turnover import VOIDED
from wallet import days
from wallet.books import feed
from wallet.transfers import Kind

LINE_NAMES: dict[Sort, object] = {
    (Kind.TOPUP, ""): _("Top-ups, no provider named"),
    (Kind.CHARGEBACK, ""): _("Chargebacks, no provider named"),
    (Kind.IMPORT, ""): _("Imported balances"),
    (Kind.GRANT, ""): _("Grants"),
    (Kind.GIFT, ""): _("Spent on gifts"),
    (Kind.DEBIT, ""): _("Spent on other things"),
    (Kind.REFUND, Kind.GIFT): _("Refunds of gifts"),
    (Kind.REFUND, Kind.DEBIT): _("Refunds of other things"),
    (Kind.ADJUST_UP, ""): _("Added by staff"),
    (Kind.ADJUST_DOWN, ""): _("Taken away by staff"),
}
BY_PROVIDER: dict[str, StrOrPromise] = {
    Kind.TOPUP: _("Top-ups through %s"),
    Kind.CHARGEBACK: _("Chargebacks through %s"),
}


class DayForm(forms.Form):
    day = DayField(label=_("Day"))


class ExportForm(DaysForm):
    what = forms.ChoiceField(
        label=_("What"),
        widget=forms.RadioSelect,
        choices={
            "daily": _("The daily report: a row for each day and currency"),
            "ledger": _("The ledger: a row for each entry"),
            "balances": _("Every wallet's balance, as it is now"),
            "earnings": _("Every streamer's earnings, as they are now"),
            "audit-trail": _("The audit trail: a row for each staff action"),
        },
    )
    field_order = ("what",)


@page("daily-report/", "ops.view_books")
def daily_report(request: HttpRequest) -> HttpResponse:
    today = timezone.localdate()
    form = DayForm(request.GET or {"day": today.isoformat()})
    day = form.cleaned_data["day"] if form.is_valid() else today
    gaps = daily.gaps_up_to(day)
    return show(
        request,
        "daily_report",
        _("Daily report"),
        form=form,
        day=day,
        today=today,
        before=day - timedelta(days=1),
        after=day + timedelta(days=1),
        sheets=[(s, _lines_of(s), s.entries[VOIDED, ""]) for s in daily.daily_report(day, day)],
        **gaps._asdict(),
    )


def _lines_of(sheet: Day) -> list[tuple[object, int, int]]:
    return [
        (
            LINE_NAMES.get(sort) or BY_PROVIDER[sort[0]] % sort[1],
            sheet.entries[sort],
            sheet.change_by(sort),
        )
        for sort in daily.sorts_in([sheet])
    ]


@page("exports/", "ops.view_books")
def exports(request: HttpRequest) -> HttpResponseBase:
    today = timezone.localdate()
    initial = {"what": "daily", "first": today.replace(day=1), "last": today}
    form = ExportForm(request.GET or None, initial=initial)
    if form.is_valid() and (table := _table(request, **form.cleaned_data)):
        trail.record(actor_of(request), Action.EXPORT, "books", **form.cleaned_data)
        return csv_response("{what}-{first}-to-{last}.csv".format(**form.cleaned_data), *table)
    return show(request, "exports", _("Exports"), form=form)


def _table(request: HttpRequest, what: str, first: date, last: date) -> tables.Table | None:
    """A file carries no warning, so one that would lack a shard's entries is refused."""
    if what == "audit-trail":
        require(request, "gifts.view_staffaction")
        return tables.staff_actions(first, last)
    if what == "daily":
        return _daily_table(request, first, last)
    since_ms, until_ms = days.start_ms(first), days.end_ms(last)
    spans, down = async_to_sync(ask_shards)(lambda s: feed.span_of(s, since_ms, until_ms))
    if down:
        raise OutOfReach(*down)
    if what == "ledger":
        return tables.ledger(spans)
    return tables.balances() if what == "balances" else tables.earnings()


def _daily_table(request: HttpRequest, first: date, last: date) -> tables.Table | None:
    gaps = daily.gaps_up_to(last)
    if gaps.down:
        raise OutOfReach(*gaps.down)
    if gaps.behind:
        messages.error(
            request, _("%s is still being added up. Try again shortly.") % ", ".join(gaps.behind)
        )
        return None
    return tables.daily(first, last)
