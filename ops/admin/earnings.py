"""A streamer's earnings, payouts and own share."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from uuid import uuid4

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from gifts import earnings as figures
from gifts import payouts, trail
from gifts.admin.base import ReadOnlyAdmin, ReasonForm, actor_of, id_in, posted, show
from gifts.inputs import DEFAULT_CURRENCY, is_id
from gifts.models import Currency, Payout, Revision, Streamer
from gifts.trail import Action
from ops.admin.pages import CurrencyField, page
from ops.moving.cells import tidy
from ops.reach import OutOfReach, ask_shards, within_reach
from wallet.books.shards import read_state
from wallet.refusals import Code, Refusal

DAYS_SHOWN = 31
PATIENCE_S = 5


class PayoutForm(forms.Form):
    form_id = forms.UUIDField(widget=forms.HiddenInput, initial=uuid4)
    amount = forms.IntegerField(label=_("Amount"), min_value=1, max_value=2**53)
    currency = CurrencyField()
    reference = forms.CharField(
        label=_("Reference"), max_length=200, help_text=_("Such as the bank transfer's number.")
    )


class ShareForm(ReasonForm):
    currency = CurrencyField()
    share_bps = forms.IntegerField(
        label=_("Share, in basis points"),
        required=False,
        min_value=0,
        max_value=10_000,
        help_text=_("5000 is half. If empty, the currency's own share applies."),
    )
    field_order = ("currency", "share_bps")


def _url_of(streamer: str) -> str:
    return reverse("admin:earnings", query={"streamer": streamer})


def _expect_all_shards() -> None:
    """Names those that are down, which a failed sum over all of them cannot."""
    if down := async_to_sync(ask_shards)(read_state)[1]:
        raise OutOfReach(*down)


@page("earnings/", "gifts.view_payout")
def earnings(request: HttpRequest) -> HttpResponse:
    streamer, today = tidy(request.GET.get("streamer", "")[:100]), timezone.localdate()
    if not is_id(streamer):
        return show(request, "earnings", _("Earnings"), text=streamer, today=today)
    first = today - timedelta(days=DAYS_SHOWN - 1)
    _expect_all_shards()
    standings = within_reach("MySQL", lambda: figures.payable_to(streamer), PATIENCE_S)
    days = within_reach("MySQL", lambda: figures.statement_of(streamer, first, today), PATIENCE_S)
    own = Streamer.objects.filter(id=streamer).first() or Streamer()
    currencies = Currency.objects.in_bulk()
    names = sorted({*standings, *own.shares}) or [DEFAULT_CURRENCY]
    return show(
        request,
        "earnings",
        _("Earnings of %s") % streamer,
        text=streamer,
        today=today,
        streamer=streamer,
        standings=[
            (
                name,
                standings[name],
                Decimal(own.shares.get(name, currencies.get(name, Currency()).share_bps)) / 100,
            )
            for name in names
        ],
        days=days,
        payouts=Payout.objects.filter(streamer=streamer).order_by("-id")[:20],
    )


@page("earnings/pay/", "gifts.add_payout")
def pay_out(request: HttpRequest) -> HttpResponse:
    streamer = id_in(request, "streamer")
    form = PayoutForm(posted(request), initial={"currency": request.GET.get("currency")})
    if form.is_valid():
        fields = dict(form.cleaned_data)
        key = f"form:{fields.pop('form_id')}"
        pay = partial(payouts.pay_out, streamer, **fields, key=key, actor=actor_of(request))
        _expect_all_shards()
        try:
            within_reach("MySQL", pay, PATIENCE_S)
        except Refusal as refusal:
            is_short = refusal.code is Code.INSUFFICIENT_BALANCE
            form.add_error(
                None,
                _("That is more than is available.")
                if is_short
                else _("This form has recorded another payout already."),
            )
        else:
            messages.success(request, _("The payout is recorded."))
            return redirect(_url_of(streamer))
    words = {
        "intro": _("Record it first, and then pay it. A record cannot be undone."),
        "button": _("Record the payout"),
        "back": _url_of(streamer),
    }
    return show(request, "ask", _("Pay %s") % streamer, form=form, **words)


@page("earnings/share/", "gifts.change_currency")
def set_share(request: HttpRequest) -> HttpResponse:
    streamer = id_in(request, "streamer")
    form = ShareForm(posted(request), initial={"currency": request.GET.get("currency")})
    if form.is_valid():
        _change_share(streamer, actor_of(request), **form.cleaned_data)
        return redirect(_url_of(streamer))
    words = {
        "intro": _("It applies to gifts from now on."),
        "button": _("Set the share"),
        "back": _url_of(streamer),
    }
    return show(request, "ask", _("The share of %s") % streamer, form=form, **words)


@transaction.atomic
def _change_share(
    streamer: str, actor: str, currency: str, share_bps: int | None, reason: str
) -> None:
    Revision.lock()
    row = Streamer.objects.filter(id=streamer).first() or Streamer(id=streamer)
    changes = {currency: [row.shares.pop(currency, None), share_bps]}
    if share_bps is not None:
        row.shares[currency] = share_bps
    row.save()
    trail.record(actor, Action.CHANGE, f"streamer:{streamer}", reason, changes=changes)


@admin.register(Payout)
class PayoutAdmin(ReadOnlyAdmin):
    list_display = ("created_at", "paid_to", "amount", "currency", "reference", "actor")
    list_display_links = None
    sortable_by = ()

    @admin.display(description=_("streamer"))
    def paid_to(self, payout: Payout) -> str:
        return format_html('<a href="{}">{}</a>', _url_of(payout.streamer), payout.streamer)
