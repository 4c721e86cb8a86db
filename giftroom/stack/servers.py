"""How the private MySQL and Redis servers are created, started and recognised as ready."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import MySQLdb
import redis

from wallet.cache.connections import connect


class StackError(Exception):
    """Its message tells the user what to do."""


def find_program(*names: str) -> str:
    # Debian keeps the database server outside an ordinary user's PATH.
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/usr/local/sbin"])
    for folder in path.split(os.pathsep):
        for name in names:
            if found := shutil.which(name, path=folder):
                return found
    raise StackError(
        f"{names[0]} is not installed. On Debian or Ubuntu: sudo apt-get install "
        "mariadb-server-core mariadb-client-core redis-server. "
        "On macOS: brew install mariadb redis."
    )


def _as_user() -> list[str]:
    return ["--user=root"] if os.geteuid() == 0 else []


def is_mariadb() -> bool:
    command = [find_program("mariadbd", "mysqld"), "--version"]
    return "MariaDB" in subprocess.run(command, capture_output=True, text=True, check=False).stdout


def create_mysql(folder: Path) -> None:
    if is_mariadb():
        command = [find_program("mariadb-install-db"), "--no-defaults", "--skip-test-db"]
    else:
        command = [find_program("mysqld"), "--no-defaults", "--initialize", *_as_user()]
    # Elsewhere first, because MariaDB's installer cannot take a path with a space in it.
    with tempfile.TemporaryDirectory() as scratch:
        command += [
            f"--datadir={scratch}/mysql",
            f"--tmpdir={scratch}",
            "--innodb-log-file-size=8M",
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise StackError(f"MySQL could not be set up:\n{result.stdout}{result.stderr}")
        shutil.move(f"{scratch}/mysql", folder)


def mysql_setup_sql(password: str, databases: list[str]) -> str:
    user = "'giftroom'@'127.0.0.1'"
    statements = [
        "SET sql_log_bin = 0",
        *(f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4" for name in databases),
        f"CREATE USER IF NOT EXISTS {user} IDENTIFIED BY '{password}'",
        f"GRANT ALL ON *.* TO {user} WITH GRANT OPTION",
    ]
    return "".join(f"{statement};\n" for statement in statements)


def mysql_command(folder: Path, port: int, socket: Path, setup_file: Path) -> list[str]:
    return [
        find_program("mariadbd", "mysqld"),
        "--no-defaults",
        *_as_user(),
        f"--datadir={folder}",
        f"--init-file={setup_file}",
        f"--socket={socket}",
        # A server that starts deletes the temporary tables that it finds, another's too.
        f"--tmpdir={socket.parent}",
        f"--port={port}",
        "--bind-address=127.0.0.1",
        "--skip-name-resolve",
        "--loose-mysqlx=OFF",
        "--max-connections=3000",
        "--server-id=1",
        "--log-bin=binlog",
        "--binlog-format=ROW",
        "--binlog-expire-logs-seconds=259200",
        # A batch of the drain would spill into a file, and be logged once more as a statement.
        "--binlog-cache-size=2M",
        "--loose-binlog-annotate-row-events=OFF",
        "--sync-binlog=1",
        "--innodb-flush-log-at-trx-commit=1",
        "--innodb-buffer-pool-size=1G",
        "--innodb-log-file-size=1G",
    ]


def mysql_is_ready(port: int, password: str) -> bool:
    try:
        MySQLdb.connect(
            host="127.0.0.1", port=port, user="giftroom", password=password, connect_timeout=1
        ).close()  # type: ignore[no-untyped-call]
    except MySQLdb.OperationalError:
        return False
    return True


def redis_command(name: str) -> list[str]:
    program = find_program("redis-server", "valkey-server")
    return [program, "./redis.conf", *(["--sentinel"] if name.startswith("sentinel") else [])]


def redis_is_ready(url: str) -> bool:
    try:
        with connect(url) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False
