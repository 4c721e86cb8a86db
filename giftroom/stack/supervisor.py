"""Runs programs under a private supervisord, which restarts any that dies."""

import configparser
import os
import shlex
import signal
import subprocess
import sys
import xmlrpc.client
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from supervisor.xmlrpc import SupervisorTransport

STOP_PATIENCE_S = 60


class Program(NamedTuple):
    name: str
    command: Sequence[str]
    folder: str = "."
    copies: int = 1
    port: int | None = None  # supervisord listens on it, and the copies share the socket


class Supervisor:
    def __init__(self, folder: Path, socket: Path) -> None:
        self.folder = folder
        self.socket = socket
        self.process: subprocess.Popen[bytes] | None = None
        self._pids: dict[str, int] = {}

    def launch(self, programs: Sequence[Program], environment: Mapping[str, str]) -> None:
        """No program starts until it is asked for. At the end they stop in reverse order."""
        with (self.folder / "supervisord.conf").open("w") as file:
            self._config(programs).write(file)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "supervisor.supervisord", "-c", "supervisord.conf"],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            # Ctrl-C must not reach the servers before the web processes have signed off.
            start_new_session=True,
        )

    @property
    def _rpc(self) -> Any:
        transport = SupervisorTransport(serverurl=f"unix://{self.socket}")
        return xmlrpc.client.ServerProxy("http://localhost", transport).supervisor

    def answers(self) -> bool:
        try:
            self._rpc.getPID()
        except (OSError, xmlrpc.client.ProtocolError):
            return False
        except xmlrpc.client.Fault:  # it is shutting down
            pass
        return True

    def start(self, name: str) -> None:
        self._rpc.startProcessGroup(name, False)

    def stop(self, name: str, *, wait: bool = True) -> None:
        self._rpc.stopProcessGroup(name, wait)

    def pids(self) -> dict[str, int]:
        self._pids = {i["name"]: i["pid"] for i in self._rpc.getAllProcessInfo() if i["pid"]}
        return self._pids

    def ask_to_shut_down(self) -> None:
        with suppress(OSError, xmlrpc.client.Error):
            self._rpc.shutdown()

    def shut_down(self) -> None:
        if self.process is None:
            return
        self.process.terminate()
        if self.process.wait() != 0:
            # supervisord itself was killed, and has left its programs running.
            for pid in self._pids.values():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
        self.process = None

    def _config(self, programs: Sequence[Program]) -> configparser.RawConfigParser:
        config = configparser.RawConfigParser()
        config["supervisord"] = {
            "nodaemon": "true",
            "silent": "true",
            "logfile": "logs/supervisord.log",
            "umask": "077",
        }
        config["unix_http_server"] = {"file": str(self.socket)}
        config["rpcinterface:supervisor"] = {
            "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
        }
        for priority, program in enumerate(programs):
            name = f"{program.name}%(process_num)d" if program.port else program.name
            section = {
                "command": shlex.join(program.command).replace("%", "%%"),
                "directory": program.folder,
                "process_name": name,
                "numprocs": str(program.copies),
                "priority": str(priority),
                "autostart": "false",
                "autorestart": "true",
                "startsecs": "0",
                "stopwaitsecs": str(STOP_PATIENCE_S),
                "redirect_stderr": "true",
                "stdout_logfile": f"logs/{name}.log",
                "stdout_logfile_backups": "2",
            }
            if program.port:
                section |= {"socket": f"tcp://127.0.0.1:{program.port}", "socket_backlog": "4096"}
            config[f"{'fcgi-' if program.port else ''}program:{program.name}"] = section
        return config
