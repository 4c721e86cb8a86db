from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from gifts import overlays
from gifts.api_keys import Scope
from gifts.assets.forms import GiftForm
from gifts.models import ApiKey, Currency, Gift, Policy, Room


class MirroredAdmin(admin.ModelAdmin[Any]):
    """Orders name these rows and processes mirror them, so none is deleted or renamed."""

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["id"] if obj and obj._meta.pk.editable else []


class EditOnlyAdmin(MirroredAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@admin.register(Gift)
class GiftAdmin(MirroredAdmin):
    form = GiftForm
    list_display = ("icon", "id", "name", "price", "currency", "lane", "current_effect", "active")
    list_display_links = ("id",)
    fieldsets = (
        (None, {"fields": ("id", "name", "price", "currency", "lane", "active")}),
        ("Icon", {"fields": ("icon", "icon_url", "new_icon")}),
        ("Effect", {"fields": ("current_effect", "new_effect", "duration_ms", "remove_effect")}),
    )
    list_filter = ("active", "lane")
    search_fields = ("name",)
    ordering = ("price", "id")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*super().get_readonly_fields(request, obj), "icon", "current_effect"]

    def icon(self, gift: Gift) -> str | None:
        image = '<img src="{}" alt="" width="32" height="32">'
        return format_html(image, gift.icon_url) if gift.icon_url else None

    @admin.display(description="effect")
    def current_effect(self, gift: Gift) -> str | None:
        return "{format}, {duration_ms} ms".format(**gift.effect) if gift.effect else None


@admin.register(Room)
class RoomAdmin(MirroredAdmin):
    list_display = ("id", "title", "streamer", "core", "paused", "paused_by_staff")
    list_filter = ("core", "paused_by_staff")
    search_fields = ("title",)
    actions = ("issue_overlay", "revoke_overlay")

    @admin.action(description="Make a new overlay address", permissions=["change"])
    def issue_overlay(self, request: HttpRequest, rooms: QuerySet[Room]) -> None:
        for room in rooms:
            address = request.build_absolute_uri(overlays.issue(room.id))
            self.message_user(request, f"The overlay of {room}, shown only now: {address}")

    @admin.action(description="Revoke the overlay address", permissions=["change"])
    def revoke_overlay(self, request: HttpRequest, rooms: QuerySet[Room]) -> None:
        for room in rooms:
            overlays.revoke(room.id)
        self.message_user(request, "Revoked.")


@admin.register(Currency)
class CurrencyAdmin(MirroredAdmin):
    list_display = ("id", "mid_tier_from", "top_tier_from", "share_bps")


@admin.register(Policy)
class PolicyAdmin(EditOnlyAdmin):
    list_display = ("__str__", "most_per_send", "sends_per_user_minute", "sends_per_room_second")


class ApiKeyForm(forms.ModelForm[ApiKey]):
    scopes = forms.MultipleChoiceField(
        choices=[(scope.value, scope.value) for scope in Scope], widget=forms.CheckboxSelectMultiple
    )


@admin.register(ApiKey)
class ApiKeyAdmin(EditOnlyAdmin):
    form = ApiKeyForm
    list_display = ("name", "scopes", "revoked")
