from typing import Any

from django.core.validators import RegexValidator
from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from gifts.inputs import ID_PATTERN
from wallet.models import ascii_field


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
