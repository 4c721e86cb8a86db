"""Plain SQL for the paths that every gift takes, where the ORM would be most of the cost."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet

Row = Sequence[str | int]


def select(shard: str, sql: str, *arguments: Any) -> Sequence[Any]:
    with connections[shard].cursor() as cursor:
        cursor.execute(sql, arguments)
        rows: Sequence[Any] = cursor.fetchall()
    return rows


class Probe:
    """Whether a query finds anything. Compiled once, for a poll that seldom finds something."""

    def __init__(self, rows: QuerySet[Any]) -> None:
        self._rows = rows
        self._compiled: tuple[str, Any] | None = None

    def __call__(self, database: str = DEFAULT_DB_ALIAS) -> bool:
        if self._compiled is None:
            self._compiled = self._rows.query.exists().get_compiler(database).as_sql()
        sql, arguments = self._compiled
        return bool(select(database, sql, *arguments))


def insert(
    shard: str, table: str, columns: Sequence[str], rows: Iterable[Row], *, or_update: str = ""
) -> None:
    """Formats a row at a time; `executemany` calls Python for each value."""
    if by_column := list(zip(*rows, strict=True)):
        with connections[shard].cursor() as cursor:
            escape = connections[shard].connection.escape_string
            formats, values = zip(*(_literals(column, escape) for column in by_column), strict=True)
            lines = "),(".join(map(",".join(formats).__mod__, zip(*values, strict=True)))
            conflict = f" ON DUPLICATE KEY UPDATE {or_update}" if or_update else ""
            cursor.execute(
                f"INSERT INTO {table} (`{'`, `'.join(columns)}`) VALUES ({lines}){conflict}"  # noqa: S608
            )


def _literals(column: Sequence[Any], escape: Callable[[bytes], bytes]) -> tuple[str, Sequence[Any]]:
    """Only these two characters mean anything between quotes, and few columns hold either."""
    if not isinstance(column[0], str):
        return "%d", column
    if "'" in (text := "".join(column)) or "\\" in text:
        return "'%s'", [escape(value.encode()).decode() for value in column]
    return "'%s'", column
