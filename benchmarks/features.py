"""Switches on all that a platform can have around a gift, and checks that it kept up."""

import multiprocessing
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
from standardwebhooks import Webhook

from tests.client import eventually, query
from wallet.transfers import bucket_of

SECRET = "whsec_" + "A" * 32
CAPS = '{"day": {"diamond": 1000000}, "month": {"diamond": 1000000}}'


class Event(msgspec.Struct, gc=False):
    id: str


class Batch(msgspec.Struct):
    data: dict[str, list[Event]]


def cap_everyone(rig):
    for number, url in enumerate(rig.identity.database_urls[1:]):
        users = [user for user in rig.users if bucket_of(user) % 2 == number]
        rows = ",".join(f"('{user}', 1, 0, 0, '{CAPS}')" for user in users)
        query(
            url,
            f"INSERT INTO wallet_restriction (user, version, frozen, banned, caps) VALUES {rows}",
        )


@contextmanager
def everything_on(rig):
    """Every room is in a battle, and a receiver verifies and parses every gift's webhook."""
    received = multiprocessing.Value("q")

    class Receiver(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            Webhook(SECRET).verify(body, dict(self.headers), json_parse=False)
            with received.get_lock():
                received.value += len(msgspec.json.decode(body, type=Batch).data["events"])
            self.wfile.write(b"HTTP/1.1 204 No Content\r\n\r\n")

    server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    process.start()
    platform = rig.platform
    with server:
        hook = {
            "url": f"http://127.0.0.1:{server.server_port}/",
            "secret": SECRET,
            "types": ["gift.confirmed"],
        }
        platform.put("webhooks/benchmark", hook).raise_for_status()
        battles = [f"battles/{room}" for room in rig.rooms[1::2]]
        for number, battle in enumerate(battles):
            rooms = rig.rooms[2 * number : 2 * number + 2]
            platform.put(battle, {"rooms": rooms, "seconds": 3600}).raise_for_status()
        before, earned_before = rig.confirmed(), earned(rig)

        def catch_up():
            """Call it as a run ends. It returns when everything agrees with the ledger."""
            eventually(lambda: rig.drain_lag_s(rig.journal_prefixes()) == 0, 120)
            eventually(lambda: received.value == rig.confirmed() - before, 120)
            eventually(lambda: rig.boards_have(rig.confirmed()), 120)

        yield catch_up
        scored = sum(side["score"] for b in battles for side in platform.get(b).json()["sides"])
        assert scored + earned_before == earned(rig) == ranked(rig)
    process.terminate()


def earned(rig):
    answers = (rig.platform.get(f"streamers/host-{room}/earnings").json() for room in rig.rooms)
    return sum(answer["diamond"]["gross"] for answer in answers if answer)


def ranked(rig):
    prefix = rig.bus.get("giftroom:boards").decode()
    boards = (
        rig.bus.zrange(f"{prefix}{room} diamond all", 0, -1, withscores=True) for room in rig.rooms
    )
    return sum(amount for board in boards for _, amount in board)
