"""Finds the header of a file of balances, and reads the rows below it one at a time."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from typing import IO, NamedTuple

from ops.moving.cells import BadCell, Cause, Problem, amount_in, currency_in, tidy, user_in

MOST_LINES_ABOVE_HEADER = 50
LONGEST_LINE = 100_000
# Excel keeps this many digits of a number, and makes zeros of the rest.
EXCEL_DIGITS = 15

_NAMES = {
    "user": ("user", "userid", "uid", "用户", "用户id"),
    "balance": ("balance", "amount", "coins", "余额"),
    "currency": ("currency", "currencycode", "currencyid", "币种"),
}
_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")
_TOTAL = re.compile(
    r"(((grand|sub) ?)?total[es]?|sum(me|a)?|gesamt|all|[合总小]计):?", re.IGNORECASE
)


class Balance(NamedTuple):
    user: str
    currency: str
    amount: int
    row: int


class Header(NamedTuple):
    row: int
    delimiter: str
    names: list[str]
    columns: dict[str, int]


def read_balances(
    file: IO[bytes], currency: str, known: Collection[str]
) -> Iterator[Balance | Problem]:
    """`currency` serves a file without that column. Rows count from 1, as in a spreadsheet."""
    # Ids and numbers are ASCII, so a legacy encoding can spoil only a cell that is then refused.
    text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
    lines = iter(lambda: text.readline(LONGEST_LINE), "")
    try:
        header = _find_header(lines)
        yield from (
            [header] if isinstance(header, Problem) else _Body(header, currency, known).read(lines)
        )
    finally:
        text.detach()


def _find_header(lines: Iterator[str]) -> Header | Problem:
    for row, line in zip(range(1, MOST_LINES_ABOVE_HEADER), lines, strict=False):
        for delimiter in ",;\t|":
            names = [_name(cell) for cell in next(_cells([line], delimiter, strict=False), [])]
            found = {
                what: [index for index, name in enumerate(names) if name in spellings]
                for what, spellings in _NAMES.items()
            }
            if found["user"] and found["balance"]:
                if any(len(indexes) > 1 for indexes in found.values()):
                    return Problem(row, Cause.TWO_COLUMNS, line.strip()[:80])
                return Header(row, delimiter, names, {w: i[0] for w, i in found.items() if i})
    return Problem(1, Cause.NO_HEADER)


def _name(cell: str) -> str:
    return re.sub(r"[\s_:.*-]", "", tidy(cell).lower())


def _cells(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


class _Body:
    def __init__(self, header: Header, currency: str, known: Collection[str]) -> None:
        self.header = header
        self.currency = currency
        self.known = known
        self.width = max(index for index, name in enumerate(header.names) if name) + 1
        self.spare = sorted(set(range(self.width)) - set(header.columns.values()))
        self.other_currencies = {name.lower() for name in known if name != currency}
        self.sum = self.count = 0
        # What only looks wrong in one row is a problem if no other row shows it to be chance.
        self.suspicions: dict[str, Problem | None] = {}

    def read(self, lines: Iterator[str]) -> Iterator[Balance | Problem]:
        row = self.header.row
        try:
            for cells in _cells(_whole(lines), self.header.delimiter, strict=True):
                row += 1
                try:
                    yield from self._balance_in([tidy(cell) for cell in cells], row)
                except BadCell as bad:
                    self.count += 1
                    yield Problem(row, bad.cause, bad.value)
        except csv.Error:
            yield Problem(row + 1, Cause.NOT_CSV)
            return
        yield from filter(None, self.suspicions.values())
        if not self.count:
            yield Problem(row + 1, Cause.NO_ROWS)

    def _balance_in(self, cells: list[str], row: int) -> Iterator[Balance]:
        if not any(cells):
            return
        if any(cells[self.width :]):
            raise BadCell(Cause.EXTRA_CELLS, self.header.delimiter.join(cells))
        columns = self.header.columns
        cells += [""] * (self.width - len(cells))
        named, figure = cells[columns["user"]], cells[columns["balance"]]
        if not figure.isdigit() and list(map(_name, cells)) == self.header.names:
            return  # the header again, where two files were joined
        amount = (
            int(figure)
            if figure.isascii() and figure.isdigit() and len(figure) < 13
            else amount_in(figure)
        )
        if _TOTAL.fullmatch(named) or _TOTAL.fullmatch(cells[0]):
            if amount != self.sum or self.count < 2:
                raise BadCell(Cause.BAD_TOTAL, figure)
            return
        self.sum += amount
        user, is_text = user_in(named)
        if not is_text and len(user) > EXCEL_DIGITS and user.isdigit():
            self._suspect(not user[EXCEL_DIGITS:].strip("0"), Problem(row, Cause.ROUNDED_IDS, user))
        if self.spare:
            self._check_spare_cells(cells, row)
        currency = (
            currency_in(cells[columns["currency"]], self.known)
            if "currency" in columns
            else self.currency
        )
        self.count += 1
        yield Balance(user, currency, amount, row)

    def _check_spare_cells(self, cells: list[str], row: int) -> None:
        columns = self.header.columns
        figure, after = cells[columns["balance"]], columns["balance"] + 1
        if self.header.delimiter == "," and after in self.spare and cells[after].isdigit():
            joined = f"{figure},{cells[after]}"
            self._suspect(
                bool(_GROUPED.fullmatch(joined)), Problem(row, Cause.SPLIT_NUMBER, joined)
            )
        if "currency" not in columns:
            for index in self.spare:
                if cells[index].lower() in self.other_currencies:
                    raise BadCell(Cause.UNNAMED_CURRENCY, cells[index])

    def _suspect(self, looks_wrong: bool, problem: Problem) -> None:
        if looks_wrong:
            self.suspicions.setdefault(problem.cause, problem)
        else:
            self.suspicions[problem.cause] = None


def _whole(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if len(line) == LONGEST_LINE:
            raise csv.Error
        yield line
