"""Where a report may be read. Whatever decides about money reads the primary."""

import logging
from contextlib import suppress

from django.conf import settings
from django.db import Error, connections

from wallet.books import bulk

logger = logging.getLogger(__name__)

PATIENCE_S = 0.5

# By whether it is MariaDB: what the primary has committed, and how to wait for that.
_GTID = {
    True: ("SELECT @@gtid_binlog_pos", "SELECT MASTER_GTID_WAIT(%s, %s)"),
    False: ("SELECT @@global.gtid_executed", "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, %s)"),
}


def reader_of(database: str) -> str:
    """Its replica, if that has everything that is committed by now. So no report is stale."""
    replica = settings.DATABASES[database].get("REPLICA")
    if not isinstance(replica, str):
        return database
    ask, wait = _GTID[connections[database].mysql_is_mariadb]  # type: ignore[attr-defined]
    [(committed,)] = bulk.select(database, ask)
    with suppress(Error):
        connections[replica].close_if_unusable_or_obsolete()
        if committed and bulk.select(replica, wait, committed, PATIENCE_S)[0][0] == 0:
            return replica
    logger.warning("%s is down, behind or without GTIDs, so the primary is read", replica)
    return database
