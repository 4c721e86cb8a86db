from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from gifts.api_keys import Scope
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
    list_display = ("id", "name", "price", "currency", "lane", "active")
    list_filter = ("active", "lane")
    search_fields = ("name",)
    ordering = ("price", "id")


@admin.register(Room)
class RoomAdmin(MirroredAdmin):
    list_display = ("id", "title", "streamer", "core", "paused", "paused_by_staff")
    list_filter = ("core", "paused_by_staff")
    search_fields = ("title",)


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
