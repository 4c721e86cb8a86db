"""Line charts as SVG, drawn here so that the page needs no library."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django_stubs_ext import StrOrPromise

HEIGHT = 100


class Series(NamedTuple):
    name: StrOrPromise
    latest: float
    points: str


class Chart(NamedTuple):
    title: StrOrPromise
    top: int
    width: int
    series: list[Series]


def chart(title: StrOrPromise, lines: Mapping[StrOrPromise, Sequence[float]]) -> Chart:
    top = _round_up(max(max(values) for values in lines.values()))
    series = [Series(name, values[-1], _points(values, top)) for name, values in lines.items()]
    return Chart(title, top, max(map(len, lines.values())) - 1, series)


def _round_up(value: float) -> int:
    magnitude: int = 10 ** math.floor(math.log10(max(value, 1)))
    return next(step * magnitude for step in (2, 5, 10) if step * magnitude >= value)


def _points(values: Sequence[float], top: int) -> str:
    return " ".join(f"{x},{HEIGHT - HEIGHT * y / top:.1f}" for x, y in enumerate(values))
