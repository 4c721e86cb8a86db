from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.models.base import Revised, text_field
from wallet.models import ascii_field


class ApiKey(Revised):
    id = ascii_field(64, primary_key=True, editable=False)  # SHA-256 of the key
    name = text_field(100, unique=True, verbose_name=_("name"))
    scopes = models.JSONField(_("scopes"), default=list)
    revoked = models.BooleanField(_("revoked"), default=False)

    class Meta:
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")
        permissions = (("give_money_scopes", "Can give an API key the scopes that touch money"),)

    def __str__(self) -> str:
        return self.name


class StaffAction(models.Model):
    """A line of the audit trail. Triggers refuse updates and deletions."""

    at = models.DateTimeField(_("time"), auto_now_add=True, db_index=True)
    actor = text_field(200, db_index=True, verbose_name=_("who"))
    action = ascii_field(32, db_index=True, verbose_name=_("action"))
    subject = models.CharField(
        _("subject"), max_length=200, db_collation="utf8mb4_bin", db_index=True
    )
    reason = text_field(500, verbose_name=_("reason"))
    details = models.JSONField(_("details"), encoder=DjangoJSONEncoder)

    class Meta:
        verbose_name = _("staff action")
        verbose_name_plural = _("audit trail")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"{self.actor}: {self.action} {self.subject}"
