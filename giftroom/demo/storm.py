"""A crowd of generated viewers who send real gifts for a few seconds."""

import asyncio
import math
import secrets
from contextlib import suppress
from random import Random

from gifts.inputs import DEFAULT_CURRENCY
from gifts.sending import SendRequest, send_gift
from gifts.tokens import Viewer
from playback.background import in_background
from wallet.online import crediting
from wallet.online.deadline import within_deadline
from wallet.refusals import Refusal

SECONDS = 12
CROWD = 400
FANS = 12  # few enough for one visitor to turn a battle
COINS = 20_000
NAMES = ("Night Owl", "Comet", "Mango 🥭", "Blue Fox", "小熊猫", "夜猫子", "Pixel", "Maple 🍁")
# How often each gift is a sender's last, after a combo of hearts or roses.
FINALES = {"lollipop": 120, "star": 60, "crown": 20, "fireworks": 3, "rocket": 2, "planet": 1}

_chance = Random()  # noqa: S311
_raging: set[str] = set()


def start(room_id: str, crowd: int) -> None:
    """A room has one storm at a time in each process."""
    if room_id not in _raging:
        _raging.add(room_id)
        in_background(_rage(room_id, crowd))


async def _rage(room_id: str, crowd: int) -> None:
    finales = ["rocket", "planet", *_chance.choices([*FINALES], [*FINALES.values()], k=crowd - 2)]
    try:
        await asyncio.gather(*(_visit(room_id, *guest, crowd) for guest in enumerate(finales)))
    finally:
        _raging.remove(room_id)


async def _visit(room_id: str, number: int, finale: str, crowd: int) -> None:
    name = f"{NAMES[number % len(NAMES)]} {number + 1}"
    viewer = Viewer(f"demo:crowd-{number}", name, None, watch_only=False, expires_at=math.inf)
    visit = secrets.token_hex(8)
    combo = [_chance.choice(("heart", "heart", "heart", "rose"))] * min(number, 14)
    await asyncio.sleep((SECONDS - 3) * number / crowd)
    with suppress(Refusal):
        grant = crediting.grant(
            user=viewer.id, currency=DEFAULT_CURRENCY, amount=COINS, reason="demo", key=visit
        )
        await within_deadline(grant, writes=True)
        for tap, gift in enumerate([*combo, finale]):
            request = SendRequest(gift=gift, quantity=1, combo_id=visit)
            sending = send_gift(viewer, room_id, request, f"{visit}-{tap}")
            await within_deadline(sending, writes=True)
            await asyncio.sleep(_chance.uniform(0.1, 0.3))
