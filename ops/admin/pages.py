"""Pages that stand on no model."""

from collections.abc import Callable
from datetime import date
from functools import wraps
from http import HTTPStatus
from typing import Any, TypeVar, cast

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import path, reverse
from django.utils.translation import gettext_lazy as _

from gifts.admin.base import ReadOnlyAdmin, require, show
from gifts.inputs import DEFAULT_CURRENCY
from gifts.models import known_currencies
from ops.reach import OutOfReach
from ops.staff.site import BackOffice

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


def page(route: str, permission: str) -> Callable[[View], View]:
    """Serves a view under its function's name. A shard that is out of reach is named."""
    site = cast(BackOffice, admin.site)

    def register(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> Any:
            require(request, permission)
            try:
                return view(request, **arguments)
            except OutOfReach as outage:
                response = show(request, "out_of_reach", _("Out of reach"), down=outage.names)
                if request.method == "POST":
                    response.status_code = HTTPStatus.SERVICE_UNAVAILABLE
                return response

        site.pages.append(path(route, site.admin_view(guarded), name=view.__name__))
        return view

    return register


def staff_of(request: HttpRequest) -> User:
    return cast(User, request.user)


def wallet_url(user: str) -> str:
    return reverse("admin:wallet", query={"user": user})


class CurrencyField(forms.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            choices=lambda: [(name, name) for name in sorted(known_currencies())],
            **{"label": _("Currency"), "initial": DEFAULT_CURRENCY, **options},
        )


class DayField(forms.DateField):
    widget = forms.DateInput({"type": "date"}, "%Y-%m-%d")
    input_formats = ("%Y-%m-%d",)
    default_validators = [  # noqa: RUF012
        MinValueValidator(date(2000, 1, 1)),
        MaxValueValidator(date(2999, 1, 1)),
    ]


class DaysForm(forms.Form):
    MOST_DAYS = 3660

    first = DayField(label=_("From"))
    last = DayField(label=_("To"))

    def clean(self) -> None:
        if not self.errors:
            span = self.cleaned_data["last"] - self.cleaned_data["first"]
            if not 0 <= span.days < self.MOST_DAYS:
                raise forms.ValidationError(
                    _("The last day must follow the first, within ten years.")
                )


class ReportAdmin(ReadOnlyAdmin):
    """A list as Django makes it, whose rows each have a page of their own making."""

    def show_one(self, request: HttpRequest, obj: Any) -> HttpResponse:
        raise NotImplementedError

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if obj := self.get_object(request, object_id):
            return self.show_one(request, obj)
        raise Http404
