"""A process's mirror of the control database, so that a send reads nothing but memory."""

import asyncio
import logging
from collections import OrderedDict

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from gifts import changes
from gifts.changes import NOTHING_YET, Catalogue, Changes, Row
from gifts.inputs import is_id
from gifts.models import ApiKey, Currency, Gift, Policy, Room
from gifts.switchboard import Switchboard, Switches
from wallet.online.batching import Batcher
from wallet.online.threads import threads_of
from wallet.outages import OutageLog, is_outage
from wallet.transfers import now_ms

logger = logging.getLogger(__name__)

POLL_S = 0.2
PATIENCE_S = 0.8
MAX_ROOMS = 200_000

_DEFAULT_CURRENCY = Currency()


def _is_visible(row: Row) -> bool:
    return bool(settings.DEMO or not row["demo"])


class Directory:
    """Whatever it knows, it keeps answering while the control database is down."""

    def __init__(self) -> None:
        self.revision = NOTHING_YET
        self.catalogue_loaded = False
        self.catalogue_revision = 0
        self.gifts: dict[str, Gift] = {}
        self.policy = Policy()
        self._switchboard = Switchboard(Switches(), now_ms())
        self.currencies: dict[str, Currency] = {}
        self._shares: dict[str, dict[str, int]] = {}
        self._api_keys: dict[str, ApiKey] = {}
        self._rooms: OrderedDict[str, Room] = OrderedDict()
        # Polls and look-ups share one queue, so an older row never replaces a newer one.
        self._refreshes = Batcher[str, None](self._refresh)

    async def follow(self) -> None:
        log = OutageLog(logger, "Following the control database")
        while True:
            with log:
                await self.refresh()
            await asyncio.sleep(POLL_S)

    async def refresh(self) -> None:
        await self._refreshes.submit("")

    async def room(self, room_id: str) -> Room | None:
        if room_id not in self._rooms and is_id(room_id):
            try:
                await asyncio.wait_for(self._refreshes.submit(room_id), PATIENCE_S)
            except Exception as error:
                if not is_outage(error):
                    raise
                await self._use_spare(room_id)
        return self._rooms.get(room_id)

    def known(self, room_id: str) -> Room | None:
        return self._rooms.get(room_id)

    async def gift(self, gift_id: str) -> Gift | None:
        if gift_id not in self.gifts:
            await self.refresh()
        return self.gifts.get(gift_id)

    async def api_key(self, key_digest: str) -> ApiKey | None:
        if key_digest not in self._api_keys:
            await self.refresh()
        return self._api_keys.get(key_digest)

    def currency(self, code: str) -> Currency:
        return self.currencies.get(code, _DEFAULT_CURRENCY)

    def share_bps(self, host: str, currency: str) -> int:
        """For the streamer or a co-host of a room that this directory has returned."""
        own = self._shares.get(host)
        return own[currency] if own and currency in own else self.currency(currency).share_bps

    @property
    def switchboard(self) -> Switchboard:
        if (now := now_ms()) >= self._switchboard.valid_until_ms:
            self._switchboard = Switchboard(self._switchboard.switches, now)
        return self._switchboard

    async def _refresh(self, wanted: list[str]) -> list[None]:
        rooms = set(wanted) - {""}
        news = await threads_of(DEFAULT_DB_ALIAS).run(changes.since, self.revision, rooms)
        self._take(news, rooms)
        return [None] * len(wanted)

    def _take(self, news: Changes, wanted_rooms: set[str]) -> None:
        if self.revision == NOTHING_YET or news.revision < self.revision:
            self._rooms.clear()  # they came from the spare copy, or the database was restored
            self._shares.clear()
        self.revision = news.revision
        self._shares |= news.shares
        for row in news.rooms:
            if row["id"] in wanted_rooms or row["id"] in self._rooms:
                self._take_room(row)
        if news.catalogue:
            self._take_catalogue(news.catalogue)
        if news.switches:
            self._switchboard = Switchboard(news.switches, now_ms())
        if news.api_keys is not None:
            self._api_keys = {row["id"]: ApiKey(**row) for row in news.api_keys}

    def _take_room(self, row: Row) -> None:
        if _is_visible(row):
            self._rooms[row["id"]] = Room(**row)
        if len(self._rooms) > MAX_ROOMS:
            self._rooms.popitem(last=False)

    def _take_catalogue(self, catalogue: Catalogue) -> None:
        self.gifts = {row["id"]: Gift(**row) for row in catalogue.gifts if _is_visible(row)}
        self.currencies = {row["id"]: Currency(**row) for row in catalogue.currencies}
        self.policy = Policy(**catalogue.policy)
        rows = (*catalogue.gifts, *catalogue.currencies)
        self.catalogue_revision = max((row["revision"] for row in rows), default=0)
        self.catalogue_loaded = True

    async def _use_spare(self, room_id: str) -> None:
        spare = await asyncio.to_thread(changes.spare_for, room_id)
        if spare.catalogue and spare.switches and not self.catalogue_loaded:
            self._take_catalogue(spare.catalogue)
            self._switchboard = Switchboard(spare.switches, now_ms())
        if room_id not in self._rooms:
            self._take_room(spare.rooms[0])
            self._shares = spare.shares | self._shares
            # The copy may be old, so everything is read afresh once the database is back.
            self.revision = NOTHING_YET


directory = Directory()
