from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from gifts.models.base import Revised, id_field, text_field
from wallet.models import ascii_field


class Streamer(Revised):
    """A streamer without a row, or without a currency in it, has that currency's share."""

    id = id_field(primary_key=True)
    shares = models.JSONField(default=dict)  # basis points by currency

    def __str__(self) -> str:
        return self.id


class Payout(models.Model):
    """Says that the platform pays this much of a streamer's share. Triggers keep it as it is."""

    id = ascii_field(32, primary_key=True)
    streamer = id_field(verbose_name=_("streamer"))
    key = ascii_field(255)
    content = ascii_field(20)  # digest of what was asked, to tell a repeat from a reused key
    currency = id_field(32, verbose_name=_("currency"))
    amount = models.PositiveBigIntegerField(_("amount"))
    reference = text_field(200, blank=True, verbose_name=_("reference"))
    actor = text_field(200, verbose_name=_("who"))
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = _("payout")
        verbose_name_plural = _("payouts")
        default_permissions = ("add", "view")
        constraints = (
            models.UniqueConstraint(fields=["streamer", "key"], name="one_payout_a_key"),
        )

    def __str__(self) -> str:
        return self.id
