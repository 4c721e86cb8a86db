"""Accounts, groups and the audit trail."""

from typing import Any

import django_otp
from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from gifts.admin.base import AuditedAdmin, ReadOnlyAdmin, actor_of
from gifts.models import StaffAction
from gifts.trail import Action
from ops.staff.groups import READY_MADE
from ops.staff.sign_in import reset_sign_in
from ops.templatetags.office import action_name, facts

admin.site.unregister([User, Group])


@admin.register(User)
class AccountAdmin(AuditedAdmin, auth_admin.UserAdmin[User]):
    """The trail names accounts, so one is deactivated, and never deleted or renamed."""

    list_display = (
        "username",
        "jobs",
        "is_superuser",
        "has_second_factor",
        "is_active",
    )
    list_filter = ("groups", "is_active")
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)
    fieldsets = (
        (None, {"fields": ("username", "password", "first_name", "email")}),
        (_("Permissions"), {"fields": ("is_active", "is_superuser", "groups", "user_permissions")}),
    )
    filter_horizontal = ("user_permissions",)
    formfield_overrides = {models.ManyToManyField: {"widget": forms.CheckboxSelectMultiple}}  # noqa: RUF012
    actions = ("reset_second_factor",)

    def subject_of(self, obj: User) -> str:
        return f"staff:{obj.username}"

    def construct_change_message(
        self, request: HttpRequest, form: Any, *args: Any, **kwargs: Any
    ) -> Any:
        # Django's form reports no change when it disables the password.
        if isinstance(form, self.change_password_form):
            return {"password": None}
        return super().construct_change_message(request, form, *args, **kwargs)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["username"] if obj else []

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True  # viewers have no account here
        obj.save()

    @admin.display(description=_("Groups"))
    def jobs(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

    @admin.display(description=_("Second factor"), boolean=True)
    def has_second_factor(self, user: User) -> bool:
        return bool(django_otp.user_has_device(user))

    @admin.action(description=_("Reset the second factor, and unlock"), permissions=["change"])
    def reset_second_factor(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            reset_sign_in(user, actor=actor_of(request))
        self.message_user(request, _("They will set up a second factor at their next sign-in."))


@admin.register(Group)
class GroupAdmin(AuditedAdmin, auth_admin.GroupAdmin):
    """An edit to a ready-made group would not outlast the next migration."""

    def subject_of(self, obj: Group) -> str:
        return f"group:{obj.name}"

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and obj.name in READY_MADE) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and obj.name in READY_MADE) and super().has_delete_permission(request, obj)


class ByAction(admin.SimpleListFilter):
    title = _("action")
    parameter_name = "did"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Action.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[StaffAction]) -> Any:
        return queryset.filter(action=self.value()) if self.value() in Action.values else queryset


@admin.register(StaffAction)
class TrailAdmin(ReadOnlyAdmin):
    list_display = ("at", "actor", "did", "subject", "reason", "more")
    list_display_links = None
    list_filter = (ByAction,)
    sortable_by = ()
    search_fields = ("actor",)
    search_help_text = _("An account's name, or a subject such as user:alice or room:lobby.")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        text = search_term.strip()
        # One index or the other: with both, MySQL sorts all that a busy account ever did.
        if text and not queryset.filter(actor=text).exists():
            return queryset.filter(subject__in=[text, f"user:{text}", f"room:{text}"]), False
        return queryset.filter(actor=text) if text else queryset, False

    @admin.display(description=_("action"))
    def did(self, action: StaffAction) -> str:
        return action_name(action.action)

    @admin.display(description=_("details"))
    def more(self, action: StaffAction) -> str:
        return facts(action.details)
