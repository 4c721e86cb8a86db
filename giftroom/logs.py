"""One JSON object a line, with no credential in it."""

import logging
import re
from http import HTTPStatus

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.msgspec import MsgspecFormatter

# A JWT, an API key, an overlay's key, a webhook's secret, or the user and password in a URL.
# Strangers choose some of what is logged, so nothing here may backtrack.
_CREDENTIAL = re.compile(r'(?:eyJ|gr[ko]_|whsec_)[\w.+=-]{20,}|(?<=://)[^\s/@"\\]++(?=@)')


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
