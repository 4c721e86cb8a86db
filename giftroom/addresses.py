"""Turns the URLs of the servers into the settings that Django and Celery take."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

from wallet.cache.addresses import Address, node_at

MYSQL_PORT = 3306
_MYSQL_OPTIONS = {
    "charset": "utf8mb4",
    "connect_timeout": 2,
    "read_timeout": 10,
    "write_timeout": 10,
    # The net_ timeouts end the transaction of a client that freezes in mid-statement.
    "init_command": "SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', "
    "innodb_lock_wait_timeout = 8, net_read_timeout = 3, net_write_timeout = 3"
    # MariaDB may answer an IN list of 1,000 ids by scanning the whole table.
    "/*M! , in_predicate_conversion_threshold = 0 */",
}


def databases_at(urls: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """`?standby=host:port` adds a server that may be promoted, and `?replica=` one to read."""
    databases: dict[str, dict[str, Any]] = {}
    for alias, url in urls.items():
        if not url:
            databases[alias] = {}
            continue
        config = environ.Env.db_url_config(url, "giftroom.database")
        options = _MYSQL_OPTIONS | config.get("OPTIONS", {})
        standby, replica = options.pop("standby", None), options.pop("replica", None)
        config |= {"OPTIONS": options, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
        databases[alias] = config
        own = (config["HOST"], config["PORT"] or MYSQL_PORT)
        if replica:
            # A standby that is read swaps that job with the primary too.
            servers = [node_at(replica, MYSQL_PORT), *([own] if replica == standby else [])]
            databases[f"{alias}-replica"] = config | {"SERVERS": servers, "READS_ONLY": True}
            config["REPLICA"] = f"{alias}-replica"
        if standby:
            config["SERVERS"] = [own, node_at(standby, MYSQL_PORT)]
    return databases


def broker_at(url: str) -> tuple[str, dict[str, Any], dict[str, Any] | None]:
    """Celery's URL, transport options and TLS options."""
    address = Address.of(url)
    options: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
    if address.topology == "cluster":
        raise ImproperlyConfigured("The bus cannot be a Cluster: use one server, or Sentinel.")
    if not address.topology:
        return url, options, None
    server, sentinel = address.server_options, options | address.sentinel_options
    urls = [urlsplit(address.url_of(node)).netloc for node in address.nodes]
    tls = {name: value for name, value in server.items() if name.startswith("ssl_")}
    return (
        ";".join(f"sentinel://{each}/{server.get('db', 0)}" for each in urls),
        options | {"master_name": address.service, "sentinel_kwargs": sentinel},
        {"ssl_cert_reqs": "required", **tls} if "ssl" in server else None,
    )
