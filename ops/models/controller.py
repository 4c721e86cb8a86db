from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


def _threshold(
    name: StrOrPromise, default: int, most: int = 10**9
) -> "models.PositiveIntegerField[int, int]":
    validators = [MinValueValidator(1), MaxValueValidator(most)]
    return models.PositiveIntegerField(name, default=default, validators=validators)


class ControllerSettings(models.Model):
    id = models.PositiveSmallIntegerField(primary_key=True, default=1, editable=False)
    enabled = models.BooleanField(_("the controller is on"), default=True)

    sends_per_s = _threshold(_("sends a second"), 50_000)
    backlog = _threshold(_("backlog of one shard"), 200_000)
    database_cpu_percent = _threshold(_("database CPU, in percent"), 80, 100)
    p99_ms = _threshold(_("p99 latency, in ms"), 500, 1900)
    error_percent = _threshold(_("errors, in percent"), 5, 100)

    enter_after_s = _threshold(_("seconds over a threshold before entering"), 20)
    leave_below_percent = _threshold(_("calm is below this percentage of each threshold"), 70, 100)
    leave_after_s = _threshold(_("seconds of calm before leaving"), 60)

    class Meta:
        verbose_name = verbose_name_plural = _("controller")
        default_permissions = ("change", "view")

    def __str__(self) -> str:
        return str(_("Controller"))
