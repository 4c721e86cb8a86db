"""Plain SQL for the paths that every gift takes, where the ORM would be most of the cost."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connections

Row = Sequence[str | int]


def select(shard: str, sql: str, *arguments: Any) -> Sequence[Any]:
    with connections[shard].cursor() as cursor:
        cursor.execute(sql, arguments)
        rows: Sequence[Any] = cursor.fetchall()
    return rows


def insert(
    shard: str, table: str, columns: Sequence[str], rows: Iterable[Row], *, or_update: str = ""
) -> None:
    """Escapes by column with the driver's C function; `executemany` calls Python per value."""
    with connections[shard].cursor() as cursor:
        quote = connections[shard].connection.string_literal
        literals = [
            map(quote if isinstance(column[0], str) else b"%d".__mod__, column)
            for column in zip(*rows, strict=True)
        ]
        if literals:
            values = b"),(".join(map(b",".join, zip(*literals, strict=True))).decode()
            conflict = f" ON DUPLICATE KEY UPDATE {or_update}" if or_update else ""
            cursor.execute(
                f"INSERT INTO {table} (`{'`, `'.join(columns)}`) VALUES ({values}){conflict}"  # noqa: S608
            )
