"""Senders who repeat an unknown outcome under its key, and viewers who resume by cursor."""

import asyncio
import json
import random
import ssl
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from tests.client import unique

PRICES = (1, 10, 1000)
USERS = 200
CALLERS = 12
SOCKET_SENDERS = 8
WATCHERS = 60
GIVE_UP_S = 300


@dataclass
class Send:
    room: str
    key: str
    gift: str
    quantity: int
    order: str | None = None

    @property
    def body(self):
        # The ledger keeps the combo id, which ties an entry to its key.
        return {"gift": self.gift, "quantity": self.quantity, "combo_id": self.key}


@dataclass
class Watcher:
    room: str
    token: str
    place: str = ""
    is_connected: bool = False
    recoveries: list = field(default_factory=list)
    quantities: Counter = field(default_factory=Counter)
    shown: Counter = field(default_factory=Counter)

    def hear(self, frame):
        if frame["type"] == "hello":
            self.is_connected = True
            self.recoveries += [frame["recovered"]] if self.place else []
        elif frame["type"] == "gifts":
            self.shown.update(event["id"] for event in frame["events"])
            for item in frame["events"] + frame["summary"]:
                self.quantities[item["gift"]] += item["quantity"]
        else:
            return
        self.place = f"?epoch={frame['epoch']}&offset={frame['offset']}"


class Crowd:
    """It runs on a thread of its own, so that the test is free to restart nodes."""

    def __init__(self, platform, gateway):
        self.url = gateway.url
        self.tls = ssl.create_default_context(cafile=gateway.folder / "tls.crt")
        self.rooms = [platform.new_room(), platform.new_room()]
        self.gifts = [platform.new_gift(price) for price in PRICES]
        self.users = [platform.new_viewer(coins=10**7) for _ in range(USERS)]
        self.watchers = [
            Watcher(self.rooms[n % 2], platform.token(unique())) for n in range(WATCHERS)
        ]
        self.sends = []
        self.answers = Counter()
        self.slowest_s = 0.0
        self.is_sending = True
        self.is_settled = False
        self._is_watching = True
        self._failure = None
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self.is_sending = self._is_watching = False
        self._thread.join()
        if self._failure:
            raise self._failure

    @property
    def is_seated(self):
        return all(watcher.is_connected for watcher in self.watchers)

    def _run(self):
        try:
            asyncio.run(asyncio.wait_for(self._live(), GIVE_UP_S))
        except Exception as error:
            self._failure = error

    async def _live(self):
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._watch(watcher)) for watcher in self.watchers]
            tasks.append(group.create_task(self._send_all()))
            while self._is_watching:
                await asyncio.sleep(0.05)
            for task in tasks:
                task.cancel()

    async def _send_all(self):
        while not self.is_seated:
            await asyncio.sleep(0.05)
        callers = [self._call() for _ in range(CALLERS)]
        await asyncio.gather(*callers, *map(self._talk, self.users[:SOCKET_SENDERS]))
        self.is_settled = True

    def _new_send(self, room):
        [gift] = random.choices(self.gifts, [80, 18, 2])
        self.sends.append(send := Send(room, unique("key"), gift, random.randint(1, 3)))
        return send

    def _connect(self, room, token, place=""):
        url = f"{self.url.replace('http', 'ws')}/ws/v1/rooms/{room}{place}"
        subprotocols = ["giftroom.v1", f"bearer.{token}"]
        return connect(url, subprotocols=subprotocols, ssl=self.tls, proxy=None)

    async def _watch(self, watcher):
        while True:
            with suppress(WebSocketException):
                async with self._connect(watcher.room, watcher.token, watcher.place) as socket:
                    async for text in socket:
                        watcher.hear(json.loads(text))
            watcher.is_connected = False
            await asyncio.sleep(random.uniform(0, 1))

    async def _call(self):
        async with httpx.AsyncClient(verify=self.tls, trust_env=False, timeout=15) as http:
            while self.is_sending:
                send = self._new_send(random.choice(self.rooms))
                token = random.choice(self.users[SOCKET_SENDERS:]).credential
                headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": send.key}
                url, started = f"{self.url}/api/v1/rooms/{send.room}/gifts", time.monotonic()
                while True:
                    answer = (await http.post(url, json=send.body, headers=headers)).json()
                    self.answers[answer.get("code", "accepted")] += 1
                    if answer.get("code") != "outcome_unknown":
                        break
                    await asyncio.sleep(0.05)
                send.order = answer.get("id")
                self.slowest_s = max(self.slowest_s, time.monotonic() - started)
                await asyncio.sleep(random.uniform(0, 0.06))

    async def _talk(self, user):
        room, send = random.choice(self.rooms), None
        while send or self.is_sending:
            with suppress(WebSocketException):
                async with self._connect(room, user.credential) as socket:
                    while send or self.is_sending:
                        send = send or self._new_send(room)
                        if await self._settle_over(socket, send):
                            send = None
                        await asyncio.sleep(random.uniform(0, 0.5))
            await asyncio.sleep(0.1)

    async def _settle_over(self, socket, send):
        try:
            await socket.send(json.dumps({"type": "send", "key": send.key, **send.body}))
            while (frame := json.loads(await socket.recv())).get("key") != send.key:
                pass
        except ConnectionClosed:
            self.answers["socket closed"] += 1
            raise
        self.answers[frame.get("code", "accepted")] += 1
        send.order = frame.get("order", {}).get("id")
        return frame.get("code") != "outcome_unknown"
