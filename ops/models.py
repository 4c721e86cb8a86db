from django.db import models


class Reconciliation(models.Model):
    """The report of one run."""

    class Result(models.TextChoices):
        RUNNING = "running"
        CLEAN = "clean"
        REPAIRED = "repaired"
        DIFFERENCES = "differences"
        INCOMPLETE = "incomplete"

    started_at = models.DateTimeField(auto_now_add=True, db_index=True)
    finished_at = models.DateTimeField(null=True)
    full = models.BooleanField("whole ledger")
    result = models.CharField(max_length=12, choices=Result, default=Result.RUNNING)
    entries = models.BigIntegerField(default=0)
    balances = models.BigIntegerField(default=0)
    cached_wallets = models.BigIntegerField(default=0)
    busy_wallets = models.BigIntegerField(default=0)
    notes = models.TextField(db_collation="utf8mb4_bin")

    def __str__(self) -> str:
        return f"Reconciliation {self.pk}"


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
