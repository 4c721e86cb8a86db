"""An import from the admin: uploaded, checked by the worker, approved, and then credited."""

import tempfile
import time
from functools import partial

import msgspec
from django.contrib.auth.models import User
from django.core.files.uploadedfile import UploadedFile
from django.db import DEFAULT_DB_ALIAS, transaction

from gifts import trail
from gifts.trail import Action
from ops.models import BalanceImport
from ops.moving.importing import Report, import_balances
from wallet.books.bulk import Probe
from wallet.named_locks import named_lock

Status = BalanceImport.Status

CHUNK_BYTES = 2**20
MAX_BYTES = 200 * 2**20

_DUE = BalanceImport.objects.filter(status__in=[Status.CHECKING, Status.RUNNING])
_is_any_due = Probe(_DUE)


@transaction.atomic
def take_upload(file: "UploadedFile[bytes]", currency: str, staff: User) -> BalanceImport:
    upload = BalanceImport.objects.create(name=file.name or "", currency=currency, asked_by=staff)
    for content in iter(partial(file.read, CHUNK_BYTES), b""):
        upload.chunks.create(content=content)
    trail.record(staff.username, Action.ADD, f"import:{upload.pk}", file=upload.name)
    return upload


@transaction.atomic
def decide(upload: BalanceImport, staff: User, *, approves: bool) -> bool:
    """False if somebody decided first, or if the approver is who uploaded it."""
    waiting = BalanceImport.objects.filter(pk=upload.pk, status=Status.WAITING)
    if approves:
        waiting = waiting.exclude(asked_by=staff)
    if not waiting.update(status=Status.RUNNING if approves else Status.REJECTED, decided_by=staff):
        return False
    if not approves:
        upload.chunks.all().delete()
    action = Action.IMPORT if approves else Action.REJECT
    trail.record(staff.username, action, f"import:{upload.pk}", amounts=upload.report["amounts"])
    return True


def work_on_next() -> None:
    """After an outage or a crash it starts again from the top, which credits nothing twice."""
    if _is_any_due():
        with named_lock(DEFAULT_DB_ALIAS, "imports"):
            if upload := _DUE.first():
                _work_on(upload)


def _work_on(upload: BalanceImport) -> None:
    row, dry_run = BalanceImport.objects.filter(pk=upload.pk), upload.status == Status.CHECKING
    due_s = 0.0

    def progress(report: Report) -> None:
        nonlocal due_s
        if time.monotonic() >= due_s:
            due_s = time.monotonic() + 1
            row.update(report=msgspec.to_builtins(report))

    with tempfile.TemporaryFile() as file:
        for chunk in upload.chunks.order_by("pk").values_list("pk", flat=True):
            file.write(upload.chunks.get(pk=chunk).content)
        file.seek(0)
        report = import_balances(file, upload.currency, progress, dry_run=dry_run)
    is_due = dry_run and report.new
    status = Status.FAILED if report.problems else Status.WAITING if is_due else Status.DONE
    with transaction.atomic():
        row.update(status=status, report=msgspec.to_builtins(report))
        if status != Status.WAITING:
            upload.chunks.all().delete()
