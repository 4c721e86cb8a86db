"""The URL of one Redis server, of its Sentinels, or of some nodes of a Cluster."""

from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.core.exceptions import ImproperlyConfigured
from redis.connection import parse_url

Node = tuple[str, int]

_DEFAULT_PORTS = {"sentinel": 26379, "cluster": 6379}


def node_at(text: str, default_port: int) -> Node:
    with suppress(ValueError):
        if (parts := urlsplit(f"//{text.strip()}")).hostname:
            return parts.hostname, parts.port or default_port
    raise ImproperlyConfigured("Each server in a URL must be a host, or host:port.")


class Address(NamedTuple):
    """`redis+sentinel://:password@one:26379,two:26379/name`, or `redis+cluster://` likewise."""

    topology: str  # "sentinel", "cluster", or empty
    nodes: list[Node]
    service: str
    sentinel_password: str | None
    before_host: str
    after_host: str

    @classmethod
    def of(cls, url: str) -> "Address":
        scheme, _, rest = url.partition("://")
        scheme, _, topology = scheme.partition("+")
        if not topology:
            return cls("", [], "", None, "", "")
        if topology not in _DEFAULT_PORTS:
            raise ImproperlyConfigured(f"A Redis URL takes +sentinel or +cluster, not +{topology}.")
        credentials, at, rest = rest.rpartition("@")
        rest, _, query = rest.partition("?")
        hosts, _, service = rest.partition("/")
        if topology == "sentinel" and not service:
            raise ImproperlyConfigured("A Sentinel URL ends in the primary's name: /mymaster.")
        nodes = [node_at(host, _DEFAULT_PORTS[topology]) for host in hosts.split(",")]
        options = dict(parse_qsl(query, keep_blank_values=True))
        password = options.pop("sentinel_password", None)
        before, after = f"{scheme}://{credentials}{at}", f"?{urlencode(options)}"
        return cls(topology, nodes, service, password, before, after.removesuffix("?"))

    def url_of(self, node: Node) -> str:
        host, port = node
        return f"{self.before_host}{f'[{host}]' if ':' in host else host}:{port}{self.after_host}"

    @property
    def server_options(self) -> dict[str, Any]:
        """As redis-py takes them, for whichever server is the primary."""
        options: dict[str, Any] = parse_url(self.url_of(self.nodes[0]))  # type: ignore[no-untyped-call]
        del options["host"], options["port"]
        return options | ({"ssl": True} if options.pop("connection_class", None) else {})

    @property
    def sentinel_options(self) -> dict[str, Any]:
        options = self.server_options
        options.pop("db", None)
        if self.sentinel_password is not None:
            options |= {"username": None, "password": self.sentinel_password or None}
        return options
