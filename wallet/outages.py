"""Tells a store that is out of reach, which passes, from a fault in the data, which does not."""

import logging

import redis
from django import db

# mysqlclient reports these as OperationalError, although the row is at fault.
_REJECTED_ROW = {
    *(1267, 1270, 1271, 3854, 3988),  # text that does not fit the column's character set
    *(1292, 1366),  # incorrect value
    1644,  # a trigger's SIGNAL
}


class Outage(Exception):
    """The work cannot be done at the moment."""


class Fenced(Outage):
    """The epoch or mode under which the caller started has ended."""


def is_outage(error: BaseException) -> bool:
    if isinstance(error, db.IntegrityError | db.DataError):
        return False
    if isinstance(error, db.OperationalError) and error.args and error.args[0] in _REJECTED_ROW:
        return False
    return isinstance(error, Outage | db.Error | redis.RedisError | TimeoutError)


class OutageLog:
    """Wraps one round of a loop that must never end: logs a failure once, not every round."""

    def __init__(self, logger: logging.Logger, work: str) -> None:
        self.logger = logger
        self.work = work
        self.failure: type[BaseException] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: object) -> bool:
        if error is not None and not isinstance(error, Exception):
            return False
        if kind is not self.failure:
            if error is None:
                self.logger.info("%s works again", self.work)
            elif is_outage(error):
                self.logger.warning("%s is held up: %r", self.work, error)
            else:
                self.logger.error("%s failed", self.work, exc_info=error)
        self.failure = kind
        return True
