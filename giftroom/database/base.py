"""django-prometheus's MySQL back end, which also follows a promotion."""

import logging
from functools import cache
from typing import Any

from django_prometheus.db.backends.mysql import base
from django_prometheus.db.common import ExportingCursorWrapper
from MySQLdb import Error, OperationalError

logger = logging.getLogger(__name__)

READ_ONLY = 1290

# django-prometheus would define this class again for every cursor.
_cursor_class = cache(ExportingCursorWrapper)
# By database: the primary and the standby, whichever last took writes first.
_servers: dict[str, list[tuple[str, int]]] = {}


class DatabaseWrapper(base.DatabaseWrapper):  # type: ignore[misc]
    def create_cursor(self, name: str | None = None) -> Any:
        return _cursor_class(self.CURSOR_CLASS, self.alias, self.vendor)(self.connection.cursor())

    def get_new_connection(self, params: dict[str, Any]) -> Any:
        if "STANDBY" in self.settings_dict:
            return self._connect_to_writable(params)
        connection = super().get_new_connection(params)
        if self.settings_dict.get("READS_ONLY"):
            connection.query("SET SESSION TRANSACTION READ ONLY")
        return connection

    def is_usable(self) -> bool:
        """A demoted primary stays up, and must be left."""
        if "STANDBY" not in self.settings_dict:
            return bool(super().is_usable())
        try:
            return _takes_writes(self.connection)
        except Error:
            return False

    def _connect_to_writable(self, params: dict[str, Any]) -> Any:
        named = [(params["host"], params.get("port", 3306)), self.settings_dict["STANDBY"]]
        servers, failures = _servers.get(self.alias, named), []
        for host, port in servers:
            try:
                connection = super().get_new_connection(params | {"host": host, "port": port})
                if _takes_writes(connection):
                    self._prefer(servers, (host, port))
                    return connection
                connection.close()
                failures.append(f"{host}:{port} is read-only")
            except OperationalError as error:
                failures.append(f"{host}:{port}: {error.args[-1]}")
        raise OperationalError(READ_ONLY, f"No server takes writes. {'; '.join(failures)}")

    def _prefer(self, servers: list[tuple[str, int]], server: tuple[str, int]) -> None:
        if server != servers[0] and _servers.get(self.alias, servers) == servers:
            _servers[self.alias] = servers[::-1]
            logger.warning("%s: the primary is now %s:%s", self.alias, *server)


def _takes_writes(connection: Any) -> bool:
    connection.query("SELECT @@read_only")
    return connection.store_result().fetch_row()[0][0] in (0, "OFF")
