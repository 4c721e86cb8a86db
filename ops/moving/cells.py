"""Reads one cell as people and spreadsheets write it, and refuses to guess."""

import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _

from gifts.inputs import is_id
from ops.reports.spreadsheet import MONTH
from wallet.transfers import MAX_AMOUNT


class Cause(models.TextChoices):
    NO_HEADER = (
        "no_header",
        _("No header names the columns user and balance. Add one, and save the file as CSV UTF-8."),
    )
    TWO_COLUMNS = "two_columns", _("Several columns could hold the same thing. Keep one of them.")
    NOT_CSV = "not_csv", _("A quotation mark is out of place, or the line is far too long.")
    EXTRA_CELLS = (
        "extra_cells",
        _("It has more cells than the header. Is there a separator in a number?"),
    )
    SPLIT_NUMBER = (
        "split_number",
        _("A comma in the balance seems to have split it. Remove the comma, or the next column."),
    )
    UNNAMED_CURRENCY = (
        "unnamed_currency",
        _("This names a currency, in a column that is not called currency. Rename or remove it."),
    )
    NO_ROWS = "no_rows", _("The file has no row below its header.")
    BAD_ID = "bad_id", _("A user id is 1 to 64 characters of A-Z a-z 0-9 _ . : @ | -")
    CONVERTED_ID = (
        "converted_id",
        _(
            "A spreadsheet seems to have made a number or a date of this id. "
            "Export it as text. If it is right, put an apostrophe before it."
        ),
    )
    ROUNDED_IDS = (
        "rounded_ids",
        _(
            "Every long id ends in zeros, as after Excel has rounded it to 15 digits. "
            "Export the ids as text. If they are right, put an apostrophe before them."
        ),
    )
    BAD_TOTAL = "bad_total", _("This looks like a total, but is not the sum of the rows above.")
    BAD_AMOUNT = "bad_amount", _("A balance is a whole number of coins, written in digits.")
    AMBIGUOUS_AMOUNT = (
        "ambiguous_amount",
        _("This could be thousands or a fraction. Write the balance without a separator."),
    )
    NEGATIVE = "negative", _("A debt cannot be imported. Make it an adjustment.")
    TOO_LARGE = "too_large", _("A balance may be 1,000,000,000,000 at most.")
    UNKNOWN_CURRENCY = (
        "unknown_currency",
        _("This is not a known currency. Correct it, or add it under Currencies."),
    )
    REPEATED = "repeated", _("This wallet is in an earlier row too.")
    IMPORTED_OTHERWISE = (
        "imported_otherwise",
        _("This wallet was imported before, with another balance."),
    )


class Problem(NamedTuple):
    row: int
    cause: str
    value: str = ""

    @property
    def explanation(self) -> str:
        return str(Cause(self.cause).label)


class BadCell(Exception):
    def __init__(self, cause: Cause, value: str) -> None:
        self.cause = cause
        self.value = value[:80]


_MARKED_AS_TEXT = re.compile(r"""'(.*)|="(.*)\"""")
_CONVERTED = re.compile(
    rf"\d[.,]\d+E\+?\d+|\dE\+\d+|\d+[.,]0+|\d\d?-({MONTH})(-\d\d+)?|({MONTH})-\d\d", re.IGNORECASE
)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(
    r"(?P<digits>\d+|[1-9]\d{0,2}(?P<group>[., '\u2019])(?:\d{2,3}(?P=group))*\d{3})"
    r"(?:(?P<point>[.,])0+)?",
    re.ASCII,
)


def tidy(cell: str) -> str:
    """Without padding, invisible marks and full-width forms."""
    if not cell.isascii():
        marks = unicodedata.normalize("NFKC", cell)
        cell = "".join(mark for mark in marks if unicodedata.category(mark) != "Cf")
    return cell.strip()


def user_in(cell: str) -> tuple[str, bool]:
    """The id, and whether the file vouches for it as text."""
    marked = _MARKED_AS_TEXT.fullmatch(cell)
    user = (marked[1] or marked[2] or "") if marked else cell
    if not marked and _CONVERTED.fullmatch(user):
        raise BadCell(Cause.CONVERTED_ID, cell)
    if not is_id(user):
        raise BadCell(Cause.BAD_ID, cell)
    return user, bool(marked)


def amount_in(cell: str) -> int:
    text = cell.removeprefix("'").removeprefix("+")
    if re.fullmatch(r"[-\u2212(].*[1-9].*", text):
        raise BadCell(Cause.NEGATIVE, cell)
    if _AMBIGUOUS.fullmatch(text):
        raise BadCell(Cause.AMBIGUOUS_AMOUNT, cell)
    whole = _WHOLE.fullmatch(text) if len(text) < 40 else None
    if not whole or (whole["point"] and whole["point"] == whole["group"]):
        raise BadCell(Cause.BAD_AMOUNT, cell)
    amount = int(whole["digits"].replace(whole["group"] or " ", ""))
    if amount > MAX_AMOUNT:
        raise BadCell(Cause.TOO_LARGE, cell)
    return amount


def currency_in(cell: str, known: Collection[str]) -> str:
    """A typing mistake must not found a new currency."""
    name = cell.removeprefix("'")
    alike = [name] if name in known else [each for each in known if each.lower() == name.lower()]
    if len(alike) != 1:
        raise BadCell(Cause.UNKNOWN_CURRENCY, cell)
    return alike[0]
