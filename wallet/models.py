"""The tables of a shard. Each shard has all of them, and the control database none."""

from typing import Any, ClassVar

from django.db import models
from django.db.models import F, Q

from wallet.transfers import Kind, now_ms


def ascii_field(max_length: int, **options: Any) -> "models.CharField[str, str]":
    """Default collations would take `Ab` and `ab` for the same id."""
    return models.CharField(max_length=max_length, db_collation="ascii_bin", **options)


class Mode(models.TextChoices):
    CACHED = "cached"
    CLOSING = "closing"
    DIRECT = "direct"


class ShardState(models.Model):
    """The one row that every money transaction locks first."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    name = ascii_field(32)
    buckets = models.JSONField(default=list)
    # Rises whenever the shard starts or stops serving a bucket.
    map_version = models.BigIntegerField(default=0)
    # The buckets of a move that is under way, and the shard that is to have them.
    leaving = models.JSONField(default=list)
    leaving_for = ascii_field(32, default="")
    # While it is set, they are not served. After that time, the worker may serve them again.
    paused_until_ms = models.BigIntegerField(default=0)

    last_seq = models.BigIntegerField(default=0)
    last_booked_ms = models.BigIntegerField(default=0)

    mode = models.CharField(max_length=8, choices=Mode, default=Mode.DIRECT)
    epoch = ascii_field(16, default="")
    opened_ms = models.BigIntegerField(default=0)
    opened_on = models.BigIntegerField(default=0)  # MySQL's server id
    close_reason = models.CharField(max_length=200, default="")
    forced_direct = models.BooleanField(default=False)
    # Degradation. The shard holds its end, so that it ends on time even without a worker.
    direct_until_ms = models.BigIntegerField(default=0, db_default=0)
    # The closed epoch's journal may hold acknowledged orders that nobody has handed in.
    journal_owed = models.BooleanField(default=False)
    # How long Redis must stay healthy before the next epoch opens.
    probation_s = models.PositiveIntegerField(default=0)

    direct_second = models.BigIntegerField(default=0)
    direct_sends = models.PositiveIntegerField(default=0)

    server_id: int  # of the server that this was read from

    class Meta:
        constraints: ClassVar = [models.CheckConstraint(condition=Q(id=1), name="one_shard_state")]

    def __str__(self) -> str:
        return f"{self.name} ({self.mode})"

    @property
    def is_held_direct(self) -> bool:
        return self.forced_direct or now_ms() < self.direct_until_ms

    @property
    def served(self) -> frozenset[int]:
        return frozenset(self.buckets).difference(self.leaving if self.paused_until_ms else ())

    @property
    def has_handed_over(self) -> bool:
        return bool(self.leaving) and self.leaving[0] not in self.buckets


class Member(models.Model):
    """A web process that may hold the second copy of orders in the current epoch."""

    id = ascii_field(16, primary_key=True)
    beats = models.BigIntegerField(default=0)
    shards_known = models.PositiveIntegerField(default=0, db_default=0)

    def __str__(self) -> str:
        return self.id


class Wallet(models.Model):
    pk = models.CompositePrimaryKey("user", "currency")
    user = ascii_field(64)
    currency = ascii_field(32)
    credited = models.BigIntegerField(default=0)
    spent = models.BigIntegerField(default=0)
    reclaimed = models.BigIntegerField(default=0)
    held = models.BigIntegerField(default=0)  # for this wallet's dead letters

    class Meta:
        constraints: ClassVar = [
            models.CheckConstraint(
                condition=Q(credited__gte=F("spent") + F("held")), name="spent_within_credited"
            ),
            models.CheckConstraint(
                condition=Q(spent__gte=0, reclaimed__gte=0, held__gte=0), name="totals_not_negative"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.user} ({self.currency})"


class Restriction(models.Model):
    """A user's `Terms`, for all their currencies. Most users have no row."""

    user = ascii_field(64, primary_key=True)
    version = models.BigIntegerField(default=0)
    frozen = models.BooleanField(default=False)
    banned = models.BooleanField(default=False, db_default=False)
    caps = models.JSONField(default=dict)  # by period, then currency

    def __str__(self) -> str:
        return self.user


class Account(models.Model):
    """This shard's part of a house account, such as `streamer:<id>` or `topups:<provider>`."""

    pk = models.CompositePrimaryKey("name", "currency")
    name = ascii_field(80)
    currency = ascii_field(32)
    balance = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.name} ({self.currency})"


