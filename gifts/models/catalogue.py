from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.inputs import DEFAULT_CURRENCY
from gifts.models.base import Revised, id_field, text_field
from wallet.models import ascii_field
from wallet.transfers import MAX_AMOUNT

_AMOUNT = [MinValueValidator(1), MaxValueValidator(MAX_AMOUNT)]


class Lane(models.TextChoices):
    FULLSCREEN = "fullscreen", _("Full screen")
    BANNER = "banner", _("Banner")
    COMBO = "combo", _("Combo")


class Gift(Revised):
    id = id_field(primary_key=True, verbose_name=_("id"))
    name = text_field(100, verbose_name=_("name"))
    price = models.BigIntegerField(_("price"), validators=_AMOUNT)
    currency = id_field(32, default=DEFAULT_CURRENCY, verbose_name=_("currency"))
    lane = models.CharField(_("lane"), max_length=10, choices=Lane)
    active = models.BooleanField(_("on sale"), default=True)
    icon_url = text_field(500, blank=True, verbose_name=_("icon address"))
    effect = models.JSONField(null=True, editable=False)
    demo = models.BooleanField(default=False, editable=False)

    class Meta:
        verbose_name = _("gift")
        verbose_name_plural = _("gifts")

    def __str__(self) -> str:
        return self.name


class Asset(models.Model):
    name = ascii_field(80, primary_key=True)  # the content's SHA-256, and an extension
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.name


class Currency(Revised):
    """A currency without a row here has these defaults."""

    id = id_field(32, primary_key=True, verbose_name=_("id"))
    mid_tier_from = models.BigIntegerField(_("mid tier from"), default=100, validators=_AMOUNT)
    top_tier_from = models.BigIntegerField(_("top tier from"), default=1000, validators=_AMOUNT)
    share_bps = models.PositiveIntegerField(
        _("streamer's share"),
        default=5000,
        validators=[MaxValueValidator(10_000)],
        help_text=_("In basis points: 5000 is half. It is fixed on each gift when that is sent."),
    )
    hold_days = models.PositiveSmallIntegerField(
        _("days before a gift can be paid out"), default=7, validators=[MaxValueValidator(3650)]
    )

    class Meta:
        verbose_name = _("currency")
        verbose_name_plural = _("currencies")

    def __str__(self) -> str:
        return self.id

    def tier_of(self, price: int) -> str:
        if price >= self.top_tier_from:
            return "top"
        return "mid" if price >= self.mid_tier_from else "low"


class Policy(Revised):
    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    most_per_send = models.BigIntegerField(
        _("most for one send"), default=10_000, validators=_AMOUNT
    )
    sends_per_user_minute = models.PositiveIntegerField(
        _("sends per user, room and minute"),
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(60_000)],
    )
    sends_per_room_second = models.PositiveIntegerField(
        _("sends per room and second"), default=10_000, validators=[MinValueValidator(1)]
    )
    large_refund_from = models.BigIntegerField(
        _("large refund from"),
        default=5000,
        validators=_AMOUNT,
        help_text=_("From here a refund takes a second person, or the scope large_refunds."),
    )
    spared_heat_from = models.PositiveBigIntegerField(
        _("heat that is spared"),
        default=10_000,
        validators=[MinValueValidator(1)],
        help_text=_("Heavy degradation pauses only rooms with less heat than this."),
    )
    score_currency = id_field(
        32,
        default=DEFAULT_CURRENCY,
        verbose_name=_("currency of leaderboards and battles"),
        help_text=_("Rooms are shown its leaderboards. The API can ask for any other."),
    )

    class Meta:
        verbose_name = verbose_name_plural = _("limits")
        permissions = (("change_large_refund", "Can change when a refund takes a second person"),)

    def __str__(self) -> str:
        return str(_("Limits"))


def known_currencies() -> set[str]:
    on_sale = Gift.objects.values_list("currency", flat=True).distinct()
    return {DEFAULT_CURRENCY, *on_sale, *Currency.objects.values_list("id", flat=True)}
