"""Start with `celery -A giftroom.celery worker`, and once with `celery -A giftroom.celery beat`."""

import gc
import os
from typing import Any

import django
from celery import Celery
from celery.signals import worker_init

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "giftroom.settings")
django.setup()

import gifts.tasks
import wallet.tasks
from giftroom.checks import refuse_bad_setup
from wallet.clock import ShardClock


class Clock(ShardClock):
    schedules = (*wallet.tasks.SCHEDULES, *gifts.tasks.SCHEDULES)


app = Celery("giftroom")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.steps["worker"].add(Clock)
# The clock's threads must find this application, not a new one of their own.
app.set_default()


@worker_init.connect
def prepare_worker(**kwargs: Any) -> None:
    refuse_bad_setup()
    gc.freeze()
