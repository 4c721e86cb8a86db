from functools import lru_cache

from celery import shared_task
from django.db import close_old_connections

from ops.load import levels
from ops.load.controller import Controller
from ops.moving import uploads
from ops.reports import reconciliation, turnover
from ops.support import booking
from wallet import activity
from wallet.clock import Schedule

_controller = Controller()


@shared_task
def reconcile(full: bool = False) -> None:
    close_old_connections()
    reconciliation.reconcile(full=full)


@shared_task
def reconcile_on_request() -> None:
    reconciliation.run_queued()


@shared_task
def import_upload() -> None:
    uploads.work_on_next()


@shared_task
def control_level() -> None:
    _controller.step()


@shared_task
def follow_level(shard: str) -> None:
    levels.follow_level(shard)


@shared_task
def book_corrections(shard: str) -> bool:
    return booking.book_next_steps(shard)


@shared_task
def notice_corrections() -> None:
    if booking.is_any_running():
        activity.stir_all()


@shared_task
def notice_level() -> None:
    _stir_for_level(levels.current_switchboard().direct_until_ms)


@lru_cache(maxsize=1)
def _stir_for_level(until_ms: int) -> None:
    """The cache lets only a change through."""
    activity.stir_all()


@shared_task
def add_up_turnover(shard: str) -> bool:
    return not activity.is_swamped(shard) and turnover.add_up(shard)


IN_CONTROL: Schedule = [(book_corrections, 0.5), (follow_level, 2), (add_up_turnover, 2)]
SYSTEM_SCHEDULES: list[Schedule] = [
    [(control_level, 2)],
    [(notice_corrections, 0.5), (notice_level, 2)],
    [(reconcile_on_request, 1)],
    [(import_upload, 1)],
]
