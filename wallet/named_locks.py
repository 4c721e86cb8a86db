from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connections

_NAME = "CONCAT(DATABASE(), '.', %s)"


@contextmanager
def named_lock(database: str, name: str) -> Iterator[None]:
    """For work that spans transactions. It waits its turn, and ends with its connection."""
    with connections[database].cursor() as cursor:
        while True:
            cursor.execute(f"SELECT GET_LOCK({_NAME}, 1)", [name])
            if cursor.fetchone()[0]:
                break
        try:
            yield
        finally:
            cursor.execute(f"DO RELEASE_LOCK({_NAME})", [name])
