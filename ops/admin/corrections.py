"""Previewing, asking for, approving and following refunds and adjustments."""

from collections import Counter
from typing import Any
from uuid import uuid4

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from gifts.admin.base import ReasonForm, id_in, posted, require, show
from gifts.inputs import DEFAULT_CURRENCY, is_id
from gifts.models import known_currencies
from ops.admin.pages import DaysForm, ReportAdmin, page, staff_of, wallet_url
from ops.models import Correction
from ops.reach import ask_owner
from ops.support import corrections, selection
from ops.support.search import find_transfer
from ops.support.selection import Selection
from ops.templatetags.office import amounts, status_badge
from wallet.books.wallets import read_rows
from wallet.transfers import MAX_AMOUNT, TRANSFER_ID, Kind, bucket_of

SELECTION_PATIENCE_S = 5.0
MOST_ACCOUNTS_SHOWN = 10


class RequestForm(ReasonForm):
    form_id = forms.UUIDField(widget=forms.HiddenInput, initial=uuid4)

    def request_by(self, request: HttpRequest) -> corrections.Request:
        data = self.cleaned_data
        return corrections.Request(data["form_id"], staff_of(request), data["reason"])


class AdjustmentForm(RequestForm):
    direction = forms.TypedChoiceField(
        label=_("Direction"),
        choices=[(1, _("Add coins")), (-1, _("Take coins away"))],
        coerce=int,
        widget=forms.RadioSelect,
    )
    amount = forms.IntegerField(label=_("Amount"), min_value=1, max_value=MAX_AMOUNT)
    currency = forms.ChoiceField(label=_("Currency"), initial=DEFAULT_CURRENCY)
    field_order = ("direction", "amount", "currency")

    def __init__(self, data: Any, currencies: set[str]) -> None:
        super().__init__(data)
        field: Any = self.fields["currency"]
        field.choices = [(currency, currency) for currency in sorted(currencies)]


def _page_of(correction: Correction) -> HttpResponse:
    return redirect("admin:ops_correction_change", correction.pk)


def _sent_before(request: HttpRequest, form: RequestForm) -> HttpResponse | None:
    if form.is_valid() and (earlier := form.request_by(request).earlier()):
        messages.info(request, _("This form had been sent already. Here is what came of it."))
        return _page_of(earlier)
    return None


@page("wallets/refund/", "ops.add_correction")
def refund(request: HttpRequest) -> HttpResponse:
    user, form = id_in(request, "user"), RequestForm(posted(request))
    if answer := _sent_before(request, form):
        return answer
    try:
        chosen = _chosen(request, user)
    except forms.ValidationError as error:
        messages.error(request, " ".join(error.messages))
        return redirect(wallet_url(user))
    if form.is_bound and request.POST.get("fingerprint") != chosen.fingerprint:
        # The same form, sent twice at once, may be what changed them.
        if answer := _sent_before(request, form):
            return answer
        messages.warning(request, _("These orders have changed since the preview. Check it again."))
    elif form.is_valid() and chosen.order_ids:
        return _page_of(corrections.ask_for_refund(form.request_by(request), chosen))
    return show(
        request,
        "refund",
        _("Refund orders of %s") % user,
        owner=user,
        form=form,
        chosen=chosen,
        accounts=chosen.by_account.most_common(MOST_ACCOUNTS_SHOWN),
        needs_approval=corrections.needs_approval(user, chosen.amounts),
    )


def _chosen(request: HttpRequest, user: str) -> Selection:
    ids = [text for text in request.GET.getlist("order") if TRANSFER_ID.fullmatch(text)]
    days = DaysForm(request.GET)
    if not ids and "first" not in request.GET:
        raise forms.ValidationError(_("Tick the orders to refund."))
    if not ids and not days.is_valid():
        raise forms.ValidationError(next(iter(days.errors.as_data().values())))

    def select(shard: str) -> Selection:
        if ids:
            return selection.select_orders(shard, user, ids)
        seen = request.POST.get("last_seq", "")[:18]
        up_to_seq = int(seen) if seen.isdecimal() else None
        return selection.select_days(shard, user, **days.cleaned_data, up_to_seq=up_to_seq)

    chosen = async_to_sync(ask_owner)(bucket_of(user), select, SELECTION_PATIENCE_S)
    if chosen.is_too_large:
        text = _("These days hold more than %s orders. Choose fewer.")
        raise forms.ValidationError(text % f"{selection.MOST_ORDERS:,}")
    return chosen


