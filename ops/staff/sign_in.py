"""The second step of signing in, and setting it up the first time."""

import time
import unicodedata
from base64 import b32encode
from textwrap import wrap
from typing import Any

import django_otp
import segno
from axes.helpers import get_client_ip_address
from axes.models import AccessAttempt
from axes.utils import reset as unlock
from django import forms
from django.conf import settings
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth import SESSION_KEY, logout
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django_otp.plugins.otp_static.models import StaticDevice, StaticToken
from django_otp.plugins.otp_totp.models import TOTPDevice

from gifts import trail
from gifts.trail import Action

RECOVERY_CODES = 8
MOST_FAILURES_PER_ADDRESS = 30
DEMO_DOMAIN = "@demo.invalid"  # of the e-mail address that marks an account of the demo
# The time allowed between the two steps.
PASSWORD_LASTS_S = 900


class PasswordForm(AdminAuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if user.email.endswith(DEMO_DOMAIN) and not settings.DEMO:
            raise self.get_invalid_login_error()


class CodeForm(forms.Form):
    code = forms.CharField(
        label=_("Code"),
        max_length=40,
        widget=forms.TextInput({"autocomplete": "one-time-code", "autofocus": True}),
    )

    def clean_code(self) -> str:
        return "".join(unicodedata.normalize("NFKC", self.cleaned_data["code"]).lower().split())


def owes_second_factor(request: HttpRequest) -> bool:
    user: Any = request.user
    return not user.is_verified() and (not settings.DEMO or django_otp.user_has_device(user))


def is_guessing(request: HttpRequest) -> bool:
    """django-axes counts for each name, which does not stop one address from trying many."""
    recent = AccessAttempt.objects.filter(
        ip_address=get_client_ip_address(request),
        attempt_time__gt=timezone.now() - settings.AXES_COOLOFF_TIME,
    )
    failures = recent.aggregate(all=Sum("failures_since_start"))["all"] or 0
    return failures >= MOST_FAILURES_PER_ADDRESS


def note_password(request: HttpRequest) -> None:
    request.session["password_at"] = time.time()
    request.session.pop("enrolling", None)
    _record(request, Action.SIGN_IN, factor="password")


@never_cache
def second_factor(request: HttpRequest) -> HttpResponse:
    user = request.user
    if not isinstance(user, User) or not user.is_staff:
        return redirect("admin:login")
    if not owes_second_factor(request):
        return redirect(_destination(request))
    if time.time() > request.session.get("password_at", 0) + PASSWORD_LASTS_S:
        logout(request)
        return redirect(_destination(request))
    form = CodeForm(request.POST if request.method == "POST" else None)
    return (_verify if django_otp.user_has_device(user) else _enrol)(request, user, form)


def _verify(request: HttpRequest, user: User, form: CodeForm) -> HttpResponse:
    if form.is_valid():
        code = form.cleaned_data["code"]
        from_app = code.isdecimal() and len(code) <= 6
        devices = (TOTPDevice if from_app else StaticDevice).objects.devices_for_user(user, True)
        if _accepts(request, devices.first(), form):
            _record(request, Action.SIGN_IN, factor="app" if from_app else "recovery code")
            return redirect(_destination(request))
    return _page(request, "second_factor", _("Enter your code"), form=form)


def _enrol(request: HttpRequest, user: User, form: CodeForm) -> HttpResponse:
    # The secret belongs to this session, so an earlier one that saw the page shares nothing.
    device = TOTPDevice.objects.filter(user=user, pk=request.session.get("enrolling")).first()
    if device is None:
        TOTPDevice.objects.filter(user=user, confirmed=False).delete()
        device = TOTPDevice.objects.create(user=user, name="app", confirmed=False)
        request.session["enrolling"] = device.pk
    if form.is_valid() and _accepts(request, device, form):
        with transaction.atomic():
            TOTPDevice.objects.filter(pk=device.pk).update(confirmed=True)
            codes = _new_recovery_codes(user)
            _record(request, Action.ENROL)
        onward = _destination(request)
        return _page(request, "recovery_codes", _("Keep these codes"), codes=codes, onward=onward)
    picture = segno.make(device.config_url).svg_data_uri(scale=4, light="white")
    secret = " ".join(wrap(b32encode(device.bin_key).decode(), 4))
    title = _("Set up your second factor")
    return _page(request, "enrol", title, form=form, picture=picture, secret=secret)


def _accepts(request: HttpRequest, device: Any, form: CodeForm) -> bool:
    """Each wrong code doubles the wait before the next is looked at."""
    throttle = device and device.verify_is_allowed()[1]
    if throttle:
        wait_s = int((throttle["locked_until"] - timezone.now()).total_seconds()) + 1
        form.add_error("code", _("Too many wrong codes. Try again in %s s.") % wait_s)
    elif device and django_otp.verify_token(
        request.user, device.persistent_id, form.cleaned_data["code"]
    ):
        request.session.cycle_key()
        django_otp.login(request, device)
    else:
        form.add_error("code", _("This code is wrong, or has been used."))
    return not form.errors


def _new_recovery_codes(user: User) -> list[str]:
    device = StaticDevice.objects.create(user=user, name="recovery codes")
    codes = [StaticToken.random_token() for _number in range(RECOVERY_CODES)]
    StaticToken.objects.bulk_create(StaticToken(device=device, token=code) for code in codes)
    return codes


@transaction.atomic
def reset_sign_in(user: User, *, actor: str) -> None:
    """Signs the user out everywhere and lifts a lock-out. They then set a second factor up anew."""
    for device in list(django_otp.devices_for_user(user, confirmed=None)):
        device.delete()
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()
    unlock(username=user.username)
    trail.record(actor, Action.RESET_SIGN_IN, f"staff:{user.username}")


def _record(request: HttpRequest, action: Action, **details: str) -> None:
    name, address = request.user.get_username(), request.META.get("REMOTE_ADDR")
    trail.record(name, action, f"staff:{name}", address=address, **details)


def _destination(request: HttpRequest) -> str:
    wanted = request.GET.get("next", "")
    is_own = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_own else reverse("admin:index")


def _page(request: HttpRequest, template: str, title: object, **context: object) -> HttpResponse:
    return render(request, f"office/{template}.html", {"title": title, **context})
