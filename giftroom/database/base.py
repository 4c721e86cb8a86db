"""django-prometheus's MySQL back end, which also follows a promotion."""

import logging
from functools import cache
from typing import Any

from django_prometheus.db.backends.mysql import base
from django_prometheus.db.common import ExportingCursorWrapper
from MySQLdb import Error, OperationalError

logger = logging.getLogger(__name__)

CANNOT_CONNECT = 2003

# django-prometheus would define this class again for every cursor.
_cursor_class = cache(ExportingCursorWrapper)
# By database. The one that last had the right role comes first.
_servers: dict[str, list[tuple[str, int]]] = {}


class DatabaseWrapper(base.DatabaseWrapper):  # type: ignore[misc]
    def create_cursor(self, name: str | None = None) -> Any:
        return _cursor_class(self.CURSOR_CLASS, self.alias, self.vendor)(self.connection.cursor())

    def get_new_connection(self, params: dict[str, Any]) -> Any:
        if "SERVERS" not in self.settings_dict:
            return super().get_new_connection(params)
        servers, failures = _servers.setdefault(self.alias, self.settings_dict["SERVERS"]), []
        for host, port in servers:
            try:
                connection = super().get_new_connection(params | {"host": host, "port": port})
                if self._has_its_role(connection):
                    self._prefer(servers, (host, port))
                    return connection
                connection.close()
                failures.append(f"{host}:{port} has the wrong `read_only`")
            except OperationalError as error:
                failures.append(f"{host}:{port}: {error.args[-1]}")
        raise OperationalError(CANNOT_CONNECT, "; ".join(failures))

    def is_usable(self) -> bool:
        """A primary that was demoted stays up, and must be left."""
        if "SERVERS" not in self.settings_dict:
            return bool(super().is_usable())
        try:
            return self._has_its_role(self.connection)
        except Error:
            return False

    def _has_its_role(self, connection: Any) -> bool:
        connection.query("SELECT @@read_only")
        is_read_only = connection.store_result().fetch_row()[0][0] not in (0, "OFF")
        return is_read_only == ("READS_ONLY" in self.settings_dict)

    def _prefer(self, servers: list[tuple[str, int]], server: tuple[str, int]) -> None:
        if server != servers[0] and _servers[self.alias] is servers:
            _servers[self.alias] = servers[::-1]
            logger.warning("%s is now at %s:%s", self.alias, *server)
