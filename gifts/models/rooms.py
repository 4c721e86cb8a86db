from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from gifts.models.base import Revised, id_field, text_field
from wallet.models import ascii_field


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
