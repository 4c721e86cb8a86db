"""What every page of the admin builds on."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from gifts import trail
from gifts.inputs import is_id
from gifts.models import StaffAction
from gifts.trail import Action
from wallet.replicas import reader_of

MOST_COUNTED = 10_000


def show(request: HttpRequest, template: str, title: object, **context: object) -> HttpResponse:
    context |= {**admin.site.each_context(request), "title": title}
    return render(request, f"office/{template}.html", context)


def posted(request: HttpRequest) -> Any:
    """A form's data. `request.POST or None` would show an empty submission no errors."""
    return request.POST if request.method == "POST" else None


def id_in(request: HttpRequest, parameter: str) -> str:
    """In the query, since `..` is a valid id and no valid part of a path."""
    if is_id(text := request.GET.get(parameter, "")):
        return text
    raise Http404


def actor_of(request: HttpRequest) -> str:
    return request.user.get_username()


def require(request: HttpRequest, permission: str) -> None:
    if not request.user.has_perm(permission):
        raise PermissionDenied


def latest_actions(subject: str, count: int) -> QuerySet[StaffAction]:
    return StaffAction.objects.filter(subject=subject).order_by("-pk")[:count]


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"),
        max_length=500,
        widget=forms.Textarea({"rows": 2}),
        help_text=_("It goes into the audit trail."),
    )


class CappedPaginator(Paginator[Any]):
    """Counting a long table would be most of a page's time. Searches reach the older rows."""

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by()[:MOST_COUNTED].count())


class AuditedAdmin(admin.ModelAdmin[Any]):
    """Writes to the audit trail, with old and new values, in place of Django's editable log."""

    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """A list that is only looked at may come from the replica."""
        rows, match = super().get_queryset(request), request.resolver_match
        is_list = request.method == "GET" and match and str(match.url_name).endswith("_changelist")
        return rows.using(reader_of(DEFAULT_DB_ALIAS)) if is_list else rows

    def subject_of(self, obj: Any) -> str:
        return f"{self.opts.model_name}:{obj.pk}"

    def construct_change_message(
        self, request: HttpRequest, form: Any, *args: Any, **kwargs: Any
    ) -> Any:
        stored = {field.name for field in self.opts.get_fields()} - {"password", "secret"}
        return {
            name: [_plain(form.initial.get(name)), _plain(form.cleaned_data[name])]
            if name in stored
            else None
            for name in form.changed_data
        }

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        trail.record(actor_of(request), Action.ADD, self.subject_of(obj), changes=message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        if message:
            trail.record(actor_of(request), Action.CHANGE, self.subject_of(obj), changes=message)

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> Any:
        for obj in queryset:
            trail.record(actor_of(request), Action.DELETE, self.subject_of(obj))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": capfirst(self.opts.verbose_name_plural)})

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.POST.get("select_across") == "1":
            self.message_user(request, _("Tick the rows one page at a time."), "error")
            return None
        return super().response_action(request, *args, **kwargs)

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        obj = self.get_object(request, unquote(object_id))
        if not self.has_view_or_change_permission(request, obj):
            raise PermissionDenied
        if obj is None:
            raise Http404
        actions = latest_actions(self.subject_of(obj), 200)
        return show(request, "history", _("History of %s") % obj, actions=actions)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        # MySQL raises an error on comparing an ASCII column with any other text.
        return super().get_object(request, object_id, from_field) if object_id.isascii() else None


def _plain(value: object) -> object:
    return [str(item) for item in value] if isinstance(value, list | QuerySet) else value


class ReadOnlyAdmin(AuditedAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class MirroredAdmin(AuditedAdmin):
    """Orders name these rows and processes mirror them, so none is deleted or renamed."""

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [*self.readonly_fields, *(["id"] if obj and obj._meta.pk.editable else [])]


class SingletonAdmin(MirroredAdmin):
    """Its list is its one row."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", 1)
