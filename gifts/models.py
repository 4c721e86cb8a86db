"""The control database: what can be sent, where, by whom and within which limits."""

from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models, transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from gifts.inputs import ID_PATTERN
from wallet.models import ascii_field
from wallet.transfers import MAX_AMOUNT

_AMOUNT = [MinValueValidator(1), MaxValueValidator(MAX_AMOUNT)]


def id_field(max_length: int = 64, **options: Any) -> "models.CharField[str, str]":
    validator = RegexValidator(ID_PATTERN, _("Use 1 to 64 characters of A-Z a-z 0-9 _ . : @ | -"))
    return ascii_field(max_length, validators=[validator], **options)


def text_field(max_length: int, **options: Any) -> "models.CharField[str, str]":
    return models.CharField(max_length=max_length, db_collation="utf8mb4_general_ci", **options)


class Revision(models.Model):
    """Counts changes, so that a process learns of all of them by reading one number."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.number)

    @classmethod
    def lock(cls) -> "Revision":
        """Held until the commit, so revisions become visible in their order."""
        return cls.objects.select_for_update().get()


class Revised(models.Model):
    """A row that every process mirrors. Change it with `save()`, and never delete it."""

    revision = models.BigIntegerField(default=0, db_index=True, editable=False)

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        with transaction.atomic():
            latest = Revision.lock()
            self.revision = latest.number = latest.number + 1
            latest.save()
            super().save(*args, **kwargs)


class Lane(models.TextChoices):
    FULLSCREEN = "fullscreen", _("Full screen")
    BANNER = "banner", _("Banner")
    COMBO = "combo", _("Combo")


class Gift(Revised):
    id = id_field(primary_key=True, verbose_name=_("id"))
    name = text_field(100, verbose_name=_("name"))
    price = models.BigIntegerField(_("price"), validators=_AMOUNT)
    currency = id_field(32, default="diamond", verbose_name=_("currency"))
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


class Room(Revised):
    """What the platform says of a room. What staff say of it is a `Switch`."""

    id = id_field(primary_key=True, verbose_name=_("id"))
    streamer = id_field(verbose_name=_("streamer"), db_index=True)
    cohosts = models.JSONField(default=list, editable=False)
    title = text_field(200, blank=True, verbose_name=_("title"))
    core = models.BooleanField(_("core, says the platform"), default=False)
    heat = models.PositiveBigIntegerField(_("heat"), null=True, blank=True, db_index=True)
    paused = models.BooleanField(_("paused by the platform"), default=False)
    overlay_digest = ascii_field(64, default="", editable=False)
    demo = models.BooleanField(default=False, editable=False)

    class Meta:
        verbose_name = _("room")
        verbose_name_plural = _("rooms")

    def __str__(self) -> str:
        return self.title or self.id

    def heat_with(self, viewers: int) -> int:
        return viewers if self.heat is None else self.heat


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

    class Meta:
        verbose_name = verbose_name_plural = _("limits")

    def __str__(self) -> str:
        return str(_("Limits"))


class ApiKey(Revised):
    id = ascii_field(64, primary_key=True, editable=False)  # SHA-256 of the key
    name = text_field(100, unique=True, verbose_name=_("name"))
    scopes = models.JSONField(_("scopes"), default=list)
    revoked = models.BooleanField(_("revoked"), default=False)

    class Meta:
        verbose_name = _("API key")
        verbose_name_plural = _("API keys")
        permissions = (("give_money_scopes", "Can give an API key the scopes that move money"),)

    def __str__(self) -> str:
        return self.name


class Level(models.TextChoices):
    NORMAL = "normal", _("Normal")
    LIGHT = "light", _("Light")
    HEAVY = "heavy", _("Heavy")


class Switch(Revised):
    """In force until it is lifted or expires. The row stays, as history."""

    class Kind(models.TextChoices):
        PAUSE = "pause", _("Pause gifting")
        REDUCE_EFFECTS = "reduce_effects", _("Reduce effects")
        LIMIT = "limit", _("Change the limit")
        CORE = "core", _("Mark as core")
        LEVEL = "level", _("System level")
        AUTO_LEVEL = "auto_level", _("System level, by the controller")

    kind = models.CharField(_("switch"), max_length=16, choices=Kind)
    room = id_field(blank=True, db_index=True, verbose_name=_("room"))
    level = models.CharField(max_length=8, choices=Level, blank=True)
    sends_per_second = models.PositiveIntegerField(null=True)
    actor = text_field(200, verbose_name=_("set by"))
    reason = text_field(500, verbose_name=_("reason"))
    set_at = models.DateTimeField(_("set at"), auto_now_add=True)
    expires_at = models.DateTimeField(_("expires at"), null=True)
    lifted_by = text_field(200, blank=True, verbose_name=_("lifted by"))

    class Meta:
        verbose_name = _("switch")
        verbose_name_plural = _("switches")
        indexes = (models.Index(fields=["lifted_by", "expires_at"], name="switch_in_force"),)

    def __str__(self) -> str:
        value = self.get_level_display() if self.level else self.sends_per_second
        return self.get_kind_display() + ("" if value is None else f": {value}")

    @classmethod
    def in_force(cls) -> "models.QuerySet[Switch]":
        unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
        return cls.objects.filter(unexpired, lifted_by="")


class SparedRooms(Revised):
    """The rooms too hot for heavy degradation. Viewer counts live on the bus, which may fail."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    until_ms = models.JSONField(default=dict)  # by room

    def __str__(self) -> str:
        return ", ".join(self.until_ms)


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
