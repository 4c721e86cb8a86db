"""Starts and stops the local stack."""

import http.client
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from giftroom.stack import servers
from giftroom.stack.folder import Folder, listen_anywhere, listen_on
from giftroom.stack.servers import StackError
from giftroom.stack.supervisor import Program, Supervisor
from giftroom.stack.topologies import TOPOLOGIES, has_formed

START_PATIENCE_S = 120
APPLICATIONS = ("worker", "web", "beat")

# Present until the first migrations are through. MySQL cannot roll a half-made table back,
# so a first start that was interrupted begins again.
_UNFINISHED = "first-start-unfinished"


class LocalStack:
    def __init__(
        self,
        data: Path,
        *,
        port: int,
        workers: int,
        demo: bool,
        topology: str | None = None,
        shards: int | None = None,
    ) -> None:
        """Without a topology or a number of shards, the folder keeps those that it has."""
        self._wanted = topology, shards
        self.folder = Folder(data)
        self.port = port
        self.workers = workers
        self.demo = demo
        self.code = Path(__file__).resolve().parents[2]
        self.supervisor: Supervisor | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start_servers(self) -> None:
        self.folder.lock()
        self.identity = identity = self.folder.read_identity()
        self._choose_shape(*self._wanted)
        (self.folder / "stack.json").unlink(missing_ok=True)
        self._stop_leftovers()
        self._claim_port()
        old_ports, names = dict(identity.ports), ("mysql", *self.topology.servers)
        identity.choose_ports("mysql", *self.topology.port_names, avoid=self.port)
        self._lay_out_folder()
        self._lay_out_redis({port: identity.ports[name] for name, port in old_ports.items()})
        # A Unix socket's path is too short to lie in a folder of the user's choosing.
        identity.socket_folder = tempfile.mkdtemp(prefix="giftroom-")
        self.folder.write_json("identity.json", identity)
        self.supervisor = supervisor = self._supervisor()
        supervisor.launch(self._programs(), self.process_environment())
        self._wait_for("supervisord", supervisor.answers)
        for name in names:
            supervisor.start(name)
        self.wait_for_servers()

    def start_applications(self, overrides: Mapping[str, str] | None = None) -> None:
        self.write_environment(overrides or {})
        secrets = f"{self.identity.api_key} {self.identity.demo_password}"
        prepared = self.run("prepare_stack", input=secrets)
        if prepared.returncode:
            raise StackError(f"The databases could not be prepared:\n{prepared.stderr}")
        (self.folder / _UNFINISHED).unlink(missing_ok=True)
        for name in APPLICATIONS:
            self.programs.start(name)
        self._wait_for("web0", self._is_ready)
        self.folder.write_json("stack.json", self.description())

    def stop(self) -> None:
        if self.supervisor:
            (self.folder / "stack.json").unlink(missing_ok=True)
            self.supervisor.shut_down()
            shutil.rmtree(self.identity.socket_folder, ignore_errors=True)
            self.supervisor = None
        self.folder.unlock()

    @property
    def programs(self) -> Supervisor:
        if self.supervisor is None:
            raise StackError("The stack is not running.")
        return self.supervisor

    def description(self) -> dict[str, object]:
        control_url, *shard_urls = self.identity.database_urls
        return {
            "url": self.url,
            "jwt_secret": self.identity.jwt_secret,
            "api_key": self.identity.api_key,
            "database_url": control_url,
            "shard_urls": shard_urls,
            "wallet_redis_url": self.identity.redis_url(self.topology.primary("wallet")),
            "bus_redis_url": self.identity.redis_url(self.topology.primary("bus")),
            "redis_urls": {name: self.identity.redis_url(name) for name in self.topology.servers},
            **({"demo_password": self.identity.demo_password} if self.demo else {}),
        }

    def environment(self) -> dict[str, str]:
        control_url, *shard_urls = self.identity.database_urls
        return {
            "GIFTROOM_SECRET_KEY": self.identity.secret_key,
            "GIFTROOM_JWT_SECRETS": self.identity.jwt_secret,
            "GIFTROOM_DATABASE_URL": control_url,
            "GIFTROOM_SHARD_URLS": ",".join(shard_urls),
            "GIFTROOM_WALLET_REDIS_URL": self.topology.url("wallet"),
            "GIFTROOM_BUS_REDIS_URL": self.topology.url("bus"),
            "GIFTROOM_ALLOWED_HOSTS": "127.0.0.1,localhost",
            "GIFTROOM_HTTPS": "false",
            "GIFTROOM_DEMO": str(self.demo).lower(),
        }

    def write_environment(self, overrides: Mapping[str, str]) -> None:
        variables = {**self.environment(), **overrides}
        self.folder.write("env", "".join(f"{name}={value}\n" for name, value in variables.items()))

    def process_environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "DJANGO_SETTINGS_MODULE": "giftroom.settings",
            "GIFTROOM_DATA": str(self.folder.path),
            "PROMETHEUS_MULTIPROC_DIR": str(self.folder / "metrics"),
            "PYTHONPATH": str(self.code),
        }

    def run(self, *arguments: str, input: str = "") -> subprocess.CompletedProcess[str]:  # noqa: A002
        """Run a giftroom command against this stack."""
        return subprocess.run(
            [sys.executable, "-m", "giftroom", *arguments],
            cwd=self.folder.path,
            env=self.process_environment(),
            input=input,
            capture_output=True,
            text=True,
            check=False,
        )

    def wait_for_servers(self) -> None:
        identity, names = self.identity, self.topology.servers
        port = identity.ports["mysql"]
        self._wait_for("mysql", partial(servers.mysql_is_ready, port, identity.password))
        for name in names:
            self._wait_for(name, partial(servers.redis_is_ready, identity.redis_url(name)))
        self._wait_for(names[0], partial(has_formed, self.topology))

    def _supervisor(self) -> Supervisor:
        return Supervisor(self.folder.path, Path(self.identity.socket_folder) / "supervisor")

    def _choose_shape(self, topology: str | None, shards: int | None) -> None:
        identity = self.identity
        is_new = not identity.ports or (self.folder / _UNFINISHED).exists()
        self._is_new_topology = is_new or topology not in (None, identity.topology)
        if self._is_new_topology and (self.folder / "stack.json").exists():
            raise StackError(
                "This stack was not stopped cleanly, so its Redis may still hold orders. "
                f"Start and stop it once with --topology {identity.topology}."
            )
        if shards and shards < identity.shards and not is_new:
            raise StackError(f"This stack has {identity.shards} shards, and none can be removed.")
        identity.topology = topology or identity.topology
        self.topology = TOPOLOGIES[identity.topology](identity)
        identity.shards = shards or (self.topology.first_shards if is_new else identity.shards)

    def _stop_leftovers(self) -> None:
        """An `up` that was killed outright has left its supervisord running."""
        if self.identity.socket_folder:
            leftover = self._supervisor()
            leftover.ask_to_shut_down()
            self._wait_for("supervisord", lambda: not leftover.answers())

    def _claim_port(self) -> None:
        listener = listen_on(self.port) if self.port else listen_anywhere()
        if listener is None:
            raise StackError(
                f"Port {self.port} is in use or not allowed. Choose another with --port."
            )
        with listener:
            self.port = listener.getsockname()[1]

    def _lay_out_folder(self) -> None:
        folder, identity = self.folder, self.identity
        if (folder / _UNFINISHED).exists():
            shutil.rmtree(folder / "mysql", ignore_errors=True)
        if not (folder / "mysql").exists():
            (folder / _UNFINISHED).touch()
            servers.create_mysql(folder / "mysql")
        setup = servers.mysql_setup_sql(identity.password, identity.databases)
        folder.write("mysql-setup.sql", setup)
        shutil.rmtree(folder / "metrics", ignore_errors=True)
        for name in ("logs", "metrics"):
            (folder / name).mkdir(mode=0o700, exist_ok=True)

    def _lay_out_redis(self, new_ports: Mapping[int, int]) -> None:
        """A server that may have been promoted keeps its files, and so its role."""
        if self._is_new_topology:
            for old in (*self.folder.path.glob("*-redis*/"), *self.folder.path.glob("sentinel-*/")):
                shutil.rmtree(old)
        for server in self.topology.servers:
            for file, lines in self.topology.files(server).items():
                if (self.folder / (name := f"{server}/{file}")).exists():
                    self.folder.renumber(name, new_ports)
                else:
                    self.folder.write(name, "".join(f"{line}\n" for line in lines))

    def _programs(self) -> list[Program]:
        mysql = servers.mysql_command(
            self.folder / "mysql",
            self.identity.ports["mysql"],
            Path(self.identity.socket_folder) / "mysql",
            self.folder / "mysql-setup.sql",
        )
        celery = [sys.executable, "-m", "celery", "--quiet", "-A", "giftroom.celery"]
        serve = [sys.executable, "-m", "giftroom", "serve", "--fd", "0"]
        return [
            Program("mysql", mysql),
            *(Program(name, servers.redis_command(name), name) for name in self.topology.servers),
            Program("worker", [*celery, "worker", "--without-gossip", "--without-mingle"]),
            Program("beat", [*celery, "beat"]),
            Program("web", serve, copies=self.workers, port=self.port),
        ]

    def _is_ready(self) -> bool:
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)) as web:
                web.request("GET", "/readyz")
                return web.getresponse().status == http.HTTPStatus.OK
        except (OSError, http.client.HTTPException):
            return False

    def _wait_for(self, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_PATIENCE_S
        pids: set[int | None] = set()
        while not is_ready():
            if self.supervisor and name != "supervisord":
                pids.add(self.supervisor.pids().get(name))
            keeps_dying = len(pids - {None}) > 3
            if keeps_dying or time.monotonic() > deadline:
                log = self.folder / f"logs/{name}.log"
                tail = log.read_text(errors="replace").splitlines()[-15:] if log.exists() else []
                raise StackError("\n".join([f"{name} did not start. The end of {log}:", *tail]))
            time.sleep(0.05)
