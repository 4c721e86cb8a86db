"""Days in the platform's time zone."""

from datetime import date, datetime, time, timedelta

from django.utils.timezone import get_default_timezone


def local_time(at_ms: int) -> datetime:
    return datetime.fromtimestamp(at_ms // 1000, get_default_timezone())


def start_ms(day: date) -> int:
    return int(datetime.combine(day, time(), get_default_timezone()).timestamp()) * 1000


def end_ms(day: date) -> int:
    return start_ms(day + timedelta(days=1))
