"""A local stack's folder: its lock, its secrets, and the ports that it last used."""

import fcntl
import re
import secrets
import socket
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import msgspec

from giftroom.stack.servers import StackError
from gifts.tokens import new_api_key

FREE_PORTS = range(11_000, 32_000)


def _secret() -> str:
    return secrets.token_hex(32)


class Identity(msgspec.Struct):
    secret_key: str = msgspec.field(default_factory=_secret)
    jwt_secret: str = msgspec.field(default_factory=_secret)
    api_key: str = msgspec.field(default_factory=new_api_key)
    password: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    demo_password: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    ports: dict[str, int] = {}
    socket_folder: str = ""
    topology: str = "single"
    shards: int = 2

    @property
    def databases(self) -> list[str]:
        return ["giftroom", *(f"giftroom_shard{number}" for number in range(self.shards))]

    @property
    def database_urls(self) -> list[str]:
        server = f"mysql://giftroom:{self.password}@127.0.0.1:{self.ports['mysql']}"
        return [f"{server}/{name}" for name in self.databases]

    def redis_url(self, name: str) -> str:
        return f"redis://:{self.password}@127.0.0.1:{self.ports[name]}/0"

    def choose_ports(self, *names: str, avoid: int) -> None:
        """Each server keeps its port for as long as that is free."""
        with ExitStack() as held:
            for name in names:
                before = self.ports.get(name, 0)
                listener = (before != avoid and listen_on(before)) or listen_anywhere(avoid)
                self.ports[name] = held.enter_context(listener).getsockname()[1]


def listen_on(port: int) -> socket.socket | None:
    try:
        return socket.create_server(("127.0.0.1", port)) if port else None
    except OSError:
        return None


def listen_anywhere(avoid: int = 0) -> socket.socket:
    """Below the ports of outgoing connections, which could take it before its server does."""
    ports = (secrets.choice(FREE_PORTS) for _ in range(1000))
    for listener in filter(None, (listen_on(port) for port in ports if port != avoid)):
        return listener
    raise StackError("No port on 127.0.0.1 is free.")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._lock: IO[str] | None = None

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def lock(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self / "lock").open("w")
        except OSError as error:
            raise StackError(f"{self.path} cannot be used: {error.strerror}.") from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise StackError(
                f"giftroom is already running on {self.path}. "
                "Stop it first, or give this one another --data folder."
            ) from None
        self._lock = lock

    def unlock(self) -> None:
        if self._lock:
            self._lock.close()

    def read_identity(self) -> Identity:
        file = self / "identity.json"
        return (
            msgspec.json.decode(file.read_bytes(), type=Identity) if file.exists() else Identity()
        )

    def renumber(self, name: str, ports: Mapping[int, int]) -> None:
        """Give a server's file new ports. The server keeps in it what it has learned."""
        text = (self / name).read_text()
        port = r"(?<=port )\d+|(?<=127\.0\.0\.1[ :])\d+|(?<=\d@)\d+"
        self.write(name, re.sub(port, lambda old: str(ports.get(int(old[0]), old[0])), text))

    def write_json(self, name: str, content: object) -> None:
        self.write(name, msgspec.json.format(msgspec.json.encode(content)).decode() + "\n")

    def write(self, name: str, text: str) -> None:
        """For its owner alone, and never seen half-written."""
        file = self / name
        file.parent.mkdir(mode=0o700, exist_ok=True)
        draft = file.with_name(f"{file.name}.new")
        draft.touch(mode=0o600)
        draft.write_text(text)
        draft.replace(file)