class Earning(models.Model):
    """The sum of a streamer's entries that were booked, and sent, in one quarter of an hour each.

    `apply` keeps it with the ledger, from which it can be rebuilt.
    """

    pk = models.CompositePrimaryKey("account", "currency", "booked_quarter", "sent_quarter")
    account = ascii_field(80)
    currency = ascii_field(32)
    booked_quarter = models.IntegerField(db_index=True)
    sent_quarter = models.IntegerField()  # for a refund, its gift's
    gifts = models.BigIntegerField()
    refunds = models.BigIntegerField()
    shares = models.DecimalField(max_digits=34, decimal_places=0)  # coins times basis points

    def __str__(self) -> str:
        return f"{self.account} ({self.currency})"


class Entry(models.Model):
    """A line of the ledger with both its legs: the user's wallet and `account`.

    Triggers refuse updates and deletions. `seq` has no holes and follows commit order,
    so the table is also the shard's feed. Rows below zero are `books.carried` copies.
    """

    seq = models.BigIntegerField(primary_key=True)
    id = ascii_field(32, unique=True)
    kind = ascii_field(12, choices=[(kind.value, kind.value) for kind in Kind])
    user = ascii_field(64)
    currency = ascii_field(32)
    amount = models.BigIntegerField()
    account = ascii_field(80)
    key = ascii_field(32)
    content = ascii_field(20)
    at_ms = models.BigIntegerField()
    room = ascii_field(64)
    details = models.TextField(db_collation="utf8mb4_bin")
    answered_balance = models.BigIntegerField()
    journaled = models.BooleanField()
    voided = models.BooleanField()  # a voided order is recorded but moves nothing
    balance = models.BigIntegerField()  # the wallet's, after this entry
    booked_ms = models.BigIntegerField()  # never decreases with seq

    class Meta:
        verbose_name_plural = "entries"
        constraints: ClassVar = [
            models.CheckConstraint(condition=Q(amount__gt=0), name="amount_positive")
        ]
        indexes: ClassVar = [
            models.Index(fields=["user", "seq"], name="entry_by_user"),
            models.Index(fields=["key"], name="entry_by_key"),
            models.Index(fields=["booked_ms"], name="entry_by_time"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


class PaymentClaim(models.Model):
    """Binds a payment to one top-up. It lives on the shard of the payment id, not the user."""

    payment_id = ascii_field(255, primary_key=True)
    record = models.BinaryField()

    def __str__(self) -> str:
        return self.payment_id


class OutboxItem(models.Model):
    """A change to a wallet that has committed here and may not have reached Redis."""

    user = ascii_field(64, db_index=True)
    key = ascii_field(32, default="")
    reload = models.BooleanField(default=False)  # larger totals cannot express the change

    def __str__(self) -> str:
        return self.user


class DeadLetter(models.Model):
    """A journal record that could not be booked. The row goes once it is booked or voided."""

    record = models.BinaryField()
    record_digest = ascii_field(20, unique=True)
    # These stay empty when the record is too damaged to name them.
    order_id = ascii_field(32, default="", db_index=True)
    user = ascii_field(64, default="", db_index=True)
    currency = ascii_field(32, default="")
    held = models.BigIntegerField(default=0)

    error = models.TextField(db_collation="utf8mb4_bin")
    retries = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True, db_index=True)  # None: it waits for staff
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"dead letter {self.pk}"


class Tally(models.Model):
    """What the ledger, read on its own, says that a wallet or an account should hold."""

    pk = models.CompositePrimaryKey("is_account", "name", "currency")
    is_account = models.BooleanField()
    name = ascii_field(80)
    currency = ascii_field(32)
    received = models.BigIntegerField(default=0)
    paid = models.BigIntegerField(default=0)
    unchecked = models.BooleanField(default=True)

    class Meta:
        indexes: ClassVar = [
            models.Index(fields=["unchecked", "is_account", "name"], name="tally_unchecked")
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.currency})"


class TallyMark(models.Model):
    """How far into the ledger the tallies reach."""

    id = models.PositiveSmallIntegerField(primary_key=True, default=1)
    seq = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.seq)


class Arrival(models.Model):
    """Buckets that have come to this shard, or are being copied to it."""

    source = ascii_field(32)
    buckets = models.JSONField()
    orders_from_ms = models.BigIntegerField()  # older orders stay behind
    copied_to = models.BigIntegerField()  # in the source's ledger
    ticks = models.JSONField(default=dict)  # by bucket: of its last copy
    mover = ascii_field(16)  # the one process that may copy
    is_complete = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"{len(self.buckets)} buckets from {self.source}"


class Opening(models.Model):
    """A wallet as it came from another shard. This shard's ledger goes on from here."""

    pk = models.CompositePrimaryKey("user", "currency")
    user = ascii_field(64)
    currency = ascii_field(32)
    credited = models.BigIntegerField()
    spent = models.BigIntegerField()
    reclaimed = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.user} ({self.currency})"


class Amendment(models.Model):
    """A user or a payment id in a leaving bucket, whose row changed without an entry."""

    name = ascii_field(255)

    def __str__(self) -> str:
        return self.name
