"""Leaderboards and battles."""

from typing import Any
from uuid import uuid4

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from redis import RedisError

from gifts import trail
from gifts.admin.base import ReadOnlyAdmin, ReasonForm, actor_of, posted, show
from gifts.battles import arranging
from gifts.battles.state import BattleState, with_scores
from gifts.inputs import ID_PATTERN
from gifts.leaderboards import keys
from gifts.leaderboards.reading import Ask, read_boards
from gifts.models import Battle, Policy
from gifts.trail import Action
from ops.admin.pages import CurrencyField, page
from ops.reach import OutOfReach, within_reach
from ops.templatetags.office import number, status_badge
from wallet.days import local_time
from wallet.refusals import Code, Refusal

PLACES = 20
BUS = "Redis"
SPAN_NAMES: dict[keys.Span, object] = {
    "hour": _("This hour"),
    "day": _("Today"),
    "week": _("This week"),
    "all": _("All time"),
}
OBJECTIONS = {
    Code.NOT_FOUND: _("One of these rooms does not exist."),
    Code.BATTLE_RUNNING: _("One of these rooms is in another battle."),
    Code.INVALID_REQUEST: _("A battle takes two different rooms."),
    Code.IDEMPOTENCY_MISMATCH: _("This form has started another battle already."),
}


class BoardForm(forms.Form):
    room = forms.RegexField(ID_PATTERN, label=_("Room"), required=False, strip=True)
    currency = CurrencyField(required=False)


class BattleForm(forms.Form):
    id = forms.RegexField(
        ID_PATTERN, widget=forms.HiddenInput, initial=lambda: f"staff:{uuid4().hex[:16]}"
    )
    left_room = forms.RegexField(ID_PATTERN, label=_("Room"), strip=True)
    right_room = forms.RegexField(ID_PATTERN, label=_("Against the room"), strip=True)
    seconds = forms.IntegerField(
        label=_("Seconds"), initial=300, min_value=1, max_value=arranging.MOST_SECONDS
    )
    currency = CurrencyField(initial=lambda: Policy.objects.get().score_currency)


@page("leaderboards/", "ops.handle_leaderboards")
def leaderboards(request: HttpRequest) -> HttpResponse:
    form = BoardForm({"currency": Policy.objects.get().score_currency, **request.GET.dict()})
    form.full_clean()
    room, currency = form.cleaned_data.get("room"), form.cleaned_data.get("currency", "")
    asks = {name: Ask(room, currency, span, PLACES) for span, name in SPAN_NAMES.items() if room}
    asks = asks or {_("Top rooms of this hour"): Ask(keys.ALL_ROOMS, currency, "hour", PLACES)}
    boards = within_reach(BUS, lambda: read_boards(list(asks.values())))
    found = {
        "form": form,
        "room": room,
        "currency": currency,
        "boards": zip(asks, boards, strict=True),
    }
    return show(request, "leaderboards", _("Leaderboards"), **found)


@page("leaderboards/rebuild/", "ops.handle_leaderboards")
def rebuild_leaderboards(request: HttpRequest) -> HttpResponse:
    form = ReasonForm(posted(request))
    if form.is_valid():
        try:
            with trail.recorded(actor_of(request), Action.REBUILD, "system", **form.cleaned_data):
                keys.start_over()
        except RedisError as error:
            raise OutOfReach(BUS) from error
        return redirect("admin:leaderboards")
    intro = _("The worker counts them again from the ledger. Until then, callers get a 503.")
    words = {"intro": intro, "button": _("Rebuild"), "back": "../"}
    return show(request, "ask", _("Rebuild the leaderboards"), form=form, **words)


@page("gifts/battle/start/", "gifts.add_battle")
def start_battle(request: HttpRequest) -> HttpResponse:
    form = BattleForm(posted(request))
    if form.is_valid():
        try:
            with transaction.atomic():
                battle, is_new = arranging.start_battle(Battle(**form.cleaned_data))
                if is_new:
                    trail.record(
                        actor_of(request), Action.ADD, f"battle:{battle.id}", rooms=battle.rooms
                    )
        except Refusal as refusal:
            form.add_error(None, OBJECTIONS[refusal.code])
        else:
            return redirect("admin:gifts_battle_changelist")
    words = {"intro": _("It starts at once, in both rooms."), "button": _("Start"), "back": "../"}
    return show(request, "ask", _("Start a battle"), form=form, **words)


@admin.register(Battle)
class BattleAdmin(ReadOnlyAdmin):
    list_display = ("started", "left_room", "score", "right_room", "state", "won_by", "id")
    list_display_links = None
    ordering = ("-starts_ms",)
    sortable_by = ()
    actions = ("end",)
    change_list_template = "office/battles.html"

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        """Scores are joined to one page: on the whole list they would be summed before paging."""
        listing = super().get_changelist_instance(request)
        shown = Battle.objects.filter(id__in=[battle.id for battle in listing.result_list])
        listing.result_list = with_scores(shown).order_by("-starts_ms")
        return listing

    def has_end_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("gifts.add_battle")

    @admin.display(description=_("started at"))
    def started(self, battle: Battle) -> Any:
        return local_time(battle.starts_ms)

    @admin.display(description=_("Score"))
    def score(self, battle: Battle) -> str:
        return " : ".join(map(number, battle.scores))

    @admin.display(description=_("status"))
    def state(self, battle: Battle) -> str:
        return status_badge(BattleState.of(battle).status)

    @admin.display(description=_("Winner"))
    def won_by(self, battle: Battle) -> str | None:
        return battle.winner

    @admin.action(description=_("Ring the bell now"), permissions=["end"])
    def end(self, request: HttpRequest, battles: QuerySet[Battle]) -> None:
        for battle in battles.filter(result_seq=None):
            with transaction.atomic():
                arranging.end_battle(battle.id)
                trail.record(actor_of(request), Action.END_BATTLE, self.subject_of(battle))
        messages.success(request, _("The bell has rung."))
