from django.contrib import admin
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from gifts import trail
from gifts.admin.base import actor_of, show
from gifts.trail import Action
from ops.admin.pages import ReportAdmin, page
from ops.models import Reconciliation
from ops.reports import exports
from ops.reports.reconciliation import ask_for_run
from ops.reports.spreadsheet import csv_response
from ops.templatetags.office import number, status_badge

FINDINGS_SHOWN = 100


@admin.register(Reconciliation)
class ReconciliationAdmin(ReportAdmin):
    list_display = ("started_at", "state", "scope", "entries_read", "wallets_compared")
    list_filter = ("result",)
    change_list_template = "office/reconciliations.html"

    @admin.display(description=_("result"))
    def state(self, report: Reconciliation) -> str:
        return status_badge(report.result, report.get_result_display())

    @admin.display(description=_("Reads"))
    def scope(self, report: Reconciliation) -> object:
        return _("The whole ledger") if report.full else _("What was new")

    @admin.display(description=_("entries"))
    def entries_read(self, report: Reconciliation) -> str:
        return number(report.entries)

    @admin.display(description=_("cached wallets"))
    def wallets_compared(self, report: Reconciliation) -> str:
        return number(report.cached_wallets)

    def show_one(self, request: HttpRequest, obj: Reconciliation) -> HttpResponse:
        return show(
            request,
            "reconciliation",
            obj,
            report=obj,
            scope=self.scope(obj),
            findings=obj.findings.order_by("repaired", "pk")[:FINDINGS_SHOWN],
            open=obj.findings.filter(repaired=False).count(),
            repaired=obj.findings.filter(repaired=True).count(),
        )


@page("ops/reconciliation/run/", "ops.add_reconciliation")
@require_POST
def reconcile_now(request: HttpRequest) -> HttpResponse:
    report = ask_for_run(full="full" in request.POST, actor=actor_of(request))
    return redirect("admin:ops_reconciliation_change", report.pk)


@page("ops/reconciliation/<int:pk>/findings.csv", "ops.view_reconciliation")
def findings_csv(request: HttpRequest, pk: int) -> StreamingHttpResponse:
    report = get_object_or_404(Reconciliation, pk=pk)
    trail.record(actor_of(request), Action.EXPORT, f"reconciliation:{pk}")
    return csv_response(f"reconciliation-{pk}.csv", *exports.findings(report))
