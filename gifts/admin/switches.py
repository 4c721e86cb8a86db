from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import quote
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from gifts.admin.base import ReadOnlyAdmin, ReasonForm, actor_of, id_in, posted, require, show
from gifts.models import Room, Switch
from gifts.switches import lift_switch, set_switch

Kind = Switch.Kind

ROOM_SWITCHES = {
    Kind.PAUSE: _("Nobody can send gifts, and the platform cannot lift this."),
    Kind.REDUCE_EFFECTS: _("Only top-tier gifts play their effect. The rest show without motion."),
    Kind.LIMIT: _("The room takes at most this many sends a second."),
    Kind.CORE: _("Heavy degradation never pauses the room."),
}
YEAR_MINUTES = 366 * 24 * 60


class SwitchForm(ReasonForm):
    minutes = forms.IntegerField(
        label=_("Ends after, in minutes"),
        required=False,
        min_value=1,
        max_value=YEAR_MINUTES,
        help_text=_("If empty, it lasts until somebody lifts it."),
    )

    def switch_and_duration(self, **fields: Any) -> tuple[Switch, timedelta | None]:
        data = dict(self.cleaned_data)
        minutes = data.pop("minutes")
        return Switch(**data, **fields), timedelta(minutes=minutes) if minutes else None


class LimitForm(SwitchForm):
    sends_per_second = forms.IntegerField(label=_("Sends a second"), min_value=1, max_value=10**9)
    field_order = ("sends_per_second",)


class InForce(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("in_force", _("In force"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Switch]) -> QuerySet[Switch]:
        return queryset & Switch.in_force() if self.value() else queryset


@admin.register(Switch)
class SwitchAdmin(ReadOnlyAdmin):
    list_display = ("what", "where", "actor", "reason", "set_at", "expires_at", "state")
    list_display_links = None
    list_filter = (InForce, "kind")

    def get_urls(self) -> list[URLPattern]:
        guard = self.admin_site.admin_view
        return [
            path("set/", guard(set_for_room), name="set_switch"),
            path("<int:number>/lift/", guard(lift_for_room), name="lift_switch"),
            *super().get_urls(),
        ]

    @admin.display(description=_("switch"))
    def what(self, switch: Switch) -> str:
        return str(switch)

    @admin.display(description=_("room"))
    def where(self, switch: Switch) -> str:
        if not switch.room:
            return format_html('<a href="{}">{}</a>', reverse("admin:overview"), _("All rooms"))
        return format_html('<a href="{}">{}</a>', _page_of(switch.room), switch.room)

    @admin.display(description=_("state"))
    def state(self, switch: Switch) -> object:
        if switch.lifted_by:
            return _("Lifted by %s") % switch.lifted_by
        if switch.expires_at and switch.expires_at <= timezone.now():
            return _("Expired")
        return format_html('<span class="badge warn">{}</span>', _("In force"))


def _page_of(room_id: str) -> str:
    return reverse("admin:gifts_room_change", args=[quote(room_id)])


def set_for_room(request: HttpRequest) -> HttpResponse:
    require(request, "gifts.add_switch")
    room_id, name = id_in(request, "room"), request.GET.get("kind", "")
    if name not in ROOM_SWITCHES:
        raise Http404
    room, kind = get_object_or_404(Room, id=room_id), Kind(name)
    form = (LimitForm if kind is Kind.LIMIT else SwitchForm)(posted(request))
    if form.is_valid():
        switch, lasting = form.switch_and_duration(kind=kind, room=room.id, actor=actor_of(request))
        set_switch(switch, lasting=lasting)
        messages.success(request, _("The switch is set."))
        return redirect(_page_of(room.id))
    words = {"intro": ROOM_SWITCHES[kind], "button": kind.label, "back": _page_of(room.id)}
    return show(request, "ask", f"{kind.label}: {room}", form=form, **words)


def lift_for_room(request: HttpRequest, number: int) -> HttpResponse:
    require(request, "gifts.add_switch")
    switch = get_object_or_404(Switch, ~Q(room=""), pk=number)
    form = ReasonForm(posted(request))
    if form.is_valid():
        lifted = lift_switch(number, actor=actor_of(request), **form.cleaned_data)
        messages.success(
            request, _("The switch is lifted.") if lifted else _("It had ended already.")
        )
        return redirect(_page_of(switch.room))
    words = {"intro": switch, "button": _("Lift"), "back": _page_of(switch.room)}
    return show(request, "ask", _("Lift a switch in %s") % switch.room, form=form, **words)
