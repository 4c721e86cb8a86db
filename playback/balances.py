"""Tells a user's sockets when their balance changes."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from playback.background import in_background
from playback.outlet import Outlet
from playback.wire import as_packet
from wallet.online import spending
from wallet.online.deadline import within_deadline
from wallet.refusals import Refusal

SHORTEST_GAP_S = 0.5


class Balances:
    """Each user has one read at a time, so an older balance never follows a newer one."""

    def __init__(self) -> None:
        self._outlets: dict[str, list[Outlet]] = {}
        self._reading: set[str] = set()
        self._changed: set[str] = set()

    def follow(self, user: str, outlet: Outlet) -> None:
        self._outlets.setdefault(user, []).append(outlet)

    def unfollow(self, user: str, outlet: Outlet) -> None:
        if others := [other for other in self._outlets.pop(user, ()) if other is not outlet]:
            self._outlets[user] = others

    def changed(self, users: Iterable[str]) -> None:
        for user in self._outlets.keys() & users:
            self._changed.add(user)
            if user not in self._reading:
                self._reading.add(user)
                in_background(self._tell(user))

    async def _tell(self, user: str) -> None:
        try:
            while user in self._changed:
                self._changed.remove(user)
                with suppress(Refusal):
                    now = await within_deadline(spending.balances(user), writes=False)
                    packet = as_packet({"type": "balance", "balances": now})
                    for outlet in self._outlets.get(user, ()):
                        outlet.deliver(packet)
                await asyncio.sleep(SHORTEST_GAP_S)
        finally:
            self._reading.remove(user)


balances = Balances()
