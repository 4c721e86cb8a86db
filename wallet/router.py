from typing import Any

from django.conf import settings
from django.db.models import Model

from wallet.books.shards import shard_of_user


class ShardRouter:
    """Keeps wallet tables on the shards and all others on the control database."""

    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        if model._meta.app_label != "wallet":
            return None
        instance = hints.get("instance")
        if instance is not None and instance._state.db:
            return str(instance._state.db)
        user = hints.get("user") or getattr(instance, "user", None)
        if not user:
            raise LookupError(
                f"A query on {model.__name__} needs a `user` hint or `.using(shard)`."
            )
        return shard_of_user(user)

    db_for_write = db_for_read

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        if settings.DATABASES[db].get("READS_ONLY"):
            return False
        return (app_label == "wallet") == (db in settings.SHARDS)
