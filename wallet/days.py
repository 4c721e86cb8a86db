"""The calendar, in the platform's time zone."""

from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum

from django.utils.timezone import get_default_timezone

from wallet.transfers import HOUR_MS

# In every time zone, hours and days begin on a quarter of an hour.
QUARTER_MS = 900_000

_EPOCH = datetime.fromtimestamp(0, UTC)


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"  # from Monday
    MONTH = "month"


def moment(at_ms: int) -> datetime:
    return _EPOCH + timedelta(0, 0, 0, at_ms)


def local_time(at_ms: int) -> datetime:
    return datetime.fromtimestamp(at_ms // 1000, get_default_timezone())


def start_ms(day: date) -> int:
    return int(datetime.combine(day, time(), get_default_timezone()).timestamp()) * 1000


def end_ms(day: date) -> int:
    return start_ms(day + timedelta(days=1))


def bounds(period: Period, at_ms: int) -> tuple[int, int]:
    """When the period around a moment begins, and when the next does."""
    local = local_time(at_ms)
    day = local.date()
    match period:
        case Period.HOUR:
            start = int(local.replace(minute=0, second=0).timestamp()) * 1000
            return start, start + HOUR_MS
        case Period.DAY:
            return start_ms(day), end_ms(day)
        case Period.WEEK:
            monday = day - timedelta(days=day.weekday())
            return start_ms(monday), start_ms(monday + timedelta(days=7))
        case Period.MONTH:
            first = day.replace(day=1)
            return start_ms(first), start_ms((first + timedelta(days=31)).replace(day=1))
