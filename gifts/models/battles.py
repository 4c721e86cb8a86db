from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.models.base import id_field
from wallet.models import ascii_field


class Battle(models.Model):
    """Two rooms against the clock. Until it has its result, its tallies hold the scores."""

    id = id_field(primary_key=True, verbose_name=_("id"))
    left_room = id_field(db_index=True, verbose_name=_("room"))
    right_room = id_field(db_index=True, verbose_name=_("against the room"))
    currency = id_field(32, verbose_name=_("currency"))
    seconds = models.PositiveIntegerField(_("seconds"))
    starts_ms = models.BigIntegerField(db_index=True)
    ends_ms = models.BigIntegerField()  # sooner than `seconds` say, if it was ended early
    left_score = models.BigIntegerField(default=0)
    right_score = models.BigIntegerField(default=0)
    # Results are numbered without holes, which makes them a feed. Null until it has one.
    result_seq = models.BigIntegerField(null=True, unique=True)
    finished_ms = models.BigIntegerField(null=True, db_index=True)

    # Set by `with_scores`.
    left_so_far: int
    right_so_far: int

    class Meta:
        verbose_name = _("battle")
        verbose_name_plural = _("battles")
        default_permissions = ("add", "view")

    def __str__(self) -> str:
        return self.id

    @property
    def rooms(self) -> tuple[str, str]:
        return self.left_room, self.right_room

    @property
    def scores(self) -> tuple[int, int]:
        if self.result_seq is None:
            return int(self.left_so_far), int(self.right_so_far)
        return self.left_score, self.right_score

    @property
    def winner(self) -> str | None:
        if self.result_seq is None or self.left_score == self.right_score:
            return None
        return self.left_room if self.left_score > self.right_score else self.right_room


class BattleTally(models.Model):
    """A battle's scores in one shard's ledger up to `seq`. Whoever counts gets the same."""

    pk = models.CompositePrimaryKey("battle_id", "shard")
    battle = models.ForeignKey(Battle, models.CASCADE, related_name="tallies")
    shard = ascii_field(32)
    ends_ms = models.BigIntegerField()  # the bell that it was counted for
    seq = models.BigIntegerField()
    booked_ms = models.BigIntegerField()
    left_score = models.BigIntegerField(default=0)
    right_score = models.BigIntegerField(default=0)
    is_complete = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.battle_id} on {self.shard}"
