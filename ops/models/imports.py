from django.contrib.auth.models import User
from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.models import text_field
from wallet.models import ascii_field


class BalanceImport(models.Model):
    """A file that was uploaded in the admin. It has a dry run, and then takes a second person."""

    class Status(models.TextChoices):
        CHECKING = "checking", _("Being checked")
        WAITING = "waiting", _("Waiting for approval")
        RUNNING = "running", _("In progress")
        DONE = "done", _("Done")
        FAILED = "failed", _("Has errors")
        REJECTED = "rejected", _("Rejected")

    name = text_field(255, verbose_name=_("file"))
    currency = ascii_field(32)
    status = models.CharField(
        _("status"), max_length=12, choices=Status, default=Status.CHECKING, db_index=True
    )
    report = models.JSONField(default=dict)
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+", verbose_name=_("asked by"))
    asked_at = models.DateTimeField(_("asked at"), auto_now_add=True)
    decided_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("decided by")
    )

    class Meta:
        verbose_name = _("import")
        verbose_name_plural = _("imports")
        default_permissions = ("add", "view")

    def __str__(self) -> str:
        return self.name


class ImportChunk(models.Model):
    """In the database, so that the web process and the worker need no shared disk."""

    upload = models.ForeignKey(BalanceImport, models.CASCADE, related_name="chunks")
    content = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"chunk {self.pk}"
