"""A MySQL primary with a semi-synchronous standby, set up and promoted as docs/scaling.md says."""

import shutil
import subprocess
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path

import MySQLdb.cursors

from giftroom.stack import servers
from giftroom.stack.folder import listen_anywhere
from tests.client import eventually

FOR_EVER_MS = 4_000_000_000

MARIADB = {
    "options": [
        "--log-slave-updates",
        "--rpl-semi-sync-slave-enabled=ON",
        "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
        f"--rpl-semi-sync-master-timeout={FOR_EVER_MS}",
    ],
    "follow": "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %s, "
    "MASTER_USER = 'giftroom', MASTER_PASSWORD = %s, MASTER_USE_GTID = slave_pos",
    "wait for the standby": "SET GLOBAL rpl_semi_sync_master_enabled = ON",
}
MYSQL = {
    "options": [
        "--gtid-mode=ON",
        "--enforce-gtid-consistency=ON",
        "--plugin-load-add=semisync_source.so",
        "--plugin-load-add=semisync_replica.so",
        "--rpl-semi-sync-replica-enabled=ON",
        f"--rpl-semi-sync-source-timeout={FOR_EVER_MS}",
    ],
    "follow": "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, "
    "SOURCE_USER = 'giftroom', SOURCE_PASSWORD = %s, SOURCE_AUTO_POSITION = 1, "
    "GET_SOURCE_PUBLIC_KEY = 1",
    "wait for the standby": "SET GLOBAL rpl_semi_sync_source_enabled = ON",
}


class Server:
    _ids = count(100)

    def __init__(self, folder, identity):
        self.identity = identity
        self.dialect = MARIADB if servers.is_mariadb() else MYSQL
        with listen_anywhere() as listener:
            self.port = listener.getsockname()[1]
        self.folder = folder / str(self.port)
        self.process = None

    def start(self):
        """From an empty disk, and read-only."""
        self.folder.mkdir(parents=True)
        servers.create_mysql(self.folder / "data")
        setup = self.folder / "setup.sql"
        setup.write_text(servers.mysql_setup_sql(self.identity.password, self.identity.databases))
        self.sockets = tempfile.TemporaryDirectory(prefix="giftroom-")
        socket = Path(self.sockets.name) / "mysql"
        command = servers.mysql_command(self.folder / "data", self.port, socket, setup)
        command += [f"--server-id={next(self._ids)}", "--read-only", "--relay-log=relay"]
        command += ["--sync-relay-log=1"]
        command += [*self.dialect["options"], f"--log-error={self.folder}/error.log"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        eventually(lambda: servers.mysql_is_ready(self.port, self.identity.password), seconds=90)

    def destroy(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
            self.sockets.cleanup()
            shutil.rmtree(self.folder)

    def run(self, sql, *args):
        connection = MySQLdb.connect(
            host="127.0.0.1", port=self.port, user="giftroom", password=self.identity.password
        )
        with closing(connection), connection.cursor(MySQLdb.cursors.DictCursor) as cursor:
            cursor.execute(sql, args or None)
            return cursor.fetchall()

    def follow(self, primary):
        self.run(self.dialect["follow"], primary.port, self.identity.password)
        self.run("START REPLICA")
        eventually(lambda: self.has_applied(primary.position()), seconds=90)

    def position(self):
        binlog = self.run("SHOW BINARY LOGS")[-1]
        return binlog["Log_name"], binlog["File_size"]

    def has_applied(self, position=None):
        """Without a position: all that it has received."""
        [status] = self.run("SHOW REPLICA STATUS")
        status = {name.replace("Master", "Source"): value for name, value in status.items()}
        received = status["Source_Log_File"], status["Read_Source_Log_Pos"]
        applied = status["Relay_Source_Log_File"], status["Exec_Source_Log_Pos"]
        return applied >= (position or received)


class Pair:
    def __init__(self, folder, identity):
        self.primary, self.standby = Server(folder, identity), Server(folder, identity)
        self.password = identity.password

    def start(self):
        self.primary.start()
        self.primary.run("SET GLOBAL read_only = OFF")
        self.add_standby()

    def add_standby(self):
        self.standby.start()
        self.standby.follow(self.primary)
        self.primary.run(self.primary.dialect["wait for the standby"])

    def promote(self):
        """The primary must take no more writes."""
        self.standby.run("STOP REPLICA IO_THREAD")
        eventually(self.standby.has_applied, seconds=60)
        for statement in ("STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF"):
            self.standby.run(statement)
        self.primary, self.standby = self.standby, self.primary

    def close(self):
        self.primary.destroy()
        self.standby.destroy()

    def url_of(self, database):
        return f"mysql://giftroom:{self.password}@127.0.0.1:{self.primary.port}/{database}"

    def setting_for(self, database):
        other = f"127.0.0.1:{self.standby.port}"
        return f"{self.url_of(database)}?standby={other}&replica={other}"
