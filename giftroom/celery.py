"""Start with `celery -A giftroom.celery worker`, and once with `celery -A giftroom.celery beat`."""

import gc
import os
from typing import Any

import django
from celery import Celery
from celery.signals import setup_logging, worker_init
from django.conf import settings
from prometheus_client import start_http_server

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "giftroom.settings")
django.setup()

import gifts.tasks
import ops.tasks
import wallet.tasks
from giftroom.checks import refuse_bad_setup
from wallet.clock import WorkerClock


class Clock(WorkerClock):
    shard_watch = wallet.tasks.WATCH
    # Each costs connections, so they divide only by the server that may hold them up.
    shard_schedules = (
        wallet.tasks.DRAIN,
        gifts.tasks.ON_THE_BUS,
        (*gifts.tasks.IN_CONTROL, *ops.tasks.IN_CONTROL),
    )
    system_schedules = (*gifts.tasks.SYSTEM_SCHEDULES, *ops.tasks.SYSTEM_SCHEDULES)


app = Celery("giftroom")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
app.steps["worker"].add(Clock)
# The clock's threads must find this application, not a new one of their own.
app.set_default()


@worker_init.connect
def prepare_worker(**kwargs: Any) -> None:
    refuse_bad_setup()
    if settings.WORKER_METRICS:
        host, _, port = settings.WORKER_METRICS.rpartition(":")
        start_http_server(int(port), host or "127.0.0.1")
    gc.freeze()


@setup_logging.connect
def keep_djangos_logging(**kwargs: Any) -> None:
    """Celery sets up none of its own once this signal has a receiver."""
