"""django-prometheus's MySQL back end, without the class that it defines for every cursor."""

from functools import cache
from typing import Any

from django_prometheus.db.backends.mysql import base
from django_prometheus.db.common import ExportingCursorWrapper

_cursor_class = cache(ExportingCursorWrapper)


class DatabaseWrapper(base.DatabaseWrapper):  # type: ignore[misc]
    def create_cursor(self, name: str | None = None) -> Any:
        return _cursor_class(self.CURSOR_CLASS, self.alias, self.vendor)(self.connection.cursor())
