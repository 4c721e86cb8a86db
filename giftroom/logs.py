"""One JSON object a line, with no credential in it."""

import logging
import re
from http import HTTPStatus

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.msgspec import MsgspecFormatter

# A JWT, an API key, an overlay's key, or the password in a URL.
_CREDENTIAL = re.compile(
    r"eyJ[\w-]+\.[\w-]+\.[\w-]*|gr[ko]_[\w.-]{20,}|(?<=:)[^\s:/@\"\\]+(?=@[\w.-]+:\d)"
)


class LogFormatter(MsgspecFormatter):
    def __init__(self) -> None:
        super().__init__(
            ["levelname", "name", "message"],
            rename_fields={"levelname": "level", "name": "logger"},
            # Django and Celery attach these, and they may hold anything that a caller sent.
            reserved_attrs=[*RESERVED_ATTRS, "request", "data"],
            timestamp="time",
        )

    def format(self, record: logging.LogRecord) -> str:
        if getattr(record, "status_code", None) == HTTPStatus.FORBIDDEN:
            record.exc_info = None  # Django attaches a traceback to an ordinary refusal
        return _CREDENTIAL.sub("[hidden]", super().format(record))
