import asyncio
from contextlib import contextmanager

from django.db import connections

from tests.client import unique
from wallet.audit.findings import Coverage
from wallet.audit.run import audit_shard
from wallet.books import ledger
from wallet.books.direct import Spend
from wallet.books.shards import locked, read_state
from wallet.cache.epoch import CachedEpoch
from wallet.models import Wallet
from wallet.online import crediting, spending
from wallet.online.link import links
from wallet.recovery.drain import drain_batch
from wallet.transfers import Kind, digest, new_transfer

SHARD = "shard0"


def transfer(user, amount, kind=Kind.GIFT, key=None, **changes):
    made = new_transfer(
        kind,
        user=user,
        currency="diamond",
        amount=amount,
        account="streamer:s" if kind is Kind.GIFT else "grants",
        key=key or unique(),
        content=digest(kind, amount),
        details={},
        room="room",
    )
    for name, value in changes.items():
        setattr(made, name, value)
    return made


def book(*transfers):
    with locked(SHARD) as state:
        return ledger.apply(state, transfers)


def fund(user, amount, **changes):
    book(transfer(user, amount, Kind.GRANT, **changes))


def send(user, amount, key=None, per_minute=0, **changes):
    return spending.spend(Spend(transfer(user, amount, key=key, **changes), per_minute))


def top_up(user, amount, payment_id=None):
    return crediting.top_up(
        user=user, currency="diamond", amount=amount, payment_id=payment_id or unique()
    )


async def balance(user):
    return (await spending.balances(user)).get("diamond", 0)


async def mode_becomes(mode, shard=SHARD):
    async with asyncio.timeout(15):
        while await links[shard].mode() != mode:
            await asyncio.sleep(0.02)


def booked(user):
    return Wallet.objects.using(SHARD).get(user=user, currency="diamond")


def cache(shard=SHARD):
    return CachedEpoch(shard, read_state(shard).epoch)


def drain(shard=SHARD):
    while drain_batch(shard, read_state(shard).epoch):
        pass


def let_time_pass_in_cache(user, ms, shard=SHARD):
    epoch = cache(shard)
    if epoch.redis.hexists(epoch.keys.wallet(user), "loaded"):
        for field in ("loaded", "used"):
            epoch.redis.hincrby(epoch.keys.wallet(user), field, -ms)
        epoch.redis.zadd(epoch.keys.due, {user: 0})
    epoch.expire_idle_wallets()


def audit(*, full=True, repair=False, shard=SHARD):
    coverage = Coverage()
    return list(audit_shard(shard, coverage, lambda _: None, full=full, repair=repair)), coverage


def sql(statement, *args):
    with connections[SHARD].cursor() as cursor:
        cursor.execute(statement, args or None)


@contextmanager
def ledger_rejects(condition):
    sql(
        f"CREATE TRIGGER poison BEFORE INSERT ON wallet_entry FOR EACH ROW IF {condition} "
        "THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'poisoned'; END IF"
    )
    try:
        yield
    finally:
        sql("DROP TRIGGER poison")
