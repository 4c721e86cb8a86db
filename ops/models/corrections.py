from django.contrib.auth.models import User
from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.models import text_field
from wallet.models import ascii_field


class Correction(models.Model):
    """Staff's request to refund a user's orders, adjust their balance, or reverse a top-up."""

    class Kind(models.TextChoices):
        REFUND = "refund", _("Refund")
        ADJUSTMENT = "adjustment", _("Adjustment")
        CHARGEBACK = "chargeback", _("Chargeback")

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting for approval")
        RUNNING = "running", _("In progress")
        DONE = "done", _("Done")
        REJECTED = "rejected", _("Rejected")
        FAILED = "failed", _("Failed")

    form_id = models.UUIDField(unique=True)  # so that a form that is sent twice asks once
    kind = models.CharField(_("kind"), max_length=12, choices=Kind)
    user = ascii_field(64, db_index=True, verbose_name=_("user"))
    bucket = models.PositiveSmallIntegerField()
    amounts = models.JSONField()  # by currency; negative where coins are taken
    orders = models.PositiveIntegerField(_("orders"), default=0)
    entry_id = ascii_field(32, default="")  # an adjustment's own, or a chargeback's top-up's
    reason = text_field(500, verbose_name=_("reason"))
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+", verbose_name=_("asked by"))
    asked_at = models.DateTimeField(_("asked at"), auto_now_add=True)
    status = models.CharField(_("status"), max_length=12, choices=Status, db_index=True)
    decided_by = models.ForeignKey(
        User, models.PROTECT, null=True, related_name="+", verbose_name=_("decided by")
    )
    decided_at = models.DateTimeField(null=True)
    note = text_field(500, default="")  # why it was rejected, or failed

    class Meta:
        verbose_name = _("refund or adjustment")
        verbose_name_plural = _("refunds and adjustments")
        default_permissions = ("add", "view")
        permissions = (("approve_correction", "Can approve another's refund or adjustment"),)
        constraints = (
            models.CheckConstraint(
                condition=models.Q(status="rejected") | ~models.Q(decided_by=models.F("asked_by")),
                name="approved_by_a_second_person",
            ),
        )

    def __str__(self) -> str:
        return f"{self.get_kind_display()} {self.pk}"


class RefundPart(models.Model):
    """As many orders as one transaction refunds. They are the ones that the preview showed."""

    correction = models.ForeignKey(Correction, models.CASCADE, related_name="parts")
    order_ids = models.JSONField()
    size = models.PositiveIntegerField()
    # Null until it is done. These leave out what somebody else refunded first.
    refunded = models.PositiveIntegerField(null=True)
    amounts = models.JSONField(default=dict)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"part {self.pk}"
