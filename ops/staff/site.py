"""Django's admin, behind a second factor and arranged by job."""

from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, URLResolver, path, reverse
from django.utils.translation import gettext_lazy as _
from django.views.i18n import set_language

from gifts import trail
from gifts.trail import Action
from ops.models import Correction
from ops.staff import sign_in
from ops.staff.menu import menu_for


class BackOffice(admin.AdminSite):
    site_header = site_title = "giftroom"
    site_url = None
    index_title = _("Back office")
    login_form = sign_in.PasswordForm
    index_template = "office/index.html"

    def __init__(self) -> None:
        super().__init__()
        self.pages: list[URLPattern] = []

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("second-factor/", sign_in.second_factor, name="second_factor"),
            path("cancel-sign-in/", LogoutView.as_view(next_page="admin:login"), name="cancel"),
            path("language/", set_language, name="language"),
            *self.pages,
            *super().get_urls(),
        ]

    def has_permission(self, request: HttpRequest) -> bool:
        return super().has_permission(request) and not sign_in.owes_second_factor(request)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        menu = menu_for(request) if self.has_permission(request) else []
        return {**super().each_context(request), "menu": menu}

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        waiting = Correction.objects.filter(status=Correction.Status.WAITING)
        return super().index(
            request, {"to_approve": waiting.exclude(asked_by=request.user.pk).count}
        )

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method == "GET" and request.user.is_staff and not self.has_permission(request):
            return redirect(f"{reverse('admin:second_factor')}?{request.GET.urlencode()}")
        if request.method == "POST" and sign_in.is_guessing(request):
            return render(
                request, settings.AXES_LOCKOUT_TEMPLATE, status=HTTPStatus.TOO_MANY_REQUESTS
            )
        response = super().login(request, extra_context)
        if request.method == "POST" and response.status_code == HTTPStatus.FOUND:
            sign_in.note_password(request)
        return response

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().password_change(request, extra_context)
        if response.status_code == HTTPStatus.FOUND:
            name = request.user.get_username()
            trail.record(name, Action.CHANGE_PASSWORD, f"staff:{name}")
        return response
