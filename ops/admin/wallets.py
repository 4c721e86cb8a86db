"""Support's search, and the pages of a wallet and an entry. Nothing here writes the ledger."""

from asgiref.sync import async_to_sync
from django import forms
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from gifts import trail
from gifts.admin.base import actor_of, id_in, latest_actions, show
from gifts.inputs import is_id
from gifts.trail import Action
from ops.admin.pages import DayField, DaysForm, page, wallet_url
from ops.models import Correction
from ops.moving.cells import tidy
from ops.reach import ask_owner, owner_of
from ops.reports import exports
from ops.reports.spreadsheet import csv_response
from ops.support import search as searching
from ops.support import wallets
from wallet.books.carried import BEFORE_ALL
from wallet.books.feed import LATEST
from wallet.transfers import Status, bucket_in, bucket_of, refund_id

LONGEST_QUERY = 300


class StatementForm(forms.Form):
    up_to_day = DayField(label=_("Go back to"), required=False)
    up_to_seq = forms.IntegerField(required=False, min_value=BEFORE_ALL, max_value=LATEST)


@page("wallets/", "ops.view_wallets")
def search(request: HttpRequest) -> HttpResponse:
    text = tidy(request.GET.get("q", "")[:LONGEST_QUERY])
    matches = async_to_sync(searching.search)(text)
    if not matches.down and len(matches.transfers) + bool(matches.user) == 1:
        if matches.user:
            return redirect(wallet_url(matches.user))
        if matches.transfers[0].is_order or matches.transfers[0].status is not Status.PENDING:
            return redirect("admin:entry", matches.transfers[0].id)
    found = {"text": text, "matches": matches, "down": sorted(matches.down), "is_id": is_id(text)}
    return show(request, "search", _("Find a wallet"), **found)


@page("wallets/wallet/", "ops.view_wallets")
def wallet(request: HttpRequest) -> HttpResponse:
    user, form, today = id_in(request, "user"), StatementForm(request.GET), timezone.localdate()
    place = form.cleaned_data if form.is_valid() else dict.fromkeys(form.fields)
    view = async_to_sync(wallets.view_wallet)(user, **place)
    corrections = Correction.objects.filter(user=user).select_related("asked_by").order_by("-pk")
    return show(
        request,
        "wallet",
        _("Wallet of %s") % user,
        owner=user,
        wallet=view,
        down=[view.shard] if view.booked is None else [],
        form=form,
        is_latest=not any(place.values()),
        days=DaysForm(initial={"first": today, "last": today}),
        corrections=corrections[:10],
        actions=latest_actions(f"user:{user}", 10),
    )


@page("wallets/entries/<str:own_id>/", "ops.view_wallets")
def entry(request: HttpRequest, own_id: str) -> HttpResponse:
    find = async_to_sync(searching.find_transfer)
    transfer = find(own_id)
    if transfer is None:
        raise Http404
    refund = find(refund_id(transfer.id)) if transfer.status is Status.REFUNDED else None
    shard = owner_of(bucket_in(transfer.id))
    return show(request, "entry", transfer.id, entry=transfer, refund=refund, shard=shard)


@page("wallets/statement.csv", "ops.view_wallets")
def statement_csv(request: HttpRequest) -> StreamingHttpResponse:
    user = id_in(request, "user")
    shard = async_to_sync(ask_owner)(bucket_of(user), lambda shard: shard)
    trail.record(actor_of(request), Action.EXPORT, f"user:{user}")
    return csv_response(f"statement-{user}.csv", *exports.statement(shard, user))
