from typing import Any

from django.contrib import admin
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from gifts import overlays, trail
from gifts.admin.base import MirroredAdmin, actor_of
from gifts.admin.switches import ROOM_SWITCHES
from gifts.inputs import is_id
from gifts.models import Room, Switch
from gifts.trail import Action


@admin.register(Room)
class RoomAdmin(MirroredAdmin):
    list_display = ("id", "title", "streamer", "heat", "core", "paused")
    ordering = ("id",)
    search_fields = ("title",)
    search_help_text = _("A room id, a streamer's id, or part of a title.")
    readonly_fields = ("core", "heat", "paused")
    actions = ("issue_overlay", "revoke_overlay")
    change_form_template = "office/room.html"

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["id", "streamer", "title", *(self.readonly_fields if obj else ())]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # The streamer is who gets paid, so only the platform changes it.
        return [*super().get_readonly_fields(request, obj), *(["streamer"] if obj else [])]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Room], search_term: str
    ) -> tuple[QuerySet[Room], bool]:
        text = search_term.strip()
        named = queryset.filter(Q(id=text) | Q(streamer=text))
        if is_id(text) and named.exists():
            return named, False
        return super().get_search_results(request, queryset, search_term)

    def save_model(self, request: HttpRequest, obj: Room, form: Any, change: bool) -> None:
        # The platform may have changed the other fields since this row was read.
        obj.save(update_fields=[*form.changed_data, "revision"] if change else None)

    def render_change_form(
        self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if room := context["original"]:
            in_force = {switch.kind: switch for switch in Switch.in_force().filter(room=room.id)}
            context["switches"] = [
                (kind, meaning, in_force.get(kind)) for kind, meaning in ROOM_SWITCHES.items()
            ]
            context["title"], context["subtitle"] = room, None
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.action(description=_("Make a new overlay address"), permissions=["change"])
    def issue_overlay(self, request: HttpRequest, rooms: QuerySet[Room]) -> None:
        for room in rooms:
            with transaction.atomic():
                address = request.build_absolute_uri(overlays.issue(room.id))
                trail.record(actor_of(request), Action.ISSUE_OVERLAY, self.subject_of(room))
            text = _("The overlay of %(room)s, shown only now: %(address)s")
            self.message_user(request, text % {"room": room, "address": address})

    @admin.action(description=_("Revoke the overlay address"), permissions=["change"])
    def revoke_overlay(self, request: HttpRequest, rooms: QuerySet[Room]) -> None:
        for room in rooms:
            with transaction.atomic():
                overlays.revoke(room.id)
                trail.record(actor_of(request), Action.REVOKE_OVERLAY, self.subject_of(room))
        self.message_user(request, _("Revoked."))
