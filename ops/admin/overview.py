"""Operations' live page, the system's level, and the controller's settings."""

from contextlib import suppress
from typing import Any

from asgiref.sync import async_to_sync
from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from redis import RedisError

from gifts import audience, heat
from gifts.admin.base import ReasonForm, SingletonAdmin, actor_of, posted, show
from gifts.admin.switches import SwitchForm
from gifts.models import Level, Policy, Room, Switch
from gifts.switchboard import Switchboard
from ops.admin.charts import Chart, chart
from ops.admin.pages import page
from ops.load import levels, pulse
from ops.load.measures import latest_measures
from ops.load.vitals import vitals_of
from ops.models import ControllerSettings
from ops.reach import ask_shards

ROOMS_SHOWN = 10
ROOM_WINDOW_S = 10

LEVELS = {
    Level.NORMAL: _("Normal: nothing is held back, and the controller is overruled."),
    Level.LIGHT: _(
        "Light: gifts skip Redis and go straight to MySQL, under a tighter limit. "
        "It helps when Redis is unwell, and adds load to a hot database."
    ),
    Level.HEAVY: _(
        "Heavy: gifting pauses in rooms that are neither core nor hot. "
        "It helps when the database is hot."
    ),
}


class LevelForm(SwitchForm):
    level = forms.ChoiceField(label=_("Level"), choices=LEVELS, widget=forms.RadioSelect)
    field_order = ("level",)


@page("overview/", "ops.view_overview")
def overview(request: HttpRequest) -> HttpResponse:
    if "live" in request.GET:
        return render(request, "office/overview_live.html", _readings())
    return show(request, "overview", _("Overview"), **_readings())


def _readings() -> dict[str, Any]:
    vitals, down = async_to_sync(ask_shards)(vitals_of)
    switchboard = levels.current_switchboard()
    system = {switch.kind: switch for switch in Switch.in_force().filter(room="")}
    readings: dict[str, Any] = {
        "level": switchboard.level,
        "by_person": system.get(Switch.Kind.LEVEL),
        "by_controller": system.get(Switch.Kind.AUTO_LEVEL),
        "controller": ControllerSettings.objects.get(),
        "shards": vitals,
        "down": down,
    }
    with suppress(RedisError):
        readings |= {
            "charts": _charts(),
            "rooms": _rooms(switchboard),
            "measures": latest_measures(),
        }
    return readings


def _charts() -> list[Chart]:
    slots = [pulse.Pulse([slot]) for slot in pulse.read_slots(pulse.KEPT_S)]

    def rate(field: str) -> list[float]:
        return [slot.per_s(field) for slot in slots]

    def latency(quantile: float) -> list[float]:
        return [slot.latency_ms(quantile) for slot in slots]

    tiers = {"low": _("Low"), "mid": _("Mid"), "top": _("Top")}
    return [
        chart(
            _("Gifts a second"), {_("Accepted"): rate("accepted"), _("Refused"): rate("refused")}
        ),
        chart(_("Latency, in ms"), {"p99": latency(0.99), "p50": latency(0.5)}),
        chart(_("Errors, in percent"), {_("Of all sends"): [s.error_percent for s in slots]}),
        chart(_("Backlog"), {_("Largest of any shard"): [s.backlog for s in slots]}),
        chart(
            _("Playback drops a second, by tier"),
            {name: rate(f"dropped:{tier}") for tier, name in tiers.items()},
        ),
    ]


def _rooms(switchboard: Switchboard) -> list[dict[str, Any]]:
    """The hottest, and beside them the busiest, which need not have a single viewer."""
    policy, rates = Policy.objects.get(), pulse.sends_per_s_by_room(ROOM_WINDOW_S)
    viewers = audience.most_watched(or_at_least=policy.spared_heat_from)
    hottest = list(heat.ranking(viewers, supplied=ROOMS_SHOWN))[:ROOMS_SHOWN]
    rows = [
        {
            "room": room,
            "heat": room.heat_with(viewers.get(room.id, 0)),
            "rate": rates.get(room.id, 0),
            "pause": switchboard.pause_of(room, policy),
            "is_core": switchboard.is_core(room),
            "is_reduced": switchboard.has(room, Switch.Kind.REDUCE_EFFECTS),
        }
        for room in Room.objects.filter(id__in=[*hottest, *list(rates)[:ROOMS_SHOWN]])
    ]
    return sorted(rows, key=lambda row: (row["heat"], row["rate"]), reverse=True)


@page("overview/level/", "gifts.add_switch")
def set_level(request: HttpRequest) -> HttpResponse:
    form = LevelForm(posted(request))
    if form.is_valid():
        switch, lasting = form.switch_and_duration(kind=Switch.Kind.LEVEL, actor=actor_of(request))
        return _changed(request, levels.set_level(switch, lasting=lasting))
    intro = _("Your setting wins over the controller's until it ends.")
    words = {"intro": intro, "button": _("Set the level"), "back": reverse("admin:overview")}
    return show(request, "ask", _("Set the system level"), form=form, **words)


@page("overview/level/<int:number>/lift/", "gifts.add_switch")
def lift_level(request: HttpRequest, number: int) -> HttpResponse:
    switch = get_object_or_404(Switch, kind=Switch.Kind.LEVEL, pk=number)
    form = ReasonForm(posted(request))
    if form.is_valid():
        return _changed(
            request, levels.lift_level(number, actor=actor_of(request), **form.cleaned_data)
        )
    words = {"intro": switch, "button": _("Lift"), "back": reverse("admin:overview")}
    return show(request, "ask", _("Hand back to the controller"), form=form, **words)


def _changed(request: HttpRequest, untold: list[str]) -> HttpResponse:
    if untold:
        messages.warning(request, _("%s will follow once it is back.") % ", ".join(untold))
    return redirect("admin:overview")


@admin.register(ControllerSettings)
class ControllerAdmin(SingletonAdmin):
    fieldsets = (
        (None, {"fields": ("enabled",)}),
        (
            _("Load"),
            {
                "fields": ("sends_per_s", "backlog", "database_cpu_percent"),
                "description": _("Over any of these, the controller enters the heavy level."),
            },
        ),
        (
            _("Symptoms"),
            {
                "fields": ("p99_ms", "error_percent"),
                "description": _(
                    "Over either, it tries the light level if MySQL can take the traffic, "
                    "and otherwise or afterwards the heavy one."
                ),
            },
        ),
        (_("Hysteresis"), {"fields": ("enter_after_s", "leave_below_percent", "leave_after_s")}),
    )
