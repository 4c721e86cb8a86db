from django.db import models
from django.utils.translation import gettext_lazy as _

from wallet.models import ascii_field


class Reconciliation(models.Model):
    """The report of one run."""

    class Result(models.TextChoices):
        QUEUED = "queued", _("Waiting for a worker")
        RUNNING = "running", _("In progress")
        CLEAN = "clean", _("The books hold")
        REPAIRED = "repaired", _("Repaired")
        DIFFERENCES = "differences", _("Differences")
        INCOMPLETE = "incomplete", _("Incomplete")

    started_at = models.DateTimeField(_("started at"), auto_now_add=True, db_index=True)
    finished_at = models.DateTimeField(null=True)
    full = models.BooleanField(_("whole ledger"))
    result = models.CharField(
        _("result"), max_length=12, choices=Result, default=Result.RUNNING, db_index=True
    )
    entries = models.BigIntegerField(_("entries"), default=0)
    balances = models.BigIntegerField(_("balances"), default=0)
    cached_wallets = models.BigIntegerField(_("cached wallets"), default=0)
    busy_wallets = models.BigIntegerField(default=0)
    notes = models.TextField(db_collation="utf8mb4_bin")

    class Meta:
        verbose_name = _("reconciliation")
        verbose_name_plural = _("reconciliations")

    def __str__(self) -> str:
        return _("Reconciliation %s") % self.pk


class Finding(models.Model):
    reconciliation = models.ForeignKey(Reconciliation, models.CASCADE, related_name="findings")
    shard = models.CharField(max_length=32)
    check_name = models.CharField("check", max_length=16)
    subject = models.CharField(max_length=200)
    expected = models.TextField()
    found = models.TextField()
    repaired = models.BooleanField()

    def __str__(self) -> str:
        return f"{self.shard}: {self.check_name} {self.subject}"


class Turnover(models.Model):
    """One day's sum of one sort of entry on one shard. It can be rebuilt from the ledger."""

    pk = models.CompositePrimaryKey("day", "shard", "currency", "kind", "source")
    day = models.DateField()
    shard = ascii_field(32)
    currency = ascii_field(32)
    kind = ascii_field(12)  # an entry's kind, or `voided`
    source = ascii_field(80)  # a payment's provider, or the kind of order that a refund reverses
    entries = models.BigIntegerField()
    amount = models.DecimalField(max_digits=30, decimal_places=0)
    shares = models.DecimalField(max_digits=34, decimal_places=4)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.day} {self.kind}"


class TurnoverMark(models.Model):
    """How far into a shard's ledger its turnover reaches."""

    shard = ascii_field(32, primary_key=True)
    time_zone = ascii_field(64, default="")
    seq = models.BigIntegerField(default=0)
    booked_ms = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.shard}: {self.seq}"
