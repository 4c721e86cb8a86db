import csv
import io
import re
from decimal import Decimal
from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ops.reports.spreadsheet import csv_chunks


def written(*row):
    return b"".join(csv_chunks(["header"], [row]))


def read_back(content, **dialect):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""), **dialect))[1:]


@pytest.mark.parametrize(
    "text",
    ["=1+1", " @SUM(A1)", "+86", "-x", "\tx", "\uff1d1", "007", "13800138000123456789", "12e3",
     "1-2", "Mar-1", "SEPT2", "12:30", "1,000", "50%", "(5)", "TRUE", "#N/A", "'quoted"],
)  # fmt: skip
def test_text_that_excel_would_run_or_convert_is_marked(text):
    assert read_back(written(text)) == [[f"'{text}"]]


@pytest.mark.parametrize(
    "text",
    [
        "alice",
        "1a3c1b2f0d4047e51f0c9a7b3d2e68",
        "user-1",
        "may",
        "mark1",
        "孩子误充",
        'a "b", c\nd',
        "",
    ],
)
def test_other_text_is_left_alone(text):
    assert read_back(written(text, 1)) == [[text, "1"]]


def test_figures_stay_figures_behind_a_byte_order_mark():
    assert (
        written(-5, Decimal("-1.5000"), Decimal("1000.0000"), None)
        == b"\xef\xbb\xbfheader\r\n-5,-1.5,1000,\r\n"
    )


@given(st.text('=+-@;,"\t\r\n a1', max_size=8), st.sampled_from(",;\t"))
def test_no_cell_is_a_formula_whatever_separator_excel_expects(text, separator):
    rows = read_back(written("first", text, "last"), delimiter=separator)

    assert not [cell for row in rows for cell in row if re.match(r"\s*[-=+@]", cell)]


def test_rows_are_taken_only_as_they_are_sent():
    numbers = count()
    list(islice(csv_chunks(["n"], ([n] for n in numbers)), 3))

    assert next(numbers) == 1999
