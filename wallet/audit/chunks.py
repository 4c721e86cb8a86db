from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet


def chunks_of(rows: QuerySet[Any], field: str, size: int) -> Iterator[QuerySet[Any]]:
    """Ranges of about `size` rows. Each costs the same, however far in it lies."""
    remaining = rows
    while edge := remaining.order_by(field).values_list(field, flat=True)[size - 1 : size]:
        yield remaining.filter(**{f"{field}__lte": edge[0]})
        remaining = rows.filter(**{f"{field}__gt": edge[0]})
    yield remaining
