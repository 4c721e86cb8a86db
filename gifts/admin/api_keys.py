from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from gifts.admin.base import MirroredAdmin, show
from gifts.api_keys import HARMLESS_SCOPES, Scope, digest_of
from gifts.models import ApiKey
from gifts.tokens import new_api_key


@admin.register(ApiKey)
class ApiKeyAdmin(MirroredAdmin):
    list_display = ("name", "scope_names", "revoked")
    ordering = ("revoked", "name")

    def subject_of(self, obj: ApiKey) -> str:
        return f"apikey:{obj.name}"

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and obj.revoked) and super().has_change_permission(request, obj)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["name", "scopes", *(["revoked"] if obj else [])]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name"] if obj else []  # refunds name their key

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        if "scopes" in form.base_fields:
            form.base_fields["scopes"] = _scopes_field(request, obj.scopes if obj else [])
        return form

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            obj.secret = new_api_key()
            obj.id = digest_of(obj.secret)
        obj.save()

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        return show(request, "new_api_key", _("The new API key"), key=obj)

    @admin.display(description=_("scopes"))
    def scope_names(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)


def _scopes_field(request: HttpRequest, held: list[str]) -> forms.MultipleChoiceField:
    """Whoever could make a key that moves money would need no second person."""
    unrestricted = request.user.has_perm("gifts.give_money_scopes")
    offered = [s.value for s in Scope if unrestricted or s in HARMLESS_SCOPES or s in held]
    return forms.MultipleChoiceField(
        label=_("Scopes"),
        choices=[(scope, scope) for scope in offered],
        widget=forms.CheckboxSelectMultiple,
        help_text=""
        if unrestricted
        else _("An administrator can add the scopes that touch money."),
    )
