import secrets
from base64 import b64encode

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.models.base import id_field, text_field
from wallet.models import ascii_field
from wallet.transfers import now_ms

MOST_EVENTS = 2000
SECRET_PATTERN = r"^whsec_([A-Za-z0-9+/]{4}){8,21}([A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)?$(?!\n)"  # noqa: S105


def new_secret() -> str:
    return "whsec_" + b64encode(secrets.token_bytes(32)).decode()


class EventType(models.TextChoices):
    GIFT_CONFIRMED = "gift.confirmed", "gift.confirmed"
    GIFT_REFUNDED = "gift.refunded", "gift.refunded"
    GIFT_VOIDED = "gift.voided", "gift.voided"
    TOPUP_CREDITED = "topup.credited", "topup.credited"
    TOPUP_CHARGED_BACK = "topup.charged_back", "topup.charged_back"
    BATTLE_FINISHED = "battle.finished", "battle.finished"


class Webhook(models.Model):
    id = id_field(primary_key=True, verbose_name=_("id"))
    url = ascii_field(500, verbose_name=_("address"))
    secret = ascii_field(
        100,
        default=new_secret,
        verbose_name=_("secret"),
        validators=[RegexValidator(SECRET_PATTERN)],
    )
    types = models.JSONField(_("events"), default=list)  # none stands for all
    batch_size = models.PositiveSmallIntegerField(
        _("most events in a request"),
        default=MOST_EVENTS,
        validators=[MinValueValidator(1), MaxValueValidator(MOST_EVENTS)],
    )
    active = models.BooleanField(
        _("active"), default=True, help_text=_("While it is not, its events wait in the ledger.")
    )
    created_ms = models.BigIntegerField(default=now_ms, editable=False)

    class Meta:
        verbose_name = _("webhook")
        verbose_name_plural = _("webhooks")

    def __str__(self) -> str:
        return self.id


class WebhookCursor(models.Model):
    """How far a source's events have been put into deliveries."""

    pk = models.CompositePrimaryKey("webhook_id", "source")
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="cursors")
    source = ascii_field(32)
    seq = models.BigIntegerField()
    booked_ms = models.BigIntegerField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.webhook_id} in {self.source}"


class Delivery(models.Model):
    """A batch of events, named by where they lie in their source. It stores none of them."""

    class Status(models.TextChoices):
        PENDING = "pending", _("To be sent")
        DELIVERED = "delivered", _("Delivered")
        SKIPPED = "skipped", _("Skipped")

    id = ascii_field(32, primary_key=True)
    webhook = models.ForeignKey(
        Webhook, models.CASCADE, related_name="deliveries", verbose_name=_("webhook")
    )
    source = ascii_field(32)
    after_seq = models.BigIntegerField()
    after_ms = models.BigIntegerField()
    span = models.PositiveIntegerField()
    types = models.JSONField()
    events = models.PositiveIntegerField(_("events"))
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.PENDING)
    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    due_ms = models.BigIntegerField()  # while an attempt lasts, when another worker may take over
    outcome = text_field(300, default="", verbose_name=_("last answer"))

    class Meta:
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        default_permissions = ("view",)
        permissions = (("replay_delivery", "Can replay and skip deliveries"),)
        indexes = (models.Index(fields=["status", "webhook", "source"], name="delivery_by_status"),)

    def __str__(self) -> str:
        return self.id
