"""Clients that record every answer, and repeat an unknown outcome with the same key."""

import http.client
import json
import random
import threading
import time
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from tests.client import unique
from tests.faults.arena import PRICE, ROOMS

USERS = 24
SENDERS = 8
CLIENT_TIMEOUT_S = 3
GIVE_UP_S = 90
NO_ANSWER = 0


class Answer(NamedTuple):
    status: int
    body: dict
    asked_at: float
    answered_at: float


@dataclass
class Operation:
    """One idempotent request, and every answer that it ever got."""

    kind: str
    name: str  # the key, the payment id, or the id of the order to refund
    user: str
    amount: int
    path: str
    body: dict
    answers: list = field(default_factory=list)

    @property
    def acknowledgements(self):
        return [answer.body for answer in self.answers if answer.status == 201]


class Traffic:
    """Coins trickle in more slowly than they are spent, so wallets are dry half of the time."""

    def __init__(self, arena, seed):
        self.platform = arena.platform
        self.port = arena.stack.port
        self.random = random.Random(seed)
        self.users = [unique("user") for _ in range(USERS)]
        self.tokens = {user: self.platform.token(user) for user in self.users}
        self.operations = []
        self.acknowledged = []
        self.stopping = threading.Event()
        self._local = threading.local()
        self._numbers = count()
        jobs = [(self._send, 0.06)] * SENDERS + [(self._top_up, 0.25)] * 2 + [(self._refund, 0.3)]
        self._threads = [threading.Thread(target=self._work, args=job, daemon=True) for job in jobs]

    def __enter__(self):
        for user in self.users:
            self._settle(self._payment(user, 6 * PRICE))
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self.stopping.set()
        for thread in self._threads:
            thread.join()

    def repeat_some(self):
        """After the recovery, keys from before it must still get their first answer."""
        for send in self.random.sample(self.acknowledged, min(30, len(self.acknowledged))):
            self._settle(send)

    def _work(self, job, pause_s):
        while not self.stopping.wait(pause_s * 2 * self.random.random()):
            job()

    def _send(self):
        if self.acknowledged and self.random.random() < 0.15:
            self._settle(self.random.choice(self.acknowledged[-50:]))
            return
        key, quantity = f"key-{next(self._numbers)}", self.random.randint(1, 2)
        # The ledger keeps the combo id, which lets the checker tie an entry to its key.
        body = {"gift": "rose", "quantity": quantity, "combo_id": key}
        path = f"rooms/{self.random.choice(ROOMS)}/gifts"
        send = self._new("gift", key, self.random.choice(self.users), quantity * PRICE, path, body)
        if self._settle(send) == 201:
            self.acknowledged.append(send)

    def _top_up(self):
        self._settle(self._payment(self.random.choice(self.users), 10 * PRICE))

    def _refund(self):
        if self.acknowledged:
            send = self.random.choice(self.acknowledged[-20:])
            order_id = send.acknowledgements[0]["id"]
            path = f"orders/{order_id}/refund"
            self._settle(
                self._new("refund", order_id, send.user, send.amount, path, {"reason": "r"})
            )

    def _payment(self, user, amount):
        body = {"user": user, "amount": amount, "payment_id": unique("payment")}
        return self._new("topup", body["payment_id"], user, amount, "topups", body)

    def _new(self, *fields):
        self.operations.append(operation := Operation(*fields))
        return operation

    def _settle(self, operation):
        give_up_at = time.monotonic() + GIVE_UP_S
        while time.monotonic() < give_up_at:
            operation.answers.append(answer := self._ask(operation))
            if NO_ANSWER < answer.status < 500:
                return answer.status
            time.sleep(0.05)
        return None

    def _ask(self, operation):
        is_gift = operation.kind == "gift"
        credential = self.tokens[operation.user] if is_gift else self.platform.credential
        headers = {"Authorization": f"Bearer {credential}", "Idempotency-Key": operation.name}
        if not hasattr(self._local, "web"):
            self._local.web = http.client.HTTPConnection("127.0.0.1", self.port, CLIENT_TIMEOUT_S)
        web, asked_at = self._local.web, time.monotonic()
        try:
            web.request(
                "POST", f"/api/v1/{operation.path}", json.dumps(operation.body).encode(), headers
            )
            response = web.getresponse()
            status, body = response.status, json.loads(response.read())
        except (OSError, http.client.HTTPException):
            status, body = NO_ANSWER, {}
        # A new connection now and then spreads each client over the web processes.
        if status == NO_ANSWER or self.random.random() < 0.1:
            web.close()
        return Answer(status, body, asked_at, time.monotonic())
