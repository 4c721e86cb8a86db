"""Freezing a wallet, and its spending limits."""

from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from gifts.admin.base import ReasonForm, actor_of, id_in, posted, show
from gifts.models import known_currencies
from ops.admin.pages import page, wallet_url
from ops.reach import ask_owner
from ops.support import wallets
from wallet.books.terms import Caps, Terms, read_terms
from wallet.days import Period
from wallet.transfers import bucket_of

CAP_NAMES = {Period.DAY: _("Most in a day, in %s"), Period.MONTH: _("Most in a month, in %s")}


class LimitsForm(ReasonForm):
    banned = forms.BooleanField(label=_("May spend nothing, as a minor"), required=False)

    def __init__(self, data: Any, terms: Terms) -> None:
        super().__init__(data, initial={"banned": terms.banned})
        self.currencies = sorted(known_currencies().union(*terms.caps.values()))
        for currency in self.currencies:
            for period, name in CAP_NAMES.items():
                self.fields[f"{period}_{currency}"] = forms.IntegerField(
                    label=name % currency,
                    initial=terms.caps.get(period, {}).get(currency),
                    required=False,
                    min_value=0,
                    max_value=2**53,
                )
        self.fields["reason"] = self.fields.pop("reason")

    @property
    def caps(self) -> Caps:
        data = self.cleaned_data
        return {
            period: {
                c: most for c in self.currencies if (most := data[f"{period}_{c}"]) is not None
            }
            for period in CAP_NAMES
        }


@page("wallets/limits/", "ops.freeze_wallets")
def limits(request: HttpRequest) -> HttpResponse:
    user = id_in(request, "user")
    terms = async_to_sync(ask_owner)(bucket_of(user), lambda s: read_terms(s, [user]))
    form = LimitsForm(posted(request), terms[user])
    if form.is_valid():
        banned, reason = form.cleaned_data["banned"], form.cleaned_data["reason"]
        wallets.set_limits(
            user, banned=banned, caps=form.caps, actor=actor_of(request), reason=reason
        )
        return redirect(wallet_url(user))
    words = {
        "intro": _("An empty field is no limit. The platform can replace these over the API."),
        "button": _("Set the limits"),
        "back": wallet_url(user),
    }
    return show(request, "ask", _("Spending limits of %s") % user, form=form, **words)


@page("wallets/freeze/", "ops.freeze_wallets")
def freeze(request: HttpRequest) -> HttpResponse:
    intro = _("The user can spend nothing until it is unfrozen. Top-ups and refunds still arrive.")
    return _set_frozen(request, True, _("Freeze the wallet of %s"), intro, _("Freeze"))


@page("wallets/unfreeze/", "ops.freeze_wallets")
def unfreeze(request: HttpRequest) -> HttpResponse:
    intro = _("The user can spend again at once.")
    return _set_frozen(request, False, _("Unfreeze the wallet of %s"), intro, _("Unfreeze"))


def _set_frozen(
    request: HttpRequest, frozen: bool, title: StrOrPromise, intro: object, button: object
) -> HttpResponse:
    user, form = id_in(request, "user"), ReasonForm(posted(request))
    if form.is_valid():
        wallets.set_frozen(user, frozen=frozen, actor=actor_of(request), **form.cleaned_data)
        messages.success(
            request, _("The wallet is frozen.") if frozen else _("The wallet is unfrozen.")
        )
        return redirect(wallet_url(user))
    return show(
        request, "ask", title % user, form=form, intro=intro, button=button, back=wallet_url(user)
    )
