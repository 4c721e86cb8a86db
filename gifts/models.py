"""The control database: what can be sent, where, by whom and within which limits."""

from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models, transaction

from gifts.inputs import ID_PATTERN, ID_RULE
from wallet.models import ascii_field
from wallet.transfers import MAX_AMOUNT

_AMOUNT = [MinValueValidator(1), MaxValueValidator(MAX_AMOUNT)]


def id_field(max_length: int = 64, **options: Any) -> "models.CharField[str, str]":
    validator = RegexValidator(ID_PATTERN, f"Use {ID_RULE}")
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
    FULLSCREEN = "fullscreen"
    BANNER = "banner"
    COMBO = "combo"


class Gift(Revised):
    id = id_field(primary_key=True)
    name = text_field(100)
    price = models.BigIntegerField(validators=_AMOUNT)
    currency = id_field(32, default="diamond")
    lane = models.CharField(max_length=10, choices=Lane)
    active = models.BooleanField(default=True)
    icon_url = text_field(500, blank=True)
    effect = models.JSONField(null=True, editable=False)
    demo = models.BooleanField(default=False, editable=False)

    def __str__(self) -> str:
        return self.name


class Asset(models.Model):
    name = ascii_field(80, primary_key=True)  # the content's SHA-256, and an extension
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.name


class Room(Revised):
    id = id_field(primary_key=True)
    streamer = id_field()
    cohosts = models.JSONField(default=list, editable=False)
    title = text_field(200, blank=True)
    core = models.BooleanField(default=False)
    heat = models.PositiveBigIntegerField(null=True, blank=True)
    paused = models.BooleanField("paused by the platform", default=False)
    paused_by_staff = models.BooleanField(default=False, help_text="The API cannot lift this.")
    sends_per_second = models.PositiveIntegerField(
        null=True, blank=True, help_text="Leave empty to use the policy's limit."
    )
    overlay_digest = ascii_field(64, default="", editable=False)
    demo = models.BooleanField(default=False, editable=False)

    def __str__(self) -> str:
        return self.title or self.id

    @property
    def is_paused(self) -> bool:
        return self.paused or self.paused_by_staff

    def heat_with(self, viewers: int) -> int:
        return viewers if self.heat is None else self.heat


class Currency(Revised):
    """A currency without a row here has these defaults."""

    id = id_field(32, primary_key=True)
    mid_tier_from = models.BigIntegerField(default=100, validators=_AMOUNT)
    top_tier_from = models.BigIntegerField(default=1000, validators=_AMOUNT)
    share_bps = models.PositiveIntegerField(
        "streamer's share",
        default=5000,
        validators=[MaxValueValidator(10_000)],
        help_text="In basis points: 5000 is half. It is fixed on each gift when that is sent.",
    )

    class Meta:
        verbose_name_plural = "currencies"

    def __str__(self) -> str:
        return self.id

    def tier_of(self, price: int) -> str:
        if price >= self.top_tier_from:
            return "top"
        return "mid" if price >= self.mid_tier_from else "low"


class Policy(Revised):
    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    most_per_send = models.BigIntegerField(default=10_000, validators=_AMOUNT)
    sends_per_user_minute = models.PositiveIntegerField(
        "sends per user, room and minute",
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(60_000)],
    )
    sends_per_room_second = models.PositiveIntegerField(
        "sends per room and second", default=10_000, validators=[MinValueValidator(1)]
    )

    class Meta:
        verbose_name_plural = "policy"

    def __str__(self) -> str:
        return "Sending limits"


class ApiKey(Revised):
    id = ascii_field(64, primary_key=True, editable=False)  # SHA-256 of the key
    name = text_field(100, unique=True)
    scopes = models.JSONField(default=list)
    revoked = models.BooleanField(default=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return self.name
