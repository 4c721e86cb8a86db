from typing import Any

import msgspec
from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from gifts.admin.base import posted, show
from ops.admin.pages import CurrencyField, ReportAdmin, page, staff_of
from ops.models import BalanceImport
from ops.moving import uploads
from ops.moving.importing import Report
from ops.templatetags.office import status_badge


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("CSV file"),
        max_length=255,
        help_text=_("With the columns user and balance, and optionally currency. Up to 200 MB."),
    )
    currency = CurrencyField(help_text=_("For a file without that column."))

    def clean_file(self) -> Any:
        if self.cleaned_data["file"].size > uploads.MAX_BYTES:
            raise forms.ValidationError(_("Split this file, or import it by command."))
        return self.cleaned_data["file"]


@page("ops/balanceimport/upload/", "ops.add_balanceimport")
def upload_balances(request: HttpRequest) -> HttpResponse:
    form = UploadForm(posted(request), request.FILES or None)
    if form.is_valid():
        upload = uploads.take_upload(**form.cleaned_data, staff=staff_of(request))
        return redirect("admin:ops_balanceimport_change", upload.pk)
    words = {
        "intro": _("This is a dry run. Nothing is credited until a second person approves it."),
        "button": _("Check the file"),
        "back": "../",
    }
    return show(request, "ask", _("Import balances"), form=form, **words)


@page("ops/balanceimport/<int:number>/decide/", "ops.add_balanceimport")
@require_POST
def decide_import(request: HttpRequest, number: int) -> HttpResponse:
    upload = get_object_or_404(BalanceImport, pk=number)
    if not uploads.decide(upload, staff_of(request), approves="approve" in request.POST):
        messages.warning(request, _("This is decided already, or is not yours to approve."))
    return redirect("admin:ops_balanceimport_change", number)


@admin.register(BalanceImport)
class ImportAdmin(ReportAdmin):
    list_display = ("name", "state", "asked_by", "asked_at", "decided_by")
    list_select_related = ("asked_by", "decided_by")
    change_list_template = "office/imports.html"

    @admin.display(description=_("status"))
    def state(self, upload: BalanceImport) -> str:
        return status_badge(upload.status, upload.get_status_display())

    def show_one(self, request: HttpRequest, obj: BalanceImport) -> HttpResponse:
        return show(request, "import", obj, upload=obj, report=msgspec.convert(obj.report, Report))