@page("wallets/adjust/", "ops.add_correction")
def adjust(request: HttpRequest) -> HttpResponse:
    user = id_in(request, "user")
    rows = async_to_sync(ask_owner)(bucket_of(user), lambda s: read_rows(s, [user]))
    form = AdjustmentForm(posted(request), known_currencies() | {row.currency for row in rows})
    if answer := _sent_before(request, form):
        return answer
    if form.is_valid():
        data, asked = form.cleaned_data, form.request_by(request)
        change = data["direction"] * data["amount"]
        return _page_of(corrections.ask_for_adjustment(asked, user, data["currency"], change))
    words = {
        "intro": _("A second person must approve it. Taking more than the balance leaves a debt."),
        "button": _("Ask for approval"),
        "back": wallet_url(user),
    }
    return show(request, "ask", _("Adjust the balance of %s") % user, form=form, **words)


@page("wallets/entries/<str:own_id>/charge-back/", "ops.add_correction")
def charge_back(request: HttpRequest, own_id: str) -> HttpResponse:
    topup, form = async_to_sync(find_transfer)(own_id), RequestForm(posted(request))
    if topup is None or topup.kind is not Kind.TOPUP:
        raise Http404
    if answer := _sent_before(request, form):
        return answer
    if form.is_valid():
        return _page_of(corrections.ask_for_chargeback(form.request_by(request), topup))
    words = {
        "intro": _("A second person must approve it. What has been spent of it becomes a debt."),
        "button": _("Ask for approval"),
        "back": "../",
    }
    title = _("Charge back %s") % f"{topup.amount:,} {topup.currency}"
    return show(request, "ask", title, form=form, **words)


@page("ops/correction/<int:number>/approve/", "ops.approve_correction")
@require_POST
def approve(request: HttpRequest, number: int) -> HttpResponse:
    correction = get_object_or_404(Correction, pk=number)
    if correction.asked_by == request.user:
        raise PermissionDenied
    if not corrections.approve(correction, staff_of(request)):
        messages.warning(request, _("This had been decided already."))
    return _page_of(correction)


@page("ops/correction/<int:number>/reject/", "ops.view_correction")
def reject(request: HttpRequest, number: int) -> HttpResponse:
    correction, form = get_object_or_404(Correction, pk=number), ReasonForm(posted(request))
    if correction.asked_by != request.user:
        require(request, "ops.approve_correction")
    if form.is_valid():
        if not corrections.reject(correction, staff_of(request), form.cleaned_data["reason"]):
            messages.warning(request, _("This had been decided already."))
        return _page_of(correction)
    words = {"intro": _("No coins will move."), "button": _("Reject"), "back": "../change/"}
    return show(request, "ask", _("Reject: %s") % correction, form=form, **words)


@admin.register(Correction)
class CorrectionAdmin(ReportAdmin):
    list_display = ("name", "user", "coins", "state", "reason", "asked_by", "asked_at")
    list_filter = ("status", "kind")
    list_select_related = ("asked_by",)
    search_fields = ("user",)
    search_help_text = _("A whole user id.")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        user = search_term.strip()
        return queryset.filter(user=user if is_id(user) else "") if user else queryset, False

    @admin.display(description=_("kind"))
    def name(self, correction: Correction) -> str:
        return str(correction)

    @admin.display(description=_("Amount"))
    def coins(self, correction: Correction) -> str:
        return amounts(correction.amounts)

    @admin.display(description=_("status"))
    def state(self, correction: Correction) -> str:
        return status_badge(correction.status, correction.get_status_display())

    def show_one(self, request: HttpRequest, obj: Correction) -> HttpResponse:
        done = list(obj.parts.exclude(refunded=None).values_list("size", "refunded", "amounts"))
        handled, refunded = sum(part[0] for part in done), sum(part[1] or 0 for part in done)
        others = Correction.objects.filter(user=obj.user).exclude(pk=obj.pk).order_by("-pk")
        first_part = obj.parts.order_by("pk").first()
        return show(
            request,
            "correction",
            obj,
            correction=obj,
            handled=handled,
            refunded=refunded,
            refunded_by_others=handled - refunded,
            refunded_amounts=dict(sum((Counter(part[2]) for part in done), Counter())),
            order_ids=first_part.order_ids[:20] if first_part else [],
            corrections=others.select_related("asked_by")[:10],
        )
