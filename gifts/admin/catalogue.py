import json
from typing import Any

from django import forms
from django.contrib import admin
from django.forms.widgets import Script
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from gifts.admin.base import MirroredAdmin, SingletonAdmin
from gifts.assets.forms import GiftForm
from gifts.models import Currency, Gift, Policy


@admin.register(Gift)
class GiftAdmin(MirroredAdmin):
    form = GiftForm
    list_display = ("icon", "id", "name", "price", "currency", "lane", "effect_summary", "active")
    list_display_links = ("id",)
    fieldsets = (
        (None, {"fields": ("id", "name", "price", "currency", "lane", "active")}),
        (_("Icon"), {"fields": ("icon", "icon_url", "new_icon")}),
        (_("Effect"), {"fields": ("preview", "new_effect", "duration_ms", "remove_effect")}),
    )
    readonly_fields = ("icon", "preview")
    list_filter = ("active", "lane")
    search_fields = ("name",)
    ordering = ("price", "id")

    @property
    def media(self) -> Any:
        return super().media + forms.Media(js=[Script("giftroom/preview.js", type="module")])

    @admin.display(description=_("Icon"))
    def icon(self, gift: Gift) -> str:
        image = '<img src="{}" alt="" width="32" height="32">'
        return format_html(image, gift.icon_url) if gift.icon_url else "-"

    @admin.display(description=_("Effect"))
    def effect_summary(self, gift: Gift) -> str | None:
        return "{format}, {duration_ms} ms".format(**gift.effect) if gift.effect else None

    @admin.display(description=_("Preview"))
    def preview(self, gift: Gift) -> str:
        context = {"effect": json.dumps(gift.effect), "summary": self.effect_summary(gift)}
        return render_to_string("office/effect_preview.html", context) if gift.effect else "-"


@admin.register(Currency)
class CurrencyAdmin(MirroredAdmin):
    list_display = ("id", "mid_tier_from", "top_tier_from", "share_bps", "hold_days")


@admin.register(Policy)
class PolicyAdmin(SingletonAdmin):
    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [] if request.user.has_perm("gifts.change_large_refund") else ["large_refund_from"]
