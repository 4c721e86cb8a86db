"""Changes to what processes mirror, as the platform's servers make them."""

import asyncio
from collections.abc import Mapping
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, transaction

from gifts.directory import POLL_S, directory
from gifts.inputs import invalid
from gifts.models import Currency, Gift, Revision, Room, Streamer
from wallet.online.threads import threads_of

Edited = TypeVar("Edited", Gift, Room, Currency, Streamer)

# No send depends on these, so a change to them is answered at once.
_COSMETIC = {"name", "title", "heat", "core", "icon_url", "effect"}
_SPREAD_S = POLL_S + 0.1


async def put(model: type[Edited], row_id: str, fields: Mapping[str, Any]) -> tuple[Edited, bool]:
    """Create or update a row, and say whether it is new."""
    row, created, changed = await threads_of(DEFAULT_DB_ALIAS).run(_save, model, row_id, fields)
    await directory.refresh()
    is_looked_up = created and model in (Gift, Room)
    if changed - _COSMETIC and not is_looked_up:
        # The caller's next request may reach another process. A new gift or room needs no such
        # wait, since a process that does not know it asks the database.
        await asyncio.sleep(_SPREAD_S)
    return row, created


def _save(
    model: type[Edited], row_id: str, fields: Mapping[str, Any]
) -> tuple[Edited, bool, set[str]]:
    with transaction.atomic():
        Revision.lock()
        existing = model.objects.filter(id=row_id).first()
        # A row of the demo gives way to the platform's own, and passes nothing on to it.
        row = existing if existing and not getattr(existing, "demo", False) else model(id=row_id)
        changed = {name for name, value in fields.items() if getattr(row, name) != value}
        for name in changed:
            setattr(row, name, fields[name])
        if isinstance(row, Room) and not row.streamer:
            raise invalid("A new room needs a `streamer`.", "streamer")
        if changed or not existing:
            row.save()
    return row, existing is None, changed
