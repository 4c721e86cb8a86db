"""CSV that Excel opens as it is meant, streamed in constant memory."""

import codecs
import csv
import io
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

Row = Sequence[object]

ROWS_PER_CHUNK = 1000

MONTH = (
    "january|february|march|april|may|june|july|august|september|october|november|december|"
    "jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
)
_FORMULA = r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]"
# What Excel would run, or turn into a number, a date or a truth value. Also our own mark.
_NOT_KEPT = re.compile(
    rf"{_FORMULA}|['\t\r\n#]|\s*(?:true|false)\s*\Z"
    rf"|(?=.*\d)(?:[-+\d\s.,:/%$€£¥()年月日]|e(?=[-+]?\d)|[ap]m?\b|{MONTH})*+\Z",
    re.IGNORECASE,
)
# Where lists are separated by semicolons, Excel begins a cell here even inside quotes.
_FORMULA_WITHIN = re.compile(rf"[;\t\r\n](?=\"*{_FORMULA})")


@lru_cache(maxsize=10_000)
def as_text(text: str) -> str:
    text = _FORMULA_WITHIN.sub(lambda separator: f"{separator[0]}'", text)
    return f"'{text}" if _NOT_KEPT.match(text) else text


def _cells(row: Row) -> list[object]:
    """One call for a row: a call for each cell would cost more than most cells do."""
    cells: list[object] = []
    for value in row:
        if value is None or type(value) is int:
            cells.append(value)
        elif isinstance(value, str):
            cells.append(as_text(value))
        elif isinstance(value, datetime):
            cells.append(value.isoformat(" ", "seconds")[:19])
        else:
            cells.append(f"{value.normalize():f}" if isinstance(value, Decimal) else value)
    return cells


def csv_chunks(header: Row, rows: Iterable[Row]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8  # without it Excel takes the file for a legacy encoding
    remaining = chain([header], rows)
    while chunk := list(islice(remaining, ROWS_PER_CHUNK)):
        text = io.StringIO()
        csv.writer(text).writerows(map(_cells, chunk))
        yield text.getvalue().encode()


def csv_response(filename: str, header: Row, rows: Iterable[Row]) -> StreamingHttpResponse:
    """If a store fails half-way the connection breaks, so no file looks whole that is not."""
    chunks = csv_chunks(header, rows)

    # Under ASGI, Django would gather all of an ordinary iterator before sending any of it.
    async def stream() -> AsyncIterator[bytes]:
        while chunk := await sync_to_async(lambda: next(chunks, b""))():
            yield chunk

    headers = {"Content-Disposition": content_disposition_header(True, filename) or ""}
    return StreamingHttpResponse(stream(), content_type="text/csv; charset=utf-8", headers=headers)
