from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from ops.models import Finding, Reconciliation


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Reconciliation)
class ReconciliationAdmin(ReadOnlyAdmin):
    list_display = ("started_at", "result", "full", "entries", "cached_wallets", "differences")
    list_filter = ("result",)
    readonly_fields = ("differences",)

    def differences(self, report: Reconciliation) -> str:
        url = f"{reverse('admin:ops_finding_changelist')}?reconciliation__id__exact={report.pk}"
        return format_html('<a href="{}">{}</a>', url, report.findings.count())


@admin.register(Finding)
class FindingAdmin(ReadOnlyAdmin):
    list_display = ("subject", "shard", "check_name", "expected", "found", "repaired")
    list_filter = ("repaired",)
